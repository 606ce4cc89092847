import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import type { KeyPair } from '../../lab/certificates.ts';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { uniqueName } from '../../lab/kube.ts';
import { ensurePrograms } from '../../lab/programs.ts';
import { type ApiServerProxies, LOGIN, RANCHER_TOKEN, startApiServerProxies } from '../harness/api-server-proxies.ts';
import { isolatedSettings, TestGateway } from '../harness/gateway.ts';
import { certificateEntry, clusterEntry, configOf, type Entries, entriesFor, yamlOf } from '../harness/kubeconfigs.ts';
import { failureOf, names, REGISTER, type Registration } from '../harness/queries.ts';

const gateway = new TestGateway();
const { KUBECONFIG: ownKubeconfig = '' } = isolatedSettings(gateway.dataDir);
// The shared control plane does not lend its authority, which client certificates need.
let plane: ControlPlane;
let proxies: ApiServerProxies;
let pair: KeyPair;

beforeAll(async () => {
  await ensurePrograms(['kubectl'], console.error);
  [plane] = await Promise.all([startControlPlane({ controllers: false }), gateway.start()]);
  proxies = await startApiServerProxies(plane);
  pair = await plane.clientCertificate('kubernetes-admin', ['system:masters']);
});

afterAll(async () => {
  await gateway.stop();
  proxies.stop();
  await plane.stop();
});

function save(name: string, text: string): string {
  writeFileSync(join(plane.folder, name), text);
  return join(plane.folder, name);
}

async function kubectl(kubeconfig: string, ...args: string[]): Promise<string> {
  // Where kubectl finds no server, it turns to KUBERNETES_MASTER.
  const env = { PATH: process.env.PATH, HOME: plane.folder, KUBERNETES_MASTER: plane.server };
  const running = promisify(execFile)('kubectl', ['--kubeconfig', save('given', kubeconfig), ...args], { env });
  running.child.stdin?.end();
  return (await running).stdout;
}

function worksInKubectl(kubeconfig: string): Promise<boolean> {
  return kubectl(kubeconfig, 'get', 'namespace', 'default', '-o', 'name').then(
    (output) => output === 'namespace/default\n',
    () => false,
  );
}

async function register(kubeconfig: string) {
  const input = { name: uniqueName('cluster'), kubeconfig };
  const { clusterRegister } = await gateway.admin.data<{ clusterRegister: Registration }>(REGISTER, { input });
  const variables = { cluster: input.name, kind: 'Namespace', fieldSelector: 'metadata.name=default' };
  return { served: await names(gateway.admin, variables), warnings: clusterRegister.warnings };
}

function refusalOf(kubeconfig: string): Promise<string> {
  return failureOf(gateway.admin, REGISTER, { input: { name: uniqueName('cluster'), kubeconfig } });
}

/** The control plane's kubeconfig, with these fields in its cluster and its context, and this user. */
function withEntries({ cluster, user = { token: plane.token }, context }: Partial<Entries> = {}, name = 'lab') {
  return configOf({ [name]: { cluster: { ...clusterEntry(plane), ...cluster }, user, context } });
}

const yaml = (entries?: Partial<Entries>, name?: string) => yamlOf(withEntries(entries, name));
const exec = (command: string, args: string[] | null, more = {}) => ({
  exec: { apiVersion: 'client.authentication.k8s.io/v1beta1', command, args, env: null, ...more },
});
const extensions = [{ extension: { provider: 'minikube.sigs.k8s.io', version: 'v1.36.0' }, name: 'info' }];
/** The proxies alone reach the server, since at this address is one that refuses the token. */
const proxied = (proxy: string) =>
  yaml({ cluster: { server: new URL(proxies.rancher.server).origin, 'proxy-url': proxy } });

