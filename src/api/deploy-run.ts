import type { DeployDetails } from '../features/deploys/deploy.ts';
import { manifestsOf, visibleChanges } from '../features/deploys/visible.ts';
import type { Run } from '../features/runs/run.ts';
import { mayRead, readerOf } from '../features/runs/visibility.ts';
import type { Change } from '../features/writes/change.ts';
import { builder } from './builder.ts';
import { ClusterRef, NodeRef, RunRef } from './refs.ts';

const DeployAction = builder.enumType('DeployAction', {
  description: 'What a deploy does to one object or, as drift, what has been done to it since.',
  values: {
    CREATED: { description: 'It was not there.' },
    CONFIGURED: { description: 'It was changed in place.' },
    RECREATED: { description: 'A Job replaced its predecessor.' },
    UNCHANGED: { description: 'It was as it should be, or is a volume claim that differs only as the `warnings` say.' },
    DELETED: { description: 'It was pruned or, as drift, deleted by hand.' },
  },
});

export const DeployChangeRef = builder.objectRef<Change>('DeployChange').implement({
  description: 'One object of a deploy.',
  fields: (t) => ({
    kind: t.exposeString('kind', { description: 'Such as `Deployment`.' }),
    name: t.exposeString('name', { description: "The object's name." }),
    namespace: t.exposeString('namespace', { description: 'Null for a cluster-wide object.', nullable: true }),
    action: t.expose('action', { description: 'What was done, or in a dry run would be.', type: DeployAction }),
    diff: t.string({
      description:
        "A unified diff of its YAML, with a Secret's values masked. Null if it is unchanged. " +
        'A key for some namespaces gets none for a Namespace.',
      nullable: true,
      resolve: ({ diff }) => diff,
    }),
  }),
});

export const DeployRunRef = builder.objectRef<Run<DeployDetails>>('DeployRun').implement({
  description: 'One deploy, dry run, promotion or rollback. SUCCEEDED means that its workloads have rolled out.',
  interfaces: [NodeRef, RunRef],
  fields: (t) => ({
    cluster: t.field({
      description: 'Where it deploys.',
      type: ClusterRef,
      nullable: true,
      resolve: ({ clusterId: id }, _, { clusters, caller }) => (id ? clusters.find(caller, id) : null),
    }),
    namespace: t.exposeString('namespace', {
      description: 'Where its objects go, unless they name another.',
      nullable: true,
    }),
    dryRun: t.boolean({ description: 'Whether it writes nothing.', resolve: ({ details }) => details.dryRun }),
    rollbackTo: t.id({
      description: 'For a rollback, the id of the run that it goes back to.',
      nullable: true,
      resolve: ({ details }) => details.rollbackTo,
    }),
    promotedFrom: t.id({
      description: 'For a promotion, the id of the run that it takes its objects from.',
      nullable: true,
      resolve: ({ details }) => details.promotedFrom,
    }),
    message: t.string({
      description: 'What its starter said of it.',
      nullable: true,
      resolve: ({ details }) => details.message,
    }),
    planDigest: t.string({
      description: 'For `runApprove`. Null unless it has shown a diff for approval.',
      nullable: true,
      resolve: ({ details }) => details.planDigest,
    }),
    manifests: t.string({
      description:
        "The objects that it applies, as YAML documents with Secrets' values masked. Null until they have been validated. " +
        'A key for some namespaces gets only those in them.',
      nullable: true,
      resolve: (run, _, context) =>
        context.budget.read(
          () => manifestsOf(context, run),
          (text) => text?.length ?? 0,
        ),
    }),
    changes: t.field({
      description:
        'Its objects so far, in order, or until it is approved those that it would change. A key for some namespaces sees only those in them.',
      type: [DeployChangeRef],
      async resolve(run, _, { runs, budget, caller }) {
        const changes = await budget.read(
          () => runs.changesOf(run),
          (all) => JSON.stringify(all).length,
        );
        return visibleChanges(readerOf(caller, run), run.namespace, changes);
      },
    }),
    warnings: t.stringList({
      description: "The API server's warnings, and each thing in the manifests that was not done as written.",
      resolve: (run, _, { caller }) =>
        (run.details.warnings ?? [])
          .filter((warning) => mayRead(readerOf(caller, run), warning))
          .map(({ message }) => message),
    }),
  }),
});
