import { Failure } from '../../lib/errors.ts';
import { isId } from '../../lib/ids.ts';
import { SYSTEM } from '../access/caller.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { JobLauncher } from './job-launcher.ts';
import type { Launcher } from './launcher.ts';
import type { LocalLauncher } from './local-launcher.ts';

export interface RunnerSettings {
  image: string | undefined;
  publicUrl: string | undefined;
  namespace: string;
  cacheClaim: string | undefined;
  /** Where runs go that name no cluster. Unset for beside the gateway. */
  cluster: string | undefined;
  gracePeriodMs: number;
  timeoutSeconds: number;
}

/** Chooses where OpenTofu runs. */
export class Launchers {
  constructor(
    private readonly clusters: Clusters,
    private readonly local: LocalLauncher,
    private readonly settings: RunnerSettings,
  ) {}

  /** The id of the cluster for an infra with this `runOn`, or null for beside the gateway. It throws if none can run. */
  async choose(runOn: string | null): Promise<string | null> {
    const reference = runOn ?? this.#defaultCluster;
    if (reference === undefined) {
      this.local.check();
      return null;
    }
    this.#jobSettings();
    const cluster = await this.clusters.find(SYSTEM, reference);
    if (!cluster) throw new Failure('UNAVAILABLE', `there is no cluster "${reference}" for the runner's Job`);
    return cluster.id;
  }

  async at(clusterId: string | null): Promise<Launcher> {
    if (clusterId === null) return this.local;
    return new JobLauncher(await this.clusters.clientFor(SYSTEM, clusterId), this.#jobSettings());
  }

  /** The launcher of a runner that has been started, which can still finish if its cluster has been removed. */
  async rejoin(clusterId: string | null): Promise<Launcher> {
    return this.at(clusterId).catch((error) => {
      if (!(error instanceof Failure)) throw error;
      const refuse = () => Promise.reject(error);
      return { where: 'as a Job', start: refuse, loss: async () => [], clear: refuse };
    });
  }

  /** A bare name means the cluster in `default`, so that no project can take it and get the Jobs' credentials. */
  get #defaultCluster(): string | undefined {
    const { cluster } = this.settings;
    return cluster === undefined || cluster.includes('/') || isId('Cluster', cluster) ? cluster : `default/${cluster}`;
  }

  #jobSettings() {
    const { image, publicUrl: url, ...rest } = this.settings;
    if (image && url) return { ...rest, image, url };
    const missing = [!image && 'FAIRLEAD_RUNNER_IMAGE', !url && 'FAIRLEAD_PUBLIC_URL'].filter(Boolean).join(' and ');
    throw new Failure('UNAVAILABLE', `to run OpenTofu as a Job, the gateway's operator must set ${missing}`);
  }
}
