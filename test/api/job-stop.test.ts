import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { V1Pod } from '@kubernetes/client-node';
import { describe, expect, type TestContext, test, vi } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { listenOnLoopback } from '../../lab/ports.ts';
import { forwardTo } from '../harness/api-server-proxies.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube, cluster } = useGateway();
const newLink = useFaultyLinks(gateway);

const newNamespace = async () => new Workloads(kube, gateway.admin, await kube.createNamespace('stop'));

/** Registers the control plane once more, behind `front`, and gives that cluster's name. */
async function behind(front: Server, { onTestFinished }: TestContext): Promise<string> {
  onTestFinished(() => front.close().closeAllConnections());
  const name = uniqueName('fronted');
  const server = `http://127.0.0.1:${await listenOnLoopback(front)}`;
  await gateway.register(name, kubeconfigFor({ ...cluster, server }));
  return name;
}

const STOPPED = {
  job: { status: 'Failed', health: { state: 'DEGRADED', message: 'it was stopped' }, problems: [{ code: 'STOPPED' }] },
  signalledPods: [],
  warnings: [],
};
const PATIENTLY = { timeout: 60_000 };

describe('jobStop', () => {
  test('ends a Job whose pods found no node, for two callers at once', async () => {
    const at = await newNamespace();
    await at.run('Job', 'job', at.podSpec(), { parallelism: 2, ttlSecondsAfterFinished: 0 });
    await expect.poll(() => at.podsMade('job')).toBe(2);
    const stop = () => at.act('jobStop', { name: 'job' });
    expect(await Promise.all([stop(), stop()])).toEqual([STOPPED, STOPPED]);
    expect(await at.podsMade('job')).toBe(2);
    expect((await at.job('job')).spec).toMatchObject({ parallelism: 0, ttlSecondsAfterFinished: 3600 });
  });

  test('ends a Job that was suspended after it had started, without starting a pod', async () => {
    const at = await newNamespace();
    await at.run('Job', 'job');
    await expect.poll(() => at.podsMade('job')).toBe(1);
    await kube.patch(at.path('Job', 'job'), { spec: { suspend: true } });
    await expect.poll(async () => (await at.job('job')).status?.conditions).toMatchObject([{ type: 'Suspended' }]);
    expect(await at.act('jobStop', { name: 'job' })).toEqual(STOPPED);
    expect(await at.podsMade('job')).toBe(1);
  });

  test('ends a Job with a limit for each index', async () => {
    const at = await newNamespace();
    await at.run('Job', 'job', at.podSpec(), { completionMode: 'Indexed', completions: 3, backoffLimitPerIndex: 1 });
    expect(await at.act('jobStop', { name: 'job' })).toEqual(STOPPED);
  });

  test.for([{ finalizers: [] }, { finalizers: ['example.com/slow'] }])(
    'says so if the Job is deleted meanwhile, with the finalizers $finalizers',
    async ({ finalizers }) => {
      const at = await newNamespace();
      await at.run('Job', 'job', at.podSpec(), { managedBy: 'example.com/nobody' });
      await kube.patch(at.path('Job', 'job'), { metadata: { finalizers } });
      const stopping = at.act('jobStop', { name: 'job' });
      await expect.poll(async () => (await at.job('job')).spec?.parallelism).toBe(0);
      await kube.delete(`${at.path('Job', 'job')}?propagationPolicy=Background`);
      expect(await stopping).toBe('NOT_FOUND: Job "job" was deleted while it was stopping');
    },
  );

  test('ends a pod that it was signalling when it failed', async (context) => {
    const front = createServer(forwardTo(cluster));
    const signalling = once(front, 'upgrade');
    const at = await newNamespace();
    await at.run('Job', 'job', at.podSpec({ name: 'sidecar' }, { nodeSelector: { node: 'none' } }));
    await expect.poll(() => at.pods('job')).toHaveLength(1);
    const pod = at.path('Pod', (await at.pods('job'))[0]?.name);
    const sidecar = { name: 'sidecar', image: at.image, imageID: '', ready: true, restartCount: 0 };
    const containerStatuses = [{ ...sidecar, state: { running: {} } }];
    await kube.patch(`${pod}/status`, { status: { phase: 'Running', startTime: new Date(), containerStatuses } });

    const stopping = at.act('jobStop', { cluster: await behind(front, context), name: 'job' });
    const [, exec] = await signalling;
    await kube.delete(`${at.path('Job', 'job')}?propagationPolicy=Orphan`);
    expect(await stopping).toMatch(/^NOT_FOUND/);
    exec.destroy();
    await expect.poll(async () => (await kube.get<V1Pod>(pod)).spec?.activeDeadlineSeconds).toBe(1);
  });

  test('refuses a Job that does not exist, and a grace period out of range', async () => {
    const at = await newNamespace();
    expect(await at.act('jobStop', { name: 'job' })).toMatch(/^NOT_FOUND/);
    for (const gracePeriodSeconds of [-1, 301]) {
      expect(await at.act('jobStop', { name: 'job', gracePeriodSeconds })).toMatch(/^INVALID_INPUT: .*0 to 300/);
    }
  });
});

