import { KINDS } from '../../kube/kinds.ts';
import type { Budget } from '../../lib/budget.ts';
import { Failure, failedWith, unless } from '../../lib/errors.ts';
import { parseTime } from '../../lib/time.ts';
import type { Caller } from '../access/caller.ts';
import { SYSTEM } from '../access/caller.ts';
import { type ObjectReference, type ObjectSet, readObjectSet } from '../resources/object-set.ts';
import { degraded, type Health, progressing } from '../workloads/health-state.ts';
import { worstHealth } from '../workloads/worst-health.ts';
import { objectsIn } from './manifest.ts';
import { decodePayload, type Payload, UnreadableRelease } from './payload.ts';
import type { Release, Secret } from './releases.ts';

// A mirror has no Secret's data. A revision's is fetched when it is first asked for, and only these extracts are kept.

export interface Summary {
  chart: string;
  chartVersion: string;
  appVersion?: string;
  deployedAt?: Date;
}

interface Reading {
  caller: Caller;
  budget: Budget;
}

const SUMMARIES = new WeakMap<Secret, Promise<Summary>>();
const REFERENCES = new WeakMap<Secret, Promise<ObjectReference[]>>();
/** What each execution has read, so that `health` and `resources` share it. */
const READ = new WeakMap<Budget, { sets: Map<Secret, Promise<ObjectSet>>; objects: number }>();
/** For one execution. Past it only the further releases fail, so that forged ones cannot fail the whole list. */
const MAX_OBJECTS = 20_000;
/** In the units of an operation's cost. */
const COST_OF_OBJECT = 10;

/** Its names are empty if the Secret cannot be read, so that one such Secret does not fail a whole list. */
export function summaryOf(reading: Reading, release: Release): Promise<Summary> {
  const summarise = ({ chart: { metadata }, info }: Payload) => ({
    chart: metadata.name,
    chartVersion: metadata.version,
    appVersion: metadata.appVersion || undefined,
    deployedAt: parseTime(info?.last_deployed),
  });
  return extract(SUMMARIES, reading, release, summarise).catch((error) => {
    if (!(error instanceof UnreadableRelease) && !failedWith(error, 'NOT_FOUND')) throw error;
    return { chart: '', chartVersion: '' };
  });
}

/** The live objects that a revision names, read as the caller. */
export function objectsOf(reading: Reading, release: Release): Promise<ObjectSet> {
  const { budget, caller } = reading;
  const read = READ.get(budget) ?? { sets: new Map<Secret, Promise<ObjectSet>>(), objects: 0 };
  const load = async () => {
    const pick = ({ manifest }: Payload) => objectsIn(manifest, release.namespace, budget.nextTurn);
    const references = (await unless(extract(REFERENCES, reading, release, pick), 'NOT_FOUND')) ?? [];
    if (read.objects + references.length > MAX_OBJECTS)
      throw new Failure('LIMIT_EXCEEDED', `one query reads at most ${MAX_OBJECTS} objects of releases: ask for fewer`);
    read.objects += references.length;
    budget.spend(COST_OF_OBJECT * references.length, 'helmReleases');
    await budget.nextTurn();
    return readObjectSet(release.cluster.for(caller), references);
  };
  const set = read.sets.get(release.secret) ?? load();
  read.sets.set(release.secret, set);
  READ.set(budget, read);
  return set;
}

/** Undefined for a revision that is no longer installed. */
export async function releaseHealth(reading: Reading, release: Release): Promise<Health | undefined> {
  const { status } = release;
  if (status === 'failed') return degraded('its last install, upgrade or rollback has failed');
  if (status.startsWith('pending-') || status === 'uninstalling') return progressing(`it is ${status}`);
  if (status !== 'deployed') return undefined;
  try {
    return await worstHealth(reading.caller, await objectsOf(reading, release));
  } catch (error) {
    if (!(error instanceof UnreadableRelease)) throw error;
    return { state: 'UNKNOWN', message: error.message };
  }
}

/** A Secret that cannot be read stays so. Any other failure is tried again by the next reader. */
function extract<T>(
  known: WeakMap<Secret, Promise<T>>,
  { budget }: Reading,
  { cluster, secret, namespace }: Release,
  pick: (payload: Payload) => T | Promise<T>,
): Promise<T> {
  const load = async () => {
    // As the gateway, since all callers share the result. Each was allowed to list the Secret.
    const { data } = await cluster
      .for(SYSTEM)
      .collection<Secret>(KINDS.Secret, namespace)
      .getUntrimmed(secret.metadata.name);
    await budget.nextTurn();
    return pick(decodePayload(data?.release));
  };
  let extracting = known.get(secret);
  if (!extracting) {
    extracting = budget.request(load);
    known.set(secret, extracting);
    extracting.catch((error) => error instanceof UnreadableRelease || known.delete(secret));
  }
  return extracting;
}
