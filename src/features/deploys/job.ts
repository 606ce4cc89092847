import { retryClusterOutages } from '../../kube/client/outages.ts';
import { KINDS } from '../../kube/kinds.ts';
import { mergedAt, titleOf, withoutAt } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { LogTopics } from '../logs/log-topics.ts';
import { findResource } from '../resources/find.ts';
import { waitOnMirrors } from '../runs/mirror-wait.ts';
import { withOutput } from '../runs/pod-output.ts';
import { Cancelled, linesOf, RunFailure } from '../runs/run.ts';
import type { RunOutcome } from '../runs/scheduler.ts';
import { blocks } from '../workloads/diagnosis.ts';
import { GracePeriod } from '../workloads/grace-period.ts';
import { problemsOfWorkload } from '../workloads/problems.ts';
import { stopJob } from '../workloads/stop-job.ts';
import { endOf, type WorkloadOf } from '../workloads/workloads.ts';
import { changeOf } from '../writes/change.ts';
import { withWriteErrors } from '../writes/errors.ts';
import { CREATE, prepare, removeJob, writerOf } from './apply.ts';
import { type DeployContext, type DeployState, type DeployTarget, type Item, RUN_ANNOTATION } from './deploy.ts';
import { namespaceOf } from './namespaces.ts';
import { record, warningsOf } from './progress.ts';

type Started = NonNullable<DeployState['job']>;

const TTL = 'ttlSecondsAfterFinished';
const DELETED = { code: 'NOT_FOUND', message: 'it was deleted before it had finished' };

/** Runs or resumes one JOB: starts it, waits for its outcome and output, and sets its TTL. */
export class JobStep {
  readonly #name: string;
  readonly #namespace: string;
  readonly #title: string;

  constructor(
    private readonly context: DeployContext,
    private readonly target: DeployTarget,
    private readonly app: string,
    private readonly item: Item,
  ) {
    this.#name = item.manifest.metadata.name;
    this.#namespace = namespaceOf(target, item.manifest);
    this.#title = titleOf(item.manifest);
  }

  async run(logTopics: LogTopics, gracePeriodMs: number): Promise<void> {
    const { context, target, app } = this;
    const known = context.state?.job;
    const start = () => retryClusterOutages(context.handover, () => this.#start());
    const isKnown =
      known?.name === this.#name &&
      (known.namespace ?? target.namespace) === this.#namespace &&
      known.isRepeat === this.item.isRepeat;
    const job = isKnown ? known : await withWriteErrors(this.item, start);
    let { outcome } = job;
    if (!outcome) {
      const source = { namespace: this.#namespace, workload: `job/${this.#name}` };
      const step = (container = app) => (container === app ? app : `${app}/${container}`);
      const output = { logTopics, client: target.client, source, step };
      outcome = await withOutput(context, output, () => this.#waitForEnd(job, new GracePeriod(gracePeriodMs)));
      const lines = linesOf(app, `${this.#title}: ${outcome.status.toLowerCase()}`);
      await record(context, { job: { ...job, outcome } }, app, { lines });
    }
    await retryClusterOutages(context.handover, () => this.#grantTtl(job));
    if (outcome.status === 'CANCELLED') throw new Cancelled(outcome.problems);
    if (outcome.status === 'FAILED') throw new RunFailure(outcome.error ?? '', outcome.problems ?? []);
  }

  /** Starts the Job. A cancel is checked for only where it cannot leave a Job of this run's running. */
  async #start(): Promise<Started> {
    const { context, target, app } = this;
    const { signal, run } = context;
    const { live, writer, body, unchanged } = await prepare(target, this.item);
    const { isRepeat } = this.item;
    const mark = isRepeat ? `${run.id}/post` : run.id;
    let job = live?.metadata.annotations?.[RUN_ANNOTATION] === mark ? live : undefined;
    if (!job) {
      signal.throwIfAborted();
      if (live) await context.save({ lines: linesOf(app, `Waiting for the last ${this.#title} and its pods to go`) });
      await removeJob(target, this.item.manifest, live, signal);
      // Only a worker that still has the run gets past a save.
      await context.save({});
      signal.throwIfAborted();
      const marked = mergedAt(body, ['metadata', 'annotations'], { [RUN_ANNOTATION]: mark });
      job = await writer.create(withoutAt(marked, ['spec'], [TTL]), CREATE);
    }
    const started = { name: this.#name, namespace: this.#namespace, isRepeat, uid: job.metadata.uid };
    const isReplacement = live !== undefined && live !== job;
    const change = changeOf({ ...unchanged, before: isReplacement ? live : undefined, after: job, isReplacement });
    await record(context, { job: started }, app, {
      changes: [change],
      warnings: warningsOf(change, [...writer.warnings]),
    });
    return started;
  }

  /** Waits for the Job to end. At a cancel or a failure the Job is stopped, so that it cannot go on unwatched. */
  async #waitForEnd({ uid }: Started, gracePeriod: GracePeriod): Promise<RunOutcome> {
    const namespace = this.#namespace;
    const { signal, handover } = this.context;
    let problems: Problem[] = [];
    const look = async (client: ClusterClient): Promise<RunOutcome | undefined> => {
      const found = await findResource<WorkloadOf<'Job'>>(client, KINDS.Job, { namespace, name: this.#name });
      const job = found?.object.metadata.uid === uid ? found : undefined;
      const end = job ? endOf(job.object)?.type : 'Failed';
      if (end === 'Complete') return { status: 'SUCCEEDED' };
      problems = job ? await problemsOfWorkload(client.caller, job) : [DELETED];
      if (end) return { status: 'FAILED', error: `${this.#title} has failed: ${problems[0]?.message}`, problems };
      if (!gracePeriod.hasExpired(problems)) return undefined;
      throw new RunFailure(`${this.#title} cannot run: ${problems.find(blocks)?.message}`, []);
    };
    try {
      return await waitOnMirrors(this.target.client, signal, look);
    } catch (error) {
      if (handover.aborted || !(signal.aborted || error instanceof RunFailure)) throw error;
      const left = await this.#stop();
      if (!(error instanceof RunFailure)) return { status: 'CANCELLED', problems: left };
      return { status: 'FAILED', error: error.message, problems: [...error.problems, ...problems, ...left] };
    }
  }

  async #stop(): Promise<Problem[]> {
    const [{ client }, namespace] = [this.target, this.#namespace];
    const stopping = () =>
      unless(stopJob(backgroundContext(client.caller), client, { namespace, name: this.#name }), 'NOT_FOUND');
    try {
      await retryClusterOutages(this.context.handover, stopping);
      return [];
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const message = `${this.#title} may still be running: ${error.message}`;
      return [{ code: 'JOB_NOT_STOPPED', message, hint: 'Stop it with jobStop.' }];
    }
  }

  async #grantTtl({ uid }: Started): Promise<void> {
    const seconds = valueAt(this.item.manifest, ['spec', TTL]);
    if (seconds === undefined) return;
    const writer = writerOf({ client: this.target.client, namespace: this.#namespace }, KINDS.Job);
    const patching = writer.patch(this.#name, 'merge', { metadata: { uid }, spec: { [TTL]: seconds } });
    // Each of these says that the Job has gone, or that another has its name.
    await unless(patching, 'NOT_FOUND', 'CONFLICT', 'INVALID_INPUT');
  }
}
