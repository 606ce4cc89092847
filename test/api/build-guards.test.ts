import { beforeAll, expect, test } from 'vitest';
import { addBuilder } from '../../lab/stand-in-kpack.ts';
import { ACCOUNT, GIT, LOGIN, NOTHING, runSteps, STEPS, settledBuild, useKpack } from '../harness/builds.ts';
import { useGateway } from '../harness/fixture.ts';
import { inDatabase } from '../harness/postgres.ts';
import { startRun } from '../harness/runs.ts';

const { gateway, kube } = useGateway({ FAIRLEAD_BUILDER: 'configured' });
const lab = useKpack(kube);
beforeAll(async () => {
  await Promise.all([lab.connect(gateway.admin), lab.connect(gateway.admin, 'others'), addBuilder(kube, 'configured')]);
});

test('one refusal names all that is missing or of no use to kpack, and nothing is written', async () => {
  const at = await lab.newNamespace();
  await Promise.all([at.secret('opaque'), at.secret('with.dot', { labels: { 'fairlead.dev/bind-to': 'web' } })]);
  await kube.post(`${at.base}/serviceaccounts`, { metadata: { name: ACCOUNT }, secrets: [{ name: 'gone' }] });
  const source = { image: { reference: `${lab.host()}/source`, pullSecrets: ['absent', 'opaque'] } };
  const absent = `is not in namespace "${at.namespace}"`;
  const issues = [
    ['builder', 'there is no ClusterBuilder "nameless"'],
    ['source.image.pullSecrets', `pull secret "absent" ${absent}`],
    ['source.image.pullSecrets', 'pull secret "opaque" must have the type kubernetes.io/dockerconfigjson'],
    ['serviceBindings', `binding Secret "maven" ${absent}`],
    ['serviceBindings', 'binding Secret "with.dot" needs a name of at most 55 characters, with no dot'],
    ['serviceAccount', `service account "${ACCOUNT}" lists a Secret that kpack must read, and "gone" ${absent}`],
  ].map(([path = '', message]) => ({ path: path.split('.'), message }));
  expect(await at.refusal(gateway.admin, { source, builder: 'nameless', serviceBindings: ['maven'] })).toEqual({
    code: 'INVALID_INPUT',
    message: `the build cannot start: ${issues.map(({ message }) => message).join('; ')}`,
    issues,
  });
  expect(await at.left()).toEqual({ ...NOTHING, lent: ['gone'] });
  expect((await at.refusal(gateway.admin, { namespace: 'nowhere' })).message).toContain('no namespace "nowhere"');
});

test('a git Secret that kpack would pass over is refused, with what it lacks', async () => {
  const at = await lab.newNamespace();
  const basic = { type: 'kubernetes.io/basic-auth', stringData: LOGIN };
  await at.secret('opaque');
  await at.secret('elsewhere', { ...basic, annotations: { 'kpack.io/git': 'https://127.0.0.1:2' } });
  const flawOf = async (secret: string) =>
    (await at.refusal(gateway.admin, { source: { git: { ...GIT, secret } } })).message;
  expect(await flawOf('absent')).toContain('git Secret "absent" is not in namespace');
  expect(await flawOf('opaque')).toContain('must have the type kubernetes.io/basic-auth');
  expect(await flawOf('elsewhere')).toContain('needs the annotation kpack.io/git=127.0.0.1:1');
});

test("a login of the service account's own that kpack would prefer is refused by name", async () => {
  const at = await lab.newNamespace();
  const basic = (annotations: object) => ({ type: 'kubernetes.io/basic-auth', stringData: LOGIN, annotations });
  const legacy = (host: string) => ({
    type: 'kubernetes.io/dockercfg',
    stringData: { '.dockercfg': JSON.stringify({ [host]: LOGIN }) },
  });
  const git = basic({ 'kpack.io/git': 'https://127.0.0.1:1' });
  const listed = {
    'a-git': git,
    'z-git': git,
    'b-other-git': basic({ 'kpack.io/git': '127.0.0.1:2' }),
    ...{
      basic: basic({ 'kpack.io/docker': `http://${lab.host()}/v2/` }),
      legacy: legacy(lab.host()),
      'other-legacy': legacy('127.0.0.1:2'),
    },
  };
  await Promise.all(Object.entries({ ...listed, ours: git }).map(([name, secret]) => at.secret(name, secret)));
  await kube.post(`${at.base}/serviceaccounts`, {
    metadata: { name: ACCOUNT },
    secrets: Object.keys(listed).map((name) => ({ name })),
  });
  const { message = '' } = await at.refusal(gateway.admin, { source: { git: { ...GIT, secret: 'ours' } } });
  expect(
    [...message.matchAll(/would use Secret "(\S+)" .*? in place of (.*?):/g)].map(
      ([, name, ours]) => `${name}: ${ours}`,
    ),
  ).toEqual(['a-git: git Secret "ours"', "basic: the registry's login", "legacy: the registry's login"]);
});

