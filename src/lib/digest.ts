import { createHash } from 'node:crypto';

/** The SHA-256 of `text` in base64url, or its first `length` characters. */
export function digest(text: string | Buffer, length?: number): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, length);
}
