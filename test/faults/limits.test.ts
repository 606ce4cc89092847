import { getIntrospectionQuery } from 'graphql';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { STREAM_TRANSPORTS, TRANSPORTS } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { useGateway } from '../harness/fixture.ts';
import { TestGateway } from '../harness/gateway.ts';
import { CHANGES, watch } from '../harness/mirror.ts';
import { GatewayProcess } from '../harness/process.ts';

const { gateway, kube } = useGateway();
const inLab = (fields: string) => `{ cluster(id: "lab") { ${fields} } }`;
const aliased = (count: number, field: string) =>
  Array.from({ length: count }, (_, at) => `a${at}: ${field}`).join(' ');
const names = (count: number) => Array.from({ length: count }, (_, at) => `map-${at}`);

async function ownGateway(settings: Record<string, string>): Promise<TestGateway> {
  const own = await new TestGateway(settings).start();
  onTestFinished(() => own.stop());
  await own.register('lab', kubeconfigFor(inject('cluster')));
  return own;
}

describe('cost', () => {
  const ownLists = async () => {
    const { namespace } = await configMaps(kube, ...names(60));
    return (fields: string, items = 'nodes') =>
      `resources(kind: "cm", namespace: "${namespace}") { ${items} { ${fields} } }`;
  };

  test('lists that multiply are refused on every transport, with the name of the one that cost most', async () => {
    const list = await ownLists();
    const wide = `cluster { inner: ${list(aliased(20, 'json'))} }`;
    const edges = `cluster { inner: ${list(`node { ${aliased(20, 'json')} }`, 'edges')} }`;
    const stream = (fields: string) =>
      `subscription { resourceChanges(cluster: "lab", kinds: ["ns"], fieldSelector: "metadata.name=default") { changes { resource { cluster { ${fields} } } } } }`;
    const costly: [query: string, path: string][] = [
      [inLab(list(wide)), 'cluster.resources.nodes.cluster.inner'],
      [`${inLab('...F')} fragment F on Cluster { ${list(edges)} }`, 'cluster.resources.nodes.cluster.inner'],
      [inLab(list(`... on Pod { ${aliased(20, 'logs { text }')} }`)), 'cluster.resources'],
      [stream(list(wide)), 'resourceChanges.changes.resource.cluster.resources.nodes.cluster.inner'],
    ];
    for (const [query, path] of costly) {
      for (const transport of query.startsWith('subscription') ? STREAM_TRANSPORTS : TRANSPORTS) {
        const { data, errors } = await gateway.admin.request(query, {}, transport);
        expect({ data, errors }).toMatchObject({
          data: undefined,
          errors: [{ extensions: { code: 'LIMIT_EXCEEDED' } }],
        });
        expect(errors?.[0]?.message).toContain(
          `costs more than 1000000 (FAIRLEAD_MAX_COST): most went on the list \`${path}\``,
        );
      }
    }
  });

  test.for(TRANSPORTS)('aliases in introspection are refused before they run, over %s', async (transport) => {
    const query = `{ __schema { types { ${aliased(60, 'fields { type { ...T } }')} } } } fragment T on __Type { ${aliased(2, `fields { ${'args { name } '.repeat(10)} }`)} }`;
    const { data, errors } = await gateway.admin.request(query, {}, transport);
    expect({ data, errors }).toMatchObject({ data: undefined, errors: [{ extensions: { code: 'LIMIT_EXCEEDED' } }] });
    expect(errors?.[0]?.message).toContain('costs more than 1000000');
  });

  test('lists that could be long and are not cost what they hold', async () => {
    const { namespace } = await configMaps(kube);
    const { admin } = await ownGateway({ FAIRLEAD_MAX_COST: '20000' });
    const pods = 'pods(first: 10000) { nodes { name logs { text } } }';
    const one = `namespaces(labelSelector: "kubernetes.io/metadata.name=${namespace}")`;
    expect(await admin.code(`{ clusters { nodes { ${one} { nodes { workloads { nodes { ${pods} } } } } } } }`)).toBe(
      'OK',
    );
  });

  test('introspection, and what a dashboard asks, pass at the defaults', async () => {
    const pod = 'id name status restarts health { state } containers { name image ready }';
    const queries = [
      getIntrospectionQuery({ specifiedByUrl: true, inputValueDeprecation: true, oneOf: true }),
      inLab(`pods(first: 10000) { nodes { ${pod} workload { name } json } }`),
      inLab(`resources(kind: "deploy", first: 1000) { nodes { name ... on Workload { pods { nodes { ${pod} } } } } }`),
      inLab('namespaces { nodes { workloads { nodes { name pods { nodes { name status restarts } } } } } }'),
      '{ project { runs { nodes { status log { text } ... on InfraRun { infra { name } } } } } }',
    ];
    for (const query of queries) expect(await gateway.admin.code(query), query).toBe('OK');
  });

  test('lists are counted as they are read', async () => {
    const { namespace } = await configMaps(kube, ...names(60));
    const { admin } = await ownGateway({ FAIRLEAD_MAX_COST: '200000' });
    const list = (first: string, fields: string) =>
      `resources(kind: "cm", namespace: "${namespace}"${first}) { nodes { ${fields} } }`;
    const query = (aliases: number) => inLab(list(', first: 60', `cluster { ${list('', aliased(aliases, 'name'))} }`));
    expect([await admin.code(query(20)), await admin.code(query(60))]).toEqual(['OK', 'LIMIT_EXCEEDED']);
  });
});

