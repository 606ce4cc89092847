import type { Cluster } from '../features/clusters/cluster.ts';
import type { ClusterStatus } from '../kube/status.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { page, pageArgs } from './connection.ts';
import { DeletePayload, mutation } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ClusterConnection, ClusterRef, NodeRef, ProjectRef } from './refs.ts';

const ClusterState = builder.enumType('ClusterState', {
  description: 'Whether the gateway reaches a cluster.',
  values: {
    CONNECTED: { description: 'The API server answers, and accepts the credentials.' },
    UNREACHABLE: { description: 'The API server does not answer, or answers with an error.' },
    UNAUTHORIZED: { description: 'The API server refuses the credentials, or none could be had.' },
  },
});

const ClusterStatusRef = builder.objectRef<ClusterStatus>('ClusterStatus').implement({
  description: "This replica's connection to a cluster, as of at most two seconds ago.",
  fields: (t) => ({
    state: t.expose('state', { description: 'How it stands.', type: ClusterState }),
    message: t.exposeString('message', { description: 'Why it is not CONNECTED.', nullable: true }),
    since: t.expose('since', { description: 'When this replica first found it so.', type: 'DateTime', nullable: true }),
  }),
});

const ClusterAuthorization = builder.enumType('ClusterAuthorization', {
  description: 'What decides what a person may do in a cluster. For a key, only its role and scope do.',
  values: {
    GATEWAY: { description: 'Their grants.' },
    KUBERNETES: { description: "Their grants and the cluster's own RBAC. Writes, logs and exec impersonate them." },
  },
});

ClusterRef.implement({
  description: 'A Kubernetes cluster. While it is out of reach, the fields that need it are null, with UNAVAILABLE.',
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.string({ description: 'Unique in its project.', resolve: ({ record }) => record.name }),
    server: t.exposeString('server', { description: "The API server's URL.", nullable: true }),
    authorization: t.field({
      description: 'What decides what a person may do in it.',
      type: ClusterAuthorization,
      resolve: ({ record }) => record.authorization,
    }),
    version: t.string({
      description: 'Such as `v1.34.1`.',
      nullable: true,
      resolve: (cluster, _, { caller }) => cluster.version(caller),
    }),
    status: t.field({
      description: 'Whether the gateway reaches it, and why not.',
      type: ClusterStatusRef,
      nullable: true,
      resolve: (cluster, _, { caller }) => cluster.status(caller),
    }),
    createdAt: t.field({
      description: 'When it was registered.',
      type: 'DateTime',
      resolve: (it) => it.record.createdAt,
    }),
    project: t.field({
      description: 'The project that it belongs to.',
      type: ProjectRef,
      nullable: true,
      resolve: ({ record }, _, { projects, caller }) => projects.find(caller, record.projectId),
    }),
  }),
});

nodeKind('Cluster', { find: (id, { clusters, caller }) => clusters.find(caller, id) });

builder.queryFields((t) => ({
  clusters: t.field({
    description: 'Every cluster that the caller may see, by project and name.',
    type: ClusterConnection,
    args: pageArgs(t.arg),
    resolve: (_, args, { clusters, caller }) => page(args, clusters.list(caller), 'clusters'),
  }),
  cluster: t.field({
    description: 'One cluster.',
    type: ClusterRef,
    nullable: true,
    args: { id: t.arg.id({ description: ABOUT.cluster, required: true }) },
    resolve: (_, { id }, { clusters, caller }) => clusters.find(caller, id),
  }),
}));

builder.objectField(ProjectRef, 'clusters', (t) =>
  t.field({
    description: 'Its clusters, by name.',
    type: ClusterConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (project, args, { clusters, caller }) => page(args, clusters.list(caller, project.id), 'clusters'),
  }),
);

const KUBECONFIG = "The file's text, YAML or JSON. It may name no file and no command. It is stored sealed.";
const CREDENTIAL = 'It mints tokens, in place of the exec plugin that an EKS, GKE or DOKS kubeconfig names.';

function registrationPayload(name: string, of: string) {
  return builder.objectRef<{ cluster: Cluster; warnings: string[] }>(name).implement({
    description: `The result of \`${of}\`.`,
    fields: (t) => ({
      cluster: t.expose('cluster', { description: 'Ask for its `version` to try the connection.', type: ClusterRef }),
      warnings: t.exposeStringList('warnings', {
        description: 'What is unsafe about the kubeconfig, or will not last.',
      }),
    }),
  });
}

mutation('clusterRegister', {
  description: 'Adds a cluster without contacting it, so one that is down registers too. Takes an unscoped ADMIN.',
  activity: 'cluster.registered',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    name: t.string({ description: ABOUT.name, required: true }),
    kubeconfig: t.string({ description: KUBECONFIG }),
    context: t.string({
      description:
        "By default the current one. Without `kubeconfig` it names one of the gateway's own, which takes the admin token.",
    }),
    credential: t.id({ description: CREDENTIAL }),
    authorization: t.field({ description: 'At first GATEWAY.', type: ClusterAuthorization }),
  }),
  subject: ({ name }) => ({ data: { cluster: name } }),
  payload: registrationPayload('ClusterRegisterPayload', 'clusterRegister'),
  resolve: (input, audit, { clusterService }) => clusterService.register(audit, input),
});

mutation('clusterUpdate', {
  description: 'Renames a cluster or replaces its kubeconfig. Its open streams go on. Takes an unscoped ADMIN.',
  activity: 'cluster.updated',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    name: t.string({ description: 'The new name.' }),
    kubeconfig: t.string({ description: KUBECONFIG }),
    context: t.string({
      description:
        'A context of the new kubeconfig, or of the one that the cluster has. By default the same as before.',
    }),
    credential: t.id({ description: CREDENTIAL }),
    authorization: t.field({ description: 'At first GATEWAY.', type: ClusterAuthorization }),
  }),
  subject: (input) => ({
    data: { cluster: input.cluster, fields: Object.keys(input).filter((key) => key !== 'cluster') },
  }),
  payload: registrationPayload('ClusterUpdatePayload', 'clusterUpdate'),
  resolve: (input, audit, { clusterService }) => clusterService.update(audit, input),
});

mutation('clusterRemove', {
  description:
    'Forgets a cluster, and ends its streams with NOT_FOUND. Nothing in it is touched. Takes an unscoped ADMIN.',
  activity: 'cluster.removed',
  input: (t) => ({ cluster: t.id({ description: ABOUT.cluster, required: true }) }),
  subject: ({ cluster }) => ({ data: { cluster } }),
  payload: DeletePayload,
  resolve: async ({ cluster }, audit, { clusterService }) => ({
    deletedId: await clusterService.remove(audit, cluster),
  }),
});
