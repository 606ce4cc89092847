import { expect, onTestFinished, test, vi } from 'vitest';
import { Reader } from '../../src/data/reader.ts';
import { Failure } from '../../src/lib/errors.ts';
import { configMaps } from '../harness/config-maps.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { watch } from '../harness/mirror.ts';

const { gateway, kube, cluster: plane } = useGateway();
const faultyLink = useFaultyLinks(gateway);

interface Batch {
  reset: boolean;
  state: string;
  cursor: string;
  changes: { type: string; resource: { name: string; pods: { nodes: { name: string }[] } } }[];
}

/** The Services `a` and `b`, each of which selects the pods that have its name in the label `app`. */
async function services(cluster = 'lab') {
  const { namespace } = await configMaps(kube);
  const path = (plural: string) => `/api/v1/namespaces/${namespace}/${plural}`;
  for (const name of ['a', 'b'])
    await kube.post(path('services'), { metadata: { name }, spec: { clusterIP: 'None', selector: { app: name } } });
  const spec = { containers: [{ name: 'main', image: 'none' }], schedulerName: 'nobody' };
  return {
    namespace,
    addPod: (name: string, app: string) => kube.post(`${path('pods')}`, { metadata: { name, labels: { app } }, spec }),
    labelPod: (name: string, labels: object) => kube.patch(`${path('pods')}/${name}`, { metadata: { labels } }),
    async subscribe(after?: string) {
      const stream = gateway.admin.subscribe<Batch>(
        `subscription ($after: String) { resourceChanges(cluster: "${cluster}", namespace: "${namespace}", kinds: ["svc"], after: $after) {
          reset state cursor changes { type resource { name ... on Service { pods { nodes { name } } } } } } }`,
        { after },
      );
      await stream.until(() => stream.last?.state === 'LIVE');
      const sent = () =>
        stream.batches.flatMap(({ changes }) =>
          changes.map(({ type, resource: { name, pods } }) =>
            [type, name, ...pods.nodes.map((pod) => pod.name)].join(' '),
          ),
        );
      return Object.assign(stream, { sent });
    },
  };
}

test('an object is sent again when a selected relation changes, and no other is', async () => {
  const { namespace, addPod, labelPod, subscribe } = await services();
  const [stream, plain] = [await subscribe(), await watch(gateway.admin, { namespace, kinds: ['svc'] })];
  await addPod('one', 'a');
  await expect.poll(stream.sent).toEqual(['ADDED a', 'ADDED b', 'UPDATED a one']);
  await labelPod('one', { unselected: 'yes' });
  await addPod('two', 'b');
  await expect.poll(() => stream.sent().slice(3)).toEqual(['UPDATED b two']);
  expect(plain.batches).toHaveLength(1);
});

test('a client that comes back with its cursor is sent the objects whose relations changed meanwhile', async () => {
  const { addPod, subscribe } = await services();
  const first = await subscribe();
  first.close();
  await addPod('one', 'b');
  const second = await subscribe(first.last?.cursor);
  await expect.poll(second.sent).toEqual(['UPDATED b one']);
  expect(second.batches[0]?.reset).toBe(false);
});

test('in an outage the stream is STALE and keeps its relations, and then only the difference follows', async () => {
  const { proxy, cluster } = await faultyLink(plane);
  const { addPod, subscribe } = await services(cluster);
  const stream = await subscribe();
  proxy.refuse();
  await stream.until(() => stream.last?.state === 'STALE');
  await addPod('one', 'a');
  proxy.heal();
  await stream.until(() => stream.last?.state === 'LIVE');
  expect([stream.sent(), stream.errors]).toEqual([['ADDED a', 'ADDED b', 'UPDATED a one'], []]);
});

test('an object whose relation failed only as it was being sent is sent again', async () => {
  const { subscribe } = await services();
  await subscribe();
  // Not just once: a compiled execution that fails is repeated.
  const list = vi.spyOn(Reader.prototype, 'list').mockRejectedValue(new Failure('UNAVAILABLE', 'for a moment'));
  onTestFinished(() => list.mockRestore());
  // A snapshot's result is shared for a second, and only then executed again.
  const stream = await vi.waitUntil(
    async () => {
      const joined = await subscribe();
      return joined.errors.length > 0 && joined;
    },
    { interval: 300, timeout: 30_000 },
  );
  list.mockRestore();
  await stream.until(() =>
    stream.batches
      .slice(1)
      .some(({ changes }) => changes.some(({ resource }) => resource.name === 'a' && resource.pods)),
  );
  expect(stream.errors.map(({ message }) => message)).toEqual(['for a moment', 'for a moment']);
});
