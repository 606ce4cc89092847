import type { V1Secret } from '@kubernetes/client-node';
import type { Stored } from '../../kube/objects.ts';
import type { Issue } from '../../lib/errors.ts';
import { isDnsLabel } from '../../lib/names.ts';
import type { BuildSpec, GitSource } from './build-spec.ts';
import { gitRemoteOf } from './git-remote.ts';
import { type Account, ownSecrets } from './secret-binding.ts';

export type Secret = Stored<V1Secret>;

/** What the preflight has found in the cluster. */
export interface PreflightResult {
  hasKpack: boolean;
  hasBuilder: boolean;
  hasNamespace: boolean;
  account: Account | undefined;
  secrets: Secret[];
  /** The account's Secrets whose login kpack would push with, in place of the registry's own. */
  conflictingLogins: string[];
}

/** A Secret with this label is bound to every build of the app that its value names. */
export const SERVICE_BINDING_LABEL = 'fairlead.dev/bind-to';
const GIT_ANNOTATION = 'kpack.io/git';
const PULL_TYPES = ['kubernetes.io/dockerconfigjson', 'kubernetes.io/dockercfg'];

export function serviceBindingsOf({ app, serviceBindings }: BuildSpec, secrets: Secret[]): string[] {
  const labelled = secrets.filter(({ metadata }) => metadata.labels?.[SERVICE_BINDING_LABEL] === app);
  return [...new Set([...serviceBindings, ...labelled.map(({ metadata }) => metadata.name)])];
}

/** Everything that is missing, or that kpack would silently ignore, each with the argument that needs it. */
export function* unmetRequirements(spec: BuildSpec, found: PreflightResult): Generator<Issue> {
  const { namespace, source, builder, serviceAccount } = spec;
  const { account, secrets } = found;
  const issue = (path: string, message: string) => ({ path: path.split('.'), message });
  const listed = listedBy(account, secrets);
  const clash = (name: string, ours: string) =>
    issue(
      'serviceAccount',
      `kpack would use Secret "${name}" of service account "${serviceAccount}" in place of ${ours}: take it off the account, or name another account`,
    );
  function* need(path: string, what: string, name: string, flawOf?: (secret: Secret) => string | undefined) {
    const secret = secrets.find(({ metadata }) => metadata.name === name);
    const flaw = secret ? flawOf?.(secret) : `is not in namespace "${namespace}"`;
    if (flaw) yield issue(path, `${what} "${name}" ${flaw}`);
  }

  if (!found.hasKpack) yield issue('cluster', 'the cluster has no kpack (it serves no kpack.io/v1alpha2 Image)');
  else if (!found.hasBuilder) yield issue('builder', `there is no ClusterBuilder "${builder}"`);
  if (!found.hasNamespace) yield issue('namespace', `there is no namespace "${namespace}"`);
  if ('reference' in source) {
    for (const name of source.pullSecrets) yield* need('source.image.pullSecrets', 'pull secret', name, pullFlaw);
  } else if (source.secret) {
    const wanted = source.secret;
    yield* need('source.git.secret', 'git Secret', wanted, (secret) => gitFlaw(source, secret));
    // kpack takes the first by name of those that fit the host.
    const conflicting = listed.filter((secret) => secret.metadata.name < wanted && !gitFlaw(source, secret));
    for (const { metadata } of conflicting) yield clash(metadata.name, `git Secret "${wanted}"`);
  }
  for (const name of found.conflictingLogins) yield clash(name, "the registry's login");
  for (const name of serviceBindingsOf(spec, secrets))
    yield* need('serviceBindings', 'binding Secret', name, serviceBindingFlaw);
  for (const name of new Set(
    account && [...ownSecrets(account, 'secrets'), ...ownSecrets(account, 'imagePullSecrets')],
  )) {
    yield* need('serviceAccount', `service account "${serviceAccount}" lists a Secret that kpack must read, and`, name);
  }
}

/** The Secrets that the account lists of its own. */
export function listedBy(account: Account | undefined, secrets: Secret[]): Secret[] {
  const names = account ? ownSecrets(account, 'secrets') : [];
  return secrets.filter(({ metadata }) => names.includes(metadata.name));
}

function pullFlaw({ type = '' }: Secret): string | undefined {
  return PULL_TYPES.includes(type) ? undefined : `must have the type ${PULL_TYPES[0]}`;
}

function gitFlaw({ url }: GitSource, { type, metadata }: Secret): string | undefined {
  const { isSsh, host } = gitRemoteOf(url);
  const needed = isSsh ? 'kubernetes.io/ssh-auth' : 'kubernetes.io/basic-auth';
  if (type !== needed) return `must have the type ${needed}`;
  if (metadata.annotations?.[GIT_ANNOTATION]?.replace(/^(https?:\/\/|git@)/, '') === host) return undefined;
  return `needs the annotation ${GIT_ANNOTATION}=${host}`;
}

/** kpack names the pod's volume after it. */
function serviceBindingFlaw({ metadata }: Secret): string | undefined {
  return isDnsLabel(`binding-${metadata.name}`) ? undefined : 'needs a name of at most 55 characters, with no dot';
}
