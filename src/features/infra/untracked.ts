import { eq } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { infras } from '../../db/tables/infra.ts';
import { runs } from '../../db/tables/runs.ts';
import type { Problem } from '../../lib/problem.ts';
import { addressesIn, type State } from '../../tofu/state.ts';
import { appendLines } from '../runs/lines.ts';
import { linesOf, type Run } from '../runs/run.ts';
import { readInfra } from './infras.ts';
import type { Runner } from './runners.ts';

// A resource can exist without being in OpenTofu's state: its runner was lost, or its provider gave up waiting and
// dropped it, as DigitalOcean's does with a cluster. It is billed, and no later apply or destroy knows of it.

const CODE = 'UNTRACKED_RESOURCES';
const HINT =
  "Look for them in the cloud by the infra's name and tags, and delete any that the infra's runs do not manage.";
const FORGET = 'Then give `forgetUntracked` to the next infraUpdate or infraDestroy.';

/**
 * What an apply that did not succeed may have made outside the state. A lost runner may have begun more than it
 * reported, so `unreported` is all else that it was to create.
 */
export function untrackedBy({ phase, process, result, progress }: Runner, state: State | undefined) {
  if (phase !== 'apply' || !process || result?.ok) return undefined;
  const tracked = addressesIn(state);
  const planned = (wanted: string) =>
    progress.changes.filter(({ action }) => action === wanted).map(({ address }) => address);
  const isLost = !result?.exited;
  // The state may still have, at the same address, the resource that was being replaced.
  const isDropped = (each: string) => progress.failed?.includes(each) && !addressesIn(state, 'tainted').includes(each);
  const mayHoldOld = (each: string) => planned('replace').includes(each) && (isLost || isDropped(each));
  const begun = progress.begun.filter((each) => !tracked.includes(each) || mayHoldOld(each));
  const unreported = isLost
    ? planned('create').filter((each) => !progress.begun.includes(each) && !tracked.includes(each))
    : [];
  return isLost || begun.length > 0 ? { begun, unreported } : undefined;
}

export function untrackedProblem({ begun, unreported }: { begun: string[]; unreported: string[] }): Problem {
  const parts = [
    begun.length > 0 && `these may exist untracked: ${begun.join(', ')}`,
    unreported.length > 0 &&
      `if it went on after its last report, these may be untracked${begun.length > 0 ? ' too' : ''}: ${unreported.join(', ')}`,
  ].filter(Boolean);
  if (parts.length === 0) return { code: CODE, message: 'it was creating nothing, so nothing is untracked' };
  return { code: CODE, message: parts.join('; '), hint: `${HINT} ${FORGET}` };
}

export async function addUntracked(tx: Sql, infraId: string, more: string[]): Promise<void> {
  const { untracked } = await readInfra(tx, infraId);
  await tx
    .update(infras)
    .set({ untracked: [...new Set([...untracked, ...more])] })
    .where(eq(infras.id, infraId));
}

/** Adds what is still untracked to the problems and the log of a run that has just ended, however it has. */
export async function remindOfUntracked(
  tx: Sql,
  run: Run,
  untracked: string[],
  state: State | undefined,
): Promise<void> {
  if (untracked.length === 0) return;
  const tracked = addressesIn(state);
  const names = untracked.map((each) => (tracked.includes(each) ? `a second ${each}, besides the one in use` : each));
  const hint = tracked.length > 0 ? `${HINT} ${FORGET}` : HINT;
  const problem = { code: CODE, message: `these may still exist, untracked: ${names.join('; ')}`, hint };
  await tx
    .update(runs)
    .set({ problems: [...run.problems, problem] })
    .where(eq(runs.id, run.id));
  await appendLines(tx, run.id, linesOf('untracked', `Warning: ${problem.message}`));
}
