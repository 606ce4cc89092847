import { Failure } from '../../lib/errors.ts';
import type { ClientCredentials } from './endpoint.ts';

/** A user and their groups, as a cluster's RBAC names them. */
export interface Subject {
  user: string;
  groups: readonly string[];
}

/** The credentials' headers, with those that make a request `subject`'s. */
export function headersAs(
  subject: Subject | undefined,
  headers: ClientCredentials['headers'],
): ClientCredentials['headers'] {
  if (!subject) return headers;
  if (Object.keys(headers).some((name) => /^impersonate-/i.test(name)))
    throw new Failure(
      'FORBIDDEN',
      "the cluster's kubeconfig already impersonates a user, so the gateway cannot act as you",
    );
  // Node writes each character of a header as one byte.
  const inUtf8 = (text: string) => Buffer.from(text).toString('latin1');
  const groups = subject.groups.map(inUtf8);
  return {
    ...headers,
    'impersonate-user': inUtf8(subject.user),
    ...(groups.length > 0 && { 'impersonate-group': groups }),
  };
}
