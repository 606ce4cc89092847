import { fullName, KINDS, type Kind } from '../../kube/kinds.ts';
import { Failure, failedWith, unless } from '../../lib/errors.ts';
import { SYSTEM } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireOpenAccount, requirePodSecurity } from '../clusters/scoped-key-rules.ts';
import type { Registry } from '../registries/registries.ts';
import { type BuildSpec, DEFAULT_ACCOUNT } from './build-spec.ts';
import { conflictingLogins } from './conflicting-logins.ts';
import { CLUSTER_BUILDER, IMAGE } from './kpack.ts';
import { listedBy, type Secret, serviceBindingsOf, unmetRequirements } from './requirements.ts';
import { ACCOUNT, type Account } from './secret-binding.ts';

/**
 * Refuses a build that the key may not run or that lacks anything, and returns its service bindings. It reads no
 * mirror, since a script may make a Secret and start the build in the same instant.
 */
export async function preflight(client: ClusterClient, spec: BuildSpec, registry: Registry): Promise<string[]> {
  const { namespace, serviceAccount } = spec;
  const [accounts, pages] = [
    client.collection<Account>(ACCOUNT, namespace),
    client.collection<Secret>(KINDS.Secret, namespace),
  ];
  await requirePodSecurity(client, namespace);
  await requireOpenAccount(client, namespace, serviceAccount, DEFAULT_ACCOUNT);
  const secrets: Secret[] = [];
  for await (const { objects } of pages.list()) secrets.push(...objects);
  const [kpack, hasBuilder, hasNamespace, account] = await Promise.all([
    client.findKind(fullName(IMAGE)),
    mayExist(client, CLUSTER_BUILDER, spec.builder),
    mayExist(client, KINDS.Namespace, namespace),
    unless(accounts.get(serviceAccount), 'NOT_FOUND'),
  ]);
  const hasLogin = (registry.login ?? registry.credentialId) !== null;
  const conflicting = hasLogin ? await conflictingLogins(pages, listedBy(account, secrets), registry) : [];
  const found = {
    hasKpack: kpack !== undefined,
    hasBuilder,
    hasNamespace,
    account,
    secrets,
    conflictingLogins: conflicting,
  };
  const issues = [...unmetRequirements(spec, found)];
  if (issues.length === 0) return serviceBindingsOf(spec, secrets);
  const message = `the build cannot start: ${issues.map((issue) => issue.message).join('; ')}`;
  throw new Failure('INVALID_INPUT', message, issues);
}

/** Whether a cluster-wide object exists, which even a scoped key may learn. True if the credentials may not read it. */
async function mayExist({ cluster }: ClusterClient, kind: Kind, name: string): Promise<boolean> {
  try {
    await cluster.for(SYSTEM).collection(kind, undefined).get(name);
    return true;
  } catch (error) {
    if (failedWith(error, 'NOT_FOUND', 'FORBIDDEN')) return error.code === 'FORBIDDEN';
    throw error;
  }
}
