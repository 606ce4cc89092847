import { chromium } from 'playwright-core';
import { serveDashboard } from '../scripts/demo/dashboard.ts';
import { findProgram } from '../src/lib/programs.ts';
import type { Client } from '../test/harness/client.ts';

/** The built dashboard in Chromium, signed in as `client`, at the link whose fragment is `route`. */
export async function openDashboard(client: Client, route: string, deviceScaleFactor = 1) {
  const executablePath = findProgram('chromium');
  if (!executablePath) throw new Error('chromium is not on PATH: run `sudo apt-get install chromium`');
  const { origin, stop } = await serveDashboard(new URL(client.url).origin);
  const browser = await chromium.launch({
    executablePath,
    args: ['--disable-background-networking', '--no-proxy-server'],
  });
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, deviceScaleFactor });
  await page.goto(`${origin}/#token=${client.token}&${route}`);
  return { page, close: () => browser.close().finally(stop) };
}
