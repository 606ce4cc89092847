import { sleep } from './wait.ts';

interface RetryOptions {
  /** Whether another attempt may help after this error. */
  when(error: unknown): boolean;
  /** Cuts a pause short. The next attempt is still made, so `when` or the work decides what an abort means. */
  signal?: AbortSignal;
  maxAttempts?: number;
  /** A failure after this long is final. */
  maxMs?: number;
  pauseMs?(attempt: number): number;
}

/** The pause before retry number `attempt` (from 0): doubling from a quarter second to 8 s, with jitter. */
export function backoff(attempt: number): number {
  return Math.min(250 * 2 ** attempt, 8000) * (0.5 + Math.random() / 2);
}

/**
 * Repeats `work` until it succeeds, and otherwise throws its last error. This is not p-retry, which drops the result
 * of an attempt during which the signal aborts: a cancelled run would then not report a write that it had made.
 */
export async function retry<T>(work: () => Promise<T>, options: RetryOptions): Promise<T> {
  const { when, signal, maxAttempts = Infinity, maxMs = Infinity, pauseMs = backoff } = options;
  const deadline = Date.now() + maxMs;
  for (let attempt = 0; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (!when(error) || attempt + 1 >= maxAttempts || Date.now() > deadline) throw error;
      await sleep(pauseMs(attempt), signal);
    }
  }
}
