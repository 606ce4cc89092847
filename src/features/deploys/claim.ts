import { isDeepStrictEqual } from 'node:util';
import type { ApplyOptions } from '../../kube/apply/apply-object.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { isFields, type Manifest, withoutNulls } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { parseQuantity } from '../../kube/quantity.ts';

const STORAGE = ['spec', 'resources', 'requests', 'storage'];

/**
 * A claim that exists holds data, so all that a deploy does to it is to make it larger. Each other difference from the
 * manifest becomes a warning.
 */
export async function growClaim(
  writer: Writer,
  live: KubeObject,
  manifest: Manifest,
  options: ApplyOptions & { isOthers: boolean },
) {
  const { isOthers, ...query } = options;
  const storage = valueAt(manifest, STORAGE);
  const [has = 0n, wants = has] = [valueAt(live, STORAGE), storage].map(parseQuantity);
  const isBound = valueAt(live, ['status', 'phase']) === 'Bound';
  const obstacle =
    (wants < has && 'a claim cannot shrink') ||
    (isOthers && 'it belongs to another deploy') ||
    (!isBound && 'only a bound claim can grow');
  if (wants !== has && obstacle)
    writer.warnings.add(`it stays at ${valueAt(live, STORAGE)}, not ${storage}: ${obstacle}`);

  const isSize = (path: string) => path === STORAGE.join('.') && parseQuantity(storage) !== undefined;
  const skipped = differences(withoutNulls(manifest), live, []).filter((path) => !isSize(path));
  if (skipped.length > 0)
    writer.warnings.add(`only a claim's size is changed, so ${skipped.join(', ')} stays as it is`);

  if (wants === has || obstacle) return live;
  const patch = { metadata: { uid: live.metadata.uid }, spec: { resources: { requests: { storage } } } };
  return writer.patch(live.metadata.name, 'merge', patch, query);
}

/** The paths at which `live` does not have what is wanted. */
function differences(wanted: unknown, live: unknown, path: string[]): string[] {
  if (!isFields(wanted)) return isDeepStrictEqual(wanted, live) ? [] : [path.join('.')];
  return Object.entries(wanted).flatMap(([key, value]) => differences(value, valueAt(live, [key]), [...path, key]));
}
