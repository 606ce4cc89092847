import { expect, onTestFinished, test } from 'vitest';
import { kubeconfigFor } from '../../../lab/kube.ts';
import type { DashboardLab } from '../../harness/dashboard-lab.ts';
import { createKey } from '../../harness/gateway.ts';

export function testFinding(lab: DashboardLab): void {
  test('the home page has what is unhealthy in all clusters, until it recovers', async () => {
    const { gateway, cluster, kubelet, namespace, open } = await lab();
    await gateway.register('second', kubeconfigFor(cluster));
    onTestFinished(async () => void (await gateway.admin.mutate('clusterRemove', { cluster: 'second' })));
    const { token } = await createKey(gateway.admin, { role: 'VIEWER', namespaces: [namespace] });
    const main = (await kubelet.createPod({ namespace, name: 'crasher' })).container();
    await main.start();
    const page = await open({ token, namespace: '' });
    await page.card('Failing pods').getByText('No pod is failing.').waitFor();

    await main.exit(1, { backOff: true });
    const row = (name: string) =>
      expect.stringContaining(`crasher | Pod · CrashLoopBackOff · ${name}/${namespace} | Degraded`);
    await expect.poll(() => page.rows('Failing pods')).toEqual([row('lab'), row('second')]);
    await main.start();
    await expect.poll(() => page.rows('Failing pods')).toEqual([]);
  });

  test('the table draws a window of thousands of rows, and scrolls, sorts and searches all of them', async () => {
    const { kube, at, open } = await lab();
    const names = Array.from({ length: 2000 }, (_, index) => `row-${String(index).padStart(4, '0')}`);
    const create = (name: string) => kube.post(at.path('ConfigMap'), { metadata: { name } });
    for (let from = 0; from < names.length; from += 50) await Promise.all(names.slice(from, from + 50).map(create));
    const dashboard = await open({ page: 'search', kind: 'ConfigMap', text: 'row-' });
    const { page } = dashboard;
    const drawn = () => dashboard.names('Results');
    const scroller = page.locator('.scroller');
    const topRow = () =>
      scroller.evaluate((element) => {
        const { left, bottom } = element.querySelector('thead')?.getBoundingClientRect() ?? new DOMRect();
        return document.elementFromPoint(left + 30, bottom + 18)?.textContent;
      });
    await expect.poll(drawn).toEqual(names.slice(0, 120));
    await page.getByText('2,000 found').waitFor();

    await scroller.evaluate((element) => element.scrollTo({ top: 1000 * 36 }));
    await expect.poll(topRow).toBe('row-1000');
    expect(await drawn()).toEqual(names.slice(960, 1080));
    await kube.delete(at.path('ConfigMap', 'row-1000'));
    await expect.poll(topRow).toBe('row-1001');
    await scroller.evaluate((element) => element.scrollTo({ top: element.scrollHeight }));
    await expect.poll(async () => (await drawn()).at(-1)).toBe('row-1999');

    await dashboard.button('Name').click();
    await expect.poll(topRow).toBe('row-1999');
    await page.getByRole('searchbox').press('End');
    await page.keyboard.type(' w-012');
    await expect.poll(drawn).toEqual(names.slice(120, 130).reverse());
    await page.reload();
    await expect.poll(drawn).toEqual(names.slice(120, 130).reverse());
  });

  test('bare pods and the pods of a bare ReplicaSet can be reached by keyboard, at the width of a phone', async () => {
    const { at, open } = await lab();
    await at.run('ReplicaSet', 'set');
    await at.create('Pod', 'loner', at.podSpec());
    const dashboard = await open();
    const { page } = dashboard;
    await page.setViewportSize({ width: 390, height: 800 });
    const width = () => page.evaluate(() => document.documentElement.scrollWidth);
    async function follow(name: string): Promise<void> {
      await expect
        .poll(() => page.keyboard.press('Tab').then(() => page.evaluate(() => document.activeElement?.textContent)))
        .toBe(name);
      await page.keyboard.press('Enter');
      await expect.poll(() => page.locator('h1').allInnerTexts()).toEqual([name]);
    }
    await expect.poll(() => dashboard.names('Pods without a workload')).toEqual(['loner']);
    expect(await width()).toBe(390);

    await follow('set');
    await expect.poll(() => page.locator('h1:focus').allInnerTexts()).toEqual(['set']);
    await expect.poll(() => dashboard.rows('Tree')).toHaveLength(2);
    expect(await width()).toBe(390);
    const topOf = async (title: string) => (await dashboard.card(title).boundingBox())?.y ?? Number.NaN;
    expect(await topOf('Logs')).toBeLessThan(await topOf('Events'));
    const [pod] = await at.pods('set');
    await follow(pod?.name ?? '');
    await follow('Search');
    await dashboard.card('Results').waitFor();
    expect(await width()).toBe(390);
  });

  test('a link to what is unknown or forbidden says so, and shows nothing else in its place', async () => {
    const { gateway, origin, namespace, open } = await lab();
    const { token } = await createKey(gateway.admin, { role: 'VIEWER', namespaces: [namespace, 'absent'] });
    const dashboard = await open({ token, cluster: 'lab' });
    await dashboard.card('Workloads').getByText(`No workload runs in ${namespace}.`).waitFor();
    const links = {
      'namespace=default': 'namespace “default” in lab',
      'namespace=absent': 'namespace “absent” in lab',
      'cluster=%3Cb%3Eother': 'cluster “<b>other”',
      [`namespace=${namespace}&kind=Deployment&name=web`]: 'Deployment “web”',
    };
    for (const [fragment, what] of Object.entries(links)) {
      await dashboard.page.goto(`${origin}/#${fragment}`);
      await expect.poll(dashboard.alerts).toEqual([`There is no ${what}, or you may not see it.`]);
      expect(await dashboard.page.getByRole('region').count()).toBe(0);
    }
    await dashboard.page.goto(`${origin}/#page=runs&namespace=default`);
    await expect.poll(dashboard.alerts).toEqual(['There is no namespace “default” in lab, or you may not see it.']);
  });
}
