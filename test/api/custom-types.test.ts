import { buildClientSchema, getIntrospectionQuery, type IntrospectionQuery, printSchema } from 'graphql';
import { expect, inject, onTestFinished, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { run } from '../../lab/workspace.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { crd, folderWith, object } from '../harness/crd-files.ts';
import { FREE_FORM, installKind } from '../harness/custom-kinds.ts';
import { TestGateway } from '../harness/gateway.ts';
import { inLab, Live } from '../harness/live.ts';
import { list } from '../harness/queries.ts';

const cluster = inject('cluster');
const kube = new Kube(cluster);

const SPEC = object({
  name: { type: 'string' },
  bytes: { type: 'integer', format: 'int64' },
  port: { 'x-kubernetes-int-or-string': true },
  constructor: { type: 'string' },
  rules: {
    type: 'array',
    items: object({ on: { type: 'boolean' } }, { 'x-kubernetes-preserve-unknown-fields': true }),
  },
});
const TYPED =
  '__typename ... on TypedExampleComWidget { spec { name bytes port constructor rules { on _unknownFields } } typedStatus { phase } }';

test('a custom kind has its type in queries, search, node and streams, and what does not fit is an error', async () => {
  const group = 'typed.example.com';
  const FAIRLEAD_CRD_FILES = folderWith({
    'widget.yaml': crd(group, 'Widget', { v1alpha1: object({ old: { type: 'string' } }), v1: SPEC }),
  });
  const gateway = await new TestGateway({ FAIRLEAD_CRD_FILES }).start();
  onTestFinished(() => gateway.stop());
  await gateway.register('lab', kubeconfigFor(cluster));
  // The cluster's own CRD takes anything, so that it can hold an object that does not fit.
  const [namespace, widgets] = [
    await kube.createNamespace('typed'),
    await installKind(kube, 'Widget', { group, versions: ['v1', 'v1alpha1'], version: FREE_FORM }),
  ];
  const kind = `widgets.${group}`;
  const spec = { name: 'a', bytes: 2 ** 53 - 1, port: 8080 };
  await widgets.create({ namespace, name: 'fits' }, { ...spec, rules: [{ on: true, extra: [1] }] }, { phase: 'Ready' });
  const typed = {
    __typename: 'TypedExampleComWidget',
    spec: { ...spec, constructor: null, rules: [{ on: true, _unknownFields: { extra: [1] } }] },
    typedStatus: { phase: 'Ready' },
  };

  const [{ id } = { id: '' }] = await list<{ id: string }>(gateway.admin, { kind }, 'id');
  const fields = `search(filter: {kinds: ["${kind}", "Pod"], namespaces: ["${namespace}"]}) { nodes { ${TYPED} ... on Pod { status } } } node(id: "${id}") { ${TYPED} }`;
  const live = await Live.open(gateway.admin, fields);
  expect(JSON.parse(live.text)).toEqual({ data: { search: { nodes: [typed] }, node: typed } });
  // Often enough to be compiled.
  for (let round = 0; round < 30; round++) expect(await list(gateway.admin, { kind }, TYPED)).toEqual([typed]);
  const stream = gateway.admin.subscribe(
    `subscription { resourceChanges(cluster: "lab", kinds: ["${kind}"]) { changes { resource { ${TYPED} } } } }`,
  );
  await expect.poll(() => stream.batches).toEqual([{ changes: [{ resource: typed }] }]);
  expect(await list(gateway.admin, { kind: `widgets.v1alpha1.${group}` }, '__typename')).toEqual([
    { __typename: 'GenericResource' },
  ]);

  const misfit = { name: 7, bytes: 'hunter2', port: '50%', rules: [{ on: 1 }] };
  await widgets.create({ namespace, name: 'misfit' }, misfit);
  const { data, errors } = await gateway.admin.request(
    `{ ${inLab(`resource(kind: "${kind}", namespace: "${namespace}", name: "misfit") { ${TYPED} json(path: "/spec") }`)} }`,
  );
  expect(data).toMatchObject({
    cluster: {
      resource: {
        spec: { name: null, bytes: null, port: '50%', rules: [{ on: null }] },
        typedStatus: null,
        json: misfit,
      },
    },
  });
  expect(errors?.map(({ message }) => message.split(':')[0])).toEqual([
    "the object's spec.name does not fit the type String",
    "the object's spec.bytes does not fit the type Int64",
    "the object's spec.rules.on does not fit the type Boolean",
  ]);

  // No database is at this address.
  const env = { FAIRLEAD_CRD_FILES, DATABASE_URL: 'postgres://127.0.0.1:1/none' };
  const served = buildClientSchema(
    await gateway.admin.data<IntrospectionQuery>(getIntrospectionQuery({ oneOf: true })),
  );
  expect((await run(process.execPath, [packaged('dist/cli.js'), 'schema'], { env })).trim()).toBe(printSchema(served));
});

test('a CRD that cannot be typed stops the start', async () => {
  const gateway = new TestGateway({
    FAIRLEAD_CRD_FILES: folderWith({ 'bad.json': crd('example.com', 'Bad', { v1: {} }) }),
  });
  onTestFinished(() => gateway.stop());
  await expect(gateway.start()).rejects.toThrow(/bad.json: Bad.example.com cannot be typed: spec has no `type`/);
});
