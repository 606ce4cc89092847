import type { Watch } from '../../data/object-list.ts';
import { byOwner } from '../../kube/cache/indexes.ts';
import { retryClusterOutages } from '../../kube/client/outages.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { KINDS } from '../../kube/kinds.ts';
import { keyOf } from '../../kube/objects.ts';
import { Failure, invalid, unless } from '../../lib/errors.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { WriteContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Resource } from '../resources/resource.ts';
import type { Named } from './actions.ts';
import { firstTrueCondition } from './conditions.ts';
import { STOPPED_AT, wasStopped } from './stop-mark.ts';
import { holdJob, isKept, terminationSeconds } from './stop-plan.ts';
import { type SignalResult, stopPod } from './stop-pod.ts';
import { endOf, type Pod, type WorkloadOf } from './workloads.ts';

type Job = WorkloadOf<'Job'>;

export interface StopResult {
  job: Resource<Job>;
  signalledPods: string[];
  warnings: string[];
}

type StopReport = Omit<StopResult, 'job'> & { last: Job };

interface KindAccess<T extends Job | Pod> {
  writer: Writer<T>;
  watch: Watch<T>;
}

export const GRACE_SECONDS = { default: 30, max: 300 };
/** The time for a kubelet to act on a deadline. An overloaded one takes over 30 s, and giving up loses the logs. */
const SLACK_SECONDS = 120;
/**
 * The plan also depends on the time, and no change need come to prompt it: from Kubernetes 1.32, the Job controller may
 * write nothing between a pod's failure and its replacement (kubernetes/kubernetes#139428).
 */
const RECHECK_MS = 250;

/** Ends a Job for good and keeps it, its pods and their logs. Resolves once it has ended, or is overdue. */
export async function stopJob(
  context: WriteContext,
  client: ClusterClient,
  { namespace, name, gracePeriodSeconds = GRACE_SECONDS.default }: Named & { gracePeriodSeconds?: number },
): Promise<StopResult> {
  const jobs = client.writer<Job>(context, KINDS.Job, namespace);
  const pods = client.writer<Pod>(context, KINDS.Pod, namespace);
  if (gracePeriodSeconds < 0 || gracePeriodSeconds > GRACE_SECONDS.max) {
    throw invalid('gracePeriodSeconds', `must be from 0 to ${GRACE_SECONDS.max}`);
  }
  const resource = (object: Job) => ({ cluster: client.cluster, kind: KINDS.Job, object });
  const job = await jobs.get(name);
  if (endOf(job)) return { job: resource(job), signalledPods: [], warnings: [] };

  const jobWatch = await client.reader.watch<Job>(KINDS.Job, { namespace });
  try {
    const podWatch = await client.reader.watch<Pod>(KINDS.Pod, { namespace });
    const stopping = new JobStopper(
      job,
      { writer: jobs, watch: jobWatch },
      { writer: pods, watch: podWatch },
      gracePeriodSeconds,
    );
    const { last, ...report } = await stopping.run().finally(() => podWatch.close());
    return { job: resource(last), ...report };
  } finally {
    jobWatch.close();
  }
}

/** Stops one Job. After each change to the Job or its pods, it patches the Job and ends any pod that it has not yet. */
class JobStopper {
  readonly #graceEnd: number;
  readonly #limit: number;
  readonly #wakeup = new Wakeup();
  readonly #endings = new Map<string, Promise<SignalResult>>();
  readonly #over = new AbortController();
  #hasChanges = true;
  #failure: unknown;

  constructor(
    private job: Job,
    private readonly jobs: KindAccess<Job>,
    private readonly pods: KindAccess<Pod>,
    graceSeconds: number,
  ) {
    this.#graceEnd = Date.now() + graceSeconds * 1000;
    this.#limit = this.#graceEnd + (terminationSeconds(job) + SLACK_SECONDS) * 1000;
  }

