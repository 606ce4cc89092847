import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { Dependencies } from '../../src/data/dependencies.ts';
import { OPERATOR } from '../../src/features/access/caller.ts';
import { KINDS } from '../../src/kube/kinds.ts';
import { configMaps } from '../harness/config-maps.ts';
import { actionsOf, configMap, Deployer, objectOf, plain } from '../harness/deploys.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { inLab, Live } from '../harness/live.ts';
import { changesIn, namesHeld, watch } from '../harness/mirror.ts';
import { watchedLink } from '../harness/watched-link.ts';

const { gateway, cluster: plane, kube } = useGateway();
const faultyLink = useFaultyLinks(gateway);

async function listed(cluster: string, namespace: string): Promise<string[]> {
  const list = `resources(kind: "cm", namespace: "${namespace}", fieldSelector: "metadata.name!=kube-root-ca.crt")`;
  type Data = { cluster: { resources: { nodes: { name: string }[] } } };
  const data = await gateway.admin.data<Data>(`{ cluster(id: "${cluster}") { ${list} { nodes { name } } } }`);
  return data.cluster.resources.nodes.map(({ name }) => name);
}

/** ConfigMaps `a` and `b`, and a LIVE subscription to them through a watched link. */
async function subscribed() {
  const [link, maps] = [await watchedLink(gateway, plane), await configMaps(kube, 'a', 'b')];
  const stream = await watch(gateway.admin, { ...maps.variables, cluster: link.cluster });
  const target = { cluster: link.cluster, namespace: maps.namespace };
  const remove = (name: string) => gateway.admin.mutate('resourceDelete', { ...target, kind: 'cm', name });
  const lists = () => link.verbs('configmaps').filter((verb) => verb === 'list').length;
  return { link, maps, stream, target, remove, lists };
}

describe('is gentle with the API server:', () => {
  test('while watches lag, a write is read at once, and subscribers stay LIVE and hear of it late', async () => {
    const { link, maps, stream, target, remove, lists } = await subscribed();
    const release = link.hold('watch');
    await remove('a');
    await gateway.admin.mutate('envGroupSet', { ...target, name: 'c', variables: { A: 'b' } });
    expect([await listed(link.cluster, maps.namespace), namesHeld(stream)]).toEqual([
      ['b', 'c'],
      ['a', 'b'],
    ]);
    release();
    await stream.until(() => namesHeld(stream).join() === 'b,c');
    expect([new Set(stream.batches.map(({ state }) => state)), lists()]).toEqual([new Set(['LIVE']), 1]);
  });

  test('after an outage it resumes without a list, and a passing 403 during a write ends nothing', async () => {
    const { link, maps, stream, remove, lists } = await subscribed();
    link.refuse = () => 503;
    link.cut();
    await stream.until(() => stream.last?.state === 'STALE');
    await maps.create('c');
    // The cluster's present version is then that of no ConfigMap.
    await kube.createNamespace('elsewhere');
    const refusals = [403];
    link.refuse = ({ verb }) => (verb === 'probe' ? refusals.pop() : undefined);
    await remove('a');
    await stream.until(() => stream.last?.state === 'LIVE');
    expect([namesHeld(stream), refusals, lists()]).toEqual([['b', 'c'], [], 1]);
  });

  test('a 429 is waited out by a query, a mutation and a watch, and causes no list', async () => {
    const { link, maps, stream, remove, lists } = await subscribed();
    const refused = new Set<string>();
    link.refuse = ({ verb, url }) => {
      if (refused.has(verb) || !url.pathname.includes(maps.namespace)) return undefined;
      refused.add(verb);
      return 429;
    };
    link.cut();
    const pods = `{ cluster(id: "${link.cluster}") { pods(namespace: "${maps.namespace}") { totalCount } } }`;
    await Promise.all([gateway.admin.data(pods), remove('a')]);
    await stream.until(() => changesIn(stream.batches).includes('DELETED a'));
    expect([[...refused], lists()]).toEqual([expect.arrayContaining(['list', 'watch', 'write']), 1]);
  });

  test('a list is asked for compressed, and is read whole although its objects are larger than a chunk', async () => {
    const [link, maps] = [await watchedLink(gateway, plane), await configMaps(kube, 'a', 'b', 'c')];
    for (const name of ['a', 'c']) await maps.fill(name, { text: '"}]\\é'.repeat(50_000) });
    expect(await listed(link.cluster, maps.namespace)).toEqual(['a', 'b', 'c']);
    expect(link.seen.filter(({ verb }) => verb === 'list').map(({ isCompressed }) => isCompressed)).toEqual([true]);
  });

  test('one Secret is one request, and if it is read often, a watch of its name alone', async () => {
    const [link, namespace] = [await watchedLink(gateway, plane), await kube.createNamespace('reader')];
    for (const name of ['one', 'other'])
      await kube.post(`/api/v1/namespaces/${namespace}/secrets`, { metadata: { name } });
    const query = `{ cluster(id: "${link.cluster}") { resource(kind: "Secret", namespace: "${namespace}", name: "one") { name } } }`;
    const read = () => gateway.admin.data(query);
    expect([await read(), link.verbs('secrets')]).toEqual([{ cluster: { resource: { name: 'one' } } }, ['get']]);
    await vi.waitUntil(() => read().then(() => link.verbs('secrets').includes('watch')), {
      timeout: 60_000,
      interval: 1,
    });
    expect(gateway.mirrorsOf(link.cluster)?.running.map(({ store }) => store.count())).toEqual([1]);
  });

  test('a key with sixty namespaces costs one watch for a kind, and sees only its own objects', async () => {
    const [link, own, others] = [
      await watchedLink(gateway, plane),
      await configMaps(kube, 'own'),
      await configMaps(kube, 'others'),
    ];
    const key = await gateway.key({
      role: 'VIEWER',
      namespaces: [own.namespace, ...Array.from({ length: 59 }, (_, at) => `absent-${at}`)],
    });
    const stream = await watch(key, { ...own.variables, namespace: undefined, cluster: link.cluster });
    await others.create('more');
    await own.create('too');
    await stream.until(() => namesHeld(stream).includes('too'));
    expect([namesHeld(stream), gateway.mirrorsOf(link.cluster)?.running.length]).toEqual([['own', 'too'], 1]);
  });

  test('forty keys that each follow one object in a namespace of their own end up on one watch', async () => {
    const { cluster } = await watchedLink(gateway, plane);
    const teams = await Promise.all(
      Array.from({ length: 40 }, async () => {
        const maps = await configMaps(kube, 'own');
        const key = await gateway.key({ role: 'VIEWER', namespaces: [maps.namespace] });
        const own = `resource(kind: "cm", namespace: "${maps.namespace}", name: "own") { labels }`;
        return { maps, live: await Live.open(key, inLab(own, cluster)) };
      }),
    );
    const scopes = () => gateway.mirrorsOf(cluster)?.running.map(({ scope }) => scope);
    // Each change executes the queries again, which must not keep their first mirrors running.
    const changeAll = () => Promise.all(teams.map(({ maps }) => maps.label('own', { turn: uniqueName('turn') })));
    await expect.poll(() => changeAll().then(scopes), { interval: 1000 }).toEqual([{ kind: KINDS.ConfigMap }]);

    await Promise.all(teams.map(({ maps }) => maps.label('own', { turn: maps.namespace })));
    await expect
      .poll(() => teams.map(({ live }) => live.last))
      .toEqual(teams.map(({ maps }) => ({ data: { cluster: { resource: { labels: { turn: maps.namespace } } } } })));
    expect(teams.flatMap(({ live }) => live.results.filter(({ errors }) => errors))).toEqual([]);
  });

  test("a deploy sends one kind's objects together, and the kinds in order", async () => {
    const [link, namespace] = [await watchedLink(gateway, plane), await kube.createNamespace('reader')];
    const names = ['a', 'b', 'c', 'd'];
    const writes = () => link.seen.filter(({ verb, url }) => verb === 'write' && !url.searchParams.has('dryRun'));
    let release: () => void = () => undefined;
    link.refuse = () => {
      if (writes().length === 1) release = link.hold('write');
      return undefined;
    };
    const deployer = new Deployer(kube, gateway.admin, namespace);
    const objects = [
      ...names.map((name) => configMap(name)),
      objectOf('v1 PodTemplate', 'last', { template: { spec: { containers: [{ name: 'a', image: 'a' }] } } }),
    ];
    const run = await deployer.start([plain(...objects)], { cluster: link.cluster });
    await expect
      .poll(() =>
        writes()
          .map(({ url }) => url.pathname.split('/').at(-1))
          .sort(),
      )
      .toEqual(names);
    release();
    expect(actionsOf(await deployer.ended(run))).toEqual([
      ...names.map((name) => `CREATED ConfigMap/${name}`),
      'CREATED PodTemplate/last',
    ]);
  });
});

