import type { LogLine } from '../../kube/streams/pod-log.ts';
import { compareText } from '../../lib/listing.ts';
import { sizeOf } from './batch.ts';

/** Keeps the latest of the lines that it is given in any order, up to a count and a size. */
export class LatestLines {
  /** How many it has been given. */
  count = 0;
  #lines: LogLine[] = [];
  #bytes = 0;
  /** The latest line that has been dropped. None before it is kept, so that the result has no gap. */
  #dropped: LogLine | undefined;

  constructor(
    private readonly maxLines: number,
    private readonly maxBytes: number,
  ) {}

  add(lines: LogLine[]): void {
    const dropped = this.#dropped;
    // A line's text is a slice of the chunk that it came in, and would keep all of that chunk in memory.
    const copies = structuredClone(dropped ? lines.filter((line) => inTimeOrder(line, dropped) >= 0) : lines);
    for (const line of copies) this.#lines.push(line);
    this.count += lines.length;
    this.#bytes += sizeOf(copies);
    if (this.#lines.length > 2 * this.maxLines || this.#bytes > 2 * this.maxBytes) this.read();
  }

  /** Oldest first. One container's lines with the same time stay in the order in which they were added. */
  read(): LogLine[] {
    const sorted = this.#lines.sort(inTimeOrder);
    let from = Math.max(sorted.length - this.maxLines, 0);
    this.#bytes = sizeOf(sorted.slice(from));
    for (; this.#bytes > this.maxBytes; from++) this.#bytes -= sizeOf(sorted.slice(from, from + 1));
    this.#dropped = sorted[from - 1] ?? this.#dropped;
    this.#lines = sorted.slice(from);
    return this.#lines;
  }
}

function inTimeOrder(a: LogLine, b: LogLine): number {
  return compareText(a.time, b.time) || compareText(a.pod, b.pod) || compareText(a.container, b.container);
}
