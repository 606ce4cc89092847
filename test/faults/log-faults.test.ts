import { describe, expect, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { TestGateway } from '../harness/gateway.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';
import { noticesOf, numbered, tail, textsOf } from '../harness/tail.ts';

const { gateway, kube, cluster: lab } = useGateway();
const loggingPods = useLoggingPods(kube);
const labels = { app: 'web' };

const faultyLink = useFaultyLinks(gateway);

/** A client has had three lines and left, and three more have been written. `comeBack` goes on from its cursor. */
async function leave() {
  const { namespace, running } = await loggingPods();
  const web = await running('web', numbered(1, 3), { labels });
  const variables = { namespace, labelSelector: 'app=web' };
  const before = await tail(gateway.admin, variables);
  await expect.poll(() => web.followers).toBe(1);
  before.close();
  await expect.poll(() => web.followers).toBe(0);
  web.write(numbered(4, 6));
  return { namespace, web, comeBack: () => tail(gateway.admin, { ...variables, after: before.last?.cursor }) };
}

/** Of each pod that the gateway knows there. */
async function restartsSeen(namespace: string): Promise<number[]> {
  const { cluster } = await gateway.admin.data<{ cluster: { pods: { nodes: { restarts: number }[] } } }>(
    'query ($namespace: String) { cluster(id: "lab") { pods(namespace: $namespace) { nodes { restarts } } } }',
    { namespace },
  );
  return cluster.pods.nodes.map(({ restarts }) => restarts);
}

describe.concurrent('nothing is lost or repeated', () => {
  test('across cut connections, with many equal lines in one timestamp', async ({ expect }) => {
    const [{ namespace, running }, { proxy, cluster }] = await Promise.all([loggingPods(), faultyLink(lab)]);
    const web = await running('web');
    const stream = await tail(gateway.admin, { cluster, namespace, pod: 'web' });
    const time = new Date().toISOString();
    const written: string[] = [];
    for (let round = 1; round <= 6; round++) {
      const lines = ['same', 'same', `round ${round}`, 'same'];
      web.write(lines.slice(0, 2), { time });
      if (round % 2) proxy.cut();
      else web.cut();
      web.write(lines.slice(2), { time });
      written.push(...lines);
      await stream.until(() => textsOf(stream).length >= written.length);
    }
    expect(textsOf(stream)).toEqual(written);
    expect(noticesOf(stream)).not.toContain('LINES_LOST');
  });

  test('when stdout and stderr are a little out of order', async ({ expect }) => {
    const { namespace, running } = await loggingPods();
    const web = await running('web');
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    web.write('line 1', { time: '2026-01-01T00:00:05.000000002Z' });
    web.write('line 2', { time: '2026-01-01T00:00:04.999999999Z' });
    await stream.until(() => textsOf(stream).length === 2);
    web.cut();
    web.write('line 3', { time: '2026-01-01T00:00:05.000000001Z' });
    web.write('line 4', { time: '2026-01-01T00:00:06Z' });
    await stream.until(() => textsOf(stream).includes('line 4'));
    expect(textsOf(stream)).toEqual(numbered(1, 4));
  });

  test('when the connection is cut in the middle of a line', async ({ expect }) => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', ['line 1']);
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    await expect.poll(() => web.followers).toBe(1);
    const { requests } = web;
    web.write('line', { terminated: false });
    await new Promise(setImmediate);
    web.cut();
    await expect.poll(() => web.requests).toBeGreaterThan(requests);
    web.write(' 2');
    await stream.until(() => textsOf(stream).length >= 2);
    expect(textsOf(stream)).toEqual(numbered(1, 2));
  });

  test('across an outage, which is STALE, in which a container restarts and a pod comes', async ({ expect }) => {
    const [{ namespace, running }, { proxy, cluster }] = await Promise.all([loggingPods(), faultyLink(lab)]);
    const web = await running('web', numbered(1, 2), { labels });
    const stream = await tail(gateway.admin, { cluster, namespace, labelSelector: 'app=web', tailLines: 2 });
    proxy.refuse();
    await stream.until(() => stream.last?.state === 'STALE');
    web.write(numbered(3, 10));
    await web.start();
    web.write(numbered(11, 20));
    await running('late', numbered(1, 9, 'late'), { labels });
    proxy.heal();
    await stream.until(() => textsOf(stream).length >= 29 && stream.last?.state === 'LIVE');
    expect([textsOf(stream, 'web'), textsOf(stream, 'late')]).toEqual([numbered(1, 20), numbered(1, 9, 'late')]);
    expect(noticesOf(stream)).not.toContain('LINES_LOST');
  });

  test('across a link that goes silent without closing', async ({ expect }) => {
    const [{ namespace, running }, { proxy, cluster }] = await Promise.all([loggingPods(), faultyLink(lab)]);
    const web = await running('web', numbered(1, 2));
    const stream = await tail(gateway.admin, { cluster, namespace, pod: 'web' });
    await expect.poll(() => web.followers).toBe(1);
    proxy.silence();
    proxy.heal();
    web.write(numbered(3, 5));
    await stream.until(() => textsOf(stream).length >= 5);
    expect(textsOf(stream)).toEqual(numbered(1, 5));
  });

  test('across rotation under an open follow, and a cut after it', async ({ expect }) => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', numbered(1, 3));
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    await expect.poll(() => web.followers).toBe(1);
    web.write(numbered(4, 6));
    web.rotate();
    web.write(numbered(7, 9));
    await stream.until(() => textsOf(stream).includes('line 9'));
    web.cut();
    web.write(numbered(10, 12));
    await stream.until(() => textsOf(stream).includes('line 12'));
    expect([textsOf(stream), noticesOf(stream)]).toEqual([numbered(1, 12), []]);
  });

  test('across a restart of the gateway, with `after`', async ({ expect, onTestFinished }) => {
    const own = await new TestGateway().start();
    onTestFinished(() => own.stop());
    await own.register('lab', kubeconfigFor(lab));
    const { namespace, running } = await loggingPods();
    const web = await running('web', numbered(1, 5), { labels });
    const variables = { namespace, labelSelector: 'app=web', tailLines: 5 };
    const before = await tail(own.admin, variables);
    await own.shutDown();
    web.write(numbered(6, 600));
    await web.start();
    web.write(numbered(601, 700));
    await running('late', numbered(1, 9, 'late'), { labels });
    await own.start();

    const after = await tail(own.admin, { ...variables, after: before.last?.cursor });
    expect(after.batches.some(({ reset }) => reset)).toBe(false);
    expect([...textsOf(before), ...textsOf(after, 'web')]).toEqual(numbered(1, 700));
    expect(textsOf(after, 'late')).toEqual(numbered(1, 9, 'late'));
  });
});

