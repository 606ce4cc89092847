import { expect, test } from 'vitest';
import { parseQuantity } from '../../src/kube/quantity.ts';

test('a quantity is read in each of its notations', () => {
  const read = ['1.5Gi', '1536Mi', '2G', '2k', '100m', '1e3', '1E', '.5', 7].map(parseQuantity);
  expect(read.map((nanos) => Number(nanos) / 1e9)).toEqual([
    1.5 * 2 ** 30,
    1.5 * 2 ** 30,
    2e9,
    2000,
    0.1,
    1000,
    1e18,
    0.5,
    7,
  ]);
  expect(['0.1n', '-0.1n', '9Ei'].map(parseQuantity)).toEqual([1n, -1n, (2n ** 63n - 1n) * 10n ** 9n]);
});

test('anything else is no quantity', () => {
  expect(['', '1GB', '1 Gi', '1K', 'Gi', undefined].map(parseQuantity)).toEqual(Array(6).fill(undefined));
});
