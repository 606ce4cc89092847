import type { Reflector } from '../../kube/cache/reflector.ts';
import type { Store } from '../../kube/cache/store.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Failure, failedWith, reasonOf } from '../../lib/errors.ts';
import { retry } from '../../lib/retry.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { NamespaceScope } from '../clusters/scoped-client.ts';
import { retryDelay } from './leader-term.ts';

export interface MirrorKey {
  kind: Kind;
  namespace?: NamespaceScope;
}

interface Listener {
  changed(kind: Kind, object: KubeObject, before: KubeObject | undefined, gone: boolean): void;
  stateChanged(key: MirrorKey): void;
}

interface HeldMirror extends MirrorKey {
  released: AbortController;
  reflector?: Reflector;
  /** Why there is no reflector. */
  refusal?: Failure;
}

const nameOf = ({ kind, namespace = '' }: MirrorKey) => `${kind.plural}/${namespace}`;

/** The mirrors that a cluster's reconciler holds. One that the cluster refuses is asked for again, with backoff. */
export class Mirrors {
  readonly #mirrors = new Map<string, HeldMirror>();

  constructor(
    private readonly client: ClusterClient,
    private readonly listener: Listener,
  ) {}

  /** Holds these mirrors, and releases all others. */
  set(keys: MirrorKey[]): void {
    const needed = new Map(keys.map((key) => [nameOf(key), key]));
    for (const [name, { released }] of this.#mirrors) {
      if (needed.has(name)) continue;
      released.abort();
      this.#mirrors.delete(name);
    }
    for (const [name, key] of needed) {
      if (this.#mirrors.has(name)) continue;
      const mirror = { ...key, released: new AbortController() };
      this.#mirrors.set(name, mirror);
      void this.#maintain(mirror);
    }
  }

  /** Undefined unless the mirror is live. */
  store(kind: Kind, namespace?: NamespaceScope): Store | undefined {
    const reflector = this.#mirrors.get(nameOf({ kind, namespace }))?.reflector;
    return reflector?.state === 'live' ? reflector.store : undefined;
  }

  /** Why the mirror of all namespaces is not live, unless that is only because it is starting. */
  outage(kind: Kind): string | undefined {
    const { reflector, refusal } = this.#mirrors.get(nameOf({ kind })) ?? {};
    const failure = reflector?.state === 'stale' ? reflector.failure : refusal;
    return failure && `cannot follow the cluster's ${kind.plural}: ${failure.message}`;
  }

  get isConfined(): boolean {
    return failedWith(this.#mirrors.get(nameOf({ kind: KINDS.Secret }))?.refusal, 'FORBIDDEN');
  }

  async #maintain(mirror: HeldMirror): Promise<void> {
    const { signal } = mirror.released;
    const attempt = async () => {
      if (signal.aborted) return;
      await this.#follow(mirror).catch((error) => {
        if (signal.aborted) return;
        mirror.refusal = error instanceof Failure ? error : new Failure('INTERNAL', reasonOf(error));
        this.listener.stateChanged(mirror);
        throw error;
      });
    };
    await retry(attempt, { when: () => true, signal, pauseMs: retryDelay });
  }

  /** Passes on the mirror's changes until it is released. It fails if the reflector ends first. */
  async #follow(mirror: HeldMirror): Promise<void> {
    const { kind, released } = mirror;
    const { reflector, release, namespace } = await this.client.acquire(kind, mirror.namespace);
    const stateChanged = () => this.listener.stateChanged(mirror);
    const stopObserving = reflector.observe({
      changed: (object, before, gone) => this.listener.changed(kind, object, before, gone),
      stateChanged,
    });
    try {
      // The client falls back on the context's own namespace, which must not be taken for the whole cluster.
      if (namespace !== mirror.namespace)
        throw new Failure('FORBIDDEN', `its credentials see only those in "${namespace}"`);
      [mirror.reflector, mirror.refusal] = [reflector, undefined];
      stateChanged();
      if (await reflector.progress.until(() => reflector.state === 'ended', released.signal)) throw reflector.failure;
    } finally {
      mirror.reflector = undefined;
      stopObserving();
      release();
    }
  }
}
