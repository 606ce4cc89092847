import { afterAll, expect, test } from 'vitest';
import { kubeconfigFor, type Rule, uniqueName } from '../../lab/kube.ts';
import { StandInClouds } from '../../lab/stand-in-clouds.ts';
import { Wakeup } from '../../src/lib/wait.ts';
import { cloudSettings, createCredential } from '../harness/clouds.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { inDatabase } from '../harness/postgres.ts';
import {
  configSecret,
  connectRegistry,
  ensure,
  loginsIn,
  refuseSecrets,
  secretIn,
  secretPath,
  TestPolicy,
} from '../harness/pull-secrets.ts';

const clouds = await StandInClouds.start();
afterAll(() => clouds.stop());
const { gateway, cluster, kube } = useGateway(cloudSettings(clouds.endpoints));
const faultyLink = useFaultyLinks(gateway);

const FIRST = { 'r.example': 'robot:first' };
const READ = ['get', 'list', 'watch'];
const rowsOf = ({ name }: TestPolicy) => inDatabase(gateway.dataDir, `select id from policies where name = '${name}'`);

async function restart(meanwhile?: () => unknown): Promise<void> {
  await gateway.shutDown();
  await meanwhile?.();
  await gateway.start();
}

async function kubeconfigWith(rules: Rule[]): Promise<string> {
  const token = await kube.tokenFor(await kube.createNamespace('account'), rules, { clusterWide: true });
  return kubeconfigFor({ ...cluster, token });
}

async function ready(clusterName = 'lab', more: object = {}) {
  const [namespace, registry] = [await kube.createNamespace('policy'), await connectRegistry(gateway.admin)];
  const input = { registries: [registry], namespaces: [namespace], ...more };
  const policy = await new TestPolicy(gateway.admin, clusterName).set(input);
  return { namespace, registry, input, policy, view: await policy.until('READY', [namespace]) };
}

test('steady state writes nothing, even after a restart: it stays READY without the right to', async () => {
  const id = await gateway.register(uniqueName('steady'), kubeconfigFor(cluster));
  const { namespace, policy, view } = await ready(id, { labels: { a: 'b' }, annotations: { c: 'd' } });
  const kubeconfig = await kubeconfigWith([{ verbs: READ, resources: ['secrets', 'namespaces'] }]);
  await gateway.admin.mutate('clusterUpdate', { cluster: id, kubeconfig });
  await kube.patch(secretPath(namespace, 'pull'), { metadata: { labels: { theirs: 'too' } } });
  await restart();
  await expect.poll(async () => (await policy.read())?.lastSuccessAt).not.toBe(view.lastSuccessAt);
  expect(await policy.history()).toEqual(['set', 'converged']);
  await gateway.admin.mutate('clusterRemove', { cluster: id });
});

test('a namespace that fails stops no other, leaves the policy FAILED, and is retried', async () => {
  const [full, fine] = [await kube.createNamespace('full'), await kube.createNamespace('fine')];
  const lift = await refuseSecrets(kube, full);
  const registries = [await connectRegistry(gateway.admin)];
  const policy = await new TestPolicy(gateway.admin).set({ registries, namespaces: [full, fine] });
  expect(await policy.until('FAILED', [fine])).toMatchObject({
    reason: `namespace "${full}": the cluster refused the change to the pull Secret: exceeded quota: none`,
    lastSuccessAt: null,
  });
  await lift();
  await policy.until('READY', [full, fine]);
  expect([await loginsIn(kube, full), await policy.history()]).toEqual([FIRST, ['set', 'failed', 'converged']]);
});

test('a terminating namespace is skipped', async () => {
  const { namespace, input, policy } = await ready();
  const going = `/api/v1/namespaces/${namespace}`;
  await kube.patch(going, { metadata: { finalizers: ['example.com/hold'] } });
  await kube.delete(going);
  await policy.until('READY', []);
  await (await policy.set({ ...input, secretName: 'other' })).until('READY', []);
  expect(await policy.history()).toEqual(['set', 'converged', 'set', 'converged']);
  await kube.patch(going, { metadata: { finalizers: null } });
});

