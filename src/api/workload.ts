import { listResources } from '../features/resources/list.ts';
import { byName } from '../features/resources/relations.ts';
import type { Resource } from '../features/resources/resource.ts';
import { listWorkloads, ownedBy, podsOfWorkload } from '../features/workloads/relations.ts';
import { imagesOf, replicasOf, templateOf, type WorkloadOf } from '../features/workloads/workloads.ts';
import { KINDS } from '../kube/kinds.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import {
  ClusterRef,
  DeploymentConnection,
  DeploymentRef,
  NodeRef,
  PodConnection,
  ResourceRef,
  WorkloadConnection,
  WorkloadRef,
} from './refs.ts';
import { resourceTypeName } from './resource.ts';

const UPDATED = 'How many of its pods have the current template.';
const AVAILABLE = 'How many of its pods have been ready for `minReadySeconds`.';

WorkloadRef.implement({
  description: 'Anything that runs pods.',
  interfaces: [NodeRef, ResourceRef],
  resolveType: resourceTypeName,
  fields: (t) => ({
    images: t.stringList({
      description: "The images of its template's containers.",
      resolve: ({ object }) => imagesOf(templateOf(object)?.spec),
    }),
    desiredReplicas: t.int({
      description: "How many pods it wants; a Job's parallelism. Null for a CronJob.",
      nullable: true,
      resolve: ({ object }) => replicasOf(object).desired,
    }),
    readyReplicas: t.int({
      description: 'How many of its pods are ready. Null for a CronJob.',
      nullable: true,
      resolve: ({ object }) => replicasOf(object).ready,
    }),
    pods: t.field({
      description: 'The pods that it owns, directly or through ReplicaSets or Jobs, by name.',
      type: PodConnection,
      nullable: true,
      args: pageArgs(t.arg),
      resolve: (workload, args, { caller }) => page(args, podsOfWorkload(caller, workload).then(byName), 'pods'),
    }),
  }),
});

const ReplicaSetRef = builder.objectRef<Resource<WorkloadOf<'ReplicaSet'>>>('ReplicaSet').implement({
  description: "A set of identical pods, usually one revision of a Deployment's.",
  interfaces: [NodeRef, ResourceRef, WorkloadRef],
  fields: (t) => ({
    availableReplicas: t.int({
      description: AVAILABLE,
      resolve: ({ object }) => object.status?.availableReplicas ?? 0,
    }),
  }),
});

const ReplicaSetConnection = connectionOf(ReplicaSetRef);

DeploymentRef.implement({
  description: 'Interchangeable pods, rolled out through ReplicaSets.',
  interfaces: [NodeRef, ResourceRef, WorkloadRef],
  fields: (t) => ({
    updatedReplicas: t.int({ description: UPDATED, resolve: ({ object }) => object.status?.updatedReplicas ?? 0 }),
    availableReplicas: t.int({
      description: AVAILABLE,
      resolve: ({ object }) => object.status?.availableReplicas ?? 0,
    }),
    paused: t.boolean({
      description: 'Whether rollouts are paused.',
      resolve: ({ object }) => object.spec?.paused ?? false,
    }),
    replicaSets: t.field({
      description: 'Its revisions, by name.',
      type: ReplicaSetConnection,
      nullable: true,
      args: pageArgs(t.arg),
      resolve: (deployment, args, { caller }) =>
        page(args, ownedBy<WorkloadOf<'ReplicaSet'>>(caller, deployment, KINDS.ReplicaSet).then(byName), 'replicasets'),
    }),
  }),
});

builder.objectRef<Resource<WorkloadOf<'StatefulSet'>>>('StatefulSet').implement({
  description: 'Pods with stable names and storage.',
  interfaces: [NodeRef, ResourceRef, WorkloadRef],
  fields: (t) => ({
    updatedReplicas: t.int({ description: UPDATED, resolve: ({ object }) => object.status?.updatedReplicas ?? 0 }),
    availableReplicas: t.int({
      description: AVAILABLE,
      resolve: ({ object }) => object.status?.availableReplicas ?? 0,
    }),
  }),
});

builder.objectRef<Resource<WorkloadOf<'DaemonSet'>>>('DaemonSet').implement({
  description: 'One pod on each chosen node.',
  interfaces: [NodeRef, ResourceRef, WorkloadRef],
  fields: (t) => ({
    updatedReplicas: t.int({
      description: UPDATED,
      resolve: ({ object }) => object.status?.updatedNumberScheduled ?? 0,
    }),
    availableReplicas: t.int({ description: AVAILABLE, resolve: ({ object }) => object.status?.numberAvailable ?? 0 }),
  }),
});

builder.objectFields(ClusterRef, (t) => {
  const args = () => ({
    namespace: t.arg.string({ description: ABOUT.namespace }),
    labelSelector: t.arg.string({ description: ABOUT.labelSelector }),
    ...pageArgs(t.arg),
  });
  return {
    workloads: t.field({
      description:
        'Deployments, StatefulSets, DaemonSets, CronJobs, and the Jobs and ReplicaSets that none of those own, by namespace and name.',
      type: WorkloadConnection,
      nullable: true,
      args: args(),
      resolve: (cluster, args, { caller }) => page(args, listWorkloads(cluster.for(caller), given(args)), 'workloads'),
    }),
    deployments: t.field({
      description: 'Deployments, by namespace and name. `workloads` has the other kinds that run pods too.',
      type: DeploymentConnection,
      nullable: true,
      args: args(),
      resolve: (cluster, args, { caller }) =>
        page(
          args,
          listResources<WorkloadOf<'Deployment'>>(cluster.for(caller), KINDS.Deployment, given(args)),
          'deployments',
        ),
    }),
  };
});
