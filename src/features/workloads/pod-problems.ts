import { ownerOf } from '../../kube/objects.ts';
import type { Problem } from '../../lib/problem.ts';
import type { Event } from '../resources/relations.ts';
import { conditionOf, explain, firstTrueCondition } from './conditions.ts';
import { containerProblems } from './container-problems.ts';
import { merged, newest, quote, STOPPED, since, transient } from './diagnosis.ts';
import { missingConfig } from './start-problems.ts';
import { wasStopped } from './stop-mark.ts';
import type { Pod } from './workloads.ts';

/** What the cluster autoscaler and Karpenter say when a node is coming, and when none is after all. */
const NODE_COMING = ['TriggeredScaleUp', 'Nominated'];
const NO_NODE_COMING = ['NotTriggerScaleUp', 'FailedScaleUp'];
const CLAIM_FAILURES = ['ProvisioningFailed', 'FailedBinding'];

/**
 * Why a pod is not running. The status decides whether anything is wrong, and Events only add the cause, so an old
 * Event never describes a pod that has recovered. `events` may hold those of the pod's claims too.
 */
export function podProblems(pod: Pod, events: Event[]): Problem[] {
  return findProblems(pod, events).map((problem) => ({ ...problem, pod: pod.metadata.name }));
}

function findProblems(pod: Pod, events: Event[]): Problem[] {
  const { metadata, spec, status } = pod;
  if (status?.phase === 'Succeeded' || metadata.deletionTimestamp) return [];
  const ending = status?.phase === 'Failed' && endProblem(pod);
  if (ending) return [ending];
  const own = events.filter(({ involvedObject }) => involvedObject.uid === metadata.uid);
  if (!spec?.nodeName) return schedulingProblems(pod, own, events);
  return merged([...setUpProblems(pod, own), ...containerProblems(pod, own)]);
}

export function claimsOf({ metadata, spec }: Pod): string[] {
  return (spec?.volumes ?? []).flatMap(({ name, persistentVolumeClaim, ephemeral }) =>
    ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
  );
}

/** What ended a pod from outside, after which its containers' exit codes mean nothing. */
function endProblem(pod: Pod): Problem | undefined {
  if (wasStopped(pod)) return STOPPED;
  const { reason, message } = pod.status ?? {};
  if (reason === 'DeadlineExceeded') {
    return {
      code: 'DEADLINE_EXCEEDED',
      message: `the pod ran past its deadline of ${pod.spec?.activeDeadlineSeconds} s`,
      hint: "Raise the pod's activeDeadlineSeconds, or read its logs to see what took so long.",
    };
  }
  const disruption = firstTrueCondition(pod, 'DisruptionTarget');
  const cause = message ?? (disruption ? explain(disruption) : reason);
  if (!cause) return undefined;
  const [code, what] = disruption || reason === 'Evicted' ? ['EVICTED', 'evicted'] : ['POD_REFUSED', 'refused'];
  const hint = 'Check the node, and that the resources which the pod requests cover what it uses.';
  return transient({ code, message: `the pod was ${what} by its node: ${quote(cause)}`, hint }, !!ownerOf(pod));
}

