import { writeFileSync } from 'node:fs';
import type { V1JobList } from '@kubernetes/client-node';
import { expect, inject, onTestFinished, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { startStandInKubelet } from '../../lab/stand-in-kubelet.ts';
import { BuildNamespace, useKpack } from '../harness/builds.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { configMap, Deployer, objectOf, plain } from '../harness/deploys.ts';
import { TestGateway } from '../harness/gateway.ts';
import { AUDIENCE, StandInIssuer } from '../harness/issuer.ts';
import { runCli } from '../harness/process.ts';
import { TestPolicy } from '../harness/pull-secrets.ts';
import { read } from '../harness/queries.ts';
import { bind, EVERYTHING } from '../harness/rbac.ts';
import { provisionTest, settled, startRun } from '../harness/runs.ts';
import { Workloads } from '../harness/workloads.ts';
import { envOf, IMAGE, kube, Release } from './release.ts';

const cluster = 'in-cluster';
const secrets = { databaseUrl: 'postgres://db.invalid/db', adminToken: 'the-token', secretKey: 'the-key-that-seals' };
const SECRET = {
  DATABASE_URL: secrets.databaseUrl,
  FAIRLEAD_ADMIN_TOKEN: secrets.adminToken,
  FAIRLEAD_SECRET_KEY: secrets.secretKey,
};
const kpack = useKpack(kube);

/** A gateway on this machine with the pod's settings and its service account's token, and some workloads for it. */
async function serve(values: object) {
  const release = new Release();
  const { env, token } = await release.install(values);
  const KUBECONFIG = release.workspace.path('account');
  writeFileSync(KUBECONFIG, kubeconfigFor({ ...inject('cluster'), token, name: cluster }));
  // No pod runs here, and a Job is to wait for that.
  const gateway = await new TestGateway({ ...env, KUBECONFIG, FAIRLEAD_PATIENCE_SECONDS: '600' }).start();
  onTestFinished(() => gateway.stop());
  const { admin } = gateway;

  const namespace = await kube.createNamespace('shop');
  const shop = new Workloads(kube, admin, namespace);
  const template = { spec: shop.podSpec({}, { restartPolicy: 'Never' }) };
  await shop.run('Deployment', 'web', undefined, { replicas: 0 });
  await shop.run('Job', 'task', undefined, { parallelism: 0 });
  await shop.create('CronJob', 'nightly', { schedule: '@daily', suspend: true, jobTemplate: { spec: { template } } });
  const at = { cluster, namespace };
  const web = { ...at, kind: 'Deployment', name: 'web' };
  const changes = {
    workloadScale: { ...web, replicas: 1 },
    workloadRestart: web,
    resourceDelete: web,
    cronJobTrigger: { ...at, name: 'nightly' },
    jobStop: { ...at, name: 'task' },
    envGroupSet: { ...at, name: 'env', secrets: { A: 'b' } },
    namespaceCreate: { cluster, name: `${namespace}-new` },
    pullSecretsEnsure: at,
  };
  await kpack.connect(admin);
  return {
    release,
    gateway,
    admin,
    at,
    doctor: () => runCli({ ...env, KUBECONFIG }, ['doctor']).ended,
    /** The mutations by the code with which they ended. */
    async mutateAll() {
      const outcomes: Record<string, string[]> = {};
      for (const [name, input] of Object.entries(changes)) {
        const [code = ''] = (await admin.failure(name, input)).split(':');
        outcomes[code] = [...(outcomes[code] ?? []), name];
      }
      return outcomes;
    },
  };
}

test('its pods pass the restricted standard, behind a Service and a budget, with Jobs as their runner', async () => {
  const release = new Release();
  const { name, runners } = release;
  const extraEnv = [{ name: 'FAIRLEAD_LOG_LEVEL', value: 'warn' }];
  const placing = { imagePullSecrets: ['pull'], nodeSelector: { pool: 'a' }, tolerations: [{ operator: 'Exists' }] };
  const files = {
    extraVolumes: [{ name: 'crds', configMap: { name: 'crds' } }],
    extraVolumeMounts: [{ name: 'crds', mountPath: '/crds' }],
  };
  expect(
    await release.apply({ secrets, replicas: 3, extraEnv, ...files, podAnnotations: { a: 'b' }, ...placing }),
  ).toEqual({
    code: 0,
    output: expect.not.stringContaining('Warning'),
  });
  await expect
    .poll(() => kube.get(`/apis/policy/v1/namespaces/${name}/poddisruptionbudgets/${name}`))
    .toMatchObject({ status: { expectedPods: 3, desiredHealthy: 2 } });
  await expect.poll(async () => (await release.deployment()).status?.replicas).toBe(3);
  expect(await kube.get(`/api/v1/namespaces/${name}/services/${name}`)).toMatchObject({
    spec: { selector: (await release.deployment()).spec?.template.metadata?.labels, ports: [{ port: 80 }] },
  });
  const pod = await release.pod();
  expect(pod).toMatchObject({
    ...placing,
    imagePullSecrets: [{ name: 'pull' }],
    terminationGracePeriodSeconds: 35,
    containers: [{ image: IMAGE, lifecycle: { preStop: { sleep: { seconds: 5 } } } }],
  });
  expect([pod?.volumes?.at(-1), pod?.containers[0]?.volumeMounts?.at(-1)]).toMatchObject([
    ...files.extraVolumes,
    ...files.extraVolumeMounts,
  ]);
  expect(await envOf(name, pod?.containers[0])).toEqual({
    ...SECRET,
    FAIRLEAD_DRAIN_SECONDS: '20',
    FAIRLEAD_LOG_LEVEL: 'warn',
    FAIRLEAD_PUBLIC_URL: `http://${name}.${name}.svc:80`,
    FAIRLEAD_RUNNER_CLUSTER: cluster,
    FAIRLEAD_RUNNER_IMAGE: IMAGE,
    FAIRLEAD_RUNNER_NAMESPACE: runners,
  });
});

test('an upgrade keeps the secrets and the pods, unless it is given other secrets', async () => {
  const release = new Release();
  async function upgrade(values: object) {
    expect((await release.apply(values)).code).toBe(0);
    const { metadata, spec } = await release.deployment();
    return { generation: metadata?.generation, ...(await envOf(release.name, spec?.template.spec?.containers[0])) };
  }
  expect(await upgrade({ secrets })).toMatchObject({ generation: 1, ...SECRET });
  expect(await upgrade({ secrets })).toMatchObject({ generation: 1, ...SECRET });
  const changed = await upgrade({ secrets: { ...secrets, adminToken: 'another-token' } });
  expect(changed).toMatchObject({ ...SECRET, FAIRLEAD_ADMIN_TOKEN: 'another-token' });
  expect(changed.generation).toBeGreaterThan(1);

  const stringData = { ...SECRET, FAIRLEAD_ADMIN_TOKEN: 'my-own-token' };
  await kube.post(`/api/v1/namespaces/${release.name}/secrets`, { metadata: { name: 'mine' }, stringData });
  expect(await upgrade({ existingSecret: 'mine' })).toMatchObject(stringData);
});

test.for([
  ['set image', { secrets, image: '' }],
  ['set existingSecret, or secrets.secretKey', { secrets: { ...secrets, secretKey: '' } }],
  ['not both', { secrets, existingSecret: 'mine' }],
  ['/rbac/mode', { secrets, rbac: { mode: 'readonly' } }],
  ['replicaCount', { secrets, replicaCount: 2 }],
] as const)('values that cannot work are refused: %s', async ([message, values]) => {
  expect(await new Release().apply(values)).toEqual({ code: 1, output: expect.stringContaining(message) });
});

test('read-write is enough for actions, deploys of any kind, pull secret policies, builds and the Job runner', async () => {
  const { release, admin, at, doctor, mutateAll } = await serve({});
  expect((await doctor()).stdout).toMatch(/^ok +cluster in-cluster: .*with all the rights that the gateway uses$/m);
  expect(await mutateAll()).toEqual({ OK: expect.any(Array) });

  const widgets = await installKind(kube, 'Widget');
  const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['deletecollection'] }];
  const objects = [
    objectOf(`${widgets.apiVersion} Widget`, 'w'),
    objectOf('rbac.authorization.k8s.io/v1 Role', 'r', { rules }),
  ];
  await new Deployer(kube, admin, at.namespace).succeed([plain(...objects)], at);
  const role = await read<{ yaml: string }>(admin, { ...at, kind: 'Role', name: 'r' }, 'yaml');
  const manifest = role?.yaml.replace('configmaps', 'services');
  expect(await admin.failure('resourceApply', { cluster: at.cluster, manifest })).toBe('OK');

  const policy = await new TestPolicy(admin, cluster).set({ registries: ['images'], namespaces: [at.namespace] });
  await policy.until('READY', [at.namespace]);

  const build = await new BuildNamespace(kube, at.namespace).start(admin, at);
  await kpack.complete(build);
  expect(await settled(admin, build.id)).toMatchObject({ status: 'SUCCEEDED' });

  const { run } = await provisionTest(admin);
  const jobs = async () => (await kube.get<V1JobList>(`/apis/batch/v1/namespaces/${release.runners}/jobs`)).items;
  await expect.poll(jobs).toMatchObject([{ spec: { suspend: false }, status: { active: 1 } }]);
  await startRun(admin, 'runCancel', { run });
  expect([(await settled(admin, run)).status, await jobs()]).toEqual(['CANCELLED', []]);
});

