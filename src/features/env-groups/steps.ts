import { Failure } from '../../lib/errors.ts';
import type { KeyChange } from './change.ts';
import { GROUP_KINDS, type GroupKind, type GroupObjects, owned, placeholderIn } from './group.ts';

/** What each object holds under one key, as it is on the wire: a Secret's value is base64. */
export type Slots = Partial<Record<GroupKind, string>>;

/** One write. It creates its object if that is missing. */
export interface Step {
  kind: GroupKind;
  moves: Map<string, { from: Slots; to: Slots }>;
}

const MAX_BYTES = 2 ** 20;

/** The writes that are left before the objects show `edits`. Fails if one of them may not be made. */
export function stepsToSet(objects: GroupObjects, edits: Map<string, KeyChange>): Step[] {
  const own = owned(objects);
  const placeholder = placeholderIn(own);
  const wanted = new Map([...edits].map(([key, edit]) => [key, slotsFor(edit, placeholder)]));
  // A group whose Secret's name is taken can still keep its plain variables.
  const plainOnly = own.ConfigMap && objects.Secret && !own.Secret;
  const missing = plainOnly ? [] : GROUP_KINDS.filter((kind) => !own[kind]);
  const steps = stepsTowards(own, wanted, missing);
  for (const kind of GROUP_KINDS) {
    const object = objects[kind];
    const ofKind = steps.filter((step) => step.kind === kind);
    const refuse = (why: string) => new Failure('CONFLICT', `the ${kind} "${object?.metadata.name}" ${why}`);
    if (own[kind]?.metadata.deletionTimestamp) throw refuse('is being deleted, and waits for its finalizers');
    if (ofKind.length === 0) continue;
    if (object && !own[kind]) throw refuse("exists and is not an env group's: choose another name");
    if (object?.immutable) throw refuse('is immutable: delete the group and set it again');
    checkSize(kind, object?.data ?? {}, ofKind);
  }
  return steps;
}

/** The writes that take `done` back. A key that someone else has changed since stays as they left it. */
export function stepsToUndo(objects: GroupObjects, done: Step[]): Step[] {
  const own = owned(objects);
  const wanted = new Map<string, Slots>();
  for (const [key, { from, to }] of done.toReversed().flatMap((step) => [...step.moves])) {
    const now = wanted.get(key) ?? slotsIn(own, key);
    if (GROUP_KINDS.every((kind) => now[kind] === to[kind])) wanted.set(key, from);
  }
  return stepsTowards(own, wanted, []).filter((step) => own[step.kind]);
}

export function slotsIn(objects: GroupObjects, key: string): Slots {
  const valueIn = (data: Record<string, string> = {}) => (Object.hasOwn(data, key) ? data[key] : undefined);
  return { ConfigMap: valueIn(objects.ConfigMap?.data), Secret: valueIn(objects.Secret?.data) };
}

/**
 * The Secret, the ConfigMap, then the Secret again. A key that moves is added before it is removed, so it is never
 * missing, and a new group appears with its ConfigMap, whole.
 */
function stepsTowards(own: GroupObjects, wanted: Map<string, Slots>, missing: GroupKind[]): Step[] {
  const step = (kind: GroupKind): Step => ({ kind, moves: new Map() });
  const [first, second, last] = [step('Secret'), step('ConfigMap'), step('Secret')];
  for (const [key, target] of wanted) {
    let from = slotsIn(own, key);
    const leavesLast = target.Secret === undefined && target.ConfigMap !== from.ConfigMap;
    for (const { kind, moves } of leavesLast ? [second, last] : [first, second]) {
      const to = { ...from, [kind]: target[kind] };
      if (to[kind] !== from[kind]) moves.set(key, { from, to });
      from = to;
    }
  }
  return [first, second, last].filter((each) => each.moves.size > 0 || (each !== last && missing.includes(each.kind)));
}

function slotsFor(edit: KeyChange, placeholder: string | undefined): Slots {
  if (edit.to === 'removed') return {};
  if (edit.to === 'plain') return { ConfigMap: edit.value };
  return { ConfigMap: placeholder, Secret: Buffer.from(edit.value).toString('base64') };
}

/** Kubernetes counts only the values, but etcd has its own limit, which names alone can reach. */
function checkSize(kind: GroupKind, data: Record<string, string>, steps: Step[]): void {
  const sizeOf = (key: string, value: string | undefined) =>
    value === undefined ? 0 : key.length + Buffer.byteLength(value, kind === 'Secret' ? 'base64' : 'utf8');
  const before = Object.entries(data).reduce((sum, [key, value]) => sum + sizeOf(key, value), 0);
  let size = before;
  for (const { moves } of steps) {
    for (const [key, { from, to }] of moves) size += sizeOf(key, to[kind]) - sizeOf(key, from[kind]);
    if (size <= Math.max(before, MAX_BYTES)) continue;
    const message = `the group's ${kind} would hold ${size} bytes of names and values, and the limit is ${MAX_BYTES}`;
    throw new Failure('LIMIT_EXCEEDED', `${message} (1 MiB): split the group`);
  }
}
