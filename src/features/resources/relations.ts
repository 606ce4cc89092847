import type { CoreV1Event } from '@kubernetes/client-node';
import type { Index } from '../../kube/cache/indexes.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import { type KubeObject, keyOf, ownerOf, type Stored } from '../../kube/objects.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import type { Caller } from '../access/caller.ts';
import { findResource } from './find.ts';
import type { Resource } from './resource.ts';

export type Event = Stored<CoreV1Event>;

/** How long discovery's "not found" is believed for an owner's kind, so that each orphan does not cost a request. */
export const MISSING_KIND_MS = 10_000;
const END_OF_TIME = 9e14;

/** Kubelets write events about their node with no uid, or with its name in the uid's place. */
const bySubject: Index<Event> = ({ involvedObject: { uid, kind, namespace, name } }) => [
  uid && uid !== name ? uid : nameOf(kind, namespace, name),
];

function nameOf(kind = '', namespace = '', name = ''): string {
  return `${kind}/${namespace}/${name}`;
}

/**
 * The objects of `kind` that `index` files under `value`: in the resource's namespace, or for a cluster-wide resource
 * wherever the caller may look. It reads a mirror, so it costs no request.
 */
export async function related<T extends KubeObject>(
  caller: Caller,
  { cluster, object }: Resource,
  kind: Kind,
  index: Index<T>,
  value: string,
): Promise<Resource<T>[]> {
  const found = await cluster.for(caller).reader.byIndex(kind, object.metadata.namespace, index, value);
  return found.map((each) => ({ cluster, kind, object: each }));
}

export function byName<T extends KubeObject>(resources: Resource<T>[]): Listing<Resource<T>> {
  return listingOf(resources, ({ object }) => keyOf(object));
}

/** The owner with the uid that the object names. A later object of the same name is not its owner. */
export async function findOwner(caller: Caller, { cluster, object }: Resource): Promise<Resource | undefined> {
  const reference = ownerOf(object);
  if (!reference) return undefined;
  const client = cluster.for(caller);
  const group = reference.apiVersion.includes('/') ? reference.apiVersion.split('/')[0] : 'v1.';
  const kind = await client.findKind(`${reference.kind}.${group}`, MISSING_KIND_MS);
  const { namespace } = object.metadata;
  if (!kind || (kind.namespaced && namespace === undefined)) return undefined;
  const owner = await findResource(client, kind, { namespace, name: reference.name });
  return owner?.object.metadata.uid === reference.uid ? owner : undefined;
}

/** Newest first. */
export async function listEvents(caller: Caller, resource: Resource): Promise<Listing<Resource<Event>>> {
  const { uid, namespace, name } = resource.object.metadata;
  const subjects = [uid, nameOf(resource.kind.kind, namespace, name)];
  const events = await Promise.all(subjects.map((each) => related(caller, resource, KINDS.Event, bySubject, each)));
  return listingOf(events.flat(), ({ object }) => `${END_OF_TIME - Date.parse(lastSeen(object))} ${keyOf(object)}`);
}

export function lastSeen({ series, lastTimestamp, eventTime, metadata }: Event): string {
  return series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? '';
}
