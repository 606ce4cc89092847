import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { kubeconfigFor, type Rule, uniqueName } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { useGateway } from '../harness/fixture.ts';
import { configOf, entriesFor, yamlOf } from '../harness/kubeconfigs.ts';
import { holdings, namesHeld, watch } from '../harness/mirror.ts';
import { DELETE, failureOf, list, names, REGISTER, type Registration, read, UPDATE } from '../harness/queries.ts';

const { gateway, cluster, kube } = useGateway({ FAIRLEAD_CLUSTER_TIMEOUT_SECONDS: '4' });

const REMOVE = 'mutation ($cluster: ID!) { clusterRemove(input: { cluster: $cluster }) { deletedId } }';
const DEFAULT = { kind: 'Namespace', fieldSelector: 'metadata.name=default' };

/** The same cluster at another address, where a test can break it. */
async function detour() {
  const proxy = await startProxy(cluster.port);
  onTestFinished(() => proxy.stop());
  return { proxy, access: { ...cluster, server: `https://127.0.0.1:${proxy.port}` } };
}

async function update(input: object): Promise<Registration> {
  return (await gateway.admin.data<{ clusterUpdate: Registration }>(UPDATE, { input })).clusterUpdate;
}

async function idOf(reference: string): Promise<string | undefined> {
  const query = 'query ($reference: ID!) { cluster(id: $reference) { id } }';
  return (await gateway.admin.data<{ cluster: { id: string } | null }>(query, { reference })).cluster?.id;
}

describe('clusterRegister', () => {
  test('gives a cluster that is found by id, name, project/name and node', async () => {
    const id = await gateway.register('found', kubeconfigFor(cluster));
    expect([await idOf(id), await idOf('found'), await idOf('default/found')]).toEqual([id, id, id]);
    const { gitVersion } = await kube.get<{ gitVersion: string }>('/version');
    expect(await gateway.admin.data(`{ node(id: "${id}") { ... on Cluster { name server version } } }`)).toEqual({
      node: { name: 'found', server: cluster.server, version: gitVersion },
    });
  });

  test("reads the operator's bare name as the default project's, else as the only one", async () => {
    for (const name of ['red', 'blue'])
      await gateway.admin.data(`mutation { projectCreate(input: { name: "${name}" }) { project { id } } }`);
    const red = await gateway.register('twin', kubeconfigFor(cluster), 'red');
    expect(await idOf('twin')).toBe(red);
    await gateway.register('twin', kubeconfigFor(cluster), 'blue');
    expect(await failureOf(gateway.admin, '{ cluster(id: "twin") { id } }')).toMatch(/^INVALID_INPUT: .*PROJECT\/twin/);
    const home = await gateway.register('twin', kubeconfigFor(cluster));
    expect([await idOf('twin'), await idOf('red/twin')]).toEqual([home, red]);
  });

  test('takes the only context of a file without a current one, and asks which of several', async () => {
    const register = (contexts: string[], context?: string) => {
      const config = configOf(Object.fromEntries(contexts.map((name) => [name, entriesFor(cluster)])));
      const kubeconfig = yamlOf({ ...config, 'current-context': '' });
      return failureOf(gateway.admin, REGISTER, { input: { name: uniqueName('cluster'), kubeconfig, context } });
    };
    expect(await register(['a'])).toBe('OK');
    expect(await register(['a', 'b'])).toMatch(/^INVALID_INPUT: .*no current-context; choose one of "a", "b"$/);
    expect(await register(['a', 'b'], 'b')).toBe('OK');
  });

  test.each([
    [{ name: 'lab' }, 'CONFLICT'],
    [{ name: 'a/b' }, 'INVALID_INPUT'],
    [{ name: '' }, 'INVALID_INPUT'],
    [{ kubeconfig: '' }, 'INVALID_INPUT'],
    [{ kubeconfig: null }, 'INVALID_INPUT'],
    [{ project: 'nowhere' }, 'NOT_FOUND'],
  ])('refuses %j with %s', async (change, code) => {
    const input = { name: 'refused', kubeconfig: kubeconfigFor(cluster), ...change };
    expect(await gateway.admin.code(REGISTER, { input })).toBe(code);
  });

  test('leaves no credential in clear in a response, the log, the history or the database', async () => {
    const [name, token] = [uniqueName('sealed'), uniqueName('private-token')];
    const kubeconfig = kubeconfigFor({ ...cluster, token, server: cluster.server.replace('//', `//ann:${token}@`) });
    const results = [
      await gateway.admin.request(REGISTER, { input: { name, kubeconfig } }),
      await gateway.admin.request(REGISTER, { input: { name, kubeconfig } }),
      await gateway.admin.request(REGISTER, { input: { kubeconfig } }),
      await gateway.admin.request(UPDATE, { input: { cluster: name, kubeconfig: `${kubeconfig}"` } }),
      await gateway.admin.request(UPDATE, { input: { cluster: name, kubeconfig } }),
      await gateway.admin.request(`{ cluster(id: "${name}") { server pods { totalCount } } }`),
      await gateway.admin.request('{ project { activity { nodes { type data } } } }'),
    ];
    expect(results.map(({ errors }) => errors?.[0]?.extensions?.code ?? 'OK')).toEqual([
      ...['OK', 'CONFLICT', 'INVALID_INPUT', 'INVALID_INPUT'],
      ...['OK', 'UNAVAILABLE', 'OK'],
    ]);
    expect(JSON.stringify([results, gateway.logged])).not.toContain(token);

    await gateway.shutDown();
    const stored = readdirSync(gateway.dataDir, { recursive: true, encoding: 'utf8' })
      .map((path) => join(gateway.dataDir, path))
      .filter((path) => statSync(path).isFile())
      .map((path) => readFileSync(path));
    await gateway.start();
    expect([name, token].map((text) => stored.some((file) => file.includes(text)))).toEqual([true, false]);
    expect(await names(gateway.admin, DEFAULT)).toEqual(['default']);
  });
});

