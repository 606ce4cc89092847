import { readFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { addBuilder, STACK, StandInBuild } from '../../lab/stand-in-kpack.ts';
import { packaged } from '../../src/lib/package-root.ts';
import {
  ACCOUNT,
  GIT,
  LOGIN,
  metadataLabel,
  NOTHING,
  OUTPUT,
  outputIn,
  runSteps,
  STEPS,
  settledBuild,
  useKpack,
} from '../harness/builds.ts';
import { useGateway } from '../harness/fixture.ts';
import { readRun, startRun, textOf, untilLogged } from '../harness/runs.ts';

const { gateway, kube } = useGateway({ FAIRLEAD_PATIENCE_SECONDS: '0.2' });
const lab = useKpack(kube);
let pullSecret: string;
beforeAll(async () => {
  pullSecret = await lab.connect(gateway.admin);
});

const settled = (id: string) => settledBuild(gateway.admin, id);
const cancel = (run: string) => gateway.admin.data(`mutation { runCancel(input: {run: "${run}"}) { run { id } } }`);
const logged = (id: string, text: string) => untilLogged(gateway.admin, id, text);
const DIGEST = `sha256:${'0'.repeat(64)}`;

describe.concurrent('a build that goes well', () => {
  test('gives kpack one Image with the defaults, streams its steps, and leaves only a droplet', async ({ expect }) => {
    const at = await lab.newNamespace();
    const build = await at.start(gateway.admin, { source: { git: { ...GIT, subPath: 'apps/web', secret: null } } });
    const repository = `${lab.host()}/team/${at.namespace}/web`;
    expect(build.image.metadata.labels).toMatchObject({
      'fairlead.dev/build-of': 'web',
      'fairlead.dev/build': build.id,
    });
    expect(build.image.spec).toEqual({
      tag: `${repository}:${build.id}`,
      imageTaggingStrategy: 'None',
      builder: { kind: 'ClusterBuilder', name: 'default' },
      serviceAccountName: ACCOUNT,
      source: { git: GIT, subPath: 'apps/web' },
      cache: {},
      build: { env: [], services: [], buildTimeout: 1800 },
    });

    const { pod, login, imagePullSecrets } = await lab.schedule(build);
    expect({ login, imagePullSecrets }).toEqual({ login: LOGIN, imagePullSecrets: [pullSecret] });
    await runSteps(pod, ['prepare']);
    await logged(build.id, 'prepare is done');
    await runSteps(pod, STEPS.slice(1));
    const processes = [
      { type: 'web', command: ['node', 'server.js'], args: ['--port', '8080'], direct: true },
      { type: 'worker', command: 'bundle exec sidekiq -c $THREADS' },
    ];
    const content = { labels: metadataLabel(processes, 'web'), ports: [9090, 8080, '53/udp'], index: true };
    const digest = await lab.push(build, login, content);
    await build.succeed(digest);

    const run = await settled(build.id);
    expect(run).toMatchObject({
      status: 'SUCCEEDED',
      droplet: {
        image: `${repository}@${digest}`,
        stack: STACK,
        pullSecrets: [pullSecret],
        ports: [8080, 9090],
        processes: [
          { type: 'web', command: 'node server.js --port 8080', isDefault: true },
          { type: 'worker', command: 'bundle exec sidekiq -c $THREADS', isDefault: false },
        ],
      },
    });
    expect(outputIn(run)).toEqual(OUTPUT);
    expect(run.log.at(-1)).toEqual({ step: 'droplet', text: `Built ${repository}@${digest}` });
    expect(await at.left()).toEqual(NOTHING);
    expect(await kube.get(`${at.base}/secrets/${pullSecret}`)).toMatchObject({ metadata: { name: pullSecret } });
  });

  test("takes a source image, a builder, env and bindings, and keeps what is the account's own", async ({ expect }) => {
    const at = await lab.newNamespace();
    const readOnly = { [lab.host()]: { username: 'reader', password: 'may-not-push' } };
    await Promise.all([
      addBuilder(kube, 'tiny'),
      ...['source', 'own', 'own-pull'].map((name) => at.pullSecret(name, readOnly)),
      at.secret('given'),
      at.secret('labelled', { labels: { 'fairlead.dev/bind-to': 'web' } }),
      at.secret('both', { labels: { 'fairlead.dev/bind-to': 'web' } }),
      at.secret('for-another-app', { labels: { 'fairlead.dev/bind-to': 'api' } }),
    ]);
    const lists = { secrets: [{ name: 'own' }], imagePullSecrets: [{ name: 'own-pull' }] };
    await kube.post(`${at.base}/serviceaccounts`, { metadata: { name: 'builder' }, ...lists });
    const reference = `${lab.host()}/sources/web:1`;
    const build = await at.start(gateway.admin, {
      source: { image: { reference, pullSecrets: ['source', 'own'] } },
      builder: 'tiny',
      serviceAccount: 'builder',
      env: { BP_NODE_VERSION: '22.*', SCRIPT: 'echo $(date) $$ $HOME' },
      serviceBindings: ['given', 'both', 'given'],
    });
    expect(build.image.spec).toMatchObject({
      builder: { name: 'tiny' },
      serviceAccountName: 'builder',
      source: { registry: { image: reference, imagePullSecrets: [{ name: 'source' }, { name: 'own' }] } },
      build: {
        env: [
          { name: 'BP_NODE_VERSION', value: '22.*' },
          { name: 'SCRIPT', value: 'echo $$(date) $$$ $HOME' },
        ],
        services: ['given', 'both', 'labelled'].map((name) => ({ kind: 'Secret', name })),
      },
    });
    const { secrets } = await lab.complete(build);
    expect(secrets).toEqual([`${build.image.metadata.name}-push`, 'source', 'own']);
    const { droplet } = await settled(build.id);
    expect(droplet).toMatchObject({ pullSecrets: [pullSecret, 'own-pull'], processes: null, ports: [] });
    expect(await at.left()).toEqual({ ...NOTHING, lent: ['own', 'own-pull'] });
  });

  test('lends a git Secret for that build alone, under the longest name that an app may have', async ({ expect }) => {
    const at = await lab.newNamespace();
    const annotations = { 'kpack.io/git': 'git@127.0.0.1' };
    await at.secret('key', { type: 'kubernetes.io/ssh-auth', stringData: { 'ssh-privatekey': 'x' }, annotations });
    const source = { git: { url: 'git@127.0.0.1:shop/web.git', revision: 'v1', secret: 'key' } };
    const build = await at.start(gateway.admin, { source, app: 'a'.repeat(63) });
    expect((await lab.complete(build)).secrets.at(-1)).toBe('key');
    expect((await settled(build.id)).status).toBe('SUCCEEDED');
    expect(await at.left()).toEqual(NOTHING);
  });

  test('succeeds, and says what it does not know, if the gateway cannot read the image', async ({ expect }) => {
    const build = await (await lab.newNamespace()).start(gateway.admin);
    await build.succeed(DIGEST);
    const run = await settled(build.id);
    expect(run).toMatchObject({ status: 'SUCCEEDED', droplet: { processes: null, ports: null } });
    expect(textOf(run)).toContain('Its processes and ports are unknown: there is no image');
  });

  test("starts from the manual's example", async ({ expect }) => {
    const { namespace } = await lab.newNamespace();
    const [, example = ''] = /```gql\n([^`]*)/.exec(readFileSync(packaged('docs/builds.md'), 'utf8')) ?? [];
    const local = example.replace('production', 'lab').replace('"shop"', `"${namespace}"`);
    const { id } = (await gateway.admin.data<{ buildStart: { run: { id: string } } }>(local)).buildStart.run;
    await lab.complete(await StandInBuild.of(kube, namespace, id));
    expect((await settled(id)).status).toBe('SUCCEEDED');
  });

  test('follows the second pod too, if kpack builds again before it reports', async ({ expect }) => {
    const build = await (await lab.newNamespace()).start(gateway.admin);
    await runSteps((await lab.schedule(build)).pod, STEPS);
    await logged(build.id, 'prepare is done');
    const { pod, login } = await lab.schedule(build, 2);
    await runSteps(pod, STEPS);
    await build.succeed(await lab.push(build, login));
    expect(outputIn(await settled(build.id))).toEqual(OUTPUT.flatMap((line) => [line, line]));
  });
});