describe.concurrent('where the kubelet no longer has the lines, a notice says so', () => {
  test('after rotation', async ({ expect }) => {
    const { web, comeBack } = await leave();
    web.rotate();
    web.write(numbered(7, 9));
    const stream = await comeBack();
    await stream.until(() => textsOf(stream).includes('line 9'));
    expect([textsOf(stream), noticesOf(stream)]).toEqual([numbered(7, 9), ['LINES_LOST']]);
  });

  test('after two restarts', async ({ expect }) => {
    const { web, comeBack } = await leave();
    for (const line of ['line 7', 'line 8']) {
      await web.start();
      web.write(line);
    }
    const stream = await comeBack();
    await stream.until(() => textsOf(stream).includes('line 8'));
    expect([textsOf(stream), noticesOf(stream)]).toEqual([numbered(7, 8), ['LINES_LOST', 'RESTARTED']]);
  });

  test('after the pod has been deleted', async ({ expect }) => {
    const { namespace, web, comeBack } = await leave();
    await web.pod.delete();
    await expect.poll(() => restartsSeen(namespace)).toEqual([]);
    const stream = await comeBack();
    await stream.until(() => noticesOf(stream).includes('POD_DELETED'));
    expect([textsOf(stream), noticesOf(stream)]).toEqual([[], ['LINES_LOST', 'POD_DELETED']]);
  });
});

describe.concurrent("a restart that the pod's status shows only after the log was asked for", () => {
  test.for([
    { which: 'first', earlier: 0, lines: [...numbered(4, 6), 'last'], notices: ['RESTARTED'] },
    { which: 'second', earlier: 1, lines: ['earlier', 'last'], notices: ['LINES_LOST', 'RESTARTED'] },
  ])('is not taken for a rotation: the $which one', async ({ earlier, lines, notices }, { expect }) => {
    const { namespace, web, comeBack } = await leave();
    if (earlier) await web.start().then(() => web.write('earlier'));
    await expect.poll(() => restartsSeen(namespace)).toEqual([earlier]);
    const { requests } = web;
    const { report, answer } = web.startUnreported();
    web.write('last');
    const coming = comeBack();
    await expect.poll(() => web.requests).toBeGreaterThan(requests);
    await report();
    await expect.poll(() => restartsSeen(namespace)).toEqual([earlier + 1]);
    answer();
    const stream = await coming;
    await stream.until(() => textsOf(stream).includes('last'));
    expect([textsOf(stream), noticesOf(stream)]).toEqual([lines, notices]);
  });
});
