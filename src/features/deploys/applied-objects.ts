import { LRUCache } from 'lru-cache';
import { isFields, type Manifest, typeOf, withAt, withoutAt } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { SECRET_MAPS } from '../../kube/secret-masks.ts';
import { digest } from '../../lib/digest.ts';
import { heapSize } from '../../lib/size.ts';
import type { Applied } from './baseline.ts';
import { type DeployRun, itemsOf } from './deploy.ts';
import type { DeployReader } from './deploy-reader.ts';
import { referenceKey, referenceTo } from './namespaces.ts';

/** What one run applied, by `referenceKey`, and what had an autoscaler then. */
export interface AppliedObjects {
  objects: Record<string, Applied>;
  autoscaled: string[];
}

/** By the id of a run that has ended, so that a live query does not unseal it at every change. It holds no Secret's values. */
const CACHE = new LRUCache<string, AppliedObjects>({
  maxSize: 32 * 2 ** 20,
  sizeCalculation: (each) => heapSize(each),
});

/** `unseal` opens the run, and is called only if its objects are not cached. */
export async function appliedBy(
  run: DeployRun,
  unseal: () => ReturnType<DeployReader['unseal']>,
): Promise<AppliedObjects> {
  const known = CACHE.get(run.id);
  if (known) return known;
  const { input, state } = await unseal();
  const objects: AppliedObjects['objects'] = {};
  for (const { manifest } of itemsOf(input.stages)) {
    const reference = referenceTo(run, manifest);
    const isClusterWide = state?.facts.clusterWide?.includes(typeOf(manifest));
    const key = referenceKey(isClusterWide ? { ...reference, namespace: undefined } : reference);
    const placeless = withoutAt(manifest, ['metadata'], ['namespace']);
    objects[key] = { manifest: withDigests(placeless), serverPart: state?.applied?.[key] };
  }
  const applied = { objects, autoscaled: state?.facts.autoscaled ?? [] };
  if (run.finishedAt) CACHE.set(run.id, applied);
  return applied;
}

/** A Secret in which digests stand for the values, and for the annotations, which may hold copies of them. */
export function withDigests(object: Manifest): Manifest {
  if (typeOf(object) !== 'Secret') return object;
  return SECRET_MAPS.reduce((secret, path) => {
    const map = valueAt(secret, path);
    if (!isFields(map)) return secret;
    return withAt(
      secret,
      path,
      Object.fromEntries(Object.entries(map).map(([key, value]) => [key, digest(String(value))])),
    );
  }, object);
}
