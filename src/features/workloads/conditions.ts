import { type KubeObject, valueAt } from '../../kube/objects.ts';

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  observedGeneration?: number;
}

/** Some operators write a boolean, or its lower-case name. */
const STATUSES = new Map<unknown, string>([
  [true, 'True'],
  ['true', 'True'],
  [false, 'False'],
  ['false', 'False'],
]);

export function conditionsOf(object: KubeObject): Condition[] {
  return conditionsIn(valueAt(object, ['status']));
}

/** The `conditions` of a status, or of a part of one. A custom status may have any shape, so the rest is passed over. */
export function conditionsIn(parent: unknown): Condition[] {
  return listAt(parent, 'conditions').flatMap((each) => readCondition(each) ?? []);
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  return readCondition(listAt(valueAt(object, ['status']), 'conditions').find((each) => textAt(each, 'type') === type));
}

/** The first of these conditions that is True. */
export function firstTrueCondition(object: KubeObject, ...types: string[]): Condition | undefined {
  return types.map((type) => conditionOf(object, type)).find((each) => each?.status === 'True');
}

export function explain({ type, status, reason, message }: Condition): string {
  return message ?? reason ?? `${type} is ${status}`;
}

/** Whether a status or a condition with this `observedGeneration` describes an earlier spec. */
export function isOutdated({ metadata }: KubeObject, observedGeneration: unknown): boolean {
  return typeof observedGeneration === 'number' && observedGeneration < (metadata.generation ?? 0);
}

export function textAt(parent: unknown, key: string): string | undefined {
  const value = valueAt(parent, [key]);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function listAt(parent: unknown, key: string): unknown[] {
  const value = valueAt(parent, [key]);
  return Array.isArray(value) ? value : [];
}

function readCondition(value: unknown): Condition | undefined {
  const [type, written] = [textAt(value, 'type'), valueAt(value, ['status'])];
  const status = STATUSES.get(written) ?? textAt(value, 'status');
  if (type === undefined || status === undefined) return undefined;
  const observedGeneration = valueAt(value, ['observedGeneration']);
  return {
    type,
    status,
    reason: textAt(value, 'reason'),
    message: textAt(value, 'message'),
    lastTransitionTime: textAt(value, 'lastTransitionTime'),
    observedGeneration: typeof observedGeneration === 'number' ? observedGeneration : undefined,
  };
}
