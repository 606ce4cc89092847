import { trim } from '../../kube/cache/trim.ts';
import { isFields, type Manifest, typeOf, withAt } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { MASK, SECRET_MAPS } from '../../kube/secret-masks.ts';
import { Failure } from '../../lib/errors.ts';

// A Secret is read with masks in place of its values, and an edit may send those back. A mask keeps what is there.

/** A form may encode what it was shown. */
const MASKS: unknown[] = [MASK, btoa(MASK)];
const MASKED_MAPS = [...SECRET_MAPS, ['stringData']];

/** A part of a Secret, to be written at `path`, with the live values in place of its masks. Undefined leaves it out. */
export function unmasked(value: unknown, path: string[], live: Manifest | undefined): unknown {
  if (isFields(value))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, unmasked(each, [...path, key], live)]));
  const [map, key = ''] = [path.slice(0, -1), path.at(-1)];
  if (!MASKS.includes(value) || !MASKED_MAPS.some((each) => each.join('/') === map.join('/'))) return value;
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
  return MASKED_MAPS.reduce((result, path) => {
    const map = valueAt(result, path);
    return isFields(map) ? withAt(result, path, unmasked(map, path, live)) : result;
  }, secret);
}

/**
 * The live object as a dry run's diff may know it. Each masked value of a Secret that one of the edit's `parts` sets is
 * made to differ, or else an empty diff would confirm a guess.
 */
export function withoutGuesses(live: KubeObject, parts: unknown[]): Manifest {
  if (typeOf(live) !== 'Secret') return live;
  const masked = trim(live);
  const isSet = (path: string[]) => parts.some((part) => ![undefined, ...MASKS].includes(valueAt(part, path)));
  const guessed = SECRET_MAPS.flatMap((map) => Object.keys(valueAt(live, map) ?? {}).map((key) => [...map, key]))
    .filter((path) => valueAt(masked, path) === MASK)
    .filter((path) => isSet(path) || (path[0] === 'data' && isSet(path.with(0, 'stringData'))));
  return guessed.reduce((secret, path) => withAt(secret, path, `not ${valueAt(live, path)}`), live);
}