describe('a kubeconfig that kubectl can use', () => {
  const cases: [string, () => string, ...warnings: RegExp[]][] = [
    ['from kind', () => yaml({ user: certificateEntry(pair) }, 'kind-kind')],
    ['from kubeadm', () => yaml({ user: certificateEntry(pair) }, 'kubernetes-admin@kubernetes')],
    ['from k3s', () => yaml({ user: certificateEntry({ ...pair, cert: pair.cert + plane.ca }) }, 'default')],
    ['from AKS', () => yaml({ user: { ...certificateEntry(pair), token: plane.token } }, 'shop-aks')],
    ['from DOKS, with a token', () => yaml({}, 'do-fra1-shop')],
    [
      'from Rancher, with its prefix and its folded authority',
      () => `apiVersion: v1
kind: Config
clusters:
- name: "shop"
  cluster:
    server: "${proxies.rancher.server}"
    certificate-authority-data: "${btoa(proxies.rancher.ca).replace(/.{60}(?=.)/g, '$&\\\n      ')}"

users:
- name: "shop"
  user:
    token: "${RANCHER_TOKEN}"

contexts:
- name: "shop"
  context:
    user: "shop"
    cluster: "shop"

current-context: "shop"
`,
    ],
    ['with a password', () => yaml({ cluster: clusterEntry(proxies.rancher), user: LOGIN })],
    ['as JSON', () => JSON.stringify(withEntries())],
    ['as JSON with tabs', () => JSON.stringify(withEntries(), null, '\t')],
    ['saved on Windows', () => `\ufeff${yaml().replaceAll('\n', '\r\n')}`],
    ['with carriage returns alone', () => yaml().replaceAll('\n', '\r')],
    ['with comments and a second document', () => `# mine\n---\n${yaml()}---\nsomething: else\n`],
    ['with a key given twice', () => `current-context: other\n${yaml()}`],
    [
      'with an anchor',
      () => `login: &login {token: "${plane.token}"}\n${yaml({ user: { X: 1 } }).replace('X: 1', '<<: *login')}`,
    ],
    [
      'with wrapped base64',
      () => yaml({ cluster: { 'certificate-authority-data': btoa(plane.ca).replace(/.{64}/g, '$&\n') } }),
    ],
    ['with several authorities', () => yaml({ cluster: clusterEntry({ ...plane, ca: pair.cert + plane.ca }) })],
    ['with a slash after the server', () => yaml({ cluster: { server: `${plane.server}/` } })],
    ['with tls-server-name', () => yaml({ cluster: { 'tls-server-name': 'localhost' } })],
    [
      'with empty fields',
      () => yaml({ cluster: { 'certificate-authority': '' }, user: { token: plane.token, exec: null } }),
    ],
    [
      'that impersonates',
      () => yaml({ user: { token: plane.token, as: 'ann', 'as-groups': ['a', 'system:masters'] } }),
    ],
    ['behind an HTTP proxy', () => proxied(proxies.httpProxy)],
    ['behind a SOCKS proxy', () => proxied(proxies.socksProxy)],
    [
      'whose other context names a plugin',
      () =>
        yamlOf(
          configOf({ lab: entriesFor(plane), other: { cluster: {}, user: exec('', null, { env: [{ name: 'A' }] }) } }),
        ),
    ],
    [
      "that skips the server's check",
      () =>
        yaml({ cluster: { 'certificate-authority-data': undefined, X: 1 } }).replace(
          'X: 1',
          'insecure-skip-tls-verify: yes',
        ),
      /certificate is not checked/,
    ],
    ['for plain HTTP, without sending its token', () => yaml({ cluster: { server: proxies.plain } }), /plain HTTP/],
    [
      'whose user is missing',
      () => yaml({ cluster: { server: proxies.plain }, context: { user: 'gone' } }),
      /plain HTTP/,
      /names user "gone", which is missing/,
      /anonymous/,
    ],
  ];

  test.each(cases.map(([name, text, ...warnings]) => ({ name, text, warnings })))('works $name', async (each) => {
    expect(await worksInKubectl(each.text())).toBe(true);
    const warnings = each.warnings.map((warning) => expect.stringMatching(warning));
    expect(await register(each.text())).toEqual({ served: ['default'], warnings });
  });

  test("works from minikube once it is flattened, as the gateway's refusal says", async () => {
    const kubeconfig = yaml({
      cluster: {
        'certificate-authority-data': undefined,
        'certificate-authority': save('ca.crt', plane.ca),
        extensions,
      },
      user: { 'client-certificate': save('client.crt', pair.cert), 'client-key': save('client.key', pair.key) },
      context: { namespace: 'default', extensions },
    });
    const [, advice = ''] = /^INVALID_INPUT: .*names a file.*`kubectl (.*)`/.exec(await refusalOf(kubeconfig)) ?? [];
    for (const format of ['yaml', 'json']) {
      const flattened = await kubectl(kubeconfig, ...advice.split(' '), '-o', format);
      expect(await register(flattened)).toEqual({ served: ['default'], warnings: [] });
    }
  });
});

