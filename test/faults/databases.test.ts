import { join } from 'node:path';
import { afterAll, expect, inject, onTestFinished, test, vi } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { openDatabase } from '../../src/db/database.ts';
import { notify } from '../../src/db/sql.ts';
import { createLog } from '../../src/lib/log.ts';
import { startPgBouncer, startTlsFront } from '../harness/database-proxies.ts';
import { TestGateway } from '../harness/gateway.ts';
import { inDatabase, startSharedPostgres } from '../harness/postgres.ts';

const postgres = await startSharedPostgres();
afterAll(() => postgres.stop());
const { folder } = inject('cluster');
const urlOf = (...ports: number[]) => `postgres://fairlead@${ports.map((port) => `127.0.0.1:${port}`)}/postgres`;
const createProject = ({ admin }: TestGateway) => admin.failure('projectCreate', { name: uniqueName('project') });

async function start(url: string, more = {}): Promise<TestGateway> {
  const gateway = new TestGateway({ ...postgres.settings, DATABASE_URL: url, ...more });
  onTestFinished(() => gateway.stop());
  return gateway.start();
}

async function open(url: string) {
  const database = await openDatabase({ url }, { timeoutMs: 30_000, connections: 4 }, createLog('silent'));
  onTestFinished(() => database.close());
  return database;
}

/** As the old primary is after a failover. Open connections become read-only too. */
async function setReadOnly({ dataDir }: typeof postgres, value: 'on' | 'off'): Promise<void> {
  await inDatabase(dataDir, `alter system set default_transaction_read_only = ${value}`);
  await inDatabase(dataDir, 'select pg_reload_conf()');
}

test('a read-only database is an outage, which ends by itself', async () => {
  const gateway = await start(urlOf(postgres.proxy.port));
  const readiness = async () => (await fetch(`${gateway.url}/readyz`)).status;
  await setReadOnly(postgres, 'on');
  onTestFinished(() => setReadOnly(postgres, 'off'));
  await expect.poll(readiness).toBe(503);
  expect(await createProject(gateway)).toMatch(/^UNAVAILABLE: /);
  await setReadOnly(postgres, 'off');
  await expect.poll(readiness).toBe(200);
  await expect.poll(() => createProject(gateway)).toBe('OK');
});

test('with a list of hosts, queries and LISTEN move to the one that takes writes', async () => {
  const other = await startSharedPostgres();
  onTestFinished(() => other.stop());
  const dead = await startProxy(postgres.proxy.port);
  onTestFinished(dead.stop);
  dead.refuse();
  const promoted = await open(urlOf(other.proxy.port));
  await setReadOnly(other, 'on');
  const database = await open(urlOf(dead.port, other.proxy.port, postgres.proxy.port));
  const heard: unknown[] = [];
  await database.listen('runs', async (id) => void heard.push(id));

  await setReadOnly(postgres, 'on');
  onTestFinished(() => setReadOnly(postgres, 'off'));
  await setReadOnly(other, 'off');
  await expect
    .poll(() => notify(promoted.sql, 'runs', 'from the new primary').then(() => heard))
    .toContain('from the new primary');
  await expect.poll(() => database.ping().then(() => 'writable')).toBe('writable');
});

test("two replicas fit in PgBouncer's default pool in session mode", async () => {
  const url = urlOf(await startPgBouncer(postgres.proxy.port, 'session'));
  const replicas = [await start(url), await start(url)];
  const outcomes = await Promise.all(replicas.flatMap((each) => Array.from({ length: 24 }, () => createProject(each))));
  expect(new Set(outcomes)).toEqual(new Set(['OK']));
});

test('behind PgBouncer in transaction mode it refuses to start, and says why', async () => {
  const url = urlOf(await startPgBouncer(postgres.proxy.port, 'transaction'));
  await expect(start(url, { FAIRLEAD_DATABASE_TIMEOUT_SECONDS: '3' })).rejects.toThrow(/pooler in transaction mode/);
});

test("TLS is set by libpq's parameters and variables", async () => {
  const url = urlOf(await startTlsFront(postgres.proxy.port, folder));
  const outcome = (query: string, env: Record<string, string> = {}) => {
    for (const name of ['PGSSLMODE', 'PGSSLROOTCERT']) vi.stubEnv(name, env[name]);
    return open(url + query).then(
      () => 'connected',
      (error) => error.message,
    );
  };
  const [root, untrusted] = [join(folder, 'tls.crt'), expect.stringMatching(/self.signed certificate/)];
  expect(await outcome('', { PGSSLMODE: 'require' })).toBe('connected');
  expect(await outcome('', { PGSSLMODE: 'verify-full' })).toEqual(untrusted);
  expect(await outcome('', { PGSSLMODE: 'verify-full', PGSSLROOTCERT: root })).toBe('connected');
  expect(await outcome(`?sslmode=verify-full&sslrootcert=${root}`, { PGSSLROOTCERT: '/absent' })).toBe('connected');
  expect(await outcome('?sslrootcert=system')).toEqual(untrusted);
  expect(await outcome('?sslmode=verify-ca', { PGSSLROOTCERT: '/absent' })).toMatch(/^DATABASE_URL: .*\/absent/);
});

test('FAIRLEAD_KEEP_ALIVE_SECONDS is how long an idle connection is kept', async () => {
  const gateway = await start(urlOf(postgres.proxy.port), { FAIRLEAD_KEEP_ALIVE_SECONDS: '620' });
  expect((await fetch(`${gateway.url}/healthz`)).headers.get('keep-alive')).toBe('timeout=620');
});
