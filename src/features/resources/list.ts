import type { Selectors } from '../../data/selection.ts';
import type { Kind } from '../../kube/kinds.ts';
import { type KubeObject, keyOf } from '../../kube/objects.ts';
import { invalid } from '../../lib/errors.ts';
import type { Listing } from '../../lib/listing.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Resource } from './resource.ts';

/** The selected objects in the API server's order. A page costs what it holds, however many objects there are. */
export async function listResources<T extends KubeObject>(
  client: ClusterClient,
  kind: Kind,
  selectors: Selectors,
): Promise<Listing<Resource<T>>> {
  if (!kind.verbs.includes('list')) throw invalid('kind', `${kind.plural} cannot be listed`);
  const objects = await client.reader.list<T>(kind, selectors);
  return {
    sortKeyOf: ({ object }) => keyOf(object),
    read(after, limit) {
      const page: Resource<T>[] = [];
      for (const object of objects.values(after))
        if (page.push({ cluster: client.cluster, kind, object }) >= limit) break;
      return page;
    },
    count: () => objects.count(),
  };
}
