import type { V1ConfigMap } from '@kubernetes/client-node';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { StandInExec } from '../../../lab/stand-in-exec.ts';
import { startStandInMetrics } from '../../../lab/stand-in-metrics.ts';
import type { DashboardLab } from '../../harness/dashboard-lab.ts';
import { READY } from '../../harness/deploys.ts';

const BAD_IMAGE = {
  containerStatuses: [
    {
      name: 'main',
      image: 'bad',
      imageID: '',
      ready: false,
      restartCount: 0,
      state: { waiting: { reason: 'ImagePullBackOff' } },
    },
  ],
};

export function testWorkload(lab: DashboardLab): void {
  test('a Deployment is scaled, rolls out to its end, is red with a bad image, and says when it is deleted', async () => {
    const { kube, at, onNode, deployer, open } = await lab();
    const [list, page] = [await open(), await open({ kind: 'Deployment', name: 'web' })];
    const labels = { 'fairlead.dev/app': 'web' };
    const template = { metadata: { labels }, spec: at.podSpec({}, onNode) };
    await at.create('Deployment', 'web', { replicas: 0, selector: { matchLabels: labels }, template });
    await expect.poll(() => list.rows('Workloads')).toEqual(['web | Deployment · 0/0 ready | Healthy']);

    await page.page.getByLabel('Replicas').fill('1');
    await page.button('Scale').click();
    await expect.poll(page.heading).toEqual(['web', 'Progressing']);
    await expect.poll(async () => (await page.rows('Events')).join()).toMatch(/ScalingReplicaSet/);
    await deployer.report('web', READY);
    await expect.poll(page.heading).toEqual(['web', 'Healthy']);

    const tree = async () => (await page.rows('Tree')).map((row) => row.split(' | ')[1]).sort();
    page.page.once('dialog', (dialog) => dialog.accept());
    await page.button('Restart').click();
    await expect.poll(tree).toContain('ReplicaSet · 0/1 ready');
    await deployer.report('web', READY);
    await expect
      .poll(tree)
      .toEqual(['Deployment · 1/1 ready', 'Pod · Running', 'ReplicaSet · 0/0 ready', 'ReplicaSet · 1/1 ready']);
    await expect.poll(page.heading).toEqual(['web', 'Healthy']);
    await expect.poll(() => list.redNames('Workloads')).toEqual([]);

    await kube.patch(at.path('Deployment', 'web'), {
      spec: { template: { spec: at.podSpec({ image: 'bad' }, onNode) } },
    });
    await deployer.report('web', BAD_IMAGE);
    await expect.poll(page.problems).toEqual(['IMAGE_PULL']);
    await expect.poll(() => list.redNames('Workloads')).toEqual(['web']);
    await list.link('Overview').click();
    await expect.poll(() => list.redNames('Unhealthy workloads')).toContain('web');

    await kube.delete(at.path('Deployment', 'web'));
    await expect.poll(page.alerts).toEqual(['Deployment web has been deleted.']);
  });

  test.for([
    { what: 'init container', options: { initContainers: ['broken'] }, others: [] },
    { what: 'sidecar', options: { containers: ['main', 'broken'] }, others: ['serving'] },
  ])('the logs of a crashing $what are shown as text, and a link keeps that container', async ({ options, others }) => {
    const { kubelet, namespace, open } = await lab();
    const pod = await kubelet.createPod({ namespace, name: 'api', ...options });
    for (const line of others)
      await pod
        .container()
        .start()
        .then(() => pod.container().write(line));
    const cause = '<img src=x> no database';
    await pod.container('broken').start();
    pod.container('broken').write(cause);
    await pod.container('broken').exit(1, { backOff: true });

    const page = await open();
    await expect.poll(() => page.redNames('Pods without a workload')).toEqual(['api']);
    await page.link('api').click();
    await expect.poll(page.problems).toEqual(['CRASH_LOOP']);
    await expect.poll(page.lines).toEqual([...others, cause]);
    await page.link('Logs of broken').click();
    await expect.poll(page.lines).toEqual([cause]);
    await page.page.reload();
    const picker = page.page.getByLabel('Container', { exact: true });
    expect(await picker.inputValue()).toBe('broken');
    await expect.poll(page.lines).toEqual([cause]);
    await picker.selectOption('main');
    await expect.poll(page.lines).toEqual(others);
  });

  test('YAML is saved only after its diff, and never over a later change', async () => {
    const { kube, at, open } = await lab();
    const path = at.path('ConfigMap', 'flags');
    await kube.post(at.path('ConfigMap'), { metadata: { name: 'flags' }, data: { banner: 'old' } });
    const page = await open({ kind: 'ConfigMap', name: 'flags' });
    const banner = async () => (await kube.get<V1ConfigMap>(path)).data?.banner;
    const editor = page.page.getByLabel('Manifest');
    async function review(from: string, to: string): Promise<void> {
      // Until a save has been answered, the editor is hidden and holds the saved draft.
      await editor.waitFor();
      await expect.poll(() => editor.inputValue()).toContain(`banner: ${from}`);
      await editor.fill((await editor.inputValue()).replace(`banner: ${from}`, `banner: ${to}`));
      await page.button('Review changes').click();
      await expect.poll(page.changedLines).toEqual([`-banner: ${from}`, `+banner: ${to}`]);
    }
    await review('old', 'new');
    expect(await banner()).toBe('old');
    await page.button('Save').click();
    await expect.poll(banner).toBe('new');

    await review('new', 'mine');
    await kube.patch(path, { data: { banner: 'theirs' } });
    await expect.poll(page.alerts).toEqual([expect.stringContaining('has changed since you began')]);
    await page.button('Save').click();
    await expect.poll(page.alerts).toHaveLength(2);
    expect(await banner()).toBe('theirs');
    expect(await editor.inputValue()).toContain('banner: mine');
  });

  test('it shows usage, and a terminal that carries keys and output and outlives a change of tab', async () => {
    const { kube, origin, namespace, at, open, standInDeployment } = await lab();
    const main = (await (await standInDeployment('api'))('api-a')).container();
    await main.start();
    const metrics = await startStandInMetrics(kube);
    onTestFinished(() => metrics.stop());
    const containers = [{ name: 'main', usage: { cpu: '120m', memory: '640Ki' } }];
    await at.create('Pod', 'unbounded', at.podSpec({ resources: { requests: { cpu: '0' } } }));
    metrics.measurements.pods = ['api-a', 'unbounded'].map((name) => ({ namespace, name, containers }));
    const shells: StandInExec[] = [];
    main.onExec = (exec) => (exec.command.includes('exit 0') ? exec.exit(0) : shells.push(exec));

    const dashboard = await open({ kind: 'Deployment', name: 'api', tab: 'terminal' });
    const { page } = dashboard;
    const screen = () => page.locator('.xterm-rows').innerText();
    await dashboard.button('Open a shell').click();
    const shell = await vi.waitUntil(() => shells[0], { timeout: 60_000 });
    await shell.print('ready $ ');
    await expect.poll(screen).toContain('ready $');
    await page.keyboard.type('ls\n');
    await expect.poll(() => shell.input.toString()).toBe('ls\r');
    expect(shell.sizes.at(-1)).toMatch(/^\d+x\d+$/);
    await dashboard.link('YAML').click();
    await dashboard.link('Terminal').click();
    shell.exit(3);
    await expect.poll(screen).toMatch(/ready \$.*\[exit code 3\]/s);
    await expect
      .poll(() => page.locator('.tile b').allInnerTexts())
      .toEqual(expect.arrayContaining(['120m', '640 KiB']));

    await page.goto(`${origin}/#namespace=${namespace}&kind=Pod&name=unbounded`);
    await page.getByRole('heading', { name: 'unbounded' }).waitFor();
    await expect.poll(() => page.locator('.tile dd').nth(1).textContent()).toBe('120m ');
  });
}
