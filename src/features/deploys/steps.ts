import { typeOf } from '../../kube/manifests/manifest.ts';
import { aboutNamespace } from '../runs/visibility.ts';
import { changeOf, referenceOf, type Write } from '../writes/change.ts';
import { AT_ONCE, apply, type Prepared, prepare } from './apply.ts';
import { serverPartOf } from './baseline.ts';
import type { DeployContext, DeployTarget, Item } from './deploy.ts';
import { isPhasedHook } from './hooks.ts';
import { referenceKey } from './namespaces.ts';
import { record, warningsOf } from './progress.ts';

/** Work that is safe to repeat: to apply an item, or anything else. */
export type Step = {
  /** The name that its lines have in the log. */
  name: string;
  /** The namespace that it is about, if not the deploy's own. */
  about?: string;
} & ({ item: Item } | { item?: undefined; work(context: DeployContext): Promise<Write> | Promise<void> });

/**
 * Takes the steps that are left, and counts them so that another worker can carry on. Kinds are applied in order, since
 * one may need another. Neighbours of one kind are applied together, and the items that follow are looked up meanwhile.
 */
export async function takeSteps(context: DeployContext, target: DeployTarget, steps: Step[]): Promise<void> {
  const early = new Map<Item, Promise<Prepared | undefined>>();
  const applied = { ...context.state?.applied };
  const take = (step: Step) =>
    aboutNamespace(context, step.about, async (marking) => {
      if (!step.item) return (await step.work(marking)) ?? undefined;
      const prepared = early.get(step.item);
      early.delete(step.item);
      const write = await apply(target, step.item, context.signal, await prepared);
      if (write.after) applied[referenceKey(referenceOf(write))] = serverPartOf(write.after, step.item.manifest);
      return write;
    });

  for (let done = context.state?.done ?? 0; done < steps.length; ) {
    const ahead = steps.slice(done, done + AT_ONCE);
    for (const { item } of ahead) {
      if (!item) break;
      // It may fail for want of an earlier item, and is then looked up again in its turn.
      if (!early.has(item))
        early.set(
          item,
          prepare(target, item).catch(() => undefined),
        );
    }
    const end = ahead.findIndex((step, index) => index > 0 && !goTogether(ahead[0], step));
    const outcomes = await Promise.allSettled((end === -1 ? ahead : ahead.slice(0, end)).map(take));
    const writes = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' && outcome.value) || []);
    const refusal = outcomes.find((outcome) => outcome.status === 'rejected');
    // The steps of an interrupted run are taken again, and must not be listed twice.
    if (refusal && (writes.length === 0 || context.handover.aborted)) throw refusal.reason;
    done += refusal ? outcomes.indexOf(refusal) : outcomes.length;
    await record(context, { done, applied }, ahead[0]?.name ?? '', outputOf(writes));
    if (refusal) throw refusal.reason;
  }
}

/** Hooks have an order of their own. */
function goTogether(first: Step | undefined, { name, item }: Step): boolean {
  if (!first?.item || !item || isPhasedHook(first.item) || isPhasedHook(item)) return false;
  return first.name === name && typeOf(first.item.manifest) === typeOf(item.manifest);
}

function outputOf(writes: Write[]) {
  const each = writes.map((write) => ({ change: changeOf(write), texts: write.warnings }));
  return {
    changes: each.map(({ change }) => change),
    warnings: each.flatMap(({ change, texts }) => warningsOf(change, texts)),
  };
}
