import type { V1Service } from '@kubernetes/client-node';
import type { Selectors } from '../../data/selection.ts';
import { byOwner, type Index } from '../../kube/cache/indexes.ts';
import { apiVersionOf, KINDS, type Kind } from '../../kube/kinds.ts';
import { type KubeObject, keyOf, ownerOf, type Stored } from '../../kube/objects.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { findOwner, related } from '../resources/relations.ts';
import type { Resource } from '../resources/resource.ts';
import { PATHS_TO_PODS, type Pod, type Workload } from './workloads.ts';

const byNode: Index<Pod> = ({ spec }) => (spec?.nodeName ? [spec.nodeName] : []);

const WORKLOAD_TYPES = new Set([...PATHS_TO_PODS.keys()].map((kind) => `${apiVersionOf(kind)} ${kind.kind}`));

/** A CronJob owns a Job owns a pod; owner references can be written by hand, and could go round in a circle. */
const MAX_OWNERS = 4;

export function ownedBy<T extends KubeObject>(caller: Caller, owner: Resource, kind: Kind): Promise<Resource<T>[]> {
  return related<T>(caller, owner, kind, byOwner, owner.object.metadata.uid);
}

export async function podsOfWorkload(caller: Caller, workload: Resource): Promise<Resource<Pod>[]> {
  const [next = KINDS.Pod] = PATHS_TO_PODS.get(workload.kind) ?? [];
  if (next === KINDS.Pod) return ownedBy<Pod>(caller, workload, next);
  const owned = await ownedBy(caller, workload, next);
  return (await Promise.all(owned.map((each) => podsOfWorkload(caller, each)))).flat();
}

export function podsOnNode(caller: Caller, node: Resource): Promise<Resource<Pod>[]> {
  return related(caller, node, KINDS.Pod, byNode, node.object.metadata.name);
}

/** A Service without a selector has no pods. */
export async function podsOfService(caller: Caller, service: Resource<Stored<V1Service>>): Promise<Resource<Pod>[]> {
  const { metadata, spec } = service.object;
  const labelSelector = Object.entries(spec?.selector ?? {})
    .map((pair) => pair.join('='))
    .join(',');
  if (!labelSelector) return [];
  const pods = await service.cluster
    .for(caller)
    .reader.list<Pod>(KINDS.Pod, { namespace: metadata.namespace, labelSelector });
  return Array.from(pods.values(), (object) => ({ cluster: service.cluster, kind: KINDS.Pod, object }));
}

/** The topmost workload among a pod's owners. */
export async function workloadOf(caller: Caller, pod: Resource): Promise<Resource<Workload> | undefined> {
  let top: Resource | undefined;
  for (let steps = 0; steps < MAX_OWNERS && hasWorkloadOwner((top ?? pod).object); steps++) {
    const owner = await findOwner(caller, top ?? pod);
    if (!owner) break;
    top = owner;
  }
  // Only workloads were followed.
  return top as Resource<Workload> | undefined;
}

/** The workloads that no other workload owns, by namespace and name. */
export async function listWorkloads(client: ClusterClient, selectors: Selectors): Promise<Listing<Resource<Workload>>> {
  const lists = await Promise.all(
    [...PATHS_TO_PODS.keys()].map(async (kind) => {
      const objects = [...(await client.reader.list<Workload>(kind, selectors)).values()];
      return objects
        .filter((object) => !hasWorkloadOwner(object))
        .map((object) => ({ cluster: client.cluster, kind, object }));
    }),
  );
  const placeOf = (object: Workload) => (selectors.namespace === undefined ? keyOf(object) : object.metadata.name);
  return listingOf(lists.flat(), ({ object }) => `${placeOf(object)} ${object.kind}`);
}

function hasWorkloadOwner(object: KubeObject): boolean {
  const owner = ownerOf(object);
  return WORKLOAD_TYPES.has(`${owner?.apiVersion} ${owner?.kind}`);
}
