import { expect, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { useGateway } from '../harness/fixture.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube, cluster } = useGateway();

const newNamespace = async () => new Workloads(kube, gateway.admin, await kube.createNamespace('problems'));
const UNSCHEDULABLE = expect.stringMatching(/^UNSCHEDULABLE: no node can take the pod: /);
const QUOTA =
  'QUOTA_EXCEEDED: its pods are refused: exceeded quota: q, requested: pods=1, used: pods=0, limited: pods=0';

async function withoutRoom(): Promise<Workloads> {
  const at = await newNamespace();
  await at.create('ResourceQuota', 'q', { hard: { pods: '0' } });
  await expect.poll(() => kube.get(at.path('ResourceQuota', 'q'))).toHaveProperty('status.used');
  return at;
}

test.for(['Deployment', 'ReplicaSet', 'StatefulSet', 'Job'] as const)(
  'a %s tells of a quota until it has been lifted',
  async (kind) => {
    const at = await withoutRoom();
    await at.run(kind, 'app');
    await expect.poll(() => at.problems(kind, 'app')).toEqual([QUOTA]);
    await kube.delete(at.path('ResourceQuota', 'q'));
    await expect.poll(() => at.problems(kind, 'app')).toEqual([UNSCHEDULABLE]);
  },
);

test('Pod Security is named with what it forbids', async () => {
  const at = await newNamespace();
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  await kube.patch(`/api/v1/namespaces/${at.namespace}`, { metadata: { labels } });
  const trial = { metadata: { name: 'trial' }, spec: at.podSpec({}, { hostPID: true }) };
  await expect.poll(() => kube.post(`${at.path('Pod')}?dryRun=All`, trial).catch(String)).toMatch(/PodSecurity/);
  await at.run('Deployment', 'app', trial.spec);
  const problem = /^POD_SECURITY: its pods are refused: violates PodSecurity "baseline:latest": .*hostPID=true/;
  await expect.poll(() => at.problems('Deployment', 'app')).toEqual([expect.stringMatching(problem)]);
});

test("a CronJob has its newest Job's problems, such as a missing service account", async () => {
  const at = await newNamespace();
  const template = { spec: at.podSpec({}, { restartPolicy: 'Never', serviceAccountName: 'robot' }) };
  await at.create('CronJob', 'app', { schedule: '@yearly', jobTemplate: { spec: { template } } });
  expect(await at.problems('CronJob', 'app')).toEqual([]);
  await at.act('cronJobTrigger', { name: 'app' });
  const problem = /^MISSING_SERVICE_ACCOUNT: .*serviceaccount "robot" not found$/;
  await expect.poll(() => at.problems('CronJob', 'app')).toEqual([expect.stringMatching(problem)]);
});

test('a rollout past its deadline gives the cause first, once for all its pods', async () => {
  const at = await newNamespace();
  await at.run('Deployment', 'app', at.podSpec(), { replicas: 3, progressDeadlineSeconds: 1 });
  // Until all are made, each new pod is progress, which takes back a deadline that has passed.
  await expect.poll(() => kube.get(at.path('Deployment', 'app'))).toHaveProperty('status.updatedReplicas', 3);
  const deadline = 'DEADLINE_EXCEEDED: the rollout made no progress for 1 s';
  await expect.poll(() => at.problems('Deployment', 'app')).toEqual([UNSCHEDULABLE, deadline]);
  expect(await at.health('Deployment', 'app')).toMatchObject({ state: 'DEGRADED' });
});

test('a Job past its deadline says so', async () => {
  const at = await newNamespace();
  await at.run('Job', 'app', at.podSpec(), { activeDeadlineSeconds: 1 });
  await expect
    .poll(() => at.problems('Job', 'app'))
    .toEqual(['DEADLINE_EXCEEDED: the Job ran past its deadline of 1 s']);
  expect(await at.health('Job', 'app')).toMatchObject({ state: 'DEGRADED' });
});

test('credentials that may not read Events still get what the status says', async () => {
  const at = await withoutRoom();
  const rule = { verbs: ['list', 'watch'], apiGroups: ['', 'apps'], resources: ['pods', 'replicasets', 'deployments'] };
  await gateway.register('blind', kubeconfigFor({ ...cluster, token: await kube.tokenFor(at.namespace, [rule]) }));
  await at.run('Deployment', 'app');
  await expect.poll(() => at.problems('Deployment', 'app', 'blind')).toEqual([QUOTA]);
  await kube.delete(at.path('ResourceQuota', 'q'));
  await expect.poll(() => at.problems('Deployment', 'app', 'blind')).toEqual([UNSCHEDULABLE]);
});

test('a warm query for problems sends no request', async () => {
  const at = await newNamespace();
  await at.run('StatefulSet', 'app');
  await expect.poll(() => at.problems('StatefulSet', 'app')).toEqual([UNSCHEDULABLE]);
  const before = await gateway.metric('fairlead_cluster_requests_total');
  for (let count = 0; count < 100; count++) await at.problems('StatefulSet', 'app');
  // Watches are renewed meanwhile.
  expect((await gateway.metric('fairlead_cluster_requests_total')) - before).toBeLessThan(50);
});
