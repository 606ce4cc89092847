import { Logger, runTaskList, type TaskList } from 'graphile-worker';
import type pg from 'pg';
import { afterAll, afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { openDatabase } from '../../src/db/database.ts';
import { poolOf } from '../../src/db/worker-pool.ts';
import { enqueue } from '../../src/db/workers.ts';
import { createLog } from '../../src/lib/log.ts';
import { Wakeup } from '../../src/lib/wait.ts';
import { inDatabase, startSharedPostgres } from '../harness/postgres.ts';

// What src/db assumes of graphile-worker beyond its documentation. If one of these fails after an upgrade, change or
// delete the code that it names.

const postgres = await startSharedPostgres();
const database = await openDatabase(
  { url: postgres.settings.DATABASE_URL },
  { timeoutMs: 30_000, connections: 10 },
  createLog('silent'),
);
const sql = (statement: string) => inDatabase(postgres.dataDir, statement);
afterEach(() => sql('delete from graphile_worker._private_jobs'));
afterAll(async () => {
  await database.close();
  await postgres.stop();
});

function startWorkers(tasks: TaskList, pool = poolOf(database.workerLink)) {
  const preset = { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } };
  const logger = new Logger(() => () => undefined);
  const workers = runTaskList({ preset, logger, noHandleSignals: true, pollInterval: 50 }, tasks, pool);
  const stop = () => Promise.allSettled([workers.promise, workers.gracefulShutdown()]).then(() => undefined);
  onTestFinished(stop);
  return { workers, stop };
}

/** A pool that records each member that is used, of itself and of its clients, and passes statements to `query`. */
function spyPool(query: (statement: pg.QueryConfig) => Promise<unknown>) {
  const used = new Set<string>();
  const recording = <T extends object>(name: string, target: T) =>
    new Proxy(target, {
      get(_, member) {
        if (member !== 'then') used.add(`${name}.${String(member)}`);
        return Reflect.get(target, member);
      },
    });
  const connect = (listen?: Parameters<pg.Pool['connect']>[0]) =>
    listen
      ? poolOf(database.workerLink).connect(listen)
      : Promise.resolve(recording('client', { query, release() {} }));
  // The tests show that no more of a pool is needed.
  return { used, pool: recording('pool', { connect }) as pg.Pool };
}

test('poolOf: workers use only connect, query and release, and no transaction', async () => {
  const statements: string[] = [];
  const { used, pool } = spyPool((statement) => {
    statements.push(statement.text);
    return database.workerLink.query(statement);
  });
  const { stop } = startWorkers({ run: () => undefined, webhook: () => Promise.reject(new Error('failed')) }, pool);
  await enqueue(database.sql, 'run', 'succeeds');
  await enqueue(database.sql, 'webhook', 'fails');
  const jobs = () => sql('select key, last_error from graphile_worker.jobs');
  await expect.poll(jobs).toEqual([{ key: 'webhook fails', last_error: 'failed' }]);
  await stop();
  expect([...used].sort()).toEqual(['client.query', 'client.release', 'pool.connect']);
  expect(statements.filter((text) => /^\s*(begin|commit|savepoint|set)\b/i.test(text))).toEqual([]);
});

test('retrying is still needed: one lost statement to complete a job shuts the workers down', async () => {
  let completions = 0;
  const { pool } = spyPool((statement) => {
    const isLost = /^\s*delete from \S*_private_jobs/.test(statement.text) && completions++ === 0;
    return isLost ? Promise.reject(new Error('Connection terminated')) : database.workerLink.query(statement);
  });
  const { workers } = startWorkers({ run: () => undefined }, pool);
  await enqueue(database.sql, 'run', 'first');
  await Promise.allSettled([workers.promise]);
  expect(completions).toBe(1);
});

test('poolOf: a notification wakes workers that do not poll', async () => {
  const done: unknown[] = [];
  const looked = vi.fn(database.workerLink.query);
  const options = { logger: new Logger(() => () => undefined), noHandleSignals: true, pollInterval: 1e9 };
  const workers = runTaskList(
    options,
    { run: (payload) => void done.push(payload) },
    poolOf({ ...database.workerLink, query: looked }),
  );
  onTestFinished(() => workers.gracefulShutdown());
  const hasLooked = () =>
    looked.mock.calls.some(
      ([statement], at) =>
        JSON.stringify(statement).includes('get_job') && looked.mock.settledResults[at]?.type === 'fulfilled',
    );
  await expect.poll(hasLooked).toBe(true);
  await enqueue(database.sql, 'run', 'later');
  await expect.poll(() => done).toEqual([{ id: 'later' }]);
});

test("freeStrays: a job's lock is two columns of _private_jobs, and clearing them frees it", async () => {
  const ending = new Wakeup();
  const taken: string[] = [];
  const { workers } = startWorkers({ run: () => ending.wait() });
  onTestFinished(() => ending.wake());
  await enqueue(database.sql, 'run', 'locked');
  const locks = () => sql('select locked_by from graphile_worker._private_jobs where locked_at is not null');
  await expect.poll(locks).toEqual([{ locked_by: workers.id }]);
  startWorkers({ run: (_, { job }) => void taken.push(String(job.key)) });
  await sql('update graphile_worker._private_jobs set locked_by = null, locked_at = null');
  await expect.poll(() => taken).toEqual(['run locked']);
});

test('freeStrays is still needed: the library has no function that unlocks one job', async () => {
  const functions = await sql(
    `select proname from pg_proc where pronamespace = 'graphile_worker'::regnamespace order by 1`,
  );
  expect(functions.map(({ proname }) => proname)).toEqual([
    ...['add_job', 'add_jobs', 'complete_jobs', 'force_unlock_workers'],
    ...['permanently_fail_jobs', 'remove_job', 'reschedule_jobs'],
  ]);
});
