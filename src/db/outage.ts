import { systemCode } from '../lib/errors.ts';
import { backoff, retry } from '../lib/retry.ts';

/** The network's codes, the driver's, and PostgreSQL's own for a lost, refused or read-only connection. */
const OUTAGE =
  /^(ECONN\w+|ENOENT|ENOTFOUND|EAI_AGAIN|E\w+UNREACH|EPIPE|ETIMEDOUT|CONNECT\w+|\w+_TIMEOUT|57P0\d|57014|08\w{3}|53300|25006)$/;

/** Whether an error says that the database is out of reach, rather than that a statement is wrong. */
export function isDatabaseOutage(error: unknown): boolean {
  return OUTAGE.test(systemCode(error) ?? '');
}

/** Repeats `work`, which must be safe to repeat, while the database is out of reach and `signal` has not aborted. */
export function retryDatabaseOutages<T>(signal: AbortSignal, work: () => Promise<T>) {
  const when = (error: unknown) => isDatabaseOutage(error) && !signal.aborted;
  return retry(work, { when, signal, pauseMs: (attempt) => backoff(Math.min(attempt, 2)) });
}
