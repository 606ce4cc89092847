import { beforeAll, expect, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { imagesIn } from '../../lab/stand-in-kpack.ts';
import { LOGIN, NOTHING, OUTPUT, outputIn, runSteps, STEPS, settledBuild, useKpack } from '../harness/builds.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { connectTo, inDatabase } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { readRun, textOf, untilLogged } from '../harness/runs.ts';

const { gateway, kube, cluster } = useGateway();
const lab = useKpack(kube);
const faultyLink = useFaultyLinks(gateway);
beforeAll(() => lab.connect(gateway.admin));

const TWO_STARTS = { timeout: 300_000 };
const SUBMITTED = 'Waiting for kpack';

test('after kill -9 a build goes on, loses and repeats no line, and is cleared away', TWO_STARTS, async () => {
  const mortal = await new GatewayProcess().start();
  await mortal.admin.mutate('clusterRegister', { name: 'lab', kubeconfig: kubeconfigFor(cluster) });
  await lab.connect(mortal.admin);
  const at = await lab.newNamespace();
  const begin = async (app: string) => {
    const build = await at.start(mortal.admin, { app });
    const { pod, login } = await lab.schedule(build);
    await runSteps(pod, ['prepare']);
    await untilLogged(mortal.admin, build.id, 'prepare is done');
    return { build, pod, login, id: build.id };
  };
  const [midway, failed, pushed] = await Promise.all([begin('midway'), begin('failed'), begin('pushed')]);

  // With their rows' turns held, these two clear their Images away but cannot end.
  const holder = connectTo(mortal.dataDir);
  await holder`select pg_advisory_lock(hashtextextended('target ' || target, 0)) from runs where name <> 'midway'`;
  for (const { pod } of [failed, pushed]) await runSteps(pod, STEPS.slice(1));
  await failed.build.fail('export', 'disk full');
  await pushed.build.succeed(await lab.push(pushed.build, pushed.login));
  await expect.poll(async () => (await at.left()).images).toEqual([midway.build.image.metadata.name]);
  expect((await readRun(mortal.admin, failed.id)).status).toBe('RUNNING');
  await mortal.end('SIGKILL');
  await holder.end({ timeout: 0 });

  await runSteps(midway.pod, STEPS.slice(1));
  await midway.build.succeed(await lab.push(midway.build, midway.login, { ports: [8080] }));
  await mortal.start();
  const runs = await Promise.all([midway, failed, pushed].map(({ id }) => settledBuild(mortal.admin, id)));
  expect(runs).toMatchObject([
    { status: 'SUCCEEDED', droplet: { ports: [8080] } },
    { status: 'FAILED', error: expect.stringContaining('disk full') },
    { status: 'SUCCEEDED', droplet: { ports: [] } },
  ]);
  expect(runs.map(outputIn)).toEqual([OUTPUT, OUTPUT, OUTPUT]);
  expect(await at.left()).toEqual(NOTHING);
});

test('a gateway that stops leaves the build be, and repeating the first step makes no second Image', async () => {
  const at = await lab.newNamespace();
  const build = await at.start(gateway.admin);
  await untilLogged(gateway.admin, build.id, SUBMITTED);
  const before = await at.left();
  // As a crash between the Image's creation and the next save leaves it.
  await inDatabase(gateway.dataDir, `update runs set state = null where id = '${build.id}'`);
  await gateway.shutDown();
  expect(await at.left()).toEqual(before);

  await gateway.start();
  await expect.poll(async () => textOf(await readRun(gateway.admin, build.id)).split(SUBMITTED)).toHaveLength(3);
  expect(await at.left()).toEqual(before);
  expect(await imagesIn(kube, at.namespace)).toEqual([build.image]);
  expect((await lab.complete(build)).login).toEqual(LOGIN);
  expect((await settledBuild(gateway.admin, build.id)).status).toBe('SUCCEEDED');
  expect(await at.left()).toEqual(NOTHING);
});

test('a build that finishes while its cluster is out of reach succeeds once it is back', async () => {
  const [at, { proxy, cluster: name }] = await Promise.all([lab.newNamespace(), faultyLink(cluster)]);
  const build = await at.start(gateway.admin, { cluster: name });
  await untilLogged(gateway.admin, build.id, SUBMITTED);
  proxy.refuse();
  await lab.complete(build);
  expect((await readRun(gateway.admin, build.id)).status).toBe('RUNNING');
  proxy.heal();
  const run = await settledBuild(gateway.admin, build.id);
  expect([run.status, ...outputIn(run)]).toEqual(['SUCCEEDED', ...OUTPUT]);
  expect(await at.left()).toEqual(NOTHING);
});

test("credentials for one namespace can build, and what they could not delete goes with the namespace's next build", async () => {
  const at = await lab.newNamespace();
  const read = ['get', 'list', 'watch'];
  const token = await kube.tokenFor(at.namespace, [
    { resources: ['secrets', 'serviceaccounts'], verbs: [...read, 'create', 'patch'] },
    { resources: ['pods', 'pods/log'], verbs: read },
    { apiGroups: ['kpack.io'], resources: ['images'], verbs: [...read, 'create'] },
  ]);
  await gateway.register('narrow', kubeconfigFor({ ...cluster, token, namespace: at.namespace }));
  const first = await at.start(gateway.admin, { cluster: 'narrow' });
  await lab.complete(first);
  const { status, log } = await settledBuild(gateway.admin, first.id);
  expect([status, log.at(-1)?.text]).toEqual(['SUCCEEDED', expect.stringMatching(/may be left .* cannot delete/)]);
  const { name } = first.image.metadata;
  expect(await at.left()).toEqual({ images: [name], logins: [`${name}-push`], lent: [] });

  const next = await at.start(gateway.admin, { app: 'api' });
  await lab.complete(next);
  await settledBuild(gateway.admin, next.id);
  expect(await at.left()).toEqual(NOTHING);
});
