import { findResource } from '../features/resources/find.ts';
import { listResources } from '../features/resources/list.ts';
import { MAX_TTL_SECONDS } from '../features/resources/namespaces.ts';
import { listWorkloads } from '../features/workloads/relations.ts';
import type { WorkloadOf } from '../features/workloads/workloads.ts';
import { KINDS } from '../kube/kinds.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { mutation, payloadOf } from './mutation.ts';
import {
  ClusterRef,
  DeploymentConnection,
  JobConnection,
  NamespaceRef,
  NodeRef,
  PodConnection,
  ResourceRef,
  WorkloadConnection,
} from './refs.ts';

const NamespaceConnection = connectionOf(NamespaceRef);

NamespaceRef.implement({
  description: 'A namespace.',
  interfaces: [NodeRef, ResourceRef],
  fields: (t) => {
    const args = () => ({ labelSelector: t.arg.string({ description: ABOUT.labelSelector }), ...pageArgs(t.arg) });
    return {
      phase: t.string({
        description: 'Active or Terminating.',
        resolve: ({ object }) => object.status?.phase ?? 'Active',
      }),
      pods: t.field({
        description: 'Its pods, by name.',
        type: PodConnection,
        nullable: true,
        args: args(),
        resolve: ({ cluster, object }, args, { caller }) =>
          page(
            args,
            listResources(cluster.for(caller), KINDS.Pod, { ...given(args), namespace: object.metadata.name }),
            'pods',
          ),
      }),
      jobs: t.field({
        description: 'Its Jobs, by name.',
        type: JobConnection,
        nullable: true,
        args: args(),
        resolve({ cluster, object }, args, { caller }) {
          const selectors = { ...given(args), namespace: object.metadata.name };
          return page(args, listResources<WorkloadOf<'Job'>>(cluster.for(caller), KINDS.Job, selectors), 'jobs');
        },
      }),
      workloads: t.field({
        description: 'Its workloads that no other workload owns, by name: a Deployment, but not its ReplicaSets.',
        type: WorkloadConnection,
        nullable: true,
        args: args(),
        resolve: ({ cluster, object }, args, { caller }) =>
          page(
            args,
            listWorkloads(cluster.for(caller), { ...given(args), namespace: object.metadata.name }),
            'workloads',
          ),
      }),
      deployments: t.field({
        description: 'Its Deployments, by name.',
        type: DeploymentConnection,
        nullable: true,
        args: args(),
        resolve({ cluster, object }, args, { caller }) {
          const selectors = { ...given(args), namespace: object.metadata.name };
          return page(
            args,
            listResources<WorkloadOf<'Deployment'>>(cluster.for(caller), KINDS.Deployment, selectors),
            'deployments',
          );
        },
      }),
    };
  },
});

builder.objectField(ClusterRef, 'namespaces', (t) =>
  t.field({
    description: 'The namespaces that the key may see, by name.',
    type: NamespaceConnection,
    nullable: true,
    args: { labelSelector: t.arg.string({ description: ABOUT.labelSelector }), ...pageArgs(t.arg) },
    resolve: (cluster, args, { caller }) =>
      page(args, listResources(cluster.for(caller), KINDS.Namespace, given(args)), 'namespaces'),
  }),
);

builder.objectField(ClusterRef, 'namespace', (t) =>
  t.field({
    description: "One namespace. Null if it does not exist, or is outside the key's scope.",
    type: NamespaceRef,
    nullable: true,
    args: { name: t.arg.string({ description: 'Its name.', required: true }) },
    resolve: (cluster, { name }, { caller }) => findResource(cluster.for(caller), KINDS.Namespace, { name }),
  }),
);

mutation('namespaceCreate', {
  description: 'Creates a namespace. Takes DEVELOPER. A scope of some namespaces must have a pattern that matches it.',
  activity: 'namespace.created',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    name: t.string({ description: 'Up to 63 lower-case letters, digits and inner hyphens.', required: true }),
    labels: t.field({
      description: 'Its labels. A caller with `namespaces` can give none, and gets Pod Security `baseline`.',
      type: 'StringMap',
    }),
    ttlSeconds: t.int({
      description: `After this long, and at most ${MAX_TTL_SECONDS}, it is deleted with all that is in it.`,
    }),
  }),
  subject: ({ cluster, name }) => ({ namespace: name, data: { cluster, name } }),
  payload: payloadOf('namespaceCreate', 'namespace', 'The new namespace.', NamespaceRef),
  resolve: async (input, audit, { clusters, namespaces }) =>
    namespaces.create(audit, await clusters.clientForMutation(audit, input.cluster), input),
});