test('read-only reads any kind and logs, and the cluster refuses it every change', async () => {
  const gadgets = await installKind(kube, 'Gadget');
  const { admin, at, doctor, mutateAll } = await serve({ rbac: { mode: 'read-only' } });
  await gadgets.create({ name: 'one', namespace: at.namespace });
  expect(await read(admin, { ...at, kind: 'Gadget', name: 'one' }, 'name')).toEqual({ name: 'one' });
  const kubelet = await startStandInKubelet(kube);
  onTestFinished(() => kubelet.stop());
  const pod = await kubelet.createPod({ namespace: at.namespace, name: 'talker' });
  await pod.container().start();
  pod.container().write('hello');
  const logs = () => read(admin, { ...at, kind: 'Pod', name: 'talker' }, '... on Pod { logs { text } }');
  await expect.poll(logs).toEqual({ logs: [{ text: 'hello' }] });
  expect((await doctor()).stdout).not.toMatch(/(queries and subscriptions|logs): it lacks/);

  expect(await mutateAll()).toEqual({ FORBIDDEN: expect.any(Array) });
  expect(await admin.failure('podExec', { ...at, pod: 'talker', command: ['true'] })).toMatch(
    /^FORBIDDEN: .*pods\/exec/,
  );
  const deployer = new Deployer(kube, admin, at.namespace);
  expect((await deployer.deploy([plain(configMap('settings'))], at)).error).toContain('cannot patch');
  expect((await settled(admin, (await provisionTest(admin)).run)).error).toContain('cannot create resource "jobs"');
});

test('with `oidc` and `rbac.impersonate`, a person changes by their own rights what the gateway may only read', async () => {
  const issuer = await new StandInIssuer().start();
  onTestFinished(() => issuer.stop());
  const oidc = { issuer: issuer.url, audiences: ['other', AUDIENCE], name: issuer.name };
  const { gateway, admin, at } = await serve({ oidc, rbac: { mode: 'read-only', impersonate: true } });
  await admin.mutate('clusterUpdate', { cluster, authorization: 'KUBERNETES' });
  await issuer.grant(admin, { user: 'developer', role: 'DEVELOPER' });
  await bind(kube, { kind: 'User', name: `${issuer.name}:developer` }, [EVERYTHING], at.namespace);

  const person = gateway.client(await issuer.token({ sub: 'developer' }));
  const web = { ...at, kind: 'Deployment', name: 'web' };
  await expect.poll(() => person.failure('workloadRestart', web)).toBe('OK');
  expect(await admin.failure('workloadRestart', web)).toMatch(/^FORBIDDEN/);
});
