import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { CachedPromise } from '../../src/lib/cached-promise.ts';
import { retry } from '../../src/lib/retry.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Runs `retry` on work that always fails, a second apart, and gives the message of the error that ends it. */
async function lastError(options: Partial<Parameters<typeof retry>[1]>): Promise<string> {
  let attempts = 0;
  const work = () => Promise.reject(new Error(`attempt ${++attempts}`));
  const ended = retry(work, { when: () => true, pauseMs: () => 1000, ...options }).catch(({ message }) => message);
  await vi.advanceTimersByTimeAsync(60_000);
  return ended;
}

test('a retry ends with the last error: when that is final, or the attempts or the time are used up', async () => {
  expect(await lastError({ when: (error) => String(error) !== 'Error: attempt 2' })).toBe('attempt 2');
  expect(await lastError({ maxAttempts: 3 })).toBe('attempt 3');
  expect(await lastError({ maxMs: 3500 })).toBe('attempt 5');
});

test('an abort cuts the pause short, and never drops a result', async () => {
  const controller = new AbortController();
  const work = vi.fn().mockRejectedValueOnce(new Error('once')).mockResolvedValue('written');
  const result = retry(work, { when: () => true, signal: controller.signal, pauseMs: () => 60_000 });
  await vi.advanceTimersByTimeAsync(1);
  controller.abort();
  expect(await result).toBe('written');
});

test('a cached promise shares a load, and keeps neither a failure nor one that began too early', async () => {
  const cache = new CachedPromise<string>(60_000);
  const load = vi
    .fn()
    .mockRejectedValueOnce(new Error('down'))
    .mockResolvedValueOnce('first')
    .mockResolvedValue('second');
  await expect(Promise.all([cache.get(load), cache.get(load)])).rejects.toThrow('down');
  expect([await cache.get(load), await cache.get(load)]).toEqual(['first', 'first']);
  expect(await cache.get(load, performance.now() + 1)).toBe('second');
  expect(load).toHaveBeenCalledTimes(3);
});
