import { LRUCache } from 'lru-cache';

const KEY = 'only';

/** One value that is loaded on demand and kept for a time. Callers share a load, and a failed one is not kept. */
export class CachedPromise<T> {
  readonly #cache: LRUCache<string, { value: Promise<T>; startedAt: number }>;

  constructor(ttlMs: number) {
    this.#cache = new LRUCache({ max: 1, ttl: ttlMs, ttlResolution: 0 });
  }

  /** A load that began before `notBefore`, a time of `performance.now()`, is not used. */
  get(load: () => Promise<T>, notBefore = Number.NEGATIVE_INFINITY): Promise<T> {
    const kept = this.#cache.get(KEY);
    if (kept && kept.startedAt >= notBefore) return kept.value;
    const entry = { startedAt: performance.now(), value: load() };
    this.#cache.set(KEY, entry);
    entry.value.catch(() => this.#cache.peek(KEY) === entry && this.clear());
    return entry.value;
  }

  clear(): void {
    this.#cache.clear();
  }
}
