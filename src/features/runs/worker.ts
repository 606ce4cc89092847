import { setMaxListeners } from 'node:events';
import { Mutex } from 'async-mutex';
import { and, eq } from 'drizzle-orm';
import type { NotifyListener } from '../../db/notify-listener.ts';
import { isDatabaseOutage, retryDatabaseOutages } from '../../db/outage.ts';
import type { Sql } from '../../db/sql.ts';
import { runs } from '../../db/tables/runs.ts';
import { enqueue } from '../../db/workers.ts';
import { withChildSignal } from '../../lib/abortable.ts';
import { Failure } from '../../lib/errors.ts';
import type { Log } from '../../lib/log.ts';
import type { Sealer } from '../../lib/sealer.ts';
import { appendLines, storableJson } from './lines.ts';
import { Cancelled, linesOf, type Run, type RunContext, RunFailure, type StoredRun, sealContext } from './run.ts';
import type { RunOutcome, RunScheduler } from './scheduler.ts';

interface Dependencies {
  sql: Sql;
  sealer: Sealer;
  scheduler: RunScheduler;
  notifyListener: NotifyListener;
  log: Log;
}

type AttemptOutcome = RunOutcome | { status: 'AWAITING_APPROVAL' };

const POLL_MS = 1000;

/** Does the job of one run. An outage of the database is treated as a crash is: the run is taken up from its last save. */
export class RunWorker {
  constructor(
    private readonly deps: Dependencies,
    private readonly approvalMs: number,
  ) {}

  readonly handle = async (id: string, stopping: AbortSignal): Promise<void> => {
    const isLeft = await retryDatabaseOutages(stopping, () =>
      withChildSignal(stopping, (handover) => this.#attempt(id, handover)),
    );
    if (isLeft && stopping.aborted) await enqueue(this.deps.sql, 'run', id);
  };

  /** Works on the run. Returns true if it was handed over unfinished. */
  async #attempt(id: string, handover: AbortController): Promise<boolean> {
    const { sql, scheduler } = this.deps;
    const run = await this.#claim(id);
    if (!run) return false;
    const outcome = await withChildSignal(handover.signal, async (ending) => {
      setMaxListeners(0, ending.signal, handover.signal);
      abortIfDue(run, ending);
      void this.#watch(run, ending, handover);
      return this.#perform(run, ending.signal, handover);
    });
    if (!outcome) return true;
    await sql.transaction(async (tx) => {
      const now = await scheduler.lock(tx, run);
      if (now.attempt !== run.attempt || now.finishedAt) return;
      if (outcome.status !== 'AWAITING_APPROVAL') await this.#end(tx, now, outcome);
      else if (now.cancelRequestedAt) await this.#end(tx, now, { status: 'CANCELLED' });
      else await scheduler.awaitApproval(tx, now, new Date(Date.now() + this.approvalMs));
    });
    return false;
  }

