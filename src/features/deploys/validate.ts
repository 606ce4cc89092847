import { titleOf } from '../../kube/manifests/manifest.ts';
import { digest } from '../../lib/digest.ts';
import { linesOf } from '../runs/run.ts';
import type { ObjectReference } from '../writes/change.ts';
import { type Change, changeOf, isPartialDiff, titleOfChange } from '../writes/change.ts';
import { createNamespace } from './create-namespace.ts';
import type { DeployContext, DeployTarget, DeployWarning, Item } from './deploy.ts';
import { dryRunAll } from './dry-run.ts';
import { reasonToSkip } from './hooks.ts';
import { inventoryOf } from './inventory.ts';
import { itemVisibleIn, mentionsOf, namespaceAmong, referenceKey, referenceTo, visibleIn } from './namespaces.ts';
import { requireSamePlan } from './plan.ts';
import { linesOfChange, withWarnings } from './progress.ts';
import { previewPrune } from './prune.ts';

/**
 * Checks every object with a server-side dry run. A dry run, and a run that is yet to be approved, save what would
 * change. Any other saves its inventory, and may then write. `earlier` is the inventory of the runs before.
 */
export async function validate(
  context: DeployContext,
  target: DeployTarget,
  earlier: ObjectReference[],
): Promise<void> {
  const { run, input, signal, save } = context;
  const { facts } = target;
  const isPlanOnly = input.requireApproval === true && !run.details.dryRun && !run.approvedAt;
  const isShown = run.details.dryRun || isPlanOnly;
  const items = target.items.filter((item) => !reasonToSkip(run.details, item, facts));
  const applied = await dryRunAll(target, items, isShown, signal);
  const pruned = await previewPrune(target, input.prune ? earlier : [], isShown, signal);
  const plan = [...applied.plan, ...pruned.plan];
  if (target.plan) requireSamePlan(target.plan, plan);

  const isImplied = !facts.hasNamespace && !namespaceAmong(items, target.namespace);
  const made = isImplied ? [changeOf(await createNamespace(target, signal, { dryRun: 'All' }))] : [];
  const changes = isShown ? [...made, ...applied.changes, ...pruned.changes] : [];
  const { warnings, lines } = withWarnings(run.details, 'validate', [
    ...(isPlanOnly ? changes.filter(({ diff }) => isPartialDiff(diff)).map(partialDiffWarning) : []),
    ...(facts.hasNamespace ? [] : [{ message: `namespace "${target.namespace}" is new: the deploy creates it` }]),
    ...itemWarnings(context, target, items),
    ...applied.warnings,
    ...pruned.warnings,
  ]);
  await save({
    // Another run may have added to the inventory since this one was asked for.
    mentions: mentionsOf(target, [...target.items, ...(input.skipped ?? [])], input.prune ? earlier : []),
    state: { facts, done: 0, isPlanOnly, plan: isPlanOnly ? plan : target.plan },
    details: {
      warnings,
      changes,
      ...(isPlanOnly && { planDigest: digest(JSON.stringify([run.id, changes])) }),
      ...(!isShown && { inventory: inventoryOf(target, target.items, earlier) }),
    },
    lines: [
      ...linesOf('validate', `Validated ${items.length} ${items.length === 1 ? 'object' : 'objects'}`),
      ...changes.flatMap((change) => linesOfChange('validate', change, ' (dry run)')),
      ...lines,
      ...(isPlanOnly ? linesOf('approval', 'Waiting for runApprove') : []),
    ],
  });
}

/** Says which items are skipped, and which of the `applied` ones are not taken as written. */
function itemWarnings({ run, input }: DeployContext, target: DeployTarget, applied: Item[]): DeployWarning[] {
  const keys = new Set(applied.map(({ manifest }) => referenceKey(referenceTo(target, manifest))));
  return [...(input.skipped ?? []), ...target.items].flatMap((item) => {
    const isApplied = keys.has(referenceKey(referenceTo(target, item.manifest)));
    const notes = [item.warning ?? [], item.promotionWarnings ?? []].flat().join('; ');
    const text = isApplied ? notes : `skipped, since ${reasonToSkip(run.details, item, target.facts)}`;
    return text ? { message: `${titleOf(item.manifest)}: ${text}`, namespace: itemVisibleIn(target, item) } : [];
  });
}

function partialDiffWarning(change: Change): DeployWarning {
  const text = 'its diff is too large to show whole, so an approval also covers changes that are not shown';
  return { message: `${titleOfChange(change)}: ${text}`, namespace: visibleIn(change) };
}
