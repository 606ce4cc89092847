import { isFields } from '../manifests/manifest.ts';
import type { KubeObject } from '../objects.ts';

/**
 * The fields that a manager owns, in Kubernetes' FieldsV1 format. A key is `f:NAME` for a field of a map, `k:JSON` for
 * the list item with those keys, `v:JSON` for the list item with that value, or `.` for the map or item itself.
 */
export interface FieldSet {
  [key: string]: FieldSet | undefined;
}

type Entry = NonNullable<KubeObject['metadata']['managedFields']>[number];

/** The field managers of the gateway's edits. A deploy takes their fields over, so that it undoes what an edit has added. */
export const EDIT_MANAGERS = { apply: 'fairlead-apply', update: 'fairlead-edit' };

const ADOPTED_MANAGERS = ['kubectl-client-side-apply', 'kubectl-last-applied', 'helm', ...Object.values(EDIT_MANAGERS)];
const LAST_APPLIED = 'f:kubectl.kubernetes.io/last-applied-configuration';

/** Who owns an object's fields once `manager` has taken over those of the tools that applied it before. */
export interface Ownership {
  ours: FieldSet;
  theirs: FieldSet;
  /** The `managedFields` that record the takeover. Undefined if there is nothing to take over. */
  adoption: Entry[] | undefined;
}

export function ownershipOf({ metadata: { managedFields: entries = [] } }: KubeObject, manager: string): Ownership {
  const applied = entries.find((each) => each.manager === manager && each.operation === 'Apply');
  const candidates = entries.filter((each) => isAdoptable(each, manager));
  const base = applied ?? candidates[0];
  // Field names differ between an API's versions, so only sets of one version can be joined.
  const ours = candidates.filter(({ apiVersion }) => apiVersion === base?.apiVersion);
  const theirs = entries.filter((each) => !ours.includes(each));
  const fieldsV1 = unionOf(ours.map(fieldsOf));
  const isTakeover = ours.some((each) => each !== applied);
  const adoption = isTakeover ? [{ ...base, manager, operation: 'Apply', fieldsV1 }, ...theirs] : undefined;
  return { ours: fieldsV1, theirs: unionOf(theirs.map(fieldsOf)), adoption };
}

/** As with kubectl, whoever wrote the last-applied annotation is a client-side applier, whatever its name. */
function isAdoptable(entry: Entry, manager: string): boolean {
  if (entry.subresource) return false;
  const hasLastApplied = fieldsOf(entry)['f:metadata']?.['f:annotations']?.[LAST_APPLIED] !== undefined;
  // `kubectl` is the manager of `apply --server-side`, but also of updates such as `cordon`.
  const isKubectlApply = entry.operation === 'Apply' ? entry.manager === 'kubectl' : hasLastApplied;
  return isKubectlApply || [manager, ...ADOPTED_MANAGERS].includes(entry.manager ?? '');
}

function fieldsOf({ fieldsV1 }: Entry): FieldSet {
  // The API server writes no other format.
  return isFields(fieldsV1) ? (fieldsV1 as FieldSet) : {};
}

/** An empty set owns the value itself, which a set with children says with a `.`. */
function unionOf(sets: FieldSet[]): FieldSet {
  const keys = new Set(sets.flatMap(Object.keys));
  const union = Object.fromEntries(
    [...keys].map((key) => [key, unionOf(sets.map((set) => set[key]).filter((set) => set !== undefined))]),
  );
  return keys.size > 0 && sets.some(isLeaf) ? { '.': {}, ...union } : union;
}

export function isLeaf(set: FieldSet): boolean {
  return Object.keys(set).length === 0;
}
