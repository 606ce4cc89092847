import { expect, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import type { Client, Variables } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { inDatabase } from '../harness/postgres.ts';

const { gateway, kube, cluster } = useGateway();

interface Entry {
  cursor: string;
  type: string;
  outcome: string;
  occurredAt: string;
  namespace: string | null;
  data: Record<string, unknown>;
}

const ACTIVITY = `query ($filter: ActivityFilter, $first: Int, $after: String) { project {
  activity(filter: $filter, first: $first, after: $after) {
    totalCount pageInfo { hasNextPage endCursor } nodes { cursor type outcome occurredAt namespace data actor { id name } }
} } }`;
const DELETE = `mutation ($namespace: String, $name: String = "absent") {
  resourceDelete(input: {cluster: "lab", kind: "cm", namespace: $namespace, name: $name}) { deletedId } }`;

async function read(client: Client, variables?: Variables) {
  type Page = { totalCount: number; pageInfo: { hasNextPage: boolean; endCursor: string }; nodes: Entry[] };
  const { activity } = (await client.data<{ project: { activity: Page } }>(ACTIVITY, variables)).project;
  const numberIn = (cursor: string) => Number(Buffer.from(cursor.slice(6), 'base64url').toString());
  return { ...activity, numbers: activity.nodes.map(({ cursor }) => numberIn(cursor)) };
}

/** An ADMIN key of a new project, whose entries 1 to 3 are of the project, its cluster and this key. */
async function newProject() {
  const project = uniqueName('project');
  await gateway.admin.data(`mutation { projectCreate(input: {name: "${project}"}) { __typename } }`);
  await gateway.register('lab', kubeconfigFor(cluster), project);
  return { project, key: await gateway.key({ role: 'ADMIN', project }) };
}

test('lists what was done, by whom and to what, newest first', async () => {
  const { project, key } = await newProject();
  const namespace = await kube.createNamespace('activity');
  await kube.post(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: 'doomed' } });
  await key.data(DELETE, { namespace, name: 'doomed' });
  const admin = { outcome: 'OK', actor: { id: 'admin', name: 'admin' }, namespace: null };
  expect((await read(key)).nodes).toMatchObject([
    {
      type: 'resource.deleted',
      outcome: 'OK',
      actor: { id: key.keyId },
      namespace,
      data: { cluster: 'lab', name: 'doomed' },
    },
    { type: 'apiKey.created', ...admin, data: { apiKey: key.keyId, role: 'ADMIN' } },
    { type: 'cluster.registered', ...admin, data: { cluster: 'lab' } },
    { type: 'project.created', ...admin, data: { name: project } },
  ]);
});

test('filters by actor, types, namespace and time, and by all at once', async () => {
  const { key } = await newProject();
  for (const namespace of ['one', 'two', 'one']) await key.request(DELETE, { namespace });
  const since = (await read(key)).nodes[1]?.occurredAt;
  const cases: [Variables, number[]][] = [
    [{ actor: 'admin' }, [3, 2, 1]],
    [{ actor: key.keyId, namespace: null }, [6, 5, 4]],
    [{ types: ['project.created', 'apiKey.created', '"{,}'] }, [3, 1]],
    [{ types: [] }, []],
    [{ namespace: 'one' }, [6, 4]],
    [{ since }, [6, 5]],
    [{ since, namespace: 'one', actor: key.keyId, types: ['resource.deleted'] }, [6]],
  ];
  for (const [filter, numbers] of cases) {
    expect(await read(key, { filter }), JSON.stringify(filter)).toMatchObject({ numbers, totalCount: numbers.length });
  }
  expect(await key.code(ACTIVITY, { filter: { types: ['\0'] } })).toBe('INVALID_INPUT');
});

test('numbers concurrent entries without gaps, and pages through them while more arrive', async () => {
  const { key } = await newProject();
  await Promise.all(Array.from({ length: 22 }, () => key.request(DELETE, { namespace: 'default' })));
  let page = await read(key, { first: 10 });
  const numbers = [...page.numbers];
  while (page.pageInfo.hasNextPage) {
    await key.request(DELETE, { namespace: 'default' });
    page = await read(key, { first: 10, after: page.pageInfo.endCursor });
    numbers.push(...page.numbers);
  }
  expect(numbers).toEqual(Array.from({ length: 25 }, (_, index) => 25 - index));
  expect(page.totalCount).toBe(27);
  expect(await key.code(ACTIVITY, { after: btoa('after:default/lab') })).toBe('INVALID_INPUT');
});

