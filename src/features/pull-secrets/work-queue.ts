import { Failure } from '../../lib/errors.ts';
import { backoff } from '../../lib/retry.ts';
import type { LeaderTerm } from '../clusters/leader-term.ts';

const CONCURRENCY = 32;

/** Works on each key that is added: several at once, never twice at once on one, and again with backoff if it fails. */
export class WorkQueue {
  readonly #waiting = new Set<string>();
  readonly #running = new Set<string>();
  /** Those that have not been tried since they were added. */
  readonly #untried = new Set<string>();
  readonly #failures = new Map<string, { reason: string; attempt: number; timer: NodeJS.Timeout }>();

  constructor(
    private readonly term: Pick<LeaderTerm, 'isLeader' | 'log'>,
    private readonly work: (key: string) => Promise<void>,
    private readonly onDone = (_key: string) => {},
  ) {}

  /** Whether every key has been tried since it was added. Retries may remain. */
  get isSettled(): boolean {
    return this.#untried.size === 0;
  }

  /** Each key whose last try failed, and why. */
  get failures(): [string, string][] {
    return [...this.#failures].map(([key, { reason }]) => [key, reason]);
  }

  hasTried(key: string): boolean {
    return !this.#untried.has(key);
  }

  add(key: string): void {
    this.#untried.add(key);
    this.#enqueue(key);
  }

  #enqueue(key: string): void {
    this.#waiting.add(key);
    // Not synchronously: a mirror reports a change in the middle of applying a batch.
    queueMicrotask(() => this.#pump());
  }

  #pump(): void {
    for (const key of this.#waiting) {
      if (this.#running.size >= CONCURRENCY || !this.term.isLeader()) return;
      if (!this.#running.has(key)) void this.#run(key);
    }
  }

  async #run(key: string): Promise<void> {
    this.#waiting.delete(key);
    this.#running.add(key);
    const before = this.#failures.get(key);
    clearTimeout(before?.timer);
    try {
      await this.work(key);
      this.#failures.delete(key);
    } catch (err) {
      if (!before && this.term.isLeader()) this.term.log.warn({ err, key }, 'could not keep a pull secret up to date');
      const attempt = before ? before.attempt + 1 : 0;
      const reason = err instanceof Failure ? err.message : "an internal error, which is in the gateway's log";
      const timer = setTimeout(() => this.#enqueue(key), retryDelay(attempt)).unref();
      this.#failures.set(key, { reason, attempt, timer });
    }
    this.#running.delete(key);
    if (!this.#waiting.has(key)) this.#untried.delete(key);
    this.onDone(key);
    this.#pump();
  }
}

/** The pause before a retry. It grows to about half a minute, since a thousand namespaces may be failing at once. */
export function retryDelay(attempt: number): number {
  return backoff(attempt) * Math.min(Math.max(attempt - 4, 1), 4);
}
