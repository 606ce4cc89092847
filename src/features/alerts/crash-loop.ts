import type { V1ContainerStatus } from '@kubernetes/client-node';
import type { Wire } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import type { Caller } from '../access/caller.ts';
import type { Resource } from '../resources/resource.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import { podsOfWorkload } from '../workloads/relations.ts';
import { isPod, isWorkload, type Pod } from '../workloads/workloads.ts';
import { MAX_CRASH_HOLD_MS } from './alert-state.ts';

const MIN_CRASH_HOLD_MS = 180_000;

/** Whether a pod, or any pod of a workload, may only be between two crashes. */
export async function isBetweenCrashes(caller: Caller, resource: Resource): Promise<boolean> {
  if (isPod(resource)) return hasCrashedLately(resource.object, Date.now());
  const pods = isWorkload(resource) ? await unless(podsOfWorkload(caller, resource), 'FORBIDDEN') : undefined;
  return pods?.some(({ object }) => hasCrashedLately(object, Date.now())) ?? false;
}

/** A pod that is on its way out does not count, so a fix that replaces it is believed at once. */
export function hasCrashedLately(pod: Pod, now: number): boolean {
  if (hasFinished(pod) || pod.metadata.deletionTimestamp) return false;
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const unfinishedInits = initContainerStatuses.filter(({ state }) => state?.terminated?.exitCode !== 0);
  return [...unfinishedInits, ...containerStatuses].some((status) => isUnproven(status, now));
}

/** A container that has crashed proves itself by staying up for twice as long as it did before, within the bounds. */
function isUnproven({ state, lastState, restartCount }: Wire<V1ContainerStatus>, now: number): boolean {
  const last = lastState?.terminated;
  if (!last && restartCount === 0) return false;
  if (!state?.running?.startedAt) return true;
  const lastRunMs = Date.parse(last?.finishedAt ?? '') - Date.parse(last?.startedAt ?? '') || 0;
  return (
    now - Date.parse(state.running.startedAt) < Math.min(Math.max(2 * lastRunMs, MIN_CRASH_HOLD_MS), MAX_CRASH_HOLD_MS)
  );
}
