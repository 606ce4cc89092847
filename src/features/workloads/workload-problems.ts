import type { Problem } from '../../lib/problem.ts';
import type { Event } from '../resources/relations.ts';
import { explain, firstTrueCondition } from './conditions.ts';
import { newest, quote, STOPPED, since } from './diagnosis.ts';
import { hasTimedOut, isObserved } from './rollout.ts';
import { wasStopped } from './stop-mark.ts';
import type { Job, Pod, Workload } from './workloads.ts';

const REFUSALS: [words: RegExp, code: string, hint: string][] = [
  [/exceeded quota/, 'QUOTA_EXCEEDED', "Ask for less, free what others use, or raise the namespace's ResourceQuota."],
  [/failed quota/, 'QUOTA_EXCEEDED', "Give each container the requests and limits that the namespace's quota counts."],
  [/violates PodSecurity/, 'POD_SECURITY', "Set the securityContext that it names, or relax the namespace's level."],
  [/serviceaccount "[^"]*" not found/, 'MISSING_SERVICE_ACCOUNT', 'Create it, or correct serviceAccountName.'],
  [/usage per (Container|Pod)|limit to request ratio/, 'POD_REFUSED', "Keep within the namespace's LimitRange."],
];

/** What is wrong with a workload apart from its pods. `events` are its own, and `pods` all that it has. */
export function workloadProblems(workload: Workload, events: Event[], pods: Pod[]): Problem[] {
  if (workload.kind === 'CronJob') {
    const failure = newest(since(events, workload.status?.lastScheduleTime), 'FailedCreate', 'SuccessfulCreate');
    return failure?.reason === 'FailedCreate' && !workload.spec?.suspend ? [refusal('Jobs', failure.message)] : [];
  }
  if (workload.kind === 'Job') return jobProblems(workload, events, pods);
  if (!isObserved(workload)) return [];
  if (workload.kind === 'StatefulSet' || workload.kind === 'DaemonSet') {
    const wanted = workload.kind === 'DaemonSet' ? workload.status?.desiredNumberScheduled : workload.spec?.replicas;
    return pods.length < (wanted ?? 1) ? lastRefusal(events, pods) : [];
  }
  const failure = firstTrueCondition(workload, 'ReplicaFailure');
  const problems = failure?.reason === 'FailedCreate' ? [refusal('pods', failure.message)] : [];
  if (workload.kind === 'ReplicaSet' || !hasTimedOut(workload)) return problems;
  const timeout = {
    code: 'DEADLINE_EXCEEDED',
    message: `the rollout made no progress for ${workload.spec?.progressDeadlineSeconds} s`,
    hint: 'Mend what holds its pods up, or roll back. If they are only slow, raise progressDeadlineSeconds.',
  };
  return [...problems, timeout];
}

function jobProblems(job: Job, events: Event[], pods: Pod[]): Problem[] {
  if (firstTrueCondition(job, 'Complete', 'SuccessCriteriaMet')) return [];
  if (wasStopped(job)) return [STOPPED];
  const failure = firstTrueCondition(job, 'Failed', 'FailureTarget');
  if (failure?.reason === 'DeadlineExceeded') {
    const message = `the Job ran past its deadline of ${job.spec?.activeDeadlineSeconds} s`;
    const hint = 'Raise activeDeadlineSeconds. Kubernetes deletes the pods that were still running, and their logs.';
    return [{ code: 'DEADLINE_EXCEEDED', message, hint }];
  }
  if (failure) {
    const hint = "Read its pods' logs, mend the cause, and run a new Job.";
    return [{ code: 'JOB_FAILED', message: `the Job has given up: ${quote(explain(failure))}`, hint }];
  }
  const { parallelism = 1, completions, suspend } = job.spec ?? {};
  const { active = 0, succeeded = 0 } = job.status ?? {};
  const left = completions === undefined ? (succeeded > 0 ? 0 : parallelism) : completions - succeeded;
  return !suspend && active < Math.min(parallelism, left) ? lastRefusal(events, pods) : [];
}

/** These controllers tell of a refusal only in an Event, which a pod made since has outdated. */
function lastRefusal(events: Event[], pods: Pod[]): Problem[] {
  const times = pods.map(({ metadata }) => metadata.creationTimestamp ?? '');
  const failure = newest(since(events, times.sort().at(-1)), 'FailedCreate');
  return failure ? [refusal('pods', failure.message)] : [];
}

function refusal(what: string, text = ''): Problem {
  const [, code, hint] = REFUSALS.find(([words]) => words.test(text)) ?? [];
  // A webhook or a validation may quote any value of the pod's, so only the words of known refusals are passed on.
  if (!code) {
    const [, judge] = /((?:admission )?webhook "[^"]+"|ValidatingAdmissionPolicy '[^']+')/.exec(text) ?? [];
    const message = `its ${what} are refused by ${judge ?? 'the API server'}`;
    return { code: 'POD_REFUSED', message, hint: "The FailedCreate event, its own or its ReplicaSet's, says why." };
  }
  return { code, message: `its ${what} are refused: ${quote(text.replace(/^.*? is forbidden: /s, ''))}`, hint };
}
