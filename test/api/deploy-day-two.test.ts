import { describe, expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { actionsOf, claim, configMap, Deployer, objectOf, plain, WEB, yamlOf } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { textOf } from '../harness/runs.ts';

const { gateway, kube } = useGateway();
const newNamespace = async () => new Deployer(kube, gateway.admin, await kube.createNamespace('deploy'));

const POD = { restartPolicy: 'Never', schedulerName: 'nobody', containers: [{ name: 'main', image: 'none' }] };

async function activityIn({ namespace }: Deployer, type: string): Promise<object[]> {
  const reader = await gateway.key({ role: 'VIEWER', namespaces: [namespace] });
  const { project } = await reader.data<{ project: { activity: { nodes: { type: string; data: object }[] } } }>(
    '{ project { activity { nodes { type data } } } }',
  );
  return project.activity.nodes.filter((each) => each.type === type).map(({ data }) => data);
}

test('a bound claim grows, and each other difference is a warning', async () => {
  const [at, storageClassName] = [await newNamespace(), uniqueName('growing')];
  const classes = '/apis/storage.k8s.io/v1/storageclasses';
  await kube.post(classes, {
    metadata: { name: storageClassName },
    provisioner: 'example.com/none',
    allowVolumeExpansion: true,
  });
  const volume = {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    hostPath: { path: '/none' },
    storageClassName,
  };
  const of = (storage: string, accessModes = ['ReadWriteOnce']) => [
    plain({ ...claim(storage), spec: { accessModes, storageClassName, resources: { requests: { storage } } } }),
  ];
  const outcome = async (apps: ReturnType<typeof of>, more = {}) => {
    const { changes, warnings } = await at.succeed(apps, more);
    return [changes[0]?.action, ...warnings.map((each) => each.replace('PersistentVolumeClaim "data": ', ''))];
  };
  await at.succeed(of('1Gi'));
  expect(await outcome(of('5Gi'))).toEqual(['UNCHANGED', 'it stays at 1Gi, not 5Gi: only a bound claim can grow']);

  await kube.post('/api/v1/persistentvolumes', {
    metadata: { name: storageClassName },
    spec: { ...volume, claimRef: { namespace: at.namespace, name: 'data' } },
  });
  onTestFinished(() => kube.deleteIfPossible(`/api/v1/persistentvolumes/${storageClassName}`));
  // The controller would get to it within 15 s, and a change to the claim makes it look at once.
  await kube.patch(at.path('persistentvolumeclaims', 'data'), { spec: { volumeName: storageClassName } });
  await expect.poll(() => at.find('persistentvolumeclaims', 'data')).toHaveProperty('status.phase', 'Bound');

  expect(await outcome(of('1024Mi'))).toEqual(['UNCHANGED']);
  expect(await outcome(of('5Gi'), { name: 'other' })).toEqual([
    'UNCHANGED',
    'it stays at 1Gi, not 5Gi: it belongs to another deploy',
  ]);
  expect(await outcome(of('5Gi'), { dryRun: true })).toEqual(['CONFIGURED']);
  expect(await outcome(of('5Gi'))).toEqual(['CONFIGURED']);
  expect(await outcome(of('2Gi', ['ReadWriteMany']))).toEqual([
    'UNCHANGED',
    'it stays at 5Gi, not 2Gi: a claim cannot shrink',
    "only a claim's size is changed, so spec.accessModes stays as it is",
  ]);
});

describe("Helm's hooks", () => {
  const hook = (object: { metadata: object }, events: string, weight = 0) => {
    const annotations = { 'helm.sh/hook': events, 'helm.sh/hook-weight': `${weight}` };
    return { ...object, metadata: { ...object.metadata, annotations } };
  };
  const job = (name: string) =>
    objectOf('batch/v1 Job', name, {
      spec: { template: { metadata: { labels: { 'fairlead.dev/app': name } }, spec: POD } },
    });

  test('for tests, deletion and rollback are skipped with a warning', async () => {
    const at = await newNamespace();
    const hooks = [
      hook(job('clean-up'), 'pre-delete'),
      hook(objectOf('v1 Pod', 'check', { spec: POD }), 'test'),
      hook(configMap('undo'), 'pre-rollback, post-rollback'),
    ];
    const run = await at.succeed([plain(...hooks, configMap('app'))]);
    expect([actionsOf(run), await at.names('jobs'), await at.names('pods')]).toEqual([
      ['CREATED ConfigMap/app'],
      [],
      [],
    ]);
    expect(run.warnings).toEqual([
      'Job "clean-up": skipped, since it is a Helm hook for pre-delete',
      'Pod "check": skipped, since it is a Helm hook for test',
      'ConfigMap "undo": skipped, since it is a Helm hook for pre-rollback, post-rollback',
    ]);
  });

  test('for install and upgrade go by phase and weight, and their Jobs are waited for', async () => {
    const at = await newNamespace();
    const both = 'pre-install,pre-upgrade';
    const apps = [
      plain(
        hook(job('migrate'), 'post-install,pre-upgrade', 1),
        configMap('app'),
        hook(job('seed'), 'pre-install', 5),
        hook(configMap('b'), both, -1),
        hook(configMap('a'), 'pre-install', 10),
        hook(job('check'), 'pre-upgrade,post-upgrade', 2),
      ),
    ];
    const install = await at.start(apps);
    await at.job('seed', install);
    expect(await at.names('configmaps')).toEqual(['b']);
    for (const name of ['seed', 'migrate']) await at.report(name, { phase: 'Succeeded' });
    const order = async (run: string) => (await at.ended(run)).changes.map(({ name }) => name);
    expect(await order(install)).toEqual(['b', 'seed', 'a', 'app', 'migrate']);

    const upgrade = await at.start(apps, { prune: true });
    for (const name of ['migrate', 'check', 'check']) await at.report(name, { phase: 'Succeeded' });
    expect([await order(upgrade), await at.names('configmaps')]).toEqual([
      ['b', 'migrate', 'check', 'app', 'check'],
      ['a', 'app', 'b'],
    ]);
    expect((await at.ended(upgrade)).warnings).toContain(
      'Job "seed": skipped, since it is a Helm hook for pre-install, and this is an upgrade',
    );
  });

  test('for install are skipped when the first deploy finds the chart installed', async () => {
    const at = await newNamespace();
    await at.succeed([WEB]);
    await kube.patch(at.path('deployments', 'web'), { metadata: { labels: null } });
    const run = await at.succeed([plain(await at.deployment('web'), hook(job('seed'), 'post-install'))], {
      name: 'adopted',
    });
    expect(actionsOf(run)).toEqual(['CONFIGURED Deployment/web']);
  });
});

test("a JOB's Job may have generateName, and runs in each deploy", async () => {
  const at = await newNamespace();
  const main = yamlOf({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { generateName: 'migrate-' },
    spec: { template: { spec: POD } },
  });
  for (const action of ['CREATED', 'RECREATED']) {
    const id = await at.start([{ name: 'migrate', type: 'JOB', main }]);
    await at.report('migrate', { phase: 'Succeeded' });
    expect(actionsOf(await at.ended(id))).toEqual([expect.stringMatching(`^${action} Job/migrate-\\w{5}$`)]);
  }
  expect(await at.refusal([{ name: 'untyped', main }])).toContain('give it an app of the type JOB, or a name');
});

test('a prune never deletes a Node', async () => {
  const [at, name] = [await newNamespace(), uniqueName('cordoned')];
  onTestFinished(() => kube.deleteIfPossible(`/api/v1/nodes/${name}`));
  await at.succeed([plain(objectOf('v1 Node', name, { spec: { unschedulable: true } }), configMap('a'))]);
  expect(actionsOf(await at.succeed([], { prune: true }))).toEqual(['DELETED ConfigMap/a']);
  expect(await kube.get(`/api/v1/nodes/${name}`)).toMatchObject({ spec: { unschedulable: true } });
});

test('a rollback needs its env groups, and takes dryRun and prune', async () => {
  const at = await newNamespace();
  const group = { cluster: 'lab', namespace: at.namespace, name: 'g' };
  await gateway.admin.mutate('envGroupSet', group);
  const { id } = await at.succeed([{ ...WEB, envGroups: ['g'] }]);
  await at.succeed([WEB, plain(configMap('later'))]);
  await gateway.admin.mutate('envGroupDelete', group);
  expect(await at.rollBack(id)).toMatchObject({
    status: 'FAILED',
    changes: [],
    error: expect.stringContaining('there is no env group "g"'),
  });

  await gateway.admin.mutate('envGroupSet', group);
  const actions = ['CONFIGURED Deployment/web', 'UNCHANGED Service/web', 'DELETED ConfigMap/later'];
  expect(actionsOf(await at.rollBack(id, { dryRun: true, prune: true }))).toEqual(actions);
  expect(await at.names('configmaps')).toEqual(['g', 'later']);
  expect(actionsOf(await at.rollBack(id, { prune: true }))).toEqual(actions);
});

test("the API server's warnings are the run's, once each", async () => {
  const at = await newNamespace();
  await kube.patch(`/api/v1/namespaces/${at.namespace}`, {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } },
  });
  const main = yamlOf(
    objectOf('apps/v1 Deployment', 'web', { spec: { replicas: 0, template: { spec: { hostPID: true } } } }),
  );
  const warning = 'Deployment "web": would violate PodSecurity "baseline:latest": host namespaces (hostPID=true)';
  // The admission plugin reads namespaces from a cache.
  await expect.poll(async () => (await at.succeed([{ ...WEB, main }], { dryRun: true })).warnings).toEqual([warning]);
  const run = await at.succeed([{ ...WEB, main }]);
  expect([run.warnings, textOf(run).match(/^Warning: .*/gm)]).toEqual([[warning], [`Warning: ${warning}`]]);
});

