import { readFileSync } from 'node:fs';
import { stripVTControlCharacters } from 'node:util';
import { Workspace } from '../../lab/workspace.ts';
import { Example } from './example.ts';

export const dashboard = new Example('dashboard');

export async function buildDashboard(): Promise<void> {
  await dashboard.install();
  await dashboard.run('build');
}

/** Serves the built page on a free port of the gateway's host, and passes its `/graphql` on to the gateway. */
export async function serveDashboard(gatewayUrl: string) {
  const workspace = new Workspace('dashboard');
  const stop = () => workspace.remove();
  const host = new URL(gatewayUrl).hostname.replace(/[[\]]/g, '');
  const vite = [process.execPath, dashboard.path('node_modules/vite/bin/vite.js')];
  workspace.start('vite', ['env', `FAIRLEAD_URL=${gatewayUrl}`, ...vite, 'preview', dashboard.path(), '--host', host]);
  const printed = () => stripVTControlCharacters(readFileSync(workspace.path('vite.log'), 'utf8'));
  const origin = () => /(http:\S+:\d+)\//.exec(printed())?.[1] ?? '';
  try {
    await workspace.ready('vite', async () => origin() !== '');
  } catch (error) {
    await stop();
    throw error;
  }
  return { origin: origin(), stop };
}
