/** A generator whose `return()` takes effect at once: it aborts `signal`, where a plain one waits for the next yield. */
export function abortable<T>(generate: (signal: AbortSignal) => AsyncGenerator<T>): AsyncIterableIterator<T> {
  const returned = new AbortController();
  const generator = generate(returned.signal);
  const iterator: AsyncIterableIterator<T> = {
    next: () => generator.next(),
    return() {
      returned.abort();
      return generator.return(undefined);
    },
    [Symbol.asyncIterator]: () => iterator,
  };
  return iterator;
}

/**
 * Runs `work` with a controller that aborts when `parent` does, and when the work is over. `AbortSignal.any` would
 * leave something behind on a long-lived parent each time.
 */
export async function withChildSignal<T>(
  parent: AbortSignal,
  work: (child: AbortController) => Promise<T>,
): Promise<T> {
  const child = new AbortController();
  const follow = () => child.abort(parent.reason);
  if (parent.aborted) follow();
  parent.addEventListener('abort', follow);
  try {
    return await work(child);
  } finally {
    parent.removeEventListener('abort', follow);
    child.abort();
  }
}
