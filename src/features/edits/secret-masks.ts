import { isFields, type Manifest, withAt } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { CHANGED_MASK, MASK, MASKABLE_MAPS, maskIn } from '../../kube/secret-masks.ts';
import { Failure } from '../../lib/errors.ts';

// A Secret is read with masks in place of its values, and an edit may send those back. A mask keeps what is there.

/** A part of a Secret, to be written at `path`, with the live values in place of its masks. Undefined leaves it out. */
export function unmasked(value: unknown, path: string[], live: Manifest | undefined): unknown {
  if (isFields(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, unmasked(each, [...path, key], live)]));
  const [map, key = ''] = [path.slice(0, -1), path.at(-1)];
  const mask = maskIn(value);
  if (!mask || !MASKABLE_MAPS.some((each) => each.join('/') === map.join('/'))) return value;
  if (mask === CHANGED_MASK)
    throw new Failure(
      'INVALID_INPUT',
      `${path.join('.')} is ${mask}, which is a diff's mask: give the value, or ${MASK} to keep it`,
    );
  const isPlain = map[0] === 'stringData';
  const kept = valueAt(live, isPlain ? ['data', key] : path);
  if (kept === undefined)
    throw new Failure(
      'INVALID_INPUT',
      `${path.join('.')} is ${MASK}, which keeps a value, but there is none: give the value`,
    );
  // A value need not be text, so it cannot go into `stringData`. It stays in `data`.
  return isPlain ? undefined : kept;
}

export function withoutMasks<T extends object>(secret: T, live: Manifest | undefined): T {
  return MASKABLE_MAPS.reduce((result, path) => {
    const map = valueAt(result, path);
    return isFields(map) ? withAt(result, path, unmasked(map, path, live)) : result;
  }, secret);
}
