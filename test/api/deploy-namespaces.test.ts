import { expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import {
  actionsOf,
  configMap,
  Deployer,
  inNamespace,
  objectOf,
  plain,
  READY,
  WEB,
  yamlOf,
} from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { follow, startRun } from '../harness/runs.ts';

const { gateway, kube } = useGateway();
const RBAC = 'rbac.authorization.k8s.io/v1';

async function newNamespace(level: string | null = 'baseline') {
  const at = new Deployer(kube, gateway.admin, await kube.createNamespace('deploy'));
  await kube.patch(`/api/v1/namespaces/${at.namespace}`, {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': level } },
  });
  return at;
}

const keyFor = (...all: Deployer[]) =>
  gateway.key({ role: 'DEVELOPER', namespaces: all.map(({ namespace }) => namespace) });

test('objects in a second namespace are applied, waited for, pruned and rolled back', async () => {
  const [home, second] = [await newNamespace(), await newNamespace()];
  const at = home.as(await keyFor(home, second));
  const worker = inNamespace(second.namespace, objectOf('apps/v1 Deployment', 'web', { spec: {} }));
  await gateway.admin.mutate('envGroupSet', { cluster: 'lab', namespace: second.namespace, name: 'g' });
  const id = await at.start([
    plain(configMap('same'), inNamespace(second.namespace, configMap('same'))),
    { ...WEB, main: yamlOf(worker), envGroups: ['g'] },
  ]);
  await second.report('web', READY);
  expect((await at.ended(id)).changes.map(({ kind, namespace }) => `${kind} ${namespace}`)).toEqual([
    `ConfigMap ${home.namespace}`,
    ...['ConfigMap', 'Deployment', 'Service'].map((kind) => `${kind} ${second.namespace}`),
  ]);
  const labels = { 'fairlead.dev/deploy': 'shop', 'fairlead.dev/deploy-namespace': home.namespace };
  expect(await second.find('configmaps', 'same')).toMatchObject({ metadata: { labels } });

  const rival = await second.deploy([plain(configMap('same'))]);
  expect([rival.problems[0]?.code, JSON.stringify(rival).includes(home.namespace)]).toEqual(['CONFLICT', false]);
  expect(actionsOf(await second.succeed([], { prune: true }))).toEqual([]);

  await at.succeed([plain(configMap('same'))], { prune: true });
  expect([await home.names('configmaps'), await second.names('configmaps'), await second.names('deployments')]).toEqual(
    [['same'], ['g'], []],
  );
  const back = await startRun(at.client, 'deployRollback', { to: id });
  await expect.poll(() => second.names('services')).toEqual(['web']);
  await at.cancel(back);
  expect(await second.names('configmaps')).toEqual(['g', 'same']);
});

test('a second namespace may come with the deploy, and one given to a cluster-wide object means nothing', async () => {
  const [at, name] = [await newNamespace(), uniqueName('brought')];
  const role = objectOf(`${RBAC} ClusterRole`, name);
  const apps = (each: object) => [
    plain(inNamespace(name, configMap('a')), each),
    { name: 'last', main: yamlOf(objectOf('v1 Namespace', name)) },
  ];
  await at.succeed(apps(inNamespace('elsewhere', role)));
  expect(actionsOf(await at.succeed(apps(role), { prune: true }))).toEqual([
    `UNCHANGED Namespace/${name}`,
    'UNCHANGED ConfigMap/a',
    `UNCHANGED ClusterRole/${name}`,
  ]);
  expect(actionsOf(await at.succeed([], { prune: true }))).toEqual([
    `DELETED ClusterRole/${name}`,
    'DELETED ConfigMap/a',
  ]);
});

test("a scoped key's rules hold in each namespace", async () => {
  const [home, open, lax, foreign] = [
    await newNamespace(),
    await newNamespace(),
    await newNamespace(null),
    await newNamespace(),
  ];
  const at = home.as(await keyFor(home, open, lax));
  const refusal = (where: Deployer, object: { metadata: object }) =>
    at.refusal([plain(inNamespace(where.namespace, object))]);
  expect(await refusal(foreign, configMap('a'))).toMatch(/^FORBIDDEN: .* outside the key's scope/);
  expect(await refusal(lax, configMap('a'))).toMatch(/^FORBIDDEN: .* does not enforce Pod Security/);
  expect(await refusal(open, objectOf(`${RBAC} Role`, 'a'))).toMatch(/^FORBIDDEN: .* a Role/);
  const pod = objectOf('v1 Pod', 'a', { spec: { serviceAccountName: 'boss' } });
  expect(await refusal(open, pod)).toContain(`--namespace ${open.namespace} serviceaccount boss`);
});

test("a reader of the run's namespace hears nothing of its objects elsewhere", async () => {
  const [at, second, hidden] = [await newNamespace(), await newNamespace(), uniqueName('hidden')];
  const partner = at.as(await keyFor(at));
  const hook = {
    apiVersion: RBAC,
    kind: 'ClusterRole',
    metadata: { name: `${hidden}-hook`, annotations: { 'helm.sh/hook': 'test' } },
  };
  const elsewhere = (object: { metadata: object }) => inNamespace(second.namespace, object);
  const good = [plain(configMap('own'), hook, objectOf(`${RBAC} ClusterRole`, hidden), elsewhere(configMap(hidden)))];
  const stuck = await at.start([
    plain(
      elsewhere(
        objectOf('apps/v1 Deployment', hidden, {
          spec: {
            selector: { matchLabels: { a: 'b' } },
            template: {
              metadata: { labels: { a: 'b' } },
              spec: { schedulerName: 'nobody', containers: [{ name: 'a', image: 'none' }] },
            },
          },
        }),
      ),
    ),
  ]);
  await expect.poll(async () => (await second.names('pods')).length).toBe(1);
  expect(await partner.client.failure('runCancel', { run: stuck })).toMatch(/^FORBIDDEN/);
  await at.cancel(stuck);
  const runs = [
    await at.ended(stuck),
    await at.succeed(good, { dryRun: true }),
    await at.succeed(good),
    await at.deploy([plain(objectOf(`${RBAC} ClusterRole`, hidden, { rules: 1 }), configMap('own', { a: 1 }))]),
  ];
  const refusals = [
    await partner.refusal([plain(configMap('own'))], { prune: true }),
    await partner.client.failure('deployRollback', { to: runs[2]?.id }),
  ];
  runs.push(await at.succeed([plain(configMap('own'))], { prune: true }));

  const seen = await Promise.all(runs.map(({ id }) => partner.ended(id)));
  const streams = runs.map(({ id }) => follow(partner.client, id));
  await Promise.all(streams.map((stream) => stream.outcome()));
  const activity = await partner.client.data('{ project { activity { nodes { data } } } }');
  expect(runs.map((run) => JSON.stringify(run).includes(hidden))).not.toContain(false);
  expect(JSON.stringify([seen, streams.map(({ batches }) => batches), refusals, activity])).not.toMatch(
    new RegExp(`${hidden}|${second.namespace}`),
  );
  expect(seen.map(actionsOf)).toEqual([
    [],
    ['CREATED ConfigMap/own'],
    ['CREATED ConfigMap/own'],
    [],
    ['UNCHANGED ConfigMap/own'],
  ]);
  expect([seen[3]?.status, seen[3]?.problems.length, ...refusals.map((each) => each.split(':')[0])]).toEqual([
    'FAILED',
    1,
    'FORBIDDEN',
    'FORBIDDEN',
  ]);
});
