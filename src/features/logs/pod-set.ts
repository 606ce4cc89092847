import type { Watch } from '../../data/object-list.ts';
import { byOwner } from '../../kube/cache/indexes.ts';
import { type KubeObject, objectKey } from '../../kube/objects.ts';
import type { Failure } from '../../lib/errors.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import { endOf, type Pod } from '../workloads/workloads.ts';
import type { LogRequest } from './request.ts';
import { kindsFor } from './request.ts';

/** The pods that a log request means, as the mirrors have them now. */
export class PodSet {
  /** Woken when anything in the namespace changes, and when a mirror's state does. */
  readonly changed = new Wakeup();
  private constructor(
    private readonly request: LogRequest,
    /** From the target's kind down to pods. */
    private readonly watches: Watch[],
  ) {}

  /** It holds the mirrors, and calls `onChange`, until `signal` aborts. */
  static async open(
    client: ClusterClient,
    request: LogRequest,
    onChange: () => void,
    signal: AbortSignal,
  ): Promise<PodSet> {
    const set = new PodSet(request, await client.reader.watchAll(kindsFor(request), { namespace: request.namespace }));
    const wake = () => {
      set.changed.wake();
      onChange();
    };
    for (const watch of set.watches) {
      watch.observe({ changed: wake, stateChanged: wake });
      if (signal.aborted) watch.close();
      else signal.addEventListener('abort', () => watch.close());
    }
    signal.throwIfAborted();
    return set;
  }

  get live(): boolean {
    return this.watches.every(({ state }) => state === 'live');
  }

  /** Why one of the mirrors has ended. */
  get failure(): Failure | undefined {
    return this.watches.find(({ state }) => state === 'ended')?.failure;
  }

  /** The pod or workload that the request names. */
  get root(): KubeObject | undefined {
    const { target, namespace } = this.request;
    return 'kind' in target ? this.watches[0]?.get(objectKey(namespace, target.name)) : undefined;
  }

  /** Whether no other pod will join: what was named has finished or is gone. */
  get complete(): boolean {
    const { root } = this;
    if (!root) return 'kind' in this.request.target;
    return root.kind === 'Job' ? endOf(root) !== undefined : root.kind === 'Pod' && hasFinished(root);
  }

  members(): Pod[] {
    const { target } = this.request;
    const [top, ...below] = this.watches;
    if ('matches' in target) {
      return [...(top?.values() ?? [])].filter((pod) => target.matches(pod.metadata.labels));
    }
    return below.reduce(
      (owners, watch) => owners.flatMap((owner) => watch.find(byOwner, owner.metadata.uid)),
      this.root ? [this.root] : [],
    );
  }

  /** A pod that still exists, member or not. */
  find({ pod, uid }: { pod: string; uid: string }): Pod | undefined {
    const found = this.watches.at(-1)?.get(objectKey(this.request.namespace, pod));
    return found?.metadata.uid === uid ? found : undefined;
  }
}
