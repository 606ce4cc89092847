import { EventEmitter, setMaxListeners } from 'node:events';
import { sql } from 'drizzle-orm';
import { type JobHelpers, Logger, runTaskList, type WorkerEvents, type WorkerPool } from 'graphile-worker';
import type { Log } from '../lib/log.ts';
import { sleep } from '../lib/wait.ts';
import type { Sql } from './sql.ts';
import { poolOf, retrying, type WorkerLink } from './worker-pool.ts';

export type Task = 'run' | 'webhook' | 'prune' | 'expiry';

/** Does the work on the row `id`. A job that throws is tried again later. `stopping` asks it to return soon. */
export type Handler = (id: string, stopping: AbortSignal) => Promise<void>;

/** Each takeover counts as an attempt, and a job must not be dropped for that. */
const MAX_ATTEMPTS = 10_000;
/** Every idle worker polls, so they do it rarely, and `nudge` has one of them look. */
const POLL_MS = 300_000;
const STOP_MS = 5000;
/** A job that has been locked this long, and that no worker here is running, never reached its worker. */
const STRAY_SECONDS = 10;

/** Has a worker look at the row `id` once `tx` has committed, in place of any job that still waits for it. */
export async function enqueue(tx: Sql, task: Task, id: string, runAt?: Date): Promise<void> {
  await tx.execute(sql`select graphile_worker.add_job(${task}, json_build_object('id', ${id}::text),
    run_at => coalesce(${runAt?.toISOString() ?? null}::timestamptz, now()),
    max_attempts => ${MAX_ATTEMPTS}, job_key => ${`${task} ${id}`})`);
}

/** graphile-worker's logs, which are of use only in finding a fault. */
export function workerLogger(log: Log): Logger {
  return new Logger(() => (level, message) => (level === 'error' ? log.warn(message) : undefined));
}

/** This replica's graphile-worker pools. Each task has its own, so that none waits for another. */
export class Workers {
  readonly #pools: WorkerPool[];
  /** A pool that is shutting down throws if it is nudged. */
  readonly #shuttingDown = new Set<WorkerPool>();
  readonly #stopping = new AbortController();
  readonly #running = new Set<{ id: string }>();

  constructor(link: WorkerLink, tasks: Record<Task, { handle: Handler; concurrency: number }>, log: Log) {
    const { signal } = this.#stopping;
    setMaxListeners(0, signal);
    const events: WorkerEvents = new EventEmitter();
    events.on('pool:gracefulShutdown', ({ workerPool }) => this.#shuttingDown.add(workerPool));
    events.on('pool:forcefulShutdown', ({ workerPool }) => this.#shuttingDown.add(workerPool));
    this.#pools = Object.entries(tasks).map(([task, { handle, concurrency }]) => {
      // Without batches, nothing awaits the note of a job's end, and its failure is an unhandled rejection.
      const preset = { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } };
      const options = {
        concurrency,
        preset,
        events,
        pollInterval: POLL_MS,
        noHandleSignals: true,
        logger: workerLogger(log),
      };
      const work = (payload: unknown, { job }: JobHelpers) => {
        this.nudge();
        this.#running.add(job);
        // `enqueue` wrote it.
        return handle((payload as { id: string }).id, signal).finally(() => this.#running.delete(job));
      };
      return runTaskList(options, { [task]: work }, poolOf({ ...link, query: retrying(link.query, signal) }));
    });
  }

  get ids(): string[] {
    return this.#pools.map((pool) => pool.id);
  }

  /** Resolves if a pool has shut itself down, as it does when the database rejects the completion of a job. */
  get ended(): Promise<unknown> {
    return Promise.race(this.#pools.map((pool) => Promise.allSettled([pool.promise])));
  }

  /** Has one idle worker of each pool look for a job. One that finds one nudges the next. */
  nudge(): void {
    for (const pool of this.#pools) if (!this.#shuttingDown.has(pool)) pool.nudge(1);
  }

  /**
   * Frees a job that was locked for a worker just as its connection broke. The library can free only whole pools, so
   * this writes to its private table, which test/api/graphile-worker.test.ts pins.
   */
  async freeStrays(db: Sql): Promise<void> {
    const running = [...this.#running].map(({ id }) => id);
    await db.execute(sql`update graphile_worker._private_jobs set locked_by = null, locked_at = null
      where locked_by = any(${sql.param(this.ids)}) and id <> all(${sql.param(running)}::bigint[])
      and locked_at < now() - make_interval(secs => ${STRAY_SECONDS})`);
  }

  /** A job that has not returned in time stays locked, and is taken over when the lease goes. */
  async stop(): Promise<void> {
    const stopped = Promise.allSettled(this.#pools.map((pool) => pool.gracefulShutdown()));
    this.#stopping.abort();
    const timer = new AbortController();
    await Promise.race([stopped, sleep(STOP_MS, timer.signal)]);
    timer.abort();
  }
}
