import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { Kube } from '../../lab/kube.ts';
import { installKpack, StandInBuild } from '../../lab/stand-in-kpack.ts';
import { startPrivatePostgres } from '../../src/db/private-postgres.ts';
import { seedDatabase } from '../harness/data-dir.ts';
import { actionsOf, Deployer } from '../harness/deploys.ts';
import { TestGateway } from '../harness/gateway.ts';
import { inDatabase } from '../harness/postgres.ts';
import { loginsIn } from '../harness/pull-secrets.ts';
import { names } from '../harness/queries.ts';
import { follow, settled, startRun } from '../harness/runs.ts';
import { HOST, STORED, startOutside } from '../releases/outside.ts';
import type { Recorded } from '../releases/record.ts';
import { RELEASES, readRelease } from '../releases/releases.ts';

const { namespace } = STORED;
const kube = new Kube(inject('cluster'));
const outside = await startOutside(inject('cluster'));
afterAll(outside.stop);
beforeAll(() => installKpack(kube));

describe.each(RELEASES)('the data folder that release %s wrote', (number) => {
  const { tokens, runs, ...recorded }: Recorded = JSON.parse(readRelease(number, 'recorded.json'));
  const gateway = new TestGateway(outside.settings);
  const deployer = () => new Deployer(kube, gateway.admin, namespace);

  beforeAll(async () => {
    const { dataDir } = gateway;
    await seedDatabase(dataDir, 'empty');
    const postgres = await startPrivatePostgres(dataDir, () => undefined);
    await inDatabase(dataDir, readRelease(number, 'database.sql')).finally(postgres.stop);
    writeFileSync(join(dataDir, 'admin-token'), `${STORED.adminToken}\n`);
    writeFileSync(join(dataDir, 'secret-key'), `${STORED.secretKey}\n`);
    await kube.patch(
      `/api/v1/namespaces/${namespace}`,
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      'apply',
    );
    await gateway.start();
  });
  afterAll(async () => {
    await gateway.stop();
    for (const plural of ['configmaps', 'secrets']) await kube.delete(deployer().path(plural));
  });

  test('has its keys, with their scopes and revocations, and a kubeconfig that opens', async () => {
    const scoped = gateway.client(tokens.scoped);
    expect(gateway.admin.token).toBe(STORED.adminToken);
    expect(await names(scoped, { kind: 'Namespace' })).toEqual([namespace]);
    expect(await scoped.failure('envGroupSet', { cluster: 'lab', namespace, name: 'g' })).toMatch(/^FORBIDDEN/);
    expect(await gateway.client(tokens.revoked).code('{ viewer { name } }')).toBe('UNAUTHENTICATED');
  });

  test('signs in with its registry login and its cloud credential', async () => {
    const query = '{ project { registries { nodes { name repositories } } } }';
    const repositories = ['shop/web'];
    const nodes = ['docr', 'images'].map((name) => ({ name, repositories }));
    expect(await gateway.admin.data(query)).toEqual({ project: { registries: { nodes } } });
  });

  test('goes on with its pull secret policy', async () => {
    await expect.poll(() => loginsIn(kube, namespace)).toEqual({ [HOST]: 'robot:the-registry-password' });
  });

  test('signs deliveries with the secret of its webhook', async () => {
    await gateway.admin.mutate('envGroupSet', { cluster: 'lab', namespace, name: `release-${number}` });
    await expect.poll(() => outside.deliveries).not.toEqual([]);
    const [{ body = '', headers = {} } = {}] = outside.deliveries.splice(0);
    const payload = new Webhook(recorded.webhookSecret).verify(body, headers as Record<string, string>);
    expect(payload).toMatchObject({ type: 'envGroup.set', namespace });
  });

  test("updates its infra from OpenTofu's state, and knows its idempotency key", async () => {
    const input = { name: 'sample', spec: { test: { seconds: 0, message: 'released' } }, idempotencyKey: 'once' };
    expect(await startRun(gateway.admin, 'infraProvision', input)).toBe(runs.infraRun);
    const update = { infra: 'sample', spec: { test: { message: 'upgraded' } } };
    expect(await settled(gateway.admin, await startRun(gateway.admin, 'infraUpdate', update))).toMatchObject({
      status: 'SUCCEEDED',
      plan: { add: 0, change: 1, destroy: 0 },
      infra: { outputs: { message: 'upgraded' } },
    });
  });

  test('lists its deploy, with what that applied and what has become of it', async () => {
    const at = deployer();
    const query = '{ cluster(id: "lab") { deploys { nodes { namespace name current { id message manifests } } } } }';
    const manifests = expect.stringMatching(/kind: ConfigMap.*---.*key: "\*\*\*"\nkind: Secret/s);
    expect(await gateway.admin.data(query)).toEqual({
      cluster: {
        deploys: { nodes: [{ namespace, name: 'shop', current: { id: runs.deployRun, message: null, manifests } }] },
      },
    });
    const metadata = { name: 'keys', labels: recorded.deployLabels };
    await kube.post(at.path('secrets'), { metadata, stringData: { key: 'sealed-in-a-run' } });
    expect(Object.keys(await at.drift())).toEqual(['DELETED ConfigMap/settings']);
    await kube.patch(at.path('secrets', 'keys'), { stringData: { key: 'another' } });
    await expect
      .poll(() => at.drift())
      .toMatchObject({ 'CONFIGURED Secret/keys': ['-key: "***"', '+key: "*** (changed)"'] });
    await kube.delete(at.path('secrets', 'keys'));
  });

  test('prunes what its deploy made, by its inventory and labels, and rolls back to that deploy', async () => {
    const at = deployer();
    await kube.post(at.path('configmaps'), { metadata: { name: 'settings', labels: recorded.deployLabels } });
    expect(actionsOf(await at.succeed([], { prune: true }))).toEqual(['DELETED ConfigMap/settings']);
    const back = await at.rollBack(runs.deployRun);
    expect([back.error, ...actionsOf(back)]).toEqual([null, 'CREATED ConfigMap/settings', 'CREATED Secret/keys']);
    expect(await at.find('secrets', 'keys')).toMatchObject({ data: { key: btoa('sealed-in-a-run') } });
  });

  test('ends the build that was running, and starts the one that was queued', async () => {
    expect((await settled(gateway.admin, runs.overdueBuild)).status).toBe('FAILED');
    const { image } = await StandInBuild.of(kube, namespace, runs.queuedBuild);
    expect(image.spec).toMatchObject({ build: { env: [{ name: 'FROM', value: 'the release' }] } });
    await startRun(gateway.admin, 'runCancel', { run: runs.queuedBuild });
    expect((await settled(gateway.admin, runs.queuedBuild)).status).toBe('CANCELLED');
  });

  test('continues its cursors, in the history and in the log of a run', async () => {
    const [first, ...later] = recorded.activity;
    const query = 'subscription ($after: String) { activity(after: $after) { id type cursor } }';
    const history = gateway.admin.subscribe(query, { after: first?.cursor });
    await history.until(() => history.batches.length >= later.length);
    expect(history.batches.slice(0, later.length)).toEqual(later);

    const [whole, rest] = [
      follow(gateway.admin, runs.infraRun),
      follow(gateway.admin, runs.infraRun, recorded.runLog.cursor),
    ];
    await Promise.all([whole.outcome(), rest.outcome()]);
    expect(whole.batches.flatMap(({ lines }) => lines)).toHaveLength(recorded.runLog.lines);
    expect(rest.batches).toMatchObject([{ reset: false, lines: [] }]);
  });
});
