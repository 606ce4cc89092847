import type { InfraDetails, Plan } from '../features/infra/infra-run.ts';
import { INFRA_KINDS, type InfraKindName } from '../features/infra/kinds.ts';
import type { Run } from '../features/runs/run.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { nodeKind } from './node.ts';
import {
  ClusterRef,
  CredentialRef,
  InfraRef,
  NodeRef,
  ProjectRef,
  RegistryRef,
  RunConnection,
  RunRef,
} from './refs.ts';

export const ABOUT_INFRA = "The infra's id, name, or `project/name`.";

const kinds = Object.entries(INFRA_KINDS).map(([name, { description }]) => [name, { description }]);
const InfraKind = builder.enumType('InfraKind', {
  description: 'What can be provisioned.',
  // `fromEntries` forgets the type of its keys.
  values: Object.fromEntries(kinds) as Record<InfraKindName, { description: string }>,
});

const InfraStatus = builder.enumType('InfraStatus', {
  description: 'Where infra stands.',
  values: {
    CREATING: { description: 'A run is under way, and none has succeeded yet.' },
    READY: { description: 'It is as its spec says.' },
    UPDATING: { description: 'A run is under way.' },
    DESTROYING: { description: 'A run to destroy it is under way.' },
    DESTROYED: { description: 'It is gone for good, and its name is free.' },
    FAILED: { description: 'A run failed or was cancelled, and may have left it half made. Update or destroy it.' },
  },
});

InfraRef.implement({
  description: 'Something that OpenTofu provisions in a cloud: a cluster or a registry.',
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'Its resources are named by this and a short id.' }),
    kind: t.expose('kind', { description: 'What it is.', type: InfraKind }),
    status: t.expose('status', { description: 'Where it stands.', type: InfraStatus }),
    spec: t.expose('spec', { description: 'The last that was applied, with its defaults filled in.', type: 'JSON' }),
    outputs: t.expose('outputs', {
      description: 'Those of the last apply that succeeded, less the sensitive ones.',
      type: 'JSON',
      nullable: true,
    }),
    untrackedResources: t.exposeStringList('untracked', {
      description:
        'What failed runs began to create and the state lacks. It may exist and be billed, even after a destroy.',
    }),
    createdAt: t.expose('createdAt', { description: 'When it was first asked for.', type: 'DateTime' }),
    credential: t.field({
      description: 'What its runs sign in with.',
      type: CredentialRef,
      nullable: true,
      resolve: ({ credentialId: id }, _, { credentials, caller }) => (id ? credentials.find(caller, id) : null),
    }),
    cluster: t.field({
      description: 'The cluster that it has become in the project.',
      type: ClusterRef,
      nullable: true,
      resolve: ({ clusterId: id }, _, { clusters, caller }) => (id ? clusters.find(caller, id) : null),
    }),
    runOn: t.field({
      description: 'The cluster in which its OpenTofu runs as a Job. Null for where the operator chose.',
      type: ClusterRef,
      nullable: true,
      resolve: ({ runOn: id }, _, { clusters, caller }) => (id ? clusters.find(caller, id) : null),
    }),
    registry: t.field({
      description: 'The registry that it has become in the project.',
      type: RegistryRef,
      nullable: true,
      resolve: ({ registryId: id }, _, { registries, caller }) => (id ? registries.find(caller, id) : null),
    }),
    runs: t.field({
      description: 'Newest first.',
      type: RunConnection,
      nullable: true,
      args: pageArgs(t.arg),
      resolve: ({ id, projectId }, args, { runs, caller }) =>
        page(args, runs.list(caller, projectId, { target: id }), 'runs'),
    }),
  }),
});

nodeKind('Infra', { find: (id, { infras, caller }) => infras.find(caller, id) });

builder.queryField('infra', (t) =>
  t.field({
    description: 'One infra. A key with a scope sees none.',
    type: InfraRef,
    nullable: true,
    args: { id: t.arg.id({ description: ABOUT_INFRA, required: true }) },
    resolve: (_, { id }, { infras, caller }) => infras.find(caller, id),
  }),
);

const InfraConnection = connectionOf(InfraRef);

builder.objectField(ProjectRef, 'infras', (t) =>
  t.field({
    description: 'Its infra, by name. A key with a scope sees none.',
    type: InfraConnection,
    nullable: true,
    args: { includeDestroyed: t.arg.boolean({ description: 'Also what is DESTROYED.' }), ...pageArgs(t.arg) },
    resolve: (project, args, { infras, caller }) =>
      page(args, infras.list(caller, project.id, args.includeDestroyed ?? false), 'infras'),
  }),
);

const InfraOperation = builder.enumType('InfraOperation', {
  description: 'What a run does to its infra.',
  values: {
    APPLY: { description: 'Creates or changes it.' },
    DESTROY: { description: 'Removes it.' },
  },
});

const PlanRef = builder.objectRef<Plan>('Plan').implement({
  description: 'What OpenTofu will do. A resource that is replaced counts as one added and one destroyed.',
  fields: (t) => ({
    digest: t.exposeString('digest', { description: "For `runApprove`'s `planDigest`." }),
    add: t.exposeInt('add', { description: 'Resources to create.' }),
    change: t.exposeInt('change', { description: 'Resources to change in place.' }),
    destroy: t.exposeInt('destroy', { description: 'Resources to destroy.' }),
    text: t.exposeString('text', { description: 'As `tofu show` prints it, with sensitive values hidden.' }),
  }),
});

export const InfraRunRef = builder.objectRef<Run<InfraDetails>>('InfraRun').implement({
  description: 'A plan, and then its apply.',
  interfaces: [NodeRef, RunRef],
  fields: (t) => ({
    infra: t.field({
      description: 'What it works on, as that is now.',
      type: InfraRef,
      nullable: true,
      resolve: ({ details }, _, { infras, caller }) => infras.find(caller, details.infraId),
    }),
    operation: t.field({ description: 'What it does.', type: InfraOperation, resolve: (it) => it.details.operation }),
    plan: t.field({ description: 'Once it has one.', type: PlanRef, nullable: true, resolve: (it) => it.details.plan }),
  }),
});
