import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FREE_FORM, installKind } from '../harness/custom-kinds.ts';
import { useGateway } from '../harness/fixture.ts';
import { inLab, Live } from '../harness/live.ts';
import { ownedBy } from '../harness/pods.ts';
import { list, read } from '../harness/queries.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube } = useGateway();

interface Table {
  columnDefinitions: { name: string; type: string }[];
  rows: { cells: unknown[] }[];
}

const tableAt = (path: string) => kube.get<Table>(path, { accept: 'application/json;as=Table;g=meta.k8s.io;v=v1' });
const cellsOf = async (kind: string, namespace: string, client = gateway.admin) =>
  (await list<{ cells: { value: unknown }[] }>(client, { kind, namespace }, 'cells { value }')).map(({ cells }) =>
    cells.map(({ value }) => value),
  );

test("cells equal the API server's table, for seeded paths, types and objects", async () => {
  const namespace = await kube.createNamespace('cells');
  const leaf = fc.constantFrom<unknown>(
    'Ready',
    'a<b&c',
    '',
    0,
    3,
    -7,
    2.5,
    1234567.5,
    0.00001,
    5e9,
    true,
    false,
    null,
  );
  const item = fc.record({ type: fc.constantFrom('Ready', 'Synced'), n: fc.nat(3), a: leaf }, { requiredKeys: [] });
  const spec = fc.record(
    {
      a: leaf,
      'x.y/z': leaf,
      list: fc.array(item, { maxLength: 3 }),
      map: fc.record({ a: leaf, list: fc.array(leaf, { maxLength: 3 }) }),
    },
    { requiredKeys: [] },
  );
  const index = fc.constantFrom('', '[0]', '[1]', '[-1]', '[*]', '[1:]', '[0:2]', '[:-1]', '[1,0]', '[::2]');
  const filter = fc.constantFrom(
    '[?(@.type=="Ready")]',
    "[?(@.type == 'Synced')]",
    '[?(@.type!="Ready")]',
    '[?(@.n>1)]',
    '[?(@.n<=1)]',
    '[?(@.a)]',
    '[?(@.a==true)]',
    '[?(@.a==3)]',
  );
  const path = fc.oneof(
    fc.constantFrom(
      '.spec.a',
      '.spec',
      '.spec.map',
      '.spec.x\\.y/z',
      ".spec['x\\.y/z']",
      ".spec['map.a']",
      '.spec.a.b',
      '.spec.a[0]',
      '.spec.list..n',
      '.spec.constructor',
      '.spec.list.0',
      '.metadata.name',
    ),
    index.map((each) => `.spec.map.list${each}`),
    fc
      .tuple(fc.oneof(index, filter), fc.constantFrom('', '.type', '.n', '.a'))
      .map((parts) => `.spec.list${parts.join('')}`),
  );
  const column = fc.record({
    jsonPath: path,
    type: fc.constantFrom('string', 'string', 'integer', 'number', 'boolean'),
  });
  const columns = fc.sample(column, { seed: 15, numRuns: 200 }).map((each, at) => ({ name: `c${at}`, ...each }));
  const kind = await installKind(kube, 'Sample', { version: { ...FREE_FORM, additionalPrinterColumns: columns } });
  for (const [at, each] of fc.sample(spec, { seed: 15, numRuns: 40 }).entries())
    await kind.create({ namespace, name: `sample-${at}` }, each);

  const explained = (rows: unknown[][]) =>
    rows.flatMap((cells, row) => cells.map((cell, at) => [row, columns[at]?.jsonPath, columns[at]?.type, cell]));
  const table = (await tableAt(kind.path(namespace))).rows.map(({ cells }) => cells.slice(1));
  expect(explained(await cellsOf(`samples.${kind.group}`, namespace))).toEqual(explained(table));
  expect(table.flat().filter((cell) => cell !== null).length).toBeGreaterThan(1000);
});

test('a date is an age as in the table, for a key that cannot see the CRD too', async () => {
  const namespace = await kube.createNamespace('ages');
  const columns = [{ name: 'Since', type: 'date', jsonPath: '.spec.at' }];
  const kind = await installKind(kube, 'Aged', { version: { ...FREE_FORM, additionalPrinterColumns: columns } });
  // Each is hours from the moment at which its age changes.
  const ago = [9.1, 47.1, 48.1, 100.1, 200, 9000, 17_530, 18_000, 90_000, -1].map((hours) =>
    new Date(Date.now() - hours * 3_600_000).toISOString(),
  );
  for (const [index, at] of [...ago, 'yesterday', '', 7].entries())
    await kind.create({ namespace, name: `aged-${index}` }, { at });
  const key = await gateway.key({ role: 'VIEWER', namespaces: [namespace] });
  const table = (await tableAt(kind.path(namespace))).rows.map(({ cells }) => cells.slice(1));
  expect(await cellsOf(`ageds.${kind.group}`, namespace, key)).toEqual(table);
  expect(table.flat()).toEqual(expect.arrayContaining(['9h', '4d4h', '2y20d', '<invalid>', null]));
  expect(await read(key, { kind: `ageds.${kind.group}`, namespace, name: 'aged-0' }, 'cells { name time }')).toEqual({
    cells: [{ name: 'Since', time: ago[0] }],
  });
  expect(await read(key, { kind: 'sa', namespace, name: 'default' }, 'cells { name }')).toEqual({ cells: null });
});

