import type { V1ReplicaSetList } from '@kubernetes/client-node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { startStandIn } from '../../lab/stand-in-registry.ts';
import { Discovery } from '../../src/kube/client/discovery.ts';
import { STREAM_TRANSPORTS } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { useGateway } from '../harness/fixture.ts';
import { FORMS, inLab, Live, mapsIn } from '../harness/live.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';
import { inDatabase } from '../harness/postgres.ts';
import { provisionTest, settled } from '../harness/runs.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube, cluster: plane } = useGateway({ FAIRLEAD_MAX_SUBSCRIPTIONS: '3', FAIRLEAD_MAX_COST: '30000' });
const loggingPods = useLoggingPods(kube);
const executions = () => gateway.metric('fairlead_live_executions_total');
const untilShows = (live: Live, text: string) => expect.poll(() => live.text).toContain(text);

describe.each(FORMS.flatMap((form) => STREAM_TRANSPORTS.map((transport) => ({ form, transport }))))(
  'the $form over $transport',
  (options) => {
    test("gives the query's result, and then one for each change that makes it differ", async () => {
      const maps = await configMaps(kube, 'a');
      const live = await Live.open(gateway.admin, inLab(mapsIn(maps.namespace)), options);
      const shown = (...nodes: object[]) => ({ data: { cluster: { resources: { totalCount: nodes.length, nodes } } } });
      expect(live.last).toEqual(shown({ name: 'a', labels: {} }));

      const before = await executions();
      await maps.fill('a', { unselected: 'yes' });
      await expect.poll(executions).toBeGreaterThan(before);
      await maps.label('a', { app: 'web' });
      await expect.poll(() => live.last).toEqual(shown({ name: 'a', labels: { app: 'web' } }));
      await maps.remove('a');
      await expect.poll(() => live.last).toEqual(shown());
      expect(live.messages).toHaveLength(3);
    });

    test('counts as a subscription, and ends when its key is revoked', async () => {
      const key = await gateway.key({ role: 'VIEWER' });
      const open = await Promise.all([1, 2, 3].map(() => Live.open(key, 'viewer { role }', options)));
      const fourth = new Live(key, 'viewer { role }', options);
      await expect.poll(() => fourth.ending).toBe('LIMIT_EXCEEDED');
      await gateway.admin.mutate('apiKeyRevoke', { apiKey: key.keyId });
      await expect.poll(() => open.map(({ ending }) => ending)).toEqual(Array(3).fill('UNAUTHENTICATED'));
      await expect.poll(() => gateway.metric('fairlead_live_queries')).toBe(0);
    });
  },
);

test('over plain HTTP, @live is answered once', async () => {
  expect(await gateway.admin.request('query @live { viewer { name } }')).toEqual({
    data: { viewer: { name: 'admin' } },
  });
});

test.each([
  [
    'query @live { cluster(id: "lab") { pods { nodes { logs { text } } } } }',
    'Pod.logs cannot be used in a live query: a log is followed',
  ],
  [
    'subscription { ...A } fragment A on Subscription { live { run(id: "a", waitSeconds: 1) { id } } }',
    'Query.run(waitSeconds:) cannot be used in a live query: the run is sent',
  ],
  ['query @live(throttleMs: -1) { __typename }', 'throttleMs: must be from 0 to 3600000'],
  ['mutation @live { __typename }', 'Directive "@live" may not be used on MUTATION.'],
])('%s is refused with the reason', async (query, reason) => {
  expect(await gateway.admin.request(query, {}, 'ws')).toMatchObject({
    errors: [{ message: expect.stringContaining(reason), extensions: { code: 'INVALID_INPUT' } }],
  });
});

