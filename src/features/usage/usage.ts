import { KINDS } from '../../kube/kinds.ts';
import type { Caller } from '../access/caller.ts';
import type { Resource } from '../resources/resource.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import { podsOfWorkload, podsOnNode } from '../workloads/relations.ts';
import { isPod, isWorkload, type Pod } from '../workloads/workloads.ts';
import { type Compute, computeOf, sum } from './compute.ts';
import { podResources } from './pod-resources.ts';

export function hasUsage(resource: Resource): boolean {
  return isPod(resource) || isWorkload(resource) || resource.kind === KINDS.Node;
}

/** What a pod, a workload's pods or a whole node use now. Undefined if nothing of it has been measured. */
export async function usageOf(caller: Caller, resource: Resource): Promise<Compute | undefined> {
  const { reader } = resource.cluster.for(caller);
  const parts = resource.kind === KINDS.Node ? [resource] : await activePods(caller, resource);
  const measured = await Promise.all(parts.map(({ object }) => reader.usage(object)));
  const all = measured.flatMap((each) => each ?? []);
  return all.length > 0 ? sum(all.map(computeOf)) : undefined;
}

/** The sum over a workload's or a node's pods. */
export async function totalOf(caller: Caller, resource: Resource, field: 'requests' | 'limits'): Promise<Compute> {
  const pods = await activePods(caller, resource);
  const nothing = resource.kind === KINDS.Node || pods.length === 0 ? { cpu: 0n, memory: 0n } : {};
  return sum([nothing, ...pods.map(({ object }) => podResources(object, field))]);
}

/** A pod that has finished holds nothing. */
async function activePods(caller: Caller, resource: Resource): Promise<Resource<Pod>[]> {
  const related = isWorkload(resource) ? podsOfWorkload : podsOnNode;
  const pods = isPod(resource) ? [resource] : await related(caller, resource);
  return pods.filter(({ object }) => !hasFinished(object));
}
