import type { ChangeBatch, ResourceChange } from '../features/resources/changes.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { costPerItem } from './cost.ts';
import { ResourceRef } from './refs.ts';
import { StreamStateRef } from './stream-state.ts';

const ChangeType = builder.enumType('ChangeType', {
  description: 'What happened to an object, as this subscription sees it.',
  values: {
    ADDED: { description: 'It was created, is in the snapshot, or has come to match the selectors.' },
    UPDATED: { description: 'It has changed.' },
    DELETED: { description: 'It is gone, or no longer matches the selectors.' },
  },
});

const ResourceChangeRef = builder.objectRef<ResourceChange>('ResourceChange').implement({
  description: 'The net change of one object.',
  fields: (t) => ({
    type: t.expose('type', { description: 'What happened.', type: ChangeType }),
    resource: t.expose('resource', { description: 'The object now, or as it was last seen.', type: ResourceRef }),
  }),
});

const ResourceChangeBatch = builder.objectRef<ChangeBatch>('ResourceChangeBatch').implement({
  description:
    'A client is right if it does only this: on `reset` drop all that it holds, apply `changes` by id, and trust ' +
    'what it holds while `state` is LIVE. An object is sent when it changes, and when a relation or derived field that is ' +
    'selected of it does.',
  fields: (t) => ({
    reset: t.exposeBoolean('reset', { description: 'A snapshot starts here.' }),
    changes: t.field({
      description: 'At most 500, and one for each object.',
      type: [ResourceChangeRef],
      resolve: ({ changes }, _, { budget }, info) => budget.pace(changes, costPerItem(info)),
    }),
    state: t.expose('state', { description: 'How things stand after this batch.', type: StreamStateRef }),
    cursor: t.exposeString('cursor', { description: 'The `after` that continues from this batch.', nullable: true }),
  }),
});

builder.subscriptionField('resourceChanges', (t) =>
  t.field({
    description: 'A snapshot, then every change. With a cursor in `after`, only what was missed, or else a reset.',
    type: ResourceChangeBatch,
    extensions: { followsRelations: true },
    args: {
      cluster: t.arg.id({ description: ABOUT.cluster, required: true }),
      kinds: t.arg.stringList({ description: ABOUT.kind, required: true }),
      namespace: t.arg.string({ description: ABOUT.namespace }),
      labelSelector: t.arg.string({ description: ABOUT.labelSelector }),
      fieldSelector: t.arg.string({ description: ABOUT.fieldSelector }),
      after: t.arg.string({ description: 'The `cursor` of the last batch that was applied.' }),
    },
    subscribe: async (_, args, { clusters, changeTopics, caller, probe }) =>
      changeTopics.subscribe(await clusters.clientFor(caller, args.cluster), given(args), probe),
    resolve: (batch: ChangeBatch) => batch,
  }),
);
