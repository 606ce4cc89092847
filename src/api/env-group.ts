import { deleteEnvGroup } from '../features/env-groups/delete.ts';
import type { EnvGroup } from '../features/env-groups/group.ts';
import { findEnvGroup, findEnvGroupById, listEnvGroups } from '../features/env-groups/read.ts';
import { type SetResult, setEnvGroup } from '../features/env-groups/set.ts';
import { usersOf } from '../features/env-groups/users.ts';
import { listingOf } from '../lib/listing.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { DeletePayload, type InputFields, mutation, payloadWith } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ClusterRef, NodeRef, ResourceRef, WorkloadConnection } from './refs.ts';

const NAMESPACE = "The group's namespace.";
const NAME = 'The name of the group, and of its ConfigMap and Secret.';

const EnvGroupRef = builder.objectRef<EnvGroup>('EnvGroup').implement({
  description: 'Environment variables in a ConfigMap and a Secret of the same name, managed as one.',
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: NAME }),
    // Nullable as a Resource's is, so that fragments on both merge.
    namespace: t.exposeString('namespace', { description: NAMESPACE, nullable: true }),
    variables: t.expose('variables', { description: 'Its plain variables.', type: 'StringMap' }),
    secretKeys: t.exposeStringList('secretKeys', {
      description: 'The names of its secret variables, sorted. No field gives their values.',
    }),
    usedBy: t.field({
      description:
        'The workloads whose pods take variables or files from it, by name. Jobs that have ended are left out.',
      type: WorkloadConnection,
      nullable: true,
      args: pageArgs(t.arg),
      async resolve(group, args, { clusters, caller }) {
        const users = await usersOf(await clusters.clientFor(caller, group.clusterId), group);
        return page(
          args,
          listingOf(users, ({ object }) => `${object.metadata.name} ${object.kind}`),
          'workloads',
        );
      },
    }),
  }),
});

const EnvGroupConnection = connectionOf(EnvGroupRef);

nodeKind('EnvGroup', { find: (id, { clusters, caller }) => findEnvGroupById(clusters, caller, id) });

builder.objectFields(ClusterRef, (t) => ({
  envGroups: t.field({
    description: "A namespace's env groups, by name. Those that Porter made are among them.",
    type: EnvGroupConnection,
    nullable: true,
    args: { namespace: t.arg.string({ description: 'Where to look.', required: true }), ...pageArgs(t.arg) },
    resolve: (cluster, args, { caller }) => page(args, listEnvGroups(cluster.for(caller), args.namespace)),
  }),
  envGroup: t.field({
    description: "One env group. Null if it does not exist, or is outside the key's scope.",
    type: EnvGroupRef,
    nullable: true,
    args: {
      namespace: t.arg.string({ description: NAMESPACE, required: true }),
      name: t.arg.string({ description: NAME, required: true }),
    },
    resolve: (cluster, args, { caller }) => findEnvGroup(cluster.for(caller), args),
  }),
}));

const address = (t: InputFields) => ({
  cluster: t.id({ description: ABOUT.cluster, required: true }),
  namespace: t.string({ description: NAMESPACE, required: true }),
  name: t.string({ description: NAME, required: true }),
});

mutation('envGroupSet', {
  description: 'Creates an env group or merges into it: a key that is not named stays as it is. Takes DEVELOPER.',
  activity: 'envGroup.set',
  input: (t) => ({
    ...address(t),
    variables: t.field({ description: 'Plain values. An empty string is a value.', type: 'StringMap' }),
    secrets: t.field({ description: 'Secret values. They cannot be read back.', type: 'StringMap' }),
    dotenv: t.string({ description: 'Plain values, as the text of a .env file. Nothing in it is expanded.' }),
    secretDotenv: t.string({ description: 'Secret values, as the text of a .env file.' }),
    remove: t.stringList({ description: 'Keys to delete, plain or secret.' }),
    restart: t.boolean({
      description: 'If the group changes, restarts the Deployments, StatefulSets and DaemonSets that use it.',
    }),
    createOnly: t.boolean({ description: 'Makes it a CONFLICT if a ConfigMap or a Secret has the name.' }),
  }),
  subject: ({ cluster, namespace, name }) => ({ namespace, data: { cluster, name } }),
  payload: payloadWith<SetResult>('envGroupSet', (t) => ({
    envGroup: t.expose('envGroup', { description: 'The group after the change.', type: EnvGroupRef }),
    restarted: t.expose('restarted', {
      description: 'The workloads that `restart` has restarted.',
      type: [ResourceRef],
    }),
    warnings: t.exposeStringList('warnings', {
      description: 'What was done but may not have been meant, such as a .env line that tools read differently.',
    }),
  })),
  resolve: async (input, audit, { clusters }) =>
    setEnvGroup(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

mutation('envGroupDelete', {
  description:
    "Deletes an env group's ConfigMap and Secret, with a warning for each workload that uses it. Takes DEVELOPER.",
  activity: 'envGroup.deleted',
  input: address,
  subject: ({ cluster, namespace, name }) => ({ namespace, data: { cluster, name } }),
  payload: DeletePayload,
  resolve: async (input, audit, { clusters }) =>
    deleteEnvGroup(audit, await clusters.clientForMutation(audit, input.cluster), input),
});
