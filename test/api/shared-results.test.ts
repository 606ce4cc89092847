import { expect, test } from 'vitest';
import type { Client } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { useGateway } from '../harness/fixture.ts';
import { namesHeld, watch } from '../harness/mirror.ts';

const { gateway, kube } = useGateway();

const executions = () => gateway.metric('fairlead_batch_executions_total');

/** Subscribes to a namespace's labelled ConfigMaps, and gives a function that waits for the first one. */
async function select(client: Client, namespace: string, selection: string, variables = {}, declared = '') {
  const stream = client.subscribe<{ changes: { resource: unknown }[] }>(
    `subscription ${declared} { resourceChanges(cluster: "lab", kinds: ["cm"], namespace: "${namespace}",
      labelSelector: "app") { changes { resource { ${selection} } } } }`,
    variables,
  );
  await stream.until(() => stream.last);
  return async () => {
    await stream.until(() => stream.last?.changes.length);
    return { resource: stream.last?.changes[0]?.resource, errors: stream.errors };
  };
}

test('a batch is executed once for keys with equal permissions, on both transports, from one watch', async () => {
  const maps = await configMaps(kube);
  const reflectors = await gateway.metric('fairlead_reflectors');
  const keys = await Promise.all([1, 2, 3].map(() => gateway.key({ role: 'VIEWER', namespaces: [maps.namespace] })));
  const streams = await Promise.all(
    keys.flatMap((key) => [watch(key, maps.variables), watch(key, maps.variables, 'sse')]),
  );
  const before = await executions();
  await maps.create('news');
  await Promise.all(streams.map((stream) => stream.until(() => namesHeld(stream).includes('news'))));
  expect([(await executions()) - before, (await gateway.metric('fairlead_reflectors')) - reflectors]).toEqual([1, 1]);
});

test('a result is never shared between callers whose permissions differ', async () => {
  const [{ namespace, create }, other] = await Promise.all([configMaps(kube), configMaps(kube)]);
  const selection = `cluster { namespaces(labelSelector: "kubernetes.io/metadata.name in (${namespace}, ${other.namespace})") { totalCount } }`;
  const scopes = [[namespace, other.namespace], [namespace], undefined];
  const keys = await Promise.all(scopes.map((namespaces) => gateway.key({ role: 'VIEWER', namespaces })));
  const results = await Promise.all(keys.map((key) => select(key, namespace, selection)));
  await create('news', { app: 'web' });
  expect(await Promise.all(results.map((result) => result()))).toMatchObject(
    [2, 1, 2].map((totalCount) => ({ resource: { cluster: { namespaces: { totalCount } } } })),
  );
});

test('a result is not shared between subscribers whose variables or their defaults differ', async () => {
  const { namespace, create } = await configMaps(kube);
  const selection = 'json(path: $path)';
  const results = await Promise.all([
    select(gateway.admin, namespace, selection, { path: '/kind' }, '($path: String)'),
    select(gateway.admin, namespace, selection, { path: '/metadata/name' }, '($path: String)'),
    select(gateway.admin, namespace, selection, {}, '($path: String = "/apiVersion")'),
    select(gateway.admin, namespace, selection, {}, '($path: String = "/metadata/labels/app")'),
  ]);
  await create('news', { app: 'web' });
  expect(await Promise.all(results.map((result) => result()))).toMatchObject(
    ['ConfigMap', 'news', 'v1', 'web'].map((json) => ({ resource: { json } })),
  );
});

test('a result with errors is shared by those whose document is the same, since its errors point into it', async () => {
  const { namespace, create } = await configMaps(kube);
  const selection = 'name json(path: "no-slash")';
  const results = await Promise.all(
    ['', '', '\n', '\n', ''].map((space) => select(gateway.admin, namespace, space + selection)),
  );
  const before = await executions();
  await create('news', { app: 'web' });
  const expected = (line: number) => ({
    resource: { name: 'news', json: null },
    errors: [{ locations: [{ line }], extensions: { code: 'INVALID_INPUT' } }],
  });
  expect(await Promise.all(results.map((result) => result()))).toMatchObject([2, 2, 3, 3, 2].map(expected));
  expect((await executions()) - before).toBe(2);
});
