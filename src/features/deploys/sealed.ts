import type { Sealer } from '../../lib/sealer.ts';
import { type Run, sealContext } from '../runs/run.ts';
import type { Runs } from '../runs/runs.ts';
import type { DeployInput, DeployState } from './deploy.ts';

export interface SealedRuns {
  runs: Runs;
  sealer: Sealer;
}

/** A deploy's input, with its Secrets' values, and its state once it has been validated. It checks no permission. */
export async function unseal({ runs, sealer }: SealedRuns, run: Run) {
  const { input, state } = await runs.stored(run);
  return {
    input: sealer.openJson<DeployInput>(sealContext('input', run.id), input),
    state: state === null ? undefined : sealer.openJson<DeployState>(sealContext('state', run.id), state),
  };
}
