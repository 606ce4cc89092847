import { expect, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { useGateway } from '../harness/fixture.ts';
import {
  configSecret,
  connectRegistry,
  ensure,
  loginsIn,
  secretIn,
  secretPath,
  TestPolicy,
} from '../harness/pull-secrets.ts';

const { gateway, cluster, kube } = useGateway({ FAIRLEAD_IDLE_SECONDS: '0.1' });

const FIRST = { 'r.example': 'robot:first' };
const SECOND = { 'r.example': 'robot:second' };
const changePassword = (registry: string) => gateway.admin.mutate('registryUpdate', { registry, password: 'second' });

async function ensured(clusterName = 'lab', given?: string) {
  const namespace = given ?? (await kube.createNamespace('ensured'));
  const registry = await connectRegistry(gateway.admin);
  const [name = ''] = await ensure(gateway.admin, namespace, [registry], clusterName);
  return { namespace, registry, name, logins: () => loginsIn(kube, namespace, name) };
}

test('a cluster is left alone while it has no policy and no ensured Secret', async () => {
  const registry = await connectRegistry(gateway.admin);
  await changePassword(registry);
  expect(await gateway.metric('fairlead_cluster_requests_total')).toBe(0);

  const { namespace, name } = await ensured();
  const policy = await new TestPolicy(gateway.admin).set({ registries: [registry], namespaces: [namespace] });
  await policy.until('READY', [namespace]);
  expect(await gateway.metric('fairlead_reflectors')).toBeGreaterThan(0);
  await policy.delete();
  await kube.delete(secretPath(namespace, name));
  await expect.poll(() => gateway.metric('fairlead_reflectors')).toBe(0);
  expect([await secretIn(kube, namespace), await secretIn(kube, namespace, name)]).toEqual([undefined, undefined]);
});

test("each registry in the key's scope that has a login gets a Secret, under the kubelet's key", async () => {
  const namespace = await kube.createNamespace('ensured');
  const hub = await connectRegistry(gateway.admin, { url: 'docker.io' });
  const team = await connectRegistry(gateway.admin, { url: 'https://R.example/v2/team/' });
  const open = await connectRegistry(gateway.admin, { username: undefined, password: undefined });
  const other = await connectRegistry(gateway.admin);
  const key = await gateway.key({ role: 'DEVELOPER', namespaces: [namespace], registries: [hub, team, open] });

  const { secrets } = await key.mutate<{ secrets: { name: string; registry: { name: string } }[] }>(
    'pullSecretsEnsure',
    { cluster: 'lab', namespace },
    'secrets { name registry { name } }',
  );
  const found = secrets.map(async ({ name, registry }) => [registry.name, await loginsIn(kube, namespace, name)]);
  expect(Object.fromEntries(await Promise.all(found))).toEqual({
    [hub]: { 'https://index.docker.io/v1/': 'robot:first' },
    [team]: { 'r.example/team': 'robot:first' },
  });
  expect(await secretIn(kube, namespace, secrets[0]?.name)).toMatchObject({
    type: 'kubernetes.io/dockerconfigjson',
    metadata: { labels: { 'fairlead.dev/login': 'registry' } },
  });
  expect(await key.failure('pullSecretsEnsure', { cluster: 'lab', namespace, registries: [other] })).toMatch(
    /^NOT_FOUND: there is no registry/,
  );
  expect(await ensure(await gateway.key({ role: 'DEVELOPER', namespaces: [namespace] }), namespace)).toEqual([]);
});

test('a second call, even after a rename, gives the same name and needs no right to write', async () => {
  const { namespace, registry, name } = await ensured();
  const renamed = uniqueName('renamed');
  await gateway.admin.mutate('registryUpdate', { registry, name: renamed });
  const token = await kube.tokenFor(namespace, [{ verbs: ['get', 'list', 'watch'], resources: ['secrets'] }]);
  const readOnly = await gateway.register(uniqueName('read-only'), kubeconfigFor({ ...cluster, token }));
  expect(await ensure(gateway.admin, namespace, [renamed], readOnly)).toEqual([name]);
  await gateway.admin.mutate('clusterRemove', { cluster: readOnly });
});

test('calls at the same moment all succeed', async () => {
  const [namespace, registry] = [await kube.createNamespace('ensured'), await connectRegistry(gateway.admin)];
  const names = await Promise.all(Array.from({ length: 8 }, () => ensure(gateway.admin, namespace, [registry])));
  expect(new Set(names.flat()).size).toBe(1);
  expect(await loginsIn(kube, namespace, names[0]?.[0])).toEqual(FIRST);
});

test("after a restart it follows a changed password, keeps others' labels, and goes with its registry", async () => {
  const { namespace, registry, name, logins } = await ensured();
  await kube.patch(secretPath(namespace, name), { metadata: { labels: { team: 'shop' } } });
  await gateway.shutDown();
  await gateway.start();
  await changePassword(registry);
  await expect.poll(logins).toEqual(SECOND);
  expect((await secretIn(kube, namespace, name))?.metadata?.labels).toMatchObject({ team: 'shop' });

  await kube.patch(secretPath(namespace, name), { data: configSecret(name, FIRST).data });
  await expect.poll(logins).toEqual(SECOND);
  await gateway.admin.mutate('registryRemove', { registry });
  await expect.poll(logins).toBeUndefined();
});

test('one that is deleted stays deleted until it is ensured again', async () => {
  const { namespace, registry, name, logins } = await ensured();
  const witness = await kube.createNamespace('witness');
  await ensure(gateway.admin, witness, [registry]);
  await kube.delete(secretPath(namespace, name));
  await changePassword(registry);
  await expect.poll(() => loginsIn(kube, witness, name)).toEqual(SECOND);
  expect(await logins()).toBeUndefined();

  await ensure(gateway.admin, namespace, [registry]);
  await gateway.admin.mutate('registryUpdate', { registry, password: 'first' });
  await expect.poll(logins).toEqual(FIRST);
});

test("someone else's Secret of that name is a CONFLICT, and a missing namespace NOT_FOUND", async () => {
  const { registry, name } = await ensured();
  const namespace = await kube.createNamespace('taken');
  await kube.post(secretPath(namespace), configSecret(name, { 'r.example': 'theirs:own' }));
  const failure = (at: string) =>
    gateway.admin.failure('pullSecretsEnsure', { cluster: 'lab', namespace: at, registries: [registry] });
  expect(await failure(namespace)).toMatch(`CONFLICT: there is a Secret "${name}" that is not this registry's`);
  expect(await loginsIn(kube, namespace, name)).toEqual({ 'r.example': 'theirs:own' });
  expect(await failure('no-such-namespace')).toMatch(/^NOT_FOUND: .* pull Secret: namespaces "no-such-namespace" not/);
});

test.each([
  ['see only one namespace', ['get', 'list', 'watch', 'create', 'patch']],
  ['may watch nothing', ['get', 'create', 'patch']],
])('it is renewed with credentials that %s, beside a policy that cannot work', async (_, verbs) => {
  const namespace = await kube.createNamespace('narrow');
  const token = await kube.tokenFor(namespace, [{ verbs, resources: ['secrets'] }]);
  const narrow = await gateway.register(uniqueName('narrow'), kubeconfigFor({ ...cluster, token, namespace }));
  const { registry, logins } = await ensured(narrow, namespace);
  const policy = await new TestPolicy(gateway.admin, narrow).set({ registries: [registry], namespaces: [namespace] });
  expect((await policy.until('FAILED', [])).reason).toMatch(/^cannot follow the cluster's (secrets|namespaces): /);
  await changePassword(registry);
  await expect.poll(logins).toEqual(SECOND);
  await gateway.admin.mutate('clusterRemove', { cluster: narrow });
});

test('Secrets in many namespaces share one watch', async () => {
  const registry = await connectRegistry(gateway.admin);
  const namespaces = await Promise.all(Array.from({ length: 21 }, () => kube.createNamespace('many')));
  const [[name] = []] = await Promise.all(namespaces.map((each) => ensure(gateway.admin, each, [registry])));
  await expect.poll(() => gateway.metric('fairlead_reflectors')).toBe(1);
  await changePassword(registry);
  const all = () => Promise.all(namespaces.map((each) => loginsIn(kube, each, name)));
  await expect.poll(all).toEqual(namespaces.map(() => SECOND));
});