test('Cluster.status says whether the cluster is reached, why not, and since when', async () => {
  const { proxy, cluster } = await faultyLink(plane);
  type Data = { cluster: { status: { state: string; message: string | null; since: string } } };
  const status = async (id: string) =>
    (await gateway.admin.data<Data>(`{ cluster(id: "${id}") { status { state message since } } }`)).cluster.status;
  const before = await status(cluster);
  expect(before).toMatchObject({ state: 'CONNECTED', message: null });
  proxy.refuse();
  await expect
    .poll(() => status(cluster))
    .toMatchObject({ state: 'UNREACHABLE', message: expect.stringContaining('out of reach') });
  expect(Date.parse((await status(cluster)).since)).toBeGreaterThan(Date.parse(before.since));
  proxy.heal();
  await expect.poll(() => status(cluster)).toMatchObject({ state: 'CONNECTED' });

  const refused = await gateway.register(uniqueName('refused'), kubeconfigFor({ ...plane, token: 'a-wrong-token' }));
  expect(await status(refused)).toMatchObject({
    state: 'UNAUTHORIZED',
    message: expect.not.stringContaining('a-wrong-token'),
  });
});

test('recorded reads hear of each change that concerns them, and of no other', async () => {
  const maps = await configMaps(kube, 'chosen', 'other');
  await maps.label('chosen', { app: 'web' });
  const onChange = vi.fn();
  const dependencies = new Dependencies(onChange);
  onTestFinished(() => dependencies.close());
  const reader = await gateway.readerOf('lab', { ...OPERATOR, dependencies });
  expect(await reader.count(KINDS.ConfigMap, { namespace: maps.namespace, labelSelector: 'app=web' })).toBe(1);
  expect(await reader.get(KINDS.ConfigMap, maps.namespace, 'absent')).toBeUndefined();

  const calls: number[] = [];
  for (const change of [
    () => maps.label('other', { app: 'db' }),
    () => maps.label('other', { app: 'web' }),
    () => maps.label('chosen', { app: null }),
    () => maps.create('absent'),
    () => maps.create('unread'),
  ]) {
    await change();
    calls.push(onChange.mock.calls.length);
  }
  expect([calls, dependencies.needsPolling]).toEqual([[0, 1, 2, 3, 3], false]);
});
