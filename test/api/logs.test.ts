import { describe, expect, test } from 'vitest';
import { STREAM_TRANSPORTS } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';
import { LOGS, type LogBatch, noticesOf, numbered, tail, textsOf } from '../harness/tail.ts';

const { gateway, kube } = useGateway();
const loggingPods = useLoggingPods(kube);

const at = (second: number) => `2026-01-01T00:00:${String(second).padStart(2, '0')}.000000000Z`;

describe.each(STREAM_TRANSPORTS)('logs over %s', (transport) => {
  test('sends the last 400 lines, and then follows', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', numbered(1, 500));
    const stream = await tail(gateway.admin, { namespace, pod: 'web' }, transport);
    expect(textsOf(stream)).toEqual(numbered(101, 500));
    web.write(numbered(501, 510));
    await stream.until(() => textsOf(stream).length >= 410);
    expect(textsOf(stream)).toEqual(numbered(101, 510));
    expect(stream.batches.map(({ reset }) => reset)).toEqual(stream.batches.map((_, index) => index === 0));
  });

  test('completes when the pod has finished, with its unterminated last line', async () => {
    const { namespace, running } = await loggingPods();
    const task = await running('task', ['working'], { restartPolicy: 'Never' });
    const stream = await tail(gateway.admin, { namespace, pod: 'task' }, transport);
    task.write('no newline', { terminated: false });
    await task.exit(3);
    expect(await stream.outcome()).toBe('COMPLETE');
    expect(textsOf(stream)).toEqual(['working', 'no newline']);
    expect(stream.batches.flatMap(({ notices }) => notices)).toEqual([
      { code: 'ENDED', message: 'the container has ended: exit code 3 (Error)', pod: 'task', container: 'main' },
    ]);
  });

  test.each([
    [{}, 'INVALID_INPUT'],
    [{ pod: 'web', labelSelector: 'app' }, 'INVALID_INPUT'],
    [{ workload: 'web' }, 'INVALID_INPUT'],
    [{ workload: 'configmap/web' }, 'INVALID_INPUT'],
    [{ labelSelector: 'a in b' }, 'INVALID_INPUT'],
    [{ pod: 'web', tailLines: -1 }, 'INVALID_INPUT'],
    [{ pod: 'web', container: 'other' }, 'INVALID_INPUT'],
    [{ pod: 'web', container: 'main', allContainers: true }, 'INVALID_INPUT'],
    [{ pod: 'nobody' }, 'NOT_FOUND'],
    [{ pod: '../../secrets/web' }, 'NOT_FOUND'],
    [{ workload: 'deploy/web' }, 'NOT_FOUND'],
  ])('refuses %j with %s', async (variables, code) => {
    const { namespace, running } = await loggingPods();
    await running('web');
    expect(await gateway.admin.subscribe(LOGS, { namespace, ...variables }, transport).outcome()).toBe(code);
  });
});

describe('which lines', () => {
  test('tailLines 0 gives only new lines', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', numbered(1, 5));
    const stream = await tail(gateway.admin, { namespace, pod: 'web', tailLines: 0 });
    web.write('new');
    await stream.until(() => textsOf(stream).length > 0);
    expect(textsOf(stream)).toEqual(['new']);
  });

  test('a tail that begins among the lines of one timestamp has just that many', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web');
    web.write(numbered(1, 20), { time: at(1) });
    web.write('last', { time: at(2) });
    const stream = await tail(gateway.admin, { namespace, pod: 'web', tailLines: 3 });
    expect(textsOf(stream)).toEqual(['line 19', 'line 20', 'last']);
  });

  test('since is exact to the millisecond, and lifts the default tail', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web');
    web.write('early', { time: '2026-01-01T00:00:05.499999999Z' });
    web.write(numbered(1, 500), { time: '2026-01-01T00:00:05.500000000Z' });
    const stream = await tail(gateway.admin, { namespace, pod: 'web', since: '2026-01-01T01:00:05.5+01:00' });
    expect(textsOf(stream)).toEqual(numbered(1, 500));
  });

  test('grep is plain text, in its own case', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', ['a.*b', 'axxb', 'A.*B']);
    const stream = await tail(gateway.admin, { namespace, pod: 'web', grep: 'a.*b' });
    web.write(['ab', 'and a.*b again']);
    await stream.until(() => textsOf(stream).length > 1);
    expect(textsOf(stream)).toEqual(['a.*b', 'and a.*b again']);
  });

  test("the default container is kubectl's: the annotated one, or else the first", async () => {
    const { namespace, running } = await loggingPods();
    const annotations = { 'kubectl.kubernetes.io/default-container': 'app' };
    for (const [name, options] of [['plain'], ['annotated', { annotations }]] as const) {
      const { pod } = await running(name, ['from proxy'], { containers: ['proxy', 'app'], ...options });
      await pod.container('app').start();
      pod.container('app').write('from app');
    }
    const texts = async (variables: object) => textsOf(await tail(gateway.admin, { namespace, ...variables }));
    expect(await texts({ pod: 'plain' })).toEqual(['from proxy']);
    expect(await texts({ pod: 'annotated' })).toEqual(['from app']);
    expect(await texts({ pod: 'annotated', container: 'proxy' })).toEqual(['from proxy']);
    expect(await texts({ pod: 'plain', allContainers: true })).toEqual(['from proxy', 'from app']);
  });

  test('merges the backlogs of several pods in time order', async () => {
    const { namespace, running } = await loggingPods();
    const pods = await Promise.all(['a', 'b', 'c'].map((name) => running(name, [], { labels: { app: 'web' } })));
    await running('other', ['not selected']);
    for (let second = 1; second <= 30; second++)
      pods[Math.floor(second / 2) % 3]?.write(`line ${second}`, { time: at(second) });
    const stream = await tail(gateway.admin, { namespace, labelSelector: 'app=web' });
    expect(textsOf(stream)).toEqual(numbered(1, 30));
  });
});

