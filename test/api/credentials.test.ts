import { afterAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { StandInClouds } from '../../lab/stand-in-clouds.ts';
import type { Client } from '../harness/client.ts';
import { cloudSettings, createCredential } from '../harness/clouds.ts';
import { useGateway } from '../harness/fixture.ts';
import { TestGateway } from '../harness/gateway.ts';
import { clusterEntry, configOf, yamlOf } from '../harness/kubeconfigs.ts';
import { startSharedPostgres } from '../harness/postgres.ts';

const clouds = await StandInClouds.start();
const { gateway, cluster } = useGateway(cloudSettings(clouds.endpoints));
clouds.clusterToken = inject('cluster').token;
afterAll(() => clouds.stop());

const DOKS_ID = '3fa9c1aa-0000-4000-8000-0123456789ab';
const exec = (command: string, ...args: string[]) => ({
  exec: { apiVersion: 'client.authentication.k8s.io/v1beta1', command, args },
});
const withUser = (user: object) => yamlOf(configOf({ cloud: { cluster: clusterEntry(cluster), user } }));
const DOKS = withUser(
  exec('doctl', 'kubernetes', 'cluster', 'kubeconfig', 'exec-credential', '--version=v1beta1', DOKS_ID),
);
const GKE = withUser(exec('gke-gcloud-auth-plugin'));

async function register(client: Client, kubeconfig: string, credential: string): Promise<string> {
  const name = uniqueName('cloud');
  expect(await client.mutate('clusterRegister', { name, kubeconfig, credential }, 'warnings')).toEqual({
    warnings: [],
  });
  return name;
}

const reach = (client: Client, name: string) => client.code(`{ cluster(id: "${name}") { namespaces { totalCount } } }`);

test('a credential is renamed and rotated, keeps its cloud, and cannot be deleted while in use', async () => {
  const { admin } = gateway;
  const [first, name] = [await createCredential(admin, clouds.digitalOceanInput()), uniqueName('renamed')];
  expect(await admin.failure('credentialCreate', { name: first, secret: clouds.googleInput() })).toMatch(/^CONFLICT/);
  const renamed = await admin.mutate(
    'credentialUpdate',
    { credential: `default/${first}`, name },
    'credential { name provider }',
  );
  expect(renamed).toEqual({ credential: { name, provider: 'DIGITAL_OCEAN' } });
  expect(await admin.failure('credentialUpdate', { credential: name, secret: clouds.googleInput() })).toMatch(
    /^INVALID_INPUT/,
  );

  const user = await register(admin, DOKS, name);
  expect(await admin.failure('credentialDelete', { credential: name })).toBe(
    `CONFLICT: the credential is in use by cluster "${user}"`,
  );
  await admin.mutate('clusterRemove', { cluster: user });
  await admin.mutate('credentialDelete', { credential: name });
  expect(await admin.failure('credentialDelete', { credential: name })).toMatch(/^NOT_FOUND/);
});

describe("a cloud's kubeconfig", () => {
  test('registers with a credential in place of its plugin, and no token is minted until one is needed', async () => {
    for (const [kubeconfig, secret] of [
      [DOKS, clouds.digitalOceanInput()],
      [GKE, clouds.googleInput()],
    ] as const) {
      const before = clouds.requests.length;
      const name = await register(gateway.admin, kubeconfig, await createCredential(gateway.admin, secret));
      expect(clouds.requests).toHaveLength(before);
      expect(await reach(gateway.admin, name)).toBe('OK');
      expect(await gateway.admin.code(`{ cluster(id: "${name}") { version pods { totalCount } } }`)).toBe('OK');
      expect(clouds.requests).toHaveLength(before + 1);
    }
    expect(clouds.issued.map(({ scope }) => scope)).toContain(DOKS_ID);
    expect(clouds.requestsTo('other')).toEqual([]);
  });

  test("is refused without a credential, with another cloud's, and from a key if the host is not the cloud's", async () => {
    const [name, credential] = [uniqueName('cloud'), await createCredential(gateway.admin, clouds.digitalOceanInput())];
    const failure = (client: Client, input: object) => client.failure('clusterRegister', { name, ...input });
    expect(await failure(gateway.admin, { kubeconfig: DOKS })).toMatch(/^INVALID_INPUT.*give a cloud `credential`/);
    expect(await failure(gateway.admin, { kubeconfig: GKE, credential })).toMatch(
      /is for DigitalOcean, but this cluster needs one for Google/,
    );
    expect(await failure(gateway.admin, { kubeconfig: kubeconfigFor(cluster), credential })).toMatch(
      /does not say which cluster/,
    );
    expect(await failure(await gateway.key({ role: 'ADMIN' }), { kubeconfig: DOKS, credential })).toMatch(/^FORBIDDEN/);
  });

  test('follows a rotation at once, and drops the credential for a kubeconfig with a login of its own', async () => {
    const { admin } = gateway;
    const credential = await createCredential(admin, { digitalOcean: { accessToken: 'dop_v1_wrong' } });
    const name = await register(admin, DOKS, credential);
    expect(await reach(admin, name)).toBe('UNAVAILABLE');
    await admin.mutate('credentialUpdate', { credential, secret: clouds.digitalOceanInput() });
    await expect.poll(() => reach(admin, name)).toBe('OK');

    const plain = { cluster: name, kubeconfig: withUser({ token: cluster.token }) };
    expect(await admin.mutate('clusterUpdate', plain, 'cluster { credential { name } } warnings')).toEqual({
      cluster: { credential: null },
      warnings: [`The context has a login of its own, so credential "${credential}" is no longer used.`],
    });
  });
});

describe("DigitalOcean's token", () => {
  test('is refreshed once, however many callers on two replicas race', async () => {
    const postgres = await startSharedPostgres();
    const replicas = [0, 1].map(() => new TestGateway({ ...postgres.settings, ...cloudSettings(clouds.endpoints) }));
    onTestFinished(() => Promise.all(replicas.map((each) => each.stop())).then(() => postgres.stop()));
    const admins = await Promise.all(replicas.map(async (each) => (await each.start()).admin));
    const [admin = gateway.admin] = admins;
    const credential = await createCredential(admin, clouds.digitalOceanOauthInput(-1));
    const names = await Promise.all(Array.from({ length: 6 }, () => register(admin, DOKS, credential)));
    const before = clouds.requestsTo('refresh').length;
    expect(await Promise.all(admins.flatMap((each) => names.map((name) => reach(each, name))))).toEqual(
      Array(12).fill('OK'),
    );
    expect(clouds.requestsTo('refresh')).toHaveLength(before + 1);
  });

  test('is refreshed when it is turned down before its time', async () => {
    const secret = clouds.digitalOceanOauthInput();
    clouds.revoke(secret.digitalOcean.accessToken);
    const name = await register(gateway.admin, DOKS, await createCredential(gateway.admin, secret));
    expect(await reach(gateway.admin, name)).toBe('OK');
  });
});
