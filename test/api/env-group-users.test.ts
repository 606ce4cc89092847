import { expect, test } from 'vitest';
import { actionsOf, Deployer, WEB } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { inLab, Live } from '../harness/live.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube } = useGateway();
const name = 'shared';
const IDLE = { replicas: 0 };

async function newNamespace() {
  const at = new Workloads(kube, gateway.admin, await kube.createNamespace('users'));
  const address = { cluster: 'lab', namespace: at.namespace, name };
  const set = (more: object) =>
    gateway.admin.mutate('envGroupSet', { ...address, ...more }, 'restarted { name } warnings');
  return { at, address, set, user: at.podSpec({ envFrom: [{ configMapRef: { name } }] }) };
}

test('a group names the workloads that read it in any way, and follows them inside a live query', async () => {
  const { at, set, user } = await newNamespace();
  await set({});
  const live = await Live.open(
    gateway.admin,
    inLab(`envGroup(namespace: "${at.namespace}", name: "${name}") { usedBy { nodes { name } } }`),
  );
  const withVolume = (volume: object) => at.podSpec({}, { volumes: [{ name: 'files', ...volume }] });
  const initContainers = [
    { name: 'init', image: 'none', env: [{ name: 'A', valueFrom: { secretKeyRef: { name, key: 'A' } } }] },
  ];
  await at.run('Deployment', 'another', at.podSpec({ envFrom: [{ configMapRef: { name: 'another' } }] }), IDLE);
  await at.run('Deployment', 'a-whole', user, IDLE);
  await at.run('StatefulSet', 'b-key', at.podSpec({}, { initContainers }), IDLE);
  await at.run('Deployment', 'c-volume', withVolume({ secret: { secretName: name } }), IDLE);
  await at.run('Job', 'd-projected', withVolume({ projected: { sources: [{ configMap: { name } }] } }), {
    suspend: true,
  });
  await at.run('Job', 'ended', user, { completions: 0 });
  const nodes = ['a-whole', 'b-key', 'c-volume', 'd-projected'].map((each) => ({ name: each }));
  await expect.poll(() => live.last.data).toEqual({ cluster: { envGroup: { usedBy: { nodes } } } });
});

test('restart rolls the users after a change, and says which one it could not', async () => {
  const { at, set, user } = await newNamespace();
  await set({ variables: { A: '1' } });
  await at.run('Deployment', 'paused', user, { ...IDLE, paused: true });
  await at.run('Deployment', 'web', user, IDLE);
  await at.run('Deployment', 'other', at.podSpec(), IDLE);
  await at.run('Job', 'job', user, { suspend: true });
  const nothing = { restarted: [], warnings: [] };
  expect([await set({ variables: { A: '2' } }), await set({ variables: { A: '2' }, restart: true })]).toEqual([
    nothing,
    nothing,
  ]);
  expect(await set({ secrets: { B: '1' }, restart: true })).toEqual({
    restarted: [{ name: 'web' }],
    warnings: [expect.stringMatching(/^Deployment "paused" was not restarted: .* is paused/)],
  });
  const generations = ['web', 'other'].map((each) => kube.get(at.path('Deployment', each)));
  expect(await Promise.all(generations)).toMatchObject([
    { metadata: { generation: 2 } },
    { metadata: { generation: 1 } },
  ]);
});

test('a restart is not drift, and the next deploy does not restart the pods again', async () => {
  const { address, set } = await newNamespace();
  const deployer = new Deployer(kube, gateway.admin, address.namespace);
  const apps = [{ ...WEB, envGroups: [name] }];
  await set({ variables: { A: '1' } });
  await deployer.succeed(apps);
  await set({ variables: { A: '2' }, secrets: { B: '1' }, restart: true });
  expect(await deployer.drift()).toEqual({});
  expect(actionsOf(await deployer.succeed(apps))).toEqual(['UNCHANGED Deployment/web', 'UNCHANGED Service/web']);
});

test('deleting a group that is in use succeeds, with a warning', async () => {
  const { at, address, set, user } = await newNamespace();
  const remove = () => gateway.admin.mutate('envGroupDelete', address, 'warnings');
  await set({});
  expect(await remove()).toEqual({ warnings: [] });
  await set({});
  await at.run('Deployment', 'web', user, IDLE);
  expect(await remove()).toEqual({
    warnings: ['Deployment "web" still uses the group, so its next pods may not start'],
  });
  expect(await gateway.admin.failure('envGroupDelete', address)).toMatch(/^NOT_FOUND/);
});

test('createOnly lets one of two have the name, and leaves its values alone', async () => {
  const { at, address } = await newNamespace();
  const create = (key: string) =>
    gateway.admin.failure('envGroupSet', {
      ...address,
      createOnly: true,
      variables: { [key]: '1' },
      secrets: { [`${key}_KEY`]: '1' },
    });
  const answers = await Promise.all(['A', 'B'].map(create));
  expect(answers.toSorted()).toEqual(['CONFLICT: the name is taken: the ConfigMap "shared" exists', 'OK']);
  const winner = answers[0] === 'OK' ? 'A' : 'B';
  expect(
    await gateway.admin.data(
      `{ ${inLab(`envGroup(namespace: "${at.namespace}", name: "${name}") { variables secretKeys }`)} }`,
    ),
  ).toEqual({
    cluster: { envGroup: { variables: { [winner]: '1' }, secretKeys: [`${winner}_KEY`] } },
  });
});
