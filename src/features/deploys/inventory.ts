import { and, desc, eq, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { runs } from '../../db/tables/runs.ts';
import { AggregatedApiDown } from '../../kube/client/api-error.ts';
import type { Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import { holderOf } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireAllowedObject } from '../clusters/scoped-key-rules.ts';
import type { ObjectReference } from '../writes/change.ts';
import type { DeployName, Item } from './deploy.ts';
import { isOwnedBy } from './desired.ts';
import { referenceKey, referenceTo } from './namespaces.ts';

// A label alone could not say what a deploy has made: controllers copy labels, and no request lists every kind. So each
// run hands the next a list of all that it, and any run before it, may have left.

/** Kinds that hold data, or whose deletion deletes other objects. Each is `GROUP/Kind`. */
const NEVER_PRUNED = [
  '/PersistentVolumeClaim',
  '/PersistentVolume',
  '/Namespace',
  '/Node',
  'apiextensions.k8s.io/CustomResourceDefinition',
];

export interface Leftover {
  kind: Kind;
  /** With a Secret's values. */
  live: KubeObject;
}

export async function lastInventory(db: Sql, target: string): Promise<ObjectReference[]> {
  const inventory = sql<ObjectReference[]>`${runs.details} -> 'inventory'`;
  const [last] = await db
    .select({ inventory })
    .from(runs)
    .where(and(eq(runs.target, target), sql`${inventory} is not null`))
    .orderBy(desc(runs.number))
    .limit(1);
  return last?.inventory ?? [];
}

/** Whether the deploy's last successful run left anything. Undefined if no run has begun to write. */
export async function isInstalled(db: Sql, target: string): Promise<boolean | undefined> {
  const [last] = await db
    .select({ status: runs.status, isEmpty: sql<boolean>`${runs.details} -> 'inventory' = '[]'` })
    .from(runs)
    .where(and(eq(runs.target, target), sql`${runs.details} -> 'inventory' is not null`))
    .orderBy(desc(eq(runs.status, 'SUCCEEDED')), desc(runs.number))
    .limit(1);
  return last && last.status === 'SUCCEEDED' && !last.isEmpty;
}

export function inventoryOf(deploy: DeployName, items: Item[], earlier: ObjectReference[] = []): ObjectReference[] {
  const all = [...earlier, ...items.map(({ manifest }) => referenceTo(deploy, manifest))];
  const prunable = all.filter(({ group, kind }) => !NEVER_PRUNED.includes(`${group}/${kind}`));
  return [...new Map(prunable.map((each) => [referenceKey(each), each])).values()];
}

/**
 * What is to be pruned, newest first, and what cannot be looked up since its aggregated API is down. It fails unless the
 * caller may delete all of it.
 */
export async function leftovers(
  client: ClusterClient,
  deploy: DeployName,
  inventory: ObjectReference[],
  items: Item[],
) {
  const wanted = inventoryOf(deploy, items);
  const anywhere = (reference: ObjectReference) => referenceKey({ ...reference, namespace: undefined });
  const [keys, clusterWideKeys] = [new Set(wanted.map(referenceKey)), new Set(wanted.map(anywhere))];
  const found = new Map<string, Leftover>();
  const unreachable: ObjectReference[] = [];
  for (const reference of inventoryOf(deploy, [], inventory)
    .filter((each) => !keys.has(referenceKey(each)))
    .reverse()) {
    const { group, name, namespace = deploy.namespace } = reference;
    const kind = await client.findKind(`${reference.kind}.${group || 'v1.'}`).catch((error) => {
      if (!(error instanceof AggregatedApiDown)) throw error;
      unreachable.push(reference);
    });
    // A manifest may give a cluster-wide object any namespace.
    if (!kind || kind.group !== group || (!kind.namespaced && clusterWideKeys.has(anywhere(reference)))) continue;
    if (!client.sees(kind, { namespace, name }))
      throw new Failure(
        'FORBIDDEN',
        `the deploy has objects outside the ${holderOf(client.caller)}'s namespaces, which it cannot prune`,
      );
    const live = await unless(client.collection(kind, namespace).getUntrimmed(name), 'NOT_FOUND');
    if (!live || !isOwnedBy(deploy, live) || live.metadata.deletionTimestamp) continue;
    requireAllowedObject(client.caller, kind, live);
    found.set(live.metadata.uid, { kind, live });
  }
  return { found: [...found.values()], unreachable };
}
