import { spawn } from 'node:child_process';
import { chownSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { afterAll, expect, inject, onTestFinished, test, vi } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { listenOnLoopback, reservePorts } from '../../lab/ports.ts';
import { Client } from '../harness/client.ts';
import { makeDataDir } from '../harness/data-dir.ts';
import { isolatedSettings } from '../harness/gateway.ts';
import { watch } from '../harness/mirror.ts';
import { connectTo, inDatabase } from '../harness/postgres.ts';
import { runCli } from '../harness/process.ts';

const parent = makeDataDir();
/** Made by whichever test starts a gateway first. */
const dataDir = join(parent, 'data');
const settings = isolatedSettings(dataDir);
const lockFile = join(dataDir, 'postgres', 'postmaster.pid');
afterAll(async () => {
  await vi.waitUntil(() => !existsSync(lockFile), { timeout: 30_000 });
  rmSync(parent, { recursive: true, force: true });
});

const createProject = (name: string) => `mutation { projectCreate(input: {name: "${name}"}) { project { name } } }`;

async function start(more: Record<string, string> = {}) {
  const cli = runCli({ ...settings, ...more });
  const url = await cli.started();
  if (!url) throw new Error(cli.output.stderr);
  return { ...cli, admin: new Client(url, readFileSync(join(dataDir, 'admin-token'), 'utf8').trim()) };
}

/** The one line with which a start fails. */
async function complaint(more: Record<string, string>, args?: string[]): Promise<string> {
  const { code, stderr } = await runCli({ ...settings, ...more }, args).ended;
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/^fairlead: .*\n$/) });
  return stderr.slice('fairlead: '.length, -1);
}

function postgresPid(): number {
  return Number.parseInt(readFileSync(lockFile, 'utf8'), 10);
}

test('starts with no kubeconfig, keeps its secrets to itself, logs JSON, and stops all on SIGINT', async () => {
  const { admin, signal, ended } = await start();
  expect(await admin.data('{ clusters { totalCount } }')).toEqual({ clusters: { totalCount: 0 } });
  const modes = readdirSync(dataDir).map((name) => [name, (statSync(join(dataDir, name)).mode & 0o777).toString(8)]);
  expect(Object.fromEntries(modes)).toEqual({
    'admin-token': '600',
    'secret-key': '600',
    'postgres.log': '600',
    postgres: '700',
  });
  expect(statSync(dataDir).mode & 0o066).toBe(0);
  expect(await inDatabase(dataDir, 'show listen_addresses')).toEqual([{ listen_addresses: '' }]);

  signal('SIGINT');
  const { code, stdout, stderr } = await ended;
  expect([code, existsSync(lockFile)]).toEqual([0, false]);
  expect(stderr).toBe(`Fairlead is at ${admin.url}, and its admin token is in ${dataDir}/admin-token\n`);
  const logged = stdout.trim().split('\n');
  expect(logged.slice(-3).map((line) => JSON.parse(line).msg)).toEqual(['ready', 'operation', 'stopping']);
  expect(stdout).not.toContain(admin.token);
});

test('on SIGTERM finishes a running mutation, takes no new connection, and sends streams elsewhere', async () => {
  const kubeconfig = join(parent, 'kubeconfig');
  writeFileSync(kubeconfig, kubeconfigFor({ ...inject('cluster'), name: 'arn:aws:eks:cluster/lab' }));
  const { admin, signal, ended, output } = await start({ KUBECONFIG: kubeconfig });
  const streams = [
    await watch(admin, { namespace: 'default' }, 'ws'),
    await watch(admin, { namespace: 'default' }, 'sse'),
  ];
  const blocker = connectTo(dataDir);
  onTestFinished(() => blocker.end());
  await blocker`begin`;
  await blocker`lock table projects in exclusive mode`;
  const running = admin.request(createProject('drained'));
  const waitingFor = (table: string) =>
    inDatabase(dataDir, `select mode from pg_locks where not granted and relation = '${table}'::regclass`);
  await expect.poll(() => waitingFor('projects')).toHaveLength(1);
  // A job that is slow to end must not keep the port open.
  await blocker`lock table runs`;
  await inDatabase(dataDir, `select graphile_worker.add_job('prune', '{"id": "slow"}')`);
  await expect.poll(() => waitingFor('runs')).not.toHaveLength(0);

  signal('SIGTERM');
  await expect.poll(() => output.stdout).toContain('"stopping"');
  signal('SIGTERM');
  await expect(fetch(admin.url)).rejects.toThrow('fetch failed');
  await blocker`commit`;
  expect(await running).toEqual({ data: { projectCreate: { project: { name: 'drained' } } } });
  expect(await Promise.all(streams.map((stream) => stream.outcome()))).toEqual([
    'CLOSED 1001',
    expect.stringMatching(/^BROKEN/),
  ]);
  expect((await ended).code).toBe(0);
});

