import { trim } from '../../kube/cache/trim.ts';
import { entriesAt, type Manifest, typeOf, withAt } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { MASK, maskIn, SECRET_MAPS } from '../../kube/secret-masks.ts';
import { Failure } from '../../lib/errors.ts';

// These keep an edit from revealing a Secret's value. They look at which keys the edit sets, and never at whether a
// value that it gives is the live one, since their answer would then confirm a guess.
// `parts` are what the caller sent, masks included, each in the shape of the object.

const ANNOTATIONS = ['metadata', 'annotations'];

/** The live object as a dry run's diff may know it: each masked value that the edit sets is made to differ. */
export function withoutGuesses(live: KubeObject, parts: unknown[]): Manifest {
  if (typeOf(live) !== 'Secret') return live;
  return SECRET_MAPS.flatMap((map) => maskedPaths(live, map))
    .filter((path) => setsValue(parts, path))
    .reduce((secret, path) => withAt(secret, path, `not ${valueAt(live, path)}`), live);
}

/** The API server would accept an immutable Secret's own value and refuse any other, so no value is sent to it. */
export function refuseImmutableValues(live: KubeObject, parts: unknown[]): void {
  if (typeOf(live) !== 'Secret' || valueAt(live, ['immutable']) !== true) return;
  const path = maskedPaths(live, ['data']).find((each) => setsValue(parts, each));
  if (!path) return;
  const remedy = `leave it as ${MASK}, or delete the Secret and create it again`;
  throw new Failure('INVALID_INPUT', `it is immutable, so ${path.join('.')} cannot be set: ${remedy}`);
}

export function hasMaskedAnnotations(live: KubeObject): boolean {
  return typeOf(live) === 'Secret' && maskedPaths(live, ANNOTATIONS).length > 0;
}

/** An annotation is masked only while it holds one of the Secret's values, so it must not outlast that value. */
export function refuseUnmasking(live: KubeObject, parts: unknown[], after: Manifest): void {
  if (!hasMaskedAnnotations(live)) return;
  const remains = (path: string[]) => valueAt(after, path) !== undefined;
  const keptValues = entriesAt(live, ['data']).filter(
    ([key]) => remains(['data', key]) && !setsValue(parts, ['data', key]),
  );
  const masked = trim(withAt(live, ['data'], Object.fromEntries(keptValues)));
  // A JSON Patch may set an annotation, and then restore it with a mask.
  const isKept = (path: string[]) => !setsValue(parts, path) || parts.some((part) => maskIn(valueAt(part, path)));
  const path = maskedPaths(live, ANNOTATIONS).find(
    (each) => remains(each) && isKept(each) && valueAt(masked, each) !== MASK,
  );
  if (!path) return;
  const fault = `the annotation "${path.at(-1)}" holds a value that this edit sets or removes, and would become readable`;
  throw new Failure('INVALID_INPUT', `${fault}: remove or replace the annotation in the same edit`);
}

function maskedPaths(secret: KubeObject, map: string[]): string[][] {
  return entriesAt(trim(secret), map)
    .filter(([, value]) => value === MASK)
    .map(([key]) => [...map, key]);
}

/** Whether a part has something other than a mask at `path`. A key of `data` can be set through `stringData` too. */
function setsValue(parts: unknown[], path: string[]): boolean {
  const paths = path[0] === 'data' ? [path, path.with(0, 'stringData')] : [path];
  return parts
    .flatMap((part) => paths.map((each) => valueAt(part, each)))
    .some((value) => value !== undefined && !maskIn(value));
}
