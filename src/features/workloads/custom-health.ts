import { type KubeObject, valueAt } from '../../kube/objects.ts';
import { explain } from './conditions.ts';
import { type CustomStatus, customStatusOf } from './custom-status.ts';
import { degraded, HEALTHY, type Health, progressing, suspended, UNOBSERVED } from './health-state.ts';
import { meaningOf } from './status-words.ts';

/**
 * The health of any kind, by the conventions that operators share. Any sign of a fault outweighs every sign of health,
 * and an object that gives no known sign has no health.
 */
export function customHealth(object: KubeObject): Health | undefined {
  const status = customStatusOf(object);
  const verdict = pauseOf(status) ?? faultOf(status) ?? workOf(status) ?? readinessOf(status) ?? successOf(status);
  const isSuspended = ['suspend', 'suspended', 'paused'].some((field) => valueAt(object, ['spec', field]) === true);
  if (isSuspended) return suspended('it is suspended');
  if (status.isOutdated) return UNOBSERVED;
  // A part that has failed may or may not matter to the whole.
  const isDoubtful = verdict === HEALTHY && status.partPhases.some((phase) => meaningOf(phase) === 'fault');
  return isDoubtful ? undefined : verdict;
}

function pauseOf({ conditions, phases }: CustomStatus): Health | undefined {
  const condition = conditions.find(({ type, status }) => status === 'True' && meaningOf(type) === 'pause');
  const message = condition ? explain(condition) : phases.find((phase) => meaningOf(phase) === 'pause');
  return message === undefined ? undefined : suspended(message);
}

function faultOf({ conditions, phases, readiness, error }: CustomStatus): Health | undefined {
  const condition = conditions.find(({ type, status, reason }) => {
    const isNegative = meaningOf(type) === 'fault' || type === 'NotReady';
    if (isNegative) return status === 'True' && meaningOf(reason) !== 'work';
    return (status === 'False' || type === readiness?.type) && meaningOf(reason) === 'fault';
  });
  const message = condition ? explain(condition) : (error ?? phases.find((phase) => meaningOf(phase) === 'fault'));
  return message === undefined ? undefined : degraded(message);
}

function workOf({ conditions, phases, readiness }: CustomStatus): Health | undefined {
  // Beside readiness, most of these describe a steady state: Progressing stays True in kinds that copy the Deployment.
  const isAtWork = (type: string) =>
    readiness?.status === 'True' ? type === 'Reconciling' || type === 'Issuing' : meaningOf(type) === 'work';
  const condition = conditions.find(({ type, status, reason }) =>
    status === 'True' ? isAtWork(type) : meaningOf(type) === 'success' && meaningOf(reason) === 'work',
  );
  const message = condition ? explain(condition) : phases.find((phase) => meaningOf(phase) === 'work');
  return message === undefined ? undefined : progressing(message);
}

function readinessOf({ readiness }: CustomStatus): Health | undefined {
  if (!readiness) return undefined;
  const { type, status, reason } = readiness;
  if (status === 'True') return HEALTHY;
  if (meaningOf(reason) === 'pause') return suspended(explain(readiness));
  const hasFailed = status === 'False' && !type.startsWith('Complete');
  return (hasFailed ? degraded : progressing)(explain(readiness));
}

/** For an object without a condition for readiness. Whatever it does say must be good. */
function successOf({ conditions, phases, isReady }: CustomStatus): Health | undefined {
  // As a condition, Running is as often said of the operator's own work.
  const goals = conditions.filter(({ type }) => type !== 'Running' && meaningOf(type) === 'success');
  const unmet = goals.find(({ status }) => status !== 'True');
  if (unmet) return progressing(explain(unmet));
  if (isReady === false) return progressing('it is not ready');
  if (!phases.every((phase) => meaningOf(phase) === 'success')) return undefined;
  return isReady || goals.length + phases.length > 0 ? HEALTHY : undefined;
}
