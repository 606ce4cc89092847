import { KINDS } from '../../kube/kinds.ts';
import { keyOf } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import { idParts } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { findResource } from '../resources/find.ts';
import { type ConfigMap, type EnvGroup, type GroupName, groupOf, type Secret } from './group.ts';

/** A namespace's groups by name, from its two mirrors. */
export async function listEnvGroups(client: ClusterClient, namespace: string): Promise<Listing<EnvGroup>> {
  const [configMaps, secrets] = await Promise.all([
    client.reader.list<ConfigMap>(KINDS.ConfigMap, { namespace }),
    client.reader.list<Secret>(KINDS.Secret, { namespace }),
  ]);
  const groups = [...configMaps.values()].flatMap(
    (each) => groupOf(client.cluster.id, { ConfigMap: each, Secret: secrets.get(keyOf(each)) }) ?? [],
  );
  return listingOf(groups, (group) => group.name);
}

/** One group, unless it does not exist or is outside the caller's scope. */
export async function findEnvGroup(client: ClusterClient, address: GroupName): Promise<EnvGroup | undefined> {
  const [configMap, secret] = await Promise.all([
    findResource<ConfigMap>(client, KINDS.ConfigMap, address),
    findResource<Secret>(client, KINDS.Secret, address),
  ]);
  // A group whose Secret is hidden would seem to have no secrets.
  if (configMap) await client.rbac?.requireOn('get', KINDS.Secret, address.namespace, address.name);
  return groupOf(client.cluster.id, { ConfigMap: configMap?.object, Secret: secret?.object });
}

export async function findEnvGroupById(clusters: Clusters, caller: Caller, id: string): Promise<EnvGroup | undefined> {
  const [cluster = '', namespace = '', name = ''] = idParts(id);
  const client = (await clusters.find(caller, cluster))?.for(caller);
  const group = client && (await unless(findEnvGroup(client, { namespace, name }), 'INVALID_INPUT'));
  return group?.id === id ? group : undefined;
}
