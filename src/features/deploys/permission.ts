import type { Sql } from '../../db/sql.ts';
import { Failure, unless } from '../../lib/errors.ts';
import { holderOf, type Permissions } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { requireAllowedObject, requirePodSecurity } from '../clusters/scoped-key-rules.ts';
import { MISSING_KIND_MS } from '../resources/relations.ts';
import type { Runs } from '../runs/runs.ts';
import { mayRead, readerOf } from '../runs/visibility.ts';
import type { ObjectReference } from '../writes/change.ts';
import { withWriteErrors } from '../writes/errors.ts';
import { requireAllowedObjects } from '../writes/permission.ts';
import { type DeployDetails, type DeployInput, type DeployName, type DeployRun, type Item, itemsOf } from './deploy.ts';
import { type Found, kindOf } from './find.ts';
import { reasonToSkip } from './hooks.ts';
import { lastInventory, leftovers } from './inventory.ts';
import { namespaceOf, namespacesOf, visibleIn } from './namespaces.ts';
import { type SealedRuns, unseal } from './sealed.ts';

// What it takes to ask for a deploy. The run checks its starter again, since it may begin much later.

/** All that a run may write. */
export interface Intent extends DeployName {
  input: DeployInput;
  details: DeployDetails;
  /** What it may prune. */
  inventory: ObjectReference[];
}

/** The verbs that a change takes besides `get` and `patch`. */
const VERBS = {
  CREATED: ['create'],
  RECREATED: ['delete', 'create'],
  DELETED: ['delete'],
  CONFIGURED: [],
  UNCHANGED: [],
};

/** Holds the caller to the cluster's own RBAC, and one for some namespaces to its rules. */
export async function requireMayDeploy(client: ClusterClient, intent: Intent): Promise<void> {
  const items = itemsOf(intent.input.stages);
  await requireRights(client, intent, items);
  if (client.caller.namespaces === null) return;
  for (const namespace of namespacesOf(intent, items)) await requirePodSecurity(client, namespace);
  for (const item of items.filter((each) => !reasonToSkip(intent.details, each)))
    await withWriteErrors(item, () => findWritable(client, intent, item, items));
  await leftovers(client, intent, intent.inventory, items);
}

/** Looks up an item's kind and live object. It fails unless the caller may write one and overwrite the other. */
export async function findWritable(
  client: ClusterClient,
  deploy: DeployName,
  item: Item,
  items: Item[],
): Promise<Found> {
  const { manifest } = item;
  const namespace = namespaceOf(deploy, manifest);
  const { kind, definition } = await kindOf(client, item, items);
  requireAllowedObject(client.caller, kind, manifest);
  const live = await unless(client.collection(kind, namespace).getUntrimmed(manifest.metadata.name), 'NOT_FOUND');
  // An apply keeps the account and the class that somebody else has set.
  await requireAllowedObjects(client, kind, namespace, live ? [manifest, live] : [manifest]);
  return { kind, live, definition };
}

/** Refuses at once what the cluster's RBAC would refuse in the run. A kind that is not known yet is left to the run. */
async function requireRights(client: ClusterClient, deploy: DeployName, items: Item[]): Promise<void> {
  const { rbac } = client;
  if (!rbac) return;
  for (const item of items) {
    const kind = (await unless(kindOf(client, item, items), 'INVALID_INPUT'))?.kind;
    const [namespace, { name }] = [namespaceOf(deploy, item.manifest), item.manifest.metadata];
    for (const verb of ['get', 'patch']) if (kind) await rbac.requireOn(verb, kind, namespace, name);
  }
}

/** Refuses a caller who is not shown all that a run applies. It comes first, since a later refusal would name the object. */
export async function requireSeesAll(runs: Runs, caller: Permissions, run: DeployRun): Promise<void> {
  const applied = (await runs.changesOf(run)).filter(({ action }) => action !== 'DELETED');
  if (!applied.every((change) => mayRead(readerOf(caller, run), { namespace: visibleIn(change) })))
    throw new Failure('FORBIDDEN', `run ${run.id} has objects outside the ${holderOf(caller)}'s namespaces`);
}

/** A run writes as its starter, so nothing but this keeps an approver to what they could have deployed themselves. */
export async function requireApprover(deps: SealedRuns & { sql: Sql }, client: ClusterClient, run: DeployRun) {
  const { caller, rbac } = client;
  await requireSeesAll(deps.runs, caller, run);
  const { input } = await unseal(deps, run);
  if (!input.registryIds.every((id) => caller.registries?.includes(id) ?? true))
    throw new Failure('FORBIDDEN', `the run uses a registry outside the ${holderOf(caller)}'s scope`);
  const inventory = input.prune ? await lastInventory(deps.sql, run.target) : [];
  await requireMayDeploy(client, { ...run, input, inventory });
  if (!rbac) return;
  for (const { group, kind: kindName, namespace = run.namespace, name, action } of await deps.runs.changesOf(run)) {
    const kind = await client.findKind(`${kindName}.${group || 'v1.'}`, MISSING_KIND_MS);
    // A kind that the run brings along has no name in RBAC yet, and its CRD is among the changes.
    for (const verb of VERBS[action]) if (kind) await rbac.requireOn(verb, kind, namespace, name);
  }
}
