import { z } from 'zod';
import { Failure } from '../lib/errors.ts';
import { readJson } from '../lib/json.ts';
import type { Reply } from './transport.ts';

const MAX_MESSAGE_LENGTH = 200;

const errorsSchema = z.object({
  errors: z.array(z.object({ code: z.string().regex(/^[A-Z_]{1,40}$/), message: z.string().nullish() })),
});

/** The registry or its token server turned the login down, or wants one. */
export class LoginRejected extends Failure {
  constructor(message: string) {
    super('FORBIDDEN', message);
  }
}

/**
 * The status, and the first error if the body has a registry's form: any other body may come from whatever else listens
 * at a user's address. A message that is long, is not one line of text, or echoes one of `secrets` is left out.
 */
export function describeReply({ status, body }: Reply, secrets: string[]): string {
  const [error] = readJson(errorsSchema, body)?.errors ?? [];
  const isSecret = (text: string) => secrets.some((secret) => secret && text.includes(secret));
  if (!error || isSecret(error.code)) return `HTTP ${status}`;
  const { code, message } = error;
  const isFit = message && message.length <= MAX_MESSAGE_LENGTH && !/\p{C}/u.test(message) && !isSecret(message);
  return `HTTP ${status}, ${code}${isFit ? `: ${message}` : ''}`;
}
