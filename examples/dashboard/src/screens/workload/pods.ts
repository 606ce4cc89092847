import type { DetailFragment, PodDetailFragment } from '../../operations.ts';

/** A workload's pods, or the pod itself. Undefined for a kind that runs nothing. */
export function podsOf(object: DetailFragment): PodDetailFragment[] | undefined {
  if ('containers' in object) return [object];
  return 'pods' in object ? (object.pods?.nodes ?? []) : undefined;
}

export const containersOf = (pod: PodDetailFragment) => [...pod.containers, ...pod.initContainers];
