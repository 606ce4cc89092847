import type { V1Deployment } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube } from '../../lab/kube.ts';
import { reservePorts } from '../../lab/ports.ts';
import { startProxy } from '../../lab/proxy.ts';
import { type StandInKubelet, startStandInKubelet } from '../../lab/stand-in-kubelet.ts';
import { buildDashboard, dashboard as example, serveDashboard } from '../../scripts/demo/dashboard.ts';
import { useBrowser } from '../harness/browser.ts';
import { Dashboard } from '../harness/dashboard.ts';
import { Deployer, READY } from '../harness/deploys.ts';
import { createKey } from '../harness/gateway.ts';
import { GatewayProcess } from '../harness/process.ts';
import { provisionTest, settled } from '../harness/runs.ts';
import { Workloads } from '../harness/workloads.ts';

const newProfile = useBrowser();
let cluster: ControlPlane;
let kube: Kube;
let kubelet: StandInKubelet;

beforeAll(async () => {
  await buildDashboard();
  cluster = await startControlPlane();
  kube = new Kube(cluster);
  kubelet = await startStandInKubelet(kube);
});
afterAll(async () => {
  await kubelet?.stop();
  await cluster?.stop();
});

/** A gateway that keeps its port through a restart, a link to it that can be broken, and a new namespace. */
async function start() {
  const { ports, release } = await reservePorts('gateway');
  onTestFinished(() => void release());
  const gateway = await new GatewayProcess({ PORT: String(ports.gateway), KUBECONFIG: cluster.kubeconfigPath }).start();
  const link = await startProxy(ports.gateway);
  onTestFinished(link.stop);
  const { origin, stop } = await serveDashboard(`http://127.0.0.1:${link.port}`);
  onTestFinished(stop);
  const at = new Workloads(kube, gateway.admin, await kube.createNamespace('shop'));
  const open = async (fragment = `token=${gateway.admin.token}&namespace=${at.namespace}`) =>
    Dashboard.open(await newProfile(origin), `${origin}/#${fragment}`);
  return { gateway, link, at, open };
}

/** A Deployment with a running pod for each name. It is paused, so that its controller makes no ReplicaSet to rival it. */
async function talkingDeployment(at: Workloads, name: string, ...pods: string[]) {
  const ownerOf = async (kind: 'Deployment' | 'ReplicaSet') => {
    const { metadata } = await kube.get<V1Deployment>(at.path(kind, name));
    return [{ apiVersion: 'apps/v1', kind, name, uid: metadata?.uid ?? '' }];
  };
  await at.run('Deployment', name, at.podSpec(), { replicas: 0, paused: true });
  await at.run('ReplicaSet', name, at.podSpec(), { replicas: 0 });
  await kube.patch(at.path('ReplicaSet', name), { metadata: { ownerReferences: await ownerOf('Deployment') } });
  const ownerReferences = await ownerOf('ReplicaSet');
  return Promise.all(
    pods.map(async (pod) => {
      const main = (await kubelet.createPod({ namespace: at.namespace, name: pod, ownerReferences })).container();
      await main.start();
      return main;
    }),
  );
}

test('its code agrees with the types that are generated from the schema', async () => {
  await expect(example.run('typecheck')).resolves.toBeUndefined();
});

test('it shows a Deployment appear, scale, become healthy and go', async () => {
  const { gateway, at, open } = await start();
  const page = await open();
  const rows = () => page.rows('Workloads');
  await page.card('Workloads').getByText(`Nothing runs in ${at.namespace}.`).waitFor();
  await page.card('Runs').getByText('No runs yet.').waitFor();

  await at.create('Deployment', 'web', {
    replicas: 0,
    selector: { matchLabels: { 'fairlead.dev/app': 'web' } },
    template: { metadata: { labels: { 'fairlead.dev/app': 'web' } }, spec: at.podSpec() },
  });
  await expect.poll(rows).toEqual(['web | Deployment · 0/0 ready | Healthy']);
  await at.act('workloadScale', { kind: 'Deployment', name: 'web', replicas: 2 });
  await expect.poll(rows).toEqual(['web | Deployment · 0/2 ready | Progressing']);
  await expect.poll(() => page.problems('Deployment web')).toEqual(['UNSCHEDULABLE']);

  const node = new Deployer(kube, gateway.admin, at.namespace);
  for (const _pod of [1, 2]) await node.report('web', READY);
  await expect.poll(rows).toEqual(['web | Deployment · 2/2 ready | Healthy']);
  await expect.poll(() => page.problems('Deployment web')).toEqual([]);
  await kube.delete(at.path('Deployment', 'web'));
  await expect.poll(rows).toEqual([]);
});

