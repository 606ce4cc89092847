import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, afterEach, beforeAll, expect, inject, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { type FaultProxy, startProxy } from '../../lab/proxy.ts';
import { TestGateway } from '../harness/gateway.ts';
import { kubeletLog, rotateLog, unpadded } from '../harness/kubelet-log.ts';
import {
  type ScriptedContainer,
  type ScriptedContainers,
  startScriptedContainers,
} from '../harness/scripted-containers.ts';
import type { Stream } from '../harness/stream.ts';
import { LOGS, type LogBatch, noticesOf, numbered, tail, textsOf } from '../harness/tail.ts';

const namespace = 'default';
const PODS = `/api/v1/namespaces/${namespace}/pods`;

const [cluster, node] = [inject('cluster'), inject('node')];
const kube = new Kube(cluster);
let proxy: FaultProxy;
let containers: ScriptedContainers;
let gateway: TestGateway;

beforeAll(async () => {
  containers = await startScriptedContainers(node.image);
  proxy = await startProxy(cluster.port);
  gateway = await new TestGateway().start();
  await gateway.register('lab', kubeconfigFor({ ...cluster, server: `https://127.0.0.1:${proxy.port}` }));
});
afterEach(() => {
  proxy.heal();
  gateway.admin.close();
});
afterAll(async () => {
  await gateway?.stop();
  await proxy?.stop();
  containers?.stop();
});

async function startPod(name: string, restartPolicy: 'Always' | 'Never' = 'Never'): Promise<ScriptedContainer> {
  await kube.post(PODS, { metadata: { name }, spec: containers.spec(restartPolicy) });
  return containers.next(name);
}

const follow = (target: Record<string, unknown>) => tail(gateway.admin, { namespace, tailLines: 100_000, ...target });

const received = (stream: Stream<LogBatch>, line: string | undefined, pod?: string) =>
  stream.until(() => textsOf(stream, pod).includes(line ?? ''));

/** Prints lines, and waits until the kubelet has them. */
async function store(container: ScriptedContainer, lines: string[]): Promise<void> {
  container.print(lines);
  await expect.poll(() => kubeletLog(kube, container, { tailLines: 1 })).toBe(`${lines.at(-1)}\n`);
}

test('cut connections lose and repeat no line, whether lines are flowing or pile up meanwhile', async () => {
  const container = await startPod('cut');
  const stream = await follow({ pod: 'cut' });
  for (let first = 1; first < 3000; first += 1000) {
    container.print(numbered(first, first + 999));
    await received(stream, `line ${first + 100}`);
    proxy.cut();
  }
  await received(stream, 'line 3000');

  proxy.refuse();
  await store(container, numbered(3001, 3500));
  await stream.until(() => stream.last?.state === 'STALE');
  proxy.heal();
  container.print(numbered(3501, 3600));
  container.exit();
  expect(await stream.outcome()).toBe('COMPLETE');
  expect(textsOf(stream)).toEqual(numbered(1, 3600));
  expect(noticesOf(stream)).not.toContain('LINES_LOST');
});

test('a cursor continues on a restarted gateway with exactly the lines that were missed', async () => {
  const container = await startPod('resumed');
  const before = await follow({ pod: 'resumed' });
  container.print(numbered(1, 1500));
  await received(before, 'line 200');
  await gateway.shutDown();
  await before.until(() => before.ended);
  await store(container, numbered(1501, 2000));

  await gateway.start();
  const after = await follow({ pod: 'resumed', after: before.last?.cursor });
  container.print(numbered(2001, 2100));
  container.exit();
  expect(await after.outcome()).toBe('COMPLETE');
  expect(after.batches[0]?.reset).toBe(false);
  expect([...textsOf(before), ...textsOf(after)]).toEqual(numbered(1, 2100));
});

test('a container restart loses and repeats no line, seen or unseen, and Pod.logs has the previous run', async () => {
  const first = await startPod('restarted', 'Always');
  const stream = await follow({ pod: 'restarted' });
  first.print(numbered(1, 499));
  first.exit('line 500');
  const second = await containers.next('restarted');
  second.print(numbered(501, 600));
  await received(stream, 'line 600');

  proxy.refuse();
  second.print(numbered(601, 700));
  second.exit();
  await store(await containers.next('restarted'), numbered(701, 800));
  proxy.heal();
  await received(stream, 'line 800');
  expect(textsOf(stream)).toEqual(numbered(1, 800));
  expect(noticesOf(stream).filter((code) => /RESTARTED|LOST/.test(code))).toEqual(['RESTARTED', 'RESTARTED']);

  const lines = (from: number, to: number) => numbered(from, to).map((text) => ({ text }));
  const read = `{ cluster(id: "lab") { resource(kind: "Pod", namespace: "${namespace}", name: "restarted") {
    ... on Pod { previous: logs(previous: true) { text } current: logs { text } } } } }`;
  expect(await gateway.admin.data(read)).toEqual({
    cluster: { resource: { previous: lines(501, 700), current: lines(701, 800) } },
  });
});