  /** Takes the run from any worker that had it. Undefined if there is nothing to do. */
  async #claim(id: string): Promise<StoredRun | undefined> {
    const { sql, scheduler } = this.deps;
    const [found] = await sql.select({ id: runs.id, target: runs.target }).from(runs).where(eq(runs.id, id));
    if (!found) return undefined;
    return sql.transaction(async (tx) => {
      const run = await scheduler.lock(tx, found);
      if (run.finishedAt) return undefined;
      if (run.status === 'AWAITING_APPROVAL') {
        if (run.deadline && run.deadline > new Date()) await enqueue(tx, 'run', id, run.deadline);
        else await this.#end(tx, run, this.#endingFor(STALE, run));
        return undefined;
      }
      return scheduler.change(tx, run, {
        status: 'RUNNING',
        attempt: run.attempt + 1,
        startedAt: run.startedAt ?? new Date(),
        deadline: run.deadline ?? new Date(Date.now() + run.timeoutSeconds * 1000),
      });
    });
  }

  async #perform(run: StoredRun, signal: AbortSignal, handover: AbortController): Promise<AttemptOutcome | undefined> {
    try {
      return { status: await this.deps.scheduler.kinds[run.kind].perform(this.#context(run, signal, handover)) };
    } catch (error) {
      if (handover.signal.aborted) return undefined;
      if (isDatabaseOutage(error)) throw error;
      const isExplained = error instanceof RunFailure || error instanceof Cancelled;
      return this.#endingFor(signal.aborted && !isExplained ? signal.reason : error, run);
    }
  }

  #context(run: StoredRun, signal: AbortSignal, handover: AbortController): RunContext<unknown, unknown, object> {
    const { sql, sealer, notifyListener } = this.deps;
    const context = {
      run,
      input: sealer.openJson(sealContext('input', run.id), run.input),
      state: run.state === null ? undefined : sealer.openJson<unknown>(sealContext('state', run.id), run.state),
      signal,
      handover: handover.signal,
      ticks: (everyMs: number) => notifyListener.wakeups(run.id, handover.signal, everyMs),
    };

    const store: RunContext<unknown, unknown, object>['save'] = async (
      { state, details, mentions = context.run.mentions, lines = [] },
      write,
    ) => {
      const change = {
        mentions,
        details: storableJson({ ...context.run.details, ...details }),
        state: state === undefined ? context.run.state : sealer.sealJson(sealContext('state', run.id), state),
      };
      await sql.transaction(async (tx) => {
        const mine = and(eq(runs.id, run.id), eq(runs.attempt, run.attempt));
        if ((await tx.update(runs).set(change).where(mine).returning({ id: runs.id })).length === 0) handover.abort();
        handover.signal.throwIfAborted();
        await appendLines(tx, run.id, lines);
        await write?.(tx);
      });
      context.run = { ...context.run, ...change };
      context.state = state ?? context.state;
    };
    // One save at a time, so that none writes back what another has just replaced.
    const mutex = new Mutex();
    const save: typeof store = (...args) => mutex.runExclusive(() => store(...args));
    return Object.assign(context, { save });
  }

  /** Watches for a cancel, the deadline and a takeover, until the attempt is over. */
  async #watch(run: Run, ending: AbortController, handover: AbortController): Promise<void> {
    const { sql, notifyListener, log } = this.deps;
    const columns = { attempt: runs.attempt, cancelRequestedAt: runs.cancelRequestedAt, deadline: runs.deadline };
    for await (const _ of notifyListener.wakeups(run.id, handover.signal, POLL_MS)) {
      try {
        const [now] = await sql.select(columns).from(runs).where(eq(runs.id, run.id));
        if (now?.attempt === run.attempt) abortIfDue({ ...run, ...now }, ending);
        else handover.abort();
      } catch (err) {
        log.debug({ err, run: run.id }, 'could not look at a run');
      }
    }
  }

  #endingFor(error: unknown, run: Run): RunOutcome {
    if (error instanceof Cancelled) return { status: 'CANCELLED', problems: error.problems };
    if (error instanceof Failure) {
      const problems = error instanceof RunFailure ? error.problems : [{ code: error.code, message: error.message }];
      return { status: 'FAILED', error: error.message, problems };
    }
    this.deps.log.error({ err: error, run: run.id }, 'a run failed');
    return this.#endingFor(new Failure('INTERNAL', `something went wrong in the gateway: its log has ${run.id}`), run);
  }

  async #end(tx: Sql, run: Run, ending: RunOutcome): Promise<void> {
    const namespace = ending.problems?.[0]?.namespace;
    const lines = ending.error ? linesOf('failure', ending.error).map((line) => ({ ...line, namespace })) : [];
    await appendLines(tx, run.id, lines);
    await this.deps.scheduler.end(tx, run, ending);
    this.deps.log.info({ run: run.id, kind: run.kind, status: ending.status }, 'run');
  }
}

const STALE = RunFailure.of({
  code: 'PLAN_STALE',
  message: 'nobody approved the plan in time, so it is stale',
  hint: 'Start the run again for a new plan.',
});

function abortIfDue({ cancelRequestedAt, deadline, timeoutSeconds }: Run, ending: AbortController): void {
  if (cancelRequestedAt) ending.abort(new Cancelled());
  else if (deadline && deadline <= new Date()) {
    const message = `the run did not finish within its ${timeoutSeconds} s`;
    ending.abort(RunFailure.of({ code: 'DEADLINE_EXCEEDED', message, hint: 'Its log shows what it was waiting for.' }));
  }
}
