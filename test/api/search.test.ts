import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { compareText } from '../../src/lib/listing.ts';
import type { Client } from '../harness/client.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { TestGateway } from '../harness/gateway.ts';
import { Live } from '../harness/live.ts';
import { mirrorBarrier } from '../harness/mirror-barrier.ts';
import { HandMade, type PodState } from '../harness/pods.ts';
import { failureOf } from '../harness/queries.ts';

// The clusters `east` and `west` are one control plane without controllers, and `lab` is the shared one.
let plane: ControlPlane;
let kube: Kube;
const gateway = new TestGateway({ FAIRLEAD_CLUSTER_TIMEOUT_SECONDS: '600' }, { silenceMs: 60_000 });

beforeAll(async () => {
  [plane] = await Promise.all([startControlPlane({ controllers: false }), gateway.start()]);
  for (const name of ['west', 'east']) await gateway.register(name, plane.kubeconfig);
  await gateway.register('lab', kubeconfigFor(inject('cluster')));
  kube = new Kube(plane, mirrorBarrier(gateway, ['east', 'west']));
});
afterAll(async () => {
  await gateway.stop();
  await plane?.stop();
});

interface Results {
  totalCount: number;
  nodes: { name: string; kind: string; cluster: { name: string } }[];
  pageInfo: { hasNextPage: boolean; hasPreviousPage: boolean; startCursor: string; endCursor: string };
  healthCounts: { state: string; count: number }[];
  unavailableClusters: { name: string }[];
}

const FIELDS = `totalCount nodes { name kind cluster { name } } healthCounts { state count } unavailableClusters { name }
  pageInfo { hasNextPage hasPreviousPage startCursor endCursor }`;
const SEARCH = `query ($filter: ResourceFilter!, $orderBy: [ResourceOrder!], $first: Int, $after: String, $last: Int, $before: String, $offset: Int) {
  search(filter: $filter, orderBy: $orderBy, first: $first, after: $after, last: $last, before: $before, offset: $offset) { ${FIELDS} } }`;

const search = async (filter: object, more: object = {}, client: Client = gateway.admin) =>
  (await client.data<{ search: Results }>(SEARCH, { filter, ...more })).search;
const titles = ({ nodes }: Results) => nodes.map(({ cluster, name }) => `${cluster.name}/${name}`);
const fresh = async () => new HandMade(kube, await kube.createNamespace('search'));
const podsIn = ({ namespace }: HandMade, clusters = ['east']) => ({
  kinds: ['Pod'],
  clusters,
  namespaces: [namespace],
});

test('one live query shows every unhealthy workload of two clusters, worst first, as pods fail and recover', async () => {
  const at = await fresh();
  await Promise.all([
    at.deployment('api', 'starting'),
    at.deployment('shop', 'ready'),
    at.deployment('web', 'crashing'),
  ]);
  const live = await Live.open<{ search: Results }>(
    gateway.admin,
    `search(filter: {kinds: ["Deployment", "StatefulSet"], clusters: ["west", "east"], namespaces: ["${at.namespace}"],
      health: [DEGRADED, PROGRESSING]}, orderBy: [{field: HEALTH}]) { ${FIELDS} nodes { health { state } } }`,
  );
  const shown = () => live.last.data && titles(live.last.data.search);
  expect(shown()).toEqual(['east/web', 'west/web', 'east/api', 'west/api']);
  expect(live.last.data?.search.healthCounts).toEqual([
    { state: 'DEGRADED', count: 2 },
    { state: 'PROGRESSING', count: 2 },
  ]);

  // Only the pod changes, and the Deployment's own status stays as it is.
  await at.set('api', 'crashing');
  await expect.poll(shown).toEqual(['east/api', 'east/web', 'west/api', 'west/web']);
  await at.setDeployment('web', 'ready');
  await at.setDeployment('shop', 'starting');
  await expect.poll(shown).toEqual(['east/api', 'west/api', 'east/shop', 'west/shop']);
  await live.untilExact();
});

test('every word of the text must occur, in any case, in the name, namespace, status, a label or an image', async () => {
  const at = await fresh();
  await at.pod('cart', 'crashing', { labels: { team: 'Blue' } });
  await at.pod('till', 'ready', {}, { initContainers: [{ name: 'init', image: 'example.com/Migrate:1.2' }] });
  const found = async (text: string) => (await search({ ...podsIn(at), text })).nodes.map(({ name }) => name).join();
  const texts = [
    '',
    ' \t',
    'CAR',
    'crashloop  bLUE',
    'migrate:1.2',
    at.namespace,
    'cart migrate',
    'team',
    'c.rt',
    'art\nblue',
  ];
  expect(await Promise.all(texts.map(found))).toEqual([
    'cart,till',
    'cart,till',
    'cart',
    'cart',
    'till',
    'cart,till',
    '',
    '',
    '',
    'cart',
  ]);
  expect(titles(await search({ ...podsIn(at), labelSelector: '!team' }))).toEqual(['east/till']);
});

