import { afterAll, beforeAll, expect, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube } from '../../lab/kube.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { TestGateway } from '../harness/gateway.ts';
import { kubectl } from '../harness/kubectl.ts';
import { mirrorBarrier } from '../harness/mirror-barrier.ts';
import { HandMade, ownedBy } from '../harness/pods.ts';
import { read } from '../harness/queries.ts';
import { type KindName, Workloads } from '../harness/workloads.ts';

// With no controllers, a status stays as a test writes it, so kubectl and the gateway judge the same object.
let cluster: ControlPlane;
let at: Workloads;
const gateway = new TestGateway();

beforeAll(async () => {
  [cluster] = await Promise.all([startControlPlane({ controllers: false }), gateway.start()]);
  await gateway.register('lab', cluster.kubeconfig);
  at = new Workloads(new Kube(cluster, mirrorBarrier(gateway)), gateway.admin, 'default');
});
afterAll(async () => {
  await gateway.stop();
  await cluster?.stop();
});

async function rolloutStatus(kind: string, name: string): Promise<string> {
  const { failed, output } = await kubectl(cluster, 'rollout', 'status', `${kind}/${name}`, '--watch=false');
  if (failed) return output.includes('exceeded its progress deadline') ? 'DEGRADED' : output;
  return /^waiting/i.test(output) ? 'PROGRESSING' : 'HEALTHY';
}

const timedOut = { conditions: [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }] };
const counts = (replicas: number, updatedReplicas: number, readyReplicas: number) => ({
  replicas,
  updatedReplicas,
  readyReplicas,
  availableReplicas: readyReplicas,
});
const daemons = (updatedNumberScheduled: number, numberAvailable: number) => ({
  desiredNumberScheduled: 3,
  currentNumberScheduled: 3,
  numberReady: numberAvailable,
  updatedNumberScheduled,
  numberAvailable,
});
const partition = (at: number) => ({ updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: at } } });
const byRevision = { updateStrategy: { type: 'RollingUpdate' } };
const UNSEEN = 'its controller has not yet seen the latest change';

// biome-ignore format: a line for each case
const CASES: [KindName, spec: object, status: object, state: string, message: string | null][] = [
  ['Deployment', {}, { ...counts(3, 3, 3), observedGeneration: 0 }, 'PROGRESSING', UNSEEN],
  ['Deployment', {}, { ...counts(3, 3, 0), ...timedOut, observedGeneration: 0 }, 'PROGRESSING', UNSEEN],
  ['Deployment', {}, counts(4, 1, 3), 'PROGRESSING', '1 of 3 pods updated'],
  ['Deployment', {}, counts(4, 3, 4), 'PROGRESSING', '1 old pod left'],
  ['Deployment', {}, counts(3, 3, 2), 'PROGRESSING', '2 of 3 pods available'],
  ['Deployment', {}, { ...counts(4, 1, 3), ...timedOut }, 'DEGRADED', 'the rollout has passed its progress deadline'],
  ['Deployment', {}, counts(3, 3, 3), 'HEALTHY', null],
  ['Deployment', { paused: true }, counts(3, 3, 3), 'HEALTHY', null],
  ['Deployment', { replicas: 0 }, counts(0, 0, 0), 'HEALTHY', null],
  ['StatefulSet', {}, { ...counts(3, 3, 3), observedGeneration: 0 }, 'PROGRESSING', UNSEEN],
  ['StatefulSet', {}, counts(3, 3, 2), 'PROGRESSING', '2 of 3 pods ready'],
  ['StatefulSet', {}, counts(3, 2, 3), 'PROGRESSING', '2 of 3 pods updated'],
  ['StatefulSet', {}, counts(3, 3, 3), 'HEALTHY', null],
  ['StatefulSet', { replicas: 0 }, counts(1, 1, 1), 'HEALTHY', null],
  ['StatefulSet', partition(1), counts(3, 1, 3), 'PROGRESSING', '1 of 2 pods updated'],
  ['StatefulSet', partition(2), counts(3, 1, 3), 'HEALTHY', null],
  ['StatefulSet', byRevision, { ...counts(3, 1, 3), currentRevision: 'a', updateRevision: 'b' }, 'PROGRESSING', '1 of 3 pods updated'],
  ['StatefulSet', byRevision, { ...counts(3, 3, 3), currentRevision: 'b', updateRevision: 'b' }, 'HEALTHY', null],
  ['DaemonSet', {}, { ...daemons(3, 3), observedGeneration: 0 }, 'PROGRESSING', UNSEEN],
  ['DaemonSet', {}, daemons(2, 3), 'PROGRESSING', '2 of 3 pods updated'],
  ['DaemonSet', {}, daemons(3, 1), 'PROGRESSING', '1 of 3 pods available'],
  ['DaemonSet', {}, daemons(3, 3), 'HEALTHY', null],
];

