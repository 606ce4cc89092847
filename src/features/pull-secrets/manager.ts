import { NotifyListener } from '../../db/notify-listener.ts';
import type { ReplicaLease } from '../../db/replica-lease.ts';
import type { Log } from '../../lib/log.ts';
import { SYSTEM } from '../access/caller.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { type ClusterDependencies, ClusterReconciler } from './cluster-reconciler.ts';
import { LeaderTerm } from './leader-term.ts';

interface Dependencies extends Omit<ClusterDependencies, 'notifyListener'> {
  lease: ReplicaLease;
  clusters: Clusters;
  log: Log;
}

const ROUND_MS = 1000;
const ANY_CLUSTER = 'any';

/** Runs a reconciler for each cluster that has a policy or an ensured Secret, and that no other replica leads. */
export class PullSecretManager {
  readonly #deps: Dependencies & ClusterDependencies;
  readonly #reconcilers = new Map<string, ClusterReconciler>();
  readonly #stopped = new AbortController();

  constructor(deps: Dependencies) {
    this.#deps = { ...deps, notifyListener: new NotifyListener() };
    void this.#run();
  }

  /** For `Database.listen`. Without an id, anything may have changed. */
  readonly onNotify = async (clusterId?: string): Promise<void> => {
    await this.#deps.notifyListener.onNotify(clusterId);
    await this.#deps.notifyListener.onNotify(ANY_CLUSTER);
  };

  /** Ends every term. Requests under way are left to finish, since the next leader checks everything again. */
  stop(): void {
    this.#stopped.abort();
    for (const { term } of this.#reconcilers.values()) term.end();
  }

  async #run(): Promise<void> {
    const { notifyListener, lease, log } = this.#deps;
    const { signal } = this.#stopped;
    for await (const _ of notifyListener.wakeups(ANY_CLUSTER, signal, ROUND_MS)) {
      for (const [id, reconciler] of this.#reconcilers) {
        if (reconciler.term.isLeader()) reconciler.tick();
        else this.#reconcilers.delete(id);
      }
      if (!lease.isValid) continue;
      await this.#claim().catch((err) => signal.aborted || log.warn({ err }, 'could not claim the pull secrets'));
    }
  }

  async #claim(): Promise<void> {
    const { repository, lease, clusters, log } = this.#deps;
    const wanted = await repository.clusters();
    if (wanted.length === 0 && this.#reconcilers.size === 0) return;
    const held = await lease.claim(wanted);
    for (const [id, { term }] of this.#reconcilers) {
      if (held.has(id)) continue;
      term.end();
      this.#reconcilers.delete(id);
    }
    for (const id of held) {
      const cluster = this.#reconcilers.has(id) ? undefined : await clusters.find(SYSTEM, id);
      if (!cluster || this.#stopped.signal.aborted) continue;
      const term = new LeaderTerm(cluster.for(SYSTEM), log.child({ cluster: id }), lease);
      this.#reconcilers.set(id, new ClusterReconciler(term, this.#deps));
    }
  }
}
