import type { V1Job, V1ReplicaSet } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { type StandInKubelet, startStandInKubelet } from '../../lab/stand-in-kubelet.ts';
import { actionsOf, configMap, Deployer, objectOf, plain, READY, yamlOf } from '../harness/deploys.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { inDatabase } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { textOf, untilLogged } from '../harness/runs.ts';

const { gateway, kube, cluster } = useGateway({ FAIRLEAD_PATIENCE_SECONDS: '1' });
const newFaultyLink = useFaultyLinks(gateway);
const newNamespace = async ({ admin }: Pick<typeof gateway, 'admin'> = gateway) =>
  new Deployer(kube, admin, await kube.createNamespace('deploy'));
let kubelet: StandInKubelet;
beforeAll(async () => {
  kubelet = await startStandInKubelet(kube);
});
afterAll(() => kubelet.stop());

const NEXT = plain(configMap('next'));
/** No scheduler takes these pods, so none is found unschedulable before the test has got to it. */
const template = { spec: { schedulerName: 'nobody' } };
const appOf = (type: 'JOB' | 'SERVICE', kind: string, name: string, spec: object) => ({
  name,
  type,
  image: 'web:1',
  main: yamlOf(objectOf(kind, name, { spec: { template, ...spec } })),
});
const withSpec = (spec: object) => appOf('JOB', 'batch/v1 Job', 'migrate', spec);
const MIGRATE = withSpec({});
const WEB = appOf('SERVICE', 'apps/v1 Deployment', 'web', { minReadySeconds: 300 });
const waiting = (name: string, reason: string) => ({
  containerStatuses: [
    { name, image: 'none', imageID: '', ready: false, restartCount: 0, state: { waiting: { reason } } },
  ],
});

/** Gives the app's next pod a node, and returns its path. */
async function schedule(at: Deployer, app: string): Promise<string> {
  const { name } = (await at.newPod(app)).metadata ?? {};
  await kube.post(`${at.path('pods', name)}/binding`, { metadata: { name }, target: { name: kubelet.nodeName } });
  return at.path('pods', name);
}

/** A pod that its owner's controller keeps in place of its own, which no node has taken. */
async function standInFor(
  at: Deployer,
  { apiVersion = '', kind = '', metadata, spec }: V1Job | V1ReplicaSet,
  container: string,
) {
  const pod = await kubelet.createPod({
    namespace: at.namespace,
    name: uniqueName('stand-in'),
    labels: spec?.template?.metadata?.labels,
    ownerReferences: [{ apiVersion, kind, name: metadata?.name ?? '', uid: metadata?.uid ?? '', controller: true }],
    containers: [container],
    restartPolicy: kind === 'Job' ? 'Never' : 'Always',
  });
  await pod.container().start();
  return pod.container();
}

/** No controller takes this Job, so the test gives it its pod and its end. */
const UNMANAGED = withSpec({ managedBy: 'example.com/nobody', ttlSecondsAfterFinished: 300 });
async function complete(at: Deployer): Promise<void> {
  const now = new Date().toISOString();
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  await kube.patch(`${at.path('jobs', 'migrate')}/status`, {
    status: { startTime: now, completionTime: now, succeeded: 1, conditions },
  });
}

