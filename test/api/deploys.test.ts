import type { V1Secret, V1Service } from '@kubernetes/client-node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import {
  actionsOf,
  claim,
  configMap,
  Deployer,
  idle,
  objectOf,
  plain,
  READY,
  secret,
  WEB,
  yamlOf,
} from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { kubectl } from '../harness/kubectl.ts';
import { runMutation, textOf } from '../harness/runs.ts';

const { gateway, kube, cluster } = useGateway();
const newNamespace = async () => new Deployer(kube, gateway.admin, await kube.createNamespace('deploy'));

const SECRET = 'correct-horse-battery';
const act = (name: string, input: string, at: Deployer) =>
  gateway.admin.data(
    `mutation { ${name}(input: {cluster: "lab", namespace: "${at.namespace}", ${input}}) { __typename } }`,
  );

describe('a SERVICE', () => {
  test('needs only an image and a port, makes its namespace, and succeeds once it has rolled out', async () => {
    const at = new Deployer(kube, gateway.admin, uniqueName('fresh'));
    const id = await at.start([{ name: 'web', type: 'SERVICE', image: 'web:1', port: 8080 }]);
    const pod = await at.newPod('web');
    expect(await gateway.admin.data(`{ run(id: "${id}") { status } }`)).toEqual({ run: { status: 'RUNNING' } });
    await at.report('web', READY);
    const run = await at.ended(id);
    expect(actionsOf(run)).toEqual([
      `CREATED Namespace/${at.namespace}`,
      'CREATED Deployment/web',
      'CREATED Service/web',
    ]);
    expect([run.status, run.log.at(-1)?.text]).toEqual(['SUCCEEDED', 'Deployment "web": rolled out']);
    const service = await at.find<V1Service>('services', 'web');
    expect(service?.spec?.ports).toEqual([{ port: 8080, targetPort: 8080, protocol: 'TCP' }]);
    expect(pod.metadata?.labels).toMatchObject(service?.spec?.selector ?? { none: '' });
  });

  test('gets pods that a restricted namespace admits', async () => {
    const at = await newNamespace();
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    await kube.patch(`/api/v1/namespaces/${at.namespace}`, { metadata: { labels } });
    const id = await at.start([{ name: 'worker', type: 'SERVICE', image: 'worker:1' }]);
    await at.report('worker', READY);
    expect(actionsOf(await at.ended(id))).toEqual(['CREATED Deployment/worker']);
  });

  test('is unchanged by the same deploy, and rolls for a restart or a changed env group only', async () => {
    const at = await newNamespace();
    const apps = [{ ...WEB, envGroups: ['shared'] }];
    expect((await at.deploy(apps)).error).toContain('there is no env group "shared"');
    await act('envGroupSet', `name: "shared", secrets: {KEY: "${SECRET}"}`, at);
    await at.succeed(apps);
    const ip = (await at.find<V1Service>('services', 'web'))?.spec?.clusterIP;
    const again = async (more = {}) => (await at.succeed(apps, more)).changes.map(({ action }) => action).join(' ');
    expect(await again()).toBe('UNCHANGED UNCHANGED');
    expect(await again({ restart: true })).toBe('CONFIGURED UNCHANGED');
    expect(await again()).toBe('UNCHANGED UNCHANGED');
    await act('envGroupSet', 'name: "shared", secrets: {KEY: "another"}', at);
    expect(await again()).toBe('CONFIGURED UNCHANGED');
    expect(await at.names('replicasets')).toHaveLength(3);
    await at.succeed([{ ...WEB, port: 9090 }]);
    expect((await at.find<V1Service>('services', 'web'))?.spec).toMatchObject({
      clusterIP: ip,
      ports: [{ port: 9090 }],
    });
  });

  test("has its autoscaler pointed at it, and keeps the autoscaler's count until it is pruned", async () => {
    const at = await newNamespace();
    const post = yamlOf(objectOf('autoscaling/v2 HorizontalPodAutoscaler', 'scaler', { spec: { maxReplicas: 5 } }));
    await at.succeed([{ ...WEB, post }]);
    expect(await at.find('horizontalpodautoscalers', 'scaler')).toMatchObject({
      spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } },
    });
    await kube.patch(`${at.path('deployments', 'web')}/scale`, { spec: { replicas: 2 } });
    for (const _ of [1, 2]) await at.report('web', READY);
    for (const app of [{ ...WEB, post }, WEB]) {
      await at.succeed([app]);
      expect((await at.deployment('web')).spec?.replicas).toBe(2);
    }
    await at.succeed([WEB], { prune: true });
    expect([(await at.deployment('web')).spec?.replicas, await at.names('horizontalpodautoscalers')]).toEqual([0, []]);
  });

  test('gets the pull secret of the registry that holds its image, and of no other', async () => {
    const at = await newNamespace();
    for (const team of ['ours', 'theirs']) {
      const input = `name: "${team}", url: "127.0.0.1:1/${team}", username: "${team}", password: "${SECRET}"`;
      await gateway.admin.data(`mutation { registryConnect(input: {${input}}) { __typename } }`);
    }
    await at.succeed([{ ...WEB, image: '127.0.0.1:1/ours/web:1' }]);
    const [name = '', ...others] = await at.names('secrets');
    expect([(await at.deployment('web')).spec?.template.spec?.imagePullSecrets, others]).toEqual([[{ name }], []]);
    expect(atob((await at.find<V1Secret>('secrets', name))?.data?.['.dockerconfigjson'] ?? '')).toContain('1/ours');
  });
});