describe('clusterUpdate', () => {
  test('renames a cluster, which keeps its id and its kubeconfig', async () => {
    const id = await gateway.register('before', kubeconfigFor(cluster));
    expect(await update({ cluster: 'before', name: 'after' })).toEqual({
      cluster: { id, name: 'after', server: cluster.server },
      warnings: [],
    });
    expect(await idOf('before')).toBeUndefined();
    expect(await names(gateway.admin, { cluster: 'after', ...DEFAULT })).toEqual(['default']);
    expect(await gateway.admin.code(UPDATE, { input: { cluster: id, name: 'lab' } })).toBe('CONFLICT');
  });

  test('uses new credentials from the next query on, and keeps the old ones if the new are refused', async () => {
    const id = await gateway.register('renewed', kubeconfigFor({ ...cluster, token: 'expired' }));
    const served = () => names(gateway.admin, { cluster: id, ...DEFAULT });
    expect(await served()).toBe('UNAVAILABLE');
    await update({ cluster: id, kubeconfig: kubeconfigFor(cluster) });
    expect(await served()).toEqual(['default']);
    expect(await gateway.admin.code(UPDATE, { input: { cluster: id, kubeconfig: '{' } })).toBe('INVALID_INPUT');
    expect(await served()).toEqual(['default']);
    await update({ cluster: id, kubeconfig: kubeconfigFor({ ...cluster, token: 'expired' }) });
    expect(await served()).toBe('UNAVAILABLE');
  });

  test("lets no key choose another context of the admin token's kubeconfig", async () => {
    const kubeconfig = yamlOf(configOf({ shared: entriesFor(cluster), private: entriesFor(cluster) }));
    const [id, key] = [await gateway.register('lent', kubeconfig), await gateway.key({ role: 'ADMIN' })];
    for (const context of ['private', 'unknown']) {
      expect(await key.failure('clusterUpdate', { cluster: id, context })).toMatch(/^FORBIDDEN: .* admin token$/);
    }
  });

  test("keeps its context whichever is a new file's current one, and says when it cannot", async () => {
    const { access } = await detour();
    const kubeconfig = yamlOf(configOf({ live: entriesFor(cluster), staging: entriesFor(access) }));
    const id = await gateway.register('staging', kubeconfig);
    const staging = { cluster: { server: access.server }, warnings: [] };
    expect(await update({ cluster: id, context: 'staging' })).toMatchObject(staging);
    expect(await update({ cluster: id, kubeconfig })).toMatchObject(staging);
    expect(await update({ cluster: id, kubeconfig: kubeconfigFor(cluster) })).toMatchObject({
      cluster: { server: cluster.server },
      warnings: ['The kubeconfig has no context "staging", so the cluster now uses "lab".'],
    });
  });
});

test('a stream goes on through clusterUpdate, and clusterRemove ends it and leaves the cluster alone', async () => {
  const namespace = await kube.createNamespace('moved');
  const secrets = `/api/v1/namespaces/${namespace}/secrets`;
  const { proxy, access } = await detour();
  const id = await gateway.register('moved', kubeconfigFor(access));
  const stream = await watch(gateway.admin, { cluster: id, namespace, kinds: ['Secret'] });
  await update({ cluster: id, kubeconfig: kubeconfigFor(cluster) });
  proxy.refuse();
  await kube.post(secrets, { metadata: { name: 'later' } });
  await stream.until(() => namesHeld(stream).includes('later'));

  expect(await gateway.admin.data(REMOVE, { cluster: 'moved' })).toEqual({ clusterRemove: { deletedId: id } });
  expect(await stream.outcome()).toBe('NOT_FOUND');
  expect(await idOf(id)).toBeUndefined();
  expect(await gateway.admin.code(REMOVE, { cluster: id })).toBe('NOT_FOUND');
  expect(await kube.get(`${secrets}/later`)).toMatchObject({ metadata: { name: 'later' } });
});

