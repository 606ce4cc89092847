import { sql } from 'drizzle-orm';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/db/database.ts';
import { ReplicaLease } from '../../src/db/replica-lease.ts';
import { enqueue, Workers } from '../../src/db/workers.ts';
import { createLog } from '../../src/lib/log.ts';
import { Wakeup } from '../../src/lib/wait.ts';
import { inDatabase, startSharedPostgres } from '../harness/postgres.ts';

const log = createLog('silent');
const postgres = await startSharedPostgres();
const { proxy } = postgres;
const database = await openDatabase({ url: postgres.settings.DATABASE_URL }, { timeoutMs: 3000, connections: 10 }, log);
afterAll(async () => {
  await database.close();
  await postgres.stop();
});

const jobsLeft = () => inDatabase(postgres.dataDir, 'select key from graphile_worker.jobs');
const add = async (id: string) => await expect.poll(() => enqueue(database.sql, 'run', id)).toBeUndefined();

/** A replica's workers and lease. Each attempt at a job calls `work`, and is noted in `attempts`. */
function startWorkers(work: (attempt: number) => unknown = () => undefined) {
  const attempts: string[] = [];
  const task = { concurrency: 2, handle: async (id: string) => void (await work(attempts.push(id))) };
  const workers = new Workers(database.workerLink, { run: task, webhook: task, expiry: task, prune: task }, log);
  const lease = new ReplicaLease(database.leaseSql, 10_000, log);
  onTestFinished(async () => {
    proxy.heal();
    await workers.stop();
    await lease.release();
    await inDatabase(postgres.dataDir, 'delete from graphile_worker._private_jobs');
  });
  async function keepLease(): Promise<void> {
    await expect.poll(() => lease.acquire(true)).toBeUndefined();
    void lease.keepRenewing(workers);
  }
  return { workers, attempts, keepLease };
}

/** Lasts until the workers have failed to connect many times over. */
async function outlastAttempts(): Promise<void> {
  const { connections } = proxy;
  await expect.poll(() => proxy.connections).toBeGreaterThan(connections + 12);
  proxy.heal();
}

test.for([
  { ends: 'succeeds', expected: ['first', 'second'] },
  { ends: 'fails', expected: ['first', 'first', 'second'] },
])('the workers go on after an outage in which a job $ends', async ({ ends, expected }) => {
  const { attempts, keepLease } = startWorkers(async (attempt) => {
    if (attempt > 1) return;
    // A worker may hear of the job before the connection that added it has its answer.
    await adding;
    proxy.refuse();
    if (ends === 'fails') throw new Error('not this time');
  });
  await keepLease();
  const adding: Promise<void> = add('first');
  await adding;
  await expect.poll(() => attempts).toEqual(['first']);
  await outlastAttempts();
  await expect.poll(jobsLeft).toEqual([]);
  await add('second');
  await expect.poll(() => attempts).toEqual(expected);
});

test('workers that start during an outage work after it', async () => {
  proxy.refuse();
  const { attempts, keepLease } = startWorkers();
  await outlastAttempts();
  await keepLease();
  await add('first');
  await expect.poll(() => attempts).toEqual(['first']);
});

test('a job that was locked for a worker, which never heard of it, is freed, and one that runs is not', async () => {
  const ending = new Wakeup();
  const { workers, attempts, keepLease } = startWorkers((attempt) => attempt === 1 && ending.wait());
  onTestFinished(() => ending.wake());
  await keepLease();
  await add('running');
  await expect.poll(() => attempts).toEqual(['running']);
  await database.sql.transaction(async (tx) => {
    await enqueue(tx, 'run', 'stray');
    await tx.execute(sql`update graphile_worker._private_jobs
      set locked_by = ${workers.ids[0]}, locked_at = now() - interval '1 minute'`);
  });
  await expect.poll(jobsLeft).toEqual([{ key: 'run running' }]);
  expect(attempts).toEqual(['running', 'stray']);
});
