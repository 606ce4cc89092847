import { expect, test } from 'vitest';
import type { GatewayProcess } from './process.ts';
import { follow, provisionTest, readRun, settled, startRun, textOf, untilLogged } from './runs.ts';

export interface RunnerDriver {
  /** A running gateway, and what each provisioning adds to its input. */
  start(): Promise<{ gateway: GatewayProcess; input: object }>;
  /** Ends the runner that is applying this run, without warning. */
  kill(gateway: GatewayProcess, run: string): Promise<void>;
  /** Sends it the signal with which it is asked to leave. */
  evict(gateway: GatewayProcess, run: string): Promise<void>;
  /** What is left of this run's runners that holds a secret or is still at work. */
  remains(gateway: GatewayProcess, run: string): Promise<string[]>;
}

const WAITING = 'terraform_data.wait: Creating...';
const count = (text: string, part: string) => text.split(part).length - 1;

/** What holds for a runner, wherever it runs. */
export function runnerSuite(driver: RunnerDriver): void {
  test('provisions, updates and destroys, with a line for each resource and no sensitive output', async () => {
    const { gateway, input } = await driver.start();
    const { admin } = gateway;
    // biome-ignore lint/suspicious/noTemplateCurlyInString: it must stay text
    const message = '${file("/etc/passwd")} %{ if } $(HOME) "é" \\n';
    const { name, run } = await provisionTest(admin, { message }, input);
    const made = await settled(admin, run);
    expect(made).toMatchObject({
      status: 'SUCCEEDED',
      error: null,
      problems: [],
      plan: { add: 3, change: 0, destroy: 0 },
    });
    expect(made.infra).toEqual({ status: 'READY', spec: { seconds: 0, message }, outputs: { message } });
    expect(textOf(made)).toMatch(/start: Creation complete.*wait: Creation complete.*message: Creation complete/s);
    expect(JSON.stringify(made)).not.toMatch(/[0-9a-f]{64}/);
    await expect.poll(() => driver.remains(gateway, run)).toEqual([]);

    const changed = await settled(
      admin,
      await startRun(admin, 'infraUpdate', { infra: name, spec: { test: { message: 'b' } } }),
    );
    expect(changed).toMatchObject({ status: 'SUCCEEDED', plan: { add: 0, change: 1, destroy: 0 } });
    expect(changed.infra).toEqual({ status: 'READY', spec: { seconds: 0, message: 'b' }, outputs: { message: 'b' } });

    const gone = await settled(admin, await startRun(admin, 'infraDestroy', { infra: name }));
    expect(gone).toMatchObject({
      status: 'SUCCEEDED',
      plan: { destroy: 3 },
      infra: { status: 'DESTROYED', outputs: null },
    });
  });

  test('after kill -9 of the gateway the run finishes, with no gap or repeat, and nothing is applied twice', async () => {
    const { gateway, input } = await driver.start();
    const { name, run } = await provisionTest(gateway.admin, { seconds: 4, message: 'kept' }, input);
    const before = follow(gateway.admin, run);
    await untilLogged(gateway.admin, run, WAITING);
    await gateway.end('SIGKILL');
    await before.outcome();
    const { admin } = await gateway.start();

    const after = follow(admin, run, before.last?.cursor);
    expect(await after.outcome()).toBe('COMPLETE');
    const ended = await readRun(admin, run);
    expect(ended).toMatchObject({ status: 'SUCCEEDED', infra: { status: 'READY', outputs: { message: 'kept' } } });
    const heard = [...before.batches, ...after.batches].flatMap(({ lines }) => lines.map(({ text }) => text));
    expect(heard.join('\n')).toBe(textOf(ended));
    expect(after.batches[0]?.reset).toBe(false);
    for (const resource of ['start', 'wait', 'message']) {
      const times = ['Creating...', 'Creation complete'].map((what) => count(textOf(ended), `${resource}: ${what}`));
      expect(times, resource).toEqual([1, 1]);
    }
    const again = await settled(admin, await startRun(admin, 'infraUpdate', { infra: name }));
    expect(again).toMatchObject({ status: 'SUCCEEDED', plan: { add: 0, change: 0, destroy: 0 } });
  });

  test('a runner that is killed fails the run, names what may be untracked, and leaves the lock free', async () => {
    const { gateway, input } = await driver.start();
    const { admin } = gateway;
    const { name, run } = await provisionTest(admin, { seconds: 600 }, input);
    await untilLogged(admin, run, WAITING);
    await driver.kill(gateway, run);
    const failed = await settled(admin, run);
    expect(failed).toMatchObject({ status: 'FAILED', infra: { status: 'FAILED' } });
    expect(failed.error).toContain('may exist untracked: terraform_data.start, terraform_data.wait');
    expect(failed.problems.map(({ code }) => code)).toEqual(
      expect.arrayContaining(['RUNNER_LOST', 'UNTRACKED_RESOURCES']),
    );
    await expect.poll(() => driver.remains(gateway, run)).toEqual([]);

    const retry = await startRun(admin, 'infraUpdate', { infra: name, spec: { test: { seconds: 0 } } });
    const problems = [{ code: 'UNTRACKED_RESOURCES', message: expect.stringContaining('terraform_data.wait') }];
    expect(await settled(admin, retry)).toMatchObject({ status: 'SUCCEEDED', problems, infra: { status: 'READY' } });
    const later = await startRun(admin, 'infraUpdate', { infra: name, forgetUntracked: true });
    await startRun(admin, 'runCancel', { run: later });
    expect((await settled(admin, later)).problems).toEqual([]);
  });

  test.for([
    ['a cancel', { status: 'CANCELLED', problems: [] }],
    ['an eviction', { status: 'FAILED', problems: [{ code: 'RUNNER_INTERRUPTED' }] }],
  ] as const)('%s mid-apply saves the state, so that a retry makes only the rest', async ([how, outcome]) => {
    const { gateway, input } = await driver.start();
    const { admin } = gateway;
    const { name, run } = await provisionTest(admin, { seconds: 600 }, input);
    await untilLogged(admin, run, WAITING);
    if (how === 'a cancel') await startRun(admin, 'runCancel', { run });
    else await driver.evict(gateway, run);
    expect(await settled(admin, run)).toMatchObject({ ...outcome, infra: { status: 'FAILED' } });
    await expect.poll(() => driver.remains(gateway, run)).toEqual([]);

    const retry = await settled(
      admin,
      await startRun(admin, 'infraUpdate', { infra: name, spec: { test: { seconds: 0 } } }),
    );
    expect(retry.status).toBe('SUCCEEDED');
    expect(textOf(retry)).toContain('terraform_data.start: Refreshing state');
    expect(textOf(retry)).not.toContain('terraform_data.start: Creating');
  });
}