  async run(): Promise<StopReport> {
    const observer = { changed: () => this.#wake(), stateChanged: () => this.#wake() };
    this.jobs.watch.observe(observer);
    this.pods.watch.observe(observer);
    try {
      while (!endOf(this.job) && Date.now() < this.#limit) {
        await this.#wakeup.until(() => this.#hasChanges, undefined, RECHECK_MS);
        this.#hasChanges = false;
        await this.#step();
      }
      return await this.#report();
    } finally {
      this.#over.abort();
    }
  }

  async #report(): Promise<StopReport> {
    const outcomes = await Promise.all([...this.#endings].map(async ([pod, ending]) => ({ pod, ...(await ending) })));
    const overdue = endOf(this.job) ? [] : ['the Job has not ended yet. It starts no pod, and its deadline has passed'];
    return {
      last: this.job,
      signalledPods: outcomes.flatMap(({ pod, signalled }) => (signalled ? pod : [])).sort(),
      warnings: [...outcomes.flatMap(({ warning }) => warning ?? []), ...overdue],
    };
  }

  async #step(): Promise<void> {
    if (this.#failure) throw this.#failure;
    const lagging = [this.jobs.watch, this.pods.watch].find(({ state }) => state !== 'live');
    if (lagging) {
      // Once the Job has been marked as stopped, an outage is waited out.
      const mayRecover = lagging.state === 'syncing' || (lagging.state === 'stale' && wasStopped(this.job));
      if (mayRecover && Date.now() < this.#limit) return;
      throw lagging.failure;
    }
    this.#refresh();
    const job = this.job;
    if (firstTrueCondition(job, 'Complete', 'Failed', 'SuccessCriteriaMet', 'FailureTarget')) return;
    const pods = this.pods.watch.find(byOwner, job.metadata.uid);
    if (!(await this.#hold(job, pods))) return;
    for (const pod of pods.filter((each) => isKept(job, each))) {
      if (!this.#endings.has(pod.metadata.name)) this.#endings.set(pod.metadata.name, this.#end(pod));
    }
  }

  /** The mirror may be behind what was read or written directly. */
  #refresh(): void {
    const { watch } = this.jobs;
    const { name, uid, resourceVersion, deletionTimestamp } = this.job.metadata;
    if (!watch.hasSeen(resourceVersion)) return;
    const mirrored = watch.get(keyOf(this.job));
    // A finalizer keeps a deleted Job for a while, and its pods may be orphaned meanwhile, which would look like their end.
    if (mirrored?.metadata.uid !== uid || mirrored.metadata.deletionTimestamp !== deletionTimestamp)
      throw new Failure('NOT_FOUND', `Job "${name}" was deleted while it was stopping`);
    this.job = mirrored;
  }

  /** Patches the Job to start no more pods. False if it has changed meanwhile, which the mirror will report. */
  async #hold(job: Job, pods: Pod[]): Promise<boolean> {
    const spec = holdJob(job, pods, this.#limit, Date.now());
    if (wasStopped(job) && Object.keys(spec).length === 0) return true;
    const { name, resourceVersion } = job.metadata;
    const mark = wasStopped(job) ? {} : { annotations: { [STOPPED_AT]: new Date().toISOString() } };
    const patch = { metadata: { resourceVersion, ...mark }, spec };
    const write = () => unless(this.jobs.writer.patch(name, 'merge', patch), 'CONFLICT');
    const written = await (wasStopped(job) ? retryClusterOutages(this.#over.signal, write) : write());
    this.job = written ?? job;
    return written !== undefined;
  }

  #end(pod: Pod): Promise<SignalResult> {
    return stopPod(this.pods.writer, pod, this.#graceEnd, this.#over.signal).catch((error) => {
      this.#failure = error;
      this.#wake();
      return { signalled: false };
    });
  }

  #wake(): void {
    this.#hasChanges = true;
    this.#wakeup.wake();
  }
}
