/** One type of object that a cluster serves. */
export interface Kind {
  group: string;
  version: string;
  kind: string;
  plural: string;
  singular: string;
  shortNames: string[];
  namespaced: boolean;
  verbs: string[];
}

const VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];

function builtIn(group: string, kind: string, plural: string, shortNames: string[], namespaced = true): Kind {
  return { group, version: 'v1', kind, plural, singular: kind.toLowerCase(), shortNames, namespaced, verbs: VERBS };
}

/** The kinds that every cluster has and that the API gives a type. They need no discovery. */
export const KINDS = {
  Namespace: builtIn('', 'Namespace', 'namespaces', ['ns'], false),
  Node: builtIn('', 'Node', 'nodes', ['no'], false),
  Pod: builtIn('', 'Pod', 'pods', ['po']),
  Service: builtIn('', 'Service', 'services', ['svc']),
  ConfigMap: builtIn('', 'ConfigMap', 'configmaps', ['cm']),
  Secret: builtIn('', 'Secret', 'secrets', []),
  Event: builtIn('', 'Event', 'events', ['ev']),
  Deployment: builtIn('apps', 'Deployment', 'deployments', ['deploy']),
  StatefulSet: builtIn('apps', 'StatefulSet', 'statefulsets', ['sts']),
  DaemonSet: builtIn('apps', 'DaemonSet', 'daemonsets', ['ds']),
  ReplicaSet: builtIn('apps', 'ReplicaSet', 'replicasets', ['rs']),
  Job: builtIn('batch', 'Job', 'jobs', []),
  CronJob: builtIn('batch', 'CronJob', 'cronjobs', ['cj']),
  Ingress: builtIn('networking.k8s.io', 'Ingress', 'ingresses', ['ing']),
} as const;

/** Further kinds that every cluster has. Their objects are GenericResources. */
export const OTHER_KINDS = {
  PersistentVolumeClaim: builtIn('', 'PersistentVolumeClaim', 'persistentvolumeclaims', ['pvc']),
  ServiceAccount: builtIn('', 'ServiceAccount', 'serviceaccounts', ['sa']),
  ControllerRevision: builtIn('apps', 'ControllerRevision', 'controllerrevisions', []),
  EndpointSlice: builtIn('discovery.k8s.io', 'EndpointSlice', 'endpointslices', []),
  PodDisruptionBudget: builtIn('policy', 'PodDisruptionBudget', 'poddisruptionbudgets', ['pdb']),
  HorizontalPodAutoscaler: {
    ...builtIn('autoscaling', 'HorizontalPodAutoscaler', 'horizontalpodautoscalers', ['hpa']),
    version: 'v2',
  },
  StorageClass: builtIn('storage.k8s.io', 'StorageClass', 'storageclasses', ['sc'], false),
  CustomResourceDefinition: builtIn(
    'apiextensions.k8s.io',
    'CustomResourceDefinition',
    'customresourcedefinitions',
    ['crd', 'crds'],
    false,
  ),
} as const;

const RBAC = 'rbac.authorization.k8s.io';

export const RBAC_KINDS = {
  RoleBinding: builtIn(RBAC, 'RoleBinding', 'rolebindings', []),
  ClusterRoleBinding: builtIn(RBAC, 'ClusterRoleBinding', 'clusterrolebindings', [], false),
  Role: builtIn(RBAC, 'Role', 'roles', []),
  ClusterRole: builtIn(RBAC, 'ClusterRole', 'clusterroles', [], false),
} as const;

export function apiVersionOf({ group, version }: Kind): string {
  return group ? `${group}/${version}` : version;
}

/** The unambiguous name, as kubectl takes it: `deployments.v1.apps`, or `pods.v1.` for the core group. */
export function fullName({ plural, version, group }: Kind): string {
  return `${plural}.${version}.${group}`;
}

/** The name that holds in every version: `deployments.apps`, or `pods` for the core group. */
export function qualifiedName({ plural, group }: Kind): string {
  return group ? `${plural}.${group}` : plural;
}

/** Whether two kinds are the same objects, in whichever version. */
export function sameKind(a: Kind, b: Kind): boolean {
  return a.plural === b.plural && a.group === b.group;
}

/** Finds a kind as kubectl does, by `NAME`, `NAME.GROUP` or `NAME.VERSION.GROUP`. Earlier kinds win. */
export function matchKind(kinds: readonly Kind[], text: string): Kind | undefined {
  const [name = '', ...rest] = text.toLowerCase().split('.');
  const suffix = rest.join('.');
  const named = [
    ...kinds.filter((kind) => kind.plural === name || kind.kind.toLowerCase() === name),
    ...kinds.filter((kind) => kind.singular === name || kind.shortNames.includes(name)),
  ];
  if (suffix === '') return named[0];
  return (
    named.find((kind) => `${kind.version}.${kind.group}` === suffix) ??
    named.find((kind) => kind.group === suffix) ??
    named.find((kind) => kind.group.startsWith(suffix))
  );
}
