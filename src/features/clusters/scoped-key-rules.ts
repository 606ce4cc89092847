import type { V1Secret, V1Service } from '@kubernetes/client-node';
import { KINDS, type Kind, qualifiedName } from '../../kube/kinds.ts';
import type { Wire } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { Permissions } from '../access/caller.ts';
import type { ClusterClient } from './cluster.ts';

// What a key for some namespaces may put into them. The gateway acts with the cluster's own credentials, so without
// these rules such a key could grant itself a role, lift its quota, or start a pod that owns its node.

/** On each Secret in which the gateway keeps a registry's login. Its value says which feature does. */
export const LOGIN_LABEL = 'fairlead.dev/login';
const OPEN_LABEL = 'fairlead.dev/open-to-keys';
export const POD_SECURITY_LABEL = 'pod-security.kubernetes.io/enforce';

const ALLOWED_KINDS = new Set([
  ...['pods', 'services', 'configmaps', 'secrets', 'persistentvolumeclaims'],
  ...['deployments.apps', 'statefulsets.apps', 'daemonsets.apps', 'replicasets.apps', 'jobs.batch', 'cronjobs.batch'],
  ...['ingresses.networking.k8s.io', 'horizontalpodautoscalers.autoscaling', 'poddisruptionbudgets.policy'],
]);

type Judged = Pick<Wire<V1Secret>, 'metadata' | 'type'> & { spec?: object };

function refusal(what: string, remedy = 'a key without `namespaces` can'): Failure {
  return new Failure('FORBIDDEN', `a key for some namespaces cannot ${what}: ${remedy}`);
}

export function requireAllowedKind({ namespaces }: Permissions, kind: Kind): void {
  if (namespaces === null || ALLOWED_KINDS.has(qualifiedName(kind))) return;
  throw refusal(`deploy or delete a ${kind.kind}`);
}

/** Refuses an object that a key for some namespaces may not write, overwrite or delete. */
export function requireAllowedObject(caller: Permissions, kind: Kind, { metadata, type, spec }: Judged): void {
  requireAllowedKind(caller, kind);
  if (caller.namespaces === null) return;
  if (kind === KINDS.Secret && metadata?.labels?.[LOGIN_LABEL] !== undefined) {
    throw refusal(`change Secret "${metadata.name}", which the gateway manages`);
  }
  // The cluster fills one of these with the token of whichever account it names.
  if (kind === KINDS.Secret && type === 'kubernetes.io/service-account-token')
    throw refusal("handle a service account's token");
  // With `externalIPs`, a Service takes the traffic that any pod of the cluster sends to those addresses.
  const service: Wire<V1Service>['spec'] = kind === KINDS.Service ? spec : undefined;
  if (service?.externalIPs?.length) throw refusal('handle a Service with externalIPs');
}

export async function requirePodSecurity(client: ClusterClient, namespace: string): Promise<void> {
  if (client.caller.namespaces === null) return;
  const found = await unless(client.collection(KINDS.Namespace, undefined).get(namespace), 'NOT_FOUND');
  if (['baseline', 'restricted'].includes(found?.metadata.labels?.[POD_SECURITY_LABEL] ?? '')) return;
  throw refusal(
    `run pods in "${namespace}", which does not enforce Pod Security`,
    `the cluster's admin can run \`kubectl label --overwrite namespace ${namespace} ${POD_SECURITY_LABEL}=baseline\``,
  );
}

/** Refuses a service account that is not labelled open to keys. The implicit one, `defaultName`, needs no label. */
export async function requireOpenAccount(
  client: ClusterClient,
  namespace: string,
  name: string,
  defaultName = 'default',
) {
  if (client.caller.namespaces === null || name === defaultName) return;
  const account = await unless(
    client.collection(await client.kind('serviceaccounts'), namespace).get(name),
    'NOT_FOUND',
  );
  if (account?.metadata.labels?.[OPEN_LABEL] === 'true') return;
  throw refusal(
    `use service account "${name}"`,
    `the cluster's admin can run \`kubectl label --namespace ${namespace} serviceaccount ${name} ${OPEN_LABEL}=true\``,
  );
}
