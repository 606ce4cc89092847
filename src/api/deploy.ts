import { deployHealth, deployProblems, resourcesOf } from '../features/deploys/contents.ts';
import type { Deploy } from '../features/deploys/deploy-reader.ts';
import { driftOf } from '../features/deploys/drift.ts';
import { visibleChanges } from '../features/deploys/visible.ts';
import { byKindAndName } from '../features/resources/object-set.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { DeployChangeRef, DeployRunRef } from './deploy-run.ts';
import { HealthRef } from './health.ts';
import { nodeKind } from './node.ts';
import { ProblemRef } from './problem.ts';
import { ClusterRef, NodeRef, ResourceConnection } from './refs.ts';
import { RunStatus } from './run.ts';

const DeployRunConnection = connectionOf(DeployRunRef);

const DeployRef = builder.objectRef<Deploy>('Deploy').implement({
  description: 'The runs of one name in one namespace, and the objects that they have applied.',
  interfaces: [NodeRef],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'The name that its runs were started with.' }),
    namespace: t.exposeString('namespace', {
      description: 'Where its objects go, unless they name another.',
      nullable: true,
    }),
    cluster: t.field({
      description: 'The cluster that it is in.',
      type: ClusterRef,
      nullable: true,
      resolve: ({ cluster }, _, { clusters }) => clusters.current(cluster),
    }),
    health: t.field({
      description:
        'The worst of its objects that the caller may see. One that is missing is DEGRADED. Null if it has none.',
      type: HealthRef,
      nullable: true,
      resolve: (deploy, _, context) => deployHealth(context, deploy),
    }),
    problems: t.field({
      description: "Those objects' problems, each with its object's name. Empty if nothing is wrong.",
      type: [ProblemRef],
      nullable: true,
      resolve: (deploy, _, context) => deployProblems(context, deploy),
    }),
    resources: t.field({
      description: 'Its objects that the caller may see, as they are now, by kind and name.',
      type: ResourceConnection,
      nullable: true,
      args: pageArgs(t.arg),
      resolve: async (deploy, args, context) =>
        page(args, byKindAndName(await resourcesOf(context, deploy)), 'deploy objects'),
    }),
    current: t.field({
      description: 'The last run that succeeded and was no dry run.',
      type: DeployRunRef,
      nullable: true,
      resolve: (deploy, _, { deployReader, caller }) => deployReader.current(caller, deploy),
    }),
    revisions: t.field({
      description: 'Its runs that are no dry runs, newest first.',
      type: DeployRunConnection,
      nullable: true,
      args: { status: t.arg({ description: 'Only those with any of these.', type: [RunStatus] }), ...pageArgs(t.arg) },
      resolve: (deploy, args, { deployReader, caller }) =>
        page(args, deployReader.revisions(caller, deploy, given(args).status), 'runs'),
    }),
    drift: t.field({
      description:
        'What has been changed or deleted since `current` applied it, other than by its later runs. Each diff leads from ' +
        'what was applied to what is there. Null if there is no `current`.',
      type: [DeployChangeRef],
      nullable: true,
      async resolve(deploy, _, context) {
        const drift = await driftOf(context, deploy);
        context.budget.hold(drift?.reduce((sum, { diff = '' }) => sum + diff.length, 0) ?? 0);
        return drift && visibleChanges(deploy.cluster.for(context.caller).caller, deploy.namespace, drift);
      },
    }),
  }),
});

const DeployConnection = connectionOf(DeployRef);

nodeKind('Deploy', { find: (id, { deployReader, caller }) => deployReader.findById(caller, id) });

builder.objectFields(ClusterRef, (t) => ({
  deploys: t.field({
    description: 'Deploys, by namespace and name. One that has been taken down is left out.',
    type: DeployConnection,
    nullable: true,
    args: { namespace: t.arg.string({ description: ABOUT.namespace }), ...pageArgs(t.arg) },
    resolve: (cluster, args, { deployReader, caller }) =>
      page(args, deployReader.list(caller, cluster, given(args).namespace), 'deploys'),
  }),
  deploy: t.field({
    description: "One deploy. Null if it has had only dry runs or none, or is outside the key's scope.",
    type: DeployRef,
    nullable: true,
    args: {
      namespace: t.arg.string({ description: 'Its namespace.', required: true }),
      name: t.arg.string({ description: 'Its name.', required: true }),
    },
    resolve: (cluster, args, { deployReader, caller }) => deployReader.find(caller, cluster, args),
  }),
}));
