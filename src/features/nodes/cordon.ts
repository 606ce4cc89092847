import type { V1Node } from '@kubernetes/client-node';
import { KINDS } from '../../kube/kinds.ts';
import type { Stored } from '../../kube/objects.ts';
import type { WriteContext } from '../access/audited-mutation.ts';
import { requireUnscopedAdmin } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Resource } from '../resources/resource.ts';

type Node = Stored<V1Node>;

/** A node runs every team's pods, so only an unscoped ADMIN may change one. */
export function nodeWriter(context: WriteContext, client: ClusterClient) {
  requireUnscopedAdmin(context.caller);
  return client.writer<Node>(context, KINDS.Node, undefined);
}

export async function cordonNode(
  context: WriteContext,
  client: ClusterClient,
  { name, unschedulable }: { name: string; unschedulable: boolean },
): Promise<Resource<Node>> {
  const object = await nodeWriter(context, client).patch(name, 'merge', { spec: { unschedulable } });
  return { cluster: client.cluster, kind: KINDS.Node, object };
}