test.each([
  ['refuse', /^the cluster is out of reach: /],
  ['silence', /^the cluster did not answer within 4 s$/],
] as const)(
  'a cluster whose network does %s registers, costs only its own fields, and comes back',
  async (fault, why) => {
    const { proxy, access } = await detour();
    proxy[fault]();
    const id = await gateway.register(fault, kubeconfigFor(access));
    expect(proxy.connections).toBe(0);

    const { data, errors = [] } = await gateway.admin.request(`{
    down: cluster(id: "${id}") {
      name version pods(fieldSelector: "status.phase=Running") { totalCount } namespaces { totalCount }
      resources(kind: "leases") { totalCount }
    }
    up: cluster(id: "lab") { resource(kind: "ns", name: "default") { name } }
  }`);
    expect(data).toEqual({
      down: { name: fault, version: null, pods: null, namespaces: null, resources: null },
      up: { resource: { name: 'default' } },
    });
    const error = ['UNAVAILABLE', expect.stringMatching(why)];
    expect(errors.map(({ extensions, message }) => [extensions?.code, message])).toEqual(Array(4).fill(error));

    proxy.heal();
    await expect.poll(() => names(gateway.admin, { cluster: id, ...DEFAULT })).toEqual(['default']);
  },
);

describe('credentials for one namespace', () => {
  async function confined(rules: Rule[], inContext = true) {
    const namespace = await kube.createNamespace('confined');
    const owner = await kube.post<{ metadata: { uid: string } }>(`/api/v1/namespaces/${namespace}/secrets`, {
      metadata: { name: 'owner' },
    });
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Secret', name: 'owner', uid: owner.metadata.uid }];
    await kube.post(`/api/v1/namespaces/${namespace}/secrets`, { metadata: { name: 'owned', ownerReferences } });
    const token = await kube.tokenFor(namespace, rules);
    const kubeconfig = kubeconfigFor({ ...cluster, token, namespace: inContext ? namespace : undefined });
    return { namespace, secrets: { cluster: await gateway.register(namespace, kubeconfig), kind: 'Secret' } };
  }
  const everything = [{ verbs: ['get', 'list', 'watch', 'delete'], resources: ['secrets', 'events', 'namespaces'] }];

  test("serve the context's namespace where the whole cluster was asked for", async () => {
    const { namespace, secrets } = await confined(everything);
    expect(await list(gateway.admin, { ...secrets, fieldSelector: 'type=Opaque' }, 'name owner { name }')).toEqual([
      { name: 'owned', owner: { name: 'owner' } },
      { name: 'owner', owner: null },
    ]);
    expect(await list(gateway.admin, { ...secrets, kind: 'ns' }, 'name events { totalCount }')).toEqual([
      { name: namespace, events: { totalCount: 0 } },
    ]);
    await gateway.admin.data(DELETE, { input: { ...secrets, namespace, name: 'owned' } });
    expect(await names(gateway.admin, secrets)).toEqual(['owner']);
  });

  test('end a stream of all namespaces once they are widened, and give the next one all', async () => {
    const { namespace, secrets } = await confined(everything);
    const other = await confined(everything);
    const variables = { cluster: secrets.cluster, kinds: ['Secret'], fieldSelector: 'metadata.name=owner' };
    const narrow = await watch(gateway.admin, variables);
    expect(holdings(narrow.batches).map((each) => each.namespace)).toEqual([namespace]);
    await update({ cluster: secrets.cluster, kubeconfig: kubeconfigFor(cluster) });
    const wide = await watch(gateway.admin, variables);
    expect(holdings(wide.batches).map((each) => each.namespace)).toContain(other.namespace);
    expect(await narrow.outcome()).toBe('UNAVAILABLE');
  });

  test('are FORBIDDEN other namespaces, other kinds and cluster-wide kinds', async () => {
    const { secrets } = await confined(everything);
    for (const change of [{ namespace: 'default' }, { kind: 'Pod' }, { kind: 'Node' }]) {
      expect(await names(gateway.admin, { ...secrets, ...change })).toBe('FORBIDDEN');
    }
  });

  test('need the namespace to be asked for if their context names none', async () => {
    const { namespace, secrets } = await confined(everything, false);
    expect(await names(gateway.admin, secrets)).toBe('FORBIDDEN');
    expect(await names(gateway.admin, { ...secrets, namespace })).toEqual(['owned', 'owner']);
  });

  test('list what they may not watch', async () => {
    const { namespace, secrets } = await confined([{ verbs: ['list'], resources: ['secrets'] }]);
    expect(await names(gateway.admin, secrets)).toEqual(['owned', 'owner']);
    await kube.delete(`/api/v1/namespaces/${namespace}/secrets/owned`);
    expect(await names(gateway.admin, secrets)).toEqual(['owner']);
  });

  test('get what they may not list', async () => {
    const { namespace, secrets } = await confined([{ verbs: ['get'], resources: ['secrets'] }]);
    expect(await read(gateway.admin, { ...secrets, namespace, name: 'owner' }, 'name')).toEqual({ name: 'owner' });
    expect(await read(gateway.admin, { ...secrets, namespace, name: 'absent' }, 'name')).toBeNull();
  });
});