describe('what a line is', () => {
  test('empty lines, carriage returns and bytes that are not UTF-8 come through', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', ['', ' padded ', 'dos\r']);
    web.write(Buffer.from([0x61, 0xff, 0x62]), { time: '2099-01-01T02:00:00.12+02:00' });
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    expect(textsOf(stream)).toEqual(['', ' padded ', 'dos\r', 'a\ufffdb']);
    expect(stream.batches.flatMap(({ lines }) => lines).at(-1)).toMatchObject({
      time: '2099-01-01T00:00:00.120000000Z',
      pod: 'web',
      container: 'main',
    });
  });

  test('a character that is split between chunks stays whole', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web');
    web.chunkBytes = 1;
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    web.write('é€𝄞');
    await stream.until(() => textsOf(stream).length > 0);
    expect(textsOf(stream)).toEqual(['é€𝄞']);
  });

  test('a 200 KB line arrives whole, a longer one than the limit is cut and marked, and the stream goes on', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web');
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    const long = '€'.repeat(70_000);
    web.write([long, 'x'.repeat(6_000_000), 'after']);
    await stream.until(() => textsOf(stream).length >= 3);
    const lines = stream.batches.flatMap((batch) => batch.lines);
    expect(lines.map(({ truncated }) => truncated)).toEqual([false, true, false]);
    expect(textsOf(stream).join()).toBe([long, `${'x'.repeat(1_000_000)} [line cut]`, 'after'].join());
  });
});

describe('sharing', () => {
  test('subscribers with the same arguments share one follow, and a late one gets its own tail', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', numbered(1, 5));
    const variables = { namespace, pod: 'web', tailLines: 3 };
    const early = await tail(gateway.admin, variables);
    web.write(numbered(6, 7));
    await early.until(() => textsOf(early).includes('line 7'));
    const late = await tail(gateway.admin, variables, 'sse');
    web.write('line 8');
    await Promise.all([early, late].map((stream) => stream.until(() => textsOf(stream).includes('line 8'))));
    expect([textsOf(early), textsOf(late), web.followers]).toEqual([numbered(3, 8), numbered(5, 8), 1]);
    early.close();
    late.close();
    await expect.poll(() => web.followers).toBe(0);
  });

  test('a cursor of other arguments, or no cursor at all, starts again with a reset', async () => {
    const { namespace, running } = await loggingPods();
    await running('web', numbered(1, 2));
    const cursor = (await tail(gateway.admin, { namespace, pod: 'web', grep: '1' })).last?.cursor;
    for (const after of [cursor, 'nonsense']) {
      const stream = await tail(gateway.admin, { namespace, pod: 'web', after });
      expect([stream.batches[0]?.reset, textsOf(stream), noticesOf(stream)]).toEqual([true, numbered(1, 2), []]);
    }
  });
});

describe('Pod.logs', () => {
  const QUERY = `query ($namespace: String, $previous: Boolean, $tailLines: Int, $container: String) { cluster(id: "lab") {
    pods(namespace: $namespace) { nodes { logs(previous: $previous, tailLines: $tailLines, container: $container) { text } } } } }`;
  type Data = { cluster: { pods: { nodes: { logs: LogBatch['lines'] | null }[] } } };
  const read = async (variables: object) => {
    const { data, errors } = await gateway.admin.request<Data>(QUERY, { ...variables });
    const logs = data?.cluster.pods.nodes.map((pod) => pod.logs?.map(({ text }) => text));
    return { logs, codes: errors?.map((error) => error.extensions?.code) };
  };

  test('reads the current or the previous log without following', async () => {
    const { namespace, running, pending } = await loggingPods();
    const web = await running('a-web', ['first run']);
    await web.start();
    web.write(numbered(1, 500));
    await pending('b-waiting');
    await expect.poll(() => read({ namespace })).toEqual({ logs: [numbered(101, 500), []] });
    expect(await read({ namespace, tailLines: 2 })).toEqual({ logs: [numbered(499, 500), []] });
    expect(await read({ namespace, previous: true })).toEqual({ logs: [['first run'], []] });
    expect(web.followers).toBe(0);
  });

  test("one pod's failure costs only its own field", async () => {
    const { namespace, running } = await loggingPods();
    (await running('a-broken')).failWith(500);
    await running('b-sound', ['fine']);
    await expect.poll(() => read({ namespace })).toEqual({ logs: [undefined, ['fine']], codes: ['UNAVAILABLE'] });
  });
});
