import { useLayoutEffect, useRef } from 'react';
import type { ResourceOrder, SearchRowFragment } from '../../operations.ts';
import { COLUMNS } from './columns.tsx';

const ROW_PIXELS = 36;
/** The window moves by this many rows at a time, so that most scrolling asks the gateway for nothing. */
const STEP_ROWS = 30;
export const WINDOW_ROWS = 4 * STEP_ROWS;

interface Props {
  /** When this changes, the table scrolls to its top. */
  view: string;
  /** The window, whose first row is number `offset` of `totalCount`. */
  rows: SearchRowFragment[];
  offset: number;
  totalCount: number;
  order: ResourceOrder;
  onOrder(order: ResourceOrder): void;
  /** Asks for the window that begins at this row. */
  onOffset(offset: number): void;
}

/** Draws only its window. Padding stands for the rows above and below, so that the scrollbar is that of all rows. */
export function Table({ view, rows, offset, totalCount, order, onOrder, onOffset }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change of `view` is the very event to act on.
  useLayoutEffect(() => void scroller.current?.scrollTo({ top: 0 }), [view]);
  const offsetAt = (top: number) => Math.max(0, Math.floor(top / ROW_PIXELS / STEP_ROWS) - 1) * STEP_ROWS;
  const above = Math.min(offset, totalCount);
  const direction = order.direction === 'DESC' ? 'descending' : 'ascending';
  return (
    <div
      className="scroller"
      ref={scroller}
      onScroll={({ currentTarget }) => onOffset(offsetAt(currentTarget.scrollTop))}
    >
      <table aria-rowcount={totalCount + 1}>
        <thead>
          <tr>
            {COLUMNS.map(({ field, title }) => {
              const isSorted = field === order.field;
              const next = isSorted && direction === 'ascending' ? 'DESC' : 'ASC';
              return (
                <th key={field} aria-sort={isSorted ? direction : undefined}>
                  <button type="button" onClick={() => onOrder({ field, direction: next })}>
                    {title}
                  </button>
                </th>
              );
            })}
          </tr>
        </thead>
        <tbody style={{ paddingTop: above * ROW_PIXELS, height: totalCount * ROW_PIXELS }}>
          {rows.map((row, index) => (
            <Row key={row.id} row={row} index={offset + index} />
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Row({ row, index }: { row: SearchRowFragment; index: number }) {
  return (
    <tr aria-rowindex={index + 2} style={{ height: ROW_PIXELS }}>
      {COLUMNS.map(({ field, cell }) => (
        <td key={field}>{cell(row)}</td>
      ))}
    </tr>
  );
}
