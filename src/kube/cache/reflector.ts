import { Failure, failedWith } from '../../lib/errors.ts';
import { backoff } from '../../lib/retry.ts';
import { sleep } from '../../lib/wait.ts';
import { ApiError, ClusterTimeout } from '../client/api-error.ts';
import { type KubeObject, keyOf, type WatchEvent } from '../objects.ts';
import { Observers } from './observers.ts';
import { type ListSource, listChanges } from './relist.ts';
import { Store } from './store.ts';

export interface ListWatcher extends ListSource {
  /** The collection's present version and, if the server says, the number of its objects. */
  probe(signal: AbortSignal): Promise<{ resourceVersion: string; count?: number }>;
  /** Resolves once the server has accepted the watch. The events end when the server ends it, after `seconds`. */
  watch(
    resourceVersion: string,
    signal: AbortSignal,
    seconds?: number,
  ): Promise<AsyncIterable<WatchEvent<KubeObject>[]>>;
}

/** `syncing` from a start or restart to its first outcome, then `live` or `stale` in turn. `ended` is final. */
export type ReflectorState = 'syncing' | 'live' | 'stale' | 'ended';

/** Where a reflector takes over from a wider one. Without a `failure` it is live. */
export interface Seed {
  objects: Iterable<KubeObject>;
  resourceVersion: string;
  failure?: Failure;
}

type Step = 'list' | 'resume' | 'watch';

/** A watch that ends sooner than this counts as a failure. */
const HEALTHY_WATCH_MS = 1000;
/** An API server that is starting refuses for a moment what it will allow, so a refusal must repeat to be final. */
const REFUSALS_TO_END = 4;
/** The length of the watch that catches up, and the silence at its end which shows that nothing was held back. */
const CATCH_UP = { seconds: 1, quietMs: 500 };

/**
 * Mirrors one collection: a paged list, then one watch after another from where the last left off.
 *
 * - A watch that ends or is cut is opened again at once, and the mirror stays live.
 * - On 410 it lists again, and reports only the difference by uid and resourceVersion.
 * - On any other failure, or silence, it is stale. It backs off, and resumes from its old version.
 * - If the collection is forbidden or gone, it ends.
 */
export class Reflector {
  readonly store: Store;
  readonly observers = new Observers();
  state: ReflectorState = 'syncing';
  /** Why it is stale or has ended. */
  failure: Failure | undefined;
  hasListed: boolean;
  /** The version that the store is at. Empty while a list is changing it. */
  resourceVersion: string;
  #attempt = new AbortController();
  #failures = 0;
  #refusals = 0;
  #shortWatches = 0;

  /** `onProgress` is called after each group of objects or events, and may end the reflector. */
  constructor(
    private readonly source: ListWatcher,
    private readonly onProgress: () => void = () => undefined,
    seed?: Seed,
  ) {
    this.store = new Store(seed?.objects);
    this.resourceVersion = seed?.resourceVersion ?? '';
    this.hasListed = this.resourceVersion !== '';
    if (seed) this.#enter(seed.failure ? 'stale' : 'live', seed.failure);
    void this.#run(this.hasListed ? (seed?.failure ? 'resume' : 'watch') : 'list', this.#attempt.signal);
  }

  /** Lists again at once. The mirror is `syncing` until that has finished. */
  restart(reason: Failure): void {
    if (this.state === 'ended') return;
    this.#attempt.abort();
    this.#attempt = new AbortController();
    this.#enter('syncing', reason);
    void this.#run('list', this.#attempt.signal);
  }

  end(reason: Failure): void {
    this.#attempt.abort();
    this.#enter('ended', reason);
  }

