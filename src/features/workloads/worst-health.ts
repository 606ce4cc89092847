import type { Caller } from '../access/caller.ts';
import type { ObjectSet } from '../resources/object-set.ts';
import { degraded, HEALTH_STATES, HEALTHY, type Health } from './health-state.ts';
import { healthOfResource } from './related-health.ts';

/** The worst health among the objects, with the name of the first that has it. One that is missing is DEGRADED. */
export async function worstHealth(caller: Caller, { found, missing, refused }: ObjectSet): Promise<Health> {
  if (missing[0]) return degraded(`${missing[0].kind} "${missing[0].name}" does not exist`);
  const healths = await Promise.all(found.map((resource) => healthOfResource(caller, resource)));
  const state = HEALTH_STATES.find((each) => healths.some((health) => health?.state === each));
  const index = healths.findIndex((health) => health?.state === state);
  const { kind, object } = found[index] ?? {};
  if (refused[0] && state !== 'DEGRADED')
    return { state: 'UNKNOWN', message: `the gateway may not read ${refused[0].kind} "${refused[0].name}"` };
  if (!state || state === 'HEALTHY') return HEALTHY;
  return {
    state,
    message: `${kind?.kind} "${object?.metadata.name}": ${healths[index]?.message ?? state.toLowerCase()}`,
  };
}
