import { cpSync, mkdirSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { digest } from '../src/lib/digest.ts';
import { findProgram } from '../src/lib/programs.ts';
import { crane, type LabNode } from './node.ts';
import { cached, ensurePrograms } from './programs.ts';
import { run } from './workspace.ts';

/** Adds this machine's `node` and `tofu` to the node's busybox, and returns the settings with which Jobs run on it. */
export async function runnerSettings(
  node: Omit<LabNode, 'stop'>,
  gatewayPort: number,
  progress: (step: string) => void,
) {
  await ensurePrograms(['tofu'], progress);
  const programs = { node: process.execPath, tofu: realpathSync(findProgram('tofu') ?? 'tofu') };
  const folder = await cached(`runner-layer-${digest(JSON.stringify([programs, process.version]), 8)}`, (into) => {
    progress('Making an image for OpenTofu runners');
    return makeLayer(programs, into);
  });
  const image = `127.0.0.1:${node.registryPort}/runner:1`;
  await crane(['append', '--base', node.image, '--new_layer', join(folder, 'layer.tar.gz'), '--new_tag', image]);
  // Under emulation, OpenTofu is quicker on one thread and with little garbage collection.
  await crane(['mutate', image, '--env=GOMAXPROCS=1', '--env=GOGC=400']);
  return { FAIRLEAD_RUNNER_IMAGE: image, FAIRLEAD_PUBLIC_URL: `http://10.0.2.2:${gatewayPort}` };
}

async function makeLayer(programs: Record<string, string>, folder: string): Promise<void> {
  const root = join(folder, 'root');
  mkdirSync(root, { recursive: true });
  const copy = (from: string, to: string) => cpSync(realpathSync(from), join(root, to));
  for (const [name, path] of Object.entries(programs)) copy(path, `bin/${name}`);
  // tofu needs only the loader, which is among node's.
  for (const [, name, path = ''] of (await run('ldd', [process.execPath])).matchAll(/(?:(\S+) => )?(\/\S+) \(/g)) {
    copy(path, name && !name.startsWith('/') ? `lib/${name}` : (name ?? path));
  }
  const flags = ['--create', '--owner=0', '--group=0', '--mode=a+rX', '--use-compress-program=gzip -1'];
  await run('tar', [...flags, '--file', join(folder, 'layer.tar.gz'), '.'], { cwd: root });
  await rm(root, { recursive: true });
}
