import { MAX_APPS, MAX_MESSAGE_LENGTH, TIMEOUT_SECONDS } from '../features/deploys/deploys.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { DeployRunRef } from './deploy-run.ts';
import { type InputFields, mutation, payloadOf } from './mutation.ts';

const FOLLOW = 'Follow it with `runProgress`, or wait for it with `run`.';

const runOptions = (t: InputFields) => ({
  dryRun: t.boolean({ description: 'Gives each change with its diff, and writes nothing.' }),
  requireApproval: t.boolean({
    description:
      "Shows the diff in `changes`, and waits for `runApprove`. It is the caller's choice, and no access control.",
  }),
  message: t.string({ description: `Why, for the deploy's history. At most ${MAX_MESSAGE_LENGTH} characters.` }),
  idempotencyKey: t.string({ description: ABOUT.idempotencyKey }),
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
    replicas: t.int({
      description: "A SERVICE's pods. Without it, or with an autoscaler, it keeps the count that it has.",
    }),
    cpu: t.string({ description: "Its main container's request, such as `250m`." }),
    memory: t.string({ description: "Its main container's request and limit, such as `512Mi`." }),
    readinessPath: t.string({ description: 'A pod is ready once a GET of this path at `port` succeeds.' }),
    host: t.string({ description: 'Makes an Ingress that sends this host to `port`.' }),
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
    namespace: t.string({ description: 'It is created if it is missing, with a warning.', required: true }),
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
    prune: t.boolean({
      description: 'At the end, deletes what earlier runs of this deploy applied and this one lacks.',
    }),
    timeoutSeconds: t.int({
      description: `${TIMEOUT_SECONDS.default} by default, and at most ${TIMEOUT_SECONDS.max}.`,
    }),
    ...runOptions(t),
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
    prune: t.boolean({ description: 'Deletes what that run lacked. By default as that run did.' }),
    ...runOptions(t),
  }),
  subject: () => ({}),
  payload: payloadOf('deployRollback', 'run', FOLLOW, DeployRunRef),
  resolve: (input, audit, { deploys }) => deploys.rollback(audit, input),
});

mutation('deployPromote', {
  description:
    "Starts a run that deploys an earlier one's objects in another namespace or cluster, with the env groups and pull " +
    'secrets of that place. Takes DEVELOPER there, and at the source too if the run holds a Secret.',
  activity: 'deploy.promotionRequested',
  input: (t) => ({
    from: t.id({
      description: 'A deploy that has SUCCEEDED, was no dry run, and names only its own namespace.',
      required: true,
    }),
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    namespace: t.string({ description: 'It is created if it is missing, with a warning.', required: true }),
    hosts: t.field({
      description: "For each host of the source's Ingresses, the one to use in its place.",
      type: 'StringMap',
    }),
    prune: t.boolean({ description: 'Deletes what that run lacked. By default as that run did.' }),
    ...runOptions(t),
  }),
  subject: ({ namespace, dryRun }) => ({ namespace, data: { dryRun } }),
  payload: payloadOf('deployPromote', 'run', FOLLOW, DeployRunRef),
  resolve: (input, audit, { deploys }) => deploys.promote(audit, input),
});
