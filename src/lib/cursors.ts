import { digest } from './digest.ts';
import { type Failure, invalid } from './errors.ts';
import { isPrintable } from './names.ts';

const CHECK_LENGTH = 6;

/**
 * The cursor for a key in the list `of`. Its digest tells it from one that was cut short or is of another list, where
 * it would skip items unseen. It is no signature: a key is no secret.
 */
export function cursorAt(key: string, of: string): string {
  return digest(`${of} ${key}`, CHECK_LENGTH) + Buffer.from(key).toString('base64url');
}

export function keyIn(cursor: string, of: string, argument = 'after'): string {
  const key = Buffer.from(cursor.slice(CHECK_LENGTH), 'base64url').toString();
  if (cursor !== cursorAt(key, of) || !isPrintable(key)) throw notACursor(argument);
  return key;
}

export function numberIn(key: string): number {
  if (!/^\d{1,15}$/.test(key)) throw notACursor('after');
  return Number(key);
}

export function notACursor(argument: string): Failure {
  return invalid(argument, 'not a cursor of this list');
}
