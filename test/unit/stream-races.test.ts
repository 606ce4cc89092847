import { PassThrough } from 'node:stream';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { readConfig } from '../../src/config.ts';
import type { ClusterClient } from '../../src/features/clusters/cluster.ts';
import { ChangeTopics } from '../../src/features/resources/change-topics.ts';
import { Capacity } from '../../src/kube/cache/capacity.ts';
import { Reflector } from '../../src/kube/cache/reflector.ts';
import { Reflectors } from '../../src/kube/cache/reflectors.ts';
import type { KubeClient } from '../../src/kube/client/client.ts';
import { KINDS } from '../../src/kube/kinds.ts';
import { sleep } from '../../src/lib/wait.ts';
import { Heartbeat } from '../../src/server/transports/heartbeat.ts';
import { ModelServer } from '../harness/model-server.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a long list finishes although writes keep coming', async () => {
  let lists = 0;
  const client = {
    async measuredJson() {
      lists++;
      await sleep(6000);
      return { value: { metadata: { resourceVersion: '9' }, items: [] }, length: 100 };
    },
    timeouts: readConfig({}).clusters,
    open: async () => undefined,
    chunks: () => new PassThrough(),
  };
  // It has all that a reflector asks of a client.
  const reflectors = new Reflectors(
    client as unknown as KubeClient,
    { idleMs: 60_000, capacity: new Capacity() },
    vi.fn(),
  );
  const read = vi.fn();
  void reflectors.read(KINDS.Pod, undefined).then(read);
  for (let write = 0; write < 3; write++) {
    void reflectors.catchUp(KINDS.Pod, 'shop', (mirror) => mirror.hasSeen('9'));
    await vi.advanceTimersByTimeAsync(3000);
  }
  expect([lists, read.mock.calls.length]).toEqual([1, 1]);
});

test('a subscriber who joins just as the last one leaves is not ended as idle', async () => {
  const server = new ModelServer();
  const reflector = new Reflector(server);
  const parts = {
    kind: async () => KINDS.Pod,
    namespacesFor: () => [undefined],
    acquire: async () => ({ reflector, release() {} }),
  };
  // It has all that a topic asks of a cluster client.
  const client = { ...parts, cluster: { id: 'lab' }, caller: { namespaces: null } } as unknown as ClusterClient;
  const topics = new ChangeTopics(1000);
  await vi.advanceTimersByTimeAsync(100);
  const leaving = await topics.subscribe(client, { kinds: ['Pod'] });
  for (const name of ['opens the window', 'waits for its end']) {
    server.put(name);
    await vi.advanceTimersByTimeAsync(15);
  }
  const joining = topics.subscribe(client, { kinds: ['Pod'] });
  await vi.advanceTimersByTimeAsync(0);
  await leaving.return();
  await vi.advanceTimersByTimeAsync(5000);
  await joining;
  expect(topics.topics.map(({ subscribers }) => subscribers)).toEqual([1]);
});

test('a peer that has already gone gets no heartbeat timer', () => {
  new Heartbeat(new PassThrough().destroy(), 1000, vi.fn());
  expect(vi.getTimerCount()).toBe(0);
});