test('no row or line is repeated or missing after a cut link, a silent link, a restart and a crash', async () => {
  const { gateway, link, at, open } = await start();
  const pods = await talkingDeployment(at, 'api', 'api-a', 'api-b');
  const written: string[] = [];
  function write(text: string): void {
    for (const [index, pod] of pods.entries()) pod.write(`${text} ${index}`);
    written.push(`${text} 0`, `${text} 1`);
  }
  write('before');
  await at.run('Deployment', 'worker-0', at.podSpec(), { replicas: 0 });
  const page = await open();
  const states = () => Promise.all([page.state('Workloads'), page.state('Deployment api')]);
  const names = async () => (await page.rows('Workloads')).map((row) => row.split(' ')[0]);
  const lines = async () => (await page.lines('Deployment api')).sort();
  await expect.poll(lines).toEqual(written);

  const outages = [
    { begin: link.refuse, end: link.heal },
    { begin: link.silence, end: link.heal },
    { begin: () => gateway.end('SIGTERM'), end: () => gateway.start() },
    { begin: () => gateway.end('SIGKILL'), end: () => gateway.start() },
  ];
  for (const [count, { begin, end }] of outages.entries()) {
    await begin();
    await expect.poll(states).toEqual(['Stale', 'Stale']);
    // More than the tail with which the page starts, so that only a cursor can bring them all.
    for (let line = 0; line < 101; line++) write(`outage ${count} line ${line}`);
    await kube.delete(at.path('Deployment', `worker-${count}`));
    await at.run('Deployment', `worker-${count + 1}`, at.podSpec(), { replicas: 0 });
    expect(await names()).toEqual(['api', `worker-${count}`]);

    await end();
    await expect.poll(states).toEqual(['Live', 'Live']);
    write('after');
    await expect.poll(names).toEqual(['api', `worker-${count + 1}`]);
    await expect.poll(lines).toEqual(written.toSorted());
  }
});

test('it is stale while the cluster is out of reach', async () => {
  const { at, open } = await start();
  await at.run('Deployment', 'web', at.podSpec(), { replicas: 0 });
  const page = await open();
  await expect.poll(() => page.state('Workloads')).toBe('Live');
  await cluster.killApiServer();
  await expect.poll(() => page.state('Workloads')).toBe('Stale');
  await cluster.startApiServer();
  await expect.poll(() => page.state('Workloads')).toBe('Live');
  expect(await page.rows('Workloads')).toEqual(['web | Deployment · 0/0 ready | Healthy']);
});

test('it follows a run through a restart, with each line once, and shows why another failed', async () => {
  const { gateway, at, open } = await start();
  const page = await open();
  const { name, run } = await provisionTest(gateway.admin, {}, { requireApproval: true });
  const card = `Infra ${name}`;
  await expect.poll(() => page.state(card)).toBe('Awaiting approval');
  await gateway.end('SIGTERM');
  await expect.poll(() => page.state(card)).toBe('Stale');
  await gateway.start();
  await gateway.admin.mutate('runApprove', { run });
  await expect.poll(() => page.state(card)).toBe('Succeeded');
  const { log } = await settled(gateway.admin, run);
  await expect.poll(() => page.lines(card)).toEqual(log.map(({ text }) => text));

  const deployer = new Deployer(kube, gateway.admin, at.namespace);
  await deployer.start([{ name: 'web', type: 'SERVICE', image: 'web:1' }], { timeoutSeconds: 20 });
  await expect.poll(() => page.rows('Runs')).toEqual(['shop | Deploy | Failed', `${name} | Infra | Succeeded`]);
  await expect.poll(() => page.problems('Deploy shop')).toContain('UNSCHEDULABLE');
});

test('it asks for a token, keeps it out of the address bar, and signs out when it is refused', async () => {
  const { gateway, at, open } = await start();
  const dashboard = await open('token=wrong');
  const { page } = dashboard;
  const refusal = page.getByText('The gateway does not accept this token.');
  await refusal.waitFor();
  expect(page.url()).not.toContain('wrong');

  const { token, apiKey } = await createKey(gateway.admin, { role: 'VIEWER', namespaces: [at.namespace] });
  const signIn = async () => {
    await page.getByLabel('Token').fill(token);
    await page.getByRole('button', { name: 'Sign in' }).click();
    await expect.poll(() => dashboard.state('Workloads')).toBe('Live');
  };
  await signIn();
  await page.reload();
  await expect.poll(() => page.getByLabel('namespace').locator('option').allTextContents()).toEqual([at.namespace]);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.reload();
  await signIn();
  await gateway.admin.mutate('apiKeyRevoke', { apiKey: apiKey.id });
  await refusal.waitFor();
  expect(await dashboard.rows('Workloads')).toEqual([]);
});