describe("a key's", () => {
  test('rate is limited on every transport, with 429 and Retry-After, while other keys and the admin go on', async () => {
    const own = await ownGateway({ FAIRLEAD_MAX_RATE: '1' });
    const [key, other] = [await own.key({ role: 'VIEWER' }), await own.key({ role: 'VIEWER' })];
    const burst = (client: typeof own.admin, transport: (typeof TRANSPORTS)[number] = 'http') =>
      Promise.all(Array.from({ length: 30 }, () => client.code('{ __typename }', {}, transport)));
    expect((await burst(key)).filter((code) => code === 'OK').length).toBeGreaterThanOrEqual(10);
    for (const transport of TRANSPORTS) expect(await burst(key, transport)).toContain('LIMIT_EXCEEDED');
    const responses = await Promise.all(
      Array.from({ length: 10 }, () => fetch(`${key.url}?query={__typename}`, { headers: key.headers })),
    );
    const refused = responses.find(({ ok }) => !ok);
    expect([refused?.status, refused?.headers.get('retry-after')]).toEqual([429, '1']);
    expect(await refused?.json()).toMatchObject({
      errors: [{ extensions: { code: 'LIMIT_EXCEEDED', retryAfterSeconds: 1 } }],
    });
    expect([await other.code('{ __typename }'), ...new Set(await burst(own.admin))]).toEqual(['OK', 'OK']);
    await expect.poll(() => key.code('{ __typename }')).toBe('OK');
  });

  test('subscriptions are counted over both transports, and one that ends makes room', async () => {
    const own = await ownGateway({ FAIRLEAD_MAX_SUBSCRIPTIONS: '2' });
    const [key, variables] = [await own.key({ role: 'VIEWER' }), { namespace: 'default' }];
    const [first] = await Promise.all(STREAM_TRANSPORTS.map((transport) => watch(key, variables, transport)));
    for (const transport of STREAM_TRANSPORTS)
      expect(await key.subscribe(CHANGES, variables, transport).outcome()).toBe('LIMIT_EXCEEDED');
    await Promise.all([1, 2, 3].map(() => watch(own.admin, variables)));
    first?.close();
    await expect.poll(() => own.metric('fairlead_subscriptions')).toBe(4);
    await watch(key, variables);
  });
});

test('a mirror for which there is no room is refused and freed, and the others go on', async () => {
  const [small, large] = [await configMaps(kube, 'one'), await configMaps(kube, ...names(30))];
  const own = await ownGateway({ FAIRLEAD_MAX_OBJECTS: '20' });
  const count = ({ namespace }: typeof small) =>
    own.admin.code(inLab(`resources(kind: "cm", namespace: "${namespace}") { totalCount }`));
  const growing = await watch(own.admin, small.variables);
  expect([await count(large), await own.admin.subscribe(CHANGES, large.variables).outcome()]).toEqual([
    'LIMIT_EXCEEDED',
    'LIMIT_EXCEEDED',
  ]);
  for (const name of names(10)) await small.create(name);
  expect(await count(small)).toBe('OK');
  for (const name of names(10)) await small.create(`${name}-more`);
  expect(await growing.outcome()).toBe('LIMIT_EXCEEDED');
  expect(await own.metric('fairlead_mirrored_objects')).toBe(0);
});

test('with a heap of 256 MB, each kind of excess is refused while another client is served', async () => {
  const maps = await configMaps(kube, ...names(8));
  for (const name of names(8)) await maps.fill(name, { text: 'x'.repeat(900_000) });
  const { admin } = await new GatewayProcess({ NODE_OPTIONS: '--max-old-space-size=256' }).start();
  await admin.mutate('clusterRegister', { name: 'lab', kubeconfig: kubeconfigFor(inject('cluster')) });
  const bystander = await watch(admin, maps.variables);
  const list = (fields: string) =>
    inLab(`resources(kind: "cm", namespace: "${maps.namespace}") { nodes { ${fields} } }`);
  const doubling = Array.from(
    { length: 40 },
    (_, at) => `fragment F${at} on Query { ...F${at + 1} ...F${at + 1} }`,
  ).join(' ');
  const laughs = `a0: &a0 [x]\n${Array.from({ length: 30 }, (_, at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}, *a${at}]`).join('\n')}`;
  const deploy =
    'mutation ($main: String) { deployStart(input: {cluster: "lab", namespace: "default", name: "x", apps: [{name: "x", main: $main}]}) { __typename } }';
  const excesses: [string, Record<string, unknown>?][] = [
    [list(aliased(200, 'json'))],
    [`{ ...F0 } ${doubling} fragment F40 on Query { __typename }`],
    [`{ ${aliased(10_000, '__typename')} }`],
    [`{ ${'viewer { project { clusters { nodes { '.repeat(2000)}`],
    ['query ($id: ID!) { node(id: $id) { id } }', { id: 'x'.repeat(17_000_000) }],
    [deploy, { main: laughs }],
  ];
  for (const [query, variables] of excesses) {
    const codes = await Promise.all([
      ...TRANSPORTS.map((transport) => admin.code(query, variables, transport)),
      admin.code(list('name')),
    ]);
    expect(codes, query.slice(0, 80)).toEqual(['LIMIT_EXCEEDED', 'LIMIT_EXCEEDED', 'LIMIT_EXCEEDED', 'OK']);
  }
  await maps.create('after');
  await bystander.until(() => bystander.last?.changes[0]?.resource.name === 'after');
});
