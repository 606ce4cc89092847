import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { reservePorts } from '../../lab/ports.ts';
import { ensurePrograms } from '../../lab/programs.ts';
import { type LabRegistry, type RegistryOptions, startRegistry } from '../../lab/registry.ts';
import { run, Workspace } from '../../lab/workspace.ts';
import type { Login } from '../../src/lib/login.ts';
import { kpackKey, parseAddress } from '../../src/oci/address.ts';
import { processesOf } from '../../src/oci/buildpacks.ts';
import { RegistryClient } from '../../src/oci/client.ts';
import { readDockerConfig, writeDockerConfig } from '../../src/oci/docker-config.ts';

const LOGIN = { username: 'robot$ci', password: 'pä:ss wörd' };
const REPOSITORIES = ['public/tool', 'team', 'team/api', 'team/sub/web', 'teammate/api'];

function client(address: string, login?: Login): RegistryClient {
  return new RegistryClient(parseAddress('url', address), login, { fetch, timeoutMs: 20_000 });
}

/** A registry with the tag 1 in each of the repositories, for the tests of the enclosing block. */
function useRegistry(options: RegistryOptions): () => LabRegistry {
  let registry: LabRegistry;
  let release: () => void;
  beforeAll(async () => {
    const reservation = await reservePorts('registry');
    release = reservation.release;
    registry = await startRegistry(reservation.ports.registry, { pageSize: 2, ...options });
    for (const repository of REPOSITORIES) await registry.push(repository, '1');
  });
  afterAll(() => registry.stop().finally(release));
  return () => registry;
}

describe.each([
  ['a password', { login: LOGIN }],
  ['tokens', { login: LOGIN, tokens: true }],
])('a registry with %s', (_, options) => {
  const registry = useRegistry(options);
  const at = (prefix = '') => client(`${registry().host}/${prefix}`, LOGIN);

  test('accepts the login, typed with http:// or with no scheme', async () => {
    await expect(at().verify()).resolves.toBeUndefined();
    await expect(client(`http://${registry().host}/v2/`, LOGIN).verify()).resolves.toBeUndefined();
  });

  test('a wrong login is invalid input to verify, and forbidden elsewhere', async () => {
    const wrong = client(registry().host, { ...LOGIN, password: 'hunter2' });
    const message = expect.stringMatching(/^127\S+ refused to let this login sign in \(HTTP 401[^)]*\)$/);
    await expect(wrong.verify()).rejects.toMatchObject({ code: 'INVALID_INPUT', message });
    await expect(wrong.repositories()).rejects.toMatchObject({ code: 'FORBIDDEN' });
    await expect(wrong.tags('team/api')).rejects.toMatchObject({ code: 'FORBIDDEN' });
  });

  test('says that a private repository needs a login', async () => {
    await expect(client(registry().host).tags('team/api')).rejects.toMatchObject({
      code: 'FORBIDDEN',
      message: `${registry().host} needs a login to list tags (HTTP 401, UNAUTHORIZED: authentication required)`,
    });
  });

  test('lists the repositories of every page, and only those at or under the prefix', async () => {
    expect(await at().repositories()).toEqual(REPOSITORIES);
    expect(await at('team').repositories()).toEqual(['team', 'team/api', 'team/sub/web']);
    expect(await at('nobody').repositories()).toEqual([]);
  });

  test('lists tags by a full name or a relative one, and never outside the prefix', async () => {
    await registry().push('team/sub/web', 'v2.0_RC-1');
    expect((await at('team').tags('team/sub/web'))?.sort()).toEqual(['1', 'v2.0_RC-1']);
    expect((await at('team').tags('sub/web'))?.sort()).toEqual(['1', 'v2.0_RC-1']);
    expect(await at('team').tags('teammate/api')).toBeUndefined();
    expect(await at().tags('teammate/api')).toEqual(['1']);
  });

  test.each([
    ['oci', false],
    ['oci', true],
    ['docker', false],
    ['docker', true],
  ] as const)('reads an image in the %s format (behind an index: %s) by tag and by digest', async (format, index) => {
    const processes = [{ type: 'web', command: ['node'], args: ['server.js'], direct: true }];
    const labels = { 'io.buildpacks.build.metadata': JSON.stringify({ processes }), owner: 'Zoë' };
    const ports = [9090, 8080, '53/udp', '443'];
    const digest = await registry().push('team/api', 'built', { labels, ports, format, index });
    const image = await at('team').image('api', 'built');
    expect(image).toEqual({ digest, labels, ports: [443, 8080, 9090] });
    expect(await at('team').image('team/api', digest)).toEqual(image);
    expect(processesOf(image.labels)).toEqual([{ type: 'web', command: 'node server.js', isDefault: false }]);
  });

  test('an image may have no labels or ports, and a missing one is not found', async () => {
    expect(await at().image('team', '1')).toMatchObject({ labels: {}, ports: [] });
    const message = `there is no image ${registry().host}/team:2`;
    await expect(at().image('team', '2')).rejects.toMatchObject({ code: 'NOT_FOUND', message });
  });

  test('after a change of password only the new one works, and the images are still there', async () => {
    const next = { ...LOGIN, password: 'second' };
    await registry().setLogin(next);
    onTestFinished(() => registry().setLogin(LOGIN));
    await expect(at().verify()).rejects.toMatchObject({ code: 'INVALID_INPUT' });
    expect(await client(registry().host, next).tags('team')).toEqual(['1']);
  });
});

