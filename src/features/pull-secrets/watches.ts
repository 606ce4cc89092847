import type { ObjectList, Watch } from '../../data/object-list.ts';
import type { NamespaceScope } from '../../data/selection.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Failure, failedWith, reasonOf } from '../../lib/errors.ts';
import { retry } from '../../lib/retry.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { retryDelay } from './work-queue.ts';

export interface WatchKey {
  kind: Kind;
  namespace?: NamespaceScope;
}

interface Listener {
  changed(kind: Kind, object: KubeObject, before: KubeObject | undefined, gone: boolean): void;
  stateChanged(key: WatchKey): void;
}

interface Wanted extends WatchKey {
  released: AbortController;
  watch?: Watch;
  /** Why there is no watch. */
  refusal?: Failure;
}

const nameOf = ({ kind, namespace = '' }: WatchKey) => `${kind.plural}/${namespace}`;

/** The watches that a cluster's reconciler holds. One that the cluster refuses is asked for again, with backoff. */
export class Watches {
  readonly #wanted = new Map<string, Wanted>();

  constructor(
    private readonly client: ClusterClient,
    private readonly listener: Listener,
  ) {}

  /** Holds these watches, and releases all others. */
  set(keys: WatchKey[]): void {
    const needed = new Map(keys.map((key) => [nameOf(key), key]));
    for (const [name, { released }] of this.#wanted) {
      if (needed.has(name)) continue;
      released.abort();
      this.#wanted.delete(name);
    }
    for (const [name, key] of needed) {
      if (this.#wanted.has(name)) continue;
      const wanted = { ...key, released: new AbortController() };
      this.#wanted.set(name, wanted);
      void this.#maintain(wanted);
    }
  }

  /** Undefined unless the watch is live. */
  objects(kind: Kind, namespace?: NamespaceScope): ObjectList | undefined {
    const watch = this.#wanted.get(nameOf({ kind, namespace }))?.watch;
    return watch?.state === 'live' ? watch : undefined;
  }

  /** Why the watch of all namespaces is not live, unless that is only because it is starting. */
  outage(kind: Kind): string | undefined {
    const { watch, refusal } = this.#wanted.get(nameOf({ kind })) ?? {};
    const failure = watch?.state === 'stale' ? watch.failure : refusal;
    return failure && `cannot follow the cluster's ${kind.plural}: ${failure.message}`;
  }

  get isConfined(): boolean {
    return failedWith(this.#wanted.get(nameOf({ kind: KINDS.Secret }))?.refusal, 'FORBIDDEN');
  }

  async #maintain(wanted: Wanted): Promise<void> {
    const { signal } = wanted.released;
    const attempt = async () => {
      if (signal.aborted) return;
      await this.#follow(wanted).catch((error) => {
        if (signal.aborted) return;
        wanted.refusal = error instanceof Failure ? error : new Failure('INTERNAL', reasonOf(error));
        this.listener.stateChanged(wanted);
        throw error;
      });
    };
    await retry(attempt, { when: () => true, signal, pauseMs: retryDelay });
  }

  /** Passes on the watch's changes until it is released. It fails if the watch ends first. */
  async #follow(wanted: Wanted): Promise<void> {
    const { kind, namespace, released } = wanted;
    const watch = await this.client.reader.watch(kind, { namespace });
    const wakeup = new Wakeup();
    const stateChanged = () => {
      wakeup.wake();
      this.listener.stateChanged(wanted);
    };
    try {
      // The context's own namespace must not be taken for the whole cluster.
      if (watch.narrowedTo) throw new Failure('FORBIDDEN', `its credentials see only those in "${watch.narrowedTo}"`);
      watch.observe({ changed: (...change) => this.listener.changed(kind, ...change), stateChanged });
      [wanted.watch, wanted.refusal] = [watch, undefined];
      stateChanged();
      if (await wakeup.until(() => watch.state === 'ended', released.signal)) throw watch.failure;
    } finally {
      wanted.watch = undefined;
      watch.close();
    }
  }
}