test('leaves no PostgreSQL after kill -9, and starts again with its data and its token', async () => {
  const killed = await start();
  await killed.admin.data(createProject('survivor'));
  killed.signal('SIGKILL');
  await expect.poll(() => existsSync(lockFile)).toBe(false);

  const { admin } = await start();
  expect(admin.token).toBe(killed.admin.token);
  expect(await admin.code(createProject('survivor'))).toBe('CONFLICT');
});

test('starts over the lock of a crashed PostgreSQL whose pid another process now has', async () => {
  const first = await start();
  const lock = readFileSync(lockFile, 'utf8');
  const { uid, gid } = statSync(lockFile);
  first.signal('SIGTERM');
  await first.ended;
  const bystander = spawn('sleep', ['600'], { uid, gid, cwd: '/' });
  onTestFinished(() => void bystander.kill());
  writeFileSync(lockFile, lock.replace(/^\d+/, String(bystander.pid)));
  chownSync(lockFile, uid, gid);
  expect(await (await start()).admin.code('{ project { id } }')).toBe('OK');
});

test('exits if its PostgreSQL dies, and recovers the data at the next start', async () => {
  const first = await start();
  await first.admin.data(createProject('recovered'));
  process.kill(postgresPid(), 'SIGQUIT');
  const { code, stderr } = await first.ended;
  const [, ...afterGreeting] = stderr.trimEnd().split('\n');
  expect([code, afterGreeting]).toEqual([1, [`fairlead: PostgreSQL has stopped: see ${dataDir}/postgres.log`]]);
  expect(await (await start()).admin.code(createProject('recovered'))).toBe('CONFLICT');
});

test('refuses a folder that another gateway is using, which goes on working', async () => {
  const { admin } = await start();
  expect(await complaint({})).toBe(
    `another gateway is using ${dataDir}: stop it, or set FAIRLEAD_DATA_DIR to another folder`,
  );
  expect(await admin.code(createProject('undisturbed'))).toBe('OK');
});

test('of two gateways that start at once on an empty, private folder, one runs and the other says why not', async () => {
  const folder = join(parent, 'contested');
  mkdirSync(folder, { mode: 0o700 });
  const rivals = [runCli(isolatedSettings(folder)), runCli(isolatedSettings(folder))];
  await Promise.all(rivals.map((rival) => rival.started()));
  expect(rivals.map(({ output }) => output.stderr.slice(0, 14)).sort()).toEqual(['Fairlead is at', 'fairlead: anot']);
  for (const rival of rivals) rival.signal('SIGTERM');
  await Promise.all(rivals.map(({ ended }) => ended));
  expect(readdirSync(folder).sort()).toEqual(['admin-token', 'postgres', 'postgres.log', 'secret-key']);
});

test('names a port that is in use, and leaves no PostgreSQL', async () => {
  const squatter = createServer();
  onTestFinished(() => void squatter.close());
  const port = await listenOnLoopback(squatter);
  expect(await complaint({ PORT: String(port) })).toBe(
    `cannot listen on 127.0.0.1:${port}: the port is in use; stop what has it, or set PORT`,
  );
  expect(existsSync(lockFile)).toBe(false);
});

test('names a bad setting, and an unknown option', async () => {
  expect(await complaint({ PORT: 'eighty' })).toBe('PORT: expected a whole number from 0 to 65535');
  expect(await complaint({}, ['--prot'])).toMatch(/^Unknown option '--prot'/);
});

test('names a database that is out of reach, without its password', async () => {
  const { ports, release } = await reservePorts('closed');
  onTestFinished(() => void release());
  const address = `127.0.0.1:${ports.closed}`;
  const shared = { FAIRLEAD_ADMIN_TOKEN: 'a'.repeat(16), FAIRLEAD_SECRET_KEY: 'b'.repeat(16) };
  expect(await complaint({ ...shared, DATABASE_URL: `postgres://user:hunter2@${address}/fairlead` })).toBe(
    `cannot use the database at ${address}: connect ECONNREFUSED ${address}`,
  );
});

test('refuses data from another major version of PostgreSQL', async () => {
  const folder = join(parent, 'old');
  mkdirSync(join(folder, 'postgres'), { recursive: true });
  writeFileSync(join(folder, 'postgres', 'PG_VERSION'), '14\n');
  expect(await complaint({ FAIRLEAD_DATA_DIR: folder })).toMatch(
    /old\/postgres holds data of PostgreSQL 14, but \S+ is version 1\d: put PostgreSQL 14 first on PATH/,
  );
});

test('says what to install when there is no PostgreSQL', async () => {
  expect(await complaint({ PATH: parent })).toBe(
    'PostgreSQL 15 to 18 was not found: install it (`apt install postgresql`), or set DATABASE_URL',
  );
});
