import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { degraded, HEALTHY, type Health, progressing, suspended, UNOBSERVED } from './health-state.ts';

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

/** The first of these conditions that an object has decides its health. */
const READINESS_CONDITIONS = ['Ready', 'Available', 'Succeeded', 'Complete'];
const FAULTS = ['Stalled', 'Failed', 'Degraded'];

/** A custom resource's status may have any shape, so whatever is not a condition is passed over. */
export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  const conditions = valueAt(object, ['status', 'conditions']);
  const found: unknown = Array.isArray(conditions) && conditions.find((each) => textAt(each, 'type') === type);
  const status = textAt(found, 'status');
  if (status === undefined) return undefined;
  return {
    type,
    status,
    reason: textAt(found, 'reason'),
    message: textAt(found, 'message'),
    lastTransitionTime: textAt(found, 'lastTransitionTime'),
    observedGeneration: numberAt(found, 'observedGeneration'),
  };
}

/** The first of these conditions that is True. */
export function firstTrueCondition(object: KubeObject, ...types: string[]): Condition | undefined {
  return types.map((type) => conditionOf(object, type)).find((each) => each?.status === 'True');
}

export function explain({ type, status, reason, message }: Condition): string {
  return message ?? reason ?? `${type} is ${status}`;
}

/** The health of any kind that keeps to the conventions for conditions. */
export function conditionHealth(object: KubeObject): Health | undefined {
  const fault = firstTrueCondition(object, ...FAULTS);
  const work = firstTrueCondition(object, 'Reconciling');
  const readiness = READINESS_CONDITIONS.map((type) => conditionOf(object, type)).find((each) => each !== undefined);
  const deciding = fault ?? work ?? readiness;
  if (!deciding) return undefined;
  if (valueAt(object, ['spec', 'suspend']) === true) return suspended('it is suspended');
  const observed = deciding.observedGeneration ?? numberAt(valueAt(object, ['status']), 'observedGeneration');
  if (observed !== undefined && observed < (object.metadata.generation ?? 0)) return UNOBSERVED;
  if (fault) return degraded(explain(fault));
  if (!work && deciding.status === 'True') return HEALTHY;
  // Progressing stays True after a rollout in kinds that copy the Deployment, so it only softens a False.
  const failed =
    deciding.status === 'False' && deciding.type !== 'Complete' && !firstTrueCondition(object, 'Progressing');
  return (failed ? degraded : progressing)(explain(deciding));
}

function textAt(parent: unknown, key: string): string | undefined {
  const value = valueAt(parent, [key]);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function numberAt(parent: unknown, key: string): number | undefined {
  const value = valueAt(parent, [key]);
  return typeof value === 'number' ? value : undefined;
}
