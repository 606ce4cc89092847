import type { Problem } from '../../lib/problem.ts';
import type { RunContext } from '../runs/run.ts';
import type { Launcher } from './launcher.ts';
import { STOP_SECONDS } from './runner-job.ts';
import type { Runner, Runners } from './runners.ts';

const POLL_MS = 500;
/** A runner that is reporting is alive, whatever else it seems to be. */
const QUIET_MS = 2500;

const DID_NOT_STOP: Problem = { code: 'RUNNER_LOST', message: `the runner did not stop within ${STOP_SECONDS} s` };

/**
 * Waits until a runner has handed in its result or is known to be lost, and then revokes its token. At a cancel or the
 * deadline it is asked to stop, and is still waited for, since OpenTofu saves its state as it does.
 */
export async function waitForRunner(
  { signal, handover, ticks }: Pick<RunContext<unknown, unknown, object>, 'signal' | 'handover' | 'ticks'>,
  runners: Runners,
  launcher: Launcher,
  started: Runner,
): Promise<{ runner: Runner; loss: Problem[] }> {
  let runner = started;
  let loss: Problem[] = [];
  // By this worker's own clock, so that the time in which no gateway was listening does not count.
  let heardAt = performance.now();
  let stopAt: number | undefined;
  for await (const _ of ticks(POLL_MS)) {
    const before = runner;
    runner = (await runners.find(runner.runId, runner.phase)) ?? runner;
    if (runner.heardAt?.getTime() !== before.heardAt?.getTime()) heardAt = performance.now();
    if (runner.result || !runner.tokenHash || (signal.aborted && !runner.process)) break;
    if (signal.aborted && !handover.aborted && stopAt === undefined) {
      await runners.askToStop(runner);
      stopAt = performance.now() + STOP_SECONDS * 1000;
    }
    const silentMs = performance.now() - heardAt;
    if (stopAt !== undefined && performance.now() > stopAt) loss = [DID_NOT_STOP];
    else if (silentMs > QUIET_MS) loss = await launcher.loss(runner, silentMs);
    if (loss.length > 0) break;
  }
  handover.throwIfAborted();
  return { runner: await runners.revoke(runner, runner.result ? undefined : launcher.salvage?.(runner)), loss };
}
