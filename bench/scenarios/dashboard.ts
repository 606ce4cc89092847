import type { Page } from 'playwright-core';
import { buildDashboard } from '../../scripts/demo/dashboard.ts';
import { openDashboard } from '../dashboard-page.ts';
import type { Environment } from '../environment.ts';
import { type Figure, millisecondsOf, percentile } from '../figure.ts';
import { createPods } from '../pods.ts';

/** A fast turn of the wheel: a hundred rows a second. */
const PIXELS_PER_FRAME = 60;

/** The dashboard's table in Chromium. One API server is registered as two clusters, which have 50,000 pods together. */
export async function* dashboard(environment: Environment): AsyncGenerator<Figure> {
  const { kube, plane, quick } = environment;
  const count = quick ? 5000 : 50_000;
  const total = count.toLocaleString('en');
  const namespaces = await Promise.all(Array.from({ length: 50 }, () => kube.createNamespace('table')));
  const pods = Array.from({ length: count / 2 }, (_, at) => ({
    namespace: namespaces[at % 50] ?? '',
    name: `web-${at}`,
  }));
  await Promise.all([createPods(kube, pods), buildDashboard()]);
  const { admin } = await environment.gateway();
  await admin.mutate('clusterRegister', { name: 'second', kubeconfig: plane.kubeconfig });

  const { page, close } = await openDashboard(admin, 'page=search');
  try {
    await page.getByText(`${total} found`).waitFor({ timeout: 300_000 });
    const frames = await scrollSteadily(page, 600);
    const times = frames.map(({ ms }) => ms);
    yield {
      what: `scrolling a table of ${total} pods: the median frame`,
      value: percentile(times, 50),
      unit: 'ms',
      atMost: 20,
    };
    yield { what: 'p99', value: percentile(times, 99), unit: 'ms' };
    const blank = frames.filter(({ isBlank }) => isBlank).length;
    yield { what: 'frames in which rows were missing', value: (100 * blank) / frames.length, unit: '%' };

    const jumps: number[] = [];
    for (let step = 19; step > 0; step--) jumps.push(await millisecondsOf(() => jumpTo(page, (step * count) / 20)));
    yield { what: 'a jump of the scrollbar, until its rows are drawn', value: percentile(jumps, 50), unit: 'ms' };
    yield { what: 'rows in the page', value: await page.locator('tbody tr').count(), unit: '', atMost: 120 };
  } finally {
    await close();
  }
}

function scrollSteadily(page: Page, frameCount: number) {
  return page.locator('.scroller').evaluate(
    async (scroller, [frameCount, pixels]) => {
      const frames: { ms: number; isBlank: boolean }[] = [];
      let last = await new Promise<number>(requestAnimationFrame);
      while (frames.length < frameCount) {
        scroller.scrollBy(0, pixels);
        const now = await new Promise<number>(requestAnimationFrame);
        const drawnTo = scroller.querySelector('tbody tr:last-child')?.getBoundingClientRect().bottom ?? 0;
        frames.push({ ms: now - last, isBlank: drawnTo < scroller.getBoundingClientRect().bottom });
        last = now;
      }
      return frames;
    },
    [frameCount, PIXELS_PER_FRAME] as const,
  );
}

function jumpTo(page: Page, row: number): Promise<void> {
  return page.locator('.scroller').evaluate(async (scroller, row) => {
    scroller.scrollTo({ top: row * (scroller.querySelector('tbody tr')?.getBoundingClientRect().height ?? 0) });
    while (!scroller.querySelector(`[aria-rowindex="${row + 2}"]`)) await new Promise(requestAnimationFrame);
  }, row);
}
