import type { Problem } from '../../lib/problem.ts';
import type { Runner } from './runners.ts';

/** Starts the runner program somewhere. The program then talks to the gateway by itself. */
export interface Launcher {
  /** For the run's log, as in "beside the gateway". */
  readonly where: string;
  /** Starts the program, or attaches to it if it has claimed its task. Of two starts, one gets the task. */
  start(runner: Runner, env: Record<string, string>): Promise<void>;
  /** Why a runner that has been silent for `silentMs` will not be heard again. Empty while it may be. */
  loss(runner: Runner, silentMs: number): Promise<Problem[]>;
  /** The state that a lost runner had written, if it can still be read. */
  salvage?(runner: Runner): string | undefined;
  /** Clears away all that the runner had, its credentials first. Repeatable. */
  clear(runner: Runner): Promise<void>;
}
