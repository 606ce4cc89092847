import { fieldMatcher, parseFieldSelector } from '../../kube/field-selector.ts';
import type { Kind } from '../../kube/kinds.ts';
import { parseLabelSelector } from '../../kube/label-selector.ts';
import type { KubeObject } from '../../kube/objects.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { NamespaceScope } from '../clusters/scoped-client.ts';

export interface Selectors {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

/** Which objects of one kind a caller has asked for and may see. */
export interface Selection {
  kind: Kind;
  namespaces: NamespaceScope[];
  /** Absent when every object in those namespaces is selected. */
  matches?: (object: KubeObject) => boolean;
}

export async function select(client: ClusterClient, kind: Kind, selectors: Selectors): Promise<Selection> {
  const namespaces = client.namespacesFor(kind, selectors.namespace);
  const tests: ((object: KubeObject) => boolean)[] = [];
  if (!kind.namespaced && client.caller.namespaces) tests.push((object) => client.sees(kind, object.metadata));
  if (selectors.labelSelector) {
    const matchesLabels = parseLabelSelector(selectors.labelSelector);
    tests.push((object) => matchesLabels(object.metadata.labels));
  }
  if (selectors.fieldSelector) {
    const terms = parseFieldSelector(selectors.fieldSelector);
    const fields = terms.map((term) => term.field);
    await client.checkSelectable(kind, namespaces[0], fields);
    tests.push(fieldMatcher(kind, terms));
  }
  return { kind, namespaces, matches: tests.length > 0 ? (object) => tests.every((test) => test(object)) : undefined };
}
