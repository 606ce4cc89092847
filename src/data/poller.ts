import { isDeepStrictEqual } from 'node:util';
import { coalesced } from '../lib/coalesce.ts';
import { failedWith, reasonOf } from '../lib/errors.ts';
import type { Dependencies, ReadMode } from './dependencies.ts';

/**
 * Reads values that cannot be watched, such as a registry's tags. While any work depends on one, it is loaded once in
 * each interval for all of them, and they are invalidated only if it differs.
 */
export class Poller<T> {
  readonly #values = new Map<string, PolledValue<T>>();

  constructor(private readonly intervalMs: number) {}

  /** `key` must name all that `load` depends on. `load` is told whether it is the timer that asks. */
  read(key: string, { dependencies, allowsStale }: ReadMode, load: (isPoll: boolean) => Promise<T>): Promise<T> {
    if (!dependencies) return load(false);
    const value = this.#values.get(key) ?? new PolledValue(load, this.intervalMs);
    this.#values.set(key, value);
    dependencies.join(value.dependents, () => {
      if (value.dependents.size > 0) return;
      value.stop();
      this.#values.delete(key);
    });
    return value.read(dependencies, allowsStale);
  }
}

class PolledValue<T> {
  readonly dependents = new Set<Dependencies>();
  readonly #timer: NodeJS.Timeout;
  /** Whether a reader is waiting for the next load. */
  #isAwaited = false;
  #outcome: PromiseSettledResult<T> | undefined;
  #lastGood: PromiseFulfilledResult<T> | undefined;

  constructor(
    private readonly load: (isPoll: boolean) => Promise<T>,
    intervalMs: number,
  ) {
    this.#timer = setTimeout(() => void this.#poll(), intervalMs).unref();
  }

  async read({ options }: Dependencies, allowsStale = false): Promise<T> {
    let outcome = options.isRepeat ? this.#outcome : undefined;
    this.#isAwaited ||= !outcome;
    outcome ??= await this.#reload();
    if (outcome.status === 'fulfilled') return outcome.value;
    if (allowsStale && this.#lastGood && failedWith(outcome.reason, 'UNAVAILABLE')) return this.#lastGood.value;
    throw outcome.reason;
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  async #poll(): Promise<void> {
    const [first] = this.dependents;
    await first?.options.nextTurn?.();
    await this.#reload();
    if (this.dependents.size > 0) this.#timer.refresh();
  }

  readonly #reload = coalesced(async () => {
    const isPoll = !this.#isAwaited;
    this.#isAwaited = false;
    const [outcome] = await Promise.allSettled([this.load(isPoll)]);
    const before = this.#outcome;
    this.#outcome = outcome;
    if (outcome.status === 'fulfilled') this.#lastGood = outcome;
    if (before && !isDeepStrictEqual(shown(before), shown(outcome))) {
      for (const dependent of this.dependents) dependent.invalidate();
    }
    return outcome;
  });
}

function shown<T>(outcome: PromiseSettledResult<T>) {
  return outcome.status === 'fulfilled' ? outcome : reasonOf(outcome.reason);
}