test("a Deployment's problems follow its pod, in a live query and in resourceChanges", async () => {
  const { namespace, pending } = await loggingPods();
  const at = new Workloads(kube, gateway.admin, namespace);
  await at.run('Deployment', 'web', at.podSpec(), { replicas: 0 });
  const replicaSets = async () => (await kube.get<V1ReplicaSetList>(at.path('ReplicaSet'))).items;
  await expect.poll(replicaSets).toHaveLength(1);
  await expect.poll(() => at.health('Deployment', 'web')).toMatchObject({ state: 'HEALTHY' });
  const { name = '', uid = '' } = (await replicaSets())[0]?.metadata ?? {};

  const selection = '... on Deployment { problems { code } }';
  const live = await Live.open(
    gateway.admin,
    inLab(`resource(kind: "deploy", namespace: "${at.namespace}", name: "web") { ${selection} }`),
  );
  const stream = gateway.admin.subscribe<{ changes: { resource: unknown }[] }>(
    `subscription { resourceChanges(cluster: "lab", namespace: "${at.namespace}", kinds: ["deploy"]) { changes { resource { ${selection} } } } }`,
  );
  await stream.until(() => stream.last);
  const shown = () => [live.last.data, stream.last?.changes];
  const expected = (problems: object[]) => [{ cluster: { resource: { problems } } }, [{ resource: { problems } }]];
  expect(shown()).toEqual(expected([]));

  // No controller counts a pod that it does not control, so the Deployment itself stays as it is.
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid }];
  const pod = await pending('web-0', { ownerReferences });
  const waiting = { reason: 'ImagePullBackOff', message: 'Back-off pulling image' };
  const containerStatuses = [
    { name: 'main', image: 'none', imageID: '', ready: false, restartCount: 0, state: { waiting } },
  ];
  await kube.patch(`${at.path('Pod', 'web-0')}/status`, { status: { containerStatuses } });
  await expect.poll(shown).toEqual(expected([{ code: 'IMAGE_PULL' }]));
  await pod.delete();
  await expect.poll(shown).toEqual(expected([]));
});

test('rows are live whoever writes them: a key, activity, a cluster, and a run with its log', async () => {
  const project = uniqueName('project');
  await gateway.admin.mutate('projectCreate', { name: project });
  const key = await gateway.key({ role: 'ADMIN', project });
  const live = await Live.open(
    key,
    `project { apiKeys { nodes { name } } activity(first: 1) { nodes { type } } clusters { nodes { name } }
      infras { nodes { status } } runs { nodes { status log { text } } } }`,
  );
  await inDatabase(gateway.dataDir, `update api_keys set name = 'by-hand' where id = '${key.keyId}'`);
  await untilShows(live, 'by-hand');
  const cluster = await gateway.register('first', kubeconfigFor(plane), project);
  await untilShows(live, 'cluster.registered');
  await key.mutate('clusterUpdate', { cluster, name: 'renamed' });
  await untilShows(live, 'renamed');
  await settled(key, (await provisionTest(key)).run);
  await untilShows(live, 'SUCCEEDED');
  await live.untilExact();
  expect(live.text).toMatch(/READY.*Creation complete/);
});

test('what cannot be watched is polled: a kind that is installed later, and the tags in a registry', async () => {
  const [namespace, group] = [await kube.createNamespace('later'), `${uniqueName('later')}.example.com`];
  const tags = ['1'];
  const registry = await startStandIn(() => ({ body: { tags } }));
  onTestFinished(registry.stop);
  await gateway.admin.mutate('registryConnect', { name: 'polled', url: `http://${registry.host}` });
  const live = await Live.open(
    gateway.admin,
    `registry(id: "polled") { tags(repository: "web") } ${inLab(`resources(kind: "Late.${group}") { nodes { name } }`)}`,
  );
  expect(live.last).toMatchObject({
    data: { registry: { tags: ['1'] } },
    errors: [{ extensions: { code: 'INVALID_INPUT' } }],
  });

  tags.push('2');
  const kind = await installKind(kube, 'Late', { group });
  await kind.create({ namespace, name: 'one' });
  await expect
    .poll(() => live.last)
    .toEqual({ data: { registry: { tags: ['1', '2'] }, cluster: { resources: { nodes: [{ name: 'one' }] } } } });
  await kind.uninstall();
  await untilShows(live, 'the cluster has no kind');
});

