import type { ObjectList } from '../../data/object-list.ts';
import type { PolicySpec } from '../../db/tables/pull-secrets.ts';
import { byNamespace } from '../../kube/cache/indexes.ts';
import { parseLabelSelector } from '../../kube/label-selector.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { ownerIdOf } from './secret.ts';

/** Whether a namespace is chosen. Undefined if that depends on its pods, and they are not known. */
type NamespaceMatcher = (namespace: KubeObject, pods: ObjectList | undefined) => boolean | undefined;

export interface Rule {
  owner: string;
  secretName: string;
  /** Undefined once the policy has been deleted. */
  chooses: NamespaceMatcher | undefined;
  hasLogin: boolean;
}

/** A mirror that is not live is undefined. */
export interface ClusterView {
  secrets: ObjectList;
  namespaces: ObjectList | undefined;
  pods: ObjectList | undefined;
}

export function namespaceMatcher(spec: PolicySpec): NamespaceMatcher {
  const names = new Set(spec.namespaces);
  const selectors = spec.namespaceSelectors.map((selector) => parseLabelSelector(selector));
  const annotations = Object.entries(spec.namespaceAnnotations);
  const podSelectors = spec.podSelectors.map((selector) => parseLabelSelector(selector));
  const admitsPods = parseLabelSelector(spec.podNamespaces ?? '');
  return ({ metadata }, pods) => {
    if (names.has(metadata.name) || selectors.some((matches) => matches(metadata.labels))) return true;
    if (annotations.length > 0 && annotations.every(([key, value]) => metadata.annotations?.[key] === value))
      return true;
    if (podSelectors.length === 0 || !admitsPods(metadata.labels)) return false;
    if (!pods) return undefined;
    for (const pod of pods.find(byNamespace, metadata.name)) {
      if (podSelectors.some((matches) => matches(pod.metadata.labels))) return true;
    }
    return false;
  };
}

/**
 * Whether to put the policy's Secret in a namespace, and which of its own to remove from there after that. Where it is
 * not known whether the namespace is chosen, a Secret that is there is kept up to date, and none comes or goes.
 */
export function decide(rule: Rule, name: string, known: ClusterView): { put: boolean; remove: KubeObject[] } {
  const own = known.secrets
    .find(byNamespace, name)
    .filter((secret) => ownerIdOf(secret) === rule.owner && !secret.metadata.deletionTimestamp);
  if (!rule.chooses) return { put: false, remove: own };
  const namespace = known.namespaces?.get(name);
  if (known.namespaces && (!namespace || namespace.metadata.deletionTimestamp)) return { put: false, remove: [] };

  const chosen = namespace && rule.chooses(namespace, known.pods);
  const misnamed = own.filter(({ metadata }) => metadata.name !== rule.secretName);
  const isThere = misnamed.length < own.length;
  if (chosen === undefined) return { put: isThere, remove: [] };
  return chosen ? { put: isThere || rule.hasLogin, remove: misnamed } : { put: false, remove: own };
}
