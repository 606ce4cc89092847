import type {
  V1CronJob,
  V1DaemonSet,
  V1Deployment,
  V1Job,
  V1Pod,
  V1ReplicaSet,
  V1StatefulSet,
} from '@kubernetes/client-node';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import type { Stored } from '../../kube/objects.ts';
import type { Resource } from '../resources/resource.ts';

export type Pod = Stored<V1Pod>;
export type Job = Stored<V1Job>;

interface WorkloadObjects {
  Deployment: V1Deployment;
  StatefulSet: V1StatefulSet;
  DaemonSet: V1DaemonSet;
  ReplicaSet: V1ReplicaSet;
  Job: V1Job;
  CronJob: V1CronJob;
}

export type WorkloadOf<Name extends keyof WorkloadObjects> = Stored<WorkloadObjects[Name]> & { kind: Name };

/** Anything that runs pods, told apart by `kind`. */
export type Workload = { [Name in keyof WorkloadObjects]: WorkloadOf<Name> }[keyof WorkloadObjects];

/** For each kind of workload, the kinds that lead from it to its pods, each owned by the one before. */
export const PATHS_TO_PODS: ReadonlyMap<Kind, Kind[]> = new Map([
  [KINDS.Deployment, [KINDS.ReplicaSet, KINDS.Pod]],
  [KINDS.StatefulSet, [KINDS.Pod]],
  [KINDS.DaemonSet, [KINDS.Pod]],
  [KINDS.ReplicaSet, [KINDS.Pod]],
  [KINDS.Job, [KINDS.Pod]],
  [KINDS.CronJob, [KINDS.Job, KINDS.Pod]],
]);

export function isWorkload(resource: Resource): resource is Resource<Workload> {
  return PATHS_TO_PODS.has(resource.kind);
}

export function isPod(resource: Resource): resource is Resource<Pod> {
  return resource.kind === KINDS.Pod;
}

export function templateOf(workload: Workload) {
  return workload.kind === 'CronJob' ? workload.spec?.jobTemplate.spec?.template : workload.spec?.template;
}

export function imagesOf(spec: Pod['spec']): string[] {
  return [...new Set(spec?.containers.flatMap((container) => container.image ?? []))];
}

/** A CronJob has no count of its own. */
export function replicasOf(workload: Workload): { desired?: number; ready?: number } {
  switch (workload.kind) {
    case 'CronJob':
      return {};
    case 'Job':
      return { desired: workload.spec?.parallelism ?? 1, ready: workload.status?.ready ?? 0 };
    case 'DaemonSet':
      return { desired: workload.status?.desiredNumberScheduled ?? 0, ready: workload.status?.numberReady ?? 0 };
    default:
      return { desired: workload.spec?.replicas ?? 1, ready: workload.status?.readyReplicas ?? 0 };
  }
}

/** The condition that says that a Job has ended, once it has. */
export function endOf(job: Job) {
  return job.status?.conditions?.find(({ type, status }) => status === 'True' && ['Complete', 'Failed'].includes(type));
}

export function jobStatus(job: Job): string {
  return endOf(job)?.type ?? (job.spec?.suspend ? 'Suspended' : 'Running');
}
