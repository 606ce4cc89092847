import { expect, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { configMap, Deployer, plain } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { inLab, Live } from '../harness/live.ts';
import { watch } from '../harness/mirror.ts';
import { useIssuer } from '../harness/people.ts';

const { gateway, kube, cluster } = useGateway();
const { issuer, person } = useIssuer(gateway);

const NAMESPACES = inLab('namespaces { nodes { name } }');
const listing = (...names: string[]) => ({ cluster: { namespaces: { nodes: names.map((name) => ({ name })) } } });
const twoNamespaces = () => Promise.all([kube.createNamespace('production'), kube.createNamespace('staging')]);
const group = (namespace: string) => ({ cluster: 'lab', namespace, name: 'settings', variables: { A: 'b' } });

test("one token reads in both grants' namespaces, and changes only where the role and the scope are of one grant", async () => {
  const [production, staging] = await twoNamespaces();
  const mixed = await person(
    { role: 'VIEWER', namespaces: [production] },
    { role: 'DEVELOPER', namespaces: [staging] },
  );

  expect(await mixed.data(`{ ${NAMESPACES} }`)).toEqual(listing(production, staging));
  expect(await mixed.failure('envGroupSet', group(staging))).toBe('OK');
  expect(await mixed.failure('envGroupSet', group(production))).toMatch(/^FORBIDDEN/);
  const can = (namespace: string) => `can(mutation: "envGroupSet", cluster: "lab", namespace: "${namespace}")`;
  expect(
    await mixed.data(
      `{ viewer { role scope { namespaces } grants { role } a: ${can(staging)} b: ${can(production)} } }`,
    ),
  ).toEqual({
    viewer: {
      role: 'DEVELOPER',
      scope: { namespaces: [staging] },
      grants: [{ role: 'VIEWER' }, { role: 'DEVELOPER' }],
      a: true,
      b: false,
    },
  });

  const history = `{ project { activity(filter: {types: ["envGroup.set"]}) { nodes { outcome actor { name } } } } }`;
  const nodes = ['DENIED', 'OK'].map((outcome) => ({ outcome, actor: { name: mixed.user } }));
  expect(await mixed.data(history)).toEqual({ project: { activity: { nodes } } });
});

test('an action that spans two namespaces needs one grant with both', async () => {
  const namespaces = await twoNamespaces();
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  for (const name of namespaces) await kube.patch(`/api/v1/namespaces/${name}`, { metadata: { labels } });
  const main = JSON.stringify({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'a', namespace: namespaces[1] },
  });
  const deploy = { cluster: 'lab', namespace: namespaces[0], name: 'shop', apps: [{ name: 'plain', main }] };
  const apart = namespaces.map((name) => ({ role: 'DEVELOPER' as const, namespaces: [name] }));

  expect(await (await person(...apart)).failure('deployStart', deploy)).toMatch(/^FORBIDDEN/);
  expect(await (await person(...apart, { role: 'DEVELOPER', namespaces })).failure('deployStart', deploy)).toBe('OK');
});

test('a grant matches only if its user, its group and each of its claims do, exactly', async () => {
  const [team, repository] = [uniqueName('team'), uniqueName('repository')];
  await issuer.grant(gateway.admin, { group: team, claims: { repository, protected: 'true' }, role: 'VIEWER' });
  const matches = async (claims: object) => {
    const client = gateway.client(
      await issuer.token({ sub: 'job', groups: [team], repository, protected: true, ...claims }),
    );
    return (
      (await client.data<{ viewer: { grants: unknown[] } }>('{ viewer { grants { id } } }')).viewer.grants.length > 0
    );
  };
  expect([await matches({}), await matches({ repository: ['other', repository] })]).toEqual([true, true]);
  for (const claims of [
    { groups: [] },
    { repository: `${repository}-fork` },
    { repository: repository.toUpperCase() },
    { repository: undefined },
    { protected: false },
  ])
    expect(await matches(claims), JSON.stringify(claims)).toBe(false);
});

test('a grant at an issuer that serves everybody must fix who it is for', async () => {
  const issuers = { github: 'https://token.actions.githubusercontent.com', google: 'https://accounts.google.com' };
  for (const [name, url] of Object.entries(issuers))
    await gateway.admin.mutate('identityProviderCreate', { name, issuer: url, audiences: ['fairlead'] });
  const grant = (identityProvider: string, match: object) =>
    gateway.admin.failure('grantCreate', { identityProvider, role: 'VIEWER', ...match });

  expect(await grant('github', { claims: { ref: 'refs/heads/main' } })).toMatch(
    /^INVALID_INPUT: claims: anyone can get a token/,
  );
  expect(await grant('google', { claims: { email_verified: 'true' } })).toMatch(
    /^INVALID_INPUT: claims: anyone can get a token/,
  );
  expect(await grant('google', {})).toBe('INVALID_INPUT: user: give a user, a group or claims');
  expect(await grant('github', { claims: { repository: 'example/shop', ref: 'refs/heads/main' } })).toBe('OK');
  expect(await grant('google', { claims: { hd: 'example.com' } })).toBe('OK');
});

