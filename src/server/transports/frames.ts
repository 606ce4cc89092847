import type { Writable } from 'node:stream';

/** The first byte of a whole text message: FIN and opcode 1 (RFC 6455, section 5.2). */
const TEXT = 0x81;
const [LENGTH_16, LENGTH_64] = [126, 127];

/**
 * Writes `parts` as one WebSocket text message. `ws.send` takes one buffer, and to copy a shared result into a new one
 * for every subscriber keeps the garbage collector busy. This is safe beside `ws`, which writes each of its own frames
 * at once as long as nothing is compressed.
 */
export function writeTextFrame(stream: Writable, parts: Buffer[]): void {
  stream.cork();
  stream.write(headerFor(parts.reduce((length, part) => length + part.length, 0)));
  for (const part of parts) stream.write(part);
  stream.uncork();
}

function headerFor(length: number): Buffer {
  if (length < LENGTH_16) return Buffer.from([TEXT, length]);
  if (length < 2 ** 16) return Buffer.from([TEXT, LENGTH_16, length >> 8, length & 0xff]);
  const header = Buffer.from([TEXT, LENGTH_64, 0, 0, 0, 0, 0, 0, 0, 0]);
  header.writeUIntBE(length, 4, 6);
  return header;
}