test('while a list fails, no Secret is removed and a new password still spreads', async () => {
  const id = await gateway.register(uniqueName('blind'), kubeconfigFor(cluster));
  const { namespace, registry, policy } = await ready(id);
  const kubeconfig = await kubeconfigWith([{ verbs: ['*'], resources: ['secrets', 'namespaces'] }]);
  await gateway.admin.mutate('clusterUpdate', { cluster: id, kubeconfig });
  await policy.set({ registries: [registry], podSelectors: [uniqueName('nobody')] });
  expect((await policy.until('FAILED', [namespace])).reason).toMatch(/^cannot follow the cluster's pods: .*forbidden/);
  await gateway.admin.mutate('registryUpdate', { registry, password: 'second' });
  await expect.poll(() => loginsIn(kube, namespace)).toEqual({ 'r.example': 'robot:second' });

  await gateway.admin.mutate('clusterUpdate', { cluster: id, kubeconfig: kubeconfigFor(cluster) });
  await policy.until('READY', []);
  expect(await secretIn(kube, namespace)).toBeUndefined();
  await policy.delete();
});

test("a deleted policy's Secrets go although the cluster was down and the gateway restarted", async () => {
  const { proxy, cluster: name } = await faultyLink(cluster);
  const { namespace, input, policy } = await ready(name);
  proxy.refuse();
  expect((await policy.until('FAILED', [namespace])).reason).toMatch(/^cannot follow .*out of reach/);
  const unborn = await new TestPolicy(gateway.admin, name).set({ ...input, secretName: 'unborn' });
  await Promise.all([policy.delete(), unborn.delete()]);
  await expect.poll(() => rowsOf(unborn)).toEqual([]);
  expect(await loginsIn(kube, namespace)).toEqual(FIRST);

  await restart(proxy.heal);
  await expect.poll(() => rowsOf(policy)).toEqual([]);
  expect(await secretIn(kube, namespace)).toBeUndefined();
});

test('a policy that is deleted and set again before the cluster is back keeps its Secrets', async () => {
  const { proxy, cluster: name } = await faultyLink(cluster);
  const { namespace, input, policy } = await ready(name);
  const before = await secretIn(kube, namespace);
  proxy.refuse();
  await policy.delete();
  await policy.set(input);
  proxy.heal();
  await policy.until('READY', [namespace]);
  expect(await secretIn(kube, namespace)).toEqual(before);
});

test('a source that has gone keeps its last good login through a restart, sealed, until it is taken out', async () => {
  const home = await kube.createNamespace('home');
  await kube.post(secretPath(home), configSecret('login', { 'a.example': 'user:last-good' }));
  const { namespace, registry, input, policy } = await ready('lab', {
    sourceSecrets: [{ namespace: home, name: 'login' }],
  });
  await restart(() =>
    Promise.all([kube.delete(secretPath(home, 'login')), kube.delete(secretPath(namespace, 'pull'))]),
  );
  await gateway.admin.mutate('registryUpdate', { registry, password: 'second' });
  const logins = () => loginsIn(kube, namespace);
  await expect.poll(logins).toEqual({ 'r.example': 'robot:second', 'a.example': 'user:last-good' });
  const { sources } = await policy.until('FAILED', [namespace]);
  expect(sources.map(({ error }) => error)).toEqual([null, 'there is no such Secret']);
  const stored = await inDatabase(gateway.dataDir, 'select policies::text from policies');
  expect(JSON.stringify([stored, gateway.logged])).not.toContain('last-good');

  await (await policy.set({ ...input, sourceSecrets: [] })).until('READY', [namespace]);
  expect(await logins()).toEqual({ 'r.example': 'robot:second' });
});

test('a token is fetched once for all Secrets, renewed at half its life, and kept when that fails', async () => {
  const [url, life] = ['europe-docker.pkg.dev/shop-123456/images', 6000];
  clouds.lifetimes.google = life / 1000;
  const refusal = { status: 400, body: { error: 'invalid_grant' } };
  clouds.fail('googleToken', async () => (clouds.issued.length < 2 ? undefined : refusal));
  const credential = await createCredential(gateway.admin, clouds.googleInput());
  const google = await connectRegistry(gateway.admin, { url, credential });
  const plain = await connectRegistry(gateway.admin);
  const { namespace, policy } = await ready('lab', { registries: [google, plain] });
  const [name] = await ensure(gateway.admin, namespace, [google]);
  const tokens = () => Promise.all(['pull', name].map(async (it) => (await loginsIn(kube, namespace, it))?.[url]));
  const issued = (index: number) => Array(2).fill(`oauth2accesstoken:${clouds.issued[index]?.token}`);
  const endOf = (index: number) => Number(clouds.issued[index]?.expiresAt);
  expect(clouds.issued[0]?.scope).toMatch(/devstorage\.read_only$/);

  await restart();
  const { sources } = await policy.until('FAILED', [namespace]);
  expect(endOf(1) - endOf(0)).toBeGreaterThanOrEqual(life / 2);
  expect(sources.map(({ error }) => error)).toEqual([expect.stringContaining('rejected the service account'), null]);
  await gateway.admin.mutate('registryUpdate', { registry: plain, password: 'second' });
  await expect.poll(() => loginsIn(kube, namespace)).toMatchObject({ 'r.example': 'robot:second' });
  expect(await tokens()).toEqual(issued(1));

  clouds.lifetimes.google = 3600;
  clouds.mend();
  const { validUntil } = await policy.until('READY', [namespace]);
  await expect.poll(tokens).toEqual(issued(2));
  expect([clouds.issued.length, Math.abs(Date.parse(validUntil ?? '') - endOf(2)) < 1000]).toEqual([3, true]);
});

test('renewals that wait for a cloud hold no connection to the database', async () => {
  const [namespace, answer] = [await kube.createNamespace('waiting'), new Wakeup()];
  const credential = await createCredential(gateway.admin, clouds.googleInput());
  const registries: string[] = [];
  for (let at = 0; at < 12; at++) {
    registries.push(
      await connectRegistry(gateway.admin, { url: `europe-docker.pkg.dev/shop-123456/${at}`, credential }),
    );
  }
  const before = clouds.requestsTo('googleToken').length;
  clouds.fail('googleToken', () => answer.wait().then(() => undefined), 12);
  const ensuring = ensure(gateway.admin, namespace, registries);
  await expect.poll(() => clouds.requestsTo('googleToken').length - before).toBe(12);
  await gateway.admin.mutate('projectCreate', { name: 'served-meanwhile' });
  answer.wake();
  expect(await ensuring).toHaveLength(12);
});

test('a registry that has never given a token fails the call, and the others still get their Secrets', async () => {
  const namespace = await kube.createNamespace('partial');
  const secret = clouds.digitalOceanInput();
  clouds.revoke(secret.digitalOcean.accessToken);
  const credential = await createCredential(gateway.admin, secret);
  const broken = await connectRegistry(gateway.admin, { url: 'registry.digitalocean.com/shop', credential });
  const registries = [broken, await connectRegistry(gateway.admin)];
  expect(await gateway.admin.failure('pullSecretsEnsure', { cluster: 'lab', namespace, registries })).toMatch(
    `registry "${broken}": DigitalOcean`,
  );
  expect((await kube.get<{ items: unknown[] }>(secretPath(namespace))).items).toHaveLength(1);
});
