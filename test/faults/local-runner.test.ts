import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { inDatabase, startSharedPostgres } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { runnerSuite } from '../harness/runner-suite.ts';
import { follow, provisionTest, settled, startRun, textOf, untilLogged } from '../harness/runs.ts';

const WAITING = 'terraform_data.wait: Creating...';

async function pidOf(dataDir: string, run: string): Promise<number> {
  const [row] = await inDatabase(dataDir, `select process ->> 'pid' as pid from runners where id = '${run}-apply'`);
  if (!row?.pid) throw new Error('the run has no runner');
  return Number(row.pid);
}

/** The environments of the living processes that work for a run. */
function environmentsOf(run: string): string[] {
  const read = (path: string) => {
    try {
      return readFileSync(path, 'utf8');
    } catch {
      return '';
    }
  };
  const all = readdirSync('/proc').map((pid) => read(`/proc/${pid}/environ`));
  return all.filter((each) => each.includes(`/runners/${run}-`));
}

runnerSuite({
  start: async () => ({ gateway: await new GatewayProcess().start(), input: {} }),
  kill: async ({ dataDir }, run) => void process.kill(await pidOf(dataDir, run), 'SIGKILL'),
  evict: async ({ dataDir }, run) => void process.kill(await pidOf(dataDir, run), 'SIGTERM'),
  remains: async ({ dataDir }, run) => [
    ...readdirSync(join(dataDir, 'runners')).filter((name) => name.startsWith(run)),
    ...environmentsOf(run),
  ],
});

test("OpenTofu gets none of the gateway's settings, no ambient cloud credentials, and not the runner's token", async () => {
  const ambient = { AWS_SECRET_ACCESS_KEY: 'ambient', GOOGLE_APPLICATION_CREDENTIALS: '/ambient', TF_LOG: 'ambient' };
  const { admin } = await new GatewayProcess(ambient).start();
  const { run } = await provisionTest(admin, { seconds: 600 });
  await untilLogged(admin, run, WAITING);
  const environments = environmentsOf(run).join();
  expect(environments).toContain('TF_PLUGIN_CACHE_DIR=');
  expect(environments).not.toMatch(/ambient|FAIRLEAD_|KUBECONFIG|flk_/);
  await startRun(admin, 'runCancel', { run });
  expect((await settled(admin, run)).status).toBe('CANCELLED');
});

test('an apply that ends while no gateway runs is handed in to the next, at another address', async () => {
  const gateway = await new GatewayProcess().start();
  const { run } = await provisionTest(gateway.admin, { seconds: 2, message: 'late' });
  await untilLogged(gateway.admin, run, WAITING);
  await gateway.end('SIGTERM');
  expect(await gateway.cli.ended).toMatchObject({ code: 0 });
  const state = join(gateway.dataDir, 'runners', `${run}-apply`, 'terraform.tfstate');
  await expect.poll(() => existsSync(state) && readFileSync(state, 'utf8')).toContain('late');
  const { admin } = await gateway.start();
  expect(await settled(admin, run)).toMatchObject({ status: 'SUCCEEDED', infra: { outputs: { message: 'late' } } });
});

test('the state is recovered from the folder of a runner that died with the gateway', async () => {
  const gateway = await new GatewayProcess().start();
  const { name, run } = await provisionTest(gateway.admin, { seconds: 2, message: 'late' });
  await untilLogged(gateway.admin, run, WAITING);
  const pid = await pidOf(gateway.dataDir, run);
  await gateway.end('SIGKILL');
  const state = join(gateway.dataDir, 'runners', `${run}-apply`, 'terraform.tfstate');
  await expect.poll(() => existsSync(state) && readFileSync(state, 'utf8')).toContain('late');
  process.kill(pid, 'SIGKILL');
  const { admin } = await gateway.start();
  expect((await settled(admin, run)).error).toContain('nothing is untracked');
  const retry = await settled(admin, await startRun(admin, 'infraUpdate', { infra: name }));
  expect(retry).toMatchObject({ status: 'SUCCEEDED', plan: { add: 0, destroy: 0 } });
});

test('a run and its subscriber go on through a restart of PostgreSQL', async () => {
  const postgres = await startSharedPostgres();
  onTestFinished(() => postgres.stop());
  const { admin } = await new GatewayProcess(postgres.settings).start();
  const { run } = await provisionTest(admin, { seconds: 2 });
  const stream = follow(admin, run);
  await untilLogged(admin, run, WAITING);
  await postgres.restart(() => expect.poll(() => environmentsOf(run)).toEqual([]));
  expect(await stream.outcome()).toBe('COMPLETE');
  const ended = await settled(admin, run);
  expect(ended).toMatchObject({ status: 'SUCCEEDED', infra: { status: 'READY' } });
  expect(stream.batches.flatMap(({ lines }) => lines.map(({ text }) => text)).join('\n')).toBe(textOf(ended));
  expect(textOf(ended).match(/Creation complete/g)).toHaveLength(3);
  expect((await settled(admin, (await provisionTest(admin)).run)).status).toBe('SUCCEEDED');
});
