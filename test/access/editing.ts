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
import { configMap, inNamespace, objectOf, plain } from '../harness/deploys.ts';
import { settled, startRun } from '../harness/runs.ts';

async function deploy({ gateway: { admin }, names }: AccessFixture, name: string, objects: object[], more = {}) {
  const input = { cluster: names.clusterId, namespace: names.inner, name, apps: [plain(...objects)], ...more };
  return (await settled(admin, await startRun(admin, 'deployStart', input), '')).id;
}

const ofDeploy = (fields: string) => inCluster(`deploy(namespace: "%inner", name: "drifted") { ${fields} }`);

/** Its Secret has been changed by hand. */
const drifted = once(async (fixture) => {
  const { kube, names, secrets } = fixture;
  await deploy(fixture, 'drifted', [objectOf('v1 Secret', 'drifted', { stringData: { A: secrets.secret, B: 'b' } })]);
  await kube.patch(`/api/v1/namespaces/${names.inner}/secrets/drifted`, { stringData: { A: 'a', B: secrets.secret } });
  return idOf(ofDeploy('id'))(fixture);
});
/** Its object in the other namespace has been deleted by hand, and no caller for `inner` alone may hear of it. */
const spanning = once(async (fixture) => {
  const { kube, others } = fixture;
  await deploy(fixture, 'spanning', [
    configMap('spanning'),
    inNamespace(others.outer, configMap(`${others.outer}-copy`)),
  ]);
  await kube.delete(`/api/v1/namespaces/${others.outer}/configmaps/${others.outer}-copy`);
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
const groupUser = once(async (fixture) => {
  const containers = [{ name: 'main', image: 'none', envFrom: [{ configMapRef: { name: fixture.names.inner } }] }];
  const spec = {
    schedule: '@yearly',
    suspend: true,
    jobTemplate: { spec: { template: { spec: { restartPolicy: 'Never', containers } } } },
  };
  await deploy(fixture, 'user', [objectOf('batch/v1 CronJob', 'user-of-group', { spec })]);
  return 'user-of-group';
});
const newSecret = async (fixture: AccessFixture) => {
  const name = uniqueName('edited');
  await fixture.kube.post(`/api/v1/namespaces/${fixture.names.inner}/secrets`, {
    metadata: { name },
    stringData: { A: fixture.secrets.secret },
  });
  return idOf(inCluster(`resource(kind: "Secret", namespace: "%inner", name: "${name}") { id }`))(fixture);
};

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
  ['EnvGroup.usedBy', inCluster(`envGroup(namespace: "%inner", name: "%inner") { usedBy ${NAMES} }`), '%made', NAMESPACE, { make: groupUser }],

  ['Mutation.deployPromote', mutate('deployPromote', `${TARGET}, from: "%made"`, 'run { id }'), 'run_', { ...DEVELOP, ...PROMOTE }, { activity: 'deploy.promotionRequested', make: succeeded }],
  ['Mutation.runApprove', mutate('runApprove', 'run: "%made"', 'run { id }'), '%made', BY_ID, { activity: 'run.approved', make: paused }],
  ['Mutation.resourceApply', mutate('resourceApply', `${TARGET}, manifest: "${SECRET}"`, WRITTEN), '%new', DEVELOP, { activity: 'resource.applied' }],
  ['Mutation.resourcePatch', mutate('resourcePatch', 'resource: "%made", patch: {stringData: {A: "a", B: "%secret"}}', WRITTEN), '*** (changed)', BY_ID, { activity: 'resource.patched', make: newSecret }],
];
