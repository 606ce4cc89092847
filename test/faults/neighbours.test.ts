import { expect, inject, onTestFinished, test } from 'vitest';
import { Kube } from '../../lab/kube.ts';
import type { Client } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { TestGateway } from '../harness/gateway.ts';
import { openAll } from '../harness/load.ts';
import { CHANGES, namesHeld, watch } from '../harness/mirror.ts';
import {
  keyFrom,
  largeMaps,
  names,
  partnerNamespaces,
  startStuckDeploy,
  times,
  twoProjects,
} from '../harness/neighbours.ts';

const kube = new Kube(inject('cluster'));

async function start(settings: Record<string, string>) {
  const gateway = await new TestGateway(settings).start();
  onTestFinished(() => gateway.stop());
  return twoProjects(gateway.admin);
}

test.for([
  ['FAIRLEAD_MAX_OBJECTS', '22', {}],
  ['FAIRLEAD_MAX_MIRROR_BYTES', '2000000', { text: 'x'.repeat(100_000) }],
] as const)('at %s, the one who holds most gives way, and not the one who grew', async ([setting, limit, data]) => {
  const { greedy, modest } = await start({ [setting]: limit });
  const [many, few] = [await configMaps(kube, ...names(19)), await configMaps(kube, 'one')];
  for (const name of names(19)) await many.fill(name, data);
  const [large, small] = [await watch(await greedy(), many.variables), await watch(await modest(), few.variables)];
  await few.create('two');
  await few.fill('two', data);
  expect([await large.outcome(), large.errors[0]?.message]).toEqual([
    'LIMIT_EXCEEDED',
    expect.stringContaining(setting),
  ]);
  await few.create('three');
  await small.until(() => namesHeld(small).length === 3);
  expect(small.batches.filter(({ state }) => state !== 'LIVE')).toEqual([]);
});

test('a follower of two namespaces notices nothing when the mirror of all namespaces gives way', async () => {
  const { greedy } = await start({ FAIRLEAD_MAX_OBJECTS: '20' });
  const [kind, own, other] = ['PodTemplate', await kube.createNamespace('own'), await kube.createNamespace('other')];
  const template = { spec: { containers: [{ name: 'a', image: 'a' }] } };
  const create = (namespace: string, name: string) =>
    kube.post(`/api/v1/namespaces/${namespace}/podtemplates`, { metadata: { name }, template });
  await create(own, 'before');
  const all = await watch(await greedy(), { kinds: [kind] });
  const one = await watch(await greedy({ role: 'VIEWER', namespaces: [own, 'absent'] }), { kinds: [kind] });
  for (const name of names(20)) await create(other, name);
  expect(await all.outcome()).toBe('LIMIT_EXCEEDED');
  await create(own, 'later');
  await one.until(() => namesHeld(one).length === 2);
  expect(one.batches.map(({ state, reset }) => `${state} ${reset}`)).toEqual(['LIVE true', 'LIVE false']);
});

test('at FAIRLEAD_MAX_WATCHES, the one who has most watches loses one', async () => {
  const { greedy, modest } = await start({ FAIRLEAD_MAX_WATCHES: '4' });
  const { variables, namespace } = await configMaps(kube, 'one');
  const many = await openAll(
    await greedy(),
    ['cm', 'sa', 'pods', 'services'].map((kind) => ({ kinds: [kind], namespace })),
  );
  onTestFinished(many.close);
  expect(many.outcomes()).toEqual(['LIVE']);
  expect(namesHeld(await watch(await modest(), variables))).toEqual(['one']);
  await expect.poll(many.outcomes).toEqual(['LIVE', expect.stringContaining('FAIRLEAD_MAX_WATCHES')]);
});

test('a snapshot that is larger than a result may be comes in batches that fit', async () => {
  const [{ greedy }, maps] = [await start({ FAIRLEAD_MAX_RESULT_BYTES: '5000000' }), await largeMaps(7)];
  const stream = (await greedy()).subscribe<{ state: string; changes: unknown[] }>(
    CHANGES.replace('resourceVersion', 'json'),
    maps.variables,
  );
  await stream.until(() => stream.last?.state === 'LIVE');
  expect(stream.batches.map(({ changes }) => changes.length)).toEqual([4, 3]);
});

test("selectors are limited in size and in memory, and many of them do not cost another key's cursor", async () => {
  const [{ greedy }, maps] = [
    await start({ FAIRLEAD_MAX_SUBSCRIPTION_BYTES: '8000000' }),
    await configMaps(kube, 'one'),
  ];
  const [key, other] = [await greedy(), await greedy()];
  const before = await watch(other, maps.variables);
  before.close();
  const open = async (selectors: string[]) => {
    const all = await openAll(
      key,
      selectors.map((labelSelector) => ({ kinds: ['cm'], namespace: maps.namespace, labelSelector })),
    );
    const outcomes = all.outcomes();
    await all.close();
    return outcomes;
  };
  const long = (values: number, at: number) => `key-${at} in (${times(values, (each) => `value-${each}`)})`;
  expect(await open([long(7000, 0)])).toEqual(['labelSelector: a selector has at most 65536 bytes']);
  expect(await open(times(600, (at) => `team=t${at}`))).toEqual(['LIVE']);
  expect(await open(times(12, (at) => long(5000, at)))).toEqual([
    'LIVE',
    expect.stringContaining('FAIRLEAD_MAX_SUBSCRIPTION_BYTES'),
  ]);
  expect((await watch(other, { ...maps.variables, after: before.last?.cursor })).batches).toMatchObject([
    { reset: false },
  ]);
});

test('runs are counted for a key with namespaces together with the keys that it made', async () => {
  const { greedy } = await start({ FAIRLEAD_MAX_KEY_RUNS: '2', FAIRLEAD_PATIENCE_SECONDS: '3600' });
  const namespaces = await partnerNamespaces(2);
  const partner = await greedy({ role: 'ADMIN', namespaces });
  const [child, stranger] = [
    await keyFrom(partner, { role: 'DEVELOPER', namespaces }),
    await greedy({ role: 'DEVELOPER', namespaces }),
  ];
  const deployApp = (client: Client, at: number) => startStuckDeploy(client, namespaces, at);
  expect([
    await deployApp(partner, 0),
    await deployApp(child, 1),
    await deployApp(child, 2),
    await deployApp(stranger, 3),
  ]).toEqual([
    'it was accepted',
    'it was accepted',
    expect.stringMatching(/^LIMIT_EXCEEDED: .*FAIRLEAD_MAX_KEY_RUNS/),
    'it was accepted',
  ]);
});
