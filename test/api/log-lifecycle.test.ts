import { describe, expect, test } from 'vitest';
import { useGateway } from '../harness/fixture.ts';
import { ownedBy, useLoggingPods } from '../harness/logging-pods.ts';
import { LOGS, noticesOf, numbered, tail, textsOf } from '../harness/tail.ts';

const { gateway, kube } = useGateway({ FAIRLEAD_MAX_LOG_CONTAINERS: '3' });
const loggingPods = useLoggingPods(kube);

type Owner = Parameters<typeof ownedBy>[0];
const labels = { app: 'web' };
const template = (name: string) => ({
  metadata: { labels: { of: name } },
  spec: { containers: [{ name: 'main', image: 'none' }] },
});

describe('containers', () => {
  test('waits for a container that has not started, and then has all its lines', async () => {
    const { namespace, pending } = await loggingPods();
    const main = (await pending('web')).container();
    const stream = await tail(gateway.admin, { namespace, pod: 'web', tailLines: 2 });
    expect(stream.last?.notices).toMatchObject([{ message: 'the container has not started: ContainerCreating' }]);
    const started = main.start();
    main.write(numbered(1, 5));
    await started;
    await stream.until(() => textsOf(stream).includes('line 5'));
    expect([textsOf(stream), noticesOf(stream)]).toEqual([numbered(1, 5), ['WAITING', 'STARTED']]);
  });

  test('goes from an init container to the main one', async () => {
    const { namespace, pending } = await loggingPods();
    const pod = await pending('task', { initContainers: ['setup'], restartPolicy: 'Never' });
    const stream = await tail(gateway.admin, { namespace, pod: 'task', allContainers: true });
    for (const name of ['setup', 'main']) {
      await pod.container(name).start();
      pod.container(name).write(`from ${name}`);
      await stream.until(() => textsOf(stream).includes(`from ${name}`));
      await pod.container(name).exit(0);
    }
    expect([await stream.outcome(), textsOf(stream)]).toEqual(['COMPLETE', ['from setup', 'from main']]);
  });

  test('follows a crash loop, in which the current and the previous log are one, without repeating it', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', ['run 0']);
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    for (const run of [1, 2, 3]) {
      web.write(`crash ${run - 1}`);
      await web.exit(1, { backOff: true });
      await stream.until(() => noticesOf(stream).length === 2 * run - 1);
      await web.start();
      web.write(`run ${run}`);
      await stream.until(() => textsOf(stream).includes(`run ${run}`));
    }
    expect(textsOf(stream)).toEqual(['run 0', 'crash 0', 'run 1', 'crash 1', 'run 2', 'crash 2', 'run 3']);
    expect(noticesOf(stream)).toEqual(['ENDED', 'RESTARTED', 'ENDED', 'RESTARTED', 'ENDED', 'RESTARTED']);
  });

  test('gives a subscriber who comes during a back-off the crashed run, once', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', ['panic']);
    await web.exit(2, { backOff: true });
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    await web.start();
    web.write('again');
    await stream.until(() => textsOf(stream).includes('again'));
    expect(textsOf(stream)).toEqual(['panic', 'again']);
  });

  test('completes at once for a pod that has already finished', async () => {
    const { namespace, running } = await loggingPods();
    await (await running('task', numbered(1, 3), { restartPolicy: 'Never' })).exit(0);
    const stream = gateway.admin.subscribe<never>(LOGS, { namespace, pod: 'task' });
    expect([await stream.outcome(), textsOf(stream)]).toEqual(['COMPLETE', numbered(1, 3)]);
  });

  test('completes when the named pod is deleted, and does not take its namesake for it', async () => {
    const { namespace, running } = await loggingPods();
    const web = await running('web', ['old']);
    const stream = await tail(gateway.admin, { namespace, pod: 'web' });
    await expect.poll(() => web.followers).toBe(1);
    web.write('last words');
    await web.pod.delete();
    await running('web', ['namesake']);
    expect(await stream.outcome()).toBe('COMPLETE');
    expect([textsOf(stream), noticesOf(stream)]).toEqual([['old', 'last words'], ['POD_DELETED']]);
  });
});

