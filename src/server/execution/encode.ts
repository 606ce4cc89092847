import type { ExecutionResult } from 'graphql';
import { tooLong } from '../../lib/budget.ts';

/** About 2 ms of encoding. */
const BYTES_PER_TURN = 2 ** 18;
/** A larger object is taken apart. It is low, since each level of a large result is measured up to here. */
const SMALL_BYTES = 2 ** 14;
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
  if (isWhole || roughLength(value, SMALL_BYTES, depth) <= SMALL_BYTES) {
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
      bytes += 32 + roughLength(items[to], BYTES_PER_TURN, depth);
      if (bytes > BYTES_PER_TURN) break;
    }
    if (from > 0) yield ',';
    if (to > from) yield JSON.stringify(items.slice(from, to)).slice(1, -1);
    else yield* piecesOf(items[to++], depth + 1);
    from = to;
  }
  yield ']';
}

/** About the length of a value's JSON, where each member counts as 32 more for its time. It stops once past `limit`. */
function roughLength(value: unknown, limit: number, depth: number): number {
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return 0;
  let length = 0;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length && length <= limit; at++)
      length += 32 + roughLength(value[at], limit - length, depth + 1);
    return length;
  }
  for (const key in value) {
    // `key` is one of its own.
    length += 32 + key.length + roughLength((value as Record<string, unknown>)[key], limit - length, depth + 1);
    if (length > limit) break;
  }
  return length;
}