describe.concurrent('a build that ends otherwise leaves nothing behind', () => {
  test("a failure has kpack's reason and the step's output, though latestImage is set", async ({ expect }) => {
    const at = await lab.newNamespace();
    const build = await at.start(gateway.admin);
    const { pod } = await lab.schedule(build);
    await build.report('Unknown', 'BuildRunning', '', { latestImage: `${lab.host()}/old@${DIGEST}` });
    await runSteps(pod, ['prepare']);
    await pod.container('detect').start();
    pod.container('detect').write('No buildpack groups passed detection.');
    await pod.container('detect').exit(20);
    await build.fail('detect', 'No buildpack groups passed detection.');

    const run = await settled(build.id);
    const error =
      `kpack reports BuildFailed: Build '${build.image.metadata.name}-build-1' in namespace '${at.namespace}' failed: ` +
      'Container detect terminated with error No buildpack groups passed detection.';
    expect(run).toMatchObject({ status: 'FAILED', error, droplet: null, problems: [{ code: 'BUILD_FAILED' }] });
    expect(outputIn(run)).toEqual(['prepare is done', 'No buildpack groups passed detection.']);
    expect(await at.left()).toEqual(NOTHING);
  });

  test('a Ready condition of an earlier generation is not believed', async ({ expect }) => {
    const at = await lab.newNamespace();
    const build = await at.start(gateway.admin);
    await kube.patch(build.path, { spec: { source: { git: { revision: 'next' } } } });
    await build.succeed(DIGEST);
    // The pod's line shows that the run has looked since, and gone on waiting.
    const { pod } = await lab.schedule(build);
    await build.succeed(DIGEST);
    await runSteps(pod, STEPS);
    await logged(build.id, 'completion is done');
    await build.report('False', 'BuilderNotReady', "Error: Builder 'default' is not ready", { observedGeneration: 2 });
    expect(await settled(build.id)).toMatchObject({
      error: "kpack reports BuilderNotReady: Builder 'default' is not ready",
      problems: [{ code: 'BUILDER_NOT_READY' }],
    });
    expect(await at.left()).toEqual(NOTHING);
  });

  test('a deleted Image ends the run, and is not made again', async ({ expect }) => {
    const at = await lab.newNamespace();
    const build = await at.start(gateway.admin);
    await lab.schedule(build);
    await kube.delete(build.path);
    expect(await settled(build.id)).toMatchObject({ status: 'FAILED', problems: [{ code: 'IMAGE_DELETED' }] });
    expect(await at.left()).toEqual(NOTHING);
  });

  test('a timeout ends it', async ({ expect }) => {
    const at = await lab.newNamespace();
    const run = await settled(await startRun(gateway.admin, 'buildStart', at.input({ timeoutSeconds: 4 })));
    expect(run).toMatchObject({ status: 'FAILED', problems: [{ code: 'DEADLINE_EXCEEDED' }] });
    expect(await at.left()).toEqual(NOTHING);
  });

  test("a cancel ends it, and the app's next build takes its turn", async ({ expect }) => {
    const at = await lab.newNamespace();
    const build = await at.start(gateway.admin);
    await (await lab.schedule(build)).pod.container('prepare').start();
    const next = await startRun(gateway.admin, 'buildStart', at.input());
    expect((await readRun(gateway.admin, next)).status).toBe('QUEUED');
    await cancel(build.id);
    expect((await settled(build.id)).status).toBe('CANCELLED');
    await StandInBuild.of(kube, at.namespace, next);
    await cancel(next);
    expect((await settled(next)).status).toBe('CANCELLED');
    expect(await at.left()).toEqual(NOTHING);
  });

  test('a pod that cannot start fails it early, with the diagnosis', async ({ expect }) => {
    const at = await lab.newNamespace();
    const build = await at.start(gateway.admin);
    await lab.schedule(build);
    const state = { waiting: { reason: 'ImagePullBackOff', message: 'Back-off pulling image' } };
    const prepare = { name: 'prepare', image: 'stand-in:1', imageID: '', ready: false, restartCount: 0, state };
    await kube.patch(`${at.base}/pods/${build.podMetadata().name}/status`, {
      status: { initContainerStatuses: [prepare] },
    });
    expect(await settled(build.id)).toMatchObject({ status: 'FAILED', problems: [{ code: 'IMAGE_PULL' }] });
    expect(await at.left()).toEqual(NOTHING);
  });

  test('what has gone missing while it was queued is named when its turn comes', async ({ expect }) => {
    const at = await lab.newNamespace();
    await at.secret('maven');
    const first = await at.start(gateway.admin);
    const next = await startRun(gateway.admin, 'buildStart', at.input({ serviceBindings: ['maven'] }));
    await kube.delete(`${at.base}/secrets/maven`);
    await cancel(first.id);
    expect((await settled(next)).error).toContain(`binding Secret "maven" is not in namespace "${at.namespace}"`);
    expect(await at.left()).toEqual(NOTHING);
  });
});