describe('a token server', () => {
  const registry = useRegistry({ login: LOGIN, tokens: true });

  test('is asked once for all the pages of a list, and once for all the parts of an image', async () => {
    await registry().push('team/api', 'indexed', { index: true });
    registry().tokenRequests.length = 0;
    await client(registry().host, LOGIN).repositories();
    await client(registry().host, LOGIN).image('team/api', 'indexed');
    expect(registry().tokenRequests.map(({ url }) => Object.fromEntries(url.searchParams))).toEqual([
      { service: 'lab, the registry', scope: 'registry:catalog:*', account: LOGIN.username },
      { service: 'lab, the registry', scope: 'repository:team/api:pull', account: LOGIN.username },
    ]);
  });

  test('lets anyone read a public repository', async () => {
    await client(registry().host).verify();
    expect(await client(registry().host).tags('public/tool')).toEqual(['1']);
  });
});

describe('an open registry', () => {
  const registry = useRegistry({});

  test('needs no login, and is sent none', async () => {
    const options = { fetch, timeoutMs: 20_000, mayReceiveLogin: () => false };
    const guarded = new RegistryClient(parseAddress('url', registry().host), LOGIN, options);
    await guarded.verify();
    expect(await guarded.repositories()).toEqual(REPOSITORIES);
  });
});

describe('crane', () => {
  const registry = useRegistry({ login: LOGIN });
  let workspace: Workspace;
  const crane = (...args: string[]) => run('env', [`DOCKER_CONFIG=${workspace.folder}`, 'crane', ...args]);
  beforeAll(async () => {
    await ensurePrograms(['crane'], () => undefined);
    workspace = new Workspace('crane');
  });
  afterAll(() => workspace.remove());

  test('writes a config that is read back as the same login', async () => {
    await crane('auth', 'login', registry().host, '--username', LOGIN.username, '--password', LOGIN.password);
    const text = readFileSync(workspace.path('config.json'), 'utf8');
    const entries = [{ address: parseAddress('url', registry().host), login: LOGIN }];
    expect(readDockerConfig('dockerConfig', text)).toEqual({ entries, warnings: [] });
  });

  test('pushes with a config written here, and agrees on what it pushed', async () => {
    const address = parseAddress('url', `${registry().host}/team`);
    writeFileSync(workspace.path('config.json'), writeDockerConfig(new Map([[kpackKey(address), LOGIN]])));
    await registry().push('team/api', 'base', { command: ['sh'] });
    const [base, changed] = [`${registry().host}/team/api:base`, `${registry().host}/team/api:changed`];
    await crane('mutate', base, '--label=by=crane', '--exposed-ports=3000/tcp', `--tag=${changed}`);
    const digest = (await crane('digest', changed)).trim();
    const image = await client(registry().host, LOGIN).image('team/api', 'changed');
    expect(image).toEqual({ digest, labels: { by: 'crane' }, ports: [3000] });
    await crane('export', changed, workspace.path('files.tar'));
    expect(await run('tar', ['--list', '--file', workspace.path('files.tar')])).toContain('bin/sh\n');
  });
});