test('a dry run is marked in the activity, a failure has its message, and runs are filtered by dryRun and cluster', async () => {
  const at = await newNamespace();
  const [dry, real] = [await at.succeed([WEB], { dryRun: true }), await at.succeed([WEB])];
  const failed = await at.deploy([{ ...WEB, envGroups: ['absent'] }]);
  expect(await activityIn(at, 'run.succeeded')).toMatchObject([
    { run: real.id, dryRun: false },
    { run: dry.id, dryRun: true },
  ]);
  expect(await activityIn(at, 'run.failed')).toMatchObject([{ error: 'NOT_FOUND', message: failed.error }]);

  const found = async (filter: object) => {
    const query = 'query ($filter: RunFilter) { project { runs(filter: $filter) { nodes { id } } } }';
    const { project } = await gateway.admin.data<{ project: { runs: { nodes: { id: string }[] } } }>(query, {
      filter: { namespace: at.namespace, ...filter },
    });
    return project.runs.nodes.map(({ id }) => id);
  };
  expect(await found({ dryRun: true })).toEqual([dry.id]);
  expect(await found({ dryRun: false, cluster: 'lab' })).toEqual([failed.id, real.id]);
  expect(await found({ cluster: 'another' })).toEqual([]);
});

test("a namespace's deletion is in its own activity", async () => {
  const at = await newNamespace();
  await gateway.admin.mutate('resourceDelete', { cluster: 'lab', kind: 'ns', name: at.namespace });
  expect(await activityIn(at, 'resource.deleted')).toMatchObject([{ kind: 'Namespace', name: at.namespace }]);
});
