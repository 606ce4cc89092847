import '../../scripts/bundle.ts';
import { run } from '../../lab/workspace.ts';
import { packaged } from '../../src/lib/package-root.ts';

/** Brings `dist` up to date. Child gateways start from there, at a third of the CPU that they take through tsx. */
export default async function setup(): Promise<void> {
  const incremental = ['--incremental', '--tsBuildInfoFile', 'dist/.tsbuildinfo'];
  await run(packaged('node_modules/.bin/tsc'), ['--noCheck', ...incremental], { cwd: packaged('') });
}
