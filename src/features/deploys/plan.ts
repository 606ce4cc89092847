import { type Manifest, withoutAt } from '../../kube/manifests/manifest.ts';
import { withoutServerFields } from '../../kube/manifests/server-fields.ts';
import { valueAt } from '../../kube/objects.ts';
import { digest } from '../../lib/digest.ts';
import { RunFailure } from '../runs/run.ts';
import { referenceOf, titleOfChange, type Write } from '../writes/change.ts';
import { isJob, type PlannedChange } from './deploy.ts';
import { referenceKey, visibleIn } from './namespaces.ts';

// An approval is for one diff. Two dry runs of the same write can differ, as in a port that the server picks, so a plan
// records what each diff was made from: the object that was there, and what is to be sent.

export function plannedChange(write: Write): PlannedChange {
  const { sent } = write;
  // A Job that has run is replaced whatever it holds, and its TTL may delete it meanwhile.
  const before = write.before && !(sent && isJob(sent)) ? withoutServerFields(write.before) : undefined;
  // A count that the deploy keeps is in no diff, so an autoscaler may go on changing it.
  const keepsCount = valueAt(before, ['spec', 'replicas']) === valueAt(sent, ['spec', 'replicas']);
  const compared = (object?: Manifest) => (object && keepsCount ? withoutAt(object, ['spec'], ['replicas']) : object);
  return { ...referenceOf(write), isNew: !before, digest: digest(JSON.stringify([before, sent].map(compared))) };
}

/** Fails unless a new dry run was made from the same objects as the approved one. */
export function requireSamePlan(approved: PlannedChange[], present: PlannedChange[]): void {
  const notIn = (plan: PlannedChange[]) => {
    const digests = new Map(plan.map((each) => [referenceKey(each), each.digest]));
    return (change: PlannedChange) => digests.get(referenceKey(change)) !== change.digest;
  };
  const changed = present.find(notIn(approved)) ?? approved.find(notIn(present));
  if (changed) throw stalePlan(changed);
}

/** Whether an object has changed since the plan. One that was to be created may be made by the run's own earlier steps. */
export function hasLeftPlan(approved: PlannedChange[], present: PlannedChange): boolean {
  const planned = approved.find((each) => referenceKey(each) === referenceKey(present));
  return !planned?.isNew && planned?.digest !== present.digest;
}

export function stalePlan(change: PlannedChange): RunFailure {
  return RunFailure.of({
    code: 'PLAN_STALE',
    message: `the approved diff is stale: ${titleOfChange(change)}, or an env group of it, has changed since`,
    hint: 'Start the run again for a new diff.',
    namespace: visibleIn(change),
  });
}
