import { KINDS } from '../../kube/kinds.ts';
import { type Manifest, typeOf } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { Failure, failedWith, unless } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { POD_SECURITY_LABEL, requirePodSecurity } from '../clusters/scoped-key-rules.ts';
import { type ConfigMap, owned, type Secret } from '../env-groups/group.ts';
import { type DeployInput, type DeployName, type Item, isAutoscaler, itemsOf, type PreflightResult } from './deploy.ts';
import { isOwnedBy } from './desired.ts';

export async function preflight(
  client: ClusterClient,
  address: DeployName,
  input: DeployInput,
): Promise<PreflightResult> {
  const { namespace } = address;
  await requirePodSecurity(client, namespace);
  const items = itemsOf(input.stages);
  const found = await findNamespace(client, namespace);
  const labels = { ...found?.labels, ...namespaceAmong(items, namespace)?.manifest.metadata.labels };
  const autoscalers = [
    ...items.map(({ manifest }) => manifest).filter(isAutoscaler),
    // With `prune`, the deploy's own either go or are among its items.
    ...(await listAutoscalers(client, namespace)).filter((each) => !(input.prune && isOwnedBy(address, each))),
  ];
  const targetOf = (autoscaler: Manifest) =>
    ['kind', 'name'].map((key) => valueAt(autoscaler, ['spec', 'scaleTargetRef', key])).join('/');
  return {
    hasNamespace: found !== undefined,
    isRestricted: labels[POD_SECURITY_LABEL] === 'restricted',
    envVersions: input.envVersions ?? (await envVersionsOf(client, namespace, items)),
    autoscaled: autoscalers.map(targetOf),
  };
}

export function namespaceAmong(items: Item[], name: string): Item | undefined {
  return items.find(({ manifest }) => typeOf(manifest) === 'Namespace' && manifest.metadata.name === name);
}

/** The namespace's metadata. If the credentials may not read namespaces, it is taken to exist. */
async function findNamespace(client: ClusterClient, name: string): Promise<Manifest['metadata'] | undefined> {
  try {
    return (await unless(client.collection(KINDS.Namespace, undefined).get(name), 'NOT_FOUND'))?.metadata;
  } catch (error) {
    if (failedWith(error, 'FORBIDDEN')) return { name };
    throw error;
  }
}

async function listAutoscalers(client: ClusterClient, namespace: string): Promise<Manifest[]> {
  const kind = await client.kind('horizontalpodautoscalers.autoscaling');
  return [...((await unless(client.store(kind, namespace), 'FORBIDDEN'))?.values(namespace) ?? [])];
}

/** The env groups' versions, read directly, since a mirror may not yet show a change through another replica. */
async function envVersionsOf(
  client: ClusterClient,
  namespace: string,
  items: Item[],
): Promise<PreflightResult['envVersions']> {
  const versions = new Map<string, string>();
  for (const name of new Set(items.flatMap(({ runs }) => runs?.envGroups ?? []))) {
    const { ConfigMap, Secret } = owned({
      ConfigMap: await unless(client.collection<ConfigMap>(KINDS.ConfigMap, namespace).get(name), 'NOT_FOUND'),
      Secret: await unless(client.collection<Secret>(KINDS.Secret, namespace).get(name), 'NOT_FOUND'),
    });
    if (!ConfigMap)
      throw new Failure('NOT_FOUND', `there is no env group "${name}" in "${namespace}": make it with envGroupSet`);
    versions.set(name, `${ConfigMap.metadata.resourceVersion}/${Secret?.metadata.resourceVersion ?? ''}`);
  }
  return Object.fromEntries(versions);
}
