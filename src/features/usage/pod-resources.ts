import { conditionOf } from '../workloads/conditions.ts';
import type { ContainerSpec } from '../workloads/start-problems.ts';
import type { Pod } from '../workloads/workloads.ts';
import { type Compute, computeOf, max, sum } from './compute.ts';

type Field = 'requests' | 'limits';

/** A node's and a workload's totals ask for each pod again, and a pod is replaced when it changes. */
const KNOWN = { requests: new WeakMap<Pod, Compute>(), limits: new WeakMap<Pod, Compute>() };

/** What a pod requests, as the scheduler counts it, or its limits, as `kubectl describe node` does. */
export function podResources(pod: Pod, field: Field): Compute {
  const known = KNOWN[field].get(pod) ?? withOverhead(pod, field, effective(pod, field));
  KNOWN[field].set(pod, known);
  return known;
}

/** The most that its containers hold at any one time, unless the pod sets an amount for itself. */
function effective(pod: Pod, field: Field): Compute {
  const { containers = [], initContainers = [], resources } = pod.spec ?? {};
  const [sidecars, peaks]: [Compute[], Compute[]] = [[], []];
  for (const container of initContainers) {
    const own = containerResources(pod, container, field);
    if (container.restartPolicy === 'Always') sidecars.push(own);
    else peaks.push(sum([...sidecars, own]));
  }
  const running = sum([...sidecars, ...containers.map((container) => containerResources(pod, container, field))]);
  const [ofContainers, ofPod] = [max([running, ...peaks]), computeOf(resources?.[field])];
  return { cpu: ofPod.cpu ?? ofContainers.cpu, memory: ofPod.memory ?? ofContainers.memory };
}

/** During a resize in place, the larger of the old and the new amount counts. A resize that cannot be made does not. */
function containerResources(pod: Pod, { name, resources }: ContainerSpec, field: Field): Compute {
  const statuses = [...(pod.status?.containerStatuses ?? []), ...(pod.status?.initContainerStatuses ?? [])];
  const [wanted, status] = [computeOf(resources?.[field]), statuses.find((each) => each.name === name)];
  if (!status?.resources) return wanted;
  const held = [computeOf(status.resources[field]), field === 'requests' ? computeOf(status.allocatedResources) : {}];
  return max(conditionOf(pod, 'PodResizePending')?.reason === 'Infeasible' ? held : [wanted, ...held]);
}

/** Overhead is added to a limit only where there is one. */
function withOverhead(pod: Pod, field: Field, amounts: Compute): Compute {
  const total = sum([amounts, computeOf(pod.spec?.overhead)]);
  return field === 'requests' ? total : { cpu: amounts.cpu && total.cpu, memory: amounts.memory && total.memory };
}
