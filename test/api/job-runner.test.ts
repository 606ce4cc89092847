import type { V1Job, V1JobList, V1Secret, V1SecretList } from '@kubernetes/client-node';
import { expect, inject, onTestFinished, test } from 'vitest';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { createCredential } from '../harness/clouds.ts';
import { TestGateway } from '../harness/gateway.ts';
import { provisionTest, settled, startRun, untilLogged } from '../harness/runs.ts';

// No pod runs in this cluster. What a Job does once it runs is tested on the real node.
const kube = new Kube(inject('cluster'));

async function start(settings: Record<string, string> = {}) {
  const namespace = settings.FAIRLEAD_RUNNER_NAMESPACE ?? uniqueName('runners');
  const gateway = await new TestGateway({
    FAIRLEAD_RUNNER_IMAGE: 'runner.invalid/fairlead:1',
    FAIRLEAD_PUBLIC_URL: 'http://gateway.invalid/',
    FAIRLEAD_RUNNER_CLUSTER: 'lab',
    FAIRLEAD_RUNNER_NAMESPACE: namespace,
    FAIRLEAD_PATIENCE_SECONDS: '600',
    ...settings,
  }).start();
  onTestFinished(() => gateway.stop());
  await gateway.register('lab', kubeconfigFor(inject('cluster')));
  const jobs = async () => (await kube.get<V1JobList>(`/apis/batch/v1/namespaces/${namespace}/jobs`)).items;
  const secrets = async () => (await kube.get<V1SecretList>(`/api/v1/namespaces/${namespace}/secrets`)).items;
  const started = () => expect.poll(async () => (await jobs())[0]?.spec?.suspend).toBe(false);
  return { gateway, admin: gateway.admin, url: gateway.url, namespace, jobs, secrets, started };
}

const valuesOf = (secret?: V1Secret) =>
  Object.fromEntries(Object.entries(secret?.data ?? {}).map(([key, value]) => [key, atob(value)]));

test('credentials are in a Secret that the Job owns, never in its spec, and both go with a cancel', async () => {
  const { admin, jobs, secrets, started } = await start({ FAIRLEAD_RUNNER_CACHE_CLAIM: 'providers' });
  const secretAccessKey = uniqueName('the-secret-access-key');
  const create = 'mutation ($input: CredentialCreateInput!) { credentialCreate(input: $input) { __typename } }';
  await admin.data(create, {
    input: { name: 'aws', secret: { aws: { accessKeyId: 'AKIAEXAMPLE', secretAccessKey } } },
  });
  const run = await startRun(admin, 'infraProvision', {
    name: 'images',
    credential: 'aws',
    spec: { ecr: { region: 'eu-west-1' } },
  });
  await started();
  const [[job], [secret]]: [V1Job[], V1Secret[]] = [await jobs(), await secrets()];
  expect(valuesOf(secret)).toMatchObject({
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    FAIRLEAD_URL: 'http://gateway.invalid',
  });
  expect(secret?.metadata?.ownerReferences).toMatchObject([{ uid: job?.metadata?.uid }]);
  expect(JSON.stringify(job)).not.toMatch(new RegExp(`${secretAccessKey}|flk_`));
  expect(job?.spec?.template.spec?.containers[0]?.resources?.requests).toMatchObject({ 'ephemeral-storage': '4Gi' });
  expect(job?.spec?.template.spec?.volumes).toContainEqual({
    name: 'cache',
    persistentVolumeClaim: { claimName: 'providers' },
  });

  await startRun(admin, 'runCancel', { run });
  expect((await settled(admin, run)).status).toBe('CANCELLED');
  expect([await jobs(), await secrets()]).toEqual([[], []]);

  const rotated = { aws: { accessKeyId: 'AKIAEXAMPLE', secretAccessKey: 'rotated' } };
  await admin.mutate('credentialUpdate', { credential: 'aws', secret: rotated });
  await startRun(admin, 'infraDestroy', { infra: 'images', requireApproval: true });
  await started();
  expect(valuesOf((await secrets())[0])).toMatchObject({ AWS_SECRET_ACCESS_KEY: 'rotated' });
});

test("an update's credential cannot be deleted while its run lasts, and a cancel keeps neither it nor `runOn`", async () => {
  const { admin } = await start();
  const newCredential = () =>
    createCredential(admin, { aws: { accessKeyId: 'AKIAEXAMPLE', secretAccessKey: 'secret' } });
  const [first, credential] = [await newCredential(), await newCredential()];
  await startRun(admin, 'infraProvision', {
    name: 'images',
    credential: first,
    spec: { ecr: { region: 'eu-west-1' } },
  });
  const run = await startRun(admin, 'infraUpdate', { infra: 'images', credential, runOn: 'lab' });
  expect(await admin.failure('credentialDelete', { credential })).toBe(
    `CONFLICT: the credential is in use by run ${run}`,
  );
  await startRun(admin, 'runCancel', { run });
  expect(await admin.failure('credentialDelete', { credential })).toBe('OK');
  expect(await admin.data('{ infra(id: "images") { runOn { name } } }')).toEqual({ infra: { runOn: null } });
});

