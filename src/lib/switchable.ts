const DONE = { done: true, value: undefined } as const;

/** A stream whose source can be replaced, or cut off with an error. A source's `return` must end its pending `next`. */
export class Switchable<T> implements AsyncIterableIterator<T> {
  #failure: unknown;

  /** `onEnd` is called when the stream has ended, however it does, and maybe more than once. */
  constructor(
    private source: AsyncIterator<T>,
    private readonly onEnd: () => void,
  ) {}

  /** What the old source has not yet given is dropped. */
  switchTo(source: AsyncIterator<T>): void {
    const old = this.source;
    this.source = source;
    void old.return?.();
  }

  fail(failure: unknown): void {
    this.#failure ??= failure;
    void this.return();
  }

  async next(): Promise<IteratorResult<T>> {
    for (;;) {
      const { source } = this;
      const [outcome] = await Promise.allSettled([this.#failure ? DONE : source.next()]);
      if (this.#failure) throw this.#failure;
      if (source !== this.source) continue;
      if (outcome.status === 'rejected' || outcome.value.done) this.onEnd();
      if (outcome.status === 'rejected') throw outcome.reason;
      return outcome.value;
    }
  }

  async return(): Promise<IteratorResult<T>> {
    this.onEnd();
    await this.source.return?.();
    return DONE;
  }

  [Symbol.asyncIterator](): this {
    return this;
  }
}
