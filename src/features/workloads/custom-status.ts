import { isFields } from '../../kube/manifests/manifest.ts';
import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { type Condition, conditionsOf, isOutdated, textAt } from './conditions.ts';

/** What a status of any shape says in the forms that operators share. */
export interface CustomStatus {
  /** Without those that describe an earlier spec. */
  conditions: Condition[];
  /** The condition that says whether it is ready. */
  readiness?: Condition;
  /** Such as `Running`, from `status.phase` and its like. */
  phases: string[];
  /** The phases of what it is made of, such as each of its members. */
  partPhases: string[];
  /** A `ready` field, or whether `readyReplicas` has reached `replicas`. */
  isReady?: boolean;
  /** From a field that is set only after a failure. */
  error?: string;
  isOutdated: boolean;
}

/** The first of these conditions that an object has says whether it is ready. */
const READINESS = ['Ready', 'Available', 'Succeeded', 'Healthy', 'Complete', 'Completed'];
const READY_FIELDS = ['ready', 'readyToUse', 'healthy'];
const ERROR_FIELDS = ['failureMessage', 'failureReason', 'errorMessage', 'error'];
const PHASE_FIELD = /^(phase|state|status|health)$/;
/** Such as `currentState`. A desired or an earlier one is not how things stand. */
const QUALIFIED_PHASE_FIELD = /^(?!desired|target|last|previous).+(Phase|State|Status)$/;
/** Such as `applicationState` or `statuses`, when that holds an object. */
const NESTED_STATUS_FIELD = /(state|status(es)?|health)$/i;
const PAST_FIELD = /history|^last|^previous/i;

export function customStatusOf(object: KubeObject): CustomStatus {
  const [status, all] = [valueAt(object, ['status']), conditionsOf(object)];
  const readiness = READINESS.map((name) => all.findLast(({ type }) => type === name)).find(Boolean);
  // In the core group, a Namespace's or a volume's phase is no statement of health.
  const fields = object.apiVersion === 'v1' ? undefined : status;
  const phases = textsIn(fields, PHASE_FIELD);
  // An operator that sums up in a condition has already weighed the details. A phase is a weaker summary.
  const details = readiness ? undefined : fields;
  const otherPhases = [
    ...textsIn(details, QUALIFIED_PHASE_FIELD),
    ...phasesUnder(details, (key) => NESTED_STATUS_FIELD.test(key)),
  ];
  return {
    conditions: all.filter((each) => each === readiness || !isOutdated(object, each.observedGeneration)),
    readiness,
    phases: phases.length > 0 ? phases : otherPhases,
    partPhases: phasesUnder(fields, (key) => !PAST_FIELD.test(key)),
    isReady: readyFlagOf(details),
    error: ERROR_FIELDS.map((key) => textAt(details, key) ?? textAt(valueAt(details, [key]), 'message')).find(Boolean),
    isOutdated: isOutdated(object, readiness?.observedGeneration ?? valueAt(status, ['observedGeneration'])),
  };
}

function entriesOf(value: unknown): [string, unknown][] {
  return isFields(value) ? Object.entries(value) : [];
}

function textsIn(parent: unknown, keys: RegExp): string[] {
  return entriesOf(parent).flatMap(([key]) => (keys.test(key) ? (textAt(parent, key) ?? []) : []));
}

/** The phases of the chosen fields' objects, and of the entries of their lists and maps. */
function phasesUnder(status: unknown, isChosen: (key: string) => boolean): string[] {
  const chosen = entriesOf(status).flatMap(([key, value]) => (key !== 'conditions' && isChosen(key) ? [value] : []));
  const parts = chosen.flatMap((value) => (typeof value === 'object' && value ? [value, ...Object.values(value)] : []));
  return parts.flatMap((part) => textsIn(part, PHASE_FIELD));
}

function readyFlagOf(status: unknown): boolean | undefined {
  const flag = READY_FIELDS.map((key) => valueAt(status, [key])).find((each) => typeof each === 'boolean');
  const [replicas, ready, updated] = ['replicas', 'readyReplicas', 'updatedReplicas'].map((key) =>
    valueAt(status, [key]),
  );
  if (flag !== undefined || typeof replicas !== 'number' || typeof ready !== 'number') return flag;
  return ready >= replicas && (updated ?? replicas) === replicas;
}
