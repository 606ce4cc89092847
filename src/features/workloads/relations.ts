import type { V1Service } from '@kubernetes/client-node';
import { byOwner, type Index } from '../../kube/cache/indexes.ts';
import { apiVersionOf, KINDS, type Kind } from '../../kube/kinds.ts';
import { workloadSelector } from '../../kube/label-selector.ts';
import { type KubeObject, ownerOf, type Stored } from '../../kube/objects.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import type { Caller } from '../access/caller.ts';
import { listResources } from '../resources/list.ts';
import { findOwner, related } from '../resources/relations.ts';
import type { Resource } from '../resources/resource.ts';
import { PATHS_TO_PODS, type Pod, type Workload } from './workloads.ts';

const byNode: Index<Pod> = ({ spec }) => (spec?.nodeName ? [spec.nodeName] : []);
const byLabel: Index<Pod> = ({ metadata }) =>
  Object.entries(metadata.labels ?? {}).map(([key, value]) => `${metadata.namespace} ${key}=${value}`);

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
  const matches = workloadSelector({ matchLabels: spec?.selector });
  const candidates = await Promise.all(
    Object.entries(spec?.selector ?? {})
      .slice(0, 1)
      .map(([key, value]) => related(caller, service, KINDS.Pod, byLabel, `${metadata.namespace} ${key}=${value}`)),
  );
  return candidates.flat().filter((pod) => matches(pod.object.metadata.labels));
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

/** The workloads of a namespace that no other workload owns, by name. */
export async function listWorkloads(
  caller: Caller,
  { cluster, object }: Resource,
  labelSelector: string | undefined,
): Promise<Listing<Resource<Workload>>> {
  const selectors = { namespace: object.metadata.name, labelSelector };
  const lists = await Promise.all(
    [...PATHS_TO_PODS.keys()].map(async (kind) => {
      const listing = await listResources<Workload>(cluster.for(caller), kind, selectors);
      return listing.read(undefined, Number.POSITIVE_INFINITY);
    }),
  );
  const topmost = lists.flat().filter((workload) => !hasWorkloadOwner(workload.object));
  return listingOf(topmost, (workload) => `${workload.object.metadata.name} ${workload.object.kind}`);
}

function hasWorkloadOwner(object: KubeObject): boolean {
  const owner = ownerOf(object);
  return [...PATHS_TO_PODS.keys()].some((kind) => kind.kind === owner?.kind && apiVersionOf(kind) === owner.apiVersion);
}
