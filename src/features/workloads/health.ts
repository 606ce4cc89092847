import type { V1Node, V1PersistentVolumeClaim } from '@kubernetes/client-node';
import type { KubeObject, Stored } from '../../kube/objects.ts';
import { conditionOf, explain, firstTrueCondition } from './conditions.ts';
import { customHealth } from './custom-health.ts';
import { blocks } from './diagnosis.ts';
import { degraded, HEALTHY, type Health, progressing, suspended } from './health-state.ts';
import { followsGatewayApi, gatewayApiHealth, serviceHealth } from './network-health.ts';
import { podProblems } from './pod-problems.ts';
import { summarise } from './pod-status.ts';
import { daemonSetHealth, deploymentHealth, replicaSetHealth, statefulSetHealth } from './rollout.ts';
import { autoscalerHealth, disruptionBudgetHealth } from './scaling-health.ts';
import { wasStopped } from './stop-mark.ts';
import type { Job, Pod, WorkloadOf } from './workloads.ts';

const RULES: Record<string, (object: never) => Health | undefined> = {
  'apps/v1 Deployment': deploymentHealth,
  'apps/v1 StatefulSet': statefulSetHealth,
  'apps/v1 DaemonSet': daemonSetHealth,
  'apps/v1 ReplicaSet': replicaSetHealth,
  'batch/v1 Job': jobHealth,
  'batch/v1 CronJob': cronJobHealth,
  'v1 Pod': podHealth,
  'v1 PersistentVolumeClaim': claimHealth,
  'v1 Node': nodeHealth,
  'v1 Service': serviceHealth,
  'autoscaling/v2 HorizontalPodAutoscaler': autoscalerHealth,
  'policy/v1 PodDisruptionBudget': disruptionBudgetHealth,
  'apiextensions.k8s.io/v1 CustomResourceDefinition': definitionHealth,
};

/** What the object itself says of its health. Undefined for one that has no notion of it. */
export function healthOf(object: KubeObject): Health | undefined {
  const general = followsGatewayApi(object) ? gatewayApiHealth : customHealth;
  // The key says which type the rule takes.
  const health = (RULES[`${object.apiVersion} ${object.kind}`] ?? general)(object as never);
  return health && object.metadata.deletionTimestamp ? progressing('it is being deleted') : health;
}

/** FailureTarget comes first, while the last pods end, and always leads to Failed. */
function jobHealth(job: Job): Health {
  if (firstTrueCondition(job, 'Complete')) return { state: 'HEALTHY', message: 'it has completed' };
  const failure = firstTrueCondition(job, 'Failed', 'FailureTarget');
  if (failure) return degraded(wasStopped(job) ? 'it was stopped' : explain(failure));
  if (wasStopped(job)) return progressing('it is being stopped');
  if (job.spec?.suspend) return suspended('it is suspended');
  return progressing(`${job.status?.succeeded ?? 0} of ${job.spec?.completions ?? 1} pods succeeded`);
}

function cronJobHealth({ spec, status }: WorkloadOf<'CronJob'>): Health | undefined {
  if (spec?.suspend) return suspended('it is suspended');
  const { active = [], lastScheduleTime = '', lastSuccessfulTime = '' } = status ?? {};
  if (lastSuccessfulTime >= lastScheduleTime && (lastSuccessfulTime || active.length === 0)) return HEALTHY;
  // A Job that is deleted as it ends may be gone before its success is noted.
  if (spec?.jobTemplate.spec?.ttlSecondsAfterFinished === 0) return undefined;
  if (active.length === 0) return degraded('its last scheduled Job did not succeed');
  return lastSuccessfulTime ? HEALTHY : progressing('no Job of it has succeeded yet');
}

function podHealth(pod: Pod): Health {
  const phase = pod.status?.phase;
  if (phase === 'Succeeded') return { state: 'HEALTHY', message: 'it has completed' };
  if (phase === 'Unknown') return { state: 'UNKNOWN', message: 'its node does not report' };
  if (phase !== 'Failed' && firstTrueCondition(pod, 'Ready')) return HEALTHY;
  const problems = podProblems(pod, []);
  const blocker = problems.find(blocks);
  const { status } = summarise(pod);
  const message = (blocker ?? problems[0])?.message ?? (status === 'Running' ? 'it is not ready' : status);
  return (blocker || phase === 'Failed' ? degraded : progressing)(message);
}

function claimHealth({ status }: Stored<V1PersistentVolumeClaim>): Health {
  if (status?.phase === 'Lost') return degraded('its volume no longer exists');
  return status?.phase === 'Bound' ? HEALTHY : progressing('it is not bound to a volume');
}

function nodeHealth(node: Stored<V1Node>): Health {
  const ready = conditionOf(node, 'Ready');
  if (!ready || ready.status === 'Unknown') return { state: 'UNKNOWN', message: 'its kubelet does not report' };
  if (ready.status !== 'True') return degraded(explain(ready));
  const trouble = firstTrueCondition(node, 'MemoryPressure', 'DiskPressure', 'PIDPressure', 'NetworkUnavailable');
  if (trouble) return degraded(explain(trouble));
  return node.spec?.unschedulable ? suspended('it is cordoned') : HEALTHY;
}

function definitionHealth(definition: KubeObject): Health {
  const names = conditionOf(definition, 'NamesAccepted');
  if (names?.status === 'False') return degraded(explain(names));
  return firstTrueCondition(definition, 'Established') ? HEALTHY : progressing('it is not yet established');
}