function schedulingProblems(pod: Pod, own: Event[], all: Event[]): Problem[] {
  const scheduled = conditionOf(pod, 'PodScheduled');
  const unschedulable =
    scheduled?.status === 'False' ? quote(explain(scheduled).replace(/ (no new claims|preemption:).*/s, '')) : '';
  const claims = claimsOf(pod);
  const ofClaims = all.filter(
    ({ involvedObject: { kind, name = '' } }) => kind === 'PersistentVolumeClaim' && claims.includes(name),
  );
  if (/persistentvolumeclaim|VolumeBinding|persistent volumes/i.test(unschedulable)) {
    return [claimProblem(claims, unschedulable, ofClaims)];
  }
  if (!unschedulable) {
    // While a claim that waited for its first pod is provisioned, the scheduler says nothing.
    const recent = since(ofClaims, pod.metadata.creationTimestamp);
    return newest(recent, ...CLAIM_FAILURES) ? [claimProblem(claims, '', recent)] : [];
  }

  const code = 'UNSCHEDULABLE';
  if (scheduled?.reason === 'SchedulingGated') {
    const gates = pod.spec?.schedulingGates?.map(({ name }) => name).join(', ');
    const hint = 'The controller that set a gate removes it.';
    return [transient({ code, message: `the pod is held by its scheduling gates: ${gates}`, hint })];
  }
  const message = `no node can take the pod: ${unschedulable}`;
  const announcement = newest(own, ...NODE_COMING, ...NO_NODE_COMING)?.reason ?? '';
  if (NODE_COMING.includes(announcement) || pod.status?.nominatedNodeName) {
    return [transient({ code, message, hint: 'The cluster is making room for it.' })];
  }
  const hint = /Insufficient|Too many pods/.test(unschedulable)
    ? "Lower the pod's resources.requests, or add nodes."
    : "Compare the pod's nodeSelector, affinity and tolerations with the nodes, or add nodes.";
  return [{ code, message, hint }];
}

function claimProblem(claims: string[], unschedulable: string, events: Event[]): Problem {
  const code = 'VOLUME_UNBOUND';
  const [, missing] = /persistentvolumeclaim "([^"]+)" not found/.exec(unschedulable) ?? [];
  if (missing) {
    return { code, message: `volume claim "${missing}" does not exist`, hint: "Create it in the pod's namespace." };
  }
  const failure = newest(events, ...CLAIM_FAILURES);
  const names = (failure ? [failure.involvedObject.name] : claims).map((name) => `"${name}"`).join(' or ');
  const problem = {
    code,
    message: `volume claim ${names} is not bound: ${failure ? quote(failure.message) : unschedulable}`,
    hint: "Check that the claim's storage class exists and can provision it, or create a volume that matches.",
  };
  return transient(problem, !failure && newest(events, 'Provisioning', 'ExternalProvisioning') !== undefined);
}

/** Volumes and the network come before any container, and only Events tell of them. */
function setUpProblems(pod: Pod, events: Event[]): Problem[] {
  const statuses = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
  const isSettingUp =
    pod.status?.phase === 'Pending' &&
    !firstTrueCondition(pod, 'PodReadyToStartContainers') &&
    statuses.every(({ state }) => ['ContainerCreating', 'PodInitializing'].includes(state?.waiting?.reason ?? '')) &&
    // The status does not change during a pull, however long that takes.
    !newest(events, 'Pulling', 'Pulled');
  if (!isSettingUp) return [];

  const sandbox = newest(events, 'FailedCreatePodSandBox');
  if (sandbox) {
    const message = quote(sandbox.message?.replace(/ "[0-9a-f]{64}"/g, ''));
    const hint = "Check the node's network plugin and container runtime, and that it has addresses left.";
    return [transient({ code: 'SANDBOX_FAILED', message, hint })];
  }
  return events.filter(({ reason }) => reason === 'FailedMount' || reason === 'FailedAttachVolume').map(mountProblem);
}

function mountProblem({ message = '' }: Event): Problem {
  const [, name] = /for volume "([^"]+)"/.exec(message) ?? [];
  const volume = name ? `volume "${name}"` : 'a volume';
  // The rest is a mount command's arguments and output, which may hold a password.
  const problem = { code: 'VOLUME_MOUNT', message: `${volume} cannot be mounted`, hint: "See the pod's events." };
  if (!message.includes('Multi-Attach')) return missingConfig(volume, message) ?? transient(problem);
  const hint = 'A ReadWriteOnce volume serves one node at a time. Give a Deployment the Recreate strategy.';
  return transient({ ...problem, message: `${volume} is in use on another node`, hint });
}
