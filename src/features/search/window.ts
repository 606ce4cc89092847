import { invalid } from '../../lib/errors.ts';
import { pageSize } from '../../lib/listing.ts';
import type { Order, SortKey } from './order.ts';
import type { Row } from './row.ts';
import { merge, type SortedRows } from './sorted-rows.ts';

export interface Paging {
  first?: number;
  after?: string;
  last?: number;
  before?: string;
  offset?: number;
}

export interface WindowRows {
  rows: Row[];
  hasNextPage: boolean;
  hasPreviousPage: boolean;
  /** Whether a row that changes, and has these keys before and after, could alter the window. */
  isMovedBy(before: SortKey, after: SortKey): boolean;
}

/** The part of a search's rows that is asked for: from a cursor or an end, in one direction, up to another cursor. */
export class Window {
  readonly offset: number;
  readonly #size: number;
  readonly #isBackward: boolean;
  readonly #from: SortKey | undefined;
  readonly #until: SortKey | undefined;

  constructor(
    private readonly order: Order,
    { first, after, last, before, offset = 0 }: Paging,
  ) {
    if (first !== undefined && last !== undefined) throw invalid('last', 'give `first` or `last`, not both');
    this.#isBackward = last !== undefined || (first === undefined && !!before && !after);
    if (offset < 0) throw invalid('offset', 'it cannot be negative');
    if (offset > 0 && this.#isBackward)
      throw invalid('offset', 'it counts from the start or from `after`, so give `first`');
    this.offset = offset;
    this.#size = this.#isBackward ? pageSize(last, 'last') : pageSize(first, 'first');
    const [low, high] = [
      after ? order.keyIn(after, 'after') : undefined,
      before ? order.keyIn(before, 'before') : undefined,
    ];
    [this.#from, this.#until] = this.#isBackward ? [high, low] : [low, high];
  }

  read(lists: SortedRows[]): WindowRows {
    const [from, until, isBackward] = [this.#from, this.#until, this.#isBackward];
    const isPast = (a: SortKey, b: SortKey) => this.order.compare(a, b) * (isBackward ? -1 : 1) > 0;
    const rows: Row[] = [];
    let [skipped, next]: [number, Row?] = [0];
    for (const row of merge(lists, this.order, from, isBackward)) {
      if (skipped < this.offset) skipped++;
      else if (rows.length < this.#size && (!until || isPast(until, row.key))) rows.push(row);
      else {
        next = row;
        break;
      }
    }
    const hasBehind = skipped > 0 || (from !== undefined && lists.some((list) => list.hasBehind(from, isBackward)));
    const [hasPreviousPage, hasNextPage] = isBackward
      ? [next !== undefined, hasBehind]
      : [hasBehind, next !== undefined];
    const isMovedBy = (...keys: SortKey[]) =>
      !keys.every((key) => next && isPast(key, next.key)) && !keys.every((key) => from && !isPast(key, from));
    return { rows: isBackward ? rows.reverse() : rows, hasNextPage, hasPreviousPage, isMovedBy };
  }
}
