import { readdirSync } from 'node:fs';
import { getTableName } from 'drizzle-orm';
import {
  type GraphQLField,
  type GraphQLInterfaceType,
  type GraphQLNamedType,
  type GraphQLObjectType,
  getNamedType,
  isInterfaceType,
  isObjectType,
  isUnionType,
  parse,
  TypeInfo,
  visit,
  visitWithTypeInfo,
} from 'graphql';
import { afterAll, beforeAll, describe, expect, inject, test, vi } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { TABLES_READ } from '../../src/api/recording-features.ts';
import { schema } from '../../src/api/schema.ts';
import { ID_PREFIXES } from '../../src/lib/ids.ts';
import { packaged } from '../../src/lib/package-root.ts';
import {
  type AccessFixture,
  type AnyCaller,
  CALLERS,
  createAccessFixture,
  LOOKALIKES,
} from '../harness/access-fixture.ts';
import { fill, type Line, TARGET } from '../harness/access-lines.ts';
import type { Client } from '../harness/client.ts';
import { TestGateway } from '../harness/gateway.ts';
import { Live } from '../harness/live.ts';
import { blindSpots, fieldsThatRead, hiddenParameters, observeLiveExecutions } from '../harness/live-walk.ts';
import { connectMcp } from '../harness/mcp.ts';
import { dump, inDatabase } from '../harness/postgres.ts';
import { bind, EVERYTHING } from '../harness/rbac.ts';

type Parent = GraphQLObjectType | GraphQLInterfaceType;
type Field = GraphQLField<unknown, unknown>;

const tables = await Promise.all(
  readdirSync(packaged('test/access')).map((name) => import(packaged(`test/access/${name}`))),
);
const TABLE: Line[] = tables.flatMap((module) => module.TABLE);

const gateway = new TestGateway();
let fixture: AccessFixture;
beforeAll(async () => {
  fixture = await createAccessFixture(await gateway.start(), inject('cluster'));
});
afterAll(async () => {
  await gateway.stop();
  await fixture?.stop();
});

function isNode(type: GraphQLNamedType): boolean {
  if (isUnionType(type)) return type.getTypes().some(isNode);
  return 'getInterfaces' in type && [type, ...type.getInterfaces()].some(({ name }) => name === 'Node');
}

/** A field that a type has from an interface, resolver and all, is the interface's. */
function coordinateOf(parent: Parent, field: Field): string {
  const source = parent
    .getInterfaces()
    .find((each) =>
      Object.values(each.getFields()).some(({ name, resolve }) => name === field.name && resolve === field.resolve),
    );
  return source ? coordinateOf(source, field) : `${parent.name}.${field.name}`;
}

/** Root fields, and those that take arguments or lead to a Node. A connection only hands on what it was given. */
function guardedFields(): string[] {
  const roots: unknown[] = [schema.getQueryType(), schema.getMutationType(), schema.getSubscriptionType()];
  const parents = Object.values(schema.getTypeMap()).filter((type) => isObjectType(type) || isInterfaceType(type));
  const coordinates = parents.flatMap((parent) =>
    Object.values(parent.getFields()).flatMap((field) => {
      const type = getNamedType(field.type);
      const guarded =
        roots.includes(parent) || field.args.length > 0 || isNode(type) || type.name.endsWith('Connection');
      return guarded ? coordinateOf(parent, field) : [];
    }),
  );
  return [...new Set(coordinates)].filter((each) => !/^__|Connection\.nodes$|Edge\.node$/.test(each));
}

/** The fields that an operation selects, and the types that its fragments name. */
function selectedBy(operation: string): string[] {
  const types = new TypeInfo(schema);
  const selected: string[] = [];
  const visitor = visitWithTypeInfo(types, {
    NamedType: ({ name }) => void selected.push(name.value),
    Field() {
      const [parent, field] = [types.getParentType(), types.getFieldDef()];
      if (parent && field && !isUnionType(parent)) selected.push(coordinateOf(parent, field));
    },
  });
  visit(parse(operation), visitor);
  return selected;
}

