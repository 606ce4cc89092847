import { promisify } from 'node:util';
import { constants, deflateRaw } from 'node:zlib';

/** Every message is compressed by itself, so that one compressed result serves all sockets. `ws` compresses none. */
export const PER_MESSAGE_DEFLATE = {
  serverNoContextTakeover: true,
  clientNoContextTakeover: true,
  threshold: Number.POSITIVE_INFINITY,
  // Each socket keeps a buffer of this size, and takes one turn of the event loop to fill it.
  zlibInflateOptions: { chunkSize: 4096 },
};

export const DEFLATE_FROM_BYTES = 32 * 1024;

const OPTIONS = { level: 3, chunkSize: 64 * 1024, finishFlush: constants.Z_SYNC_FLUSH };
const MAX_STORED = 0xffff;
/** The start of the empty block that ends a message, whose other four bytes the client adds (RFC 7692, 7.2.1). */
const END = Buffer.from([0]);

const DEFLATED = new WeakMap<Buffer, Promise<Buffer>>();

/**
 * The parts of a compressed message of `shared` between two texts that differ for each socket. A flushed DEFLATE stream
 * ends at a whole byte, so it is made once, off the main thread, and the texts stand around it as stored blocks.
 */
export async function deflateBetween(prefix: Buffer, shared: Buffer, suffix: Buffer): Promise<Buffer[]> {
  const deflating = DEFLATED.get(shared) ?? promisify(deflateRaw)(shared, OPTIONS);
  DEFLATED.set(shared, deflating);
  return [...storedBlocks(prefix), await deflating, ...storedBlocks(suffix), END];
}

/** Blocks that hold bytes as they are (RFC 1951, 3.2.4). */
function* storedBlocks(bytes: Buffer): Generator<Buffer> {
  for (let from = 0; from < bytes.length; from += MAX_STORED) {
    const [block, header] = [bytes.subarray(from, from + MAX_STORED), Buffer.alloc(5)];
    header.writeUInt16LE(block.length, 1);
    header.writeUInt16LE(MAX_STORED - block.length, 3);
    yield* [header, block];
  }
}
