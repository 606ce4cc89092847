import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { V1PodList } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { listenOnLoopback } from '../../lab/ports.ts';
import { run } from '../../lab/workspace.ts';
import { Graphiql, useBrowser } from '../harness/browser.ts';
import { Dashboard } from '../harness/dashboard.ts';
import { Demo } from '../harness/demo.ts';
import { allExamples } from '../harness/examples.ts';
import { settled, textOf } from '../harness/runs.ts';

// The tests share one demo, since its node is slow to boot, and the last of them stops it.
const newProfile = useBrowser();
let demo: Demo;

/** What the user already has: a folder, and a server that stands for both their cluster and their database. */
const own = { folder: mkdtempSync(join(tmpdir(), 'fairlead-own-')), kubeconfig: '', connections: 0 };
const ownServer = createServer((socket) => {
  own.connections++;
  socket.destroy();
});

beforeAll(async () => {
  const port = await listenOnLoopback(ownServer);
  own.kubeconfig = kubeconfigFor({ name: 'production', server: `https://127.0.0.1:${port}`, token: 'own', ca: '' });
  writeFileSync(join(own.folder, 'kubeconfig'), own.kubeconfig);
  demo = new Demo({
    KUBECONFIG: join(own.folder, 'kubeconfig'),
    DATABASE_URL: `postgres://own@127.0.0.1:${port}/own`,
    PGHOST: '127.0.0.1',
    PGPORT: String(port),
    FAIRLEAD_DATA_DIR: own.folder,
    FAIRLEAD_ADMIN_TOKEN: 'the-users-own-token',
  });
  await demo.ready();
});
afterAll(async () => {
  await demo?.dispose();
  ownServer.close();
  rmSync(own.folder, { recursive: true });
});

/** Runs kubectl as the demo says to. */
function kubectl(args: string): Promise<string> {
  const command = /^ +(.*kubectl.* --kubeconfig .*) get pods$/m.exec(demo.output)?.[1];
  return run('sh', ['-c', `${command} --cache-dir ${demo.folder}/kubectl ${args}`]);
}

async function webPods(): Promise<string[]> {
  const { items }: V1PodList = JSON.parse(await kubectl('get pods --selector app=web --output json'));
  return items.flatMap(({ metadata }) => (metadata?.name && !metadata.deletionTimestamp ? [metadata.name] : []));
}

const openLink = async () => Graphiql.open(await newProfile(demo.link.origin), demo.link.href);

test('the sample app runs: a Deployment behind a Service, a CronJob and a pod that crashes', async () => {
  expect(demo.output).not.toContain('no node');
  await kubectl('rollout status deployment/web');
  const service = await kubectl('get endpointslices --output jsonpath={.items[0].endpoints[0].addresses[0]}');
  expect(await kubectl(`exec deployment/web -- wget -qO- ${service}:8080`)).toBe('hello\n');
  await expect.poll(() => kubectl('get pod crasher'), { interval: 1000 }).toMatch(/Error|CrashLoopBackOff/);
  await expect.poll(() => kubectl('get jobs'), { interval: 1000 }).toMatch(/report-\d+ +Complete/);
});

test('GraphiQL shows a live pod list', async () => {
  const graphiql = await openLink();
  const [doomed, other] = await webPods();
  const shown = async () => (await graphiql.result()).replace(/\s/g, '');
  await graphiql.run('LivePods');
  await expect.poll(shown).toContain(`{"name":"${doomed}","status":"Running"`);

  await kubectl(`delete pod ${doomed}`);
  const replacement = (await webPods()).find((name) => name !== other);
  await expect.poll(shown).not.toContain(`"${doomed}"`);
  await expect.poll(shown).toContain(`{"name":"${replacement}","status":"Running"`);
});

test('GraphiQL shows real log lines, old and new', async () => {
  const graphiql = await openLink();
  const [pod] = await webPods();
  await graphiql.run('Logs');
  await expect.poll(graphiql.result).toMatch(new RegExp(`^[\\d:]{8} ${pod} tick \\d+: hello from ${pod}$`, 'm'));
  await kubectl(`exec ${pod} -- sh -c 'echo "<b>written just now</b>" > /proc/1/fd/1'`);
  await expect.poll(graphiql.result).toContain(`${pod} <b>written just now</b>\n`);
  await graphiql.page
    .locator('.result-window')
    .getByText(/tick.\d+/)
    .first()
    .waitFor();
});

