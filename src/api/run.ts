import { inProject } from '../features/access/caller.ts';
import { sizeOf } from '../features/logs/batch.ts';
import type { Run, RunLine } from '../features/runs/run.ts';
import { DEFAULT_LAST_LINES, MAX_LAST_LINES, MAX_WAIT_SECONDS, type RunProgress } from '../features/runs/runs.ts';
import { errorFor, mayRead, readerOf } from '../features/runs/visibility.ts';
import { given } from './arguments.ts';
import { builder } from './builder.ts';
import { page, pageArgs } from './connection.ts';
import { mutation, payloadOf } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ProblemRef } from './problem.ts';
import { ActorRef, NodeRef, ProjectRef, RunConnection, RunRef } from './refs.ts';

const TYPE_NAMES = { infra: 'InfraRun', deploy: 'DeployRun', build: 'BuildRun', drain: 'DrainRun' };
const RUN = "The run's id.";

export const RunStatus = builder.enumType('RunStatus', {
  description: 'Where a run stands. The last three are final.',
  values: {
    QUEUED: { description: 'It waits for a worker, or for an earlier run on the same target.' },
    RUNNING: { description: 'It is working, or stopping after a cancel.' },
    AWAITING_APPROVAL: { description: 'It has a plan or a diff, and waits for `runApprove`.' },
    SUCCEEDED: { description: 'It has done all that was asked.' },
    FAILED: { description: '`error` and `problems` say why.' },
    CANCELLED: { description: 'It was stopped with `runCancel`. What it had done stays.' },
  },
});

const RunLineRef = builder.objectRef<RunLine>('RunLine').implement({
  description: "One line of a run's log.",
  fields: (t) => ({
    time: t.expose('time', { description: 'When it was written.', type: 'DateTime' }),
    step: t.exposeString('step', { description: 'The part of the run that wrote it.' }),
    text: t.exposeString('text', { description: 'Without its newline.' }),
  }),
});

RunRef.implement({
  description: 'Long work that survives a crash of the gateway: provisioning, a deploy, a build or a drain.',
  interfaces: [NodeRef],
  resolveType: ({ kind }) => TYPE_NAMES[kind],
  fields: (t) => ({
    name: t.exposeString('name', { description: 'That of the infra, the deploy, the app that is built, or the node.' }),
    status: t.expose('status', { description: 'Where it stands.', type: RunStatus }),
    error: t.string({
      description: 'Why it FAILED.',
      nullable: true,
      resolve: (run, _, { caller }) => errorFor(readerOf(caller, run), run),
    }),
    problems: t.field({
      description: 'Its diagnosis, with hints.',
      type: [ProblemRef],
      nullable: true,
      resolve: (run, _, { caller }) => run.problems.filter((problem) => mayRead(readerOf(caller, run), problem)),
    }),
    log: t.field({
      description: 'The end of its log.',
      type: [RunLineRef],
      nullable: true,
      args: {
        last: t.arg.int({ description: `${DEFAULT_LAST_LINES} lines by default, and at most ${MAX_LAST_LINES}.` }),
      },
      resolve: (run, { last }, { runs, budget, caller }) =>
        budget.read(() => runs.lastLines(caller, run, last ?? undefined), sizeOf),
    }),
    actor: t.field({ description: 'Who started it.', type: ActorRef, resolve: (run) => run }),
    createdAt: t.expose('createdAt', { description: 'When it was asked for.', type: 'DateTime' }),
    startedAt: t.expose('startedAt', { description: 'When its turn came.', type: 'DateTime', nullable: true }),
    deadline: t.expose('deadline', {
      description: 'When it fails, unless it has finished or been approved by then.',
      type: 'DateTime',
      nullable: true,
    }),
    finishedAt: t.expose('finishedAt', { description: 'When it ended.', type: 'DateTime', nullable: true }),
  }),
});

nodeKind('Run', { find: (id, { runs, caller }) => runs.find(caller, id), typeName: ({ kind }) => TYPE_NAMES[kind] });

