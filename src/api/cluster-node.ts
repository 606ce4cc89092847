import { byName } from '../features/resources/relations.ts';
import { podsOnNode } from '../features/workloads/relations.ts';
import { hasCondition } from '../kube/objects.ts';
import { page, pageArgs } from './connection.ts';
import { ClusterNodeRef, NodeRef, PodConnection, ResourceRef } from './refs.ts';

const ROLE_LABEL = 'node-role.kubernetes.io/';

function rolesIn(labels: Record<string, string> = {}): string[] {
  const named = Object.keys(labels).filter((key) => key.startsWith(ROLE_LABEL));
  const roles = [...named.map((key) => key.slice(ROLE_LABEL.length)), labels['kubernetes.io/role'] ?? ''];
  return [...new Set(roles)].filter(Boolean).sort();
}

ClusterNodeRef.implement({
  description: 'A machine that runs pods: a Kubernetes Node.',
  interfaces: [NodeRef, ResourceRef],
  fields: (t) => ({
    ready: t.boolean({
      description: 'Whether its kubelet is healthy.',
      resolve: (it) => hasCondition(it.object, 'Ready'),
    }),
    unschedulable: t.boolean({
      description: 'Whether it is cordoned.',
      resolve: ({ object }) => object.spec?.unschedulable ?? false,
    }),
    roles: t.stringList({
      description: 'The ROLES column of `kubectl get nodes`, which comes from its labels.',
      resolve: ({ object }) => rolesIn(object.metadata.labels),
    }),
    kubeletVersion: t.string({
      description: 'Such as `v1.34.1`.',
      nullable: true,
      resolve: ({ object }) => object.status?.nodeInfo?.kubeletVersion || null,
    }),
    addresses: t.stringList({
      description: 'Its IPs and host names.',
      resolve: ({ object }) => object.status?.addresses?.map((each) => each.address) ?? [],
    }),
    allocatable: t.field({
      description: 'What it has for pods, by resource: `cpu`, `memory` and so on.',
      type: 'StringMap',
      resolve: ({ object }) => object.status?.allocatable ?? {},
    }),
    pods: t.field({
      description: 'The pods on it, by namespace and name.',
      type: PodConnection,
      nullable: true,
      args: pageArgs(t.arg),
      resolve: (node, args, { caller }) => page(args, podsOnNode(caller, node).then(byName), 'pods'),
    }),
  }),
});
