import type { Reflector } from '../../kube/cache/reflector.ts';
import { byOwner } from '../../kube/cache/store.ts';
import { KINDS } from '../../kube/kinds.ts';
import { type KubeObject, objectKey } from '../../kube/objects.ts';
import type { Failure } from '../../lib/errors.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import { endOf, PATHS_TO_PODS, type Pod } from '../workloads/workloads.ts';
import type { LogRequest } from './request.ts';

/** The pods that a log request means, as the mirrors have them now. */
export class PodSet {
  /** Woken when anything in the namespace changes, and when a mirror's state does. */
  readonly changed = new Wakeup();
  /** From the target's kind down to pods. */
  readonly #mirrors: Reflector[] = [];

  private constructor(private readonly request: LogRequest) {}

  /** It holds the mirrors, and calls `onChange`, until `signal` aborts. */
  static async open(
    client: ClusterClient,
    request: LogRequest,
    onChange: () => void,
    signal: AbortSignal,
  ): Promise<PodSet> {
    const set = new PodSet(request);
    const { target, namespace } = request;
    const wake = () => {
      set.changed.wake();
      onChange();
    };
    for (const kind of 'kind' in target ? [target.kind, ...(PATHS_TO_PODS.get(target.kind) ?? [])] : [KINDS.Pod]) {
      const { reflector, release } = await client.acquire(kind, namespace);
      if (signal.aborted) release();
      signal.throwIfAborted();
      const changed = ({ metadata }: KubeObject) => (metadata.namespace === namespace ? wake() : undefined);
      signal.addEventListener('abort', reflector.observe({ changed, stateChanged: wake }));
      signal.addEventListener('abort', release);
      set.#mirrors.push(reflector);
    }
    return set;
  }

  get live(): boolean {
    return this.#mirrors.every(({ state }) => state === 'live');
  }

  /** Why one of the mirrors has ended. */
  get failure(): Failure | undefined {
    return this.#mirrors.find(({ state }) => state === 'ended')?.failure;
  }

  /** The pod or workload that the request names. */
  get root(): KubeObject | undefined {
    const { target, namespace } = this.request;
    return 'kind' in target ? this.#mirrors[0]?.store.get(objectKey(namespace, target.name)) : undefined;
  }

  /** Whether no other pod will join: what was named has finished or is gone. */
  get complete(): boolean {
    const { root } = this;
    if (!root) return 'kind' in this.request.target;
    return root.kind === 'Job' ? endOf(root) !== undefined : root.kind === 'Pod' && hasFinished(root);
  }

  members(): Pod[] {
    const { target, namespace } = this.request;
    const [top, ...below] = this.#mirrors;
    if ('matches' in target) {
      return [...(top?.store.values(namespace) ?? [])].filter((pod) => target.matches(pod.metadata.labels));
    }
    return below
      .reduce(
        (owners, { store }) => owners.flatMap((owner) => [...store.find(byOwner, owner.metadata.uid)]),
        this.root ? [this.root] : [],
      )
      .filter((pod) => pod.metadata.namespace === namespace);
  }

  /** A pod that still exists, member or not. */
  find({ pod, uid }: { pod: string; uid: string }): Pod | undefined {
    const found = this.#mirrors.at(-1)?.store.get(objectKey(this.request.namespace, pod));
    return found?.metadata.uid === uid ? found : undefined;
  }
}