test('with grants in several projects, the project must be named', async () => {
  const project = uniqueName('other');
  await gateway.admin.mutate('projectCreate', { name: project });
  await gateway.register('far', kubeconfigFor(cluster), project);
  const both = await person({ role: 'VIEWER' }, { role: 'ADMIN', project });
  const key = { name: 'bot', role: 'VIEWER' };

  expect((await both.request('{ project { name } }')).errors?.[0]?.message).toContain('several projects');
  expect(await both.failure('apiKeyCreate', key)).toMatch(/^INVALID_INPUT: project: .*several projects/);
  expect(await both.failure('apiKeyCreate', { ...key, project })).toBe('OK');
  expect(await both.failure('apiKeyCreate', { ...key, project: 'default' })).toMatch(/^FORBIDDEN/);
  expect(await both.data('{ clusters { totalCount } }')).toEqual({ clusters: { totalCount: 2 } });
});

test('an ADMIN makes only grants within their own, and a key with an expiry or `mutations` makes none', async () => {
  const grant = (namespaces?: string[]) => ({ identityProvider: issuer.name, user: 'new', role: 'ADMIN', namespaces });
  const admin = await person({ role: 'ADMIN', namespaces: ['shop-*'] }, { role: 'VIEWER' });
  for (const namespaces of [['shop-1'], ['shop-eu-*'], ['shop-*']])
    expect(await admin.failure('grantCreate', grant(namespaces))).toBe('OK');
  for (const namespaces of [undefined, ['shop*'], ['shop-1', 'other']])
    expect(await admin.failure('grantCreate', grant(namespaces))).toMatch(
      /^FORBIDDEN: a grant cannot make a wider one/,
    );

  for (const limit of [{ expiresAt: '2100-01-01T00:00:00Z' }, { mutations: ['grantCreate'] }]) {
    const key = await gateway.key({ role: 'ADMIN', ...limit });
    expect(await key.failure('grantCreate', grant(['shop-1']))).toMatch(/^FORBIDDEN: a key with an expiry/);
    expect(await key.data('{ viewer { can(mutation: "grantCreate") } }')).toEqual({ viewer: { can: false } });
  }
});

test('a live query follows the grants and ends with the last, and another stream ends at the first change', async () => {
  const [production, staging] = await twoNamespaces();
  const reader = await person({ role: 'VIEWER', namespaces: [production] });
  const [live, stream] = [await Live.open(reader, NAMESPACES, { patches: true }), await watch(reader, {})];
  expect(live.last.data).toEqual(listing(production));

  const added = await issuer.grant(gateway.admin, { user: reader.user, role: 'VIEWER', namespaces: [staging] });
  await expect.poll(() => live.last.data).toEqual(listing(production, staging));
  expect(await stream.outcome()).toBe('UNAUTHENTICATED');

  await gateway.admin.mutate('grantDelete', { grant: reader.grantIds[0] });
  await expect.poll(() => live.last.data).toEqual(listing(staging));
  await gateway.admin.mutate('grantDelete', { grant: added });
  await expect.poll(() => live.ending).toBe('FORBIDDEN');
});

test('people with equal grants share a live query, unless it reads the viewer', async () => {
  const people = [await person({ role: 'VIEWER' }), await person({ role: 'VIEWER' })];
  const running = () => gateway.metric('fairlead_live_queries');
  await expect.poll(running).toBe(0);
  for (const each of people) await Live.open(each, 'clusters { totalCount }');
  expect(await running()).toBe(1);
  for (const each of people)
    expect((await Live.open(each, 'viewer { name }')).last.data).toEqual({ viewer: { name: each.user } });
  expect(await running()).toBe(3);
});

test('a refusal goes to the history of the project that it was aimed at, and says what is lacking there', async () => {
  const project = uniqueName('other');
  await gateway.admin.mutate('projectCreate', { name: project });
  const namespace = await kube.createNamespace('shop');
  const run = await new Deployer(kube, gateway.admin, namespace).succeed([plain(configMap('page'))]);
  const both = await person({ role: 'VIEWER' }, { role: 'ADMIN', project });

  expect(await both.failure('deployRollback', { to: run.id })).toMatch(/^FORBIDDEN: this takes the DEVELOPER role/);
  expect(await both.failure('apiKeyRevoke', { apiKey: 'key_0' })).toMatch(/^NOT_FOUND/);
  const refused = (id: string) =>
    `project(id: "${id}") { activity(filter: {types: ["deploy.rollbackRequested"]}) { nodes { outcome namespace } } }`;
  expect(await gateway.admin.data(`{ aimedAt: ${refused('default')} other: ${refused(project)} }`)).toEqual({
    aimedAt: { activity: { nodes: [{ outcome: 'DENIED', namespace }] } },
    other: { activity: { nodes: [] } },
  });
});

test('a second grant takes no pull secret away', async () => {
  const [other, namespace] = await twoNamespaces();
  await gateway.admin.mutate('registryConnect', {
    name: 'images',
    url: '127.0.0.1:1',
    username: 'robot',
    password: 'password',
  });
  const developer = await person(
    { role: 'DEVELOPER', namespaces: [namespace], registries: ['images'] },
    { role: 'DEVELOPER', namespaces: [other, namespace] },
  );
  expect(
    await developer.mutate('pullSecretsEnsure', { cluster: 'lab', namespace }, 'secrets { registry { name } }'),
  ).toEqual({
    secrets: [{ registry: { name: 'images' } }],
  });
});
