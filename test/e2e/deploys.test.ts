import type { V1PodList } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { type LabRegistry, startRegistry } from '../../lab/registry.ts';
import { actionsOf, Deployer, type DeployView } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { textOf, untilLogged } from '../harness/runs.ts';
import { Workloads } from '../harness/workloads.ts';

// The tests tell one story, since pods are slow to start.
const { gateway, kube } = useGateway({ FAIRLEAD_PATIENCE_SECONDS: '5' });
const LOGIN = { username: 'robot', password: 'correct-horse-battery' };
const SERVE = 'echo "$GREETING" > /index.html; trap exit TERM; httpd -f -p 8080 -h / & wait';
let registry: LabRegistry;
let at: Deployer;
let good: DeployView;

beforeAll(async () => {
  registry = await startRegistry(inject('node').sparePorts[1], { login: LOGIN });
  await registry.push('shop/web', '1', { command: ['sh', '-c', SERVE] });

  at = new Deployer(kube, gateway.admin, 'shop');
  await gateway.admin.data(
    'mutation ($input: RegistryConnectInput!) { registryConnect(input: $input) { __typename } }',
    {
      input: { name: 'private', url: `http://${registry.host}/shop`, ...LOGIN },
    },
  );
});
afterAll(() => registry?.stop());

const image = (tag = '1') => `${registry.host}/shop/web:${tag}`;
const web = (tag?: string) =>
  ({ name: 'web', type: 'SERVICE', image: image(tag), port: 8080, env: { GREETING: 'ahoy' } }) as const;
const migrate = (script: string) => ({
  name: 'migrate',
  type: 'JOB' as const,
  image: image(),
  command: ['sh', '-c', script],
});

/** What the app answers at the address that its Service has for it. */
async function answer(): Promise<unknown> {
  type Endpoints = { subsets: { addresses: { ip: string; targetRef: { name: string } }[] }[] };
  const [address] = (await at.find<Endpoints>('endpoints', 'web'))?.subsets?.[0]?.addresses ?? [];
  const input = { pod: address?.targetRef.name ?? 'none', command: ['wget', '-qO-', `${address?.ip}:8080`] };
  return new Workloads(at.kube, at.client, at.namespace).act('podExec', input);
}

test('a migration JOB and then a SERVICE deploy from a private registry', async () => {
  good = await at.succeed([migrate('echo migrated'), web()]);
  expect(actionsOf(good)).toEqual([
    'CREATED Namespace/shop',
    'CREATED Job/migrate',
    'CREATED Deployment/web',
    'CREATED Service/web',
  ]);
  expect(textOf(good)).toContain('migrated\nJob "migrate": succeeded\nDeployment "web": created');
  await expect.poll(answer, { interval: 1000 }).toMatchObject({ stdout: 'ahoy\n' });
});

test('a bad image fails with its diagnosis while the old pod serves, and a rollback mends it', async () => {
  const bad = await at.deploy([web('missing')]);
  expect(bad.error).toMatch(/^Deployment "web" cannot roll out: container "web" cannot pull .*:missing/);
  expect(bad.problems).toMatchObject([{ code: 'IMAGE_PULL', hint: expect.stringContaining("Check the image's name") }]);
  expect(await answer()).toMatchObject({ stdout: 'ahoy\n' });

  const mended = await at.rollBack(good.id);
  expect([mended.status, ...actionsOf(mended)]).toEqual([
    'SUCCEEDED',
    'CONFIGURED Deployment/web',
    'UNCHANGED Service/web',
  ]);
  expect((await at.deployment('web')).status).toMatchObject({ replicas: 1, updatedReplicas: 1, availableReplicas: 1 });
});

test('a program that crashes fails the deploy with its last lines', async () => {
  const run = await at.deploy([{ ...web(), command: ['sh', '-c', 'echo no database; exit 3'] }]);
  expect(run.error).toBe('Deployment "web" cannot roll out: container "web" keeps exiting with code 3');
  expect(textOf(run)).toMatch(/The last lines of container "web" in pod \S+\nno database/);
});

test("a cancel stops a JOB's pod, whose last words reach the log", async () => {
  const id = await at.start([migrate('trap "echo interrupted; exit 1" TERM; echo working; sleep 9999 & wait')]);
  await untilLogged(at.client, id, 'working');
  await at.cancel(id);
  const run = await at.ended(id);
  expect([run.status, ...actionsOf(run)]).toEqual(['CANCELLED', 'RECREATED Job/migrate']);
  expect(textOf(run)).toContain('interrupted\nJob "migrate": cancelled');
  const { items } = await at.kube.get<V1PodList>(at.path('pods'), { query: { labelSelector: 'job-name=migrate' } });
  expect(items.map(({ status }) => status?.phase)).toEqual(['Failed']);
});
