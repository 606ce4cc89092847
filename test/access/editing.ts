import { uniqueName } from '../../lab/kube.ts';
import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  byId,
  CLUSTER_WIDE,
  DEVELOP,
  idOf,
  inCluster,
  inObject,
  type Line,
  mutate,
  NAMED_NAMESPACE,
  NAMES,
  NAMESPACE,
  type Outcomes,
  once,
  TARGET,
} from '../harness/access-lines.ts';
import { configMap, inNamespace, objectOf, plain, yamlOf } from '../harness/deploys.ts';
import { settled, startRun } from '../harness/runs.ts';

async function deploy({ gateway: { admin }, names }: AccessFixture, name: string, objects: object[], more = {}) {
  const input = { cluster: names.clusterId, namespace: names.inner, name, apps: [plain(...objects)], ...more };
  return (await settled(admin, await startRun(admin, 'deployStart', input), '')).id;
}

/** It goes through the gateway, so that the next query shows it. Gives the Secret's id. */
async function applySecret({ gateway: { admin }, names }: AccessFixture, name: string, stringData: object) {
  const input = {
    cluster: names.clusterId,
    namespace: names.inner,
    manifest: yamlOf(objectOf('v1 Secret', name, { stringData })),
  };
  return (await admin.mutate<{ resource: { id: string } }>('resourceApply', input, 'resource { id }')).resource.id;
}

const ofDeploy = (fields: string) => inCluster(`deploy(namespace: "%inner", name: "drifted") { ${fields} }`);

/** Its Secret has been changed by hand. */
const drifted = once(async (fixture) => {
  const { secrets } = fixture;
  await deploy(fixture, 'drifted', [objectOf('v1 Secret', 'drifted', { stringData: { A: secrets.secret, B: 'b' } })]);
  await applySecret(fixture, 'drifted', { A: 'a', B: secrets.secret });
  return idOf(ofDeploy('id'))(fixture);
});
/** Its object in the other namespace has been deleted by hand, and no caller for `inner` alone may hear of it. */
const spanning = once(async (fixture) => {
  const { gateway, names, others } = fixture;
  await deploy(fixture, 'spanning', [
    configMap('spanning'),
    inNamespace(others.outer, configMap(`${others.outer}-copy`)),
  ]);
  const copy = { kind: 'ConfigMap', namespace: others.outer, name: `${others.outer}-copy` };
  await gateway.admin.mutate('resourceDelete', { cluster: names.clusterId, ...copy });
  return 'spanning';
});
const SPANNING = inCluster(
  'deploy(namespace: "%inner", name: "%made") { health { message } problems { message } drift { action name diff } current { manifests } }',
);
const succeeded = once((fixture) => deploy(fixture, 'promoted', [configMap('promoted')]));
const paused = (fixture: AccessFixture) => {
  const name = uniqueName('paused');
  return deploy(fixture, name, [configMap(name)], { requireApproval: true });
};
/** An env group and a Deployment of one name. */
const restartable = once(async ({ gateway: { admin }, names }) => {
  const [at, name] = [{ cluster: names.clusterId, namespace: names.inner }, 'restarted-by-group'];
  const apps = [{ name, type: 'SERVICE', image: 'none', replicas: 0, envGroups: [name] }];
  await admin.mutate('envGroupSet', { ...at, name });
  await settled(admin, await startRun(admin, 'deployStart', { ...at, name, apps }), '');
  return name;
});
const newSecret = (fixture: AccessFixture) => applySecret(fixture, uniqueName('edited'), { A: fixture.secrets.secret });

/** An id outside the scope names nothing, where a namespace is refused. */
const BY_ID: Outcomes = { ...DEVELOP, otherNamespace: 'NOT_FOUND' };
/** The only run that the keys for `inner` see is in `inner`, so all who get past the checks are told that it is there. */
const PROMOTE = Object.fromEntries(
  Object.entries(DEVELOP).map(([caller, outcome]) => [caller, outcome === 'SHOWS' ? 'INVALID_INPUT' : outcome]),
);
const SECRET = '{apiVersion: v1, kind: Secret, metadata: {name: %new}, stringData: {KEY: %secret}}';
const WRITTEN = 'diff warnings resource { name yaml }';

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Deploy', byId('Deploy'), 'drifted', NAMESPACE, { make: drifted }],
  ['Cluster.deploys', inCluster(`deploys(namespace: "%inner") ${NAMES}`), 'drifted', NAMED_NAMESPACE, { make: drifted }],
  ['Cluster.deploys', inCluster('deploys { nodes { name namespace } }'), 'drifted', NAMESPACE, { make: drifted }],
  ['Cluster.deploy', ofDeploy('health { state } problems { code } drift { diff }'), '*** (changed)', NAMESPACE, { make: drifted }],
  ['Deploy.cluster', ofDeploy('cluster { name }'), '%cluster', NAMESPACE, { make: drifted }],
  ['Deploy.resources', ofDeploy(`resources ${NAMES}`), 'drifted', NAMESPACE, { make: drifted }],
  ['Deploy.current', ofDeploy('current { manifests changes { diff } }'), '***', NAMESPACE, { make: drifted }],
  ['Deploy.revisions', ofDeploy(`revisions ${NAMES}`), 'drifted', NAMESPACE, { make: drifted }],
  ['Deploy.drift', SPANNING, 'DELETED', { ...CLUSTER_WIDE, mixed: 'SHOWS' }, { make: spanning }],
  ['Resource.yaml', inObject('Secret', 'yaml'), '***', NAMESPACE],
  ['EnvGroup.usedBy', inCluster(`envGroup(namespace: "%inner", name: "%made") { usedBy ${NAMES} }`), '%made', NAMESPACE, { make: restartable }],

  ['Mutation.deployPromote', mutate('deployPromote', `${TARGET}, from: "%made"`, 'run { id }'), 'run_', { ...DEVELOP, ...PROMOTE }, { activity: 'deploy.promotionRequested', make: succeeded }],
  ['Mutation.runApprove', mutate('runApprove', 'run: "%made"', 'run { id }'), '%made', BY_ID, { activity: 'run.approved', make: paused }],
  ['Mutation.envGroupSet', mutate('envGroupSet', `${TARGET}, name: "%made", variables: {A: "%new"}, restart: true`, 'restarted { name }'), '%made', DEVELOP, { activity: 'envGroup.set', make: restartable }],
  ['Mutation.resourceApply', mutate('resourceApply', `${TARGET}, manifest: "${SECRET}"`, WRITTEN), '%new', DEVELOP, { activity: 'resource.applied' }],
  ['Mutation.resourcePatch', mutate('resourcePatch', 'resource: "%made", patch: {stringData: {A: "a", B: "%secret"}}', WRITTEN), '*** (changed)', BY_ID, { activity: 'resource.patched', make: newSecret }],
];
