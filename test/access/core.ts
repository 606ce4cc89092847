import { uniqueName } from '../../lab/kube.ts';
import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  ADMINISTER,
  belowAdmin,
  byId,
  CLUSTER,
  CLUSTER_WIDE,
  DEVELOP,
  EVERYONE,
  fill,
  forInner,
  forScoped,
  idOf,
  inCluster,
  inObject,
  inProject,
  LIST_KEYS,
  type Line,
  mutate,
  NAMED_NAMESPACE,
  NAMES,
  NAMESPACE,
  ONE_NODE,
  PROJECT,
  STREAM,
  TARGET,
} from '../harness/access-lines.ts';

const newKey = idOf(
  mutate(
    'apiKeyCreate',
    'project: "%project", name: "%inner", role: VIEWER, clusters: ["%cluster"], namespaces: ["%inner"]',
    'apiKey { id }',
  ),
);
const newCluster = ({ gateway, secrets, names }: AccessFixture) =>
  gateway.register(uniqueName(names.cluster), secrets.kubeconfig, names.project);
const newGroup = async ({ gateway, names }: AccessFixture) => {
  const made = uniqueName('group');
  await gateway.admin.data(fill(mutate('envGroupSet', `${TARGET}, name: "%made"`, 'warnings'), { ...names, made }));
  return made;
};
const newConfigMap = async ({ kube, names }: AccessFixture) => {
  const name = uniqueName('map');
  await kube.post(`/api/v1/namespaces/${names.inner}/configmaps`, { metadata: { name } });
  return name;
};

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Query.viewer', '{ viewer { name role } }', 'role', EVERYONE],
  ['Viewer.project', '{ viewer { project { name } } }', '%project', { ...PROJECT, operator: 'HIDES', mixed: 'HIDES' }],
  ['Query.projects', `{ projects ${NAMES} }`, '%project', PROJECT],
  ['Query.project', inProject('name'), '%project', PROJECT],
  ['Project.clusters', inProject(`clusters ${NAMES}`), '%cluster', CLUSTER],
  ['Project.apiKeys', inProject(`apiKeys ${NAMES}`), '%inner', LIST_KEYS],
  ['Scope.clusters', inProject('apiKeys { nodes { scope { clusters { name } } } }'), '%cluster', LIST_KEYS],
  ['Project.activity', inProject('activity { totalCount nodes { namespace data actor { name } } }'), '%inner', { ...NAMESPACE, unbound: 'SHOWS' }],

  ['Query.node', '{ node(id: "%clusterId") { __typename } }', 'Cluster', CLUSTER],
  ['Project', byId('Project'), '%project', PROJECT, { make: idOf(inProject('id')) }],
  ['ApiKey', byId('ApiKey'), '%inner', { ...NAMESPACE, ...belowAdmin('HIDES') }, { make: newKey }],
  ['Activity', byId('Activity', 'namespace'), '%inner', NAMESPACE, { make: idOf(inProject('activity(filter: {namespace: "%inner", actor: "admin"}) { nodes { id } }')) }],
  ['Cluster', byId('Cluster'), '%cluster', CLUSTER, { make: idOf(inCluster('id')) }],
  ['Resource', byId('Resource'), '%inner', NAMESPACE, { make: idOf(inObject('Pod', 'id')) }],
  ['Resource', byId('Resource'), '%inner', NAMESPACE, { make: idOf(inObject('Namespace', 'id')) }],
  ['Resource', byId('Resource'), '%node', CLUSTER_WIDE, { make: idOf(inCluster(`${ONE_NODE} { id }`)) }],
  ['EnvGroup', byId('EnvGroup'), '%inner', NAMESPACE, { make: idOf(inCluster('envGroup(namespace: "%inner", name: "%inner") { id }')) }],

  ['Query.clusters', `{ clusters ${NAMES} }`, '%cluster', CLUSTER],
  ['Query.cluster', '{ cluster(id: "%project/%cluster") { name } }', '%cluster', CLUSTER],
  ['Cluster.version', inCluster('version status { state }'), 'CONNECTED', CLUSTER],
  ['Cluster.project', inCluster('project { name }'), '%project', CLUSTER],
  ['Cluster.namespaces', inCluster(`namespaces(first: 10000) ${NAMES}`), '%inner', NAMESPACE],
  ['Cluster.pods', inCluster(`pods(labelSelector: "%label") ${NAMES}`), '%inner', NAMESPACE],
  ['Cluster.pods', inCluster(`pods(fieldSelector: "metadata.namespace=%inner") ${NAMES}`), '%inner', NAMESPACE],
  ['Cluster.pods', inCluster(`pods(namespace: "%inner") ${NAMES}`), '%inner', NAMED_NAMESPACE],
  ['Cluster.jobs', inCluster(`jobs(labelSelector: "%label") ${NAMES}`), '%inner', NAMESPACE],
  ['Cluster.resources', inCluster(`resources(kind: "svc", labelSelector: "%label") ${NAMES}`), '%inner', NAMESPACE],
  ['Cluster.resources', inCluster(`resources(kind: "Node", namespace: "%inner") ${NAMES}`), '%node', { ...CLUSTER, ...forScoped('FORBIDDEN') }],
  ['Cluster.resource', inObject('Pod', 'name'), '%inner', NAMESPACE],
  ['Cluster.resource', inCluster('resource(kind: "Node", namespace: "%inner", name: "%node") { name }'), '%node', CLUSTER_WIDE],
  ['Cluster.envGroups', inCluster(`envGroups(namespace: "%inner") ${NAMES}`), '%inner', NAMED_NAMESPACE],
  ['Cluster.envGroup', inCluster('envGroup(namespace: "%inner", name: "%inner") { name variables secretKeys }'), '%inner', NAMESPACE],

  ['Resource.cluster', inObject('Pod', 'cluster { name }'), '%cluster', NAMESPACE],
  ['Resource.owner', inObject('Pod', 'owner { name }'), '%inner', NAMESPACE],
  ['Resource.events', inObject('Job', `events ${NAMES}`), '%inner', NAMESPACE],
  ['Resource.json', inObject('Secret', 'json'), '%inner', NAMESPACE],
  ['Workload.pods', inObject('CronJob', `pods ${NAMES}`), '%inner', NAMESPACE],
  ['Deployment.replicaSets', inObject('Deployment', `replicaSets ${NAMES}`), '%inner', NAMESPACE],
  ['CronJob.jobs', inObject('CronJob', `jobs ${NAMES}`), '%inner', NAMESPACE],
  ['Pod.workload', inObject('Pod', 'workload { name }'), '%inner', NAMESPACE],
  ['Pod.logs', inObject('Pod', 'logs { text }'), '%inner', NAMESPACE],
  ['Service.pods', inObject('Service', `pods ${NAMES}`), '%inner', NAMESPACE],
  ['Namespace.pods', inObject('Namespace', `pods ${NAMES}`), '%inner', NAMESPACE],
  ['Namespace.jobs', inObject('Namespace', `jobs ${NAMES}`), '%inner', NAMESPACE],
  ['Namespace.workloads', inObject('Namespace', `workloads ${NAMES}`), '%inner', NAMESPACE],
  ['ClusterNode.pods', inCluster(`${ONE_NODE} { ... on ClusterNode { pods ${NAMES} } }`), '%inner', CLUSTER_WIDE],

  ['Subscription.resourceChanges', `subscription { resourceChanges(${TARGET}, kinds: ["Pod"]) { state changes { resource { name } } } }`, '%inner', STREAM],
  ['Subscription.resourceChanges', `subscription { resourceChanges(${TARGET}, kinds: ["Node"]) { state changes { resource { name } } } }`, '%node', { ...STREAM, ...forScoped('FORBIDDEN') }],
  ['Subscription.resourceChanges', 'subscription { resourceChanges(cluster: "%clusterId", kinds: ["ns"]) { state changes { resource { name } } } }', '%inner', { ...STREAM, otherNamespace: 'HIDES' }],
  ['ResourceChange.resource', 'subscription { resourceChanges(cluster: "%clusterId", kinds: ["Job"], labelSelector: "%label") { state changes { resource { events { nodes { name } } } } } }', '%inner', { ...STREAM, otherNamespace: 'HIDES' }],
  ['Subscription.logs', `subscription { logs(${TARGET}, labelSelector: "%label") { state lines { text } } }`, '%inner', STREAM],

  ['Mutation.projectCreate', mutate('projectCreate', 'name: "%new"', 'project { name }'), '%new', { ...ADMINISTER, admin: 'FORBIDDEN', otherCluster: 'FORBIDDEN', otherProject: 'FORBIDDEN' }, { activity: 'project.created' }],
  ['Mutation.apiKeyCreate', mutate('apiKeyCreate', 'project: "%project", name: "%new", role: ADMIN, clusters: ["%clusterId"], namespaces: ["%inner"]', 'token apiKey { name }'), '%new', { ...STREAM, ...belowAdmin('FORBIDDEN') }, { activity: 'apiKey.created' }],
  ['Mutation.apiKeyRevoke', mutate('apiKeyRevoke', 'apiKey: "%made"', 'apiKey { id }'), '%made', { ...STREAM, ...belowAdmin('FORBIDDEN'), otherNamespace: 'NOT_FOUND' }, { activity: 'apiKey.revoked', make: newKey }],
  ['Mutation.clusterRegister', mutate('clusterRegister', 'project: "%project", name: "%new", kubeconfig: "%kubeconfig"', 'cluster { name }'), '%new', { ...ADMINISTER, otherCluster: 'FORBIDDEN' }, { activity: 'cluster.registered' }],
  ['Mutation.clusterUpdate', mutate('clusterUpdate', 'cluster: "%clusterId", kubeconfig: "%kubeconfig"', 'cluster { name }'), '%cluster', ADMINISTER, { activity: 'cluster.updated' }],
  ['Mutation.clusterRemove', mutate('clusterRemove', 'cluster: "%made"', 'deletedId'), '%made', { ...ADMINISTER, ...forInner('NOT_FOUND') }, { activity: 'cluster.removed', make: newCluster }],
  ['Mutation.namespaceCreate', mutate('namespaceCreate', 'cluster: "%clusterId", name: "%new"', 'namespace { name }'), '%new', { ...DEVELOP, ...forInner('FORBIDDEN') }, { activity: 'namespace.created', can: 'cluster: "%clusterId", namespace: "another"' }],
  ['Mutation.resourceDelete', mutate('resourceDelete', `${TARGET}, kind: "ConfigMap", name: "%made"`, 'deletedId'), 'res_', DEVELOP, { activity: 'resource.deleted', make: newConfigMap }],
  ['Mutation.envGroupSet', mutate('envGroupSet', `${TARGET}, name: "%new", secrets: {A: "%secret"}, secretDotenv: "B=%secret"`, 'warnings envGroup { name variables }'), '%new', DEVELOP, { activity: 'envGroup.set' }],
  ['Mutation.envGroupDelete', mutate('envGroupDelete', `${TARGET}, name: "%made"`, 'deletedId'), 'env_', DEVELOP, { activity: 'envGroup.deleted', make: newGroup }],
];
