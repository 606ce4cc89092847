import { type Manifest, withoutAt } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { digest } from '../../lib/digest.ts';
import { RunFailure } from '../runs/run.ts';
import { diffedFields, referenceOf, titleOfChange, type Write } from '../writes/change.ts';

import type { Item, PlannedChange } from './deploy.ts';
import { referenceKey, visibleIn } from './namespaces.ts';

// An approval is for one diff. Two dry runs of the same write can differ, as in a port that the server picks, so a plan
// records what each diff was made from: the object that was there, and what is to be sent.

/** The plan's entry for an item. `isReplacement` says that the Job which has its name must be deleted first. */
export function plannedWrite(
  item: Item,
  { unchanged, body }: { unchanged: Write; body: Manifest },
  isReplacement = false,
): PlannedChange {
  // The Job of a JOB app or a hook is made anew in each run, so the one that is there makes no difference.
  const before = item.runs?.type === 'JOB' ? undefined : unchanged.before;
  return {
    ...referenceOf(unchanged),
    isNew: !before,
    digest: digestOf(before, body),
    digestOnceDeleted: isReplacement ? digestOf(undefined, body) : undefined,
  };
}

/** The plan's entry for an object that is pruned. */
export function plannedDeletion(deletion: Write): PlannedChange {
  return { ...referenceOf(deletion), isNew: false, digest: digestOf(deletion.before, undefined) };
}

function digestOf(live: Manifest | undefined, sent: Manifest | undefined): string {
  const before = live && diffedFields(live);
  // A count that the deploy keeps is in no diff, so an autoscaler may go on changing it.
  const keepsCount = valueAt(before, ['spec', 'replicas']) === valueAt(sent, ['spec', 'replicas']);
  const compared = (object?: Manifest) => (object && keepsCount ? withoutAt(object, ['spec'], ['replicas']) : object);
  return digest(JSON.stringify([before, sent].map(compared)));
}

/** Fails unless a new dry run was made from the same objects as the approved one. */
export function requireSamePlan(approved: PlannedChange[], present: PlannedChange[]): void {
  const planned = new Map(approved.map((each) => [referenceKey(each), each]));
  const keys = new Set(present.map(referenceKey));
  const changed =
    present.find((each) => !matches(planned.get(referenceKey(each)), each)) ??
    approved.find((each) => !keys.has(referenceKey(each)));
  if (changed) throw stalePlan(changed);
}

/** Whether an object has changed since the plan. One that was to be created may be made by the run's own earlier steps. */
export function hasLeftPlan(approved: PlannedChange[], present: PlannedChange): boolean {
  const planned = approved.find((each) => referenceKey(each) === referenceKey(present));
  return !planned?.isNew && !matches(planned, present);
}

function matches(planned: PlannedChange | undefined, present: PlannedChange): boolean {
  return present.digest === planned?.digest || present.digest === planned?.digestOnceDeleted;
}

export function stalePlan(change: PlannedChange): RunFailure {
  return RunFailure.of({
    code: 'PLAN_STALE',
    message: `the approved diff is stale: ${titleOfChange(change)}, or an env group of it, has changed since`,
    hint: 'Start the run again for a new diff.',
    namespace: visibleIn(change),
  });
}
