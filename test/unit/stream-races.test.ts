import { PassThrough } from 'node:stream';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { readConfig } from '../../src/config.ts';
import type { ClusterClient } from '../../src/features/clusters/cluster.ts';
import { ChangeTopics } from '../../src/features/resources/change-topics.ts';
import { Capacity } from '../../src/kube/cache/capacity.ts';
import type { Hold } from '../../src/kube/cache/mirror.ts';
import { Mirrors } from '../../src/kube/cache/mirrors.ts';
import type { KubeClient, KubeRequest } from '../../src/kube/client/client.ts';
import { KINDS, type Kind } from '../../src/kube/kinds.ts';
import { sleep } from '../../src/lib/wait.ts';
import { Heartbeat } from '../../src/server/transports/heartbeat.ts';
import { ModelServer, mirrorOf, watchOf } from '../harness/model-server.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test('a write neither waits for a long list nor restarts it, and is read as soon as the list has ended', async () => {
  let lists = 0;
  const client = {
    async open({ query }: KubeRequest) {
      if (query?.watch) return new PassThrough();
      lists++;
      await sleep(6000);
      return [Buffer.from('{"metadata":{"resourceVersion":"9"},"items":[]}')];
    },
    timeouts: readConfig({}).clusters,
    chunks: (body: unknown) => body,
  };
  const settings = { idleMs: 60_000, capacity: new Capacity(readConfig({}).capacity), project: '' };
  // It has all that a mirror asks of a client.
  const mirrors = new Mirrors(client as unknown as KubeClient, settings, vi.fn());
  const scope = { kind: KINDS.Pod, namespace: 'shop' };
  const hold = mirrors.ensure({ kind: KINDS.Pod }).hold(scope, () => ['tenant']);
  for (const name of ['a', 'b', 'c']) {
    const metadata = { namespace: 'shop', name, uid: name, resourceVersion: '10' };
    await mirrors.written({ ...scope, name }, { apiVersion: 'v1', kind: 'Pod', metadata });
    await vi.advanceTimersByTimeAsync(3000);
  }
  expect([lists, hold.mirror.state, hold.count()]).toEqual([1, 'live', 3]);
});

test('a subscriber who joins just as the last one leaves is not ended as idle', async () => {
  const server = new ModelServer();
  const mirror = mirrorOf(server);
  const reader = { select: async (kind: Kind) => ({ kind }), watchAll: async () => [watchOf(mirror)] };
  const parts = { kind: async () => KINDS.Pod, reader };
  // It has all that a topic asks of a cluster client.
  const client = {
    ...parts,
    cluster: { id: 'lab', record: {} },
    caller: { namespaces: null },
  } as unknown as ClusterClient;
  const topics = new ChangeTopics(1000, new Capacity({ objects: 0, bytes: 0, watches: 0 }));
  await vi.advanceTimersByTimeAsync(100);
  const leaving = await topics.subscribe(client, { kinds: ['Pod'] });
  for (const name of ['opens the window', 'waits for its end']) {
    server.put(name);
    await vi.advanceTimersByTimeAsync(15);
  }
  const joining = topics.subscribe(client, { kinds: ['Pod'] });
  await vi.advanceTimersByTimeAsync(0);
  await leaving.return?.();
  await vi.advanceTimersByTimeAsync(5000);
  await joining;
  expect(topics.topics.map(({ subscribers }) => subscribers)).toEqual([1]);
});

test('an observer that is moved to a mirror at another version is told the difference, and the state', async () => {
  const [behind, ahead] = [new ModelServer(), new ModelServer()];
  for (const server of [behind, ahead]) for (const name of ['changed', 'gone', 'quiet']) server.put(name);
  ahead.put('changed');
  ahead.delete('gone');
  ahead.put('new');
  const [from, to] = [mirrorOf(behind), mirrorOf(ahead)];
  await vi.advanceTimersByTimeAsync(100);
  const [hold, seen]: [Hold, string[]] = [from.hold(from.scope, () => ['tenant']), []];
  hold.observe({
    changed: ({ metadata }, before, gone) => seen.push(`${gone ? '-' : before ? '~' : '+'}${metadata.name}`),
    stateChanged: () => seen.push(hold.mirror.state),
  });
  hold.moveTo(to)();
  behind.put('unheard');
  ahead.put('later');
  await vi.advanceTimersByTimeAsync(100);
  expect(seen).toEqual(['-gone', '~changed', '+new', 'live', '+later']);
});

test('a peer that has already gone gets no heartbeat timer', () => {
  new Heartbeat(new PassThrough().destroy(), 1000, vi.fn());
  expect(vi.getTimerCount()).toBe(0);
});