test("a secret set in GraphiQL reaches a real pod's environment, and no log", async () => {
  const graphiql = await openLink();
  await graphiql.run('Logs');
  await expect.poll(graphiql.result).toContain('hello from');
  await graphiql.run('SetSecret');
  await expect.poll(graphiql.result).toMatch(/"secretKeys": \[\s+"API_KEY"/);

  await graphiql.choose('Logs');
  await expect.poll(graphiql.result).toContain('env: API_KEY is a secret of 13 characters');
  const [pod] = await webPods();
  await expect.poll(graphiql.result).toContain(`ahoy from ${pod}`);
  await expect.poll(() => kubectl(`exec ${pod} -- env`), { interval: 1000 }).toContain('API_KEY=correct-horse\n');
  expect((await graphiql.result()) + demo.output).not.toContain('correct-horse');
});

test.for(['beside the gateway', 'as a Job'])('TEST infra is provisioned from GraphiQL, %s', async (where) => {
  const graphiql = await openLink();
  await graphiql.choose('Provision');
  const asJob = (await graphiql.operation())
    .replaceAll('"example"', '"job"')
    .replace('name: $', 'runOn: "demo" name: $');
  if (where === 'as a Job') await graphiql.write('InJob', asJob.replace('mutation Provision', 'mutation InJob'));
  await graphiql.run();
  await expect.poll(graphiql.result).toContain('"status": "QUEUED"');
  const run = await settled(demo.admin(), /run_\w+/.exec(await graphiql.result())?.[0] ?? '');
  expect(textOf(run)).toContain(`Starting OpenTofu ${where}`);
  await graphiql.run('Runs');
  await expect.poll(graphiql.result).toMatch(new RegExp(`${run.id}",[^]*?"status": "SUCCEEDED"[^]*?"message": "ahoy"`));
});

test("the dashboard's link shows the sample app, signed in", async () => {
  const link = new URL(/dashboard:\s+(\S+)/.exec(demo.output)?.[1] ?? '');
  const dashboard = await Dashboard.open(await newProfile(link.origin), link.href);
  await expect.poll(() => dashboard.names('Workloads')).toEqual(expect.arrayContaining(['report', 'web']));
  await expect.poll(() => dashboard.names('Pods without a workload')).toContain('crasher');
});

test("usage comes from the real kubelet's figures, and the pod that crashes is red on the home page", async () => {
  const query = `{ cluster(id: "demo") { deployments(namespace: "demo") { nodes { usage { memoryBytes } } } }
    search(filter: {kinds: ["Pod"], health: [DEGRADED]}) { nodes { name } } }`;
  const measured = { usage: { memoryBytes: expect.toSatisfy((bytes) => bytes > 0) } };
  await expect
    .poll(() => demo.admin().data(query), { interval: 1000 })
    .toEqual({
      cluster: { deployments: { nodes: [measured] } },
      search: { nodes: [{ name: 'crasher' }] },
    });
});

test('it logs nothing that would push the link out of view', () => {
  expect(demo.output.slice(demo.output.indexOf('#token=')).trim().split('\n')).toHaveLength(9);
});

test("it leaves the user's kubeconfig, database, data folder and token alone", async () => {
  const clusters = await demo.admin().data('{ clusters { nodes { name } } }');
  expect(clusters).toEqual({ clusters: { nodes: [{ name: 'demo' }] } });
  expect(own.connections).toBe(0);
  expect(readdirSync(own.folder)).toEqual(['kubeconfig']);
  expect(readFileSync(join(own.folder, 'kubeconfig'), 'utf8')).toBe(own.kubeconfig);
  expect(demo.output).not.toContain('the-users-own-token');
});

test.for(allExamples())('the example at $place runs without an error', async ({ text }) => {
  expect(await demo.errorsOf(text)).toEqual([]);
});

test('Ctrl-C leaves no process and no data', async () => {
  const running = demo.processes().join('\n');
  for (const program of ['qemu-system', 'kube-apiserver', 'etcd', 'postgres', 'docker-registry']) {
    expect(running).toContain(program);
  }
  await demo.pressCtrlC();
  await expect.poll(demo.remains, { timeout: 10_000 }).toEqual([]);
  expect(demo.output).not.toContain('fairlead:');
});
