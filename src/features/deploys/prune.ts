import { retryClusterOutages } from '../../kube/client/outages.ts';
import { unless } from '../../lib/errors.ts';
import { CLUSTER_WIDE, problemsAbout } from '../runs/visibility.ts';
import type { ObjectReference } from '../writes/change.ts';
import { changeOf, type Write } from '../writes/change.ts';
import { withWriteErrors } from '../writes/errors.ts';
import { writerOf } from './apply.ts';
import type { DeployContext, DeployTarget, DeployWarning } from './deploy.ts';
import { inventoryOf, type Leftover, leftovers } from './inventory.ts';
import { namespaceOf, referenceTo, visibleIn } from './namespaces.ts';
import { hasLeftPlan, plannedDeletion, stalePlan } from './plan.ts';
import { record } from './progress.ts';

/** What a prune would delete, given the inventory of the runs before. */
export async function previewPrune(
  target: DeployTarget,
  inventory: ObjectReference[],
  isShown: boolean,
  signal: AbortSignal,
) {
  const { found, unreachable } = await findLeftovers(target, inventory, signal);
  const writes = found.map((leftover) => deletionOf(target, leftover));
  return {
    changes: writes.map((write) => changeOf(write, isShown)),
    plan: writes.map(plannedDeletion),
    warnings: unreachable.map(notPruned),
  };
}

export async function prune(context: DeployContext, target: DeployTarget): Promise<void> {
  const { signal, run } = context;
  const { found, unreachable } = await findLeftovers(target, run.details.inventory ?? [], signal);
  for (const leftover of found) {
    const { kind, live } = leftover;
    const deletion = deletionOf(target, leftover);
    const planned = plannedDeletion(deletion);
    if (target.plan && hasLeftPlan(target.plan, planned)) throw stalePlan(planned);
    const change = changeOf(deletion);
    const writer = writerOf({ client: target.client, namespace: namespaceOf(target, live) }, kind);
    const remove = () => unless(writer.delete(live.metadata.name, { uid: live.metadata.uid }), 'NOT_FOUND', 'CONFLICT');
    const removal = () =>
      withWriteErrors({ manifest: live, origin: 'prune' }, () => retryClusterOutages(signal, remove));
    await problemsAbout(visibleIn(change), removal, signal);
    await record(context, {}, 'prune', { changes: [change] });
  }
  await record(context, {}, 'prune', { warnings: unreachable.map(notPruned) });
  await context.save({ details: { inventory: inventoryOf(target, target.items, unreachable) } });
}

/** A failure may name any object that the starter can see. If one may be elsewhere, it is hidden from scoped keys. */
function findLeftovers(target: DeployTarget, inventory: ObjectReference[], signal: AbortSignal) {
  const { client, items } = target;
  const find = () => retryClusterOutages(signal, () => leftovers(client, target, inventory, items));
  const isAllHere = client.caller.namespaces !== null && inventory.every(({ namespace }) => namespace === undefined);
  return problemsAbout(isAllHere ? undefined : CLUSTER_WIDE, find, signal);
}

function deletionOf(target: DeployTarget, { kind, live }: Leftover): Write {
  return { ...referenceTo(target, live), kind, before: live };
}

function notPruned({ kind, name, group }: ObjectReference): DeployWarning {
  return {
    message: `${kind} "${name}": the API of ${group} is down, so it is left for the next prune`,
    namespace: CLUSTER_WIDE,
  };
}
