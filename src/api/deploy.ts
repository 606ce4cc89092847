import type { DeployChange, DeployDetails } from '../features/deploys/deploy.ts';
import { MAX_APPS, TIMEOUT_SECONDS } from '../features/deploys/deploys.ts';
import { visibleIn } from '../features/deploys/namespaces.ts';
import type { Run } from '../features/runs/run.ts';
import { mayRead, readerOf } from '../features/runs/visibility.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { mutation, payloadOf } from './mutation.ts';
import { ClusterRef, NodeRef, RunRef } from './refs.ts';

const DRY_RUN = 'Gives each change with its diff, and writes nothing.';
const FOLLOW = 'Follow it with `runProgress`, or wait for it with `run`.';

const DeployAction = builder.enumType('DeployAction', {
  description: 'What a deploy does to one object.',
  values: {
    CREATED: { description: 'It was not there.' },
    CONFIGURED: { description: 'It was changed in place.' },
    RECREATED: { description: 'A Job replaced its predecessor.' },
    UNCHANGED: { description: 'It was as it should be, or is a volume claim that differs only as the `warnings` say.' },
    DELETED: { description: 'It was pruned.' },
  },
});

const DeployChangeRef = builder.objectRef<DeployChange>('DeployChange').implement({
  description: 'One object of a deploy.',
  fields: (t) => ({
    kind: t.exposeString('kind', { description: 'Such as `Deployment`.' }),
    name: t.exposeString('name', { description: "The object's name." }),
    namespace: t.exposeString('namespace', { description: 'Null for a cluster-wide object.', nullable: true }),
    action: t.expose('action', { description: 'What was done, or in a dry run would be.', type: DeployAction }),
    diff: t.string({
      description:
        "In a dry run, a unified diff of its YAML, with a Secret's values masked. " +
        'A key for some namespaces gets none for a Namespace.',
      nullable: true,
      resolve: ({ diff }) => diff,
    }),
  }),
});

const DeployRunRef = builder.objectRef<Run<DeployDetails>>('DeployRun').implement({
  description: 'One deploy, dry run or rollback. SUCCEEDED means that its workloads have rolled out.',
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
    changes: t.field({
      description: 'Its objects so far, in order. A key for some namespaces sees only those in them.',
      type: [DeployChangeRef],
      async resolve(run, _, { runs, budget, caller }) {
        const changes = await budget.read(
          () => runs.changesOf(run),
          (all) => JSON.stringify(all).length,
        );
        const reader = readerOf(caller, run);
        return changes
          .filter((change) => mayRead(reader, { namespace: visibleIn(change) }))
          .map((each) => {
            if (each.isNamespaced) return { ...each, namespace: each.namespace ?? run.namespace ?? undefined };
            return reader.namespaces === null ? each : { ...each, diff: undefined };
          });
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

const AppType = builder.enumType('AppType', {
  description: 'How an app runs.',
  values: {
    SERVICE: { description: 'It keeps running: a Deployment and, with a port, a Service.' },
    JOB: { description: 'It runs once in each deploy, and must succeed before the deploy goes on.' },
  },
});

const AppInput = builder.inputType('AppInput', {
  description: 'One part of a deploy. `pre`, `main` and `post` are manifests, as YAML or JSON.',
  fields: (t) => ({
    name: t.string({
      description: 'Lower-case letters, digits and hyphens. It names what is generated.',
      required: true,
    }),
    type: t.field({ description: 'With none, the manifests are applied as written.', type: AppType }),
    image: t.string({ description: 'For its main container. The matching registries give it their pull secrets.' }),
    build: t.id({ description: 'A build that has SUCCEEDED, in place of `image`.' }),
    process: t.string({ description: "One of the build's process types. By default its default one." }),
    command: t.stringList({ description: "In place of the image's entrypoint. No shell reads it." }),
    port: t.int({ description: 'Where a SERVICE listens. With no port there is no Service.' }),
    env: t.field({ description: "Plain variables, which the namespace's viewers can read.", type: 'StringMap' }),
    envGroups: t.stringList({ description: 'Env groups of the namespace. A later one wins, and `env` wins over all.' }),
    pre: t.string({ description: 'Applied, and rolled out, before `main`.' }),
    main: t.string({ description: "With a type, the app's fields are set into its workload and Service." }),
    post: t.string({ description: "Applied after `main`. An autoscaler is pointed at a SERVICE's workload." }),
  }),
});

mutation('deployStart', {
  description: 'Starts a run that validates all of the apps, and then deploys them in order. Takes DEVELOPER.',
  activity: 'deploy.requested',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    namespace: t.string({ description: 'It is created if it is missing.', required: true }),
    name: t.string({
      description: 'Lower-case letters, digits and hyphens. Runs of one name own the same objects, and take turns.',
      required: true,
    }),
    apps: t.field({
      description: `At most ${MAX_APPS}. None, with \`prune\`, takes the deploy down.`,
      type: [AppInput],
      required: true,
    }),
    restart: t.boolean({ description: 'Replaces the pods even if nothing has changed.' }),
    dryRun: t.boolean({ description: DRY_RUN }),
    prune: t.boolean({
      description: 'At the end, deletes what earlier runs of this deploy applied and this one lacks.',
    }),
    timeoutSeconds: t.int({
      description: `${TIMEOUT_SECONDS.default} by default, and at most ${TIMEOUT_SECONDS.max}.`,
    }),
    idempotencyKey: t.string({ description: ABOUT.idempotencyKey }),
  }),
  subject: ({ namespace, name, dryRun }) => ({ namespace, data: { deploy: name, dryRun } }),
  payload: payloadOf('deployStart', 'run', FOLLOW, DeployRunRef),
  resolve: (input, audit, { deploys }) => deploys.start(audit, { ...input, apps: input.apps.map(given) }),
});

mutation('deployRollback', {
  description:
    'Starts a run that deploys again what an earlier one deployed, without running its Jobs. Takes DEVELOPER.',
  activity: 'deploy.rollbackRequested',
  input: (t) => ({
    to: t.id({ description: 'A deploy that has SUCCEEDED, and was no dry run.', required: true }),
    dryRun: t.boolean({ description: DRY_RUN }),
    prune: t.boolean({ description: 'Deletes what that run lacked. By default as that run did.' }),
    idempotencyKey: t.string({ description: ABOUT.idempotencyKey }),
  }),
  subject: () => ({}),
  payload: payloadOf('deployRollback', 'run', FOLLOW, DeployRunRef),
  resolve: (input, audit, { deploys }) => deploys.rollback(audit, input),
});
