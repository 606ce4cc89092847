import { vi } from 'vitest';
import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  byId,
  CLUSTER,
  CLUSTER_WIDE,
  idOf,
  inCluster,
  inObject,
  type Line,
  NAMED_NAMESPACE,
  NAMES,
  NAMESPACE,
  ONE_NODE,
  once,
} from '../harness/access-lines.ts';
import { releaseSecret } from '../harness/helm.ts';

/** Its manifest also names the other namespace's Service. */
const release = once(async (fixture: AccessFixture) => {
  const { kube, names, others } = fixture;
  const manifest = [names.inner, others.outer]
    .map((name) => JSON.stringify({ apiVersion: 'v1', kind: 'Service', metadata: { name, namespace: name } }))
    .join('\n---\n');
  const content = JSON.stringify({
    chart: { metadata: { name: names.inner, version: '1.0.0' } },
    config: fixture.secrets,
    manifest,
  });
  await kube.post(`/api/v1/namespaces/${names.inner}/secrets`, releaseSecret(names.inner, 1, content));
  return vi.waitUntil(() => idOf(ofRelease('id'))(fixture), { timeout: 60_000 });
});
const ofRelease = (fields: string) => inCluster(`helmRelease(namespace: "%inner", name: "%inner") { ${fields} }`);
const COMPUTE = 'usage { cpuMillicores } requests { cpuMillicores } limits { cpuMillicores }';
const search = (fields: string) =>
  `{ search(filter: {kinds: ["Pod", "Job"], labelSelector: "%label", clusters: ["%clusterId"]}) { ${fields} } }`;
const SEARCH = { ...NAMESPACE, otherCluster: 'NOT_FOUND', otherProject: 'NOT_FOUND' } as const;

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Query.search', search('totalCount healthCounts { count }  edges { node { name } }'), '%inner', SEARCH],
  ['SearchResults.nodes', search('nodes { name }'), '%inner', SEARCH],
  ['SearchResults.edges', search('edges { node { name } }'), '%inner', SEARCH],
  ['SearchResults.unavailableClusters', search('unavailableClusters { name } nodes { name }'), '%inner', SEARCH],
  ['Cluster.kinds', inCluster('kinds { name }'), 'deployments.apps', CLUSTER],
  ['ResourceKind.columns', inCluster('kinds { name columns { name } }'), 'columns', CLUSTER],
  ['Cluster.namespace', inCluster('namespace(name: "%inner") { name }'), '%inner', NAMESPACE],
  ['Cluster.workloads', inCluster(`workloads(namespace: "%inner") ${NAMES}`), '%inner', NAMED_NAMESPACE],
  ['Cluster.deployments', inCluster(`deployments(labelSelector: "%label") ${NAMES}`), '%inner', NAMESPACE],
  ['Namespace.deployments', inCluster(`namespace(name: "%inner") { deployments ${NAMES} }`), '%inner', NAMESPACE],
  ['Resource.children', inObject('Job', `children ${NAMES}`), '%inner', NAMESPACE],
  ['Resource.cells', inObject('Job', 'cells { value }'), 'cells', NAMESPACE],
  ['Pod.usage', inObject('Pod', COMPUTE), 'usage', NAMESPACE],
  ['Workload.usage', inObject('Job', COMPUTE), 'usage', NAMESPACE],
  ['ClusterNode.usage', inCluster(`${ONE_NODE} { ... on ClusterNode { ${COMPUTE} } }`), 'usage', CLUSTER_WIDE],

  ['HelmRelease', byId('HelmRelease'), '%inner', NAMESPACE, { make: release }],
  ['Cluster.helmReleases', inCluster(`helmReleases(namespace: "%inner") ${NAMES}`), '%inner', NAMED_NAMESPACE, { make: release }],
  ['Cluster.helmRelease', ofRelease('chart chartVersion appVersion deployedAt health { message }'), '%inner', NAMESPACE, { make: release }],
  ['HelmRelease.cluster', ofRelease('cluster { name }'), '%cluster', NAMESPACE, { make: release }],
  ['HelmRelease.resources', ofRelease(`resources ${NAMES}`), '%inner', NAMESPACE, { make: release }],
  ['HelmRelease.history', ofRelease(`history ${NAMES}`), '%inner', NAMESPACE, { make: release }],
];
