import { type Kind, qualifiedName } from '../../kube/kinds.ts';
import type { KubeObject } from '../../kube/objects.ts';
import { composeId, idParts } from '../../lib/ids.ts';
import type { Cluster } from '../clusters/cluster.ts';

/** An object, and where it came from. It names no caller, so one can be sent to many. */
export interface Resource<T extends KubeObject = KubeObject> {
  cluster: Cluster;
  kind: Kind;
  object: T;
}

export function resourceId({ cluster, kind, object: { metadata } }: Resource): string {
  return composeId('Resource', [
    cluster.id,
    qualifiedName(kind),
    metadata.namespace ?? '',
    metadata.name,
    metadata.uid ?? '',
  ]);
}

export function parseResourceId(id: string) {
  const [cluster = '', kind = '', namespace, name = '', uid] = idParts(id);
  return { cluster, kind, namespace: namespace || undefined, name, uid };
}
