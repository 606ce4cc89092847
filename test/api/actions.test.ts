import type { V1Job } from '@kubernetes/client-node';
import { describe, expect, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { useGateway } from '../harness/fixture.ts';
import { kubectl } from '../harness/kubectl.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube, cluster } = useGateway();

const newNamespace = async () => new Workloads(kube, gateway.admin, await kube.createNamespace('actions'));

describe('workloadScale', () => {
  test.for(['Deployment', 'StatefulSet', 'ReplicaSet'] as const)('scales a %s up and to zero', async (kind) => {
    const at = await newNamespace();
    await at.run(kind, 'app');
    for (const replicas of [3, 0]) {
      const result = await at.act('workloadScale', { kind, name: 'app', replicas });
      expect(result).toEqual({ workload: { name: 'app', json: replicas } });
    }
  });

  test('scales a custom resource at the path that its CRD names', async () => {
    const at = await newNamespace();
    const { group, path, create } = await installKind(kube, 'Herd', { fields: { size: 'integer' } });
    await create({ namespace: at.namespace, name: 'app' }, { size: 1 });
    const scale = () => at.act('workloadScale', { kind: `herds.${group}`, name: 'app', replicas: 4 });
    expect(await scale()).toBe('INVALID_INPUT: kind: herds cannot be scaled: they have no scale subresource');

    const value = { scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } };
    const definition = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/herds.${group}`;
    await kube.patch(definition, [{ op: 'add', path: '/spec/versions/0/subresources', value }], 'json');
    await expect.poll(scale).toMatchObject({ workload: { name: 'app' } });
    expect(await kube.get(`${path(at.namespace)}/app`)).toMatchObject({ spec: { size: 4 } });
  });

  test.for([
    [{ replicas: -1 }, /^INVALID_INPUT: replicas: cannot be negative/],
    [{ name: 'other' }, /^NOT_FOUND: .*"other" not found/],
    [{ kind: 'ds' }, /^INVALID_INPUT: kind: daemonsets cannot be scaled/],
    [{ kind: 'Node' }, /^INVALID_INPUT: kind: nodes are in no namespace/],
  ] as const)('refuses %j, and says why', async ([change, failure]) => {
    const at = await newNamespace();
    await at.run('DaemonSet', 'app');
    expect(await at.act('workloadScale', { kind: 'deploy', name: 'app', replicas: 1, ...change })).toMatch(failure);
  });
});

describe('workloadRestart', () => {
  test.for(['Deployment', 'StatefulSet', 'DaemonSet'] as const)('rolls a %s each time', async (kind) => {
    const at = await newNamespace();
    await at.run(kind, 'app');
    const json = { 'kubectl.kubernetes.io/restartedAt': expect.stringMatching(/^\d{4}-.*Z$/) };
    for (const generation of [2, 3]) {
      expect(await at.act('workloadRestart', { kind, name: 'app' })).toEqual({ workload: { name: 'app', json } });
      expect(await kube.get(at.path(kind, 'app'))).toMatchObject({ metadata: { generation } });
    }
  });

  test('refuses a paused Deployment, and a kind that does not roll', async () => {
    const at = await newNamespace();
    await at.run('Deployment', 'app', at.podSpec(), { paused: true });
    expect(await at.act('workloadRestart', { kind: 'deploy', name: 'app' })).toMatch(/^CONFLICT: .* is paused/);
    expect(await at.act('workloadRestart', { kind: 'job', name: 'app' })).toMatch(/^INVALID_INPUT: kind: jobs cannot/);
  });
});

describe('cronJobTrigger', () => {
  async function withCronJob(name: string): Promise<Workloads> {
    const at = await newNamespace();
    const spec = { backoffLimit: 2, template: { spec: at.podSpec({}, { restartPolicy: 'Never' }) } };
    const jobTemplate = { metadata: { labels: { team: 'shop' }, annotations: { note: 'kept' } }, spec };
    await at.create('CronJob', name, { schedule: '@yearly', suspend: true, jobTemplate });
    return at;
  }

  test('makes the Job that kubectl create job --from makes', async () => {
    const at = await withCronJob('report');
    await kubectl(cluster, 'create', 'job', 'twin', '--from=cronjob/report', `--namespace=${at.namespace}`);
    const essence = ({ metadata: { labels, annotations, ownerReferences, uid = '' } = {}, spec }: V1Job) =>
      JSON.parse(JSON.stringify({ labels, annotations, ownerReferences, spec }).replaceAll(uid, 'UID'));
    const theirs = essence(await at.job('twin'));
    const input = { name: 'report', jobName: 'twin' };
    expect(await at.act('cronJobTrigger', input)).toMatch(/^CONFLICT: .*already exists/);
    await kube.delete(`${at.path('Job', 'twin')}?propagationPolicy=Background`);
    await at.act('cronJobTrigger', input);
    expect(essence(await at.job('twin'))).toEqual(theirs);
  });

  test('names each Job afresh, even for a CronJob with the longest name', async () => {
    const name = 'x'.repeat(52);
    const at = await withCronJob(name);
    const job = { name: expect.stringMatching(/^x{52}-manua\w{5}$/), owner: { kind: 'CronJob', name } };
    for (const _ of [1, 2]) expect(await at.act('cronJobTrigger', { name })).toEqual({ job });
    expect(await at.act('cronJobTrigger', { name: 'other' })).toMatch(/^NOT_FOUND/);
  });
});

describe('podExec', () => {
  test.for([
    [{}, /^CONFLICT: container "main" is not running: pod app is Pending/],
    [{ pod: 'other' }, /^NOT_FOUND/],
    [{ container: 'other' }, /^INVALID_INPUT: container: .*only main/],
    [{ command: [] }, /^INVALID_INPUT: command: must start with a program/],
    [{ command: ['echo', 'a\0b'] }, /^INVALID_INPUT: command: .*NUL/],
    [{ command: ['echo', 'x'.repeat(40_000)] }, /^INVALID_INPUT: command: .*32 KiB/],
    [{ timeoutSeconds: 0 }, /^INVALID_INPUT: timeoutSeconds: .*1 to 300/],
    [{ timeoutSeconds: 301 }, /^INVALID_INPUT: timeoutSeconds: .*1 to 300/],
  ] as const)('refuses case %#, and says why', async ([change, failure]) => {
    const at = await newNamespace();
    await at.create('Pod', 'app', at.podSpec());
    expect(await at.act('podExec', { pod: 'app', command: ['ls'], ...change })).toMatch(failure);
  });

  test("gives RBAC's refusal in the API server's words", async () => {
    const at = await newNamespace();
    await at.create('Pod', 'app', at.podSpec());
    const running = { name: 'main', image: 'none', imageID: '', ready: true, restartCount: 0, state: { running: {} } };
    await kube.patch(`${at.path('Pod', 'app')}/status`, { status: { containerStatuses: [running] } });
    const token = await kube.tokenFor(at.namespace, [{ verbs: ['get'], resources: ['pods'] }]);
    await gateway.register('reader', kubeconfigFor({ ...cluster, token }));
    const refusal = await at.act('podExec', { cluster: 'reader', pod: 'app', command: ['ls'] });
    expect(refusal).toMatch(/^FORBIDDEN: .*"pods\/exec"/);
  });
});
