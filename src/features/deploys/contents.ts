import { titleOf } from '../../kube/manifests/manifest.ts';
import type { Budget } from '../../lib/budget.ts';
import { unless } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import type { Caller } from '../access/caller.ts';
import { type ObjectSet, readObjectSet } from '../resources/object-set.ts';
import type { Resource } from '../resources/resource.ts';
import type { Runs } from '../runs/runs.ts';
import { mayRead, readerOf } from '../runs/visibility.ts';
import { merged } from '../workloads/diagnosis.ts';
import type { Health } from '../workloads/health-state.ts';
import { problemsOfPod, problemsOfWorkload } from '../workloads/problems.ts';
import { healthOfResource } from '../workloads/related-health.ts';
import { isPod, isWorkload } from '../workloads/workloads.ts';
import { worstHealth } from '../workloads/worst-health.ts';
import type { Change, ObjectReference } from '../writes/change.ts';
import { type DeployRun, isClaim, isJob } from './deploy.ts';
import type { Deploy, DeployReader } from './deploy-reader.ts';
import { isOwnedBy } from './desired.ts';
import { referenceKey, referenceTo, visibleIn } from './namespaces.ts';

export interface Reading {
  caller: Caller;
  budget: Budget;
  runs: Runs;
  deployReader: DeployReader;
}

/** A deploy's objects, as one caller sees them. */
interface Contents {
  /** Whether a run has succeeded. */
  hasCurrent: boolean;
  /** For each object that should be there, by `referenceKey`, the run that applied it last. */
  expected: Map<string, { change: Change; run: DeployRun }>;
  /** What has become of those. */
  set: ObjectSet;
  /** What earlier runs applied, and no run has pruned. */
  leftovers: Resource[];
}

/** What each execution has read, so that a deploy's fields share it. */
const READ = new WeakMap<Budget, Map<string, Promise<Contents>>>();
/** In the units of an operation's cost. */
const COST = { run: 200, object: 10 };

export function contentsOf(reading: Reading, deploy: Deploy): Promise<Contents> {
  const read = READ.get(reading.budget) ?? new Map<string, Promise<Contents>>();
  const contents = read.get(deploy.id) ?? load(reading, deploy);
  READ.set(reading.budget, read.set(deploy.id, contents));
  return contents;
}

/** One that has lost the deploy's label has been handed over. A claim that was there before never gets the label. */
export async function resourcesOf(reading: Reading, deploy: Deploy): Promise<Resource[]> {
  const { set, leftovers } = await contentsOf(reading, deploy);
  return [...set.found, ...leftovers].filter(({ object }) => isOwnedBy(deploy, object) || isClaim(object));
}

/** Undefined for a deploy that has no objects. */
export async function deployHealth(reading: Reading, deploy: Deploy): Promise<Health | undefined> {
  const set = await judged(reading, deploy);
  return Object.values(set).some(({ length }) => length > 0) ? worstHealth(reading.caller, set) : undefined;
}

export async function deployProblems(reading: Reading, deploy: Deploy): Promise<Problem[]> {
  const { found, missing } = await judged(reading, deploy);
  const hint = 'Deploy or roll back to make it again.';
  const ofFound = await Promise.all(found.map((each) => unless(problemsOf(reading.caller, each), 'FORBIDDEN')));
  return merged([
    ...missing.map(({ kind, name }) => ({ code: 'NOT_FOUND', message: `${kind} "${name}" does not exist`, hint })),
    ...ofFound.flatMap((problems = []) => problems),
  ]);
}

/** The objects whose state is the deploy's. A Job may be deleted once it has run, and an earlier run's says nothing. */
async function judged(reading: Reading, deploy: Deploy): Promise<ObjectSet> {
  const { set, leftovers } = await contentsOf(reading, deploy);
  const found = (await resourcesOf(reading, deploy)).filter(
    (each) => !(isJob(each.object) && leftovers.includes(each)),
  );
  return { ...set, found, missing: set.missing.filter(({ group, kind }) => group !== 'batch' || kind !== 'Job') };
}

async function problemsOf(caller: Caller, resource: Resource): Promise<Problem[]> {
  const title = titleOf(resource.object);
  const named = (problems: Problem[]) => problems.map((each) => ({ ...each, message: `${title}: ${each.message}` }));
  if (isWorkload(resource)) return named(await problemsOfWorkload(caller, resource));
  if (isPod(resource)) return named(await problemsOfPod(caller, resource));
  const { state, message = 'it is degraded' } = (await healthOfResource(caller, resource)) ?? {};
  return state === 'DEGRADED' ? named([{ code: 'DEGRADED', message }]) : [];
}

async function load({ caller, budget, runs, deployReader }: Reading, deploy: Deploy): Promise<Contents> {
  const expected: Contents['expected'] = new Map();
  const { writers, inventory } = await budget.request(async () => {
    const writers = await deployReader.writers(caller, deploy);
    budget.spend(COST.run * (1 + writers.length), 'deploys');
    for (const run of writers) {
      for (const { diff: _, ...change } of await runs.changesOf(run)) {
        if (change.action === 'DELETED') expected.delete(referenceKey(change));
        else if (mayRead(readerOf(caller, run), { namespace: visibleIn(change) }))
          expected.set(referenceKey(change), { change, run });
      }
    }
    return { writers, inventory: await deployReader.inventory(deploy) };
  });
  const others = inventory.filter((reference) => !expected.has(referenceKey(reference)));
  budget.spend(COST.object * (expected.size + others.length), 'deploys');
  await budget.nextTurn();
  const read = (references: ObjectReference[]) =>
    readObjectSet(
      deploy.cluster.for(caller),
      references.map((each) => ({ ...each, namespace: each.namespace ?? deploy.namespace })),
    );
  const [set, { found }] = await Promise.all([
    read(Array.from(expected.values(), ({ change }) => change)),
    read(others),
  ]);
  // A manifest may give a cluster-wide object a namespace, and the inventory then has it under another key.
  const leftovers = found.filter(({ object }) => !expected.has(referenceKey(referenceTo(deploy, object))));
  return { hasCurrent: writers[0]?.status === 'SUCCEEDED', expected, set, leftovers };
}