describe('applying', () => {
  test("leaves a volume claim alone, adopts what is nobody's, and refuses another deploy's", async () => {
    const at = await newNamespace();
    await kube.post(at.path('configmaps'), configMap('old', { theirs: 'kept' }));
    await at.succeed([plain(claim('1Gi'), configMap('old', { ours: '1' }))]);
    expect((await at.find('configmaps', 'old'))?.data).toEqual({ theirs: 'kept', ours: '1' });
    expect(actionsOf(await at.succeed([plain(claim('2Gi'))], { name: 'other' }))).toEqual([
      'UNCHANGED PersistentVolumeClaim/data',
    ]);
    expect(await at.find('persistentvolumeclaims', 'data')).toMatchObject({
      spec: { resources: { requests: { storage: '1Gi' } } },
    });
    const run = await at.deploy([plain(configMap('new'), configMap('old'))], { name: 'other' });
    expect(run.problems).toMatchObject([
      { code: 'CONFLICT', message: expect.stringContaining(`"${at.namespace}/shop"`) },
    ]);
    expect(await at.names('configmaps')).toEqual(['old']);
  });

  test('gives an object to only one of the deploys that race for it', async () => {
    const at = await newNamespace();
    const names = ['a', 'b', 'c', 'd'];
    const runs = await Promise.all(names.map((name) => at.deploy([plain(configMap('prize', { name }))], { name })));
    const winners = names.filter((_, index) => runs[index]?.status === 'SUCCEEDED');
    expect([(await at.find('configmaps', 'prize'))?.data]).toEqual(winners.map((name) => ({ name })));
  });

  test('as a dry run gives each diff, with Secret values masked, and writes nothing', async () => {
    const at = await newNamespace();
    await at.succeed([
      plain(
        secret({ same: SECRET, changed: `old ${SECRET}`, gone: SECRET }),
        configMap('a', { n: '1' }),
        configMap('b'),
      ),
    ]);
    const versions = async () => (await kubectl(cluster, 'get', 'secrets', '-n', at.namespace, '-o', 'yaml')).output;
    const before = await versions();
    const apps = [plain(secret({ same: SECRET, changed: `new ${SECRET}` }), configMap('a', { n: '2' })), WEB];
    const run = await at.succeed(apps, { dryRun: true, prune: true });
    const actions = [
      'CONFIGURED Secret/keys',
      'CONFIGURED ConfigMap/a',
      'CREATED Deployment/web',
      'CREATED Service/web',
      'DELETED ConfigMap/b',
    ];
    expect(actionsOf(run)).toEqual(actions);
    expect(run.changes.slice(0, 2).map(({ diff }) => diff?.split('\n').filter((line) => /^[-+] /.test(line)))).toEqual([
      ['-  changed: "***"', '-  gone: "***"', '+  changed: "*** (changed)"'],
      ['-  "n": "1"', '+  "n": "2"'],
    ]);
    expect([await versions(), await at.names('configmaps'), await at.names('services')]).toEqual([
      before,
      ['a', 'b'],
      [],
    ]);
    expect(actionsOf(await at.succeed(apps, { prune: true }))).toEqual(actions);
    expect(Object.keys((await at.find<V1Secret>('secrets', 'keys'))?.data ?? {})).toEqual(['changed', 'same']);
  });

  test('quotes no Secret value, even where the cluster does', async () => {
    const at = await newNamespace();
    const name = uniqueName('policy');
    const admission = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic';
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['secrets'] }];
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': at.namespace } };
    const validations = [{ expression: "!('told' in object.data)", messageExpression: 'string(object.data.told)' }];
    const spec = { matchConstraints: { resourceRules, namespaceSelector }, validations };
    await kube.post(`${admission}ies`, { metadata: { name }, spec });
    await kube.post(`${admission}ybindings`, {
      metadata: { name },
      spec: { policyName: name, validationActions: ['Deny'] },
    });
    onTestFinished(() => kube.deleteIfPossible(`${admission}ies/${name}`));
    const told = secret({ told: SECRET });
    await expect.poll(() => kube.post(`${at.path('secrets')}?dryRun=All`, told).catch(String)).toContain(btoa(SECRET));

    const runs = [];
    for (const each of [
      told,
      secret({ a: SECRET }, { type: 'kubernetes.io/tls' }),
      secret({}, { immutable: SECRET }),
      secret({}, { datas: SECRET }),
    ]) {
      runs.push(await at.deploy([plain(each)]));
    }
    expect(runs.map(({ error }) => error?.replace(/.*Secret "keys": /, ''))).toEqual([
      expect.stringContaining(`ValidatingAdmissionPolicy '${name}'`),
      'data[tls.crt] is missing or invalid, data[tls.key] is missing or invalid',
      expect.stringContaining('its message is withheld'),
      '.datas: field not declared in schema',
    ]);
    const history = await gateway.admin.data('{ project { activity { nodes { data } } } }');
    expect(JSON.stringify([runs, history, gateway.logged])).not.toMatch(new RegExp(`${SECRET}|${btoa(SECRET)}`));
  });
});