test.for(CASES.map((each, index) => [...each, `case-${index}`] as const))(
  'a %s with %j and %j is %s, as kubectl rollout status has it',
  async ([kind, spec, status, state, message, name]) => {
    await at.run(kind, name, at.podSpec(), { ...(kind !== 'DaemonSet' && { replicas: 3 }), ...spec });
    await at.kube.patch(`${at.path(kind, name)}/status`, { status: { observedGeneration: 1, ...status } });
    expect(await rolloutStatus(kind, name)).toBe(state);
    await expect.poll(() => at.health(kind, name)).toEqual({ state, message });
  },
);

test('a kind with no notion of health has none', async () => {
  expect(await at.health('Service', 'kubernetes')).toBeNull();
});

test('a CRD is healthy once it is established', async () => {
  const { group } = await installKind(at.kube, 'Widget');
  await expect.poll(() => at.health('crd', `widgets.${group}`)).toEqual({ state: 'HEALTHY', message: null });
});

test('a workload that has rolled out turns red for a problem that waiting will not mend, which names its pod', async () => {
  const made = new HandMade(at.kube, 'default');
  await made.deployment('dying', 'starting');
  expect(await at.health('Deployment', 'dying')).toEqual({ state: 'PROGRESSING', message: '0 of 1 pods available' });
  await made.set('dying', 'crashing');
  const fields = 'health { state message } ... on Workload { problems { code pod container } }';
  await expect
    .poll(() => read(gateway.admin, { kind: 'Deployment', namespace: 'default', name: 'dying' }, fields))
    .toEqual({
      health: { state: 'DEGRADED', message: 'container "main" keeps exiting with code 1' },
      problems: [{ code: 'CRASH_LOOP', pod: 'dying', container: 'main' }],
    });

  // A rollout that may be the fix has begun, so the old pod no longer counts.
  await at.kube.patch(at.path('Deployment', 'dying'), {
    metadata: { annotations: { 'deployment.kubernetes.io/revision': '2' } },
  });
  await at.kube.patch(`${at.path('Deployment', 'dying')}/status`, {
    status: { observedGeneration: 2, updatedReplicas: 0 },
  });
  await expect
    .poll(() => at.health('Deployment', 'dying'))
    .toEqual({ state: 'PROGRESSING', message: '0 of 1 pods updated' });
});

test('a CronJob that fails stays red during its next run, until a Job succeeds', async () => {
  const template = { spec: at.podSpec({}, { restartPolicy: 'Never' }) };
  const cronJob = await at.kube.post<KubeObject>(at.path('CronJob'), {
    metadata: { name: 'nightly' },
    spec: { schedule: '@daily', jobTemplate: { spec: { template } } },
  });
  const day = (number: number) => `2026-01-0${number}T00:00:00Z`;
  const setStatus = (status: object) => at.kube.patch(`${at.path('CronJob', 'nightly')}/status`, { status });
  for (const name of ['nightly-1', 'nightly-2'])
    await at.kube.post(at.path('Job'), { metadata: { name, ...ownedBy(cronJob) }, spec: { template } });
  const conditions = ['FailureTarget', 'Failed'].map((type) => ({ type, status: 'True', lastTransitionTime: day(2) }));
  await at.kube.patch(`${at.path('Job', 'nightly-1')}/status`, { status: { startTime: day(2), conditions } });

  await setStatus({ lastSuccessfulTime: day(1), lastScheduleTime: day(3), active: [{ name: 'nightly-2' }] });
  expect(await at.health('CronJob', 'nightly')).toEqual({
    state: 'DEGRADED',
    message: 'its last Job that ended did not succeed',
  });
  await setStatus({ lastSuccessfulTime: day(4), lastScheduleTime: day(5) });
  expect(await at.health('CronJob', 'nightly')).toEqual({ state: 'HEALTHY', message: null });
});

test('a claim that waits for its first pod is healthy, by its class or else by its Event', async () => {
  await at.kube.post('/apis/storage.k8s.io/v1/storageclasses', {
    metadata: { name: 'late' },
    provisioner: 'example.com/none',
    volumeBindingMode: 'WaitForFirstConsumer',
  });
  const claim = (name: string) =>
    at.create('PersistentVolumeClaim', name, {
      storageClassName: name,
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '1Gi' } },
    });
  await Promise.all([claim('late'), claim('absent')]);
  const waiting = { state: 'HEALTHY', message: 'it waits for its first pod' };
  expect([await at.health('pvc', 'late'), (await at.health('pvc', 'absent'))?.state]).toEqual([waiting, 'PROGRESSING']);

  const scoped = new Workloads(at.kube, await gateway.key({ role: 'VIEWER', namespaces: ['default'] }), 'default');
  const involvedObject = { kind: 'PersistentVolumeClaim', namespace: 'default', name: 'late' };
  await at.kube.post('/api/v1/namespaces/default/events', {
    metadata: { name: 'late' },
    involvedObject,
    reason: 'WaitForFirstConsumer',
  });
  expect(await scoped.health('pvc', 'late')).toEqual(waiting);
  await at.kube.patch(at.path('PersistentVolumeClaim', 'late'), {
    metadata: { annotations: { 'volume.kubernetes.io/selected-node': 'one' } },
  });
  await expect.poll(async () => (await at.health('pvc', 'late'))?.state).toBe('PROGRESSING');
});