test("a live list of kinds gains a CRD's kind, and its cells follow the CRD's columns", async () => {
  const namespace = await kube.createNamespace('kinds');
  type Kinds = { cluster: { kinds: { name: string }[] } };
  const kinds = await Live.open<Kinds>(
    gateway.admin,
    inLab('kinds { name kind apiVersion plural shortNames namespaced }'),
  );
  const named = (name: string) => kinds.last.data?.cluster.kinds.filter((each) => each.name === name);
  expect(named('horizontalpodautoscalers.autoscaling')).toMatchObject([
    { apiVersion: 'autoscaling/v2', shortNames: ['hpa'], namespaced: true },
  ]);
  expect(named('tokenreviews.authentication.k8s.io')).toEqual([]);

  const kind = await installKind(kube, 'Late', { fields: { size: 'integer' } });
  const name = `lates.${kind.group}`;
  await expect
    .poll(() => named(name))
    .toEqual([
      {
        name,
        kind: 'Late',
        apiVersion: kind.apiVersion,
        plural: 'lates',
        shortNames: ['late-short'],
        namespaced: true,
      },
    ]);
  await kind.create({ namespace, name: 'one' }, { size: 3 });
  const cells = await Live.open(gateway.admin, inLab(`resources(kind: "${name}") { nodes { cells { name value } } }`));
  expect(cells.text).toMatch(/"name":"Age","value":"\d+s"/);
  const value = [{ name: 'Size', type: 'integer', jsonPath: '.spec.size', description: 'How large.' }];
  await kube.patch(
    `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${name}`,
    [{ op: 'add', path: '/spec/versions/0/additionalPrinterColumns', value }],
    'json',
  );
  await expect.poll(() => cells.text).toContain('[{"name":"Size","value":3}]');
  const { cluster } = await gateway.admin.data<Kinds>(
    `{ ${inLab('kinds { name columns { name type description } }')} }`,
  );
  expect(cluster.kinds.filter((each) => [name, 'pods'].includes(each.name))).toEqual([
    { name, columns: [{ name: 'Size', type: 'integer', description: 'How large.' }] },
    { name: 'pods', columns: null },
  ]);
});

test('children lead from a custom resource through the kinds of its domain down to pods, live', async () => {
  const at = new Workloads(kube, gateway.admin, await kube.createNamespace('tree'));
  const [{ namespace }, domain] = [at, `${at.namespace}.com`];
  const [app, part] = [
    await installKind(kube, 'App', { group: domain }),
    await installKind(kube, 'Part', { group: `parts.${domain}` }),
  ];
  const foreign = await installKind(kube, 'Foreign');
  const owned = { namespace, ...ownedBy(await app.create({ namespace, name: 'shop' })) };
  const level = (inner = '') => `children { nodes { kind ${inner} } }`;
  const tree = (fields: string) =>
    inLab(`resource(kind: "apps.${domain}", namespace: "${namespace}", name: "shop") { ${fields} }`);
  const live = await Live.open(gateway.admin, tree(level(level(level()))));
  await part.create({ ...owned, name: 'part' });
  await foreign.create({ ...owned, name: 'foreign' });
  await at.run('Deployment', 'web');
  await kube.patch(at.path('Deployment', 'web'), { metadata: owned });
  await expect.poll(() => live.text.match(/(?<="kind":")\w+/g)).toEqual(['Deployment', 'ReplicaSet', 'Pod', 'Part']);
  expect(
    JSON.stringify(
      await gateway.admin.data(`{ ${tree(`children(kinds: ["foreigns.${foreign.group}"]) { nodes { name } }`)} }`),
    ),
  ).toContain('[{"name":"foreign"}]');
});

test('a cluster gives a namespace by name, its deployments, and the workloads that no other owns', async () => {
  const at = new Workloads(kube, gateway.admin, await kube.createNamespace('ways'));
  await Promise.all([at.run('Deployment', 'web'), at.run('ReplicaSet', 'bare'), at.run('Job', 'web')]);
  await expect.poll(async () => (await at.pods('web')).length).toBe(2);
  const key = await gateway.key({ role: 'VIEWER', namespaces: [at.namespace] });
  const fields = `namespace(name: "${at.namespace}") { deployments { nodes { name conditions { type status } } } } other: namespace(name: "default") { name }
    workloads { nodes { kind name } } deployments { totalCount }`;
  await expect
    .poll(() => key.data(`{ ${inLab(fields)} }`))
    .toEqual({
      cluster: {
        namespace: {
          deployments: {
            nodes: [{ name: 'web', conditions: expect.arrayContaining([{ type: 'Available', status: 'False' }]) }],
          },
        },
        other: null,
        workloads: {
          nodes: [
            { kind: 'ReplicaSet', name: 'bare' },
            { kind: 'Deployment', name: 'web' },
            { kind: 'Job', name: 'web' },
          ],
        },
        deployments: { totalCount: 1 },
      },
    });
});

test('conditions pass over what is none, and a time that is none', async () => {
  const namespace = await kube.createNamespace('conditions');
  const kind = await installKind(kube, 'Odd', { version: FREE_FORM });
  const conditions = [
    'Ready',
    { type: 'A' },
    { type: 'B', status: true, reason: 3, lastTransitionTime: 'soon' },
    { type: 'C', status: 'False', reason: 'R', message: 'm', lastTransitionTime: '2026-01-02T03:04:05Z' },
  ];
  await kind.create({ namespace, name: 'odd' }, {}, { conditions });
  expect(
    await read(
      gateway.admin,
      { kind: `odds.${kind.group}`, namespace, name: 'odd' },
      'conditions { type status reason message changedAt }',
    ),
  ).toEqual({
    conditions: [
      { type: 'B', status: 'True', reason: null, message: null, changedAt: null },
      { type: 'C', status: 'False', reason: 'R', message: 'm', changedAt: '2026-01-02T03:04:05Z' },
    ],
  });
});
