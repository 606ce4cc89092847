import btree from 'sorted-btree';
import type { HealthState } from '../workloads/health-state.ts';
import type { Order, SortKey } from './order.ts';
import type { Row } from './row.ts';

const BTree = btree.default;

/** Rows in their order, with their counts by health. */
export class SortedRows {
  readonly counts = new Map<HealthState | undefined, number>();
  readonly #tree: InstanceType<typeof BTree<SortKey, Row>>;

  constructor(private readonly order: Order) {
    this.#tree = new BTree(undefined, order.compare);
  }

  replace(before: Row | undefined, row: Row | undefined): void {
    if (before) {
      this.#tree.delete(before.key);
      this.counts.set(before.health, (this.counts.get(before.health) ?? 0) - 1);
    }
    if (row) {
      this.#tree.set(row.key, row);
      this.counts.set(row.health, (this.counts.get(row.health) ?? 0) + 1);
    }
  }

  /** The rows that follow `key`, or that come before it, nearest first. They must not change meanwhile. */
  *beyond(key: SortKey | undefined, isBackward: boolean): Generator<Row> {
    for (const [each, row] of isBackward ? this.#tree.entriesReversed(key) : this.#tree.entries(key)) {
      if (!key || this.order.compare(each, key) !== 0) yield row;
    }
  }

  /** Whether any row is at `key`, or on the side of it that `beyond` leaves out. */
  hasBehind(key: SortKey, isBackward: boolean): boolean {
    const end = isBackward ? this.#tree.maxKey() : this.#tree.minKey();
    return end !== undefined && this.order.compare(end, key) * (isBackward ? -1 : 1) <= 0;
  }
}

/** The rows of several lists beyond a key, as one list. */
export function* merge(
  lists: SortedRows[],
  order: Order,
  from: SortKey | undefined,
  isBackward: boolean,
): Generator<Row> {
  const heads = new BTree<SortKey, [Row, Iterator<Row>]>(undefined, order.compare);
  const advance = (rest: Iterator<Row>) => {
    const next = rest.next();
    if (!next.done) heads.set(next.value.key, [next.value, rest]);
  };
  for (const list of lists) advance(list.beyond(from, isBackward));
  for (;;) {
    const key = isBackward ? heads.maxKey() : heads.minKey();
    const head = key && heads.get(key);
    if (!head) return;
    heads.delete(key);
    yield head[0];
    advance(head[1]);
  }
}
