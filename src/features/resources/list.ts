import { Store } from '../../kube/cache/store.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import { type KubeObject, keyOf } from '../../kube/objects.ts';
import { failedWith, invalid, unless } from '../../lib/errors.ts';
import type { Listing } from '../../lib/listing.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { NamespaceScope } from '../clusters/scoped-client.ts';
import type { Resource } from './resource.ts';
import { type Selectors, select } from './selection.ts';

/** The selected objects in the API server's order. A page costs what it holds, however many objects there are. */
export async function listResources<T extends KubeObject>(
  client: ClusterClient,
  kind: Kind,
  selectors: Selectors,
  wide = false,
): Promise<Listing<Resource<T>>> {
  if (!kind.verbs.includes('list')) throw invalid('kind', `${kind.plural} cannot be listed`);
  const { namespaces, matches } = await select(client, kind, selectors);
  const slices = await Promise.all(namespaces.map((namespace) => readSlice<T>(client, kind, namespace, wide)));

  function* selected(after?: string): Generator<Resource<T>> {
    for (const { store, namespace } of slices) {
      for (const object of store.values(namespace, after)) {
        if (matches?.(object) ?? true) yield { cluster: client.cluster, kind, object, wide: wide || !namespace };
      }
    }
  }

  return {
    keyOf: ({ object }) => keyOf(object),
    read(after, limit) {
      const page: Resource<T>[] = [];
      for (const resource of selected(after)) if (page.push(resource) >= limit) break;
      return page;
    },
    count() {
      if (!matches) return slices.reduce((sum, { store, namespace }) => sum + store.count(namespace), 0);
      let count = 0;
      for (const _ of selected()) count++;
      return count;
    },
  };
}

/** The objects in one of `namespacesFor`, or as many of them as the cluster's credentials may see. */
export async function readSlice<T extends KubeObject>(
  client: ClusterClient,
  kind: Kind,
  namespace: NamespaceScope,
  wide: boolean,
): Promise<{ store: Store<T>; namespace: NamespaceScope }> {
  if (namespace !== undefined) return { store: await client.store<T>(kind, namespace, wide), namespace };
  const slice = await client.read(kind, namespace).catch(async (error) => {
    if (kind !== KINDS.Namespace || !failedWith(error, 'FORBIDDEN')) throw error;
    const store = await namespacesKnownByName(client);
    if (store.count() === 0) throw error;
    return { store, namespace };
  });
  // The kind says what its objects are.
  return { ...slice, store: slice.store as unknown as Store<T> };
}

/** The namespaces that can be read by name. Credentials for one namespace may usually get it, but not list it. */
async function namespacesKnownByName(client: ClusterClient): Promise<Store> {
  const store = new Store();
  const namespaces = client.collection(KINDS.Namespace, undefined);
  for (const name of client.caller.namespaces ?? (client.contextNamespace ? [client.contextNamespace] : [])) {
    const namespace = await unless(namespaces.get(name), 'FORBIDDEN', 'NOT_FOUND');
    if (namespace) store.set(namespace);
  }
  return store;
}
