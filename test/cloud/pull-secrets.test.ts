import { afterAll, beforeAll, expect, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { startMoto } from '../../lab/moto.ts';
import { providerMirror } from '../../lab/providers.ts';
import { cloudSettings, createCredential } from '../harness/clouds.ts';
import { TestGateway } from '../harness/gateway.ts';
import { connectRegistry, ensure, loginsIn, TestPolicy } from '../harness/pull-secrets.ts';
import { settled, startRun } from '../harness/runs.ts';

const ECR = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
const KEY = { accessKeyId: 'AKIAIOSFODNN7EXAMPLE', secretAccessKey: 'the-secret-key' };
const LOGIN = 'AWS:123456789012-auth-token';

let moto: Awaited<ReturnType<typeof startMoto>>;
let cluster: ControlPlane;
let kube: Kube;
let gateway: TestGateway;

beforeAll(async () => {
  moto = await startMoto();
  cluster = await startControlPlane({ controllers: false });
  kube = new Kube(cluster);
  const { url } = moto;
  gateway = await new TestGateway({
    ...cloudSettings({
      aws: url,
      googleToken: url,
      artifactRegistry: url,
      digitalOceanApi: url,
      digitalOceanOauth: url,
    }),
    FAIRLEAD_PROVIDER_MIRROR: await providerMirror(['aws'], console.error),
  }).start();
  await gateway.register('lab', kubeconfigFor(cluster));
}, 900_000);
afterAll(async () => {
  await gateway?.stop();
  await Promise.all([moto?.stop(), cluster?.stop()]);
});

test("an ECR token reaches the Secrets, and is fetched again when the credential's user gives way to a role", async () => {
  const namespace = await kube.createNamespace('ecr');
  const credential = await createCredential(gateway.admin, { aws: KEY });
  const registries = [await connectRegistry(gateway.admin, { url: ECR, credential })];
  const policy = await new TestPolicy(gateway.admin).set({ registries, namespaces: [namespace] });
  const [name] = await ensure(gateway.admin, namespace, registries);
  await policy.until('READY', [namespace]);
  for (const each of ['pull', name]) expect(await loginsIn(kube, namespace, each)).toEqual({ [ECR]: LOGIN });

  const hoursLeft = async () =>
    Math.round((Date.parse((await policy.read())?.validUntil ?? '') - Date.now()) / 3600_000);
  expect(await hoursLeft()).toBe(12);
  const secret = { aws: { ...KEY, roleArn: 'arn:aws:iam::123456789012:role/puller' } };
  await gateway.admin.mutate('credentialUpdate', { credential, secret });
  await expect.poll(hoursLeft).toBe(1);
});

test('a registry that is destroyed leaves its policies, and its ensured Secrets go', async () => {
  const run = async (mutation: string, input: object) =>
    (await settled(gateway.admin, await startRun(gateway.admin, mutation, input))).status;
  const namespace = await kube.createNamespace('destroyed');
  const credential = await createCredential(gateway.admin, { aws: KEY });
  const spec = { ecr: { region: 'eu-west-1' } };
  expect(await run('infraProvision', { name: 'images', credential, spec })).toBe('SUCCEEDED');
  const other = await connectRegistry(gateway.admin);
  const policy = await new TestPolicy(gateway.admin).set({ registries: ['images', other], namespaces: [namespace] });
  const [name] = await ensure(gateway.admin, namespace, ['images']);
  await policy.until('READY', [namespace]);
  expect(Object.values((await loginsIn(kube, namespace)) ?? {})).toEqual([LOGIN, 'robot:first']);

  expect(await run('infraDestroy', { infra: 'images' })).toBe('SUCCEEDED');
  await expect.poll(policy.read).toMatchObject({ state: 'READY', sources: [{ name: other }], validUntil: null });
  expect(await loginsIn(kube, namespace)).toEqual({ 'r.example': 'robot:first' });
  await expect.poll(() => loginsIn(kube, namespace, name)).toBeUndefined();
});