test('the table has a line for each guarded field and each kind of id, and each line selects its field', () => {
  const payloads = TABLE.flatMap(([, operation]) => selectedBy(operation)).filter((each) => each.includes('Payload.'));
  const covered = new Set([...TABLE.map(([field]) => field), ...payloads]);
  const needed = [...guardedFields(), ...Object.keys(ID_PREFIXES)];
  expect(needed).toEqual(expect.arrayContaining(['Query.viewer', 'Resource.json', 'Pod.workload', 'ApiKey']));
  expect(
    needed.filter((each) => !covered.has(each)),
    'add a line to a table in test/access',
  ).toEqual([]);
  expect(TABLE.filter(([field, operation]) => !selectedBy(operation).includes(field))).toEqual([]);
});

async function send(client: Client, operation: string) {
  if (!operation.startsWith('subscription')) return client.request(operation);
  const hasState = !/^subscription \{ (activity|live)\b/.test(operation);
  const stream = client.subscribe<{ state: string }>(operation);
  await stream.until(() => stream.ended || stream.last?.state === 'LIVE' || (!hasState && stream.last));
  stream.close();
  return { data: stream.batches, errors: stream.errors };
}

/** The outcome of one line for one caller, once it is clear that nothing else has shown. */
async function attempt([, template, shows, , more]: Line, caller: AnyCaller, spoil = false): Promise<string> {
  const names = { ...fixture.names, new: uniqueName('new'), made: (await more?.make?.(fixture)) ?? '' };
  const given = spoil ? Object.fromEntries(Object.keys(names).map((name) => [name, 'no/such/name'])) : names;
  const operation = fill(template, { ...given, ...fixture.secrets });
  const entriesBefore = template.startsWith('mutation') ? await newestEntries() : undefined;
  const { data = null, errors = [] } = await send(fixture.callers[caller], operation);

  // An error may repeat a name that the caller sent.
  const unseen = fixture.unseen[caller];
  expect(found([...unseen, ...fixture.secretTexts], data), `data for ${caller}`).toEqual([]);
  expect(
    found([...unseen.filter((name) => !operation.includes(name)), ...fixture.secretTexts], errors),
    `errors for ${caller}`,
  ).toEqual([]);

  const code = errors[0] && String(errors[0].extensions?.code);
  if (entriesBefore) {
    const isNew = ({ id, type }: Entry) => !IN_BACKGROUND.test(type) && !entriesBefore.some((entry) => entry.id === id);
    const written = (await newestEntries()).filter(isNew);
    const outcome = code === undefined ? 'OK' : code === 'FORBIDDEN' ? 'DENIED' : 'FAILED';
    const actor = { id: fixture.callers[caller].keyId ?? 'admin' };
    const entries = caller === 'stranger' ? [] : [{ type: more?.activity, outcome, actor }];
    expect(written, `the entry for ${caller}`).toMatchObject(entries);
    for (const { data } of written) expect(data.error).toBe(code);
    expect(found([...fixture.secretTexts, 'flk_'], [written, gateway.logged])).toEqual([]);
  }
  return code ?? (JSON.stringify(data).includes(fill(shows, names)) ? 'SHOWS' : 'HIDES');
}

function found(texts: string[], value: unknown): string[] {
  const json = JSON.stringify(value);
  return texts.filter((text) => json.includes(text));
}

type Entry = { id: string; type: string; data: { error?: string } };

const IN_BACKGROUND = /^alert\.|^run\.(paused|succeeded|failed|cancelled)$|^pullSecretPolicy\.(?!set$|deleted$)/;

/** Several of each project, so that one too many shows. */
async function newestEntries() {
  const { projects } = await gateway.admin.data<{ projects: { nodes: { activity: { nodes: Entry[] } }[] } }>(
    '{ projects { nodes { activity(first: 8) { nodes { id type outcome namespace data actor { id } } } } } }',
  );
  return projects.nodes.flatMap(({ activity }) => activity.nodes);
}

function expectedOf([, operation, , outcomes]: Line): Record<string, string> {
  const derived = Object.entries(LOOKALIKES).map(([caller, like]) => [caller, outcomes[like]]);
  const { bound, unbound, ...given } = outcomes;
  return {
    ...Object.fromEntries(derived),
    ...(operation.startsWith('mutation') && { stranger: 'FORBIDDEN' }),
    ...given,
  };
}

/** `viewer.can` must be false for just those who were refused. */
async function expectCanToAgree([field, , , , more]: Line, caller: AnyCaller, outcome: string): Promise<void> {
  const [type, mutation] = field.split('.');
  if (type !== 'Mutation') return;
  const question = fill(more?.can ?? `project: "%project", ${TARGET}`, fixture.names);
  const { viewer } = await fixture.callers[caller].data<{ viewer: { can: boolean } }>(
    `{ viewer { can(mutation: "${mutation}" ${question}) } }`,
  );
  expect(viewer.can, `can for ${caller}, who got ${outcome}`).toBe(!['FORBIDDEN', 'NOT_FOUND'].includes(outcome));
}

test.each(TABLE.map((line) => [line[0], line] as const))(
  '%s gives each caller exactly what it may have',
  async (_, line) => {
    const outcomes = new Map<AnyCaller, string>();
    // The keys of a constant are known.
    for (const caller of [...CALLERS, ...(Object.keys(LOOKALIKES) as AnyCaller[])])
      outcomes.set(caller, await attempt(line, caller));
    expect(Object.fromEntries(outcomes), line[1]).toEqual(expectedOf(line));
    for (const [caller, outcome] of outcomes) await expectCanToAgree(line, caller, outcome);
  },
);

describe('inside a live query', () => {
  const queries = TABLE.filter(
    ([, operation]) => operation.startsWith('{') && !/waitSeconds|logs \{|logSearch/.test(operation),
  );

  test('every field that reads more than its own object has a line, and every table that is read has a trigger', async () => {
    const selected = new Set(queries.flatMap(([, operation]) => selectedBy(operation)));
    const needed = fieldsThatRead().map(({ parent, field }) => coordinateOf(parent, field));
    expect(needed).toEqual(expect.arrayContaining(['Query.viewer', 'Cluster.version', 'Run.log']));
    expect(
      [...new Set(needed)].filter((each) => !selected.has(each) && !/Connection\.(nodes|edges)$/.test(each)),
      'add a line to a table in test/access',
    ).toEqual([]);
    expect(hiddenParameters(), 'a resolver is told to take the context by its `length`').toEqual([]);
    const triggers = await inDatabase(
      gateway.dataDir,
      "select tgrelid::regclass::text as name from pg_trigger where tgname = 'notify'",
    );
    expect(new Set(triggers.map(({ name }) => name))).toEqual(
      new Set(Object.values(TABLES_READ).flat().map(getTableName)),
    );
  });

  test("each line gives its query's result, and depends on all that it reads", async () => {
    const executions = observeLiveExecutions();
    for (const [, template, , , more] of queries) {
      const fields = fill(template, { ...fixture.names, made: (await more?.make?.(fixture)) ?? '' }).slice(1, -1);
      const first = await Live.open(fixture.callers.admin, fields);
      const from = executions.length;
      // The first has started the mirrors.
      const second = await Live.open(fixture.callers.admin, fields, { form: 'subscription' });
      expect(executions.slice(from).flatMap(blindSpots), fields).toEqual([]);
      await second.untilExact();
      for (const live of [first, second]) live.close();
    }
    expect(executions.filter(({ tablesRead }) => tablesRead.has('deliveries'))).not.toEqual([]);
    expect(executions.filter(({ requests }) => requests > 0)).not.toEqual([]);
  });
});

test('through MCP, every query and mutation ends as it does over HTTP, and no tool hands over a secret', async () => {
  const mcp = await connectMcp(gateway.admin);
  const { inner: namespace, clusterId: cluster } = fixture.names;
  for (const [field, template, , { operator }, more] of TABLE) {
    if (template.startsWith('subscription')) continue;
    const names = { ...fixture.names, new: uniqueName('new'), made: (await more?.make?.(fixture)) ?? '' };
    const query = fill(template, { ...names, ...fixture.secrets });
    const result = await mcp.call(template.startsWith('mutation') ? 'mutate' : 'query', { query });
    expect(found(fixture.secretTexts, result), field).toEqual([]);
    const code = JSON.parse(result.text).errors?.[0].extensions.code;
    expect(code, field).toBe(['SHOWS', 'HIDES'].includes(operator) ? undefined : operator);
  }
  const secrets = `{ cluster(id: "${cluster}") { resources(kind: "Secret", namespace: "${namespace}") { nodes { json } } } }`;
  const results = [
    await mcp.call('query', { query: secrets }),
    await mcp.call('diagnose_namespace', { cluster, namespace }),
  ];
  expect(results.map(({ text }) => text)).toEqual([
    expect.stringContaining('"KEY"'),
    expect.stringContaining('Faults'),
  ]);
  expect(found(fixture.secretTexts, results)).toEqual([]);
});

test('after all that, the secrets that were sent are in no log line, metric, webhook or dump of the database', async () => {
  const metrics = await (await fetch(`${gateway.url}/metrics`, { headers: gateway.admin.headers })).text();
  await expect.poll(() => fixture.webhookBodies.join()).toContain('credential.updated');
  const places = { log: gateway.logged, metrics, webhooks: fixture.webhookBodies, dump: await dump(gateway.dataDir) };
  expect(places.dump).toContain(fixture.names.inner);
  for (const [name, place] of Object.entries(places))
    expect(found([...fixture.secretTexts, 'whsec_', 'http://127.0.0.1:1/'], place), name).toEqual([]);
});

test.each(TABLE.filter(([field]) => field.startsWith('Mutation.')).map((line) => [line[0], line] as const))(
  '%s is recorded when it fails',
  async (_, line) => {
    expect(await attempt(line, 'operator', true)).toMatch(/^(NOT_FOUND|INVALID_INPUT)$/);
  },
);

describe("with the cluster's own RBAC", () => {
  beforeAll(async () => {
    const { kube, names, callers } = fixture;
    await bind(kube, { kind: 'User', name: `${names.provider}:bound` }, [EVERYTHING], names.inner);
    await gateway.admin.mutate('clusterUpdate', { cluster: names.clusterId, authorization: 'KUBERNETES' });
    const question = fill(`{ viewer { can(mutation: "podExec", ${TARGET}) } }`, names);
    await vi.waitUntil(async () => JSON.stringify(await callers.bound.data(question)).includes('true'), {
      timeout: 30_000,
    });
  });

  // These are the lines about what is in the cluster, which a key for another namespace is not shown.
  const lines = TABLE.filter(
    ([, , , { developer, otherNamespace }]) => developer !== otherNamespace && developer !== 'FORBIDDEN',
  );

  test.each(lines.map((line) => [line[0], line] as const))(
    '%s gives a person what both their grant and the cluster allow',
    async (_, line) => {
      const { developer, innerDeveloper, ...given } = line[3];
      const [bound, unbound] = [await attempt(line, 'bound'), await attempt(line, 'unbound')];
      const refused = expect.stringMatching(/^(HIDES|FORBIDDEN|NOT_FOUND)$/);
      const expected = {
        bound: given.bound ?? (developer === innerDeveloper ? developer : refused),
        unbound: given.unbound ?? refused,
      };
      expect({ bound, unbound }, line[1]).toEqual(expected);
      await expectCanToAgree(line, 'bound', bound);
      await expectCanToAgree(line, 'unbound', unbound);
    },
  );
});
