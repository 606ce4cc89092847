import type { Sql } from '../../db/sql.ts';
import type { runs } from '../../db/tables/runs.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import type { Caller } from '../access/caller.ts';

export type RunKindName = StoredRun['kind'];
export type RunStatus = StoredRun['status'];

/** A run with its sealed columns, which can hold megabytes. */
export type StoredRun = typeof runs.$inferSelect;

/** A run as the API shows it. `Details` is the part that depends on its kind. */
export type Run<Details = object> = Omit<StoredRun, 'details' | 'input' | 'state' | 'request'> & { details: Details };

export interface RunLine {
  time: Date;
  step: string;
  text: string;
  /** Set if it is about another namespace than the run's. */
  namespace?: string;
}

export interface Checkpoint<State, Details> {
  state?: State;
  details?: Partial<Details>;
  /** The kinds that the run tells of, if they are more than were known at its start. */
  mentions?: string[];
  lines?: RunLine[];
}

/** What a run's kind works with while one worker has the run. */
export interface RunContext<Input, State, Details> {
  /** As of the last `save`. */
  readonly run: Run<Details>;
  readonly input: Input;
  /** What was last saved, by this worker or an earlier one. */
  readonly state: State | undefined;
  /** Aborts at a cancel, at the deadline, and with `handover`. Its reason is the error to throw. */
  readonly signal: AbortSignal;
  /** Aborts when another worker is to carry on. The work must then return without stopping or deleting anything. */
  readonly handover: AbortSignal;
  /** Stores the checkpoint and runs `write` in one transaction. It throws if another worker has taken the run. */
  save(checkpoint: Checkpoint<State, Details>, write?: (tx: Sql) => Promise<unknown>): Promise<void>;
  /** Yields at once, at least every `everyMs`, and whenever the run's row changes, until `handover` aborts. */
  ticks(everyMs: number): AsyncIterable<void>;
}

/** What provisioning, deploys, builds and drains each supply. Their input, state and details are JSON. */
export interface RunKind<Input = unknown, State = unknown, Details = object> {
  /**
   * Carries the run on from its saved state, and fails it by throwing. After a crash, a takeover or an outage of the
   * database it is called again, so whatever it does between two saves must be safe to repeat.
   */
  perform(context: RunContext<Input, State, Details>): Promise<'SUCCEEDED' | 'AWAITING_APPROVAL'>;
  /** Called in the transaction in which the run becomes its target's oldest, and so can start. */
  began?(tx: Sql, run: Run<Details>): Promise<void>;
  /** Called in the transaction that ends a run for which `began` was called, however it ends. */
  ended?(tx: Sql, run: Run<Details>): Promise<void>;
  /** The digest of the run's plan, which `runApprove` may name so that a plan is never approved unseen. */
  planDigest?(run: Run<Details>): string | undefined;
  /** Refuses a caller who could not have started the run, where that takes more than its role and namespaces. */
  requireApprover?(caller: Caller, run: Run<Details>): Promise<void>;
  /** The namespaces that the run writes to besides its own. To cancel it takes them all. */
  otherNamespaces?(run: Run<Details>): string[];
}

export type RunKinds = Record<RunKindName, RunKind>;

/** A run's failure with its diagnosis. It has its own code, so that the retry loop for cluster outages rethrows it. */
export class RunFailure extends Failure {
  constructor(
    message: string,
    readonly problems: Problem[],
  ) {
    super('INTERNAL', message);
  }

  static of(problem: Problem): RunFailure {
    return new RunFailure(problem.message, [problem]);
  }
}

/** The reason with which a run's `signal` aborts at a cancel. Its problems may say what was left behind. */
export class Cancelled extends Error {
  constructor(readonly problems: Problem[] = []) {
    super('the run was cancelled');
  }
}

export function checkTimeout(seconds: number, { max }: { max: number }): void {
  if (seconds < 1 || seconds > max) throw invalid('timeoutSeconds', `expected 1 to ${max}`);
}

export function linesOf(step: string, ...texts: string[]): RunLine[] {
  const time = new Date();
  return texts.flatMap((text) => text.split('\n')).map((text) => ({ time, step, text }));
}

/** The same context, whose lines go through `change` before they are saved. */
export function withLines<Input, State, Details>(
  context: RunContext<Input, State, Details>,
  change: (lines: RunLine[]) => RunLine[],
): RunContext<Input, State, Details> {
  return {
    ...context,
    get run() {
      return context.run;
    },
    get state() {
      return context.state;
    },
    save: (checkpoint, write) => context.save({ ...checkpoint, lines: change(checkpoint.lines ?? []) }, write),
  };
}

export function sealContext(column: 'input' | 'state' | 'request', id: string): string {
  return `runs.${column} ${id}`;
}
