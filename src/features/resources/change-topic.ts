import type { Reflector } from '../../kube/cache/reflector.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Failure } from '../../lib/errors.ts';
import { Feed } from '../../lib/feed.ts';
import { Throttle } from '../../lib/throttle.ts';
import { Wakeup } from '../../lib/wait.ts';
import { BATCH_SIZE, type ChangeBatch, coalescing, inBatches, NetChanges, type ResourceChange } from './changes.ts';
import { Journal } from './journal.ts';
import type { Resource } from './resource.ts';

/** One mirror that a topic watches, and which of its objects the topic selects. */
export interface WatchSource {
  reflector: Reflector;
  /** Absent for the whole mirror. */
  namespace?: string;
  matches?: (object: KubeObject) => boolean;
  describe(object: KubeObject): Resource;
}

const MAX_OPENINGS = 8;

/** Turns the changes of some mirrors into batches, once, for all who subscribe to the same selection. */
export class ChangeTopic {
  readonly #stopObserving: (() => void)[];
  readonly #feeds = new Set<Feed<ChangeBatch>>();
  readonly #pending = new NetChanges();
  readonly #journal = new Journal();
  readonly #throttle = new Throttle(() => this.#flush());
  readonly #flushed = new Wakeup();
  /** First batches by cursor, kept until the next batch, so that clients that reconnect together share them. */
  readonly #openings = new Map<string | undefined, ChangeBatch[]>();
  #state: 'LIVE' | 'STALE';
  #failure: Failure | undefined;

  /** `onChange` is called when the last subscriber has left, and when the topic has ended. */
  constructor(
    private readonly sources: WatchSource[],
    private readonly onChange: () => void,
  ) {
    this.#state = this.#currentState();
    this.#stopObserving = sources.map((source) =>
      source.reflector.observe({
        changed: (object, before, gone) => this.#note(source, object, before, gone),
        stateChanged: () => this.#noteState(),
      }),
    );
  }

  get subscribers(): number {
    return this.#feeds.size;
  }

  get ended(): boolean {
    return this.#failure !== undefined;
  }

  /** A feed of what was missed since `after`, or else of a snapshot, and then of every batch. */
  async subscribe(after: string | undefined): Promise<Feed<ChangeBatch>> {
    this.#noteState();
    // Joining between batches keeps the snapshot level with the journal, and lets all who wait share one.
    while (!this.#failure && this.#hasChanges()) await this.#flushed.wait();
    if (this.#failure) throw this.#failure;
    const feed: Feed<ChangeBatch> = new Feed({
      first: this.#opening(after),
      overflow: coalescing,
      onEnd: () => this.#leave(feed),
    });
    this.#feeds.add(feed);
    return feed;
  }

  end(failure: Failure): void {
    if (this.#failure) return;
    this.#failure = failure;
    this.#throttle.stop();
    for (const stop of this.#stopObserving) stop();
    for (const feed of this.#feeds) feed.end(failure);
    this.#flushed.wake();
    this.onChange();
  }

  #note(
    { namespace, matches, describe }: WatchSource,
    object: KubeObject,
    before: KubeObject | undefined,
    gone: boolean,
  ) {
    if (namespace !== undefined && object.metadata.namespace !== namespace) return;
    const was = before !== undefined && (matches?.(before) ?? true);
    const is = !gone && (matches?.(object) ?? true);
    if (!was && !is) return;
    this.#pending.add({ type: is ? (was ? 'UPDATED' : 'ADDED') : 'DELETED', resource: describe(object) });
    this.#throttle.request();
  }

  #noteState(): void {
    const failure = this.sources.find(({ reflector }) => reflector.state === 'ended')?.reflector.failure;
    if (failure) {
      if (this.#pending.size > 0) this.#flush();
      this.end(failure);
    } else if (this.#hasChanges()) this.#throttle.request();
  }

  #currentState(): 'LIVE' | 'STALE' {
    return this.sources.every(({ reflector }) => reflector.state === 'live') ? 'LIVE' : 'STALE';
  }

  #hasChanges(): boolean {
    return this.#pending.size > 0 || this.#state !== this.#currentState();
  }

  #flush(): void {
    this.#flushed.wake();
    if (!this.#hasChanges()) return;
    const changes = this.#pending.take();
    const state = this.#currentState();
    this.#openings.clear();
    // A client that was STALE is LIVE again only with the last of the difference.
    while (changes.length > BATCH_SIZE) this.#publish(changes.splice(0, BATCH_SIZE));
    this.#state = state;
    this.#publish(changes);
  }

  #publish(changes: ResourceChange[]): void {
    this.#journal.append(changes);
    const batch = { reset: false, changes, state: this.#state, cursor: this.#journal.cursor };
    for (const feed of this.#feeds) feed.push(batch);
  }

  #opening(after: string | undefined): ChangeBatch[] {
    const known = this.#openings.get(after);
    if (known) return known;
    const changes = after === undefined ? this.#snapshot() : this.#journal.since(after);
    if (!changes) return this.#opening(undefined);
    const batches = inBatches(changes, {
      reset: after === undefined,
      state: this.#state,
      cursor: this.#journal.cursor,
    });
    if (this.#openings.size >= MAX_OPENINGS) this.#openings.clear();
    this.#openings.set(after, batches);
    return batches;
  }

  #snapshot(): ResourceChange[] {
    const changes: ResourceChange[] = [];
    for (const { reflector, namespace, matches, describe } of this.sources) {
      for (const object of reflector.store.values(namespace)) {
        if (matches?.(object) ?? true) changes.push({ type: 'ADDED', resource: describe(object) });
      }
    }
    return changes;
  }

  #leave(feed: Feed<ChangeBatch>): void {
    this.#feeds.delete(feed);
    if (this.#feeds.size > 0) return;
    this.#openings.clear();
    this.onChange();
  }
}