  async #run(first: Step, signal: AbortSignal): Promise<void> {
    for (let step = first; !signal.aborted; ) {
      try {
        if (step === 'list') step = await this.#list(signal);
        else step = step === 'resume' ? await this.#resume(signal) : await this.#watch(signal);
      } catch (error) {
        if (!signal.aborted && !(step === 'resume' && isExpired(error))) await this.#recover(error, signal);
        step = isExpired(error) || this.resourceVersion === '' ? 'list' : 'resume';
      }
    }
  }

  async #list(signal: AbortSignal): Promise<Step> {
    const listed = new Set<string>();
    let version = '';
    this.resourceVersion = '';
    for await (const { objects, resourceVersion, startsOver } of listChanges(this.source, this.store, signal)) {
      signal.throwIfAborted();
      if (startsOver) listed.clear();
      for (const object of objects) {
        this.#put(object);
        listed.add(keyOf(object));
      }
      version = resourceVersion ?? version;
      this.onProgress();
    }
    signal.throwIfAborted();
    if (listed.size < this.store.count()) {
      for (const object of [...this.store.values()]) if (!listed.has(keyOf(object))) this.#remove(object);
    }
    [this.resourceVersion, this.hasListed] = [version, true];
    this.onProgress();
    return 'watch';
  }

  /**
   * Catches up by a short watch from the old version. It has succeeded if an event reaches the collection's present
   * version. That version may belong to no object of the collection, so it has also succeeded if the server had nothing
   * more to send for a while before it ended the watch, and the number of objects is right.
   */
  async #resume(signal: AbortSignal): Promise<Step> {
    const from = this.resourceVersion;
    const present = await this.source.probe(signal);
    signal.throwIfAborted();
    const target = Number(present.resourceVersion);
    if (present.resourceVersion === from) return 'watch';
    // The cluster was restored from a backup, or its versions are no numbers.
    if (!(target > Number(from))) return 'list';
    const watch = await this.source.watch(from, signal, CATCH_UP.seconds);
    let heardAt = Date.now();
    for await (const events of watch) {
      this.#applyAll(events, signal);
      if (Number(this.resourceVersion) >= target) return 'watch';
      heardAt = Date.now();
    }
    if (Date.now() - heardAt >= CATCH_UP.quietMs)
      return (present.count ?? this.store.count()) === this.store.count() ? 'watch' : 'list';
    if (this.resourceVersion === from) throw keepsClosing();
    return 'resume';
  }

  async #watch(signal: AbortSignal): Promise<Step> {
    signal.throwIfAborted();
    const openedAt = Date.now();
    const watch = await this.source.watch(this.resourceVersion, signal);
    signal.throwIfAborted();
    this.#refusals = 0;
    this.#enter('live');
    try {
      for await (const events of watch) this.#applyAll(events, signal);
    } catch (error) {
      const wasCut =
        failedWith(error, 'UNAVAILABLE') && !(error instanceof ClusterTimeout || error instanceof ApiError);
      if (!wasCut) throw error;
    } finally {
      if (Date.now() - openedAt >= HEALTHY_WATCH_MS) this.#failures = this.#shortWatches = 0;
    }
    if (Date.now() - openedAt < HEALTHY_WATCH_MS && ++this.#shortWatches > 2) throw keepsClosing();
    return 'watch';
  }

  async #recover(error: unknown, signal: AbortSignal): Promise<void> {
    const attempt = this.#failures++;
    if (isExpired(error) && attempt < 2) return;
    const failure =
      error instanceof Failure ? error : new Failure('UNAVAILABLE', 'the cluster sent something that is not an object');
    const refused = failedWith(failure, 'FORBIDDEN', 'NOT_FOUND', 'INVALID_INPUT');
    this.#refusals = refused ? this.#refusals + 1 : 0;
    if (refused && (this.state === 'syncing' || this.#refusals >= REFUSALS_TO_END)) return this.end(failure);
    this.#enter('stale', refused ? new Failure('UNAVAILABLE', failure.message) : failure);
    await sleep(Math.max(backoff(attempt), error instanceof ApiError ? error.retryAfterMs : 0), signal);
  }

  #applyAll(events: WatchEvent<KubeObject>[], signal: AbortSignal): void {
    signal.throwIfAborted();
    for (const { type, object } of events) {
      if (type === 'DELETED') this.#remove(object);
      else if (type !== 'BOOKMARK') this.#put(object);
      this.resourceVersion = object.metadata.resourceVersion;
    }
    this.onProgress();
  }

  #put(object: KubeObject): void {
    let before = this.store.get(keyOf(object));
    if (before && before.metadata.uid !== object.metadata.uid) {
      this.#remove(before);
      before = undefined;
    }
    if (before && before.metadata.resourceVersion === object.metadata.resourceVersion) return;
    this.store.set(object);
    this.observers.changed(object, before, false);
  }

  #remove(object: KubeObject): void {
    const before = this.store.get(keyOf(object));
    if (!before) return;
    this.store.delete(before);
    this.observers.changed(object, before, true);
  }

  #enter(state: ReflectorState, failure?: Failure): void {
    if (this.state === 'ended') return;
    this.failure = failure;
    if (state === this.state) return;
    this.state = state;
    this.observers.stateChanged();
  }
}

function isExpired(error: unknown): boolean {
  return error instanceof ApiError && error.status === 410;
}

function keepsClosing(): Failure {
  return new Failure('UNAVAILABLE', 'the cluster keeps closing its watches');
}
