import { readdirSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, expect, inject, onTestFinished, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { TRANSPORTS } from '../harness/client.ts';
import { TestGateway } from '../harness/gateway.ts';
import { StandInIssuer } from '../harness/issuer.ts';
import { Live } from '../harness/live.ts';
import { namesHeld, watch } from '../harness/mirror.ts';
import { connectTo, startSharedPostgres } from '../harness/postgres.ts';
import { openSocket, summaryOf } from '../harness/sockets.ts';

const kube = new Kube(inject('cluster'));
const database = await startSharedPostgres();
const settings = { ...database.settings, FAIRLEAD_DATABASE_TIMEOUT_SECONDS: '3' };
const [one, two] = [new TestGateway(settings), new TestGateway(settings)];

const PROJECTS = '{ projects { nodes { id name } } }';
const revoke = (id: string) => `mutation { apiKeyRevoke(input: {apiKey: "${id}"}) { __typename } }`;
const status = async ({ url }: TestGateway, path: string) => (await fetch(url + path)).status;

beforeAll(async () => {
  await Promise.all([one.start(), two.start()]);
  await one.register('lab', kubeconfigFor(inject('cluster')));
});
afterEach(() => database.proxy.heal());
afterAll(async () => {
  await Promise.all([one.stop(), two.stop()]);
  await database.stop();
});

test('two gateways that start at once on an empty database share one default project, and keep no files', async () => {
  const projects = await one.admin.data(PROJECTS);
  expect(projects).toMatchObject({ projects: { nodes: [{ name: 'default' }] } });
  expect(await two.admin.data(PROJECTS)).toEqual(projects);
  expect([readdirSync(one.dataDir), readdirSync(two.dataDir)]).toEqual([[], []]);
});

test('a replica starts while another is writing to the default project', async () => {
  const [sql, third] = [connectTo(database.dataDir), new TestGateway(settings)];
  onTestFinished(async () => void (await Promise.all([sql.end(), third.stop()])));
  await sql.begin(async (tx) => {
    await tx`update projects set last_activity = last_activity`;
    await third.start();
  });
  expect(await third.admin.data(PROJECTS)).toEqual(await one.admin.data(PROJECTS));
});

test("a provider and a grant from one replica work on the other, and the grant's deletion ends a live query there", async () => {
  const issuer = await (await new StandInIssuer().start()).addTo(one.admin);
  onTestFinished(() => issuer.stop());
  const grant = await issuer.grant(one.admin, { user: 'reader', role: 'DEVELOPER' });
  const reader = two.client(await issuer.token({ sub: 'reader' }));
  await expect.poll(() => reader.request('{ viewer { role } }')).toEqual({ data: { viewer: { role: 'DEVELOPER' } } });
  const live = await Live.open(reader, 'clusters { totalCount }');
  await one.admin.mutate('grantDelete', { grant });
  await expect.poll(() => live.ending).toBe('FORBIDDEN');
});

test('a key from one replica works on the other, and its streams there end when it is revoked', async () => {
  const { token, keyId } = await one.key({ role: 'VIEWER' });
  const stream = await watch(two.client(token), { namespace: 'default' });
  await one.admin.data(revoke(keyId));
  expect(await stream.outcome()).toBe('UNAUTHENTICATED');
});

test('a revocation is not missed because the connections to the database were cut', async () => {
  const { token, keyId } = await one.key({ role: 'VIEWER' });
  const stream = await watch(two.client(token), { namespace: 'default' });
  database.proxy.cut();
  await expect.poll(() => one.admin.code(revoke(keyId))).toBe('OK');
  expect(await stream.outcome()).toBe('UNAUTHENTICATED');
});

test('without its database a gateway is alive but not ready, changes nothing, and still serves clusters', async () => {
  const namespace = await kube.createNamespace('outage');
  const [known, unseen] = [await one.key({ role: 'DEVELOPER' }), await one.key({ role: 'VIEWER' })];
  const stream = await watch(known, { namespace });
  database.proxy.refuse();

  expect([await status(one, '/healthz'), await status(one, '/readyz')]).toEqual([200, 503]);
  await kube.post(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: 'kept' } });
  await stream.until(() => namesHeld(stream).includes('kept'));
  const target = `kind: "ConfigMap", namespace: "${namespace}", name: "kept"`;
  const socket = await openSocket(unseen.url, unseen.headers);
  expect(summaryOf((await socket.start(PROJECTS))())).toEqual(['error UNAVAILABLE']);
  expect(await socket.closed).toBe(1013);
  const codes = await Promise.all([
    known.code(`mutation { resourceDelete(input: {cluster: "lab", ${target}}) { deletedId } }`),
    ...TRANSPORTS.flatMap((transport) => [known, unseen].map((key) => key.code(PROJECTS, {}, transport))),
  ]);
  expect(codes).toEqual(Array(7).fill('UNAVAILABLE'));
  expect((await fetch(`${one.url}/metrics`, { headers: unseen.headers })).status).toBe(503);
  expect(await known.data(`{ cluster(id: "lab") { resource(${target}) { name } } }`)).toEqual({
    cluster: { resource: { name: 'kept' } },
  });

  database.proxy.heal();
  await expect.poll(() => status(one, '/readyz')).toBe(200);
  expect(await unseen.code(PROJECTS)).toBe('OK');
});

test('a database that has gone silent is UNAVAILABLE, and is used again once it answers', async () => {
  await expect.poll(() => two.admin.code(PROJECTS)).toBe('OK');
  database.proxy.silence();
  expect(await Promise.all([status(two, '/readyz'), two.admin.code(PROJECTS)])).toEqual([503, 'UNAVAILABLE']);
  database.proxy.heal();
  await expect.poll(() => two.admin.code(PROJECTS)).toBe('OK');
});
