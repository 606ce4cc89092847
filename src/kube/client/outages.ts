import { failedWith } from '../../lib/errors.ts';
import { retry } from '../../lib/retry.ts';
import { AggregatedApiDown, ApiError } from './api-error.ts';

const OUTAGE_MS = 60_000;

/** Repeats `work`, which must be safe to repeat, for up to a minute while the cluster is out of reach. */
export function retryClusterOutages<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  const attempt = () => {
    signal.throwIfAborted();
    return work();
  };
  return retry(attempt, { when: isClusterOutage, signal, maxMs: OUTAGE_MS });
}

/** A 500 is also how the API server refuses an object that does not fit its schema. */
export function isClusterOutage(error: unknown): boolean {
  if (error instanceof ApiError) return error.status === 429 || error.status > 500;
  return !(error instanceof AggregatedApiDown) && failedWith(error, 'UNAVAILABLE');
}
