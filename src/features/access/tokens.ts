import { randomBytes } from 'node:crypto';
import { digest } from '../../lib/digest.ts';

/** The prefix lets a secret scanner recognise a key. */
const PREFIX = 'flk_';

export function newToken(): string {
  return PREFIX + randomBytes(32).toString('base64url');
}

export function looksLikeKey(token: string): boolean {
  return token.startsWith(PREFIX);
}

/** A token has 256 random bits, so a slow hash would add nothing. */
export function hashToken(token: string): string {
  return digest(token);
}

const MAX_JWT_LENGTH = 64_000;

export function looksLikeJwt(token: string): boolean {
  return token.length <= MAX_JWT_LENGTH && /^[\w-]+\.[\w-]+\.[\w-]*$/.test(token);
}