builder.queryField('run', (t) =>
  t.field({
    description:
      'One run. With `waitSeconds`, it answers once the run has ended or awaits approval, or the time is up.',
    type: RunRef,
    nullable: true,
    args: {
      id: t.arg.id({ description: RUN, required: true }),
      waitSeconds: t.arg.int({
        description: `At most ${MAX_WAIT_SECONDS}. A gateway that stops answers early.`,
        extensions: { notLive: 'the run is sent whenever it changes, so there is nothing to wait for' },
      }),
    },
    resolve: (_, { id, waitSeconds }, { runs, caller, requestContext }) =>
      waitSeconds
        ? requestContext?.wait((signal) => runs.waitFor(caller, id, waitSeconds, signal))
        : runs.find(caller, id),
  }),
);

const RunFilter = builder.inputType('RunFilter', {
  description: 'A run must match all that is given.',
  fields: (t) => ({
    name: t.string({ description: 'This name.' }),
    namespace: t.string({ description: 'A deploy or build in this namespace.' }),
    status: t.field({ description: 'Any of these.', type: [RunStatus] }),
    cluster: t.id({
      description: 'A deploy, build or drain in the cluster with this id or name. A removed one has only its id.',
    }),
    dryRun: t.boolean({ description: 'True for only dry runs, and false for all others.' }),
  }),
});

builder.objectField(ProjectRef, 'runs', (t) =>
  t.field({
    description: 'Newest first. A key with a scope sees only the deploys and builds within it.',
    type: RunConnection,
    nullable: true,
    args: { filter: t.arg({ description: 'Which runs.', type: RunFilter }), ...pageArgs(t.arg) },
    async resolve(project, args, { runs, clusters, caller }) {
      const { cluster, ...filter } = given(args.filter ?? {});
      // A bare name means this project's cluster, whoever asks.
      const found = cluster ? await clusters.find(inProject(caller, project.id), cluster) : undefined;
      return page(args, runs.list(caller, project.id, { ...filter, clusterId: found?.id ?? cluster }), 'runs');
    },
  }),
);

const RunProgressRef = builder.objectRef<RunProgress>('RunProgress').implement({
  description: "The next lines of a run's log, or a change of its status.",
  fields: (t) => ({
    reset: t.exposeBoolean('reset', {
      description: 'A first batch that continues no cursor: drop the lines you hold.',
    }),
    run: t.expose('run', {
      description: 'The run as it is now, which in a replay is after these lines.',
      type: RunRef,
    }),
    lines: t.expose('lines', { description: 'In order, with no gap and no repeat.', type: [RunLineRef] }),
    cursor: t.exposeString('cursor', { description: 'The `after` that continues from here, on any replica.' }),
  }),
});

builder.subscriptionField('runProgress', (t) =>
  t.field({
    description: 'Replays a run from its start or from `after`, follows it, and completes when the run has ended.',
    type: RunProgressRef,
    args: {
      run: t.arg.id({ description: RUN, required: true }),
      after: t.arg.string({ description: 'The `cursor` of the last batch that was received.' }),
    },
    subscribe: (_, { run, after }, { runs, caller }) => runs.follow(caller, run, after ?? undefined),
    resolve: (progress: RunProgress) => progress,
  }),
);

mutation('runCancel', {
  description: 'Ends a run that waits, and asks one that is working to stop. It takes what starting the run takes.',
  activity: 'run.cancelRequested',
  input: (t) => ({ run: t.id({ description: RUN, required: true }) }),
  subject: () => ({}),
  payload: payloadOf<Run>('runCancel', 'run', 'It is RUNNING until it has stopped.', RunRef),
  resolve: ({ run }, audit, { queue }) => queue.cancel(audit, run),
});

mutation('runApprove', {
  description: 'Lets a run apply the plan or the diff that it shows. It takes what starting the run takes.',
  activity: 'run.approved',
  input: (t) => ({
    run: t.id({ description: RUN, required: true }),
    planDigest: t.string({ description: 'Makes it a CONFLICT unless this is the digest of its plan.' }),
  }),
  subject: () => ({}),
  payload: payloadOf<Run>('runApprove', 'run', 'The run, on its way again.', RunRef),
  resolve: ({ run, planDigest }, audit, { queue }) => queue.approve(audit, run, planDigest),
});
