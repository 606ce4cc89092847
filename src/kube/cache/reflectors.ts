import { Failure, failedWith } from '../../lib/errors.ts';
import type { KubeClient } from '../client/client.ts';
import { Collection } from '../client/collection.ts';
import { fullName, type Kind, sameKind } from '../kinds.ts';
import type { KubeObject } from '../objects.ts';
import type { Capacity } from './capacity.ts';
import { Reflector } from './reflector.ts';
import { Store } from './store.ts';

export interface MirrorSettings {
  /** How long a mirror that nobody uses is kept. */
  idleMs: number;
  capacity: Capacity;
}

interface Entry {
  collection: Collection;
  reflector: Reflector;
  holders: number;
  /** The time at which the reflector stops if nobody holds it. */
  keepUntil: number;
  /** A direct list that is under way, for a collection that the credentials may list but not watch. */
  listing?: Promise<Store>;
}

/** A reflector that keeps running until it is released. */
export interface ReflectorHandle<T extends KubeObject = KubeObject> {
  reflector: Reflector<T>;
  release(): void;
}

/** How long a refusal is remembered, so that asking for each of many objects costs one request. */
const REFUSAL_MS = 2000;
const CATCH_UP_MS = 2000;
const SWEEP_MS = 500;

/** One cluster's reflectors. They start on first use, are shared, and stop when idle. */
export class Reflectors {
  readonly #entries = new Map<string, Entry>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  #closed: Failure | undefined;

  constructor(
    private readonly client: KubeClient,
    private readonly settings: MirrorSettings,
    private readonly onKindGone: () => void,
  ) {}

  get running(): Reflector[] {
    return [...this.#entries.values()].map((entry) => entry.reflector).filter(({ state }) => state !== 'ended');
  }

  /** A live store that has at least the objects of `namespace`. */
  async read(kind: Kind, namespace: string | undefined): Promise<Store> {
    if (!kind.verbs.includes('watch'))
      return listDirectly(new Collection(this.client, kind, namespace), this.settings.capacity);
    const entry = this.#entryFor(kind, namespace);
    if (entry.reflector.state !== 'ended') entry.keepUntil = Date.now() + this.settings.idleMs;
    return entry.reflector.state === 'live' ? entry.reflector.store : this.#readOnceSettled(entry);
  }

  /** Resolves once the reflector is live or stale, and fails if the cluster refuses. */
  async acquire(kind: Kind, namespace: string | undefined): Promise<ReflectorHandle> {
    if (!kind.verbs.includes('watch')) throw new Failure('INVALID_INPUT', `${kind.plural} cannot be watched`);
    const entry = this.#entryFor(kind, namespace);
    const { reflector } = entry;
    await this.#settle(entry);
    if (reflector.state === 'ended') throw reflector.failure;
    entry.holders++;
    return { reflector, release: () => void entry.holders-- };
  }

  /**
   * Waits until every mirror of the collection satisfies `shows`. One that lags is listed again instead. A list that is
   * under way is left to finish, or else steady writes would keep a long one from ever doing so.
   */
  async catchUp(kind: Kind, namespace: string | undefined, shows: (reflector: Reflector) => boolean): Promise<void> {
    const mirrors = [...this.#entries.values()].filter(
      ({ collection }) => sameKind(collection.kind, kind) && (collection.namespace ?? namespace) === namespace,
    );
    await Promise.all(
      mirrors.map(async ({ reflector }) => {
        const isSyncing = () => reflector.state === 'syncing';
        await reflector.progress.until(() => !isSyncing());
        // A list that begins from now on has the write.
        const done = () =>
          isSyncing() || reflector.state === 'ended' || (reflector.state === 'live' && shows(reflector));
        if (reflector.state !== 'stale' && (await reflector.progress.until(done, undefined, CATCH_UP_MS))) return;
        reflector.restart(new Failure('UNAVAILABLE', 'the mirror is catching up with a write'));
      }),
    );
  }

  restart(reason: Failure): void {
    for (const [key, { reflector }] of this.#entries) {
      if (reflector.state === 'ended') this.#entries.delete(key);
      else reflector.restart(reason);
    }
  }

  close(reason: Failure): void {
    this.#closed = reason;
    clearInterval(this.#sweeper);
    for (const { reflector } of this.#entries.values()) reflector.end(reason);
    this.#entries.clear();
  }

  /** The namespace's own reflector if it has one; else a live one for all namespaces; else a new one. */
  #entryFor(kind: Kind, namespace: string | undefined): Entry {
    if (this.#closed) throw this.#closed;
    const name = fullName(kind);
    const key = `${name}/${namespace ?? ''}`;
    const own = this.#entries.get(key);
    if (own && (own.reflector.state !== 'ended' || own.keepUntil > Date.now())) return own;
    const wide = this.#entries.get(`${name}/`);
    if (wide?.reflector.state === 'live') return wide;

    const collection = new Collection(this.client, kind, namespace);
    const entry: Entry = {
      collection,
      reflector: new Reflector(collection, this.settings.capacity),
      holders: 0,
      keepUntil: 0,
    };
    entry.reflector.observe({ changed: () => undefined, stateChanged: () => this.#noteEnd(entry) });
    this.#entries.set(key, entry);
    return entry;
  }

  #noteEnd(entry: Entry): void {
    if (entry.reflector.state !== 'ended') return;
    const gone = failedWith(entry.reflector.failure, 'NOT_FOUND');
    entry.keepUntil = gone ? 0 : Date.now() + REFUSAL_MS;
    if (gone) this.onKindGone();
  }

  async #settle(entry: Entry): Promise<void> {
    const { reflector } = entry;
    entry.holders++;
    await reflector.progress.until(() => reflector.state !== 'syncing');
    entry.holders--;
    if (reflector.state !== 'ended') entry.keepUntil = Math.max(entry.keepUntil, Date.now() + SWEEP_MS);
  }

  async #readOnceSettled(entry: Entry): Promise<Store> {
    await this.#settle(entry);
    const { state, store, failure } = entry.reflector;
    if (state === 'live') return store;
    const onlyWatchIsForbidden = failedWith(failure, 'FORBIDDEN') && entry.reflector.hasListed;
    if (!onlyWatchIsForbidden) throw failure;
    entry.listing ??= listDirectly(entry.collection, this.settings.capacity).finally(() => {
      entry.listing = undefined;
    });
    return entry.listing;
  }

  #sweep(): void {
    for (const [key, { reflector, holders, keepUntil }] of this.#entries) {
      if (holders > 0 || keepUntil > Date.now()) continue;
      this.#entries.delete(key);
      reflector.end(new Failure('UNAVAILABLE', 'the mirror was idle'));
    }
  }
}

async function listDirectly(collection: Collection, capacity: Capacity): Promise<Store> {
  const store = new Store();
  for await (const { objects } of collection.list()) {
    capacity.check(store.count() + objects.length);
    for (const object of objects) store.set(object);
  }
  return store;
}
