import { expect, onTestFinished, test } from 'vitest';
import { kubeconfigFor } from '../../../lab/kube.ts';
import type { DashboardLab } from '../../harness/dashboard-lab.ts';
import { configMap, objectOf, plain, yamlOf } from '../../harness/deploys.ts';
import { startRun } from '../../harness/runs.ts';

const flags = (banner: string) => [plain(configMap('flags', { banner }))];

export function testDeploys(lab: DashboardLab): void {
  test('a deploy is approved, drifts and is rolled back, each after its diff', async () => {
    const { kube, deployer, open } = await lab();
    await deployer.succeed(flags('one'), { message: 'First' });
    await deployer.start(flags('two'), { message: 'Second', requireApproval: true });
    const page = await open({ page: 'deploys' });
    async function approve(...diff: string[]): Promise<void> {
      await expect.poll(page.heading).toEqual(['shop', 'Awaiting approval']);
      expect(await page.changedLines()).toEqual(diff);
      await page.button('Approve').click();
      await expect.poll(page.heading).toEqual(['shop', 'Succeeded']);
      await page.link('Deploy shop').click();
      await page.card('Drift').getByText('Nothing has been changed by hand.').waitFor();
    }
    const revisions = async () => (await page.rows('Revisions')).map((row) => row.split(' | ').slice(2).join(', '));
    await page.link('shop').click();
    await expect.poll(revisions).toEqual(['Awaiting approval, Second', 'Current, Succeeded, First']);
    await page.link('shop').first().click();
    await approve('-banner: one', '+banner: two');
    expect(await revisions()).toEqual(['Current, Succeeded, Second', 'Roll back, Succeeded, First']);

    await kube.patch(deployer.path('configmaps', 'flags'), { data: { banner: 'mine' } });
    await expect.poll(page.changedLines).toEqual(['-banner: two', '+banner: mine']);
    await page.button('Restore').click();
    await page.button('Reject').click();
    await expect.poll(page.heading).toEqual(['shop', 'Cancelled']);
    await page.link('Deploy shop').click();
    await page.button('Roll back').click();
    await approve('-banner: mine', '+banner: one');
    expect(await deployer.find('configmaps', 'flags')).toMatchObject({ data: { banner: 'one' } });
  });

  test('the runs of one cluster show their namespace and time, come in pages, and a dry run is no success', async () => {
    const { gateway, cluster, namespace, deployer, open } = await lab();
    await gateway.register('other', kubeconfigFor(cluster));
    onTestFinished(async () => void (await gateway.admin.mutate('clusterRemove', { cluster: 'other' })));
    await deployer.succeed(flags('one'), { cluster: 'other', name: 'elsewhere', dryRun: true });
    await deployer.succeed(flags('one'), { name: 'oldest' });
    await Promise.all(
      Array.from({ length: 20 }, () => deployer.succeed(flags('one'), { name: 'oldest', dryRun: true })),
    );
    const page = await open({ page: 'runs', cluster: 'lab' });
    const row = (state: string) =>
      expect.stringMatching(
        `^oldest \\| Deploy · lab · ${namespace} · admin · \\w+ \\d+.* \\d\\d:\\d\\d \\| ${state}$`,
      );
    await expect.poll(() => page.rows('Runs')).toEqual(Array(20).fill(row('Dry run')));
    await page.link('Next page').click();
    await expect.poll(() => page.rows('Runs')).toEqual([row('Succeeded')]);
    await page.link('First page').click();
    await expect.poll(() => page.rows('Runs')).toHaveLength(20);
    await page.link('oldest').first().click();
    await expect.poll(page.alerts).toEqual([expect.stringContaining('This is a dry run')]);
  });

  test("a drain's page lists its pods", async () => {
    const { gateway, kubelet, namespace, open } = await lab();
    await kubelet.createPod({ namespace, name: 'tenant' });
    const input = { cluster: 'lab', name: kubelet.nodeName, dryRun: true };
    const page = await open({ page: 'runs', run: await startRun(gateway.admin, 'nodeDrain', input) });
    await expect.poll(() => page.rows('Pods')).toContainEqual(expect.stringContaining(`tenant | ${namespace} |`));
  });

  test('a tab whose main thread is often busy sees a deploy fail, and shows why', async () => {
    const { onNode, deployer, open } = await lab();
    const dashboard = await open({ page: 'runs' });
    await expect.poll(dashboard.states).toEqual(['Live']);
    await dashboard.page.evaluate(() => {
      setInterval(() => {
        for (const end = performance.now() + 300; performance.now() < end; );
      }, 500);
    });
    const job = objectOf('batch/v1 Job', 'migrate', { spec: { template: { spec: onNode } } });
    await deployer.start([{ name: 'migrate', type: 'JOB', image: 'migrate:1', main: yamlOf(job) }]);
    const status = async () => (await dashboard.rows('Runs')).map((row) => row.split(' | ')[2]);
    await expect.poll(status).toEqual(['Running']);
    const container = { name: 'migrate', image: 'migrate:1', imageID: '', ready: false, restartCount: 0 };
    const containerStatuses = [{ ...container, state: { terminated: { exitCode: 3 } } }];
    await deployer.report('migrate', { phase: 'Failed', containerStatuses });
    await expect.poll(status).toEqual(['Failed']);
    await dashboard.link('shop').click();
    await expect.poll(dashboard.alerts).toEqual(['Job "migrate" has failed: container "migrate" exited with code 3']);
    await dashboard.link('Workloads').click();
    await expect.poll(() => dashboard.rows('Workloads')).toEqual([expect.stringContaining('migrate | Job · Failed |')]);
  });
}
