import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import type { KubeObject, Stored } from '../../kube/objects.ts';
import { conditionOf, explain, isOutdated } from './conditions.ts';
import { degraded, HEALTHY, type Health, suspended, UNOBSERVED } from './health-state.ts';

/** ScalingLimited is no fault: an autoscaler that is at its least or most replicas does as it is asked. */
export function autoscalerHealth(autoscaler: KubeObject): Health {
  const [able, active] = [conditionOf(autoscaler, 'AbleToScale'), conditionOf(autoscaler, 'ScalingActive')];
  if (able?.status === 'False') return degraded(explain(able));
  if (active?.reason === 'ScalingDisabled') return suspended(explain(active));
  if (active?.status === 'False') return degraded(explain(active));
  return able || active ? HEALTHY : UNOBSERVED;
}

/** A budget that allows no disruption is healthy while it has the pods that it asks for. */
export function disruptionBudgetHealth(budget: Stored<V1PodDisruptionBudget>): Health {
  const allowed = conditionOf(budget, 'DisruptionAllowed');
  if (allowed?.reason === 'SyncFailed' && !isOutdated(budget, allowed.observedGeneration))
    return degraded(explain(allowed));
  const { observedGeneration = 0, currentHealthy = 0, desiredHealthy = 0 } = budget.status ?? {};
  if (isOutdated(budget, observedGeneration)) return UNOBSERVED;
  const message = `${currentHealthy} of the ${desiredHealthy} pods that it asks for are healthy`;
  return currentHealthy < desiredHealthy ? degraded(message) : HEALTHY;
}
