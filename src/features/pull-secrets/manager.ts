import { NotifyListener } from '../../db/notify-listener.ts';
import { Leadership, type LeadershipDependencies } from '../clusters/leadership.ts';
import { type ClusterDependencies, ClusterReconciler } from './cluster-reconciler.ts';

/** Runs a reconciler for each cluster that has a policy or an ensured Secret, and that no other replica leads. */
export class PullSecretManager {
  readonly #notifyListener = new NotifyListener();
  readonly #leadership: Leadership;

  constructor(deps: Omit<ClusterDependencies, 'notifyListener'> & LeadershipDependencies) {
    this.#leadership = new Leadership(deps, {
      // Released gateways claim this work by the cluster's id alone, and may run beside this one during an upgrade.
      name: '',
      clusterIds: () => deps.repository.clusters(),
      begin: (term) => new ClusterReconciler(term, { ...deps, notifyListener: this.#notifyListener }),
    });
  }

  /** For `Database.listen`. Without an id, anything may have changed. */
  readonly onNotify = async (clusterId?: string): Promise<void> => {
    await this.#notifyListener.onNotify(clusterId);
    this.#leadership.wake();
  };

  stop(): void {
    this.#leadership.stop();
  }
}
