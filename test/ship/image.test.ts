import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import type { V1JobList, V1PodSpec } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, inject, onTestFinished, test, vi } from 'vitest';
import { reservePorts } from '../../lab/ports.ts';
import { Client } from '../harness/client.ts';
import { provisionTest, settled, untilLogged } from '../harness/runs.ts';
import { type Container, childrenOf, Image } from './image.ts';
import { expectComplete } from './installed.ts';
import { envOf, kube, Release } from './release.ts';

const DATA = '/var/lib/fairlead';
const image = new Image();
beforeAll(() => image.build());
afterAll(() => image.remove());

async function freePort(): Promise<string> {
  const { ports, release } = await reservePorts('gateway');
  onTestFinished(release);
  return String(ports.gateway);
}

/** With no setting but a port, and so on its private database. */
async function startAlone(volume: string) {
  const container = { env: { PORT: await freePort() }, mounts: { [DATA]: volume, '/tmp': await image.volume() } };
  const gateway = image.start(container);
  const admin = new Client(await gateway.url(), readFileSync(`${volume}/admin-token`, 'utf8').trim());
  return { gateway, admin, beside: (command: string[]) => image.start({ ...container, command }).ended };
}

/** Runs a pod's container as its spec says. No kubelet is here to do it. */
async function startPod(namespace: string, pod: V1PodSpec | undefined, more: Container = {}) {
  const [container] = pod?.containers ?? [];
  const mounts = { ...more.mounts };
  for (const { mountPath } of container?.volumeMounts ?? []) mounts[mountPath] = await image.volume();
  return image.start({
    command: container?.command?.map((word) => word.replaceAll('$$', '$')),
    env: { ...(await envOf(namespace, container)), ...more.env },
    mounts,
    user: `${pod?.securityContext?.runAsUser}:${pod?.securityContext?.runAsGroup}`,
    workingDir: container?.workingDir,
  });
}

test('it serves and provisions without root, stops on SIGTERM, and keeps its data in the volume', async () => {
  const { Env, Volumes, Healthcheck } = image.config;
  expect([Env, Volumes]).toEqual([expect.arrayContaining(['HOST=0.0.0.0']), { [DATA]: {} }]);
  const volume = await image.volume(DATA);
  const { gateway, admin, beside } = await startAlone(volume);
  await expectComplete(admin);
  expect(statSync(`/proc/${gateway.pid()}`).uid).toBe(65_532);
  expect((await beside(Healthcheck.Test.slice(1))).code).toBe(0);
  expect(await beside(['fairlead', 'doctor'])).toEqual({
    code: 0,
    output: expect.stringMatching(/^ok +postgres: version 15.*\nok +tofu: .*\nok +database: it answers\n/),
  });

  process.kill(gateway.pid(), 'SIGTERM');
  expect((await gateway.ended).code).toBe(0);
  expect(readFileSync(`${volume}/postgres.log`, 'utf8')).toMatch(/database system is shut down\n$/);
  expect((await beside(Healthcheck.Test.slice(1))).code).toBe(1);
  const again = await startAlone(volume);
  expect(await again.admin.data('{ project { infras { nodes { status } } } }')).toEqual({
    project: { infras: { nodes: [{ status: 'READY' }] } },
  });
});

test('a runner that is killed leaves no zombie', async () => {
  const { gateway, admin } = await startAlone(await image.volume(DATA));
  const { run } = await provisionTest(admin, { seconds: 600 });
  await untilLogged(admin, run, 'terraform_data.wait: Creating...');
  const isRunner = (pid: number) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('runner.cjs');
  const runners = childrenOf(gateway.pid()).flatMap(childrenOf).filter(isRunner);
  const orphans = runners.flatMap(childrenOf);
  expect(orphans).toHaveLength(1);
  for (const pid of runners) process.kill(pid, 'SIGKILL');
  expect((await settled(admin, run)).status).toBe('FAILED');
  await expect.poll(() => orphans.filter((pid) => existsSync(`/proc/${pid}`))).toEqual([]);
});

test("it is the chart's gateway, on its service account, and the runner of that gateway's Jobs", async () => {
  const [release, PORT, { port, ca }] = [new Release(), await freePort(), inject('cluster')];
  const rbac = { mode: 'read-only', runnerJobs: true };
  // Its pods stay pending, since the cluster has no node.
  const extraEnv = [{ name: 'FAIRLEAD_PATIENCE_SECONDS', value: '600' }];
  const { pod, env, token } = await release.install({
    rbac,
    extraEnv,
    runner: { publicUrl: `http://127.0.0.1:${PORT}` },
  });
  const account = await image.volume();
  for (const [file, text] of Object.entries({ token, 'ca.crt': ca, namespace: release.name })) {
    writeFileSync(`${account}/${file}`, text);
  }
  const gateway = await startPod(release.name, pod, {
    env: { PORT, KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(port) },
    mounts: { '/run/secrets/kubernetes.io/serviceaccount': account },
  });
  const admin = new Client(await gateway.url(), env.FAIRLEAD_ADMIN_TOKEN);

  const { run } = await provisionTest(admin, { message: 'from a Job' });
  const done = new Set<string | undefined>();
  async function nextJob() {
    const { items } = await kube.get<V1JobList>(`/apis/batch/v1/namespaces/${release.runners}/jobs`);
    return items.find(({ metadata, spec }) => !spec?.suspend && !done.has(metadata?.name));
  }
  for (const phase of ['plan', 'apply']) {
    const { metadata, spec } = await vi.waitUntil(nextJob, { timeout: 120_000 });
    done.add(metadata?.name);
    expect(await (await startPod(release.runners, spec?.template.spec)).ended, phase).toEqual({ code: 0, output: '' });
  }
  expect(await settled(admin, run)).toMatchObject({ error: null, infra: { outputs: { message: 'from a Job' } } });
  expect(await kube.get(`/api/v1/namespaces/${release.runners}/secrets`)).toMatchObject({ items: [] });
});
