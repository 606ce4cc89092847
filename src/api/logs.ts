import type { ArgBuilder } from '@pothos/core';
import type { LogBatch, LogNotice } from '../features/logs/batch.ts';
import { LinePattern } from '../features/logs/pattern.ts';
import { readLogs } from '../features/logs/read.ts';
import { DEFAULT_TAIL_LINES } from '../features/logs/request.ts';
import type { FoundLines } from '../features/logs/search.ts';
import { MAX_LINE_LENGTH } from '../kube/streams/pod-log.ts';
import { PAGE_SIZE } from '../lib/listing.ts';
import { ABOUT, given } from './arguments.ts';
import { builder, type Types } from './builder.ts';
import { ClusterRef, LogLineRef, PodRef } from './refs.ts';
import { StreamStateRef } from './stream-state.ts';

const CONTAINER = "By default kubectl's choice: the one in the default-container annotation, or else the first.";

const podArgs = (arg: ArgBuilder<Types>) => ({
  namespace: arg.string({ description: "The pods' namespace.", required: true }),
  pod: arg.string({ description: "One pod's name." }),
  workload: arg.string({ description: 'Such as `deployment/web` or `job/migrate`.' }),
  labelSelector: arg.string({ description: ABOUT.labelSelector }),
  since: arg({ description: 'Only lines from this time on.', type: 'DateTime' }),
});

const patternArgs = (arg: ArgBuilder<Types>, of: string) => ({
  regex: arg.boolean({ description: `Whether \`${of}\` is a regular expression, in RE2's syntax.` }),
  ignoreCase: arg.boolean({ description: `Whether \`${of}\` matches in any case.` }),
});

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
      ...podArgs(t.arg),
      container: t.arg.string({ description: CONTAINER }),
      allContainers: t.arg.boolean({ description: 'Every container, init and ephemeral ones included.' }),
      tailLines: t.arg.int({
        description: `For each container: ${DEFAULT_TAIL_LINES} by default, or all with \`since\`.`,
      }),
      grep: t.arg.string({
        description: 'Only lines that hold this text. It applies after `tailLines`, so use `logSearch` for older ones.',
      }),
      ...patternArgs(t.arg, 'grep'),
      after: t.arg.string({ description: 'The `cursor` of the last batch that was received.' }),
    },
    async subscribe(_, args, { clusters, logTopics, caller, budget }) {
      const pattern = args.grep ? new LinePattern('grep', args.grep, given(args), budget.nextTurn) : undefined;
      return logTopics.subscribe(await clusters.clientFor(caller, args.cluster), { ...given(args), pattern });
    },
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

const FoundLinesRef = builder.objectRef<FoundLines>('FoundLines').implement({
  description: 'What a search of logs has found.',
  fields: (t) => ({
    lines: t.expose('lines', { description: 'The last matches, oldest first.', type: [LogLineRef] }),
    matchCount: t.exposeInt('matchCount', { description: 'How many of the lines that were read match.' }),
    truncated: t.boolean({
      description: 'Whether matches may be missing: a limit was reached, or a log could not be read.',
      resolve: ({ warnings }) => warnings.length > 0,
    }),
    warnings: t.exposeStringList('warnings', { description: 'Why it is truncated, and what to do.' }),
  }),
});

builder.objectField(ClusterRef, 'logSearch', (t) =>
  t.field({
    description:
      'Searches all the logs that the kubelets still hold, with previous runs and init containers. Give one of `pod`, ' +
      '`workload` and `labelSelector`.',
    type: FoundLinesRef,
    nullable: true,
    extensions: { sendsRequest: true, notLive: 'new matches are followed with the subscription `logs` and its `grep`' },
    args: {
      ...podArgs(t.arg),
      container: t.arg.string({ description: 'By default every container.' }),
      pattern: t.arg.string({ description: 'The text that a line must hold. Every line holds "".', required: true }),
      ...patternArgs(t.arg, 'pattern'),
      until: t.arg({ description: 'Only lines before this time.', type: 'DateTime' }),
      last: t.arg.int({
        description: `How many of the latest matches: ${PAGE_SIZE.default} by default, at most ${PAGE_SIZE.max}.`,
      }),
    },
    resolve(cluster, args, { logSearcher, caller, budget, requestContext }) {
      const pattern = new LinePattern('pattern', args.pattern, given(args), budget.nextTurn);
      return requestContext?.wait((signal) =>
        logSearcher.search(cluster.for(caller), { ...given(args), pattern }, budget, signal),
      );
    },
  }),
);
