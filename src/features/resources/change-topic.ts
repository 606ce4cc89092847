import type { Watch } from '../../data/object-list.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { Failure } from '../../lib/errors.ts';
import { Feed } from '../../lib/feed.ts';
import { Throttle } from '../../lib/throttle.ts';
import { Wakeup } from '../../lib/wait.ts';
import { type ChangeBatch, coalescing, inBatches, NetChanges, type ResourceChange, split } from './changes.ts';
import { Journal } from './journal.ts';
import type { Resource } from './resource.ts';

/** What a topic needs of a watch. */
export interface TopicWatch extends Pick<Watch, 'state' | 'failure' | 'narrowedTo' | 'catchUp' | 'close'> {
  observe(...observer: Parameters<Watch['observe']>): unknown;
  observed(): Iterable<KubeObject>;
}

/** One kind that a topic watches. */
export interface WatchSource {
  watch: TopicWatch;
  describe(object: KubeObject): Resource;
}

const MAX_OPENINGS = 8;
/** How long a new subscriber waits for its snapshot to show this replica's writes. They come as changes otherwise. */
const CATCH_UP_MS = 1000;

/** Turns the changes of some mirrors into batches, once, for all who subscribe to the same selection. */
export class ChangeTopic {
  /** Whose subscriber was the last to leave. */
  lastTenant = '';

  readonly #feeds = new Set<Feed<ChangeBatch>>();
  /** The subscribers, with those who are still joining. */
  readonly #members = new Set<{ tenant: string }>();
  readonly #pending = new NetChanges();
  readonly #journal = new Journal();
  readonly #throttle = new Throttle(() => this.#flush());
  readonly #flushed = new Wakeup();
  /** First batches by cursor, kept until the next batch, so that clients that reconnect together share them. */
  readonly #openings = new Map<string | undefined, ChangeBatch[]>();
  #state: 'LIVE' | 'STALE';
  #failure: Failure | undefined;

  /** It closes the watches when it ends. `onChange` is called then, and when the last subscriber has left. */
  constructor(
    private readonly sources: WatchSource[],
    private readonly onChange: () => void,
  ) {
    this.#state = this.#currentState();
    for (const { watch, describe } of sources) {
      watch.observe({
        changed: (object, before, gone) => {
          this.#pending.add({ type: gone ? 'DELETED' : before ? 'UPDATED' : 'ADDED', resource: describe(object) });
          this.#throttle.request();
        },
        stateChanged: () => this.#noteState(),
      });
    }
  }

  /** Those who are charged for its mirrors. */
  get tenants(): string[] {
    return [...this.#members].map(({ tenant }) => tenant);
  }

  get subscribers(): number {
    return this.#feeds.size;
  }

  get ended(): boolean {
    return this.#failure !== undefined;
  }

  /** A feed of what was missed since `after`, or else of a snapshot, and then of every batch. */
  async subscribe(after: string | undefined, tenant: string): Promise<Feed<ChangeBatch>> {
    const member = { tenant };
    this.#members.add(member);
    await Promise.all(this.sources.map(({ watch }) => watch.catchUp(CATCH_UP_MS)));
    this.#noteState();
    // Joining between batches keeps the snapshot level with the journal, and lets all who wait share one.
    while (!this.#failure && this.#hasChanges()) await this.#flushed.wait();
    if (this.#failure) throw this.#failure;
    const feed: Feed<ChangeBatch> = new Feed({
      first: this.#opening(after),
      overflow: coalescing,
      onEnd: () => this.#leave(feed, member),
    });
    this.#feeds.add(feed);
    return feed;
  }

  end(failure: Failure): void {
    if (this.#failure) return;
    this.#failure = failure;
    this.#throttle.stop();
    for (const { watch } of this.sources) watch.close();
    for (const feed of this.#feeds) feed.end(failure);
    this.#flushed.wake();
    this.onChange();
  }

  #noteState(): void {
    const failure = this.sources.find(({ watch }) => watch.state === 'ended')?.watch.failure;
    if (failure) {
      if (this.#pending.size > 0) this.#flush();
      this.end(failure);
    } else if (this.#hasChanges()) this.#throttle.request();
  }

  #currentState(): 'LIVE' | 'STALE' {
    return this.sources.every(({ watch }) => watch.state === 'live') ? 'LIVE' : 'STALE';
  }

  #hasChanges(): boolean {
    return this.#pending.size > 0 || this.#state !== this.#currentState();
  }

  #flush(): void {
    this.#flushed.wake();
    if (!this.#hasChanges()) return;
    const runs = split(this.#pending.take());
    const state = this.#currentState();
    this.#openings.clear();
    // A client that was STALE is LIVE again only with the last of the difference.
    for (const [index, changes] of runs.entries()) {
      if (index === runs.length - 1) this.#state = state;
      this.#publish(changes);
    }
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
    return this.sources.flatMap(({ watch, describe }) =>
      Array.from(watch.observed(), (object): ResourceChange => ({ type: 'ADDED', resource: describe(object) })),
    );
  }

  #leave(feed: Feed<ChangeBatch>, member: { tenant: string }): void {
    this.#feeds.delete(feed);
    this.#members.delete(member);
    if (this.#members.size > 0) return;
    this.lastTenant = member.tenant;
    this.#openings.clear();
    this.onChange();
  }
}
