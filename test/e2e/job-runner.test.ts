import { writeFileSync } from 'node:fs';
import type { V1JobList, V1PodList, V1SecretList } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { reservePorts } from '../../lab/ports.ts';
import { ensurePrograms } from '../../lab/programs.ts';
import { runnerSettings } from '../../lab/runner-image.ts';
import { run as runProgram, Workspace } from '../../lab/workspace.ts';
import { GatewayProcess } from '../harness/process.ts';
import { runnerSuite } from '../harness/runner-suite.ts';
import { provisionTest, settled } from '../harness/runs.ts';

const NAMESPACE = 'fairlead-runners';
const { ports, release } = await reservePorts('gateway');
const [cluster, node] = [inject('cluster'), inject('node')];
const kube = new Kube(cluster);
const workspace = new Workspace('kubectl');
const KUBECONFIG = workspace.path('kubeconfig');
let settings: Record<string, string>;

beforeAll(async () => {
  await ensurePrograms(['kubectl'], console.error);
  writeFileSync(KUBECONFIG, kubeconfigFor(cluster), { mode: 0o600 });
  const forJobs = await runnerSettings(node, ports.gateway, console.error);
  settings = { ...forJobs, PORT: String(ports.gateway), KUBECONFIG };
});
afterAll(async () => {
  await workspace.remove();
  release();
});

const jobOf = (run: string) => `fairlead-${run.replace('_', '-')}`;
const kubectl = (...args: string[]) =>
  runProgram('kubectl', ['--kubeconfig', KUBECONFIG, '--cache-dir', workspace.folder, '-n', NAMESPACE, ...args]);

runnerSuite({
  start: async () => ({ gateway: await new GatewayProcess(settings).start(), input: { runOn: 'lab' } }),
  // Nothing inside a container can kill its first process, so this is OpenTofu, as when the kernel is out of memory.
  kill: async (_, run) => void (await kubectl('exec', `job/${jobOf(run)}-apply`, '--', 'killall', '-9', 'tofu')),
  evict: async (_, run) => void (await kubectl('delete', 'job', `${jobOf(run)}-apply`, '--wait=false')),
  async remains(_, run) {
    const secrets = await kube.get<V1SecretList>(`/api/v1/namespaces/${NAMESPACE}/secrets`);
    const pods = await kube.get<V1PodList>(`/api/v1/namespaces/${NAMESPACE}/pods`);
    const running = pods.items.filter(({ status }) => status?.phase === 'Running');
    return [...secrets.items, ...running]
      .map(({ metadata }) => `${metadata?.name}`)
      .filter((name) => name.startsWith(jobOf(run)));
  },
});

test('the Jobs ran where Pod Security is restricted, with a TTL and no token in their spec', async () => {
  expect(await kubectl('get', 'namespace', NAMESPACE, '--show-labels')).toContain('enforce=restricted');
  const { items } = await kube.get<V1JobList>(`/apis/batch/v1/namespaces/${NAMESPACE}/jobs`);
  expect(new Set(items.map(({ spec }) => spec?.ttlSecondsAfterFinished))).toEqual(new Set([3600]));
  expect(JSON.stringify(items)).not.toContain('flk_');
});

test('a Job whose image cannot be pulled fails the run with that reason', async () => {
  const FAIRLEAD_RUNNER_IMAGE = `127.0.0.1:${node.registryPort}/missing:1`;
  const { admin } = await new GatewayProcess({
    ...settings,
    FAIRLEAD_RUNNER_IMAGE,
    FAIRLEAD_PATIENCE_SECONDS: '1',
  }).start();
  const failed = await settled(admin, (await provisionTest(admin, {}, { runOn: 'lab' })).run);
  expect(failed).toMatchObject({ status: 'FAILED', problems: [{ code: 'IMAGE_PULL' }] });
  expect(failed.error).toMatch(/^the runner's Job cannot start: .*missing:1/);
});
