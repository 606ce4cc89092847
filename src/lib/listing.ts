import { Failure, invalid } from './errors.ts';
/** An ordered collection that can be read from any key on: what every connection pages through. */
export interface Listing<T> {
  /** Up to `limit` items in order, starting after the one whose key is `after`. */
  read(after: string | undefined, limit: number): T[] | Promise<T[]>;
  sortKeyOf(item: T): string;
  count(): number | Promise<number>;
}

export const PAGE_SIZE = { default: 100, max: 10_000 };

/** The size that `argument` asks of a page. */
export function pageSize(asked: number | null | undefined, argument: string): number {
  const size = asked ?? PAGE_SIZE.default;
  if (size < 0) throw invalid(argument, 'it cannot be negative');
  if (size > PAGE_SIZE.max) throw new Failure('LIMIT_EXCEEDED', `a page has at most ${PAGE_SIZE.max} items`);
  return size;
}

export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** A listing of items that are already in memory, ordered by key. */
export function listingOf<T>(items: Iterable<T>, sortKeyOf: (item: T) => string): Listing<T> {
  const sorted = Array.from(items, (item) => ({ item, key: sortKeyOf(item) })).sort((a, b) =>
    compareText(a.key, b.key),
  );
  return {
    sortKeyOf,
    count: () => sorted.length,
    read: (after, limit) =>
      (after === undefined ? sorted : sorted.filter(({ key }) => key > after)).slice(0, limit).map(({ item }) => item),
  };
}
