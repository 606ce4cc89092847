import type { ExecutionResult } from 'graphql';
import { tooLong } from '../../lib/budget.ts';
import { heapSize } from '../../lib/size.ts';

/** About 2 ms of encoding. */
const BYTES_PER_TURN = 2 ** 18;
/** Deeper than any operation, so what lies there is part of one object, which the API server keeps small. */
const MAX_DEPTH = 250;

/**
 * A result as JSON, encoded over as many turns as it takes. A result shares its strings with the mirrors, so it can be
 * small in memory and still too large to write out.
 */
export async function encodeResult(
  { errors, data }: ExecutionResult,
  maxBytes: number,
  nextTurn: () => Promise<void>,
): Promise<Buffer> {
  const buffers: Buffer[] = [];
  let [text, bytes] = ['', 0];
  const flush = () => {
    const buffer = Buffer.from(text);
    buffers.push(buffer);
    [text, bytes] = ['', bytes + buffer.length];
    if (bytes > maxBytes) throw tooLong(maxBytes);
    return buffer;
  };
  for (const piece of piecesOf({ errors: errors?.map((error) => error.toJSON()), data }, 0)) {
    text += piece;
    if (text.length < BYTES_PER_TURN) continue;
    flush();
    await nextTurn();
  }
  const last = flush();
  return buffers.length === 1 ? last : join(buffers, bytes, nextTurn);
}

/** `Buffer.concat` of a large result would take tens of milliseconds at once. */
async function join(buffers: Buffer[], bytes: number, nextTurn: () => Promise<void>): Promise<Buffer> {
  const whole = Buffer.allocUnsafe(bytes);
  let at = 0;
  for (const buffer of buffers) {
    at += buffer.copy(whole, at);
    await nextTurn();
  }
  return whole;
}

function* piecesOf(value: unknown, depth: number): Generator<string, void, void> {
  const isWhole = typeof value !== 'object' || value === null || depth > MAX_DEPTH;
  if (isWhole || heapSize(value, BYTES_PER_TURN) <= BYTES_PER_TURN) {
    return yield JSON.stringify(value ?? null);
  }
  if (Array.isArray(value)) return yield* piecesOfList(value, depth);
  let separator = '';
  yield '{';
  for (const [key, member] of Object.entries(value)) {
    if (member === undefined) continue;
    yield `${separator}${JSON.stringify(key)}:`;
    yield* piecesOf(member, depth + 1);
    separator = ',';
  }
  yield '}';
}

/** Small items are encoded many at a time, which is much quicker than one by one. */
function* piecesOfList(items: unknown[], depth: number): Generator<string, void, void> {
  yield '[';
  for (let from = 0; from < items.length; ) {
    let [to, bytes] = [from, 0];
    for (; to < items.length; to++) {
      bytes += heapSize(items[to], BYTES_PER_TURN);
      if (bytes > BYTES_PER_TURN) break;
    }
    if (from > 0) yield ',';
    if (to > from) yield JSON.stringify(items.slice(from, to)).slice(1, -1);
    else yield* piecesOf(items[to++], depth + 1);
    from = to;
  }
  yield ']';
}