test('builds that share a service account run side by side, and each pod gets only its own login', async () => {
  const at = await lab.newNamespace();
  const logins = ['a', 'b', 'c'].map((name) => ({ username: name, password: `password-of-${name}` }));
  for (const login of logins) {
    await lab.connect(gateway.admin, login.username, { url: `http://${lab.host()}/${login.username}`, ...login });
  }
  const ids = await Promise.all(
    logins.map(({ username }) =>
      startRun(gateway.admin, 'buildStart', at.input({ app: username, registry: username })),
    ),
  );
  const logs = async () => Promise.all(ids.map(async (id) => textOf(await readRun(gateway.admin, id))));
  const waiting = async () => (await logs()).filter((log) => log.includes(`Waiting for service account "${ACCOUNT}"`));
  await expect.poll(waiting).toHaveLength(2);

  const builds = await Promise.all(
    ids.map(async (id) => {
      const build = await StandInBuild.of(kube, at.namespace, id);
      const { login, secrets } = await lab.schedule(build);
      return { login, count: secrets.length };
    }),
  );
  expect(builds).toEqual(logins.map((login) => ({ login, count: 1 })));
  expect((await at.left()).logins).toHaveLength(3);
  await Promise.all(ids.map(cancel));
  await Promise.all(ids.map(settled));
  expect(await at.left()).toEqual(NOTHING);
});

test('a source that kpack cannot resolve fails the build, though kpack reports no failure', async () => {
  const at = await lab.newNamespace();
  const build = await at.start(gateway.admin);
  await build.report('Unknown', 'ResolverNotReady', 'SourceResolver web-source is not ready');
  expect((await settledBuild(gateway.admin, build.id)).problems).toMatchObject([{ code: 'SOURCE_NOT_RESOLVED' }]);
  expect(await at.left()).toEqual(NOTHING);
});
