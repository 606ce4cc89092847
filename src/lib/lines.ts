const NEWLINE = 0x0a;

/**
 * Cuts a byte stream into lines. Bytes are decoded only once their line is whole, so a character that is split
 * between chunks stays whole. Of a line that spans chunks, only the first `maxBytes` are kept.
 */
export class LineSplitter {
  #parts: Buffer[] = [];
  #bytes = 0;

  constructor(private readonly maxBytes = Number.POSITIVE_INFINITY) {}

  push(chunk: Buffer): string[] {
    const first = chunk.indexOf(NEWLINE);
    if (first === -1) {
      this.#hold(chunk);
      return [];
    }
    const last = chunk.lastIndexOf(NEWLINE);
    this.#hold(chunk.subarray(0, first));
    const lines = last > first ? chunk.toString('utf8', first + 1, last).split('\n') : [];
    lines.unshift(this.rest());
    this.#hold(chunk.subarray(last + 1));
    return lines;
  }

  /** Takes what came after the last newline. */
  rest(): string {
    const text = Buffer.concat(this.#parts).toString();
    this.#parts = [];
    this.#bytes = 0;
    return text;
  }

  #hold(bytes: Buffer): void {
    const kept = bytes.subarray(0, this.maxBytes - this.#bytes);
    if (kept.length === 0) return;
    this.#parts.push(kept);
    this.#bytes += kept.length;
  }
}
