import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { listenOnLoopback, reservePorts } from '../../lab/ports.ts';
import { findProgram } from '../../src/lib/programs.ts';
import { Demo } from '../harness/demo.ts';
import { allExamples } from '../harness/examples.ts';

function start(env?: Record<string, string>): Demo {
  const demo = new Demo(env);
  onTestFinished(() => demo.dispose());
  return demo;
}

/** A PATH with every program of this machine's but QEMU. */
function pathWithoutQemu(): string {
  const substitute = mkdtempSync(join(tmpdir(), 'fairlead-path-'));
  onTestFinished(() => rmSync(substitute, { recursive: true }));
  // PostgreSQL's user runs programs from here too.
  chmodSync(substitute, 0o755);
  const folders = (process.env.PATH ?? '').split(delimiter);
  const withQemu = folders.filter((folder) => existsSync(join(folder, 'qemu-system-x86_64')));
  const programs = new Map(withQemu.flatMap((folder) => readdirSync(folder).map((name) => [name, join(folder, name)])));
  for (const [name, path] of programs) if (!name.startsWith('qemu-')) symlinkSync(path, join(substitute, name));
  return folders.map((folder) => (withQemu.includes(folder) ? substitute : folder)).join(delimiter);
}

test('a port in use gives one line, before anything is started', async () => {
  const squatter = createServer();
  const port = await listenOnLoopback(squatter);
  onTestFinished(() => void squatter.close());
  const demo = start({ PORT: String(port) });
  expect(await demo.ended()).toBe(1);
  expect(demo.output).toMatch(new RegExp(`^fairlead: cannot listen on 127.0.0.1:${port}: the port is in use; .*\n$`));
  expect(demo.remains()).toEqual([]);
});

test('a bad setting gives one line', async () => {
  const demo = start({ PORT: 'eighty' });
  expect(await demo.ended()).toBe(1);
  expect(demo.output).toBe('fairlead: PORT: expected a whole number from 0 to 65535\n');
});

test.for(['kube-apiserver', 'initdb', 'qemu-system'])('Ctrl-C as %s starts leaves nothing behind', async (program) => {
  const demo = start();
  await expect.poll(() => demo.processes().join('\n'), { interval: 25 }).toContain(program);
  await demo.pressCtrlC();
  await expect.poll(demo.remains, { timeout: 10_000 }).toEqual([]);
  expect(demo.output).not.toMatch(/fairlead:|Error|did not start|#token/);
});

test('a dashboard that cannot be built costs one line, and the rest works', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'fairlead-npm-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const npm = `#!/bin/sh\n[ "$3" = demo ] && exec '${findProgram('npm')}' "$@"\necho no registry >&2; exit 1\n`;
  writeFileSync(join(folder, 'npm'), npm, { mode: 0o755 });
  const demo = start({ PATH: folder + delimiter + pathWithoutQemu() });
  await demo.ready();
  expect(demo.output).toMatch(/\n\nThere is no dashboard: `npm (ci|run build)` failed in examples\/dashboard\n\n/);
  expect(await demo.admin().code('{ viewer { name } }')).toBe('OK');
});

test('without QEMU it says what to install and serves the control plane, also in a second run', async () => {
  const { ports, release } = await reservePorts('gateway');
  onTestFinished(() => void release());
  const env = { PATH: pathWithoutQemu(), PORT: String(ports.gateway) };
  for (const _run of ['first', 'second']) {
    const demo = start(env);
    await demo.ready();
    expect(demo.output).toContain('sudo apt-get install --no-install-recommends qemu-system-x86');
    const pods = () =>
      demo.admin().data('{ cluster(id: "demo") { pods(labelSelector: "app=web") { nodes { status } } } }');
    await expect.poll(pods).toEqual({ cluster: { pods: { nodes: [{ status: 'Pending' }, { status: 'Pending' }] } } });
    for (const { place, text } of allExamples().filter(({ place }) => place.startsWith('schema/'))) {
      expect(await demo.errorsOf(text), place).toEqual([]);
    }
    await demo.pressCtrlC();
    await expect.poll(demo.remains, { timeout: 10_000 }).toEqual([]);
  }
});
