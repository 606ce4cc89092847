const WINDOW_MS = 50;

/** Throttles a topic's batches: the first request after a quiet spell flushes at once, and later ones once a window. */
export class Throttle {
  #window: NodeJS.Timeout | undefined;
  #wanted = false;

  constructor(private readonly flush: () => void) {}

  request(): void {
    if (this.#wanted) return;
    this.#wanted = true;
    // Not synchronously, so that the events of one network read share a batch.
    if (!this.#window) setImmediate(this.#fire);
  }

  stop(): void {
    clearTimeout(this.#window);
    this.#wanted = false;
  }

  readonly #fire = (): void => {
    this.#window = this.#wanted ? setTimeout(this.#fire, WINDOW_MS) : undefined;
    if (!this.#wanted) return;
    this.#wanted = false;
    this.flush();
  };
}