test('a missing value comes last in both directions, and ties always ascend', async () => {
  const at = await fresh();
  await Promise.all([at.deployment('b', 'ready'), at.pod('a', 'ready'), at.pod('c', 'ready')]);
  await at.set('c', 'ready', 10);
  await at.set('b', 'ready', 9);
  await at.set('a', 'ready', 9);
  const sorted = async (direction: string) => {
    const { nodes } = await search(
      { ...podsIn(at), kinds: ['pods', 'deploy', 'Pod'] },
      { orderBy: [{ field: 'RESTARTS', direction }] },
    );
    return nodes.map(({ kind, name }) => `${kind} ${name}`);
  };
  expect(await sorted('ASC')).toEqual(['Pod a', 'Pod b', 'Pod c', 'Deployment b']);
  expect(await sorted('DESC')).toEqual(['Pod c', 'Pod a', 'Pod b', 'Deployment b']);
});

test('after seeded writes, every page of every order is what sorting all objects gives, live too', async () => {
  const [at, model] = [await fresh(), new Map<string, { state: PodState; restarts: number }>()];
  const RANK = { crashing: 0, starting: 1, ready: 2 };
  const STATUS = { crashing: 'CrashLoopBackOff', starting: 'ContainerCreating', ready: 'Running' };
  const term = fc.record({
    field: fc.constantFrom('NAME', 'CLUSTER', 'HEALTH', 'STATUS', 'RESTARTS'),
    direction: fc.constantFrom('ASC', 'DESC'),
  });
  const questions = fc.sample(
    fc.record({
      orderBy: fc.array(term, { maxLength: 3 }),
      text: fc.constantFrom('', '', 'running', 'pod-1'),
      size: fc.integer({ min: 1, max: 7 }),
      offset: fc.nat(9),
    }),
    { seed: 15, numRuns: 8 },
  );
  const expected = ({ orderBy, text }: (typeof questions)[number]) => {
    const rows = ['east', 'west'].flatMap((CLUSTER) =>
      [...model].map(([NAME, { state, restarts }]) => ({
        CLUSTER,
        NAME,
        HEALTH: `${RANK[state]}`,
        STATUS: STATUS[state],
        RESTARTS: `${restarts}`,
      })),
    );
    const terms = [...orderBy, { field: 'CLUSTER', direction: 'ASC' }, { field: 'NAME', direction: 'ASC' }] as const;
    return rows
      .filter(({ NAME, STATUS }) => `${NAME} ${STATUS}`.toLowerCase().includes(text))
      .sort(
        (a, b) =>
          terms
            .map(({ field, direction }) => compareText(a[field], b[field]) * (direction === 'ASC' ? 1 : -1))
            .find(Boolean) ?? 0,
      )
      .map(({ CLUSTER, NAME }) => `${CLUSTER}/${NAME}`);
  };
  const lives = await Promise.all(
    questions.map(({ orderBy, text, size, offset }, index) => {
      const order = orderBy.map(({ field, direction }) => `{field: ${field}, direction: ${direction}}`);
      const filter = `{kinds: ["Pod"], clusters: ["east", "west"], namespaces: ["${at.namespace}"], text: "${text}"}`;
      const paging = index % 2 ? `last: ${size}` : `first: ${size}, offset: ${offset}`;
      return Live.open(
        gateway.admin,
        `search(filter: ${filter}, orderBy: [${order}], ${paging}) { ${FIELDS} nodes { resourceVersion } }`,
      );
    }),
  );

  const write = fc.record({
    number: fc.nat(12),
    state: fc.constantFrom<PodState | 'gone'>('ready', 'starting', 'crashing', 'gone'),
    restarts: fc.nat(3),
  });
  for (const writes of fc.sample(fc.array(write, { minLength: 1, maxLength: 8 }), { seed: 15, numRuns: 12 })) {
    for (const { number, state, restarts } of writes) {
      const name = `pod-${number}`;
      if (state === 'gone' && model.delete(name)) await kube.delete(`${at.pods}/${name}`);
      if (state === 'gone') continue;
      if (!model.has(name)) await at.pod(name, state);
      await at.set(name, state, restarts);
      model.set(name, { state, restarts });
    }
    await Promise.all(lives.map((live) => live.untilExact()));
  }

  for (const question of questions) {
    const [{ orderBy, text, size, offset }, all] = [question, expected(question)];
    const ask = (paging: object) => search({ ...podsIn(at, ['west', 'east']), text }, { orderBy, ...paging });
    const [forward, backward]: [string[], string[]] = [[], []];
    for (let page: Results | undefined; page?.pageInfo.hasNextPage ?? true; forward.push(...titles(page))) {
      page = await ask({ first: size, after: page?.pageInfo.endCursor });
      expect(page.pageInfo.hasPreviousPage).toBe(forward.length > 0);
    }
    for (let page: Results | undefined; page?.pageInfo.hasPreviousPage ?? true; backward.unshift(...titles(page))) {
      page = await ask({ last: size, before: page?.pageInfo.startCursor });
      expect(page.pageInfo.hasNextPage).toBe(backward.length > 0);
    }
    const skipping = await ask({ first: size, offset });
    expect([forward, backward, titles(skipping), skipping.totalCount]).toEqual([
      all,
      all,
      all.slice(offset, offset + size),
      all.length,
    ]);
  }
  expect(model.size).toBeGreaterThan(5);
});

