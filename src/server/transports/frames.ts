import type { Writable } from 'node:stream';

/** The first byte of a whole text message: FIN and opcode 1 (RFC 6455, section 5.2). */
const TEXT = 0x81;
/** RSV1, which marks a message as compressed (RFC 7692, section 6). */
const COMPRESSED = 0x40;
const [LENGTH_16, LENGTH_64] = [126, 127];

/**
 * Writes `parts` as one WebSocket text message. `ws.send` takes one buffer, and to copy a shared result into a new one
 * for every subscriber keeps the garbage collector busy. This is safe beside `ws`, which writes each of its own frames
 * at once as long as it compresses none itself.
 */
export function writeTextFrame(stream: Writable, parts: Buffer[], isCompressed = false): void {
  stream.cork();
  stream.write(
    headerFor(
      isCompressed ? TEXT | COMPRESSED : TEXT,
      parts.reduce((length, part) => length + part.length, 0),
    ),
  );
  for (const part of parts) stream.write(part);
  stream.uncork();
}

function headerFor(first: number, length: number): Buffer {
  if (length < LENGTH_16) return Buffer.from([first, length]);
  if (length < 2 ** 16) return Buffer.from([first, LENGTH_16, length >> 8, length & 0xff]);
  const header = Buffer.from([first, LENGTH_64, 0, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUIntBE(length, 4, 6);
  return header;
}
