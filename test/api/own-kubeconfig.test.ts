import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { Kube, uniqueName } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { readConfig } from '../../src/config.ts';
import { KubeClient } from '../../src/kube/client/client.ts';
import { OwnKubeconfig } from '../../src/kube/kubeconfig/own-kubeconfig.ts';
import { TestGateway } from '../harness/gateway.ts';
import { clusterEntry, configOf, type Entries, entriesFor, yamlOf } from '../harness/kubeconfigs.ts';
import { failureOf, listQuery, names, REGISTER, UPDATE } from '../harness/queries.ts';

const cluster = inject('cluster');
const folder = mkdtempSync(join(tmpdir(), 'fairlead-own-'));
const files = ['absent', 'first/config', 'second/config'].map((name) => join(folder, name));
const gateway = new TestGateway({ KUBECONFIG: files.join(delimiter), FROM_GATEWAY: 'inherited' });
const EKS = 'arn:aws:eks:eu-west-1:111122223333:cluster/shop';

function save(name: string, text: string): void {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), text, { mode: 0o700 });
}

/** The first file has the current context, and the user that the second file's `shop` context names. */
function saveFirst(current: string): void {
  save('first/config', yamlOf({ 'current-context': current, users: [{ name: EKS, user: { tokenFile: 'token' } }] }));
}

function saveSecond(more: Record<string, Entries> = {}): void {
  const shop = { cluster: { server: cluster.server, 'certificate-authority': '../pki/ca.crt' }, user: { token: 'no' } };
  save('second/config', yamlOf(configOf({ unused: entriesFor(cluster), [EKS]: shop, ...more })));
}

/** Registers a new context of the gateway's own, under the same name. */
async function addContext(entries: Partial<Entries>): Promise<string> {
  const name = uniqueName('context');
  saveSecond({ [name]: { ...entriesFor(cluster), ...entries } });
  await gateway.admin.data(REGISTER, { input: { name, context: name } });
  return name;
}

const DEFAULT = { kind: 'Namespace', fieldSelector: 'metadata.name=default' };
const served = (name: string) => names(gateway.admin, { cluster: name, ...DEFAULT });
const failure = (name: string) => failureOf(gateway.admin, listQuery('totalCount'), { cluster: name, ...DEFAULT });

async function registered(): Promise<string[]> {
  const { clusters } = await gateway.admin.data<{ clusters: { nodes: { name: string; server: string }[] } }>(
    '{ clusters { nodes { name server } } }',
  );
  return clusters.nodes.map(({ name, server }) => `${name} ${server}`);
}

async function restart(): Promise<void> {
  await gateway.shutDown();
  await gateway.start();
}

beforeAll(async () => {
  save('pki/ca.crt', cluster.ca);
  save('first/token', `${cluster.token}\n`);
  saveFirst(EKS);
  saveSecond();
  await gateway.start();
});

afterAll(async () => {
  await gateway.stop();
  rmSync(folder, { recursive: true });
});

test('merges several files, the first winning and paths relative to each, and adopts the current context', async () => {
  expect(await registered()).toEqual([`shop ${cluster.server}`]);
  expect(await served('default/shop')).toEqual(['default']);
});

test('stays pinned to its context through restarts, and does not bring a removed cluster back', async () => {
  const proxy = await startProxy(cluster.port);
  onTestFinished(() => proxy.stop());
  const server = `https://127.0.0.1:${proxy.port}`;
  saveSecond({ 'other/shop': entriesFor({ ...cluster, server }) });
  saveFirst('other/shop');
  await restart();
  expect(await registered()).toEqual([`shop ${cluster.server}`, `shop-2 ${server}`]);

  await gateway.admin.data('mutation { clusterRemove(input: { cluster: "shop-2" }) { deletedId } }');
  await restart();
  expect(await registered()).toEqual([`shop ${cluster.server}`]);
  expect(await served('shop')).toEqual(['default']);
});

