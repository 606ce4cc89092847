import type { V1Namespace } from '@kubernetes/client-node';
import { expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { configMap, Deployer, objectOf, plain } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { inLab, Live } from '../harness/live.ts';
import { namesHeld, watch } from '../harness/mirror.ts';
import { inDatabase } from '../harness/postgres.ts';

const { gateway, kube } = useGateway();

const namespaceOf = (name: string) => kube.get<V1Namespace>(`/api/v1/namespaces/${name}`);
/** The controllers take seconds to finish a deletion, so one that has begun counts. */
const isDeleted = (name: string) =>
  namespaceOf(name).then(
    ({ metadata }) => metadata?.deletionTimestamp !== undefined,
    ({ status }) => status === 404,
  );

async function previews() {
  const prefix = `${uniqueName('pr')}-`;
  return { prefix, key: await gateway.key({ role: 'DEVELOPER', namespaces: [`${prefix}*`, 'default'] }) };
}

test('a key with `mutations` sends only those, still reads, and makes no wider key', async () => {
  const key = await gateway.key({ role: 'ADMIN', mutations: ['envGroupSet', 'apiKeyCreate'] });
  const at = { cluster: 'lab', namespace: await kube.createNamespace('bot'), name: 'settings' };
  expect(await key.failure('envGroupSet', at)).toBe('OK');
  expect(await key.failure('envGroupDelete', at)).toBe(
    'FORBIDDEN: the key is confined to the mutations apiKeyCreate, envGroupSet',
  );
  expect(
    await key.data(
      '{ viewer { a: can(mutation: "envGroupSet") b: can(mutation: "envGroupDelete") } clusters { totalCount } }',
    ),
  ).toEqual({
    viewer: { a: true, b: false },
    clusters: { totalCount: 1 },
  });

  const make = (mutations?: string[]) => key.failure('apiKeyCreate', { name: 'made', role: 'DEVELOPER', mutations });
  expect(await make(['envGroupSet'])).toBe('OK');
  for (const wider of [undefined, ['envGroupSet', 'podExec']])
    expect(await make(wider)).toMatch(/^FORBIDDEN: a key cannot make a wider one/);
  expect(await make(['envgroupset'])).toMatch(/^INVALID_INPUT: mutations: there is no mutation "envgroupset"/);
});

test.for(['*', 'pr-*-x', '*-pr', 'pr-**', 'PR-*'])('the pattern %s is refused', async (pattern) => {
  const input = { name: 'ci', role: 'DEVELOPER', namespaces: [pattern] };
  expect(await gateway.admin.failure('apiKeyCreate', input)).toMatch(/^INVALID_INPUT: namespaces: /);
});

test('a pattern lets a DEVELOPER create and delete the namespaces that match it, with Pod Security and no label', async () => {
  const { prefix, key } = await previews();
  const name = `${prefix}1`;
  const create = (input: object) => key.failure('namespaceCreate', { cluster: 'lab', name, ...input });
  const remove = (name: string) => key.failure('resourceDelete', { cluster: 'lab', kind: 'Namespace', name });
  const labels = { 'pod-security.kubernetes.io/enforce': 'privileged' };

  expect(await create({ name: prefix.slice(0, -1) })).toMatch(/^FORBIDDEN/);
  expect(await create({ labels })).toMatch(/^FORBIDDEN: .* cannot label a namespace/);
  expect(await create({})).toBe('OK');
  const at = new Deployer(kube, key, name);
  expect(await at.refusal([plain({ ...objectOf('v1 Namespace', name), metadata: { name, labels } })])).toMatch(
    /^FORBIDDEN/,
  );
  await at.succeed([plain(configMap('page'))]);
  expect((await namespaceOf(name)).metadata?.labels).toEqual({
    'kubernetes.io/metadata.name': name,
    'pod-security.kubernetes.io/enforce': 'baseline',
  });

  expect(await remove('default')).toMatch(/^FORBIDDEN/);
  expect([await remove(name), await isDeleted(name)]).toEqual(['OK', true]);
});

test('streams and live queries follow the matching namespaces as they come and go', async () => {
  const { prefix, key } = await previews();
  const labelSelector = `test=${prefix}x`;
  const stream = await watch(key, { labelSelector });
  const live = await Live.open(key, inLab(`resources(kind: "cm", labelSelector: "${labelSelector}") { totalCount }`));
  const metadata = (name: string) => ({ name, labels: { test: `${prefix}x` } });
  const [foreign, own] = [await kube.createNamespace('other'), await kube.createNamespace(`${prefix}2`)];
  await kube.post(`/api/v1/namespaces/${foreign}/configmaps`, { metadata: metadata('foreign') });
  await kube.post(`/api/v1/namespaces/${own}/configmaps`, { metadata: metadata('own') });
  await expect.poll(() => namesHeld(stream)).toEqual(['own']);
  await expect.poll(() => live.last.data).toEqual({ cluster: { resources: { totalCount: 1 } } });

  await kube.delete(`/api/v1/namespaces/${own}`);
  await expect.poll(() => namesHeld(stream), { timeout: 90_000 }).toEqual([]);
  await expect.poll(() => live.last.data).toEqual({ cluster: { resources: { totalCount: 0 } } });
  expect(JSON.stringify(stream.batches)).not.toContain('foreign');
});

test('a namespace is deleted at its time, also after a restart, but never a later one of its name', async () => {
  const { prefix, key } = await previews();
  const [replaced, expiring] = [`${prefix}replaced`, `${prefix}expiring`];
  for (const name of [replaced, expiring])
    await key.mutate('namespaceCreate', { cluster: 'lab', name, ttlSeconds: 3600 });
  await kube.delete(`/api/v1/namespaces/${replaced}`);
  // Its controller may have been quicker.
  await Promise.allSettled([kube.put(`/api/v1/namespaces/${replaced}/finalize`, { metadata: { name: replaced } })]);
  await expect
    .poll(() => kube.post('/api/v1/namespaces', { metadata: { name: replaced } }), { timeout: 90_000 })
    .toBeDefined();
  expect(await isDeleted(expiring)).toBe(false);

  await inDatabase(
    gateway.dataDir,
    "update graphile_worker._private_jobs set run_at = run_at - interval '3597 seconds' where run_at > now() + interval '50 minutes'",
  );
  await gateway.shutDown();
  await gateway.start();
  await expect.poll(() => inDatabase(gateway.dataDir, 'select name from namespace_expiries')).toEqual([]);
  expect([await isDeleted(expiring), await isDeleted(replaced)]).toEqual([true, false]);
  expect(
    await key.data('{ project { activity(filter: {types: ["namespace.expired"]}) { nodes { namespace } } } }'),
  ).toEqual({
    project: { activity: { nodes: [{ namespace: expiring }] } },
  });
});
