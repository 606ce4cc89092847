import { Failure, failedWith } from '../../lib/errors.ts';
import { backoff } from '../../lib/retry.ts';
import { sleep, Wakeup } from '../../lib/wait.ts';
import { ApiError, ClusterTimeout } from '../client/api-error.ts';
import { type KubeObject, keyOf, type WatchEvent } from '../objects.ts';
import { Capacity } from './capacity.ts';
import { Store } from './store.ts';

export interface ListWatcher<T> {
  list(signal: AbortSignal): AsyncIterable<{ objects: T[]; resourceVersion: string }>;
  /** Resolves once the server has accepted the watch. The events end when the server ends it. */
  watch(resourceVersion: string, signal: AbortSignal): Promise<AsyncIterable<WatchEvent<T>[]>>;
}

/** `syncing` from a start or restart to its first outcome, then `live` or `stale` in turn. `ended` is final. */
export type ReflectorState = 'syncing' | 'live' | 'stale' | 'ended';

export interface Observer<T> {
  /** One object came (no `before`), changed, or went (`gone`, with `object` as it was last seen). */
  changed(object: T, before: T | undefined, gone: boolean): void;
  stateChanged(): void;
}

type Step = 'list' | 'watch';

/** A watch that ends sooner than this counts as a failure. */
const HEALTHY_WATCH_MS = 1000;
/** An API server that is starting refuses for a moment what it will allow, so a refusal must repeat to be final. */
const REFUSALS_TO_END = 4;

/**
 * Mirrors one collection: a paged list, then one watch after another from where the last left off.
 *
 * - A watch that ends or is cut is opened again at once, and the mirror stays live.
 * - On 410 it lists again, still live, and reports only the difference by uid and resourceVersion.
 * - On any other failure, or silence, it is stale. It backs off, lists again and reports the difference. It does not
 *   watch from its old version, because nothing in a watch says when the missed events have all come.
 * - If the collection is forbidden or gone, or there is no room for it, it ends.
 */
export class Reflector<T extends KubeObject = KubeObject> {
  readonly store = new Store<T>();
  state: ReflectorState = 'syncing';
  /** Why it is stale or has ended. */
  failure: Failure | undefined;
  /** Woken by every change of state and every group of events. */
  readonly progress = new Wakeup();

  readonly #observers = new Set<Observer<T>>();
  #attempt = new AbortController();
  #resourceVersion = '';
  #failures = 0;
  #refusals = 0;
  #shortWatches = 0;

  constructor(
    private readonly source: ListWatcher<T>,
    private readonly capacity = new Capacity(),
  ) {
    void this.#run(this.#attempt.signal);
  }

  /** Returns the function that stops observing. */
  observe(observer: Observer<T>): () => void {
    this.#observers.add(observer);
    return () => this.#observers.delete(observer);
  }

  get hasListed(): boolean {
    return this.#resourceVersion !== '';
  }

  /** Whether the mirror shows the write that produced this version. */
  hasSeen(resourceVersion: string): boolean {
    return Number(this.#resourceVersion) >= Number(resourceVersion);
  }

  /** Lists again at once. The mirror is `syncing` until that has finished. */
  restart(reason: Failure): void {
    if (this.state === 'ended') return;
    this.#attempt.abort();
    this.#attempt = new AbortController();
    this.#enter('syncing', reason);
    void this.#run(this.#attempt.signal);
  }

  end(reason: Failure): void {
    if (this.state === 'ended') return;
    this.#attempt.abort();
    this.capacity.free(this.store.count());
    this.#enter('ended', reason);
  }

  async #run(signal: AbortSignal): Promise<void> {
    let step: Step = 'list';
    while (!signal.aborted) {
      try {
        step = step === 'list' ? await this.#list(signal) : await this.#watch(signal);
      } catch (error) {
        if (!signal.aborted) await this.#recover(error, signal);
        step = 'list';
      }
    }
  }

  async #list(signal: AbortSignal): Promise<Step> {
    const listed = new Set<T>();
    let version = '';
    for await (const { objects, resourceVersion } of this.source.list(signal)) {
      signal.throwIfAborted();
      for (const object of objects) listed.add(this.#put(object));
      version = resourceVersion;
    }
    signal.throwIfAborted();
    if (listed.size < this.store.count()) {
      for (const object of [...this.store.values()]) if (!listed.has(object)) this.#remove(object);
    }
    this.#resourceVersion = version;
    this.progress.wake();
    return 'watch';
  }

  async #watch(signal: AbortSignal): Promise<Step> {
    const openedAt = Date.now();
    const watch = await this.source.watch(this.#resourceVersion, signal);
    signal.throwIfAborted();
    this.#refusals = 0;
    this.#enter('live');
    try {
      for await (const events of watch) {
        signal.throwIfAborted();
        for (const event of events) this.#apply(event);
        this.progress.wake();
      }
    } catch (error) {
      const wasCut =
        failedWith(error, 'UNAVAILABLE') && !(error instanceof ClusterTimeout || error instanceof ApiError);
      if (!wasCut) throw error;
    } finally {
      if (Date.now() - openedAt >= HEALTHY_WATCH_MS) this.#failures = this.#shortWatches = 0;
    }
    if (Date.now() - openedAt < HEALTHY_WATCH_MS && ++this.#shortWatches > 2) {
      throw new Failure('UNAVAILABLE', 'the cluster keeps closing its watches');
    }
    return 'watch';
  }

  async #recover(error: unknown, signal: AbortSignal): Promise<void> {
    const attempt = this.#failures++;
    if (error instanceof ApiError && error.status === 410 && attempt < 2) return;
    const failure =
      error instanceof Failure ? error : new Failure('UNAVAILABLE', 'the cluster sent something that is not an object');
    if (failure.code === 'LIMIT_EXCEEDED') return this.end(failure);
    const refused = failedWith(failure, 'FORBIDDEN', 'NOT_FOUND', 'INVALID_INPUT');
    this.#refusals = refused ? this.#refusals + 1 : 0;
    if (refused && (this.state === 'syncing' || this.#refusals >= REFUSALS_TO_END)) return this.end(failure);
    this.#enter('stale', refused ? new Failure('UNAVAILABLE', failure.message) : failure);
    await sleep(Math.max(backoff(attempt), error instanceof ApiError ? error.retryAfterMs : 0), signal);
  }

  #apply({ type, object }: WatchEvent<T>): void {
    if (type === 'DELETED') this.#remove(object);
    else if (type !== 'BOOKMARK') this.#put(object);
    this.#resourceVersion = object.metadata.resourceVersion;
  }

  /** Returns the mirror's copy, which is the old one if nothing has changed. */
  #put(object: T): T {
    let before = this.store.get(keyOf(object));
    if (before && before.metadata.uid !== object.metadata.uid) {
      this.#remove(before);
      before = undefined;
    }
    if (before && before.metadata.resourceVersion === object.metadata.resourceVersion) return before;
    if (!before) this.capacity.take();
    this.store.set(object);
    for (const observer of this.#observers) observer.changed(object, before, false);
    return object;
  }

  #remove(object: T): void {
    const before = this.store.get(keyOf(object));
    if (!before) return;
    this.store.delete(before);
    this.capacity.free(1);
    for (const observer of this.#observers) observer.changed(object, before, true);
  }

  #enter(state: ReflectorState, failure?: Failure): void {
    this.failure = failure;
    if (state === this.state) return;
    this.state = state;
    for (const observer of this.#observers) observer.stateChanged();
    this.progress.wake();
  }
}