test('a change that is outside a live window and leaves the counts alone executes nothing', async () => {
  const at = await fresh();
  for (const name of ['a', 'b', 'c', 'd']) await at.pod(name, 'ready');
  const { endCursor } = (await search(podsIn(at), { first: 1 })).pageInfo;
  const filter = `{kinds: ["Pod"], clusters: ["east"], namespaces: ["${at.namespace}"]}`;
  const live = await Live.open(
    gateway.admin,
    `search(filter: ${filter}, first: 1, after: "${endCursor}") { nodes { ... on Pod { restarts } } }`,
  );
  const before = await gateway.metric('fairlead_live_executions_total');
  for (let restarts = 1; restarts < 10; restarts++) await at.set(restarts % 2 ? 'a' : 'd', 'ready', restarts);
  await at.set('b', 'ready', 42);
  await expect.poll(() => live.text).toContain('42');
  expect((await gateway.metric('fairlead_live_executions_total')) - before).toBe(1);
});

test('the next search shows what this replica has just written', async () => {
  const { namespace } = await fresh();
  const filter = { kinds: ['ConfigMap'], clusters: ['east'], namespaces: [namespace] };
  for (let count = 0; count < 5; count++) {
    expect((await search(filter)).totalCount).toBe(count);
    await gateway.admin.mutate('envGroupSet', {
      cluster: 'east',
      namespace,
      name: `group-${count}`,
      variables: { A: 'b' },
    });
  }
});

test('a kind that only some clusters have is found in those, also by a live query that began before it was installed', async () => {
  const { namespace } = await fresh();
  const live = await Live.open(gateway.admin, `search(filter: {kinds: ["Gizmo"]}) { ${FIELDS} }`);
  expect(live.last.errors).toMatchObject([{ message: expect.stringContaining('no cluster has a kind "Gizmo"') }]);
  await (await installKind(kube, 'Gizmo')).create({ namespace, name: 'one' });
  await expect.poll(() => live.last).toMatchObject({ data: { search: { totalCount: 2, unavailableClusters: [] } } });
  expect(titles(await search({ kinds: ['Gizmo'] }))).toEqual(['east/one', 'west/one']);
});

test("a key finds only what is in its scope, and shares no other key's rows", async () => {
  const [ours, theirs] = [await fresh(), await fresh()];
  for (const at of [ours, theirs]) await at.pod('scoped', 'ready');
  const filter = { kinds: ['Pod', 'Namespace'], text: 'scoped' };
  expect((await search(filter)).totalCount).toBe(4);
  const key = await gateway.key({ role: 'VIEWER', clusters: ['west'], namespaces: [ours.namespace] });
  expect(titles(await search(filter, {}, key))).toEqual(['west/scoped']);
  expect(titles(await search({ kinds: ['Namespace'] }, {}, key))).toEqual([`west/${ours.namespace}`]);
  const refused = [{ namespaces: [theirs.namespace] }, { kinds: ['Node'] }, { clusters: ['east'] }];
  expect(await Promise.all(refused.map((more) => key.code(SEARCH, { filter: { ...filter, ...more } })))).toEqual([
    'FORBIDDEN',
    'FORBIDDEN',
    'NOT_FOUND',
  ]);
});

