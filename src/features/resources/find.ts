import type { Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { invalid, unless } from '../../lib/errors.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { parseResourceId, type Resource } from './resource.ts';

/** One object, unless it does not exist or is outside the caller's scope. */
export async function findResource<T extends KubeObject>(
  client: ClusterClient,
  kind: Kind,
  where: { namespace?: string; name: string },
): Promise<Resource<T> | undefined> {
  const namespace = kind.namespaced ? where.namespace : undefined;
  if (kind.namespaced && namespace === undefined) throw invalid('namespace', `a ${kind.kind} needs its namespace`);
  if (!kind.verbs.includes('get')) throw invalid('kind', `${kind.plural} cannot be read`);
  const object = await client.reader.get<T>(kind, namespace, where.name);
  return object && { cluster: client.cluster, kind, object };
}

export async function findResourceById(clusters: Clusters, caller: Caller, id: string): Promise<Resource | undefined> {
  const found = await findResourceByName(clusters, caller, id);
  return found && (found.object.metadata.uid ?? '') === parseResourceId(id).uid ? found : undefined;
}

/** The object that now has the name in a resource's id, even if it has been recreated since. */
export async function findResourceByName(
  clusters: Clusters,
  caller: Caller,
  id: string,
): Promise<Resource | undefined> {
  const where = parseResourceId(id);
  const client = (await clusters.find(caller, where.cluster))?.for(caller);
  const kind = await client?.findKind(where.kind);
  return client && kind && unless(findResource(client, kind, where), 'INVALID_INPUT', 'NOT_FOUND');
}
