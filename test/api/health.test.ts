import { afterAll, beforeAll, expect, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube } from '../../lab/kube.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { TestGateway } from '../harness/gateway.ts';
import { kubectl } from '../harness/kubectl.ts';
import { mirrorBarrier } from '../harness/mirror-barrier.ts';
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
