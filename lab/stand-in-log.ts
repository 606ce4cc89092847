import { Wakeup } from '../src/lib/wait.ts';

export interface WriteOptions {
  /** RFC 3339, to the nanosecond, for every line of this write. By default each line gets a later time than the last. */
  time?: string;
  /** False leaves the last line open: the next write goes on with it, and readers see no second timestamp. */
  terminated?: boolean;
}

export interface LogQuery {
  follow: boolean;
  timestamps: boolean;
  sinceMs?: number;
  tailLines?: number;
  limitBytes?: number;
}

/** Records of one millisecond, rendered both ways when written, so that serving them costs nothing per line. */
interface Block {
  ms: number;
  records: number;
  plain: Buffer;
  stamped: Buffer;
  /** The block is a single record whose line goes on in the next block. */
  partial: boolean;
}

/** containerd stores a longer line as several records. */
const MAX_RECORD_BYTES = 16_384;
const BLOCK_BYTES = 65_536;
const STAMP_BYTES = '2026-01-01T00:00:00.000000000Z '.length;
const NANOS_PER_MS = 1_000_000;
const NEWLINE = 10;

/** The log of one run of a container, read as the kubelet reads it. */
export class StandInLog {
  readonly #blocks: Block[] = [];
  readonly #changed = new Wakeup();
  /** The first block since the last rotation. */
  #currentFile = 0;
  #clock = { ms: 0, nanos: 0 };
  #ended = false;

  write(text: string | Buffer | string[], { time, terminated = true }: WriteOptions = {}): void {
    if (Array.isArray(text) && text.length === 0) return;
    // As latin1 a character is a byte, so that invalid UTF-8 survives and a record can end inside a character.
    const lines = Buffer.from(Array.isArray(text) ? text.join('\n') : text)
      .toString('latin1')
      .split('\n');
    const endsInNewline = !Array.isArray(text) && lines.length > 1 && lines.at(-1) === '';
    if (endsInNewline) lines.pop();
    const open = terminated || endsInNewline ? undefined : lines.pop();
    const stated = time === undefined ? undefined : parseTime(time);

    let batch: string[] = [];
    let size = 0;
    const flush = () => {
      if (batch.length > 0) this.#append(batch, false, stated);
      batch = [];
      size = 0;
    };
    const shorten = (line: string) => {
      let rest = line;
      for (; rest.length > MAX_RECORD_BYTES; rest = rest.slice(MAX_RECORD_BYTES)) {
        flush();
        this.#append([rest.slice(0, MAX_RECORD_BYTES)], true, stated);
      }
      return rest;
    };
    for (const line of lines) {
      const last = shorten(line);
      batch.push(last);
      size += last.length + 1;
      if (size >= BLOCK_BYTES) flush();
    }
    flush();
    if (open) this.#append([shorten(open)], true, stated);
    this.#changed.wake();
  }

  rotate(): void {
    this.#currentFile = this.#blocks.length;
  }

  /** The container has stopped: followers finish once they have read everything. */
  end(): void {
    this.#ended = true;
    this.#changed.wake();
  }

  /** The tail is taken first, then `sinceMs` filters it, then `limitBytes` cuts it, timestamps included. */
  async *read(query: LogQuery, signal: AbortSignal): AsyncGenerator<Buffer> {
    let { index, skip } = this.#tail(query.tailLines);
    const end = query.follow ? Number.POSITIVE_INFINITY : this.#blocks.length;
    let remaining = query.limitBytes ?? Number.POSITIVE_INFINITY;
    let midLine = false;
    while (index < end && remaining > 0 && !signal.aborted) {
      const block = this.#blocks[index];
      if (!block) {
        if (this.#ended) return;
        await this.#changed.wait(signal);
        continue;
      }
      if (query.sinceMs === undefined || block.ms >= query.sinceMs) {
        const bytes = query.timestamps ? block.stamped : block.plain;
        const start = offsetOfLine(bytes, skip) + (query.timestamps && midLine ? STAMP_BYTES : 0);
        const piece = bytes.subarray(start, Math.min(bytes.length, start + remaining));
        remaining -= piece.length;
        yield piece;
      }
      midLine = block.partial;
      skip = 0;
      index++;
    }
  }

  /** The kubelet counts records, so a tail can begin in the middle of a long line. */
  #tail(records: number | undefined): { index: number; skip: number } {
    if (records === undefined) return { index: this.#currentFile, skip: 0 };
    let index = this.#blocks.length;
    let found = 0;
    while (found < records && index > this.#currentFile) found += this.#blocks[--index]?.records ?? 0;
    return { index, skip: Math.max(0, found - records) };
  }

  #append(records: string[], partial: boolean, stated: Instant | undefined): void {
    const { ms, nanos } = stated ?? this.#tick(records.length);
    const prefix = new Date(ms).toISOString().slice(0, -1);
    const stamped = records.map(
      (record, at) => `${prefix}${String(stated ? nanos : nanos + at).padStart(6, '0')}Z ${record}`,
    );
    const render = (lines: string[]) => Buffer.from(lines.join('\n') + (partial ? '' : '\n'), 'latin1');
    this.#blocks.push({ ms, records: records.length, plain: render(records), stamped: render(stamped), partial });
  }

  /** Takes `count` consecutive nanoseconds, all within one millisecond and later than any taken before. */
  #tick(count: number): Instant {
    const earliest = this.#clock.ms + (this.#clock.nanos + count > NANOS_PER_MS ? 1 : 0);
    const ms = Math.max(Date.now(), earliest);
    const nanos = ms === this.#clock.ms ? this.#clock.nanos : 0;
    this.#clock = { ms, nanos: nanos + count };
    return { ms, nanos };
  }
}

interface Instant {
  ms: number;
  /** Past that millisecond. */
  nanos: number;
}

function parseTime(time: string): Instant {
  const [, seconds, fraction = '', zone] = /^(.{19})(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)$/.exec(time) ?? [];
  const digits = fraction.padEnd(9, '0');
  const ms = Date.parse(`${seconds}.${digits.slice(0, 3)}${zone}`);
  if (Number.isNaN(ms)) throw new Error(`${time} is not an RFC 3339 time`);
  return { ms, nanos: Number(digits.slice(3)) };
}

function offsetOfLine(bytes: Buffer, line: number): number {
  let offset = 0;
  for (let passed = 0; passed < line; passed++) offset = bytes.indexOf(NEWLINE, offset) + 1;
  return offset;
}
