import { type Activity, cursorOf } from '../features/activity/activity-reader.ts';
import { dataFor, readerOf } from '../features/runs/visibility.ts';
import { Failure } from '../lib/errors.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { nodeKind } from './node.ts';
import { ActivityRef, ActorRef, NodeRef, ProjectRef } from './refs.ts';

const Outcome = builder.enumType('Outcome', {
  description: 'How a mutation ended.',
  values: {
    OK: { description: 'It was done.' },
    DENIED: { description: 'It was FORBIDDEN.' },
    FAILED: { description: 'It failed with the code in `data.error`.' },
  },
});

ActorRef.implement({
  description: 'Who did something.',
  fields: (t) => ({
    id: t.exposeID('actorId', { description: "The key's or the person's id, or `admin`." }),
    name: t.exposeString('actorName', { description: "The key's or the person's name, or `admin`." }),
  }),
});

ActivityRef.implement({
  description: "One entry in a project's history.",
  interfaces: [NodeRef],
  fields: (t) => ({
    cursor: t.string({
      description: 'As `after` of the `activity` subscription, gives what came later.',
      resolve: cursorOf,
    }),
    type: t.exposeString('type', { description: 'noun.pastTense, as in `cluster.registered`.' }),
    occurredAt: t.expose('occurredAt', { description: 'When it ended.', type: 'DateTime' }),
    actor: t.field({ description: 'Who asked for it.', type: ActorRef, resolve: (entry) => entry }),
    outcome: t.expose('outcome', { description: 'How it ended.', type: Outcome }),
    clusterId: t.exposeID('clusterId', {
      description: 'The cluster that it was aimed at, which may be gone.',
      nullable: true,
    }),
    namespace: t.exposeString('namespace', { description: 'The namespace that it was aimed at.', nullable: true }),
    data: t.field({
      description: 'What it was aimed at: names, never values.',
      type: 'JSON',
      resolve: (entry, _, { caller }) => dataFor(readerOf(caller, entry), entry.data),
    }),
  }),
});

nodeKind('Activity', { find: (id, { activityReader, caller }) => activityReader.find(caller, id) });

const ActivityFilter = builder.inputType('ActivityFilter', {
  description: 'An entry must match all that is given.',
  fields: (t) => ({
    actor: t.id({ description: "A key's or a person's id, or `admin`." }),
    types: t.stringList({ description: 'Any of these types. A pattern such as `run.*` stands for all of one noun.' }),
    namespace: t.string({ description: 'Aimed at this namespace.' }),
    since: t.field({ description: 'At or after this time.', type: 'DateTime' }),
  }),
});

const ActivityConnection = connectionOf(ActivityRef);

builder.objectField(ProjectRef, 'activity', (t) =>
  t.field({
    description: 'Newest first. A key with a scope sees only the entries about its own clusters and namespaces.',
    type: ActivityConnection,
    nullable: true,
    args: { filter: t.arg({ description: 'Which entries.', type: ActivityFilter }), ...pageArgs(t.arg) },
    resolve: (project, args, { activityReader, caller }) =>
      page(args, activityReader.list(caller, project.id, given(args.filter ?? {})), project.id),
  }),
);

builder.subscriptionField('activity', (t) =>
  t.field({
    description: "The project's history as it happens. A cursor into history that has been pruned is INVALID_INPUT.",
    type: ActivityRef,
    args: {
      project: t.arg.id({ description: ABOUT.project }),
      filter: t.arg({ description: 'Which entries.', type: ActivityFilter }),
      after: t.arg.string({ description: "An entry's `cursor`. By default it starts from now." }),
    },
    async subscribe(_, args, { projects, activityReader, caller }) {
      const project = await projects.find(caller, args.project ?? undefined);
      if (!project) throw new Failure('NOT_FOUND', `there is no project "${args.project}"`);
      return activityReader.follow(caller, project.id, given(args.filter ?? {}), args.after ?? undefined);
    },
    resolve: (entry: Activity) => entry,
  }),
);
