import type { Index } from '../../kube/cache/indexes.ts';
import { KINDS } from '../../kube/kinds.ts';
import { unless } from '../../lib/errors.ts';
import { compareText } from '../../lib/listing.ts';
import type { Problem } from '../../lib/problem.ts';
import type { Caller } from '../access/caller.ts';
import { type Event, listEvents, related } from '../resources/relations.ts';
import type { Resource } from '../resources/resource.ts';
import { firstTrueCondition } from './conditions.ts';
import { merged } from './diagnosis.ts';
import { healthOf } from './health.ts';
import { claimsOf, podProblems } from './pod-problems.ts';
import { hasFinished } from './pod-status.ts';
import { ownedBy, podsOfWorkload } from './relations.ts';
import { wasStopped } from './stop-mark.ts';
import { workloadProblems } from './workload-problems.ts';
import { endOf, type Pod, type Workload, type WorkloadOf } from './workloads.ts';

const byClaim: Index<Event> = ({ involvedObject: { kind, name } }) =>
  kind === 'PersistentVolumeClaim' && name ? [name] : [];

/** Reads mirrors only. Credentials that may not read Events get what the status says. */
export async function problemsOfPod(caller: Caller, pod: Resource<Pod>): Promise<Problem[]> {
  // Events have nothing to add for these, so a list of sound pods starts no mirror of them.
  if (hasFinished(pod.object) || firstTrueCondition(pod.object, 'Ready')) return podProblems(pod.object, []);
  const claims = pod.object.spec?.nodeName ? [] : claimsOf(pod.object);
  const ofClaims = claims.map((claim) => unless(related(caller, pod, KINDS.Event, byClaim, claim), 'FORBIDDEN'));
  const [own, ...others] = await Promise.all([eventsOf(caller, pod), ...ofClaims]);
  return podProblems(pod.object, [...own, ...others.flatMap((each = []) => each.map(({ object }) => object))]);
}

/** The problems of its pods, or of those that `only` picks, and then its own. Equal ones are merged. */
export async function problemsOfWorkload(
  caller: Caller,
  workload: Resource<Workload>,
  only: (pod: Pod) => boolean = () => true,
): Promise<Problem[]> {
  const { object } = workload;
  if (object.kind === 'CronJob') {
    const [jobs, events] = await Promise.all([currentJobs(caller, workload), eventsOf(caller, workload)]);
    const ofJobs = await Promise.all(jobs.map((job) => problemsOfWorkload(caller, job, only)));
    return merged([...ofJobs.flat(), ...workloadProblems(object, events, [])]);
  }
  const isJob = object.kind === 'Job';
  const isHealthy = healthOf(object)?.state === 'HEALTHY';
  if (isJob && (isHealthy || wasStopped(object))) return workloadProblems(object, [], []);

  const pods = await podsOfWorkload(caller, workload);
  // An evicted pod stays long after its replacement has come.
  const telling = pods.filter((pod) => only(pod.object) && !(isHealthy && hasFinished(pod.object)));
  const needsEvents = !isHealthy && object.kind !== 'Deployment' && object.kind !== 'ReplicaSet';
  const [events, ofPods] = await Promise.all([
    needsEvents ? eventsOf(caller, workload) : [],
    Promise.all(telling.sort(byAge).map((pod) => problemsOfPod(caller, pod))),
  ]);
  const all = pods.map((pod) => pod.object);
  return merged([...ofPods.flat(), ...workloadProblems(object, events, all)]);
}

/** The newest Job, and any other that is still running. */
async function currentJobs(caller: Caller, cronJob: Resource): Promise<Resource<WorkloadOf<'Job'>>[]> {
  const jobs = await ownedBy<WorkloadOf<'Job'>>(caller, cronJob, KINDS.Job);
  return jobs.sort(byAge).filter((job, index) => index === 0 || !endOf(job.object));
}

export async function eventsOf(caller: Caller, resource: Resource): Promise<Event[]> {
  const listing = await unless(listEvents(caller, resource), 'FORBIDDEN');
  const events = (await listing?.read(undefined, Number.POSITIVE_INFINITY)) ?? [];
  return events.map(({ object }) => object);
}

/** Newest first. */
export function byAge({ object: { metadata: a } }: Resource, { object: { metadata: b } }: Resource): number {
  return compareText(`${b.creationTimestamp} ${b.name}`, `${a.creationTimestamp} ${a.name}`);
}
