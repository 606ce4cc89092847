import type { Writable } from 'node:stream';
import { Wakeup } from '../../lib/wait.ts';

/** A client counts as dead after this many heartbeats in a row without a sign of life. */
const MISSED_HEARTBEATS = 3;

/** Watches the client of a long-lived connection: whether it keeps up, and whether it is still there. */
export class Heartbeat {
  readonly #drained = new Wakeup();
  #missed = 0;

  /** `beat` sends a heartbeat. The stream is destroyed if neither `markAlive` nor a drain follows in time. */
  constructor(
    private readonly stream: Writable,
    heartbeatMs: number,
    beat: () => void,
  ) {
    if (stream.destroyed) return;
    const timer = setInterval(() => (this.#missed++ < MISSED_HEARTBEATS ? beat() : stream.destroy()), heartbeatMs);
    stream.on('drain', () => {
      this.markAlive();
      this.#drained.wake();
    });
    stream.on('close', () => {
      clearInterval(timer);
      this.#drained.wake();
    });
  }

  markAlive(): void {
    this.#missed = 0;
  }

  /** Undefined while the client keeps up. Otherwise resolves once it has caught up or gone, or `signal` aborts. */
  backpressure(signal?: AbortSignal): Promise<unknown> | undefined {
    if (!this.stream.writableNeedDrain) return undefined;
    return this.#drained.wait(signal);
  }
}