describe('a cluster that is down', () => {
  async function withFaultyCluster(silenceMs: number) {
    // Its timeout is longer than a test may take, so a search that waited for it would fail the test.
    const own = await new TestGateway({ FAIRLEAD_CLUSTER_TIMEOUT_SECONDS: '600' }, { silenceMs }).start();
    const [proxy, at] = [await startProxy(plane.port), await fresh()];
    onTestFinished(() => own.stop().finally(() => proxy.stop()));
    await at.pod('one', 'ready');
    await own.register('faulty', kubeconfigFor({ ...plane, server: `https://127.0.0.1:${proxy.port}` }));
    await own.register('sound', plane.kubeconfig);
    await search(podsIn(at, ['sound']), {}, own.admin);
    const fields = `search(filter: {kinds: ["Pod"], namespaces: ["${at.namespace}"]}) { totalCount unavailableClusters { name } }`;
    return {
      own,
      proxy,
      ask: () => own.admin.data(`{ ${fields} }`),
      open: (args?: string) => Live.open(own.admin, fields, { args }),
    };
  }
  const [whole, partial] = [
    { totalCount: 2, unavailableClusters: [] },
    { totalCount: 1, unavailableClusters: [{ name: 'faulty' }] },
  ];

  test('and silent is named without holding up the rest, and joins a live result when it answers', async () => {
    const { proxy, open } = await withFaultyCluster(200);
    proxy.silence();
    const live = await open();
    await expect.poll(() => live.last).toEqual({ data: { search: partial } });
    proxy.heal();
    proxy.cut();
    await expect.poll(() => live.last).toEqual({ data: { search: whole } });
  });

  test('and comes back while another is waited for is either in the result or named', async () => {
    const { own, proxy, ask } = await withFaultyCluster(60_000);
    const slow = await startProxy(plane.port);
    onTestFinished(() => slow.stop());
    await own.register('slow', kubeconfigFor({ ...plane, server: `https://127.0.0.1:${slow.port}` }));
    proxy.refuse();
    slow.silence();
    const [asking, state] = [ask(), () => own.mirrorsOf('faulty')?.running[0]?.state];
    await expect.poll(state).toBe('stale');
    proxy.heal();
    await expect.poll(state).toBe('live');
    slow.refuse();
    expect(await asking).toEqual({
      search: { totalCount: 1, unavailableClusters: [{ name: 'faulty' }, { name: 'slow' }] },
    });
  });

  test('leaves a live result and comes back to it, and with allowStale keeps its rows', async () => {
    const { proxy, open } = await withFaultyCluster(60_000);
    const [live, stale] = [await open(), await open('allowStale: true')];
    proxy.refuse();
    await expect.poll(() => live.last).toEqual({ data: { search: partial } });
    await live.untilExact();
    proxy.heal();
    await expect.poll(() => live.last).toEqual({ data: { search: whole } });
    expect(stale.results).toEqual([{ data: { search: whole } }]);
  });
});

test.for<[object, object, string]>([
  [{ kinds: [] }, {}, 'INVALID_INPUT: filter.kinds: name at least one kind'],
  [{ kinds: ['Pod', 'Podd'] }, {}, 'INVALID_INPUT: filter.kinds: no cluster has a kind "Podd"'],
  [{ kinds: ['componentstatuses'] }, {}, 'INVALID_INPUT: componentstatuses cannot be watched'],
  [{ labelSelector: 'a in (' }, {}, 'INVALID_INPUT: filter.labelSelector:'],
  [{ namespaces: ['Not/One'] }, {}, 'INVALID_INPUT: filter.namespaces:'],
  [{ text: 'x'.repeat(1001) }, {}, 'LIMIT_EXCEEDED: filter.text has at most 1000 characters'],
  [{ project: 'absent' }, {}, 'NOT_FOUND: there is no project "absent"'],
  [{}, { first: 1, last: 1 }, 'INVALID_INPUT: last: give `first` or `last`'],
  [{}, { last: 10_001 }, 'LIMIT_EXCEEDED: a page has at most 10000 items'],
  [{}, { offset: -1 }, 'INVALID_INPUT: offset: it cannot be negative'],
  [{}, { offset: 1, last: 1 }, 'INVALID_INPUT: offset: it counts from the start'],
  [{}, { before: 'nonsense' }, 'INVALID_INPUT: before: not a cursor of this list'],
])('a search for %j with %j is refused with the cause', async ([filter, more, message]) => {
  expect(
    await failureOf(gateway.admin, SEARCH, { filter: { kinds: ['Pod'], clusters: ['east'], ...filter }, ...more }),
  ).toContain(message);
});

test('a cursor of another order is refused', async () => {
  const filter = { kinds: ['Namespace'], clusters: ['east'] };
  const after = (await search(filter, { first: 1 })).pageInfo.endCursor;
  expect(await gateway.admin.code(SEARCH, { filter, after, orderBy: [{ field: 'NAME' }] })).toBe('INVALID_INPUT');
});
