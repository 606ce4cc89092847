import { byOwner } from '../../kube/cache/indexes.ts';
import { KINDS, type Kind, OTHER_KINDS, qualifiedName } from '../../kube/kinds.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { Listing } from '../../lib/listing.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { byKindAndName } from './object-set.ts';
import { MISSING_KIND_MS, related } from './relations.ts';
import type { Resource } from './resource.ts';

// Kubernetes cannot be asked what an object owns, so each kind that is looked in costs a mirror.

const COMMON = [...Object.values(KINDS), ...Object.values(OTHER_KINDS)].filter(
  (kind) => kind.namespaced && kind !== KINDS.Event,
);
const MAX_KINDS = 100;

/** The objects that name this one as an owner, by kind and name. Kinds that may not be read are passed over. */
export async function listChildren(caller: Caller, parent: Resource, names?: string[]): Promise<Listing<Resource>> {
  const client = parent.cluster.for(caller);
  const wanted = names ?? (await kindsNear(client, parent.kind));
  if (wanted.length > MAX_KINDS)
    throw new Failure(
      'LIMIT_EXCEEDED',
      `children are looked for in at most ${MAX_KINDS} kinds: name those in \`kinds\``,
    );
  const found = await Promise.all(wanted.map((each) => (typeof each === 'string' ? client.kind(each, 'kinds') : each)));
  const kinds = new Map([...(names ? [] : COMMON), ...found].map((kind) => [qualifiedName(kind), kind]));
  const lists = [...kinds.values()]
    .filter((kind) => kind.namespaced || !parent.kind.namespaced)
    .map((kind) =>
      unless(related(caller, parent, kind, byOwner, parent.object.metadata.uid), 'FORBIDDEN', 'NOT_FOUND'),
    );
  return byKindAndName((await Promise.all(lists)).flatMap((list) => list ?? []));
}

/** An operator's kinds share a domain: `cert-manager.io` has `acme.cert-manager.io` too. */
async function kindsNear(client: ClusterClient, parent: Kind): Promise<Kind[]> {
  const domainOf = ({ group }: Kind) => (/(^|\.)k8s\.io$/.test(group) ? group : group.split('.').slice(-2).join('.'));
  if (!parent.group.includes('.') || COMMON.includes(parent)) return [];
  const kinds = await client.kinds(MISSING_KIND_MS);
  return kinds.filter((kind) => domainOf(kind) === domainOf(parent) && kind.verbs.includes('watch'));
}
