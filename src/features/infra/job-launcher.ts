import { byOwner } from '../../kube/cache/indexes.ts';
import { KINDS } from '../../kube/kinds.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { POD_SECURITY_LABEL } from '../clusters/scoped-key-rules.ts';
import { GracePeriod } from '../workloads/grace-period.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import { problemsOfWorkload } from '../workloads/problems.ts';
import { endOf, type Pod, type WorkloadOf } from '../workloads/workloads.ts';
import type { Launcher } from './launcher.ts';
import { type JobSettings, MANAGED, runnerJob } from './runner-job.ts';
import type { Runner } from './runners.ts';

type Job = WorkloadOf<'Job'>;

export interface JobLaunch extends JobSettings {
  /** Where a pod reaches the gateway. */
  url: string;
  gracePeriodMs: number;
  timeoutSeconds: number;
}

/** Runs the program as a Job. While its pod lives it may be applying, so silence alone never makes it lost. */
export class JobLauncher implements Launcher {
  readonly where: string;
  readonly #gracePeriod: GracePeriod;

  constructor(
    private readonly client: ClusterClient,
    private readonly settings: JobLaunch,
  ) {
    this.#gracePeriod = new GracePeriod(settings.gracePeriodMs);
    this.where = `as a Job in namespace "${settings.namespace}" of cluster "${client.cluster.record.name}"`;
  }

  /** The Job owns the Secret, so that the credentials go with it even if no gateway comes back to delete them. */
  async start(runner: Runner, env: Record<string, string>): Promise<void> {
    if (runner.process) return;
    const name = nameOf(runner);
    await this.#ensureNamespace();
    const jobs = this.#writer<Job>('Job');
    const created = await unless(jobs.create(runnerJob(name, this.settings, this.settings.timeoutSeconds)), 'CONFLICT');
    const { metadata, spec } = created ?? (await jobs.get(name));
    if (!spec?.suspend) return;
    const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name, uid: metadata.uid }];
    const stringData = { ...env, FAIRLEAD_URL: this.settings.url };
    const secret = { metadata: { name, labels: MANAGED, ownerReferences }, immutable: true, stringData };
    await unless(this.#writer('Secret').create(secret), 'CONFLICT');
    await jobs.patch(name, 'merge', { spec: { suspend: false } });
  }

  /** Why the runner is lost, if it is. One that has begun is not lost just because its Job cannot be read. */
  async loss(runner: Runner, silentMs: number): Promise<Problem[]> {
    try {
      return await this.#diagnose(runner);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (error.code === 'UNAVAILABLE' || runner.process || silentMs < this.settings.gracePeriodMs) return [];
      return [lost(`the runner has not begun, and its Job cannot be looked at: ${error.message}`)];
    }
  }

  /** A Job that has ended by itself stays for its TTL, to be looked at. */
  async clear(runner: Runner): Promise<void> {
    for (const kind of runner.result ? (['Secret'] as const) : (['Secret', 'Job'] as const)) {
      const writer = this.#writer(kind);
      const object = await unless(writer.get(nameOf(runner)), 'NOT_FOUND');
      if (object) await unless(writer.delete(object.metadata.name, { uid: object.metadata.uid }), 'NOT_FOUND');
    }
  }

  async #diagnose(runner: Runner): Promise<Problem[]> {
    const [client, name, { namespace }] = [this.client, nameOf(runner), this.settings];
    const [job, pods] = await Promise.all([
      client.reader.get<Job>(KINDS.Job, namespace, name),
      client.reader.list<Pod>(KINDS.Pod, { namespace }),
    ]);

    if (!job) {
      const isStopping = [...pods.values()].some(
        (pod) => pod.metadata.labels?.['job-name'] === name && !hasFinished(pod),
      );
      return isStopping && runner.process ? [] : [lost("the runner's Job was deleted")];
    }
    const problems = await problemsOfWorkload(client.caller, {
      cluster: client.cluster,
      kind: KINDS.Job,
      object: job,
    });
    if (!endOf(job)) return !runner.process && this.#gracePeriod.hasExpired(problems) ? problems.map(unstarted) : [];
    const [pod] = pods.find(byOwner, job.metadata.uid);
    const said = pod?.status?.containerStatuses?.[0]?.state?.terminated?.message?.trim().slice(-1000);
    const hint = runner.process ? undefined : 'Its pod must have `node` and `tofu`, and reach FAIRLEAD_PUBLIC_URL.';
    const causes = problems.filter(({ code }) => code !== 'JOB_FAILED');
    return [
      { ...lost(`the runner's pod ended before it had finished${said ? `. It said: ${said}` : ''}`), hint },
      ...causes,
    ];
  }

  /** Credentials that may not make a namespace are expected to have been given this one. */
  async #ensureNamespace(): Promise<void> {
    const labels = { ...MANAGED, [POD_SECURITY_LABEL]: 'restricted' };
    const writer = this.client.writer(backgroundContext(), KINDS.Namespace, undefined);
    await unless(writer.create({ metadata: { name: this.settings.namespace, labels } }), 'CONFLICT', 'FORBIDDEN');
  }

  #writer<T extends Job>(kind: 'Job' | 'Secret') {
    return this.client.writer<T>(backgroundContext(), KINDS[kind], this.settings.namespace);
  }
}

function nameOf({ id }: Runner): string {
  return `fairlead-${id.replaceAll('_', '-')}`;
}

function lost(message: string): Problem {
  return { code: 'RUNNER_LOST', message };
}

function unstarted({ code, message, hint }: Problem): Problem {
  return { code, message: `the runner's Job cannot start: ${message}`, hint };
}
