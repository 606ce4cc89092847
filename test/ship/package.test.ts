import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { run, Workspace } from '../../lab/workspace.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { Client } from '../harness/client.ts';
import { isolatedSettings } from '../harness/gateway.ts';
import { expectComplete, launch } from './installed.ts';

const { version } = JSON.parse(readFileSync(packaged('package.json'), 'utf8'));
const workspace = new Workspace('package');
const copy = workspace.path('copy');
const TARBALL = `fairlead-${version}.tgz`;
const SOURCES = { tarball: `${copy}/${TARBALL}`, 'git URL': `git+file://${copy}` };

/** As from a shell: under `npm run`, variables name this checkout as npm's project. */
function npm(cwd: string, ...args: string[]): Promise<string> {
  const unset = Object.keys(process.env).filter((name) => /^npm_(?!config_(registry|cafile|.*proxy))/.test(name));
  return run('env', [...unset.map((name) => `--unset=${name}`), 'npm', '--prefer-offline', ...args], { cwd });
}

// A copy of the checkout as it is now, in a repository of its own, with the leavings of work in progress.
beforeAll(async () => {
  chmodSync(workspace.folder, 0o711);
  const files = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: packaged(''),
  });
  for (const file of files.split('\0').filter((name) => name && existsSync(packaged(name)))) {
    cpSync(packaged(file), `${copy}/${file}`);
  }
  writeFileSync(`${copy}/src/half-written.ts`, "export const count: number = 'none';\n");
  const git = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false', '-C', copy];
  for (const args of [['init'], ['add', '.'], ['commit', '--message=Copy']]) await run('git', [...git, ...args]);
  symlinkSync(packaged('node_modules'), `${copy}/node_modules`);
  mkdirSync(`${copy}/dist`);
  writeFileSync(`${copy}/dist/stale.js`, '');
  await npm(copy, 'pack');
});
afterAll(() => workspace.remove());

test('a package is built afresh, and holds only what the gateway and its users need', async () => {
  const files = (await run('tar', ['--list', '--file', SOURCES.tarball])).trim().split('\n');
  expect([...new Set(files.map((file) => file.split('/')[1]))].sort().join(' ')).toBe(
    'LICENSE README.md dist docs migrations modules package.json schema',
  );
  expect(files).toEqual(expect.arrayContaining(['package/dist/cli.js', 'package/schema/schema.graphql']));
  expect(files).not.toContain('package/dist/stale.js');
});

test.for([
  ['globally', 'tarball'],
  ['globally', 'git URL'],
  ['as a dependency', 'tarball'],
  ['as a dependency', 'git URL'],
] as const)('installed %s from a %s, it serves, provisions, examines itself and stops', async ([how, source]) => {
  const folder = workspace.path(`${how.at(0)}-${source.at(0)}`);
  mkdirSync(folder);
  writeFileSync(`${folder}/package.json`, '{}');
  // npm cannot build what it installs globally, so the docs have a git URL packed first.
  const packsFirst = how === 'globally' && source === 'git URL';
  if (packsFirst) await npm(folder, 'pack', SOURCES[source]);
  const flags = how === 'globally' ? ['--global', '--prefix', folder] : [];
  await npm(folder, 'install', ...flags, packsFirst ? `./${TARBALL}` : SOURCES[source]);
  const fairlead = `${folder}/${how === 'globally' ? 'bin' : 'node_modules/.bin'}/fairlead`;
  const env = { PATH: process.env.PATH, ...isolatedSettings(`${folder}/data`) };

  const gateway = launch([fairlead], env);
  const url = await gateway.url();
  await expectComplete(new Client(url, readFileSync(`${folder}/data/admin-token`, 'utf8').trim()));
  expect(await launch([fairlead, '--version'], env).ended).toEqual({ code: 0, output: `${version}\n` });
  expect(await launch([fairlead, 'doctor'], env).ended).toEqual({
    code: 0,
    output: expect.stringMatching(/^ok +postgres: .*\nok +tofu: .*\nok +database: it answers\n/),
  });
  gateway.child.kill('SIGTERM');
  expect((await gateway.ended).code).toBe(0);
});
