import type { Problem } from '../../lib/problem.ts';
import type { Progress } from '../../tofu/output.ts';
import { addressesIn, type State } from '../../tofu/state.ts';
import { Cancelled, RunFailure } from '../runs/run.ts';
import type { Runner } from './runners.ts';
import { untrackedBy, untrackedProblem } from './untracked.ts';

const RETRY = 'infraUpdate tries again, and infraDestroy removes what has been made.';

/**
 * The resources of the protected types that a plan would lose. One that the state has and the plan creates counts
 * too: with another account's credential or another region it only seems to be gone, and would be left running.
 */
export function resourcesLostByApply(
  { changes }: Progress,
  state: State | undefined,
  protectedTypes: string[],
): string[] {
  const tracked = addressesIn(state);
  return changes
    .filter(({ type, address }) => protectedTypes.includes(type) && tracked.includes(address))
    .filter(({ action }) => !['update', 'noop', 'read', 'move'].includes(action))
    .map(({ address }) => address);
}

/** The resources of the protected types that a plan to destroy leaves out, as it does with another account's credential. */
export function resourcesMissedByDestroy(
  { changes }: Progress,
  state: State | undefined,
  protectedTypes: string[],
): string[] {
  const deleted = changes.filter(({ action }) => action === 'delete').map(({ address }) => address);
  return addressesIn(state).filter(
    (address) => protectedTypes.includes(address.split('.')[0] ?? '') && !deleted.includes(address),
  );
}

/** The error for a runner that did not succeed. `stopped` is why it was asked to stop, if it was. */
export function runnerFailure(runner: Runner, loss: Problem[], state: State | undefined, stopped: unknown): Error {
  const { result } = runner;
  const left = untrackedBy(runner, state);
  const untracked = left ? [untrackedProblem(left)] : [];
  if (stopped instanceof Cancelled) return new Cancelled(untracked);
  const causes = stopped instanceof RunFailure ? stopped.problems : result ? causesIn(runner, result) : loss;
  const [first = { code: 'RUNNER_LOST', message: 'the runner was lost' }, ...rest] = causes;
  const message = [first, ...untracked].map((problem) => problem.message).join('; ');
  return new RunFailure(message, [first, ...rest, ...untracked]);
}

function causesIn({ progress, phase }: Runner, { exited, interrupted }: NonNullable<Runner['result']>): Problem[] {
  if (!exited)
    return [{ code: 'RUNNER_LOST', message: 'OpenTofu was killed, perhaps for want of memory', hint: RETRY }];
  if (interrupted) {
    const message = 'the runner was told to stop, as when its Job is deleted or its node drained, and saved its state';
    return [{ code: 'RUNNER_INTERRUPTED', message, hint: RETRY }];
  }
  const errors = progress.errors.length > 0 ? progress.errors : ["see the run's log"];
  return errors.map((error) =>
    error.startsWith('Saved plan is stale')
      ? { code: 'PLAN_STALE', message: 'the plan is stale: the state has changed since', hint: 'Start a new run.' }
      : { code: 'TOFU_FAILED', message: `OpenTofu could not ${phase}: ${error}`, hint: `Mend the cause. ${RETRY}` },
  );
}
