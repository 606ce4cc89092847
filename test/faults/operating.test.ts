import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { run } from '../../lab/workspace.ts';
import { findPostgres } from '../../src/db/postgres-programs.ts';
import type { Client } from '../harness/client.ts';
import { createKey, isolatedSettings, TestGateway } from '../harness/gateway.ts';
import { dump, startSharedPostgres } from '../harness/postgres.ts';
import { runCli } from '../harness/process.ts';
import { provisionTest, settled, startRun } from '../harness/runs.ts';

const cluster = inject('cluster');

function gatewayWith(settings: Record<string, string> = {}): TestGateway {
  const gateway = new TestGateway(settings);
  onTestFinished(() => gateway.stop());
  return gateway;
}

async function sharedPostgres() {
  const postgres = await startSharedPostgres();
  onTestFinished(() => postgres.stop());
  return postgres;
}

/** Stores one of each sealed thing, and returns the check that they all still open. */
async function furnish(gateway: TestGateway) {
  const { admin } = gateway;
  await gateway.register('lab', kubeconfigFor(cluster));
  await admin.mutate('credentialCreate', { name: 'cloud', secret: { digitalOcean: { accessToken: 'dop_v1_token' } } });
  await admin.mutate('registryConnect', { name: 'images', url: '127.0.0.1:1', username: 'robot', password: 'secret' });
  await admin.mutate('webhookCreate', { url: 'http://127.0.0.1:1', types: ['job.stopped'] });
  const { token } = await createKey(admin, { role: 'VIEWER' });
  const { name, run: first } = await provisionTest(admin, { message: 'first' }, { idempotencyKey: 'once' });
  await settled(admin, first);
  const paused = await startRun(admin, 'infraUpdate', {
    infra: name,
    spec: { test: { message: 'second' } },
    requireApproval: true,
  });
  await settled(admin, paused);
  return async (again: TestGateway, operator: Client = again.admin) => {
    expect(await again.client(token).code('{ cluster(id: "lab") { version } }')).toBe('OK');
    await operator.mutate('registryUpdate', { registry: 'images', username: 'another' });
    const applied = await settled(operator, await startRun(operator, 'runApprove', { run: paused }));
    expect(applied).toMatchObject({
      status: 'SUCCEEDED',
      plan: { add: 0, change: 1 },
      infra: { outputs: { message: 'second' } },
    });
  };
}

describe('the secret key', () => {
  test('stops the start if it is wrong, and is rotated once every replica has stopped', async () => {
    const postgres = await sharedPostgres();
    const gateway = await gatewayWith(postgres.settings).start();
    const check = await furnish(gateway);
    const old = { ...isolatedSettings(gateway.dataDir), ...postgres.settings };
    const FAIRLEAD_NEW_SECRET_KEY = 'the-next-secret-key-of-all';
    const renewed = { ...postgres.settings, FAIRLEAD_SECRET_KEY: FAIRLEAD_NEW_SECRET_KEY };
    await expect(gatewayWith(renewed).start()).rejects.toThrow(/^FAIRLEAD_SECRET_KEY is not the key that/);
    const rotate = () => runCli({ ...old, FAIRLEAD_NEW_SECRET_KEY }, ['rotate-key']).ended;
    expect(await rotate()).toMatchObject({ code: 1, stderr: expect.stringContaining('stop every replica first') });

    await gateway.shutDown();
    const sealed = (text: string) =>
      [...text.matchAll(/\t([\w-]{8})\.[\w-]{16}\.[\w-]+\.[\w-]{22}(?=\s)/g)].map(([, id]) => id);
    const before = sealed(await dump(postgres.dataDir));
    expect(await rotate()).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`Sealed ${before.length} secrets`),
    });
    expect(sealed(await dump(postgres.dataDir)).filter((id) => !before.includes(id))).toHaveLength(before.length);
    expect(await rotate()).toMatchObject({ code: 0, stdout: expect.stringContaining('in use already') });
    await expect(gatewayWith(postgres.settings).start()).rejects.toThrow('is not the key');
    await check(await gatewayWith(renewed).start());
  });

  test("is rotated in a data folder, also if the command was interrupted before it renamed the key's file", async () => {
    const gateway = await gatewayWith().start();
    const check = await furnish(gateway);
    await gateway.shutDown();
    const [file, rotate] = [
      join(gateway.dataDir, 'secret-key'),
      () => runCli(isolatedSettings(gateway.dataDir), ['rotate-key']).ended,
    ];
    const old = readFileSync(file, 'utf8');
    expect((await rotate()).code).toBe(0);
    cpSync(file, `${file}.new`);
    writeFileSync(file, old);
    await expect(gateway.start()).rejects.toThrow('run it again');
    expect((await rotate()).code).toBe(0);
    expect(readFileSync(file, 'utf8')).not.toBe(old);
    await check(await gateway.start());
  });
});

describe('a backup', () => {
  test('that pg_dump takes of a running gateway restores into an empty database', async () => {
    const [source, target] = [await sharedPostgres(), await sharedPostgres()];
    const check = await furnish(await gatewayWith(source.settings).start());
    const [bin, file] = [findPostgres()?.folder ?? '', join(source.dataDir, 'backup')];
    await run(join(bin, 'pg_dump'), ['--format=custom', '--file', file, source.settings.DATABASE_URL]);
    await run(join(bin, 'pg_restore'), [
      '--no-owner',
      '--exit-on-error',
      '--dbname',
      target.settings.DATABASE_URL,
      file,
    ]);
    await check(await gatewayWith(target.settings).start());
  });

  test("that is a copy of a stopped gateway's data folder opens elsewhere", async () => {
    const [gateway, copy] = [await gatewayWith().start(), gatewayWith()];
    const check = await furnish(gateway);
    await gateway.shutDown();
    await run('cp', ['-a', `${gateway.dataDir}/.`, copy.dataDir]);
    await check(await copy.start());
  });
});

test("doctor names each cluster's reach and missing rights, beside a gateway and without one", async () => {
  const gateway = gatewayWith();
  const doctor = () => runCli(isolatedSettings(gateway.dataDir), ['doctor']).ended;
  expect(await doctor()).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('database: the first start will set it up'),
  });

  await gateway.start();
  const kube = new Kube(cluster);
  const namespace = await kube.createNamespace('doctor');
  const token = await kube.tokenFor(namespace, [{ apiGroups: [''], resources: ['pods'], verbs: ['list', 'watch'] }]);
  await gateway.register('full', kubeconfigFor(cluster));
  await gateway.register('narrow', kubeconfigFor({ ...cluster, token, namespace }));
  await gateway.register('down', kubeconfigFor({ ...cluster, server: 'https://127.0.0.1:1' }));
  const beside = await doctor();
  expect(beside.code).toBe(1);
  expect(beside.stdout).toMatch(/^ok +tofu: OpenTofu v1\./m);
  expect(beside.stdout).toMatch(/^ok +cluster full: Kubernetes v1\.\S+, with all the rights/m);
  expect(beside.stdout).toMatch(/^warning +cluster narrow: logs: it lacks get on pods\/log$/m);
  expect(beside.stdout).toMatch(/^failure +cluster down: .*ECONNREFUSED/m);
  await gateway.shutDown();
  expect(await doctor()).toEqual(beside);
});
