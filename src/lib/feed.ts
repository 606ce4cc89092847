/** What a feed does with batches once its reader has fallen behind. */
export interface Overflow<T> {
  /** Takes in one more batch. What it keeps must not grow with the number of batches. */
  add(batch: T): void;
  /** The batches that stand in for all that were added. Called once, when the reader has caught up. */
  drain(): Iterable<T>;
}

/** How a feed without an overflow ends when its reader falls behind. All that came before it has been delivered. */
export class Overrun extends Error {}

interface FeedOptions<T> {
  /** Delivered before anything that is pushed. */
  first?: Iterable<T>;
  overflow?: () => Overflow<T>;
  /** How many batches are queued before they overflow. */
  limit?: number;
  /** Called when the reader asks for a batch, for a source that waits while its feeds are full. */
  onRead?: () => void;
  /** Called once, as soon as the feed takes no more batches. */
  onEnd: () => void;
}

const QUEUE_LIMIT = 16;
const DONE = { done: true, value: undefined } as const;

/**
 * One subscriber's bounded iterator over batches. It only queues them, so all subscribers that keep up see the very
 * same batch objects, which is what lets the server execute and serialise each one once.
 */
export class Feed<T> implements AsyncIterableIterator<T> {
  readonly #options: Omit<FeedOptions<T>, 'first'>;
  #first: Iterator<T> | undefined;
  #queue: T[] = [];
  #overflow: Overflow<T> | undefined;
  #reader: ((result: IteratorResult<T> | Promise<IteratorResult<T>>) => void) | undefined;
  #ending: { error?: Error } | undefined;

  constructor({ first, ...options }: FeedOptions<T>) {
    this.#first = first?.[Symbol.iterator]();
    this.#options = options;
  }

  /** Whether the next batch would overflow. */
  get full(): boolean {
    return this.#overflow !== undefined || this.#queue.length >= (this.#options.limit ?? QUEUE_LIMIT);
  }

  push(batch: T): void {
    if (this.#ending) return;
    if (this.#reader) this.#answer({ done: false, value: batch });
    else if (!this.full) this.#queue.push(batch);
    else if (!this.#options.overflow) this.end(new Overrun());
    else {
      this.#overflow ??= this.#options.overflow();
      this.#overflow.add(batch);
    }
  }

  /** Completes the feed, or fails it with `error`, after the reader has had what is queued. */
  end(error?: Error): void {
    if (this.#ending) return;
    this.#ending = { error };
    this.#options.onEnd();
    if (this.#reader) this.#answer(this.next());
  }

  next(): Promise<IteratorResult<T>> {
    const value = this.#take();
    this.#options.onRead?.();
    if (value !== undefined) return Promise.resolve({ done: false, value });
    if (!this.#ending) {
      return new Promise((resolve) => {
        this.#reader = resolve;
      });
    }
    const { error } = this.#ending;
    this.#ending = {};
    return error ? Promise.reject(error) : Promise.resolve(DONE);
  }

  /** Unsubscribes, and wakes a pending `next()` at once. */
  return(): Promise<IteratorResult<T>> {
    this.#first = this.#overflow = undefined;
    this.#queue = [];
    this.end();
    this.#ending = {};
    return Promise.resolve(DONE);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  #take(): T | undefined {
    const first = this.#first?.next();
    if (first && !first.done) return first.value;
    this.#first = undefined;
    if (this.#queue.length > 0 || !this.#overflow) return this.#queue.shift();
    this.#first = this.#overflow.drain()[Symbol.iterator]();
    this.#overflow = undefined;
    return this.#take();
  }

  #answer(result: IteratorResult<T> | Promise<IteratorResult<T>>): void {
    const reader = this.#reader;
    this.#reader = undefined;
    reader?.(result);
  }
}
