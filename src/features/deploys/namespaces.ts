import { KINDS } from '../../kube/kinds.ts';
import { groupOf, type Manifest, typeOf } from '../../kube/manifests/manifest.ts';
import { mention, POD_LOGS } from '../access/mentions.ts';
import { CLUSTER_WIDE } from '../runs/visibility.ts';
import type { Change, ObjectReference } from '../writes/change.ts';
import type { DeployName, DeployTarget, Item } from './deploy.ts';
import { isNamespace, workloadsAmong } from './deploy.ts';

// Where a deploy's objects are. Most are in its own namespace, and what is stored of those names none.

/** The namespace that the object goes to. As with kubectl, it means nothing for a cluster-wide kind. */
export function namespaceOf(deploy: DeployName, { metadata }: Manifest): string {
  return metadata.namespace || deploy.namespace;
}

/** The deploy's own namespace, and then the others that its items name. */
export function namespacesOf(deploy: DeployName, items: Item[]): string[] {
  return [...new Set([deploy.namespace, ...items.map(({ manifest }) => namespaceOf(deploy, manifest))])];
}

export function itemsIn(deploy: DeployName, namespace: string, items: Item[]): Item[] {
  return items.filter(({ manifest }) => namespaceOf(deploy, manifest) === namespace);
}

/** The item that is the Namespace of this name. */
export function namespaceAmong(items: Item[], name: string): Item | undefined {
  return items.find(({ manifest }) => isNamespace(manifest) && manifest.metadata.name === name);
}

/** `namespace`, unless it is the deploy's own. */
export function unlessOwn(deploy: Pick<DeployName, 'namespace'>, namespace: string): string | undefined {
  return namespace === deploy.namespace ? undefined : namespace;
}

/** Makes a key that is unique in one namespace unique in the deploy. */
export function keyIn(deploy: DeployName, namespace: string, key: string): string {
  return namespace === deploy.namespace ? key : `${namespace}/${key}`;
}

export function referenceTo(deploy: DeployName, manifest: Manifest): ObjectReference {
  const namespace = unlessOwn(deploy, namespaceOf(deploy, manifest));
  return { group: groupOf(manifest), kind: manifest.kind, name: manifest.metadata.name, namespace };
}

export function referenceKey({ group, kind, name, namespace = '' }: ObjectReference): string {
  return `${group}/${kind}/${namespace}/${name}`;
}

/** The namespace whose readers may hear of a change, as a run's lines record it. A Namespace belongs to itself. */
export function visibleIn({ group, kind, name, namespace, isNamespaced }: Omit<Change, 'action'>) {
  if (isNamespaced) return namespace;
  return group === '' && kind === 'Namespace' ? name : CLUSTER_WIDE;
}

/** The same for an item, whose kind may be unknown to the cluster. */
export function itemVisibleIn(target: DeployTarget, { manifest }: Item): string | undefined {
  const isNamespaced = !target.facts.clusterWide?.includes(typeOf(manifest));
  const namespace = visibleIn({ ...referenceTo(target, manifest), isNamespaced });
  return namespace === target.namespace ? undefined : namespace;
}

/** The kinds that a run tells of: those of its items and of what it may prune, and its workloads' pods with their Events and logs. */
export function mentionsOf(deploy: DeployName, items: Item[], inventory: ObjectReference[]): string[] {
  const references = [...items.map(({ manifest }) => referenceTo(deploy, manifest)), ...inventory];
  const withPods = new Set(workloadsAmong(items).map(({ manifest }) => namespaceOf(deploy, manifest)));
  const ofPods = [...withPods].flatMap((namespace) =>
    [KINDS.Pod, KINDS.Event, POD_LOGS].map((what) => mention(what, namespace)),
  );
  return [...new Set([...references.map((each) => mention(each, each.namespace ?? deploy.namespace)), ...ofPods])];
}
