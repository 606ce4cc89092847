import { hasFinished } from './pod-status.ts';
import { wasMadeAfterStop } from './stop-mark.ts';
import type { Job, Pod } from './workloads.ts';

// Suspending a Job, giving it a deadline or no parallelism all delete its running pods, and their logs with them. A
// deadline on the pod has the kubelet end it in place. So the pods are ended that way, while the Job is held to them.

const TRACKING = 'batch.kubernetes.io/job-tracking';
/** A stopped Job is there to be looked at, so a shorter TTL is raised to this. */
const KEEP_SECONDS = 3600;
const MAX_TERMINATION_SECONDS = 300;
/** The controller replaces a failed pod 10 s after its containers ended, at the earliest. */
const SAFE_BACKOFF_MS = 7000;

export type JobChanges = Pick<
  NonNullable<Job['spec']>,
  'parallelism' | 'backoffLimit' | 'activeDeadlineSeconds' | 'suspend' | 'ttlSecondsAfterFinished'
>;

/** Whether a kubelet has taken the pod on and not yet ended it. Any other has no log to lose. */
export function isUnderWay(pod: Pod): boolean {
  return pod.status?.startTime !== undefined && !hasFinished(pod) && !pod.metadata.deletionTimestamp;
}

/** Whether a stop ends the pod in place. A replacement that the controller has slipped in goes before it can start. */
export function isKept(job: Job, pod: Pod): boolean {
  return isUnderWay(pod) && (hasRun(pod) || !wasMadeAfterStop(pod, job));
}

function hasRun({ status }: Pod): boolean {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.some(({ state, lastState }) => state?.running || state?.terminated || lastState?.terminated);
}

/** How long a kubelet may take between SIGTERM and SIGKILL, as far as it is worth waiting for. */
export function terminationSeconds(job: Job): number {
  return Math.min(job.spec?.template.spec?.terminationGracePeriodSeconds ?? 30, MAX_TERMINATION_SECONDS);
}

/** The `activeDeadlineSeconds` that ends a Job or a pod at the time `at`, unless its own ends it sooner. */
export function deadlineFor({ spec, status }: Job | Pod, at: number, now: number): number {
  const startedAt = status?.startTime ? Date.parse(status.startTime) : now;
  // One second has passed by any node's clock.
  const seconds = at <= now ? 1 : Math.max(Math.ceil((at - startedAt) / 1000), 1);
  return Math.min(seconds, spec?.activeDeadlineSeconds ?? seconds);
}

/**
 * What must change in a Job's spec so that it keeps the pods that are under way, starts no other, and ends after them
 * or else at `limit`. It depends on nothing but the objects, so any gateway can take a stop up where another left it.
 */
export function holdJob(job: Job, pods: Pod[], limit: number, now: number): JobChanges {
  const { spec, status } = job;
  const left = pods.filter((pod) => isKept(job, pod)).length;
  // A deadline outranks completion, so it waits until the controller has counted the pods that succeeded.
  const isCounted = !status?.active && !status?.uncountedTerminatedPods?.succeeded?.length;
  const wanted: JobChanges = {
    parallelism: spec?.suspend ? 0 : Math.min(slotsNeeded(job, pods, left, now), spec?.parallelism ?? 1),
    activeDeadlineSeconds: deadlineFor(job, left === 0 && isCounted ? now : limit, now),
    // No deadline runs while a Job is suspended.
    suspend: false,
  };
  // The last pod's failure then ends the Job with no help. Under OnFailure the limit counts restarts instead.
  if (left > 0 && spec?.template.spec?.restartPolicy === 'Never') wanted.backoffLimit = failures(job, pods) + left - 1;
  if ((spec?.ttlSecondsAfterFinished ?? KEEP_SECONDS) < KEEP_SECONDS) wanted.ttlSecondsAfterFinished = KEEP_SECONDS;
  return Object.fromEntries(Object.entries(wanted).filter(([key, value]) => spec && Reflect.get(spec, key) !== value));
}

/**
 * How many pods the Job needs room for. The controller may hear of less room before it hears that a pod has finished,
 * and would delete that pod. So one keeps its place until the controller knows, unless knowing has it start another.
 */
function slotsNeeded({ spec, status }: Job, pods: Pod[], left: number, now: number): number {
  const { active = 0, succeeded = 0, uncountedTerminatedPods } = status ?? {};
  const hasWorkToGo = (spec?.completions ?? 0) > active + succeeded + (uncountedTerminatedPods?.succeeded?.length ?? 0);
  const endsByLimit = left === 0 && spec?.template.spec?.restartPolicy === 'Never';
  const canWait = (pod: Pod) =>
    pod.status?.phase === 'Succeeded' ? !hasWorkToGo : endsByLimit || now - finishedAt(pod) < SAFE_BACKOFF_MS;
  const waiting = pods.filter((pod) => hasFinished(pod) && isTracked(pod) && canWait(pod));
  return Math.max(left, Math.min(left + waiting.length, active));
}

function finishedAt({ status }: Pod): number {
  const times = status?.containerStatuses?.flatMap(({ state }) => state?.terminated?.finishedAt ?? []) ?? [];
  return Math.max(0, ...times.map((time) => Date.parse(time)));
}

/** The controller takes its finalizer off a pod once it has noted how the pod ended. */
function isTracked({ metadata }: Pod): boolean {
  return metadata.finalizers?.includes(TRACKING) ?? false;
}

/** The number of failed pods that the controller has counted or will: to it, a pod that is deleted early has failed. */
function failures(job: Job, pods: Pod[]): number {
  const { status } = job;
  const coming = pods.filter((pod) => isTracked(pod) && !isKept(job, pod) && pod.status?.phase !== 'Succeeded');
  const uids = new Set([...(status?.uncountedTerminatedPods?.failed ?? []), ...coming.map((pod) => pod.metadata.uid)]);
  return (status?.failed ?? 0) + uids.size;
}