test('a missing kind is looked for afresh at first, and then in a reading of discovery that all polls share', async () => {
  const find = vi.spyOn(Discovery.prototype, 'find');
  onTestFinished(() => find.mockRestore());
  await Live.open(gateway.admin, inLab('resources(kind: "Missing") { totalCount }'));
  const allowedAges = () => find.mock.calls.flatMap(([name, missMs = 0]) => (name === 'Missing' ? missMs : []));
  await expect.poll(() => allowedAges().slice(0, 2)).toEqual([0, 2500]);
});

describe('sharing', () => {
  test('keys with equal permissions share each execution, and a change that nobody read causes none', async () => {
    const [maps, other] = await Promise.all([configMaps(kube, 'a'), configMaps(kube)]);
    await expect.poll(() => gateway.metric('fairlead_live_queries')).toBe(0);
    const keys = await Promise.all([1, 2, 3].map(() => gateway.key({ role: 'VIEWER', namespaces: [maps.namespace] })));
    const fields = inLab(mapsIn(maps.namespace, 'nodes { name }', 'labelSelector: "app=web"'));
    const all = await Promise.all(
      keys.flatMap((key) => STREAM_TRANSPORTS.map((transport) => Live.open(key, fields, { transport }))),
    );
    const before = await executions();
    await other.create('elsewhere', { app: 'web' });
    await maps.create('unselected');
    await maps.label('a', { app: 'web' });
    for (const live of all) await untilShows(live, '"a"');
    expect((await executions()) - before).toBe(1);
  });

  test('nothing is shared between scopes, or between keys once `viewer` is read', async () => {
    const { namespace } = await configMaps(kube);
    const scopes = [[namespace], [namespace], ['default']];
    const keys = await Promise.all(scopes.map((namespaces) => gateway.key({ role: 'VIEWER', namespaces })));
    for (const fields of ['viewer { name }', inLab('namespaces { nodes { name } }')]) {
      const all = await Promise.all(keys.map((key) => Live.open(key, fields)));
      expect(all.map(({ last }) => last)).toEqual(await Promise.all(keys.map((key) => key.request(`{ ${fields} }`))));
    }
  });
});

test('a lone change goes out at once, the next waits for throttleMs, and one who joins does not', async () => {
  const maps = await configMaps(kube);
  const open = () => Live.open(gateway.admin, inLab(mapsIn(maps.namespace)), { args: 'throttleMs: 3600000' });
  const [slow, quick] = [
    await open(),
    await Live.open(gateway.admin, inLab(mapsIn(maps.namespace)), { args: 'throttleMs: 500' }),
  ];
  await maps.create('lone');
  await untilShows(slow, 'lone');
  await maps.create('next');
  expect((await open()).text).toContain('next');
  await untilShows(quick, 'next');
  expect(slow.messages).toHaveLength(2);
});

test('it ends with LIMIT_EXCEEDED once its result has grown past the limit on cost', async () => {
  const maps = await configMaps(kube, 'a');
  const costly = Array.from({ length: 15 }, (_, at) => `a${at}: namespaces(first: 0) { totalCount }`).join(' ');
  const live = await Live.open(gateway.admin, inLab(mapsIn(maps.namespace, `nodes { cluster { ${costly} } }`)));
  await maps.create('b');
  await expect.poll(() => live.ending).toBe('LIMIT_EXCEEDED');
});

test.each(STREAM_TRANSPORTS)('patches over %s are small, and carry errors too', async (transport) => {
  const maps = await configMaps(kube, ...'abcdefghij');
  const fields = inLab(`${mapsIn(maps.namespace, 'nodes { id name labels }')}
    broken: resource(kind: "cm", namespace: "${maps.namespace}", name: "k") { json(path: "no-slash") }`);
  const live = await Live.open(gateway.admin, fields, { patches: true, transport });
  await maps.label('c', { app: 'web' });
  await untilShows(live, 'web');
  expect(live.messages[1]).toEqual({
    extensions: { patch: [{ op: 'add', path: '/data/cluster/resources/nodes/2/labels/app', value: 'web' }] },
  });
  await maps.create('k');
  await untilShows(live, 'INVALID_INPUT');
  await live.untilExact();
  await maps.remove('k');
  await live.untilExact();
  expect(live.messages.filter(({ data }) => data)).toHaveLength(1);
});