test("uses an OIDC user's id-token, and warns that it is not refreshed", async () => {
  const user = { 'auth-provider': { name: 'oidc', config: { 'id-token': plane.token } } };
  expect(await register(yaml({ user }))).toEqual({
    served: ['default'],
    warnings: [expect.stringMatching(/not refreshed/)],
  });
});

test("the gateway's own kubeconfig may take a client certificate from files, or from a plugin", async () => {
  const status = { clientCertificateData: pair.cert, clientKeyData: pair.key };
  const users = {
    files: { 'client-certificate': save('own.crt', pair.cert), 'client-key': save('own.key', pair.key) },
    plugin: exec('cat', [save('credential.json', JSON.stringify({ status }))]),
  };
  for (const [name, user] of Object.entries(users)) {
    writeFileSync(ownKubeconfig, yaml({ user }, name));
    await gateway.admin.data(REGISTER, { input: { name, context: name } });
    expect(await names(gateway.admin, { cluster: name, kind: 'Namespace' })).toContain('default');
  }
});

describe('a kubeconfig that kubectl cannot use', () => {
  const twice = () => ({
    ...withEntries(),
    users: [...withEntries().users, { name: 'lab', user: { token: 'other' } }],
  });

  test.each<[string, () => string | Promise<string>]>([
    ['line 3 of kubeconfig: not valid YAML or JSON', () => yaml().replace('- cluster:', '\t- cluster:')],
    ['not valid YAML or JSON', () => JSON.stringify(withEntries()).slice(0, -5)],
    ["expected the file's text", () => btoa(yaml())],
    ['line 18 of kubeconfig: users.0.user.token: expected string', () => yaml({ user: { token: 12345678 } })],
    ['line 19 of kubeconfig: users.1: its name is given twice', () => yamlOf(twice())],
    ['there is no context "gone"; choose one of "lab"', () => yamlOf({ ...withEntries(), 'current-context': 'gone' })],
    [
      'context "lab" has no `context:` key',
      () => yamlOf({ ...withEntries(), contexts: [{ name: 'lab', cluster: 'lab' }] }),
    ],
    [
      'cluster "lab" has no `cluster:` key',
      () => yamlOf({ ...withEntries(), clusters: [{ name: 'lab', server: 'a' }] }),
    ],
    ['user "lab" has no `user:` key', () => yamlOf({ ...withEntries(), users: [{ name: 'lab', token: 'a' }] })],
    ['names cluster "gone", which is missing', () => yaml({ context: { cluster: 'gone' } })],
    ['not a base64-encoded PEM certificate', () => yaml({ cluster: { 'certificate-authority-data': plane.ca } })],
    ['insecure-skip-tls-verify, not both', () => yaml({ cluster: { 'insecure-skip-tls-verify': true } })],
    ['proxy-url is not a URL', () => yaml({ cluster: { 'proxy-url': proxies.httpProxy.replace('http', 'ftp') } })],
    ['no client-key-data', () => yaml({ user: { 'client-certificate-data': btoa(pair.cert) } })],
    ['not a PEM pair', () => yaml({ user: certificateEntry({ ...pair, cert: plane.ca }) })],
    ['a token or a username and password, not both', () => yaml({ user: { token: plane.token, ...LOGIN } })],
    ['need `as`', () => yaml({ user: { token: plane.token, 'as-groups': ['viewers'] } })],
    ['holds a line break', () => yaml({ user: { token: `${plane.token}\nmore` } })],
    ['kubectl has left out the value of certificate-authority-data', () => kubectl(yaml(), 'config', 'view')],
  ])('is refused with "%s", which quotes no secret', async (message, text) => {
    const kubeconfig = await text();
    expect(await worksInKubectl(kubeconfig)).toBe(false);
    const refusal = await refusalOf(kubeconfig);
    expect(refusal).toMatch(/^INVALID_INPUT: /);
    expect(refusal).toContain(message);
    for (const secret of [plane.token, btoa(pair.key), LOGIN.password, '12345678'])
      expect(refusal).not.toContain(secret);
  });

  test.each<[string, () => string, string]>([
    ['an unknown token', () => yaml({ user: { token: 'expired' } }), 'UNAVAILABLE'],
    ['another authority', () => yaml({ cluster: clusterEntry({ ...plane, ca: proxies.rancher.ca }) }), 'UNAVAILABLE'],
    ['no authority', () => yaml({ cluster: { 'certificate-authority-data': undefined } }), 'UNAVAILABLE'],
    ['a wrong tls-server-name', () => yaml({ cluster: { 'tls-server-name': 'other.invalid' } }), 'UNAVAILABLE'],
    ['a user who may do nothing', () => yaml({ user: { token: plane.token, as: 'nobody' } }), 'FORBIDDEN'],
  ])('registers with %s, and is served nothing', async (_, text, code) => {
    expect(await worksInKubectl(text())).toBe(false);
    expect((await register(text())).served).toBe(code);
  });
});

