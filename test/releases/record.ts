import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { parse, print, visit } from 'graphql';
import { startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { ensurePrograms } from '../../lab/programs.ts';
import { installKpack, StandInBuild } from '../../lab/stand-in-kpack.ts';
import { startPrivatePostgres } from '../../src/db/private-postgres.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { GIT } from '../harness/builds.ts';
import { Client } from '../harness/client.ts';
import { makeDataDir } from '../harness/data-dir.ts';
import { configMap, plain, secret } from '../harness/deploys.ts';
import { createKey, isolatedSettings } from '../harness/gateway.ts';
import { dump } from '../harness/postgres.ts';
import { follow, settled, startRun } from '../harness/runs.ts';
import { HOST, STORED, startOutside } from './outside.ts';

// Records what a release promises: `npx tsx test/releases/record.ts NUMBER CHECKOUT`, where CHECKOUT has been built.
// It writes the release's schema, and a database that the release's own code has filled, to test/releases/NUMBER.

export type Recorded = Awaited<ReturnType<typeof fill>>;

const [number = '', checkout = ''] = process.argv.slice(2);
const { namespace, adminToken, secretKey, login, cloudToken } = STORED;

/** Stores one of each thing, and returns what a user would have kept. */
async function fill(admin: Client, kube: Kube) {
  const at = { cluster: 'lab', namespace };
  const run = async (mutation: string, input: object) => {
    const { id, error } = await settled(admin, await startRun(admin, mutation, input));
    if (error) throw new Error(error);
    return id;
  };
  const kubeconfig = kubeconfigFor({ server: `http://${HOST}`, token: 'unused', ca: '' });
  await admin.mutate('clusterRegister', { name: 'lab', kubeconfig });
  await admin.mutate('credentialCreate', { name: 'cloud', secret: { digitalOcean: { accessToken: cloudToken } } });
  await admin.mutate('registryConnect', { name: 'images', url: `http://${HOST}`, ...login });
  await admin.mutate('registryConnect', { name: 'docr', url: 'registry.digitalocean.com/shop', credential: 'cloud' });
  const hook = { url: `http://${HOST}/hook`, types: ['envGroup.set'] };
  const webhook = await admin.mutate<{ secret: string }>('webhookCreate', hook, 'secret');
  const scoped = await createKey(admin, { role: 'VIEWER', namespaces: [namespace] });
  const revoked = await createKey(admin, { role: 'ADMIN' });
  await admin.mutate('apiKeyRevoke', { apiKey: revoked.apiKey.id });

  const spec = { test: { seconds: 0, message: 'released' } };
  const infraRun = await run('infraProvision', { name: 'sample', spec, idempotencyKey: 'once' });
  const apps = [plain(configMap('settings', { a: 'released' }), secret({ key: 'sealed-in-a-run' }))];
  const deployRun = await run('deployStart', { ...at, name: 'shop', apps });
  const policy = { cluster: 'lab', name: 'pull', secretName: 'pull', registries: ['images'], namespaces: [namespace] };
  await admin.mutate('pullSecretPolicySet', policy);

  const progress = follow(admin, infraRun);
  await progress.outcome();
  type Entry = { id: string; type: string; cursor: string };
  const { project } = await admin.data<{ project: { activity: { nodes: Entry[] } } }>(
    '{ project { activity { nodes { id type cursor } } } }',
  );

  // The first is past its deadline whenever the database is opened, and the second waits behind it.
  const build = { ...at, app: 'web', source: { git: GIT }, registry: 'images', env: { FROM: 'the release' } };
  const overdueBuild = await startRun(admin, 'buildStart', { ...build, timeoutSeconds: 20 });
  const queuedBuild = await startRun(admin, 'buildStart', build);
  await StandInBuild.of(kube, namespace, overdueBuild);
  const { items } = await kube.get<{ items: { metadata: { labels?: object } }[] }>(
    `/api/v1/namespaces/${namespace}/configmaps`,
  );
  return {
    tokens: { scoped: scoped.token, revoked: revoked.token },
    webhookSecret: webhook.secret,
    runs: { infraRun, deployRun, overdueBuild, queuedBuild },
    runLog: { cursor: progress.last?.cursor, lines: progress.batches.flatMap(({ lines }) => lines).length },
    deployLabels: items[0]?.metadata.labels,
    activity: project.activity.nodes.reverse(),
  };
}

await ensurePrograms(['postgres', 'tofu'], console.error);
const plane = await startControlPlane({ controllers: false });
const [kube, outside, dataDir] = [new Kube(plane), await startOutside(plane), makeDataDir()];
await Promise.all([installKpack(kube), kube.post('/api/v1/namespaces', { metadata: { name: namespace } })]);
const keys = { FAIRLEAD_ADMIN_TOKEN: adminToken, FAIRLEAD_SECRET_KEY: secretKey };
const env = { PATH: process.env.PATH, ...isolatedSettings(dataDir), ...outside.settings, ...keys };
const gateway = spawn(process.execPath, [join(checkout, 'dist/cli.js')], { env, stdio: ['ignore', 'ignore', 'pipe'] });
try {
  const [greeting] = await once(createInterface(gateway.stderr), 'line');
  const recorded = await fill(new Client(/http\S+graphql/.exec(greeting)?.[0] ?? greeting, adminToken), kube);
  gateway.kill();
  await once(gateway, 'exit');
  const postgres = await startPrivatePostgres(dataDir, () => undefined);
  const sql = await dump(dataDir, '--no-owner', '--rows-per-insert=1000').finally(postgres.stop);
  const schema = visit(parse(readFileSync(join(checkout, 'schema/schema.graphql'), 'utf8')), {
    leave: (node) => ('description' in node ? { ...node, description: undefined } : undefined),
  });

  const folder = packaged(`test/releases/${number}`);
  mkdirSync(folder, { recursive: true });
  // Without comments, psql's own commands, and a setting that older servers lack.
  writeFileSync(join(folder, 'database.sql'), sql.replace(/^(--.*|\\.*|SET transaction_timeout.*|)\n/gm, ''));
  writeFileSync(join(folder, 'schema.graphql'), `${print(schema).replaceAll('\n\n', '\n')}\n`);
  writeFileSync(join(folder, 'recorded.json'), `${JSON.stringify(recorded, null, 2)}\n`);
} finally {
  gateway.kill();
  outside.stop();
  await plane.stop();
  rmSync(dataDir, { recursive: true, force: true, maxRetries: 10 });
}
