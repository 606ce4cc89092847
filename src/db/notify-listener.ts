import { Wakeup } from '../lib/wait.ts';

/** A notification can be lost on a dead connection, so subscribers are also woken this often. */
const POLL_MS = 5000;

/** Passes one NOTIFY channel's notifications on to the subscribers of the row that each one names. */
export class NotifyListener {
  readonly #subscribers = new Map<string, Set<() => void>>();

  /** For `Database.listen`. Without an id, any row may have changed. */
  readonly onNotify = async (id?: string): Promise<void> => {
    for (const subscribers of id ? [this.#subscribers.get(id) ?? []] : this.#subscribers.values()) {
      for (const subscriber of subscribers) subscriber();
    }
  };

  /** Yields at once, and then whenever the row may have changed since the last yield, until `signal` aborts. */
  async *wakeups(id: string, signal: AbortSignal, everyMs = POLL_MS): AsyncGenerator<void> {
    const wakeup = new Wakeup();
    let heard = false;
    const subscriber = () => {
      heard = true;
      wakeup.wake();
    };
    const subscribers = this.#subscribers.get(id) ?? new Set();
    this.#subscribers.set(id, subscribers.add(subscriber));
    try {
      while (!signal.aborted) {
        heard = false;
        yield;
        await wakeup.until(() => heard, signal, everyMs);
      }
    } finally {
      subscribers.delete(subscriber);
      if (subscribers.size === 0) this.#subscribers.delete(id);
    }
  }
}