test('`unsetRunOn` brings later runs back to where the operator chose', async () => {
  const { admin } = await start({ FAIRLEAD_RUNNER_CLUSTER: '' });
  const { name, run } = await provisionTest(admin, {}, { runOn: 'lab' });
  await startRun(admin, 'runCancel', { run });
  const runOn = () => admin.data(`{ infra(id: "${name}") { runOn { name } } }`);
  expect(await runOn()).toEqual({ infra: { runOn: { name: 'lab' } } });
  expect(await admin.failure('infraUpdate', { infra: name, runOn: 'lab', unsetRunOn: true })).toMatch(/^INVALID_INPUT/);
  const local = await settled(admin, await startRun(admin, 'infraUpdate', { infra: name, unsetRunOn: true }));
  expect([local.status, await runOn()]).toEqual(['SUCCEEDED', { infra: { runOn: null } }]);
});

test("another project's cluster never stands in for the operator's default one", async () => {
  const { admin, gateway } = await start();
  await admin.mutate('projectCreate', { name: 'partner' });
  await gateway.register('lab', kubeconfigFor(inject('cluster')), 'partner');
  await admin.mutate('clusterUpdate', { cluster: 'default/lab', name: 'renamed' });
  expect(await admin.failure('infraProvision', { name: 'trial', spec: { test: {} } })).toBe(
    'UNAVAILABLE: there is no cluster "default/lab" for the runner\'s Job',
  );
});

test('a Job whose pod may not be looked at fails its run, and takes its credentials with it', async () => {
  const { admin, namespace, jobs, secrets } = await start({ FAIRLEAD_PATIENCE_SECONDS: '0.5' });
  await kube.post('/api/v1/namespaces', { metadata: { name: namespace } });
  const rules = [
    { apiGroups: ['', 'batch'], resources: ['jobs', 'secrets'], verbs: ['get', 'create', 'patch', 'delete'] },
  ];
  const kubeconfig = kubeconfigFor({ ...inject('cluster'), token: await kube.tokenFor(namespace, rules) });
  await admin.mutate('clusterUpdate', { cluster: 'lab', kubeconfig });
  expect((await settled(admin, (await provisionTest(admin)).run)).error).toMatch(/its Job cannot be looked at/);
  expect([await jobs(), await secrets()]).toEqual([[], []]);
});

test('a Job that no node can take fails the run with that reason', async () => {
  const { admin } = await start({ FAIRLEAD_PATIENCE_SECONDS: '0.5', FAIRLEAD_RUNNER_CACHE_CLAIM: 'missing' });
  const failed = await settled(admin, (await provisionTest(admin)).run);
  expect(failed.error).toMatch(/^the runner's Job cannot start: /);
  expect(failed.problems[0]?.code).toMatch(/^(UNSCHEDULABLE|VOLUME_UNBOUND)$/);
});

test('a Job that a quota refuses fails the run with that reason', async () => {
  const namespace = await kube.createNamespace('runners');
  const quota = `/api/v1/namespaces/${namespace}/resourcequotas`;
  await kube.post(quota, { metadata: { name: 'none' }, spec: { hard: { pods: '0' } } });
  await expect.poll(() => kube.get(`${quota}/none`)).toMatchObject({ status: { used: { pods: '0' } } });
  const { admin, jobs } = await start({ FAIRLEAD_PATIENCE_SECONDS: '0.5', FAIRLEAD_RUNNER_NAMESPACE: namespace });
  const failed = await settled(admin, (await provisionTest(admin)).run);
  expect(failed).toMatchObject({
    status: 'FAILED',
    problems: [{ code: 'QUOTA_EXCEEDED' }],
    infra: { status: 'FAILED' },
  });
  expect(await jobs()).toEqual([]);
});

test('one process gets the order, a repeated report adds no line, and a Job that vanishes loses its token', async () => {
  const { admin, url, namespace, jobs, secrets, started } = await start({ FAIRLEAD_RUNNER_CACHE_CLAIM: 'missing' });
  const { run } = await provisionTest(admin);
  await started();
  const headers = { authorization: `Bearer ${valuesOf((await secrets())[0]).FAIRLEAD_TOKEN}` };
  const post = async (route: string, body: object) =>
    (await fetch(`${url}/runner/${route}`, { method: 'POST', headers, body: JSON.stringify(body) })).status;
  const self = { instance: 'one', host: 'pod', pid: 1, folder: '/work' };
  expect([
    await post('order', self),
    await post('order', self),
    await post('order', { ...self, instance: 'two' }),
  ]).toEqual([200, 200, 400]);
  const report = (from: number, ...texts: string[]) =>
    post('report', { instance: 'one', from, lines: texts.map((text) => ({ time: 0, step: 'plan', text })) });
  expect([await report(0, 'a', 'b'), await report(0, 'a', 'b'), await report(2, 'c')]).toEqual([200, 200, 200]);
  await untilLogged(admin, run, '"lab"\na\nb\nc');
  expect(await admin.code('{ viewer { name } }')).toBe('OK');
  expect((await fetch(`${url}/graphql?query={viewer{name}}`, { headers })).status).toBe(401);

  await kube.delete(`/apis/batch/v1/namespaces/${namespace}/jobs/${(await jobs())[0]?.metadata?.name}`);
  expect(await settled(admin, run)).toMatchObject({ status: 'FAILED', error: "the runner's Job was deleted" });
  expect(await report(3, 'late')).toBe(401);
});
