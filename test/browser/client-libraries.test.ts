import { readFileSync } from 'node:fs';
import { parse } from 'graphql';
import { beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { packaged } from '../../src/lib/package-root.ts';
import { clients, connectApollo, connectRelay, connectUrql, showPods } from '../harness/client-libraries.ts';
import { useGateway } from '../harness/fixture.ts';
import { StandInIssuer } from '../harness/issuer.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';
import { provisionTest, settled } from '../harness/runs.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube } = useGateway();
const loggingPods = useLoggingPods(kube);

// The last two fail if GraphQL Code Generator, TypeScript or Relay's compiler refuses the schema or a document.
beforeAll(async () => {
  await clients.install();
  await clients.run('codegen');
  await clients.run('relay');
}, 600_000);

// Apollo and Relay tell of a cache that they cannot keep right only in the console.
beforeEach(() => {
  const spies = [vi.spyOn(console, 'warn'), vi.spyOn(console, 'error')];
  return () => {
    const complaints = spies.flatMap(({ mock }) => mock.calls);
    vi.restoreAllMocks();
    expect(complaints).toEqual([]);
  };
});

test('the manual quotes the files that are tested here', () => {
  const manual = readFileSync(packaged('docs/clients.md'), 'utf8');
  const files = [
    'socket.js',
    'patches.js',
    'urql.js',
    'urql-live.js',
    'apollo.js',
    'apollo-live.js',
    'relay/live.js',
    'relay-live.js',
    'relay.js',
    'relay.config.json',
    'codegen.yml',
  ];
  for (const file of files) expect(manual).toContain(readFileSync(clients.path(file), 'utf8'));
});

test.for(['apollo', 'urql', 'relay'])(
  "%s's live screen follows pods that change, go and are recreated, also during an outage",
  async (library) => {
    const { namespace, pending, running } = await loggingPods();
    const [first] = await Promise.all([running('db-0'), running('web-0'), running('web-1')]);
    const pods = await showPods(library, gateway.admin, { cluster: 'lab', namespace });
    const shown = () => pods()?.map(({ name, status }) => `${name} ${status}`);
    const others = ['web-0 Running', 'web-1 Running'];
    await expect.poll(shown).toEqual(['db-0 Running', ...others]);
    const [firstRendered, ids] = [pods(), [pods()?.[0]?.id]];

    await first.pod.delete();
    const second = await pending('db-0');
    await expect.poll(shown).toEqual(['db-0 ContainerCreating', ...others]);
    ids.push(pods()?.[0]?.id);

    await gateway.shutDown();
    await second.delete();
    const third = await running('db-0');
    await gateway.start();
    await expect.poll(shown).toEqual(['db-0 Running', ...others]);
    ids.push(pods()?.[0]?.id);
    expect(new Set(ids).size).toBe(3);

    await third.pod.delete();
    await expect.poll(shown).toEqual(others);
    expect(firstRendered?.[0]).toMatchObject({ id: ids[0], status: 'Running' });
  },
);

test('Apollo makes one record of a pod, whichever way it was reached', async () => {
  const { namespace, running } = await loggingPods();
  await running('web');
  const apollo = await connectApollo(gateway.admin);
  await apollo.query({
    query: parse(`{ cluster(id: "lab") { id pods(namespace: "${namespace}") { nodes { id name } } } }`),
    variables: {},
  });
  const id = Object.keys(apollo.cache.extract())
    .find((key) => key.startsWith('Pod:'))
    ?.slice('Pod:'.length);
  for (const field of ['state', 'message']) {
    const query = parse(`query ($id: ID!) { node(id: $id) { id ... on Resource { kind health { ${field} } } } }`);
    await apollo.query({ query, variables: { id } });
  }
  const record = apollo.cache.extract()[`Pod:${id}`];
  expect(record).toMatchObject({ name: 'web', kind: 'Pod', health: { state: 'HEALTHY', message: null } });
});

test('urql queries and subscribes', async () => {
  const { namespace, running } = await loggingPods();
  await running('web', ['hello']);
  const urql = await connectUrql(gateway.admin);
  expect((await urql.query('{ viewer { role } }', {})).data).toEqual({ viewer: { role: 'ADMIN' } });
  const batches: unknown[] = [];
  const logs = `subscription { logs(cluster: "lab", namespace: "${namespace}", pod: "web") { lines { text } } }`;
  onTestFinished(urql.subscription(logs, {}).subscribe(({ data }) => batches.push(data)).unsubscribe);
  await expect.poll(() => batches).toContainEqual({ logs: { lines: [{ text: 'hello' }] } });
});

test('Relay pages a @connection, and a subscription updates its records', async () => {
  const { namespace, pending } = await loggingPods();
  const [pod] = await Promise.all([pending('a'), pending('b'), pending('c')]);
  const relay = await connectRelay(gateway.admin);
  const connection = () => relay.records('PodConnection').find(({ __id }) => String(__id).includes('__documents_pods'));
  const pageInfo = () => relay.records('PageInfo').find(({ __id }) => String(__id).includes('__documents_pods'));
  await relay.send('documentsPodsQuery', { cluster: 'lab', namespace });
  expect([connection(), pageInfo()]).toMatchObject([{ edges: { __refs: { length: 2 } } }, { hasNextPage: true }]);
  await relay.send('PodsPageQuery', { id: relay.records('Cluster')[0]?.id, namespace, after: pageInfo()?.endCursor });
  expect([connection(), pageInfo()]).toMatchObject([{ edges: { __refs: { length: 3 } } }, { hasNextPage: false }]);

  await relay.subscribe('documentsChangesSubscription', { cluster: 'lab', namespace });
  await pod.container().start();
  const pods = () => relay.records('Pod').map(({ name, status }) => `${name} ${status}`);
  await expect.poll(pods).toEqual(['a Running', 'b ContainerCreating', 'c ContainerCreating']);
});

test('Relay refetches a workload and a run by node, and sends a @oneOf input', async () => {
  const at = new Workloads(kube, gateway.admin, await kube.createNamespace('relay'));
  await at.run('Deployment', 'web', at.podSpec(), { replicas: 0 });
  const { cluster } = await gateway.admin.data<{ cluster: { resource: { id: string } } }>(
    `{ cluster(id: "lab") { resource(kind: "deploy", namespace: "${at.namespace}", name: "web") { id } } }`,
  );
  const relay = await connectRelay(gateway.admin);
  await relay.send('WorkloadRefetchQuery', cluster.resource);
  expect(relay.records('Deployment')).toMatchObject([{ name: 'web', readyReplicas: 0 }]);

  await relay.send('documentsProvisionMutation', { name: 'relay', spec: { test: { seconds: 0 } } });
  const id = String(relay.records('InfraRun')[0]?.id);
  await settled(gateway.admin, id);
  await relay.send('RunRefetchQuery', { id });
  expect(relay.records('InfraRun')).toMatchObject([{ name: 'relay', status: 'SUCCEEDED' }]);
});

test('Relay keeps a key apart from the actor of a run that the key started', async () => {
  const key = await gateway.key({ role: 'ADMIN' });
  await settled(key, (await provisionTest(key)).run);
  const relay = await connectRelay(gateway.admin);
  await relay.send('documentsKeysQuery');
  expect(relay.records('ApiKey')).toMatchObject([{ id: key.keyId, role: 'ADMIN' }]);
});

test.for(['apollo', 'urql', 'relay'])(
  "%s's live screen goes on unnoticed when a person's token expires",
  async (library) => {
    const { namespace, pending } = await loggingPods();
    const issuer = await (await new StandInIssuer().start()).addTo(gateway.admin);
    onTestFinished(() => issuer.stop());
    await issuer.grant(gateway.admin, { user: 'reader', role: 'VIEWER' });
    await pending('before');
    let issued = 0;
    const token = () => issuer.token({ sub: 'reader', ...(issued++ === 0 && { exp: Date.now() / 1000 + 3 }) });
    const pods = await showPods(library, { url: gateway.admin.url, token }, { cluster: 'lab', namespace });
    const shown = () => pods()?.map(({ name }) => name);
    await expect.poll(shown).toEqual(['before']);

    await expect.poll(() => issued).toBe(2);
    expect(shown()).toEqual(['before']);
    await pending('later');
    await expect.poll(shown).toEqual(['before', 'later']);
  },
);
