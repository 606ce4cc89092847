import { isDeepStrictEqual } from 'node:util';
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import type { Kind } from '../../kube/kinds.ts';
import { isFields, type Manifest, typeOf, withAt, withoutAt } from '../../kube/manifests/manifest.ts';
import { withoutServerFields } from '../../kube/manifests/server-fields.ts';
import { writeYaml } from '../../kube/manifests/write-yaml.ts';
import { valueAt } from '../../kube/objects.ts';
import { CHANGED_MASK, MASK, SECRET_MAPS } from '../../kube/secret-masks.ts';

export interface ObjectReference {
  group: string;
  kind: string;
  name: string;
  /** Only if it is another than the deploy's. */
  namespace?: string;
}

export interface Change extends ObjectReference {
  action: 'CREATED' | 'CONFIGURED' | 'RECREATED' | 'UNCHANGED' | 'DELETED';
  isNamespaced: boolean;
  diff?: string;
}

/** One object before and after a write. */
export interface Write {
  kind: Kind;
  name: string;
  /** Only if it is another than the deploy's. */
  namespace?: string;
  /** With a Secret's values. */
  before?: Manifest;
  after?: Manifest;
  /** What was sent, which tells a Secret's new values: the answer has them masked. */
  sent?: Manifest;
  isReplacement?: boolean;
  /** Set if the write itself has changed the status, which a diff otherwise leaves out. */
  changesStatus?: boolean;
  /** The API server's, and the differences that were left. */
  warnings?: string[];
}

const MAX_DIFF_LENGTH = 100_000;
const DIFF_MS = 500;
const CUT = '[the diff is cut here]';
const TIMED_OUT = '[too much has changed to show]';
const OWNERS = ['metadata', 'ownerReferences'];

/** What a diff's header calls the object before and after. */
type Sides = readonly [string, string];

export function changeOf(write: Write, withDiff = true, sides: Sides = ['live', 'deployed']): Change {
  const side = (object: Manifest, masked: Manifest) =>
    write.changesStatus ? withFieldOf(object, ['status'], masked) : masked;
  const before = write.before && side(write.before, shown(write.before));
  const after = write.after && side(write.after, shown(write.after, write));
  const action = actionOf(before, after, write.isReplacement);
  const diff =
    withDiff && action !== 'UNCHANGED' ? diffOf(`${write.kind.kind}/${write.name}`, before, after, sides) : undefined;
  return { ...referenceOf(write), action, diff };
}

export function referenceOf({ kind, name, namespace }: Write): Omit<Change, 'action'> {
  const isNamespaced = kind.namespaced;
  return { group: kind.group, kind: kind.kind, name, namespace: isNamespaced ? namespace : undefined, isNamespaced };
}

function actionOf(before?: object, after?: object, isReplacement = false): Change['action'] {
  if (!after) return 'DELETED';
  if (isReplacement) return 'RECREATED';
  if (!before) return 'CREATED';
  return isDeepStrictEqual(before, after) ? 'UNCHANGED' : 'CONFIGURED';
}

/** The fields that a diff compares. Owners are among them, since an object is deleted with its owner. */
export function diffedFields(object: Manifest): Manifest {
  return withFieldOf(object, OWNERS, withoutServerFields(object));
}

/** `target` with the value that `source` has at `path`, if it has one. */
function withFieldOf(source: Manifest, path: string[], target: Manifest): Manifest {
  const value = valueAt(source, path);
  return value === undefined ? target : withAt(target, path, value);
}

/** An object as a diff shows it. A Secret's annotations are masked too, since tools keep copies of its values there. */
export function shown(object: Manifest, { before, sent }: Pick<Write, 'before' | 'sent'> = {}): Manifest {
  const stripped = diffedFields(object);
  const hasAnnotations = Object.keys(stripped.metadata.annotations ?? {}).length > 0;
  const plain = hasAnnotations ? stripped : withoutAt(stripped, ['metadata'], ['annotations']);
  if (typeOf(object) !== 'Secret') return plain;
  return SECRET_MAPS.reduce((masked, path) => {
    const maskOf = (key: string) => {
      const [old, fresh] = [before, sent].map((each) => valueAt(each, [...path, key]));
      return old !== undefined && fresh !== undefined && old !== fresh ? CHANGED_MASK : MASK;
    };
    const map = valueAt(masked, path);
    return isFields(map)
      ? withAt(masked, path, Object.fromEntries(Object.keys(map).map((key) => [key, maskOf(key)])))
      : masked;
  }, plain);
}

export function diffOf(
  title: string,
  before: object | undefined,
  after: object | undefined,
  [from, to]: Sides,
): string {
  const [old = '', fresh = ''] = [before, after].map((each) => each && writeYaml(each));
  const options = { headerOptions: FILE_HEADERS_ONLY, context: 3, timeout: DIFF_MS };
  const diff = createTwoFilesPatch(`${from}/${title}`, `${to}/${title}`, old, fresh, undefined, undefined, options);
  if (diff === undefined) return TIMED_OUT;
  return diff.length > MAX_DIFF_LENGTH ? `${diff.slice(0, MAX_DIFF_LENGTH)}\n${CUT}` : diff;
}

/** Whether a diff leaves out a part of its change, for its length or the time that it took. */
export function isPartialDiff(diff: string | undefined): boolean {
  return diff === TIMED_OUT || diff?.endsWith(CUT) === true;
}

export function titleOfChange({ kind, name, namespace }: ObjectReference): string {
  return `${kind} "${name}"${namespace ? ` in "${namespace}"` : ''}`;
}
