import { Mutex } from 'async-mutex';

/**
 * Wraps a reload so that runs never overlap, and so that each call resolves only after a run that began after it.
 * Calls that arrive during a run share the next one.
 */
export function coalesced(run: () => Promise<void>): () => Promise<void> {
  const mutex = new Mutex();
  let next: Promise<void> | undefined;
  return () => {
    next ??= mutex.runExclusive(() => {
      next = undefined;
      return run();
    });

    return next;
  };
}
