import { and, desc, eq, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { runs } from '../../db/tables/runs.ts';
import type { Kind } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireAllowedKind, requireAllowedObject } from '../clusters/scoped-key-rules.ts';
import { type DeployName, type Item, keyOf, type ObjectReference, referenceTo } from './deploy.ts';
import { isOwnedBy } from './desired.ts';

// A label alone could not say what a deploy has made: controllers copy labels, and no request lists every kind. So each
// run hands the next a list of all that it, and any run before it, may have left.

/** Kinds that hold data, or whose deletion deletes other objects. */
const NEVER_PRUNED = ['PersistentVolumeClaim', 'PersistentVolume', 'Namespace', 'CustomResourceDefinition'];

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

export function inventoryOf(items: Item[], earlier: ObjectReference[] = []): ObjectReference[] {
  const all = [...earlier, ...items.map(({ manifest }) => referenceTo(manifest))];
  return [...new Map(all.map((each) => [keyOf(each), each])).values()].filter(
    ({ kind }) => !NEVER_PRUNED.includes(kind),
  );
}

/** What is to be pruned, newest first. It fails unless the caller may delete all of it. */
export async function leftovers(
  client: ClusterClient,
  address: DeployName,
  inventory: ObjectReference[],
  items: Item[],
): Promise<Leftover[]> {
  const wanted = new Set(inventoryOf(items).map(keyOf));
  const found: Leftover[] = [];
  for (const { group, kind: kindName, name } of inventory.filter((each) => !wanted.has(keyOf(each))).reverse()) {
    const kind = await client.findKind(`${kindName}.${group || 'v1.'}`);
    if (kind?.group !== group) continue;
    if (!kind.namespaced) requireAllowedKind(client.caller, kind);
    const live = await unless(client.collection(kind, address.namespace).getUntrimmed(name), 'NOT_FOUND');
    if (!live || !isOwnedBy(address, live) || live.metadata.deletionTimestamp) continue;
    requireAllowedObject(client.caller, kind, live);
    found.push({ kind, live });
  }
  return found;
}