// The controller is real. The test reports for the kubelet, and so decides who hears of a pod's end first.
describe.concurrent('jobStop against the Job controller', () => {
  const podNames = async (at: Workloads) => (await at.pods('job')).map(({ name }) => name);
  const secondsAgo = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();

  function report(at: Workloads, pod: string, phase: string, state: object): Promise<unknown> {
    const containerStatuses = [{ name: 'main', image: at.image, imageID: '', ready: false, restartCount: 0, state }];
    return kube.patch(`${at.path('Pod', pod)}/status`, {
      status: { phase, startTime: secondsAgo(0), containerStatuses },
    });
  }

  /** Stops a Job of two running pods with work to go, and returns once both have been told to end. */
  async function beginStop(restartPolicy: string, through = 'lab') {
    const at = await newNamespace();
    const pod = at.podSpec({}, { restartPolicy, nodeSelector: { node: 'none' } });
    await at.run('Job', 'job', pod, { parallelism: 2, completions: 5 });
    await vi.waitUntil(async () => (await at.job('job')).status?.active === 2, PATIENTLY);
    const [first = '', second = ''] = await podNames(at);
    for (const name of [first, second]) await report(at, name, 'Running', { running: {} });
    const stopping = at.act('jobStop', { cluster: through, name: 'job' });
    const isTold = async (name: string) => (await kube.get<V1Pod>(at.path('Pod', name))).spec?.activeDeadlineSeconds;
    await vi.waitUntil(async () => (await isTold(first)) && isTold(second), PATIENTLY);
    return { at, first, second, stopping };
  }

  const end = (at: Workloads, pod: string, exitCode: number, lateSeconds = 0) =>
    report(at, pod, exitCode ? 'Failed' : 'Succeeded', {
      terminated: { exitCode, finishedAt: secondsAgo(lateSeconds) },
    });

  test.for(['Never', 'OnFailure'])(
    'no pod is made after failures that are reported in time, under restartPolicy %s',
    async (restartPolicy, { expect }) => {
      const { at, first, second, stopping } = await beginStop(restartPolicy);
      await end(at, first, 3);
      await expect.poll(() => at.job('job')).toMatchObject({ spec: { parallelism: 1 }, status: { failed: 1 } });
      await end(at, second, 3);
      expect(await stopping).toEqual(STOPPED);
      expect(await podNames(at)).toEqual([first, second]);
      expect(await at.podsMade('job')).toBe(2);
    },
  );

  test("a failed pod's place is taken away though the controller writes nothing", async ({ expect }) => {
    const at = await newNamespace();
    const spec = at.podSpec({}, { restartPolicy: 'Never', nodeSelector: { node: 'none' } });
    await at.run('Job', 'job', spec, { parallelism: 2, completions: 5, managedBy: 'example.com/nobody' });
    const uid = (await at.job('job')).metadata?.uid;
    const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: 'job', uid, controller: true }];
    const finalizers = ['batch.kubernetes.io/job-tracking'];
    for (const name of ['first', 'second']) {
      await kube.post(at.path('Pod'), { metadata: { name, ownerReferences, finalizers }, spec });
      await report(at, name, 'Running', { running: {} });
    }
    await kube.patch(`${at.path('Job', 'job')}/status`, { status: { active: 2, startTime: secondsAgo(0) } });
    const stopping = at.act('jobStop', { name: 'job' });
    await expect.poll(() => kube.get(at.path('Pod', 'second'))).toHaveProperty('spec.activeDeadlineSeconds');

    await end(at, 'first', 3, 3);
    await expect.poll(() => at.job('job')).toMatchObject({ spec: { parallelism: 1 }, status: { active: 2 } });
    await kube.delete(`${at.path('Job', 'job')}?propagationPolicy=Background`);
    expect(await stopping).toMatch(/^NOT_FOUND/);
  });

  test.for([
    ['a pod', '/pods/', 1],
    ['the Job, once it is held,', '/jobs/', 2],
  ] as const)('a write to %s that the network loses is made again', async ([, path, lost], context) => {
    const forward = forwardTo(cluster);
    let writes = 0;
    const front = createServer((request, response) => {
      if (request.method === 'PATCH' && request.url?.includes(path) && ++writes === lost) response.destroy();
      else forward(request, response);
    });
    const { at, first, second, stopping } = await beginStop('Never', await behind(front, context));
    await end(at, first, 3);
    await context.expect.poll(() => at.job('job')).toMatchObject({ spec: { parallelism: 1 }, status: { failed: 1 } });
    await end(at, second, 3);
    context.expect(await stopping).toEqual(STOPPED);
    context.expect(writes).toBeGreaterThan(lost);
  });

  test.for([
    ['a late failure', 'no node has', 'Never', 3],
    ['a late failure', 'a node has', 'Never', 3],
    ['a late failure under OnFailure', 'a node has', 'OnFailure', 3],
    ['a success', 'a node has', 'Never', 0],
  ] as const)(
    'if the controller is first to hear of %s, the pod that it makes and %s taken is deleted, and the others stay',
    async ([, taken, restartPolicy, exitCode], { expect }) => {
      const link = await newLink(cluster);
      const { at, first, second, stopping } = await beginStop(restartPolicy, link.cluster);
      link.proxy.refuse();
      await end(at, first, exitCode, 60);
      await expect.poll(() => podNames(at)).toHaveLength(3);
      const [replacement = ''] = (await podNames(at)).filter((name) => name !== first && name !== second);
      if (taken === 'a node has')
        await report(at, replacement, 'Pending', { waiting: { reason: 'ContainerCreating' } });
      link.proxy.heal();

      await expect.poll(() => podNames(at)).toEqual([first, second]);
      await end(at, second, 3);
      expect(await stopping).toEqual(STOPPED);
      expect(await podNames(at)).toEqual([first, second]);
      expect(await at.podsMade('job')).toBe(3);
    },
  );
});
