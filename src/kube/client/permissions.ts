import type { KubeClient } from './client.ts';

const READ = ['list', 'watch'];
const WRITE = ['create', 'patch', 'delete'];
const WORKLOADS = ['deployments.apps', 'statefulsets.apps', 'daemonsets.apps', 'jobs.batch', 'cronjobs.batch'];

/** What each part of the API needs, as verbs and `RESOURCE.GROUP/SUBRESOURCE`. */
const NEEDS: [purpose: string, verbs: string[], resources: string[]][] = [
  ['queries and subscriptions', READ, ['namespaces', 'pods', 'services', 'events', 'replicasets.apps', ...WORKLOADS]],
  ['logs', ['get'], ['pods/log']],
  ['env groups and pull secrets', ['get', ...READ, ...WRITE], ['configmaps', 'secrets']],
  ['deploys and actions', WRITE, ['services', ...WORKLOADS]],
  ["resourceApply of an object's yaml", ['update'], ['configmaps', 'secrets', 'services', ...WORKLOADS]],
  ['deploys by keys for some namespaces', ['get'], ['namespaces', 'serviceaccounts']],
  // A WebSocket begins with a GET, and from Kubernetes 1.35 takes `create` as well.
  ['podExec', ['get', 'create'], ['pods/exec']],
  ['podEvict and nodeDrain', ['create'], ['pods/eviction']],
  ['nodeCordon and nodeDrain', ['get', 'patch'], ['nodes']],
  ['namespaceCreate', ['create'], ['namespaces']],
];

const RBAC_RESOURCES = ['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'];
/** What a cluster with `authorization: KUBERNETES` needs as well. */
const NEEDS_FOR_RBAC: typeof NEEDS = [
  ["people's reads", READ, RBAC_RESOURCES.map((each) => `${each}.rbac.authorization.k8s.io`)],
  ["people's reads", ['create'], ['subjectaccessreviews.authorization.k8s.io']],
  ["people's writes, logs and exec", ['impersonate'], ['users', 'groups']],
];

/** Asks the API server what the client's credentials may not do, in all namespaces or else in their context's. */
export async function missingPermissions(client: KubeClient, usesRbac = false): Promise<string[]> {
  const home = client.endpoint?.namespace;
  const namespace = home === undefined || (await may(client, 'list', 'pods')) ? undefined : home;
  const gaps = namespace
    ? [`its credentials cannot list pods in all namespaces, so it is checked in "${namespace}"`]
    : [];
  for (const [purpose, verbs, resources] of usesRbac ? [...NEEDS, ...NEEDS_FOR_RBAC] : NEEDS) {
    const asked = resources.flatMap((resource) => verbs.map((verb) => ({ verb, resource })));
    const answers = await Promise.all(asked.map(({ verb, resource }) => may(client, verb, resource, namespace)));
    const denied = asked.filter((_, index) => !answers[index]);
    const named = (key: 'verb' | 'resource') => [...new Set(denied.map((each) => each[key]))].join(', ');
    if (denied.length > 0) gaps.push(`${purpose}: it lacks ${named('verb')} on ${named('resource')}`);
  }
  return gaps;
}

async function may(client: KubeClient, verb: string, name: string, namespace?: string): Promise<boolean> {
  const [qualified = '', subresource] = name.split('/');
  const [resource, group = ''] = qualified.split(/\.(.*)/);
  const resourceAttributes = {
    verb,
    group,
    resource,
    subresource,
    namespace: resource === 'namespaces' || resource === 'nodes' ? undefined : namespace,
  };
  const body = { apiVersion: 'authorization.k8s.io/v1', kind: 'SelfSubjectAccessReview', spec: { resourceAttributes } };
  const path = '/apis/authorization.k8s.io/v1/selfsubjectaccessreviews';
  return (await client.json<{ status: { allowed: boolean } }>({ method: 'POST', path, body })).status.allowed;
}
