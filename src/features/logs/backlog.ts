import type { LogLine } from '../../kube/streams/pod-log.ts';
import { compareText } from '../../lib/listing.ts';
import { type LogNotice, sizeOf } from './batch.ts';

const MAX_BYTES = 2_000_000;
/** Notices that describe a container's state, and hold until its next notice. */
const STANDING = new Set<LogNotice['code']>(['WAITING', 'ENDED', 'UNAVAILABLE', 'SKIPPED']);

/** What a subscriber who joins a running topic gets first: each container's last lines, and its state. */
export class Backlog {
  readonly #lines = new Map<string, LogLine[]>();
  readonly #notices = new Map<string, LogNotice>();
  #bytes = 0;
  #isTooLarge = false;

  constructor(private readonly tailLines = Number.POSITIVE_INFINITY) {}

  addLines(key: string, lines: LogLine[]): void {
    if (this.#isTooLarge) return;
    const kept = this.#lines.get(key) ?? [];
    this.#lines.set(key, kept);
    const last = this.#tail(lines);
    for (const line of last) kept.push(line);
    this.#bytes += sizeOf(last);
    if (this.#bytes > 2 * MAX_BYTES || kept.length > 2 * this.tailLines) this.#trim(key);
  }

  addNotice(key: string, notice: LogNotice): void {
    if (notice.code === 'RESTARTED') this.forget(key);
    if (STANDING.has(notice.code)) this.#notices.set(key, notice);
    else this.#notices.delete(key);
  }

  forget(key: string): void {
    this.#bytes -= sizeOf(this.#lines.get(key) ?? []);
    this.#lines.delete(key);
    this.#notices.delete(key);
  }

  /** Undefined once the lines have been too many to keep. */
  read(): { lines: LogLine[]; notices: LogNotice[] } | undefined {
    if (this.#isTooLarge) return undefined;
    const lines = [...this.#lines.values()].flatMap((each) => this.#tail(each));
    if (this.#lines.size > 1) lines.sort((a, b) => compareText(a.time, b.time));
    return { lines, notices: [...this.#notices.values()] };
  }

  #trim(grown: string): void {
    const crowded = this.#bytes > 2 * MAX_BYTES;
    for (const key of crowded ? this.#lines.keys() : [grown]) {
      const lines = this.#lines.get(key) ?? [];
      this.#bytes -= sizeOf(lines.splice(0, lines.length - this.#tail(lines).length));
    }
    this.#isTooLarge = crowded && this.#bytes > MAX_BYTES;
    if (this.#isTooLarge) this.#lines.clear();
  }

  #tail(lines: LogLine[]): LogLine[] {
    return lines.length > this.tailLines ? lines.slice(lines.length - this.tailLines) : lines;
  }
}
