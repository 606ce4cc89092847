/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Wakeup().wait(signal, ms);
}

/** Whether `work` ends within `ms`, however it does. */
export async function endsWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  const ended = new AbortController();
  const end = () => ended.abort();
  work.then(end, end);
  await sleep(ms, ended.signal);
  return ended.signal.aborted;
}

/** A condition variable: whoever changes something calls `wake`, and waiters look again. */
export class Wakeup {
  readonly #waiters = new Set<() => void>();

  wake(): void {
    for (const waiter of this.#waiters) waiter();
  }

  /** Resolves at the next `wake`, when `signal` aborts, or after `ms`, whichever is first. */
  wait(signal?: AbortSignal, ms?: number): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const done = () => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', done);
        this.#waiters.delete(done);
        resolve();
      };
      const timer = ms === undefined ? undefined : setTimeout(done, ms);
      signal?.addEventListener('abort', done);
      this.#waiters.add(done);
    });
  }

  /** Waits until `condition` holds, `signal` aborts or `ms` have passed, and says whether it holds. */
  async until(condition: () => boolean, signal?: AbortSignal, ms?: number): Promise<boolean> {
    const deadline = ms === undefined ? undefined : Date.now() + ms;
    while (!condition()) {
      const left = deadline === undefined ? undefined : deadline - Date.now();
      if (signal?.aborted || (left !== undefined && left <= 0)) return false;
      await this.wait(signal, left);
    }
    return true;
  }
}
