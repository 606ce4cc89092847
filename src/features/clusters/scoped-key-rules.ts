import type { V1Secret, V1Service } from '@kubernetes/client-node';
import { KINDS, type Kind, OTHER_KINDS, qualifiedName } from '../../kube/kinds.ts';
import { type KubeObject, valueAt, type Wire } from '../../kube/objects.ts';
import { Failure, failedWith, unless } from '../../lib/errors.ts';
import { holderOf, managesNamespace, type Permissions, SYSTEM, seesNamespace } from '../access/caller.ts';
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

function refusal(
  caller: Permissions,
  what: string,
  remedy = `a ${holderOf(caller)} without \`namespaces\` can`,
): Failure {
  return new Failure('FORBIDDEN', `a ${holderOf(caller)} for some namespaces cannot ${what}: ${remedy}`);
}

export function isAllowedKind({ namespaces }: Permissions, kind: Kind): boolean {
  return namespaces === null || ALLOWED_KINDS.has(qualifiedName(kind));
}

export function requireAllowedKind(caller: Permissions, kind: Kind): void {
  if (!isAllowedKind(caller, kind)) throw refusal(caller, `create, change or delete a ${kind.kind}`);
}

/** Refuses an object that a key for some namespaces may not write, overwrite or delete. */
export function requireAllowedObject(caller: Permissions, kind: Kind, { metadata, type, spec }: Judged): void {
  requireAllowedKind(caller, kind);
  if (caller.namespaces === null) return;
  if (kind === KINDS.Secret && metadata?.labels?.[LOGIN_LABEL] !== undefined) {
    throw refusal(caller, `change Secret "${metadata.name}", which the gateway manages`);
  }
  // The cluster fills one of these with the token of whichever account it names.
  if (kind === KINDS.Secret && type === 'kubernetes.io/service-account-token')
    throw refusal(caller, "handle a service account's token");
  // With `externalIPs`, a Service takes the traffic that any pod of the cluster sends to those addresses.
  const service: Wire<V1Service>['spec'] = kind === KINDS.Service ? spec : undefined;
  if (service?.externalIPs?.length) throw refusal(caller, 'handle a Service with externalIPs');
}

export async function requirePodSecurity(client: ClusterClient, namespace: string): Promise<void> {
  if (client.caller.namespaces === null) return;
  if (!seesNamespace(client.caller, namespace))
    throw new Failure('FORBIDDEN', `namespace "${namespace}" is outside the ${holderOf(client.caller)}'s scope`);
  const found = await readForRule(client, KINDS.Namespace, undefined, namespace);
  if (!found && managesNamespace(client.caller, namespace))
    throw refusal(client.caller, `run pods in "${namespace}", which does not exist`, 'make it with namespaceCreate');
  if (['baseline', 'restricted'].includes(found?.metadata.labels?.[POD_SECURITY_LABEL] ?? '')) return;
  throw refusal(
    client.caller,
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
  const account = await readForRule(client, OTHER_KINDS.ServiceAccount, namespace, name);
  if (account?.metadata.labels?.[OPEN_LABEL] === 'true') return;
  throw refusal(
    client.caller,
    `use service account "${name}"`,
    `the cluster's admin can run \`kubectl label --namespace ${namespace} serviceaccount ${name} ${OPEN_LABEL}=true\``,
  );
}

/** Refuses a priority class whose pods could evict other tenants' pods, unless it is labelled open to keys. */
export async function requireOpenPriorityClass(client: ClusterClient, name: string): Promise<void> {
  const { caller, cluster } = client;
  const isSystem = name.startsWith('system-');
  if (caller.namespaces === null || !(isSystem || cluster.restrictsPreemption)) return;
  const found = await readForRule(client, await client.kind('priorityclasses.scheduling.k8s.io'), undefined, name);
  const isHarmless = !isSystem && valueAt(found, ['preemptionPolicy']) === 'Never';
  if (isHarmless || found?.metadata.labels?.[OPEN_LABEL] === 'true') return;
  throw refusal(
    client.caller,
    `use priority class "${name}"`,
    `the cluster's admin can run \`kubectl label priorityclass ${name} ${OPEN_LABEL}=true\``,
  );
}

/** Reads an object that a rule depends on, as the gateway. Without it the rule cannot be checked, so the key is refused. */
async function readForRule(
  { cluster }: ClusterClient,
  kind: Kind,
  namespace: string | undefined,
  name: string,
): Promise<KubeObject | undefined> {
  try {
    return await unless(cluster.for(SYSTEM).collection(kind, namespace).get(name), 'NOT_FOUND');
  } catch (error) {
    if (!failedWith(error, 'FORBIDDEN')) throw error;
    const lacking = `the gateway's credentials for the cluster lack \`get\` on ${qualifiedName(kind)}`;
    throw new Failure('FORBIDDEN', `${lacking}, which it needs to check a key for some namespaces: grant them that`);
  }
}
