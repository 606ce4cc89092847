import { afterAll, beforeAll, expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { reservePorts } from '../../lab/ports.ts';
import { type LabRegistry, startRegistry } from '../../lab/registry.ts';
import { StandInClouds } from '../../lab/stand-in-clouds.ts';
import { cloudSettings, createCredential } from '../harness/clouds.ts';
import { TestGateway } from '../harness/gateway.ts';

const login = { username: 'robot', password: 'first:pässword' };
const { ports, release } = await reservePorts('registry', 'nothing');
const clouds = await StandInClouds.start();
const gateway = new TestGateway(cloudSettings(clouds.endpoints));
let real: LabRegistry;
beforeAll(async () => {
  [real] = await Promise.all([startRegistry(ports.registry, { login, pageSize: 2 }), gateway.start()]);
  for (const repository of ['team/a', 'team/b', 'team/c', 'teammate/d']) await real.push(repository, 'v1');
  await real.push('team/a', 'v2');
});
afterAll(async () => {
  await Promise.all([gateway.stop(), real?.stop(), clouds.stop()]);
  release();
});

const read = (name: string, fields: string) => gateway.admin.request(`{ registry(id: "${name}") { ${fields} } }`);

async function connect(input: object): Promise<string> {
  const name = uniqueName('registry');
  await gateway.admin.mutate('registryConnect', { name, ...input });
  return name;
}

test('a registry lists what is under its prefix, through pages, however its address was typed', async () => {
  const name = await connect({ url: ` HTTP://${real.host}/v2/team/ `, ...login, verify: true });
  const { data } = await read(name, 'url repositories a: tags(repository: "a") none: tags(repository: "team/none")');
  expect(data).toEqual({
    registry: { url: `${real.host}/team`, repositories: ['team/a', 'team/b', 'team/c'], a: ['v1', 'v2'], none: null },
  });
});

test('a login that fails `verify` is not stored, and without it none is tried', async () => {
  const wrong = { name: uniqueName('wrong'), url: real.host, ...login, password: 'wrong' };
  expect(await gateway.admin.failure('registryConnect', { ...wrong, verify: true })).toMatch(/^INVALID_INPUT/);
  expect((await read(wrong.name, 'id')).data).toEqual({ registry: null });
  await gateway.admin.mutate('registryConnect', wrong);
  expect(await read(wrong.name, 'name repositories')).toMatchObject({
    data: { registry: { name: wrong.name, repositories: null } },
    errors: [{ extensions: { code: 'FORBIDDEN' } }],
  });

  await gateway.admin.mutate('registryUpdate', { registry: wrong.name, password: login.password, verify: true });
  expect(
    await gateway.admin.failure('registryUpdate', { registry: wrong.name, username: 'other', verify: true }),
  ).toMatch(/^INVALID_INPUT/);
  expect((await read(wrong.name, 'repositories')).errors).toBeUndefined();
  const down = await connect({ url: `127.0.0.1:${ports.nothing}`, ...login });
  expect((await read(down, 'repositories')).errors).toMatchObject([{ extensions: { code: 'UNAVAILABLE' } }]);
});

test('an import names what it cannot use, and a second import updates the logins', async () => {
  const project = uniqueName('imports');
  await gateway.admin.mutate('projectCreate', { name: project });
  const imported = (password: string) => {
    const auth = Buffer.from(`robot:${password}`).toString('base64');
    const auths = {
      [real.host]: { auth },
      'https://index.docker.io/v1/': { auth },
      'azure.invalid': { identitytoken: 'token' },
      'long.invalid': { username: 'robot', password: 'x'.repeat(20_000) },
    };
    const dockerConfig = `\ufeff${JSON.stringify({ auths, credHelpers: { 'helped.invalid': 'gcloud' } }, null, '\t')}\r\n`;
    return gateway.admin.mutate<{ warnings: string[] }>(
      'registryImport',
      { project, dockerConfig },
      'registries { id name } warnings',
    );
  };
  const first = await imported('stale');
  expect(first).toMatchObject({ registries: [{ name: real.host }, { name: 'docker.io' }] });
  expect(first.warnings).toEqual(['azure', 'helped', 'long'].map((host) => expect.stringContaining(`${host}.invalid`)));
  expect(await gateway.admin.data(`{ project(id: "${project}") { registries { totalCount } } }`)).toEqual({
    project: { registries: { totalCount: 2 } },
  });
  expect(await imported(login.password)).toEqual(first);
  expect((await read(`${project}/${real.host}`, 'tags(repository: "team/b")')).data).toEqual({
    registry: { tags: ['v1'] },
  });
});

test("a cloud credential goes only to its own provider's registries", async () => {
  const credential = await createCredential(gateway.admin, clouds.digitalOceanInput());
  for (const url of [
    real.host,
    'registry.digitalocean.com.evil.invalid',
    'http://registry.digitalocean.com',
    'gcr.io/shop',
  ]) {
    expect(await gateway.admin.failure('registryConnect', { name: 'n', url, credential }), url).toMatch(
      /^INVALID_INPUT/,
    );
  }
  clouds.registries.set('shop', ['web', 'api']);
  const name = await connect({ url: 'registry.digitalocean.com/shop', credential });
  expect((await read(name, 'repositories credential { name }')).data).toEqual({
    registry: { repositories: ['shop/api', 'shop/web'], credential: { name: credential } },
  });
});

test('half a login, two ways to sign in, and a password in the address are refused without being quoted', async () => {
  const inputs = [
    { username: 'robot' },
    { password: 'hunter2' },
    { ...login, credential: 'x' },
    { url: 'https://robot:hunter2@host.invalid' },
  ];
  for (const input of inputs) {
    const failure = await gateway.admin.failure('registryConnect', { name: 'n', url: real.host, ...input });
    expect([failure.split(':')[0], failure.includes('hunter2')]).toEqual(['INVALID_INPUT', false]);
  }
  expect(JSON.stringify(await gateway.admin.data('{ project { activity { nodes { data } } } }'))).not.toContain(
    'hunter2',
  );
});

test('a key has the registries that it lists, and one for some namespaces has none otherwise', async () => {
  const [ours] = await Promise.all([connect({ url: real.host }), connect({ url: real.host })]);
  const seen = async (scope: object) =>
    (await gateway.key({ role: 'VIEWER', ...scope })).data(
      '{ viewer { scope { registries { name } } } project { registries { nodes { name } } } }',
    );
  const only = (names: object[]) => ({
    viewer: { scope: { registries: names } },
    project: { registries: { nodes: names } },
  });
  expect(await seen({ registries: [ours] })).toEqual(only([{ name: ours }]));
  expect(await seen({ namespaces: ['shop'] })).toEqual(only([]));
  expect(await gateway.admin.failure('apiKeyCreate', { name: 'k', role: 'VIEWER', registries: [] })).toMatch(
    /^INVALID_INPUT/,
  );
});
