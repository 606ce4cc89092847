import type { V1ServiceAccount } from '@kubernetes/client-node';
import { z } from 'zod';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import type { Stored } from '../../kube/objects.ts';
import { readJson } from '../../lib/json.ts';

// kpack gives a build pod every Secret that its service account lists, and of two logins for one host uses the first.
// So one build at a time binds its Secrets to an account, and an annotation, changed in the same write, records which.

export const ACCOUNT: Kind = { ...KINDS.Secret, kind: 'ServiceAccount', plural: 'serviceaccounts' };
export type Account = Stored<V1ServiceAccount>;

const ANNOTATION = 'fairlead.dev/loan';
const bindingSchema = z.object({
  build: z.string(),
  secrets: z.array(z.string()),
  imagePullSecrets: z.array(z.string()),
});
export type SecretBinding = z.infer<typeof bindingSchema>;
type List = 'secrets' | 'imagePullSecrets';

export function bindingOf({ metadata }: Account): SecretBinding | undefined {
  return readJson(bindingSchema, metadata.annotations?.[ANNOTATION] ?? '');
}

/** The Secrets that the account lists apart from a build's temporary binding. */
export function ownSecrets(account: Account, list: List): string[] {
  const bound = bindingOf(account)?.[list];
  return (account[list] ?? []).flatMap(({ name }) => (name && !bound?.includes(name) ? name : []));
}

/** The merge patch that removes the account's temporary binding, and makes the `next` if there is one. */
export function rebindPatch(account: Account, next?: SecretBinding): object {
  const added = (list: List) => (next?.[list] ?? []).filter((name) => !ownSecrets(account, list).includes(name));
  const listed = (list: List) => [...added(list), ...ownSecrets(account, list)].map((name) => ({ name }));
  const record = next && { build: next.build, secrets: added('secrets'), imagePullSecrets: added('imagePullSecrets') };
  const annotations = { [ANNOTATION]: record ? JSON.stringify(record) : null };
  return {
    metadata: { resourceVersion: account.metadata.resourceVersion, annotations },
    secrets: listed('secrets'),
    imagePullSecrets: listed('imagePullSecrets'),
  };
}