describe('sets of pods', () => {
  test('a selector waits for its first pod, and has every line of a pod that comes later', async () => {
    const { namespace, running } = await loggingPods();
    const stream = await tail(gateway.admin, { namespace, labelSelector: 'app=web', tailLines: 1 });
    await running('web-1', numbered(1, 5), { labels });
    await stream.until(() => textsOf(stream).includes('line 5'));
    expect(textsOf(stream)).toEqual(numbered(1, 5));
    expect(stream.batches[0]?.notices).toMatchObject([{ code: 'WAITING', message: 'there is no pod yet', pod: null }]);
  });

  test('says that a pod has been deleted, though it had finished before', async () => {
    const { namespace, running } = await loggingPods();
    const task = await running('task', ['done'], { labels, restartPolicy: 'Never' });
    const stream = await tail(gateway.admin, { namespace, labelSelector: 'app=web' });
    await task.exit(0);
    await stream.until(() => noticesOf(stream).includes('ENDED'));
    await task.pod.delete();
    await stream.until(() => noticesOf(stream).includes('POD_DELETED'));
    expect([textsOf(stream), noticesOf(stream)]).toEqual([['done'], ['ENDED', 'POD_DELETED']]);
  });

  test("a Deployment's stream goes through a rollout, by owner and not by label", async () => {
    const { namespace, running } = await loggingPods();
    const apps = `/apis/apps/v1/namespaces/${namespace}`;
    const spec = (name: string) => ({ replicas: 0, selector: { matchLabels: { of: name } }, template: template(name) });
    const web = await kube.post<Owner>(`${apps}/deployments`, { metadata: { name: 'web' }, spec: spec('web') });
    const release = async (name: string) => {
      const set = await kube.post<Owner>(`${apps}/replicasets`, {
        metadata: { name, ...ownedBy(web) },
        spec: spec(name),
      });
      return running(`${name}-pod`, numbered(1, 3, name), { labels, ...ownedBy(set) });
    };
    const old = await release('v1');
    await running('stranger', ['not owned'], { labels });
    const stream = await tail(gateway.admin, { namespace, workload: 'deployment/web' });
    await expect.poll(() => old.followers).toBe(1);

    const current = await release('v2');
    old.write(numbered(4, 6, 'v1'));
    await old.pod.delete();
    current.write(numbered(4, 6, 'v2'));
    await stream.until(() => textsOf(stream).length >= 12 && noticesOf(stream).includes('POD_DELETED'));
    expect([textsOf(stream, 'v1-pod'), textsOf(stream, 'v2-pod')]).toEqual([
      numbered(1, 6, 'v1'),
      numbered(1, 6, 'v2'),
    ]);
    expect([textsOf(stream).length, noticesOf(stream).includes('LINES_LOST')]).toEqual([12, false]);
  });

  test("a Job's stream outlasts a failed pod, and completes with the Job", async () => {
    const { namespace, running } = await loggingPods();
    const jobs = `/apis/batch/v1/namespaces/${namespace}/jobs`;
    const { spec } = template('migrate');
    const job = await kube.post<Owner>(jobs, {
      metadata: { name: 'migrate' },
      spec: { managedBy: 'example.com/test', template: { spec: { ...spec, restartPolicy: 'Never' } } },
    });
    const stream = await tail(gateway.admin, { namespace, workload: 'job/migrate' });
    const attempt = async (name: string, code: number) => {
      await (await running(name, [`${name} exits ${code}`], { restartPolicy: 'Never', ...ownedBy(job) })).exit(code);
    };
    await attempt('first', 1);
    await stream.until(() => noticesOf(stream).includes('ENDED'));
    await attempt('second', 0);
    const time = '2026-01-01T00:00:00Z';
    const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
    await kube.patch(`${jobs}/migrate/status`, { status: { startTime: time, completionTime: time, conditions } });
    expect([await stream.outcome(), textsOf(stream)]).toEqual(['COMPLETE', ['first exits 1', 'second exits 0']]);
  });

  test("one pod's failure is a notice while the rest flow, and its lines come when it recovers", async () => {
    const { namespace, running } = await loggingPods();
    const sound = await running('sound', ['sound 1'], { labels });
    const broken = await running('broken', ['broken 1'], { labels });
    broken.failWith(500);
    const stream = await tail(gateway.admin, { namespace, labelSelector: 'app=web' });
    sound.write('sound 2');
    broken.write('broken 2');
    await stream.until(() => textsOf(stream).includes('sound 2'));
    expect(stream.batches.flatMap(({ notices }) => notices)).toMatchObject([{ code: 'UNAVAILABLE', pod: 'broken' }]);
    broken.failWith(undefined);
    await stream.until(() => textsOf(stream).includes('broken 2'));
    expect(textsOf(stream)).toEqual(['sound 1', 'sound 2', 'broken 1', 'broken 2']);
    expect(noticesOf(stream)).toEqual(['UNAVAILABLE', 'RESUMED']);
  });

  test('a pod without the named container is skipped with a notice', async () => {
    const { namespace, running } = await loggingPods();
    await running('has', ['hello'], { labels, containers: ['app'] });
    await running('lacks', ['unwanted'], { labels });
    const stream = await tail(gateway.admin, { namespace, labelSelector: 'app=web', container: 'app' });
    expect([textsOf(stream), noticesOf(stream)]).toEqual([['hello'], ['SKIPPED']]);
  });

  test('past the limit of containers a new stream is refused, and a running one says which it leaves out', async () => {
    const { namespace, running } = await loggingPods();
    const [first] = await Promise.all(['a', 'b', 'c'].map((name) => running(name, [name], { labels })));
    const stream = await tail(gateway.admin, { namespace, labelSelector: 'app=web' });
    await running('d', ['d'], { labels });
    await stream.until(() => noticesOf(stream).includes('SKIPPED'));
    expect(await gateway.admin.subscribe(LOGS, { namespace, labelSelector: 'app' }).outcome()).toBe('LIMIT_EXCEEDED');
    await first?.pod.delete();
    await stream.until(() => textsOf(stream).includes('d'));
  });
});
