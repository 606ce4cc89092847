import { keyOf } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { isDnsLabel } from '../../lib/names.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { degraded, HEALTH_STATES, HEALTHY, type Health } from '../workloads/health-state.ts';
import { healthOfResource } from '../workloads/related-health.ts';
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

/** The objects behind some references, as one caller sees them. What the caller may not see is in neither list. */
export interface ObjectSet {
  found: Resource[];
  missing: ObjectReference[];
}

export async function readObjectSet(client: ClusterClient, references: ObjectReference[]): Promise<ObjectSet> {
  const read = async (reference: ObjectReference): Promise<Resource | ObjectReference | undefined> => {
    const kind = await client.findKind(`${reference.kind}.${reference.group || 'v1.'}`, MISSING_KIND_MS);
    // A name also matches a group that it is the beginning of.
    if (kind?.group !== reference.group) return reference;
    if (!kind.verbs.includes('get') || (kind.namespaced && !isDnsLabel(reference.namespace))) return reference;
    if (!(await client.mayGet(kind, reference.namespace, reference.name))) return undefined;
    return (await findResource(client, kind, reference)) ?? reference;
  };
  const set: ObjectSet = { found: [], missing: [] };
  for (const each of await Promise.all(references.map((reference) => unless(read(reference), 'FORBIDDEN')))) {
    if (each && 'object' in each) set.found.push(each);
    else if (each) set.missing.push(each);
  }
  return set;
}

/** Each object once. */
export function byKindAndName(resources: Resource[]): Listing<Resource> {
  const placeOf = ({ kind, object }: Resource) => `${kind.kind} ${keyOf(object)} ${kind.group}`;
  return listingOf(new Map(resources.map((resource) => [placeOf(resource), resource])).values(), placeOf);
}

/** The worst health among the objects, with the name of the first that has it. One that is missing is DEGRADED. */
export async function worstHealth(caller: Caller, { found, missing }: ObjectSet): Promise<Health> {
  if (missing[0]) return degraded(`${missing[0].kind} "${missing[0].name}" does not exist`);
  const healths = await Promise.all(found.map((resource) => healthOfResource(caller, resource)));
  const state = HEALTH_STATES.find((each) => healths.some((health) => health?.state === each));
  const index = healths.findIndex((health) => health?.state === state);
  const { kind, object } = found[index] ?? {};
  if (!state || state === 'HEALTHY') return HEALTHY;
  return {
    state,
    message: `${kind?.kind} "${object?.metadata.name}": ${healths[index]?.message ?? state.toLowerCase()}`,
  };
}
