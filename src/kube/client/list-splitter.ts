import { Failure } from '../../lib/errors.ts';

/** Far above the 3 MB that an API server stores in one object. It bounds what a faulty server can make the gateway hold. */
export const MAX_DOCUMENT_BYTES = 64 * 2 ** 20;

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x22, 0x5c, 0x5b, 0x5d, 0x7b, 0x7d];

export function documentTooLarge(): Failure {
  return new Failure('UNAVAILABLE', `the cluster sent a document of more than ${MAX_DOCUMENT_BYTES} bytes`);
}

/**
 * Cuts the JSON of a Kubernetes list into its items as it arrives. Parsed whole, a page of 500 objects could take all of
 * the heap, or hold up the event loop for seconds. `items` is the only array at the top of a list.
 */
export class ListSplitter {
  readonly #envelope: Buffer[] = [];
  #item: Buffer[] = [];
  #heldBytes = 0;
  #depth = 0;
  #inString = false;
  #inItems = false;
  /** 1 if the last chunk ended in a backslash, so that this one begins with an escaped byte. */
  #skip = 0;

  /** The texts of the items that this chunk completes. */
  push(chunk: Buffer): string[] {
    const items: string[] = [];
    let [from, at, inString] = [0, this.#skip, this.#inString];
    for (; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === QUOTE) inString = !inString;
      else if (inString) at += byte === BACKSLASH ? 1 : 0;
      else if (byte === OPEN_OBJECT || byte === OPEN_LIST) {
        if (++this.#depth === 2 && byte === OPEN_LIST) {
          this.#envelope.push(chunk.subarray(from, at + 1));
          this.#inItems = true;
        } else if (this.#depth === 3 && this.#inItems) from = at;
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST) {
        if (--this.#depth === 2 && this.#inItems) items.push(this.#takeItem(chunk.subarray(from, at + 1)));
        else if (this.#depth === 1 && this.#inItems) [from, this.#inItems] = [at, false];
      }
    }
    [this.#skip, this.#inString] = [at - chunk.length, inString];
    if (!this.#inItems) this.#envelope.push(chunk.subarray(from));
    else if (this.#depth > 2) this.#item.push(chunk.subarray(from));
    this.#heldBytes = items.length > 0 ? 0 : this.#heldBytes + chunk.length;
    if (this.#heldBytes > MAX_DOCUMENT_BYTES) throw documentTooLarge();
    return items;
  }

  /** The text of the list without its items. */
  envelope(): string {
    return Buffer.concat(this.#envelope).toString();
  }

  #takeItem(end: Buffer): string {
    const whole = this.#item.length > 0 ? Buffer.concat([...this.#item, end]) : end;
    this.#item = [];
    return whole.toString();
  }
}
