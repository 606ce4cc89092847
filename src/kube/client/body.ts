import type { IncomingMessage } from 'node:http';
import { pipeline, Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Failure } from '../../lib/errors.ts';
import { ClusterTimeout } from './api-error.ts';
import { documentTooLarge, MAX_DOCUMENT_BYTES } from './list-splitter.ts';

/** A response's chunks. It fails if the next takes longer than `idleTimeoutMs`, not counting the reader's time. */
export async function* timedChunks(response: IncomingMessage, idleTimeoutMs: () => number): AsyncGenerator<Buffer> {
  const expect = (ms = idleTimeoutMs()) =>
    Number.isFinite(ms) ? setTimeout(() => response.destroy(new ClusterTimeout(ms)), ms) : undefined;
  let timer = expect();
  try {
    for await (const chunk of response) {
      clearTimeout(timer);
      yield chunk;
      timer = expect();
    }
  } finally {
    clearTimeout(timer);
  }
}

export function gunzipped(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  // Whoever reads the result gets the error.
  return pipeline(Readable.from(chunks, { objectMode: false }), createGunzip({ chunkSize: 2 ** 17 }), () => undefined);
}

export async function textOf(chunks: AsyncIterable<Buffer>): Promise<string> {
  const all: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of chunks) {
    all.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_DOCUMENT_BYTES) throw documentTooLarge();
  }
  return Buffer.concat(all).toString();
}

/** The parser's own error is dropped, because it quotes the text. */
export function parseAnswer<T>(text: string): T {
  try {
    return JSON.parse(text);
  } catch {
    throw new Failure('UNAVAILABLE', 'the server did not answer in JSON: is it a Kubernetes API server?');
  }
}
