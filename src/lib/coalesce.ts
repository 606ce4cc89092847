import { Mutex } from 'async-mutex';

/**
 * Wraps a reload so that runs never overlap, and so that each call resolves only after a run that began after it.
 * Calls that arrive during a run share the next one.
 */
export function coalesced<T>(run: () => Promise<T>): () => Promise<T> {
  const mutex = new Mutex();
  let next: Promise<T> | undefined;
  return () => {
    next ??= mutex.runExclusive(() => {
      next = undefined;
      return run();
    });

    return next;
  };
}
