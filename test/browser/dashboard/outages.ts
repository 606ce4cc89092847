import { expect, onTestFinished, test } from 'vitest';
import { reservePorts } from '../../../lab/ports.ts';
import type { DashboardLab } from '../../harness/dashboard-lab.ts';
import { GatewayProcess } from '../../harness/process.ts';
import { provisionTest, settled } from '../../harness/runs.ts';

export function testOutages(lab: DashboardLab): void {
  test('no row or line is repeated or missing after a cut link, a silent link, a restart and a crash', async () => {
    const { cluster, open, standInDeployment, linkToGateway } = await lab();
    const { ports, release } = await reservePorts('gateway');
    onTestFinished(() => void release());
    const gateway = await new GatewayProcess({
      PORT: String(ports.gateway),
      KUBECONFIG: cluster.kubeconfigPath,
    }).start();
    const link = await linkToGateway(ports.gateway);
    const addPod = await standInDeployment('api');
    const containers = [(await addPod('api-a')).container(), (await addPod('api-b')).container()];
    for (const container of containers) await container.start();
    const written: string[] = [];
    function write(text: string): void {
      for (const [index, container] of containers.entries()) container.write(`${text} ${index}`);
      written.push(`${text} 0`, `${text} 1`);
    }
    write('before');
    let extra = await addPod('extra-0');
    const page = await open({ token: gateway.admin.token ?? '', kind: 'Deployment', name: 'api' });
    const pods = async () => (await page.rows('Tree')).slice(2).map((row) => row.split(' ')[0]);
    const lines = async () => (await page.lines()).sort();
    await expect.poll(lines).toEqual(written);

    const outages = [
      { begin: link.refuse, end: link.heal },
      { begin: link.silence, end: link.heal },
      { begin: () => gateway.end('SIGTERM'), end: () => gateway.start() },
      { begin: () => gateway.end('SIGKILL'), end: () => gateway.start() },
    ];
    for (const [count, { begin, end }] of outages.entries()) {
      await begin();
      await expect.poll(page.states).toEqual(['Stale', 'Stale']);
      // More than the tail with which the page starts, so that only a cursor can bring them all.
      for (let line = 0; line < 101; line++) write(`outage ${count} line ${line}`);
      await extra.delete();
      extra = await addPod(`extra-${count + 1}`);
      expect(await pods()).toEqual(['api-a', 'api-b', `extra-${count}`]);

      await end();
      await expect.poll(page.states).toEqual(['Live', 'Live']);
      write('after');
      await expect.poll(pods).toEqual(['api-a', 'api-b', `extra-${count + 1}`]);
      await expect.poll(lines).toEqual(written.toSorted());
    }
  });

  test('it keeps its rows and marks them as stale while the cluster is out of reach', async () => {
    const { clusterLink, at, open } = await lab();
    await at.run('Deployment', 'web', at.podSpec(), { replicas: 0 });
    const page = await open();
    await expect.poll(() => page.names('Workloads')).toEqual(['web']);
    onTestFinished(() => void clusterLink.heal());
    await clusterLink.refuse();
    await expect.poll(page.states).toEqual(['Stale']);
    expect(await page.alerts()).toContainEqual(expect.stringContaining('The cluster lab is out of reach'));
    await at.run('Deployment', 'worker', at.podSpec(), { replicas: 0 });
    expect(await page.names('Workloads')).toEqual(['web']);
    await clusterLink.heal();
    await expect.poll(page.states).toEqual(['Live']);
    await expect.poll(() => page.names('Workloads')).toEqual(['web', 'worker']);
    await expect.poll(page.alerts).toEqual([]);
  });

  test("it follows an infra's run through a restart, with each line once", async () => {
    const { gateway, open } = await lab();
    const { name, run } = await provisionTest(gateway.admin, {}, { requireApproval: true });
    const page = await open({ page: 'runs', run });
    await expect.poll(page.heading).toEqual([name, 'Awaiting approval']);
    await gateway.shutDown();
    await expect.poll(page.states).toEqual(['Stale', 'Stale']);
    await gateway.start();
    await page.button('Approve').click();
    await expect.poll(page.heading).toEqual([name, 'Succeeded']);
    const { log } = await settled(gateway.admin, run);
    await expect.poll(page.lines).toEqual(log.map(({ text }) => text));
  });
}