test('rotation loses and repeats no line of a log that is being followed', async () => {
  const container = await startPod('rotated');
  const stream = await follow({ pod: 'rotated' });
  const isReceived = (last: number) => stream.until(() => unpadded(textsOf(stream)).includes(`line ${last}`));
  container.print(numbered(1, 1));
  let written = 1;
  for (const _rotation of [1, 2]) written = await rotateLog(kube, container, written + 1, isReceived);
  written += 1;
  await store(container, numbered(written, written));
  container.exit();
  expect(await stream.outcome()).toBe('COMPLETE');
  expect(unpadded(textsOf(stream))).toEqual(numbered(1, written));
  expect(noticesOf(stream)).not.toContain('LINES_LOST');
});

test('lines that are rotated away during an outage get a notice, and the stream goes on without a repeat', async () => {
  const container = await startPod('lost');
  const stream = await follow({ pod: 'lost' });
  container.print(numbered(1, 10));
  await received(stream, 'line 10');

  proxy.refuse();
  const written = await rotateLog(kube, container, 11);
  await store(container, numbered(written + 1, written + 10));
  const kept = unpadded((await kubeletLog(kube, container)).trimEnd().split('\n'));
  proxy.heal();
  container.exit();
  expect(await stream.outcome()).toBe('COMPLETE');
  expect(unpadded(textsOf(stream))).toEqual([...numbered(1, 10), ...kept]);
  expect(noticesOf(stream).filter((code) => code === 'LINES_LOST')).toHaveLength(1);
});

test("a rollout gives the old pod's lines to its last, and the new pod's from its first", async () => {
  const deployments = `/apis/apps/v1/namespaces/${namespace}/deployments`;
  const labels = { app: 'rolled' };
  const template = { metadata: { labels }, spec: containers.spec('Always') };
  await kube.post(deployments, { metadata: { name: 'rolled' }, spec: { selector: { matchLabels: labels }, template } });
  const old = await containers.next('rolled');
  const stream = await follow({ workload: 'deployment/rolled', tailLines: 10 });
  old.print(numbered(1, 5));
  await received(stream, 'line 5');

  await kube.patch(`${deployments}/rolled`, { spec: { template: { metadata: { annotations: { revision: '2' } } } } });
  old.print(numbered(6, 300));
  const fresh = await containers.next('rolled');
  fresh.print(numbered(1, 300));
  await expect
    .poll(async () => (await kube.get<V1Pod>(`${PODS}/${old.pod}`)).metadata?.deletionTimestamp)
    .toBeDefined();
  old.print(numbered(301, 600));
  old.exit();
  await stream.until(() => noticesOf(stream).includes('POD_DELETED'));
  fresh.print(numbered(301, 400));
  await received(stream, 'line 400', fresh.pod);
  expect(textsOf(stream, old.pod)).toEqual(numbered(1, 600));
  expect(textsOf(stream, fresh.pod)).toEqual(numbered(1, 400));
  expect(noticesOf(stream)).not.toContain('LINES_LOST');
});

test('a 200 KB line arrives whole, though the runtime splits it inside characters', async () => {
  const container = await startPod('wide');
  const lines = ['before', `wide ${'€'.repeat(68_300)}`, '', 'after'];
  const live = await follow({ pod: 'wide' });
  container.print(lines);
  container.exit();
  expect(await live.outcome()).toBe('COMPLETE');
  expect(textsOf(live)).toEqual(lines);

  const late = gateway.admin.subscribe<LogBatch>(LOGS, { namespace, pod: 'wide' });
  expect(await late.outcome()).toBe('COMPLETE');
  expect(textsOf(late)).toEqual(lines);
});

test("a Job's stream waits for its pod, gives every line and completes", async () => {
  const jobs = `/apis/batch/v1/namespaces/${namespace}/jobs`;
  const template = { spec: containers.spec('Never') };
  await kube.post(jobs, { metadata: { name: 'migrate' }, spec: { suspend: true, template } });
  const stream = await follow({ workload: 'job/migrate', tailLines: 10 });
  await kube.patch(`${jobs}/migrate`, { spec: { suspend: false } });
  const container = await containers.next('migrate');
  container.print(numbered(1, 499));
  container.exit('line 500');
  expect(await stream.outcome()).toBe('COMPLETE');
  expect(textsOf(stream)).toEqual(numbered(1, 500));
});
