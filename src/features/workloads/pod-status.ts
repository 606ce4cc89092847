import type { V1ContainerStatus } from '@kubernetes/client-node';
import { hasCondition, type Wire } from '../../kube/objects.ts';
import type { Pod } from './workloads.ts';

type ContainerStatus = Wire<V1ContainerStatus>;

/** A pod's row in `kubectl get pods`, which the API server works out but offers only as a table. The rules are 1.34's. */
export interface PodSummary {
  status: string;
  restarts: number;
  readyContainers: number;
  totalContainers: number;
}

/** A list asks for several columns of each pod, and a pod is replaced when it changes. */
const SUMMARIES = new WeakMap<Pod, PodSummary>();

export function summarise(pod: Pod): PodSummary {
  let summary = SUMMARIES.get(pod);
  if (!summary) {
    summary = summaryOf(pod);
    SUMMARIES.set(pod, summary);
  }
  return summary;
}

function summaryOf(pod: Pod): PodSummary {
  const sidecars = new Set(pod.spec?.initContainers?.filter((c) => c.restartPolicy === 'Always').map((c) => c.name));
  const inits = pod.status?.initContainerStatuses ?? [];
  const mains = pod.status?.containerStatuses ?? [];
  const isSidecar = ({ name }: ContainerStatus) => sidecars.has(name);

  const blockedAt = inits.findIndex(
    (init) => init.state?.terminated?.exitCode !== 0 && !(isSidecar(init) && init.started),
  );
  const blocker = inits[blockedAt];
  const reached = blocker ? inits.slice(0, blockedAt + 1) : inits;
  const initialised = !blocker || hasCondition(pod, 'Initialized');
  const starting = blocker ? initStatus(blocker, blockedAt, pod.spec?.initContainers?.length ?? 0) : phaseStatus(pod);
  const readySidecars = reached.filter(
    (c) => isSidecar(c) && c.started && c.ready && c.state?.terminated?.exitCode !== 0,
  );
  const counted = initialised ? [...reached.filter(isSidecar), ...mains] : reached;
  return {
    status: deletionStatus(pod) ?? (initialised ? runStatus(pod, mains, starting) : starting),
    restarts: counted.reduce((sum, container) => sum + container.restartCount, 0),
    readyContainers: readySidecars.length + (initialised ? mains.filter(isServing).length : 0),
    totalContainers: (pod.spec?.containers.length ?? 0) + sidecars.size,
  };
}

export function hasFinished(pod: Pod): boolean {
  return pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
}

function phaseStatus({ status }: Pod): string {
  const gated = status?.conditions?.some(({ type, reason }) => type === 'PodScheduled' && reason === 'SchedulingGated');
  return gated ? 'SchedulingGated' : status?.reason || (status?.phase ?? '');
}

function initStatus(blocker: ContainerStatus, index: number, total: number): string {
  const waiting = blocker.state?.waiting?.reason;
  return `Init:${exitStatus(blocker) ?? (waiting && waiting !== 'PodInitializing' ? waiting : `${index}/${total}`)}`;
}

/** The first container with something to say speaks for the pod, but one that completed does not hide one that serves. */
function runStatus(pod: Pod, mains: ContainerStatus[], fallback: string): string {
  const status = mains.map(trouble).find((each) => each !== undefined) ?? fallback;
  if (status !== 'Completed' || !mains.some(isServing)) return status;
  return hasCondition(pod, 'Ready') ? 'Running' : 'NotReady';
}

function deletionStatus(pod: Pod): string | undefined {
  if (!pod.metadata.deletionTimestamp) return undefined;
  if (pod.status?.reason === 'NodeLost') return 'Unknown';
  return hasFinished(pod) ? undefined : 'Terminating';
}

function trouble(container: ContainerStatus): string | undefined {
  return container.state?.waiting?.reason || exitStatus(container);
}

function exitStatus({ state }: ContainerStatus): string | undefined {
  if (!state?.terminated) return undefined;
  const { reason, signal, exitCode } = state.terminated;
  return reason || (signal ? `Signal:${signal}` : `ExitCode:${exitCode}`);
}

function isServing(container: ContainerStatus): boolean {
  return container.ready && container.state?.running !== undefined && trouble(container) === undefined;
}
