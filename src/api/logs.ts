import type { LogBatch, LogNotice } from '../features/logs/batch.ts';
import { readLogs } from '../features/logs/read.ts';
import { DEFAULT_TAIL_LINES } from '../features/logs/request.ts';
import { MAX_LINE_LENGTH } from '../kube/streams/pod-log.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { LogLineRef, PodRef } from './refs.ts';
import { StreamStateRef } from './stream-state.ts';

const CONTAINER = "By default kubectl's choice: the one in the default-container annotation, or else the first.";

LogLineRef.implement({
  description: "One line of a container's output.",
  fields: (t) => ({
    time: t.exposeString('time', {
      description: "The container runtime's RFC 3339 timestamp, in UTC with nanoseconds.",
    }),
    text: t.exposeString('text', { description: 'Without its newline. Bytes that are not UTF-8 become U+FFFD.' }),
    truncated: t.exposeBoolean('truncated', {
      description: `Whether it was cut at ${MAX_LINE_LENGTH} characters, in which case \`text\` ends in \`[line cut]\`.`,
    }),
    pod: t.exposeString('pod', { description: "The pod's name." }),
    container: t.exposeString('container', { description: "The container's name." }),
  }),
});

const LogNoticeRef = builder.objectRef<LogNotice>('LogNotice').implement({
  description: 'Something about the stream rather than in it.',
  fields: (t) => ({
    code: t.exposeString('code', {
      description: 'WAITING, STARTED, RESTARTED, ENDED, POD_DELETED, LINES_LOST, UNAVAILABLE, RESUMED or SKIPPED.',
    }),
    message: t.exposeString('message', { description: 'The same for people, with the reason.' }),
    pod: t.exposeString('pod', { description: 'The pod that it is about.', nullable: true }),
    container: t.exposeString('container', { description: 'The container that it is about.', nullable: true }),
  }),
});

const LogBatchRef = builder.objectRef<LogBatch>('LogBatch').implement({
  description: 'The next lines of a log stream.',
  fields: (t) => ({
    reset: t.exposeBoolean('reset', {
      description: 'A first batch that continues no cursor: drop the lines you hold.',
    }),
    lines: t.expose('lines', { description: "In each container's own order.", type: [LogLineRef] }),
    notices: t.expose('notices', { description: 'What happened to the containers.', type: [LogNoticeRef] }),
    state: t.expose('state', { description: 'How things stand after this batch.', type: StreamStateRef }),
    cursor: t.exposeString('cursor', { description: 'The `after` that continues from here, on any replica.' }),
  }),
});

builder.subscriptionField('logs', (t) =>
  t.field({
    description:
      'The last lines in time order, then new ones, through restarts and rollouts. Give one of `pod`, `workload` and ' +
      '`labelSelector`. It completes when a named pod or Job has finished, or what was named is deleted.',
    type: LogBatchRef,
    args: {
      cluster: t.arg.id({ description: ABOUT.cluster, required: true }),
      namespace: t.arg.string({ description: "The pods' namespace.", required: true }),
      pod: t.arg.string({ description: "One pod's name." }),
      workload: t.arg.string({ description: 'Such as `deployment/web` or `job/migrate`.' }),
      labelSelector: t.arg.string({ description: ABOUT.labelSelector }),
      container: t.arg.string({ description: CONTAINER }),
      allContainers: t.arg.boolean({ description: 'Every container, init and ephemeral ones included.' }),
      tailLines: t.arg.int({
        description: `For each container: ${DEFAULT_TAIL_LINES} by default, or all with \`since\`.`,
      }),
      since: t.arg({ description: 'Only lines from this time on.', type: 'DateTime' }),
      grep: t.arg.string({ description: 'Only lines that hold this plain text. It applies after `tailLines`.' }),
      after: t.arg.string({ description: 'The `cursor` of the last batch that was received.' }),
    },
    subscribe: async (_, args, { clusters, logTopics, caller }) =>
      logTopics.subscribe(await clusters.clientFor(caller, args.cluster), given(args)),
    resolve: (batch: LogBatch) => batch,
  }),
);

builder.objectField(PodRef, 'logs', (t) =>
  t.field({
    description: "One container's last lines. It is refused inside a subscription or live query: use `logs` to follow.",
    type: [LogLineRef],
    nullable: true,
    extensions: { sendsRequest: true, notLive: 'a log is followed with the subscription `logs`' },
    args: {
      container: t.arg.string({ description: CONTAINER }),
      previous: t.arg.boolean({ description: "The log of the container's last run." }),
      tailLines: t.arg.int({ description: `${DEFAULT_TAIL_LINES} by default.` }),
    },
    resolve: (pod, args, { caller, budget }) => readLogs(caller, pod, given(args), budget),
  }),
);