test('starts with a broken kubeconfig, says where it is broken, and reconnects on clusterUpdate', async () => {
  save('first/config', 'users:\n- name: a\n  user:\n    token: [hidden-token\n');
  await restart();
  expect(gateway.logged.join()).toMatch(/first\/config: line \d of kubeconfig: not valid YAML/);
  expect(gateway.logged.join()).not.toContain('hidden-token');
  expect(await failure('shop')).toBe(`UNAVAILABLE: the cluster's context "${EKS}" can no longer be used`);

  saveFirst(EKS);
  await gateway.admin.data(UPDATE, { input: { cluster: 'shop', context: EKS } });
  expect(await served('shop')).toEqual(['default']);
});

test('lends its contexts to the admin token alone', async () => {
  const key = await gateway.key({ role: 'ADMIN' });
  expect(await key.code(REGISTER, { input: { name: 'mine', context: 'unused' } })).toBe('FORBIDDEN');
  expect(await key.code(UPDATE, { input: { cluster: 'shop', context: 'unused' } })).toBe('FORBIDDEN');
  expect(await gateway.admin.code(REGISTER, { input: { name: 'mine', context: 'gone' } })).toBe('INVALID_INPUT');
});

test('reads a token file again once its token is rejected', async () => {
  save('second/renewed', 'expired');
  const name = await addContext({ user: { tokenFile: 'renewed' } });
  expect(await failure(name)).toMatch(/^UNAVAILABLE: the cluster rejected the gateway's credentials/);
  save('second/renewed', cluster.token);
  await expect.poll(() => served(name)).toEqual(['default']);
});

test("treats a file that has gone as an outage, and keeps the operator's paths to itself", async () => {
  save('second/fleeting', cluster.token);
  const name = await addContext({ user: { tokenFile: 'fleeting' } });
  rmSync(join(folder, 'second/fleeting'));
  expect(await failure(name)).toBe(
    `UNAVAILABLE: context "${name}" can no longer be read: try kubectl on the gateway's host to see why`,
  );
});

test("does not send a context's new credentials to the server that it used to name", async () => {
  const proxy = await startProxy(cluster.port);
  onTestFinished(() => proxy.stop());
  const name = await addContext({ cluster: clusterEntry({ ...cluster, server: `https://127.0.0.1:${proxy.port}` }) });
  saveSecond({ [name]: entriesFor(cluster) });
  expect(await failure(name)).toMatch(/^UNAVAILABLE: .* now names another server: restart the gateway/);
  expect(proxy.connections).toBe(0);
});

test("uses an OIDC user's id-token", async () => {
  const token = await new Kube(cluster).tokenFor('default', [{ verbs: ['get'], resources: ['namespaces'] }]);
  const user = { 'auth-provider': { name: 'oidc', config: { 'id-token': token } } };
  expect(await served(await addContext({ user, context: { namespace: 'default' } }))).toEqual(['default']);
});

describe('an exec plugin', () => {
  const answer = `echo '{"kind": "ExecCredential", "status": {"token": "${cluster.token}"}}'`;
  const apiVersion = 'client.authentication.k8s.io/v1';

  function plugin(script: string, more = {}) {
    const command = `./bin/${uniqueName('plugin')}`;
    save(`second/${command}`, `#!/bin/sh\n${script}\n`);
    const output = () => readFileSync(join(folder, 'second', `${command}.out`), 'utf8');
    return { user: { exec: { apiVersion, command, ...more } }, output };
  }

  test('gets its arguments, its environment and the cluster, and gives the token', async () => {
    const script = `printf '%s\\n' "$1" "$PROFILE" "$FROM_GATEWAY" "$KUBERNETES_EXEC_INFO" > "$0.out"; ${answer}`;
    const more = { args: ['get token'], env: [{ name: 'PROFILE', value: 'shop' }], provideClusterInfo: true };
    const { user, output } = plugin(script, more);
    const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'shop' } }];
    expect(await served(await addContext({ user, cluster: { ...clusterEntry(cluster), extensions } }))).toEqual([
      'default',
    ]);
    const [argument, profile, inherited, info = ''] = output().split('\n');
    expect([argument, profile, inherited]).toEqual(['get token', 'shop', 'inherited']);
    const spec = { interactive: false, cluster: { ...clusterEntry(cluster), config: { audience: 'shop' } } };
    expect(JSON.parse(info)).toEqual({ apiVersion, kind: 'ExecCredential', spec });
  });

  test.each([
    ['fails', `${answer}; ${answer} >&2; exit 1`],
    ['prints something else', `echo ${cluster.token}`],
    ['gives no token', `echo '{"status": {}}'`],
    ['asks for a password', `read password && ${answer}`],
  ])('that %s is an outage, and what it printed is not shown', async (_, script) => {
    const name = await addContext({ user: plugin(script).user });
    expect(await failure(name)).toBe(
      `UNAVAILABLE: the exec plugin of context "${name}" gave no credentials: try kubectl on the gateway's host to see why`,
    );
  });

  test('that is not installed is named as the cause', async () => {
    const name = await addContext({ user: { exec: { apiVersion, command: './bin/absent' } } });
    expect(await failure(name)).toMatch(/^UNAVAILABLE: the exec plugin of .* is not installed/);
  });

  test('is not run for a user who has a token', async () => {
    const user = { ...plugin('exit 1').user, token: cluster.token };
    expect(await served(await addContext({ user }))).toEqual(['default']);
  });

  test('is not run again until its token expires or is rejected', async () => {
    const expiring = (time: string) => `echo '{"status": {"token": "a", "expirationTimestamp": "${time}"}}'`;
    const runsFor = async (time: string, ...rejections: boolean[]) => {
      const { user, output } = plugin(`echo -n . >> "$0.out"; ${expiring(time)}`);
      const endpoint = new OwnKubeconfig({ KUBECONFIG: files.join(delimiter) }).endpoint(await addContext({ user }));
      for (const wasRejected of rejections) await endpoint.credentials(wasRejected);
      return output().length;
    };
    expect(await runsFor('2999-01-01T00:00:00Z', false, false, false)).toBe(1);
    expect(await runsFor('2999-01-01T00:00:00Z', false, true, false)).toBe(2);
    expect(await runsFor('2001-01-01T00:00:00Z', false, false, false)).toBe(3);
  });

  test('that is running is not started a second time', async () => {
    const { user, output } = plugin(`echo run >> "$0.out"; ${answer}`);
    save(
      'slow/config',
      yamlOf(
        configOf({
          slow: { ...entriesFor(cluster), user: { exec: { ...user.exec, command: `../second/${user.exec.command}` } } },
        }),
      ),
    );
    const endpoint = new OwnKubeconfig({ KUBECONFIG: join(folder, 'slow/config') }).endpoint('slow');
    const answers = await Promise.all([endpoint.credentials(false), endpoint.credentials(false)]);
    expect(answers.map(({ headers }) => headers.authorization)).toEqual(Array(2).fill(`Bearer ${cluster.token}`));
    expect(output()).toBe('run\n');
  });
});

describe('without KUBECONFIG', () => {
  const inPod = { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: String(cluster.port) };
  const account = join(folder, 'account');

  beforeAll(() => {
    save('account/token', cluster.token);
    save('account/ca.crt', cluster.ca);
    save('account/namespace', 'fairlead');
  });

  test("uses a pod's service account, as the context in-cluster", async () => {
    const own = new OwnKubeconfig({ HOME: folder, ...inPod }, account);
    expect(own.currentContext()).toBe('in-cluster');
    const endpoint = own.endpoint('in-cluster');
    expect(endpoint.namespace).toBe('fairlead');
    expect(
      await new KubeClient(endpoint, readConfig({}).clusters).json({ path: '/api/v1/namespaces/default' }),
    ).toMatchObject({
      metadata: { name: 'default' },
    });
  });

  test('prefers ~/.kube/config, and has no context with neither', () => {
    save('home/.kube/config', yamlOf(configOf({ mine: entriesFor(cluster) })));
    expect(new OwnKubeconfig({ HOME: join(folder, 'home'), ...inPod }, account).currentContext()).toBe('mine');
    expect(new OwnKubeconfig({ HOME: folder }, account).currentContext()).toBeUndefined();
  });
});