test('shows and counts for a scoped key only what is about its namespaces, whatever it filters by', async () => {
  const { project, key } = await newProject();
  for (const namespace of ['one', 'two']) await key.request(DELETE, { namespace });
  const scoped = await gateway.key({ role: 'VIEWER', project, namespaces: ['one'] });
  expect(await read(scoped)).toMatchObject({ numbers: [4], totalCount: 1 });
  expect(await read(scoped, { filter: { namespace: 'two' } })).toMatchObject({ numbers: [], totalCount: 0 });
});

test("keeps a key's attempt on a namespace outside its scope from that namespace's keys", async () => {
  const { project, key } = await newProject();
  const keyFor = (namespace: string) => gateway.key({ role: 'DEVELOPER', project, namespaces: [namespace] });
  const [tenant, stranger] = [await keyFor('one'), await keyFor('two')];
  await stranger.request(DELETE, { namespace: 'one' });
  expect((await read(key, { filter: { namespace: 'one' } })).nodes).toMatchObject([{ outcome: 'DENIED' }]);
  expect(await read(tenant)).toMatchObject({ nodes: [], totalCount: 0 });
});

test('shows a key that is scoped to a registry nothing but what happened in clusters', async () => {
  const { project, key } = await newProject();
  await key.mutate('registryConnect', { name: 'images', url: 'r.example' });
  await key.request(DELETE, { namespace: 'one' });
  const scoped = await gateway.key({ role: 'VIEWER', project, registries: ['images'] });
  expect((await read(scoped)).nodes.map(({ type }) => type)).toEqual(['resource.deleted', 'cluster.registered']);
});

test('says who made a key', async () => {
  const { key } = await newProject();
  expect(await key.mutate('apiKeyCreate', { name: 'child', role: 'VIEWER' }, 'apiKey { createdBy { id } }')).toEqual({
    apiKey: { createdBy: { id: key.keyId } },
  });
});

test("records a key's attempt on another project in its own", async () => {
  const [{ key: ours }, { project, key: theirs }] = [await newProject(), await newProject()];
  await ours.request(`mutation { clusterRemove(input: {cluster: "${project}/lab"}) { deletedId } }`);
  expect((await read(ours)).nodes[0]).toMatchObject({ outcome: 'FAILED', data: { error: 'NOT_FOUND' } });
  expect((await read(theirs)).totalCount).toBe(3);
});

test('records input that is too long or that PostgreSQL cannot store, in a form that it can', async () => {
  const { key } = await newProject();
  await key.request(DELETE, { namespace: 'nul\0 half\ud800', name: 'x'.repeat(100_000) });
  expect((await read(key)).nodes[0]).toMatchObject({
    outcome: 'FAILED',
    namespace: 'nul\ufffd half\ufffd',
    data: { name: 'x'.repeat(253), error: 'INVALID_INPUT' },
  });
});

test('does not keep a token that was given in place of its id', async () => {
  const { key } = await newProject();
  const { errors } = await key.request(`mutation { apiKeyRevoke(input: {apiKey: "${key.token}"}) { __typename } }`);
  const { nodes } = await read(key);
  expect(nodes[0]).toMatchObject({ type: 'apiKey.revoked', outcome: 'FAILED' });
  expect(JSON.stringify([errors, nodes])).not.toContain(key.token);
});

test('undoes a change to the database whose entry cannot be stored', async () => {
  await inDatabase(
    gateway.dataDir,
    `alter table activity add check (outcome != 'OK' or data->>'name' != 'unrecorded')`,
  );
  expect(await gateway.admin.code('mutation { projectCreate(input: {name: "unrecorded"}) { __typename } }')).toBe(
    'INTERNAL',
  );
  expect(await gateway.admin.data('{ project(id: "unrecorded") { id } }')).toEqual({ project: null });
  expect((await read(gateway.admin)).nodes[0]).toMatchObject({
    outcome: 'FAILED',
    data: { name: 'unrecorded', error: 'INTERNAL' },
  });
});
