import { describe, expect, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import type { Client } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { namesHeld, watch } from '../harness/mirror.ts';
import { inDatabase } from '../harness/postgres.ts';

const { gateway, kube, cluster } = useGateway();

const CREATE = 'mutation ($input: ApiKeyCreateInput!) { apiKeyCreate(input: $input) { token } }';
const REVOKE = 'mutation ($id: ID!) { apiKeyRevoke(input: {apiKey: $id}) { apiKey { revokedAt } } }';
const KEY = 'query ($id: ID!) { node(id: $id) { ... on ApiKey { lastUsedAt revokedAt } } }';
const VIEWER = '{ viewer { name role expiresAt project { name } scope { clusters { name } namespaces } } }';
const PROJECT = 'mutation ($name: String!) { projectCreate(input: {name: $name}) { project { id } } }';

interface Page<T> {
  totalCount: number;
  nodes: T[];
  pageInfo: { hasNextPage: boolean; endCursor: string };
}

const inHours = (hours: number) => new Date(Date.now() + hours * 3600_000).toISOString();
const remove = (fields: string) => `mutation { resourceDelete(input: {cluster: "lab", ${fields}}) { deletedId } }`;

async function newProject(): Promise<string> {
  const name = uniqueName('project');
  await gateway.admin.data(PROJECT, { name });
  return name;
}

/** `OK`, or the code and message with which a key is refused. */
async function makeKey(client: Client, input: object): Promise<string> {
  const { errors } = await client.request(CREATE, { input: { name: 'key', role: 'VIEWER', ...input } });
  return errors?.[0] ? `${errors[0].extensions?.code} ${errors[0].message}` : 'OK';
}

describe('a project', () => {
  test('is by default `default` for the admin token, and its own for a key', async () => {
    const project = await newProject();
    const key = await gateway.key({ role: 'VIEWER', project });
    expect(await gateway.admin.data('{ project { name } }')).toEqual({ project: { name: 'default' } });
    expect(await key.data('{ project { name } projects { totalCount } clusters { totalCount } }')).toEqual({
      project: { name: project },
      projects: { totalCount: 1 },
      clusters: { totalCount: 0 },
    });
  });

  test.each(['', ' padded', 'a/b', 'nul\0', 'prj_1', 'x'.repeat(201)])('cannot be called %j', async (name) => {
    expect(await gateway.admin.code(PROJECT, { name })).toBe('INVALID_INPUT');
    expect(await gateway.admin.data('query ($name: ID) { project(id: $name) { id } }', { name })).toEqual({
      project: null,
    });
  });

  test("has its own cluster names, and a key's scope takes them from its own project", async () => {
    const project = await newProject();
    expect(await makeKey(gateway.admin, { project, clusters: ['default/lab'] })).toMatch(/^NOT_FOUND/);
    const id = await gateway.register('lab', kubeconfigFor(cluster), project);
    const key = await gateway.key({ role: 'VIEWER', project, clusters: ['lab'] });
    expect(await key.data('{ cluster(id: "lab") { id } }')).toEqual({ cluster: { id } });
  });
});

describe('a key', () => {
  test('is shown as it is enforced by `viewer`', async () => {
    const expiresAt = inHours(1);
    const key = await gateway.key({ role: 'DEVELOPER', clusters: ['lab'], namespaces: ['b', 'a', 'b'], expiresAt });
    const scope = { clusters: [{ name: 'lab' }], namespaces: ['a', 'b'] };
    expect(await key.data(VIEWER)).toEqual({
      viewer: {
        name: expect.stringMatching(/^key-/),
        role: 'DEVELOPER',
        expiresAt,
        project: { name: 'default' },
        scope,
      },
    });
    expect(await gateway.admin.data(VIEWER)).toEqual({
      viewer: {
        name: 'admin',
        role: 'ADMIN',
        expiresAt: null,
        project: null,
        scope: { clusters: null, namespaces: null },
      },
    });
  });

  test.each(['admin', 'System', 'ａｄｍｉｎ', 'ad\u200bmin'])(
    'cannot pass for another actor by the name %j',
    async (name) => {
      expect(await gateway.admin.failure('apiKeyCreate', { name, role: 'VIEWER' })).toMatch(
        /^INVALID_INPUT: name: `admin`/,
      );
    },
  );

  test('that has such a name from the first release is marked as a key', async () => {
    const key = await gateway.key({ role: 'VIEWER' });
    await inDatabase(gateway.dataDir, `update api_keys set name = 'admin' where id = '${key.keyId}'`);
    expect(await key.data('{ viewer { name } }')).toEqual({ viewer: { name: 'admin (a key)' } });
  });

  test('is stored as a hash, which is no token', async () => {
    const { token, keyId } = await gateway.key({ role: 'VIEWER' });
    const [row] = await inDatabase(gateway.dataDir, `select * from api_keys where id = '${keyId}'`);
    expect(token).toMatch(/^flk_[\w-]{43}$/);
    expect(JSON.stringify(row)).not.toContain(token?.slice(4));
    expect(await gateway.client(`flk_${row?.token_hash}`).code(VIEWER)).toBe('UNAUTHENTICATED');
  });

  test('shows when it was used and when it was first revoked', async () => {
    const key = await gateway.key({ role: 'VIEWER' });
    const state = () => gateway.admin.data(KEY, { id: key.keyId });
    expect(await state()).toEqual({ node: { lastUsedAt: null, revokedAt: null } });
    await key.data(VIEWER);
    await expect.poll(state).toEqual({ node: { lastUsedAt: expect.stringMatching(/Z$/), revokedAt: null } });
    const revoked = await gateway.admin.data(REVOKE, { id: key.keyId });
    expect(revoked).toEqual({ apiKeyRevoke: { apiKey: { revokedAt: expect.stringMatching(/Z$/) } } });
    expect(await gateway.admin.data(REVOKE, { id: key.keyId })).toEqual(revoked);
  });

  test('stays valid, or revoked, through a restart', async () => {
    const [kept, revoked] = [await gateway.key({ role: 'VIEWER' }), await gateway.key({ role: 'VIEWER' })];
    await gateway.admin.data(REVOKE, { id: revoked.keyId });
    await gateway.shutDown();
    await gateway.start();
    expect([await kept.code(VIEWER, {}, 'ws'), await revoked.code(VIEWER, {}, 'ws')]).toEqual([
      'OK',
      'UNAUTHENTICATED',
    ]);
  });

  test.each([
    [{ namespaces: [] }, 'namespaces: the list is empty'],
    [{ clusters: [] }, 'clusters: the list is empty'],
    [{ namespaces: ['Shop'] }, 'namespaces: a namespace is named with'],
    [{ expiresAt: '2020-01-01T00:00:00Z' }, 'expiresAt: that time has passed'],
    [{ name: '' }, 'name: a name has 1 to 200 characters'],
  ])('is not made from %j', async (input, message) => {
    expect(await makeKey(gateway.admin, input)).toContain(`INVALID_INPUT ${message}`);
  });

  test('never makes a wider or a longer-lived one, and does not see one', async () => {
    const own = { clusters: ['lab'], namespaces: ['a', 'b'], expiresAt: inHours(2) };
    const key = await gateway.key({ role: 'ADMIN', ...own });
    const wider = 'FORBIDDEN a key cannot make a wider one: give';
    expect(await makeKey(key, { ...own, namespaces: ['a'], expiresAt: inHours(1) })).toBe('OK');
    expect(await makeKey(key, { ...own, namespaces: ['a', 'c'] })).toContain(`${wider} \`namespaces\``);
    expect(await makeKey(key, { ...own, namespaces: null })).toContain(`${wider} \`namespaces\``);
    expect(await makeKey(key, { ...own, clusters: null })).toContain(`${wider} \`clusters\``);
    for (const expiresAt of [null, inHours(3)])
      expect(await makeKey(key, { ...own, expiresAt })).toContain('longer-lived');
    expect(await key.code(REVOKE, { id: (await gateway.key({ role: 'VIEWER' })).keyId })).toBe('NOT_FOUND');
  });

  test('whose only cluster is removed reaches none, not even a namesake', async () => {
    await gateway.register('passing', kubeconfigFor(cluster));
    const key = await gateway.key({ role: 'VIEWER', clusters: ['passing'] });
    await gateway.admin.data('mutation { clusterRemove(input: {cluster: "passing"}) { deletedId } }');
    await gateway.register('passing', kubeconfigFor(cluster));
    expect(await key.data('{ clusters { totalCount } viewer { scope { clusters { name } } } }')).toEqual({
      clusters: { totalCount: 0 },
      viewer: { scope: { clusters: [] } },
    });
  });

  test('needs ADMIN to delete a cluster-wide object', async () => {
    const name = uniqueName('role');
    await kube.post('/apis/rbac.authorization.k8s.io/v1/clusterroles', { metadata: { name } });
    const operation = remove(`kind: "ClusterRole", namespace: "mine", name: "${name}"`);
    const scoped = await gateway.key({ role: 'ADMIN', namespaces: ['mine'] });
    expect(await scoped.code(operation)).toBe('FORBIDDEN');
    expect(await (await gateway.key({ role: 'DEVELOPER' })).code(operation)).toBe('FORBIDDEN');
    expect(await (await gateway.key({ role: 'ADMIN' })).code(operation)).toBe('OK');
    expect(await scoped.data('{ project { activity { totalCount } } }')).toEqual({
      project: { activity: { totalCount: 0 } },
    });
  });
});

describe('a key for some namespaces', () => {
  /** Three namespaces in this order, each with two ConfigMaps. The key is for the first, the last, and one that is not there. */
  async function scoped() {
    const label = uniqueName('scoped');
    const [first, hidden, last] = [
      await kube.createNamespace('a'),
      await kube.createNamespace('b'),
      await kube.createNamespace('c'),
    ];
    const create = (namespace: string, name: string) =>
      kube.post(`/api/v1/namespaces/${namespace}/configmaps`, {
        metadata: { name: `${namespace[0]}${name}`, labels: { [label]: '' } },
      });
    for (const namespace of [first, hidden, last]) for (const name of ['1', '2']) await create(namespace, name);
    const key = await gateway.key({ role: 'ADMIN', namespaces: [last, first, 'absent'] });
    const list = async (client: Client, paging: string) => {
      const { cluster } = await client.data<{ cluster: { resources: Page<{ name: string }> } }>(`{ cluster(id: "lab") {
        resources(kind: "cm", labelSelector: "${label}", ${paging}) { totalCount nodes { name } pageInfo { hasNextPage endCursor } } } }`);
      return { ...cluster.resources, names: cluster.resources.nodes.map(({ name }) => name) };
    };
    return { label, first, hidden, last, key, create, list };
  }

  test('lists, counts and pages through its own when it names none, whoever a cursor is from', async () => {
    const { first, last, key, list } = await scoped();
    const page = await list(key, 'first: 3');
    expect(page).toMatchObject({ totalCount: 4, names: ['a1', 'a2', 'c1'], pageInfo: { hasNextPage: true } });
    expect(await list(key, `after: "${page.pageInfo.endCursor}"`)).toMatchObject({
      names: ['c2'],
      pageInfo: { hasNextPage: false },
    });
    const admins = await list(gateway.admin, 'first: 3');
    expect(admins).toMatchObject({ totalCount: 6, names: ['a1', 'a2', 'b1'] });
    expect(await list(key, `after: "${admins.pageInfo.endCursor}"`)).toMatchObject({
      totalCount: 4,
      names: ['c1', 'c2'],
    });
    expect(
      await key.data(
        '{ cluster(id: "lab") { namespaces { totalCount nodes { name } } resources(kind: "sa") { totalCount } } }',
      ),
    ).toEqual({
      cluster: {
        namespaces: { totalCount: 2, nodes: [{ name: first }, { name: last }] },
        resources: { totalCount: 2 },
      },
    });
  });

  test("streams its own, and gets a snapshot of them for the admin's cursor", async () => {
    const { label, hidden, last, key, create } = await scoped();
    const admins = await watch(gateway.admin, { labelSelector: label });
    const after = admins.last?.cursor;
    const live = await watch(key, { labelSelector: label });
    await create(hidden, '3');
    await admins.until(() => namesHeld(admins).includes('b3'));
    await create(last, '3');
    await live.until(() => namesHeld(live).includes('c3'));
    const resumed = await watch(key, { labelSelector: label, after });
    expect(resumed.batches[0]?.reset).toBe(true);
    for (const stream of [live, resumed]) expect(namesHeld(stream)).toEqual(['a1', 'a2', 'c1', 'c2', 'c3']);
  });

  test('does not reach a cluster-wide owner, and can neither create nor delete its own Namespaces', async () => {
    const { first, hidden, key } = await scoped();
    const { metadata } = await kube.get<{ metadata: { uid: string } }>(`/api/v1/namespaces/${hidden}`);
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Namespace', name: hidden, uid: metadata.uid }];
    await kube.post(`/api/v1/namespaces/${first}/secrets`, { metadata: { name: 'owned', ownerReferences } });
    const owner = `{ cluster(id: "lab") { resource(kind: "Secret", namespace: "${first}", name: "owned") { owner { name } } } }`;
    await expect.poll(() => gateway.admin.data(owner)).toEqual({ cluster: { resource: { owner: { name: hidden } } } });
    expect(await key.data(owner)).toEqual({ cluster: { resource: { owner: null } } });
    expect(await key.code('mutation { namespaceCreate(input: {cluster: "lab", name: "absent"}) { __typename } }')).toBe(
      'FORBIDDEN',
    );
    expect(await key.code(remove(`kind: "Namespace", namespace: "${first}", name: "${first}"`))).toBe('FORBIDDEN');
  });
});
