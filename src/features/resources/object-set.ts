import { keyOf } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { isDnsLabel } from '../../lib/names.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { findResource } from './find.ts';
import { MISSING_KIND_MS } from './relations.ts';
import type { Resource } from './resource.ts';

/** Names an object that something has installed. */
export interface ObjectReference {
  /** Empty for the core group. */
  group: string;
  kind: string;
  /** Ignored for a cluster-wide kind. */
  namespace: string;
  name: string;
}

/** The objects behind some references, as one caller sees them. What the caller may not see is in no list. */
export interface ObjectSet {
  found: Resource[];
  missing: ObjectReference[];
  /** Those that the cluster's credentials may not read. */
  refused: ObjectReference[];
}

export async function readObjectSet(client: ClusterClient, references: ObjectReference[]): Promise<ObjectSet> {
  const read = async (reference: ObjectReference): Promise<Resource | 'missing' | 'hidden'> => {
    const kind = await client.findKind(`${reference.kind}.${reference.group || 'v1.'}`, MISSING_KIND_MS);
    // A name also matches a group that it is the beginning of.
    if (kind?.group !== reference.group) return 'missing';
    if (!kind.verbs.includes('get') || (kind.namespaced && !isDnsLabel(reference.namespace))) return 'missing';
    if (!(await client.mayGet(kind, reference.namespace, reference.name))) return 'hidden';
    return (await findResource(client, kind, reference)) ?? 'missing';
  };
  const set: ObjectSet = { found: [], missing: [], refused: [] };
  const outcomes = await Promise.all(references.map((reference) => unless(read(reference), 'FORBIDDEN')));
  for (const [index, reference] of references.entries()) {
    const outcome = outcomes[index] ?? 'refused';
    if (typeof outcome === 'object') set.found.push(outcome);
    else if (outcome !== 'hidden') set[outcome].push(reference);
  }
  return set;
}

/** Each object once. */
export function byKindAndName(resources: Resource[]): Listing<Resource> {
  const placeOf = ({ kind, object }: Resource) => `${kind.kind} ${keyOf(object)} ${kind.group}`;
  return listingOf(new Map(resources.map((resource) => [placeOf(resource), resource])).values(), placeOf);
}