test('prune removes what any earlier run applied, and neither a claim nor a copy of the labels', async () => {
  const at = await newNamespace();
  await at.succeed([plain(configMap('kept'), configMap('first'), configMap('released'), claim('1Gi'))]);
  const stuck = await at.start([plain(configMap('second')), { ...WEB, main: idle(1) }]);
  await at.newPod('web');
  await at.cancel(stuck);
  await kube.post(at.path('configmaps'), { metadata: { name: 'copy', labels: { 'fairlead.dev/deploy': 'shop' } } });
  await kube.patch(at.path('configmaps', 'released'), { metadata: { labels: null } });
  await at.succeed([plain(configMap('kept'))]);
  const run = await at.succeed([plain(configMap('kept'))], { prune: true });
  expect(actionsOf(run).filter((each) => each !== 'DELETED Service/web')).toEqual([
    'UNCHANGED ConfigMap/kept',
    'DELETED Deployment/web',
    'DELETED ConfigMap/second',
    'DELETED ConfigMap/first',
  ]);
  expect([await at.names('configmaps'), await at.names('persistentvolumeclaims')]).toEqual([
    ['copy', 'kept', 'released'],
    ['data'],
  ]);
  expect(actionsOf(await at.succeed([], { prune: true }))).toEqual(['DELETED ConfigMap/kept']);
});

test('a rollback applies what a run applied, whatever has changed since, and runs no JOB', async () => {
  const at = await newNamespace();
  const registry = 'name: "gone", url: "127.0.0.1:2", username: "a", password: "b"';
  await gateway.admin.data(`mutation { registryConnect(input: {${registry}}) { __typename } }`);
  await act('envGroupSet', 'name: "shared", variables: {N: "1"}', at);
  const migrate = {
    name: 'migrate',
    type: 'JOB',
    image: 'web:1',
    pre: yamlOf(configMap('schema', { n: '1' })),
  } as const;
  const good = await at.start([migrate, { ...WEB, image: '127.0.0.1:2/web:1', envGroups: ['shared'] }]);
  await at.report('migrate', { phase: 'Succeeded' });
  expect(textOf(await at.ended(good))).toContain('Job "migrate": succeeded');
  const [{ spec }, job] = [await at.deployment('web'), await at.job('migrate', good)];

  await act('envGroupSet', 'name: "shared", variables: {N: "2"}', at);
  await gateway.admin.data('mutation { registryRemove(input: {registry: "gone"}) { __typename } }');
  await at.succeed([{ ...WEB, image: 'web:2', env: { NEW: 'yes' } }, plain(configMap('schema', { n: '2' }))]);
  expect(actionsOf(await at.rollBack(good))).toEqual([
    'CONFIGURED ConfigMap/schema',
    'CONFIGURED Deployment/web',
    'UNCHANGED Service/web',
  ]);
  expect([(await at.deployment('web')).spec, await at.job('migrate', good)]).toEqual([spec, job]);

  const codeFor = ({ id }: { id: string }) => gateway.admin.code(runMutation('deployRollback'), { input: { to: id } });
  expect(await codeFor(await at.succeed([WEB], { dryRun: true }))).toBe('INVALID_INPUT');
  expect(await codeFor(await at.deploy([plain(configMap('Bad'))]))).toBe('CONFLICT');
});
