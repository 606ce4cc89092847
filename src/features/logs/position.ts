import { crc32 } from 'node:zlib';
import type { LogLine } from '../../kube/streams/pod-log.ts';

/**
 * How far one container's log has been read. The kubelet can start a response only at a whole second, many lines can
 * share a timestamp, and stdout and stderr can be out of order by a little. So a position is an anchor, the first line
 * that had the latest timestamp so far, and a count of lines from there in the order of the file.
 */
export interface Position {
  /** The container's restart count. */
  run: number;
  /** The anchor's time. Without an anchor, reading starts at the first line that is later; '' is before them all. */
  time: string;
  anchor?: { checksum: number; linesRead: number };
  /** `tail`: the start is yet to be found, by counting back from the end. `ended`: the run has been read in full. */
  stage: 'tail' | 'reading' | 'ended';
}

/** An instant as a line's time. `nanos` are the digits after the milliseconds. */
export function timeAt(ms: number, nanos = '000000'): string {
  return `${new Date(ms).toISOString().slice(0, 23)}${nanos}Z`;
}

/** The position just before `line`, or with `linesRead` 1 just after it. */
export function anchoredAt(run: number, line: LogLine, linesRead: number): Position {
  return { run, time: line.time, anchor: { checksum: crc32(line.text), linesRead }, stage: 'reading' };
}

/** Goes on in `run` with whatever is later than all that has been read. */
export function unanchored({ time }: Position, run: number): Position {
  return { run, time, stage: 'reading' };
}

export function advance(position: Position, lines: readonly LogLine[]): Position {
  let { time } = position;
  let latest = -1;
  lines.forEach((line, index) => {
    if (line.time <= time) return;
    time = line.time;
    latest = index;
  });
  const line = lines[latest];
  if (line) return anchoredAt(position.run, line, lines.length - latest);
  const { anchor } = position;
  return { ...position, anchor: anchor && { ...anchor, linesRead: anchor.linesRead + lines.length } };
}

/** Where to ask the kubelet to start: a second early, for the lines after the anchor that are a little older. */
export function sinceTimeOf({ time }: Position): string | undefined {
  if (time < '1971') return undefined;
  return `${new Date(Date.parse(`${time.slice(0, 19)}Z`) - 1000).toISOString().slice(0, 19)}Z`;
}

/** Drops, from the start of one response, the lines that a position has already passed. */
export class Seeker {
  /** Set once the position has been found. */
  #toSkip: number | undefined;
  #sawEarlier = false;
  #overshot = false;

  constructor(private readonly position: Position) {}

  /** Whether the response began after the anchor: the log has been rotated, or is another run's. */
  get overshot(): boolean {
    return this.#overshot;
  }

  /** For a response that has ended: whether it had the position to go on from. */
  get found(): boolean {
    const { anchor } = this.position;
    return !anchor || this.#toSkip !== undefined || (anchor.linesRead === 0 && this.#sawEarlier);
  }

  unread(lines: LogLine[]): LogLine[] {
    if (this.#toSkip === 0) return lines;
    const start = this.#toSkip === undefined ? this.#seek(lines) : 0;
    if (this.#toSkip === undefined) return [];
    const skipped = Math.min(this.#toSkip, lines.length - start);
    this.#toSkip -= skipped;
    return lines.slice(start + skipped);
  }

  #seek(lines: LogLine[]): number {
    const { time, anchor } = this.position;
    for (const [index, line] of lines.entries()) {
      if (line.time < time) this.#sawEarlier = true;
      else if (line.time > time) {
        // A log that spans the anchor's time has lost nothing. The anchor was part of a long line, where a tail began.
        this.#overshot = anchor !== undefined && !this.#sawEarlier;
        if (!this.#overshot) this.#toSkip = 0;
        return index;
      } else if (crc32(line.text) === anchor?.checksum) {
        this.#toSkip = anchor.linesRead;
        return index;
      }
    }
    return lines.length;
  }
}