describe('a JOB', () => {
  test('must succeed before the next app starts, and gets its TTL only once its output is stored', async () => {
    const at = await newNamespace();
    const id = await at.start([UNMANAGED, NEXT]);
    const container = await standInFor(at, await at.job('migrate', id), 'migrate');
    const lines = Array.from({ length: 1000 }, (_, n) => `row ${n}`);
    container.write(lines);
    await untilLogged(at.client, id, 'row 999');
    const ttl = async () => (await at.job('migrate', id)).spec?.ttlSecondsAfterFinished;
    expect([await ttl(), await at.names('configmaps')]).toEqual([undefined, []]);
    container.write('done');
    await container.exit(0);
    await complete(at);
    const run = await at.ended(id);
    expect(run.log.filter(({ step }) => step === 'migrate').map(({ text }) => text)).toEqual([
      'Job "migrate": created',
      ...lines,
      'done',
      'Job "migrate": succeeded',
    ]);
    expect([run.status, await ttl(), await at.names('configmaps')]).toEqual(['SUCCEEDED', 300, ['next']]);
  });

  test('that fails is not tried again, and ends the deploy with its exit code', async () => {
    const at = await newNamespace();
    const id = await at.start([withSpec({ ttlSecondsAfterFinished: 0 }), NEXT]);
    await schedule(at, 'migrate');
    const [status] = waiting('migrate', '').containerStatuses;
    await at.report('migrate', {
      phase: 'Failed',
      containerStatuses: [{ ...status, state: { terminated: { exitCode: 3 } } }],
    });
    const run = await at.ended(id);
    expect(run.error).toBe('Job "migrate" has failed: container "migrate" exited with code 3');
    expect(await at.names('configmaps')).toEqual([]);
    await expect.poll(() => at.names('jobs')).toEqual([]);
  });

  test("waits for its predecessor's pods to go, and a dry run shows only what differs", async () => {
    const at = await newNamespace();
    const first = await at.start([MIGRATE]);
    await at.report('migrate', { phase: 'Succeeded' });
    await at.ended(first);
    const [change] = (await at.succeed([{ ...MIGRATE, image: 'web:2' }], { dryRun: true })).changes;
    expect(change?.diff?.split('\n').filter((line) => /^[-+] /.test(line))).toEqual([
      '-        - image: web:1',
      '+        - image: web:2',
    ]);

    const { uid } = (await at.job('migrate', first)).metadata ?? {};
    const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: 'migrate', uid }];
    const metadata = { name: 'straggler', ownerReferences, finalizers: ['example.com/held'] };
    await kube.post(at.path('pods'), { metadata, spec: { containers: [{ name: 'main', image: 'none' }] } });
    const second = await at.start([MIGRATE]);
    await expect.poll(() => at.find('pods', 'straggler')).toHaveProperty('metadata.deletionTimestamp');
    expect(await at.names('jobs')).toEqual([]);
    await kube.patch(at.path('pods', 'straggler'), { metadata: { finalizers: null } });
    await at.report('migrate', { phase: 'Succeeded' });
    expect(actionsOf(await at.ended(second))).toEqual(['RECREATED Job/migrate']);
  });

  test.concurrent.for([
    ['a cancel', 'CANCELLED', undefined],
    ['the deadline', 'FAILED', 'DEADLINE_EXCEEDED'],
    ['an image that cannot be pulled', 'FAILED', 'IMAGE_PULL'],
  ] as const)('is stopped by %s', async ([, status, code], { expect }) => {
    const at = await newNamespace();
    const id = await at.start([MIGRATE, NEXT]);
    await at.newPod('migrate');
    if (code === 'DEADLINE_EXCEEDED')
      await inDatabase(gateway.dataDir, `update runs set deadline = now() where id = '${id}'`);
    if (status === 'CANCELLED') await at.cancel(id);
    if (code === 'IMAGE_PULL') {
      const path = await schedule(at, 'migrate');
      await kube.patch(`${path}/status`, { status: waiting('migrate', 'ErrImagePull') });
      await expect.poll(() => kube.get(path)).toHaveProperty('metadata.deletionTimestamp');
      await kube.delete(path);
    }
    const run = await at.ended(id);
    expect([run.status, run.problems[0]?.code, await at.names('configmaps')]).toEqual([status, code, []]);
    expect((await at.job('migrate', id)).status?.conditions?.at(-1)).toMatchObject({ type: 'Failed', status: 'True' });
  });

  test('runs once, and loses and repeats no line, when the gateway is killed', async () => {
    const mortal = await new GatewayProcess().start();
    const register = 'mutation ($input: ClusterRegisterInput!) { clusterRegister(input: $input) { warnings } }';
    await mortal.admin.data(register, { input: { name: 'lab', kubeconfig: kubeconfigFor(cluster) } });
    const at = await newNamespace(mortal);
    const id = await at.start([UNMANAGED, NEXT]);
    const job = await at.job('migrate', id);
    const container = await standInFor(at, job, 'migrate');
    container.write(['one', 'two']);
    await untilLogged(at.client, id, 'two');
    await mortal.end('SIGKILL');
    container.write('three');
    await container.exit(0);
    await complete(at);

    const run = await at.as((await mortal.start()).admin).ended(id);
    expect([run.status, ...actionsOf(run)]).toEqual(['SUCCEEDED', 'CREATED Job/migrate', 'CREATED ConfigMap/next']);
    expect(textOf(run)).toContain('created\none\ntwo\nthree\nJob "migrate": succeeded');
    expect((await at.job('migrate', id)).metadata?.uid).toBe(job.metadata?.uid);
  });
});

test('a Job outside a JOB is not waited for, and is replaced only when it has changed', async () => {
  const at = await newNamespace();
  const deploy = async (image: string, more = {}) => {
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } };
    return actionsOf(await at.succeed([plain(objectOf('batch/v1 Job', 'side', { spec: { template } }))], more)).join();
  };
  const actions = [await deploy('a'), await deploy('a'), await deploy('b', { dryRun: true }), await deploy('b')];
  expect(actions).toEqual(['CREATED', 'UNCHANGED', 'RECREATED', 'RECREATED'].map((action) => `${action} Job/side`));
});

describe('a rollout', () => {
  test('that cannot succeed fails early with its problems and last lines, and its pods do not fail the next', async () => {
    const at = await newNamespace();
    const id = await at.start([WEB, NEXT]);
    const [owner] = (await at.newPod('web')).metadata?.ownerReferences ?? [];
    const container = await standInFor(at, await kube.get(at.path('replicasets', owner?.name)), 'web');
    container.write(['starting', 'no database']);
    await container.exit(1, { backOff: true });
    const run = await at.ended(id);
    expect(run.error).toBe('Deployment "web" cannot roll out: container "web" keeps exiting with code 1');
    expect([run.problems.map(({ code }) => code), await at.names('configmaps')]).toEqual([['CRASH_LOOP'], []]);
    expect(textOf(run)).toMatch(/The last lines of container "web" in pod \S+\nstarting\nno database/);

    const slow = await at.deploy([{ ...WEB, image: 'web:2' }], { timeoutSeconds: 3 });
    expect(slow.problems.map(({ code }) => code)).toEqual(['DEADLINE_EXCEEDED']);
  });

  test('rides out a cluster that is out of reach', async () => {
    const { proxy, cluster: faulty } = await newFaultyLink(cluster);
    const at = await newNamespace();
    const id = await at.start([WEB, NEXT], { cluster: faulty });
    await untilLogged(at.client, id, '0 of 1 pods available');
    proxy.refuse();
    await at.report('web', READY);
    const pods = `{ cluster(id: "${faulty}") { pods(namespace: "${at.namespace}") { totalCount } } }`;
    await expect.poll(() => at.client.code(pods)).toBe('UNAVAILABLE');
    proxy.heal();
    expect(actionsOf(await at.ended(id))).toEqual(['CREATED Deployment/web', 'CREATED ConfigMap/next']);
  });
});
