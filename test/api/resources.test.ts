import { describe, expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { useGateway } from '../harness/fixture.ts';
import { DELETE, failureOf, list, listQuery, names, read, readQuery } from '../harness/queries.ts';

const { gateway, kube } = useGateway();

interface ResourceList {
  resources: { name: string; kind: string; verbs: string[]; singularName: string; shortNames?: string[] }[];
}

async function withSecrets(...secretNames: string[]) {
  const namespace = await kube.createNamespace('resources');
  const path = `/api/v1/namespaces/${namespace}/secrets`;
  await Promise.all(secretNames.map((name) => kube.post(path, { metadata: { name } })));
  const variables = { kind: 'Secret', namespace };
  await expect.poll(() => names(gateway.admin, variables)).toHaveLength(secretNames.length);
  return { path, variables };
}

/** The groups that the API server starts with. Other files' groups come and go during a test. */
async function builtInGroups(): Promise<string[]> {
  const { items } = await kube.get<{ items: { spec: { group?: string } }[] }>(
    '/apis/apiregistration.k8s.io/v1/apiservices',
    { query: { labelSelector: 'kube-aggregator.kubernetes.io/automanaged=onstart' } },
  );
  return ['apiregistration.k8s.io', ...items.flatMap(({ spec }) => spec.group ?? [])];
}

async function nodeOf(id: unknown) {
  const query = 'query ($id: ID!) { node(id: $id) { __typename id } }';
  return (await gateway.admin.data<{ node: object | null }>(query, { id })).node;
}

describe('kinds', () => {
  test('are all listed that the cluster can list, under each of their names', async () => {
    const namespace = await kube.createNamespace('kinds');
    const { groups } = await kube.get<{ groups: { name: string; preferredVersion: { version: string } }[] }>('/apis');
    const own = await builtInGroups();
    const builtIn = groups.filter(({ name }) => own.includes(name));
    const outcomes: Record<string, string> = {};
    for (const { name: group, preferredVersion } of [{ name: '', preferredVersion: { version: 'v1' } }, ...builtIn]) {
      const { version } = preferredVersion;
      const { resources } = await kube.get<ResourceList>(group ? `/apis/${group}/${version}` : '/api/v1');
      for (const { name, kind, verbs, singularName, shortNames = [] } of resources) {
        if (!verbs.includes('list')) continue;
        const spellings = [name, kind, singularName, ...shortNames].map((each) => (group ? `${each}.${group}` : each));
        const fields = [...spellings, `${name}.${version}.${group}`].map(
          (each, index) => `a${index}: resources(kind: "${each}", namespace: "${namespace}", first: 1) {
            nodes { id uid kind resourceVersion createdAt labels json } }`,
        );
        outcomes[`${name}.${group}`] = await failureOf(gateway.admin, `{ cluster(id: "lab") { ${fields.join(' ')} } }`);
      }
    }
    expect(Object.keys(outcomes).length).toBeGreaterThan(50);
    expect(Object.entries(outcomes).filter(([, outcome]) => outcome !== 'OK')).toEqual([]);
  });

  test('include a CRD from the moment it is installed, under each name and version, until it is removed', async () => {
    const namespace = await kube.createNamespace('kinds');
    expect(await failureOf(gateway.admin, listQuery('totalCount'), { kind: 'Kettle' })).toMatch(
      /^INVALID_INPUT: kind: the cluster has no kind "Kettle"/,
    );
    const { group, create, uninstall } = await installKind(kube, 'Kettle', { versions: ['v1', 'v1beta1'] });
    await create({ namespace, name: 'copper' });
    const fields = '__typename apiVersion kind name';
    const copper = { __typename: 'GenericResource', apiVersion: `${group}/v1`, kind: 'Kettle', name: 'copper' };
    for (const kind of ['Kettle', 'kettle', 'KETTLES', 'kettle-short', `kettles.${group}`, `Kettle.v1.${group}`]) {
      expect(await list(gateway.admin, { kind, namespace }, fields)).toEqual([copper]);
    }
    expect(await list(gateway.admin, { kind: `kettles.v1beta1.${group}`, namespace }, fields)).toEqual([
      { ...copper, apiVersion: `${group}/v1beta1` },
    ]);

    await uninstall();
    await expect.poll(() => names(gateway.admin, { kind: 'Kettle', namespace })).toBe('INVALID_INPUT');
  });

  test('keep a CRD apart from the built-in kind of the same name', async () => {
    const { group, apiVersion, create } = await installKind(kube, 'Service', { scope: 'Cluster' });
    await create({ name: 'kubernetes' });
    const where = { namespace: 'default', name: 'kubernetes' };
    const fields = '__typename apiVersion namespace';
    expect(await read(gateway.admin, { ...where, kind: `services.${group}` }, fields)).toEqual({
      __typename: 'GenericResource',
      apiVersion,
      namespace: null,
    });
    expect(await read(gateway.admin, { ...where, kind: 'services' }, '__typename')).toEqual({ __typename: 'Service' });
  });

  test('are listed and read directly if they cannot be watched', async () => {
    const fieldSelector = 'metadata.name=etcd-0';
    const [etcd] = await list<{ id: string }>(gateway.admin, { kind: 'cs', fieldSelector }, 'id name uid');
    expect(etcd).toMatchObject({ name: 'etcd-0', uid: '' });
    expect(await nodeOf(etcd?.id)).toEqual({ __typename: 'GenericResource', id: etcd?.id });
    expect(await read(gateway.admin, { kind: 'cs', name: 'absent' }, 'name')).toBeNull();
  });

  test('say so if they cannot be listed, read or deleted', async () => {
    const review = { cluster: 'lab', kind: 'TokenReview', name: 'any' };
    expect([
      await failureOf(gateway.admin, listQuery('totalCount'), review),
      await failureOf(gateway.admin, readQuery('name'), review),
      await failureOf(gateway.admin, DELETE, { input: review }),
    ]).toEqual(['listed', 'read', 'deleted'].map((verb) => `INVALID_INPUT: kind: tokenreviews cannot be ${verb}`));
  });
});

describe('a connection', () => {
  interface Page {
    totalCount: number;
    edges: { cursor: string; node: { name: string } }[];
    pageInfo: { hasNextPage: boolean; hasPreviousPage: boolean; startCursor: string | null; endCursor: string | null };
  }
  const PAGE = listQuery(
    'totalCount edges { cursor node { name } } pageInfo { hasNextPage hasPreviousPage startCursor endCursor }',
  );
  const pageOf = async (variables: Record<string, unknown>) =>
    (await gateway.admin.data<{ cluster: { resources: Page } }>(PAGE, variables)).cluster.resources;

  test("pages through several namespaces in the API server's order, each object once", async () => {
    const base = uniqueName('order');
    for (const namespace of [base, `${base}-a`, `${base}0`]) {
      await kube.post('/api/v1/namespaces', { metadata: { name: namespace } });
      for (const name of ['a', 'a-b', 'a.b']) {
        const metadata = { name: `${name}${namespace.length}`, labels: { [base]: '' } };
        await kube.post(`/api/v1/namespaces/${namespace}/secrets`, { metadata });
      }
    }
    const query = { labelSelector: base };
    const { items } = await kube.get<{ items: { metadata: { name: string } }[] }>('/api/v1/secrets', { query });
    const pages: Page[] = [];
    while (pages.at(-1)?.pageInfo.hasNextPage ?? true) {
      pages.push(await pageOf({ kind: 'Secret', ...query, first: 3, after: pages.at(-1)?.pageInfo.endCursor }));
    }
    expect(pages.flatMap(({ edges }) => edges.map(({ node }) => node.name))).toEqual(
      items.map((it) => it.metadata.name),
    );
    expect(pages).toMatchObject(
      pages.map(({ edges }, index) => ({
        totalCount: 9,
        pageInfo: { hasPreviousPage: index > 0, hasNextPage: index < 2, startCursor: edges[0]?.cursor },
      })),
    );
  });

  test('goes on from a cursor whose object has been deleted', async () => {
    const { variables } = await withSecrets('a', 'b', 'c');
    const after = (await pageOf(variables)).edges[1]?.cursor;
    await gateway.admin.data(DELETE, { input: { cluster: 'lab', ...variables, name: 'b' } });
    expect(await names(gateway.admin, { ...variables, after })).toEqual(['c']);
  });

  test('has 100 items by default, and from 0 to 10,000 on request', async () => {
    const { variables } = await withSecrets(...Array.from({ length: 101 }, (_, index) => `s${index}`));
    expect(await names(gateway.admin, { ...variables, first: null })).toHaveLength(100);
    expect(await names(gateway.admin, { ...variables, first: 10_000 })).toHaveLength(101);
    expect(await names(gateway.admin, { ...variables, first: 10_001 })).toBe('LIMIT_EXCEEDED');
    expect(await names(gateway.admin, { ...variables, first: -1 })).toBe('INVALID_INPUT');
    expect(await pageOf({ ...variables, first: 0 })).toEqual({
      totalCount: 101,
      edges: [],
      pageInfo: { hasNextPage: true, hasPreviousPage: false, startCursor: null, endCursor: null },
    });
  });

  test('refuses a cursor that is made up, cut short, or of another kind', async () => {
    const { variables } = await withSecrets('a-long-name');
    const cursor = (await pageOf(variables)).pageInfo.endCursor ?? '';
    for (const change of [{ after: 'nonsense' }, { after: cursor.slice(0, -4) }, { after: cursor, kind: 'Pod' }]) {
      expect(await failureOf(gateway.admin, PAGE, { ...variables, ...change })).toBe(
        'INVALID_INPUT: after: not a cursor of this list',
      );
    }
  });
});

describe('node', () => {
  test('finds an object by its id, but not a namesake that came later', async () => {
    const { path, variables } = await withSecrets('again');
    const idNow = async () => (await read<{ id: string }>(gateway.admin, { ...variables, name: 'again' }, 'id'))?.id;
    const id = await idNow();
    expect(await nodeOf(id)).toEqual({ __typename: 'Secret', id });
    await kube.delete(`${path}/again`);
    await kube.post(path, { metadata: { name: 'again' } });
    await expect.poll(async () => (await idNow()) ?? id).not.toBe(id);
    expect(await nodeOf(id)).toBeNull();
  });

  test('finds a cluster-wide object whose name is no DNS name', async () => {
    const role = await read<{ id: string }>(gateway.admin, { kind: 'clusterrole', name: 'system:node' }, 'id');
    expect(await nodeOf(role?.id)).toEqual({ __typename: 'GenericResource', id: role?.id });
  });

  test('is null for anything that is not a whole id', async () => {
    const { id = '' } =
      (await read<{ id: string }>(gateway.admin, { kind: 'svc', namespace: 'default', name: 'kubernetes' }, 'id')) ??
      {};
    const beginnings = Array.from({ length: Math.floor(id.length / 7) }, (_, index) => id.slice(0, index * 7));
    expect(beginnings.length).toBeGreaterThan(10);
    for (const text of [...beginnings, 'res_', 'res_\u0000', 'cls_0', 'lab']) expect(await nodeOf(text)).toBeNull();
  });
});

describe('json', () => {
  test('is the object less its managedFields, or the part at a pointer', async () => {
    const namespace = await kube.createNamespace('json');
    const metadata = { name: 'map', annotations: { 'example.com/a': '' }, finalizers: ['example.com/one'] };
    const created = await kube.post<{ metadata: object }>(`/api/v1/namespaces/${namespace}/configmaps`, { metadata });
    const fields = `json slash: json(path: "/metadata/annotations/example.com~1a") absent: json(path: "/data/x")
      item: json(path: "/metadata/finalizers/0") length: json(path: "/metadata/finalizers/length")
      inherited: json(path: "/constructor")`;
    expect(await read(gateway.admin, { kind: 'cm', namespace, name: 'map' }, fields)).toEqual({
      json: { ...created, metadata: { ...created.metadata, managedFields: undefined } },
      slash: '',
      item: 'example.com/one',
      absent: null,
      length: null,
      inherited: null,
    });
  });

  test.each(['spec.phase', '{.spec}', '/a~2'])('refuses the path %s', async (path) => {
    expect(await failureOf(gateway.admin, readQuery(`json(path: "${path}")`), { kind: 'ns', name: 'default' })).toMatch(
      /^INVALID_INPUT: path: expected a JSON Pointer/,
    );
  });
});

test("a Secret's values and their copies are masked however it is reached", async () => {
  const { path, variables } = await withSecrets();
  const value = uniqueName('hidden-value');
  const annotations = {
    'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ stringData: { old: 'pin' } }),
    copy: `password=${value}`,
    encoded: btoa(value),
    note: 'kept',
  };
  const { metadata } = await kube.post<{ metadata: { uid: string } }>(path, {
    metadata: { name: 'login', annotations },
    stringData: { password: value, empty: '' },
    data: { nothing: null },
  });
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Secret', name: 'login', uid: metadata.uid }];
  await kube.post(path, { metadata: { name: 'owned', ownerReferences } });
  await expect.poll(() => names(gateway.admin, variables)).toEqual(['login', 'owned']);

  const fields = 'id annotations json one: json(path: "/data/password") ... on Secret { type keys }';
  const direct = await read<{ id: string }>(gateway.admin, { ...variables, name: 'login' }, fields);
  expect(direct).toMatchObject({
    annotations: {
      'kubectl.kubernetes.io/last-applied-configuration': '***',
      copy: '***',
      encoded: '***',
      note: 'kept',
    },
    json: { data: { password: '***', empty: '***' } },
    one: '***',
    type: 'Opaque',
    keys: ['empty', 'nothing', 'password'],
  });
  for (const text of [value, btoa(value), 'stringData']) expect(JSON.stringify(direct)).not.toContain(text);

  const stream = gateway.admin.subscribe<{ changes: { resource: object }[] }>(`subscription {
    resourceChanges(cluster: "lab", kinds: ["Secret"], namespace: "${variables.namespace}") {
      changes { resource { ${fields} } } } }`);
  await stream.until(() => stream.last);
  const byNode = `{ node(id: "${direct?.id}") { ... on Resource { ${fields} } } }`;
  expect([
    (await list(gateway.admin, { ...variables, kind: 'secrets.v1.' }, fields))[0],
    (await read<{ owner: object }>(gateway.admin, { ...variables, name: 'owned' }, `owner { ${fields} }`))?.owner,
    (await gateway.admin.data<{ node: object }>(byNode)).node,
    stream.last?.changes[0]?.resource,
  ]).toEqual(Array(4).fill(direct));
});
