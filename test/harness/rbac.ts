import { type Kube, uniqueName } from '../../lab/kube.ts';

const API = '/apis/rbac.authorization.k8s.io/v1';

export interface PolicyRule {
  apiGroups: readonly string[];
  resources: readonly string[];
  verbs: readonly string[];
  resourceNames?: readonly string[];
}

export const rule = (verbs: string, resources: string, group = ''): PolicyRule => ({
  apiGroups: [group],
  resources: resources.split(','),
  verbs: verbs.split(','),
});
export const EVERYTHING = rule('*', '*', '*');

/** Makes a role and binds it, in a namespace or else cluster-wide. Gives the paths of the two. */
export async function bind(
  kube: Kube,
  subject: { kind: 'User' | 'Group'; name: string },
  rules: PolicyRule[],
  namespace?: string,
) {
  const metadata = { name: uniqueName('role') };
  const [kind, roles] = namespace
    ? ['Role', `${API}/namespaces/${namespace}/role`]
    : ['ClusterRole', `${API}/clusterrole`];
  await kube.post(`${roles}s`, { metadata, rules });
  await kube.post(`${roles}bindings`, { metadata, subjects: [subject], roleRef: { kind, name: metadata.name } });
  return { role: `${roles}s/${metadata.name}`, binding: `${roles}bindings/${metadata.name}` };
}