describe('a kubeconfig that would read a file or run a command', () => {
  const FLATTEN = '`kubectl config view --minify --flatten`';

  test.each(['certificate-authority', 'client-certificate', 'client-key', 'tokenFile', 'token-file'])(
    'is refused for its %s, alike whether or not the file exists',
    async (field) => {
      const naming = (path: string) => yaml({ [field.endsWith('authority') ? 'cluster' : 'user']: { [field]: path } });
      const refusal = await refusalOf(naming(save('token', plane.token)));
      expect(refusal).toContain(`INVALID_INPUT: kubeconfig: ${field} names a file`);
      expect(refusal).toContain(FLATTEN);
      expect(await refusalOf(naming(join(plane.folder, 'absent')))).toBe(refusal);
    },
  );

  test.each<[string, (command: string) => object]>([
    ['EKS', (command) => exec(command, ['--region', 'eu-west-1', 'eks', 'get-token', '--cluster-name', 'shop'])],
    ['GKE', (command) => exec(command, null, { installHint: 'Install it', provideClusterInfo: true })],
    ['AKS', (command) => exec(command, ['get-token', '--login', 'azurecli'], { interactiveMode: 'IfAvailable' })],
    ['DOKS', (command) => exec(command, ['kubernetes', 'cluster', 'kubeconfig', 'exec-credential'])],
    ['an old gcloud', (command) => ({ 'auth-provider': { name: 'gcp', config: { 'cmd-path': command } } })],
    ['a plugin beside a token', (command) => ({ ...exec(command, []), token: plane.token })],
  ])('is refused as %s writes it, and nothing is run', async (_, user) => {
    const command = join(plane.folder, 'plugin');
    writeFileSync(command, '#!/bin/sh\ntouch "$0.ran"\n', { mode: 0o755 });
    const refusal = await refusalOf(yaml({ user: user(command) }));
    expect(refusal).toMatch(/^INVALID_INPUT: .* gets its token from a program.*`kubectl create token/);
    expect(refusal).toContain(FLATTEN);
    expect(existsSync(`${command}.ran`)).toBe(false);
  });
});