test('bad input is refused by its argument, and no secret in it is repeated', async () => {
  const at = await lab.newNamespace();
  const git = (more: object) => ({ source: { git: { ...GIT, ...more } } });
  const cases: [string, object][] = [
    ['app', { app: 'My App' }],
    ['namespace', { namespace: 'No' }],
    ['builder', { builder: '../images' }],
    ['serviceAccount', { serviceAccount: '' }],
    ['serviceBindings.1', { serviceBindings: ['fine', 'Not Fine'] }],
    ['timeoutSeconds', { timeoutSeconds: 0 }],
    ['env', { env: { 'TOKEN=hunter2': '' } }],
    ['env', { env: { TOKEN: 'hunter2\0' } }],
    ['source.image.reference', { source: { image: { reference: 'https://me:hunter2@127.0.0.1:1/source' } } }],
    ['source.git.url', git({ url: 'https://me:hunter2@127.0.0.1:1/web.git' })],
    ['source.git.revision', git({ revision: ' ' })],
    ['source.git.subPath', git({ subPath: 'apps/../..' })],
  ];
  for (const [path, input] of cases) {
    const refusal = await at.refusal(gateway.admin, input);
    expect(refusal).toMatchObject({ code: 'INVALID_INPUT', issues: [{ path: path.split('.') }] });
    expect(JSON.stringify(refusal)).not.toContain('hunter2');
  }
  const history = await gateway.admin.data('{ project { activity { nodes { data } } } }');
  expect(JSON.stringify([history, gateway.logged])).not.toContain('hunter2');
});

test('a key for a namespace needs Pod Security, its own registry and an open account, and is told how', async () => {
  const at = await lab.newNamespace();
  const key = await gateway.key({ role: 'DEVELOPER', namespaces: [at.namespace], registries: ['images'] });
  const forbidden = (remedy: string) => ({ code: 'FORBIDDEN', message: expect.stringContaining(remedy) });
  const label = (path: string, labels: object) => kube.patch(path, { metadata: { labels } });

  expect(await at.refusal(key)).toEqual(forbidden('pod-security.kubernetes.io/enforce=baseline'));
  await label(at.base, { 'pod-security.kubernetes.io/enforce': 'baseline' });
  expect(await at.refusal(key, { registry: 'others' })).toMatchObject({ code: 'NOT_FOUND' });
  expect((await at.refusal(key, { builder: 'nameless' })).message).toContain('no ClusterBuilder "nameless"');
  await kube.post(`${at.base}/serviceaccounts`, { metadata: { name: 'signer' } });
  const signer = { app: 'signed', serviceAccount: 'signer' };
  expect(await at.refusal(key, signer)).toEqual(forbidden('serviceaccount signer fairlead.dev/open-to-keys=true'));
  expect(await at.left()).toEqual(NOTHING);

  await label(`${at.base}/serviceaccounts/signer`, { 'fairlead.dev/open-to-keys': 'true' });
  for (const build of await Promise.all([at.start(key), at.start(key, signer)])) {
    expect(build.image.spec).toMatchObject({ builder: { name: 'configured' } });
    const input = {
      cluster: 'lab',
      kind: 'Secret',
      namespace: at.namespace,
      name: `${build.image.metadata.name}-push`,
    };
    expect(await key.failure('resourceDelete', input)).toMatch(/^FORBIDDEN/);
    await lab.complete(build);
    expect((await settledBuild(key, build.id)).status).toBe('SUCCEEDED');
  }
  expect(await at.left()).toEqual(NOTHING);
});

test('neither the login nor a value of env reaches the run, the history, the log or the database', async () => {
  const [at, token] = [await lab.newNamespace(), 'a-token-in-env'];
  const more = { env: { NPM_TOKEN: token }, idempotencyKey: 'once' };
  const build = await at.start(gateway.admin, more);
  expect(await startRun(gateway.admin, 'buildStart', at.input(more))).toBe(build.id);
  const { pod, login } = await lab.schedule(build);
  await pod.container('prepare').start();
  pod.container('prepare').write(['Build reason(s): CONFIG', '\t+ - name: NPM_TOKEN', `\t+   value: ${token}`]);
  await pod.container('prepare').exit(0);
  await runSteps(pod, STEPS.slice(1));
  await build.succeed(await lab.push(build, login));

  const run = await settledBuild(gateway.admin, build.id);
  expect(run.log).toContainEqual({ step: 'prepare', text: 'Build reason(s): CONFIG' });
  const tables = ['runs', 'run_lines', 'activity'].map((name) => inDatabase(gateway.dataDir, `select * from ${name}`));
  const shown = JSON.stringify([run, gateway.logged, await Promise.all(tables)]);
  expect([token, LOGIN.password].filter((secret) => shown.includes(secret))).toEqual([]);
});

test("only a build that has succeeded, into a registry of the key's, can be deployed", async () => {
  const at = await lab.newNamespace();
  await kube.patch(at.base, { metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } } });
  const key = await gateway.key({ role: 'DEVELOPER', namespaces: [at.namespace], registries: ['others'] });
  const deployOf = (build: string) => {
    const apps = [{ name: 'web', type: 'SERVICE', build }];
    return { cluster: 'lab', namespace: at.namespace, name: 'shop', dryRun: true, apps };
  };
  const build = await at.start(gateway.admin);
  expect(await gateway.admin.failure('deployStart', deployOf(build.id))).toMatch(/^CONFLICT.* is RUNNING/);
  expect(await gateway.admin.failure('deployStart', deployOf('run_0'))).toMatch(/^NOT_FOUND.*no build "run_0"/);
  await lab.complete(build);
  await settledBuild(gateway.admin, build.id);
  expect(await key.failure('deployStart', deployOf(build.id))).toMatch(/^FORBIDDEN.*registry outside the key's scope/);
  const deploy = await startRun(gateway.admin, 'deployStart', deployOf(build.id));
  expect(await gateway.admin.failure('deployStart', deployOf(deploy))).toMatch(/^INVALID_INPUT.*is not a build/);
});
