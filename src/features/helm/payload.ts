import { gunzipSync } from 'node:zlib';
import { z } from 'zod';
import { Failure, systemCode } from '../../lib/errors.ts';
import { readJson } from '../../lib/json.ts';

// Whoever can write a Secret can write a release, so all of it is untrusted. No message quotes any of it.

/** A Secret holds at most 1 MiB, and a real release is packed to a tenth of its size or so. */
const MAX_BYTES = 16 * 2 ** 20;
/** Each takes a hundred times its size once it is parsed. */
const MAX_CONTAINERS = 500_000;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b, 0x08]);

const short = z.string().max(256);
const payload = z.object({
  chart: z.object({ metadata: z.object({ name: short, version: short, appVersion: short.optional() }) }),
  info: z.object({ last_deployed: short.optional() }).optional(),
  manifest: z.string().default(''),
});

/** The parts of a release that Fairlead reads. Its manifest holds secrets. */
export type Payload = z.infer<typeof payload>;

export class UnreadableRelease extends Failure {
  constructor(code: 'LIMIT_EXCEEDED' | 'INVALID_INPUT', reason: string) {
    super(code, `the release's Secret cannot be read: ${reason}`);
  }
}

/** Decodes a Secret's `release` as the API server sends it. Helm writes gzipped JSON in base64, and once wrote it plain. */
export function decodePayload(data = ''): Payload {
  const stored = Buffer.from(Buffer.from(data, 'base64').toString(), 'base64');
  const json = stored.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC) ? unpack(stored) : stored;
  if (hasMoreThan(json, '{', MAX_CONTAINERS) || hasMoreThan(json, '[', MAX_CONTAINERS))
    throw new UnreadableRelease('LIMIT_EXCEEDED', `it has more than ${MAX_CONTAINERS} maps or lists`);
  const release = readJson(payload, json);
  if (!release) throw new UnreadableRelease('INVALID_INPUT', 'it does not hold a release');
  return release;
}

function unpack(gzipped: Buffer): Buffer {
  try {
    return gunzipSync(gzipped, { maxOutputLength: MAX_BYTES, chunkSize: 2 ** 16 });
  } catch (error) {
    if (systemCode(error) !== 'ERR_BUFFER_TOO_LARGE')
      throw new UnreadableRelease('INVALID_INPUT', 'its gzip data is damaged');
    throw new UnreadableRelease('LIMIT_EXCEEDED', `it unpacks to more than ${MAX_BYTES / 2 ** 20} MiB`);
  }
}

function hasMoreThan(text: Buffer, character: string, limit: number): boolean {
  const byte = character.charCodeAt(0);
  let count = 0;
  for (let at = text.indexOf(byte); at >= 0 && count <= limit; at = text.indexOf(byte, at + 1)) count++;
  return count > limit;
}
