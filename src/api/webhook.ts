import type { Delivery, Webhook } from '../features/webhooks/webhooks.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { DeletePayload, type InputFields, mutation, payloadOf, payloadWith } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ActivityRef, NodeRef, ProjectRef } from './refs.ts';

const DeliveryStatus = builder.enumType('DeliveryStatus', {
  description: 'Where a delivery stands.',
  values: {
    PENDING: { description: 'It will be tried at `nextAttemptAt`.' },
    DELIVERED: { description: 'The receiver has answered 2xx.' },
    FAILED: { description: 'Its attempts are used up.' },
  },
});

const WebhookFormat = builder.enumType('WebhookFormat', {
  description: 'What a webhook is sent.',
  values: {
    STANDARD: { description: 'Each entry as JSON, in a request of its own.' },
    SLACK: { description: "Messages for a Slack incoming webhook. Each tells of up to ten seconds' entries." },
  },
});

const DeliveryRef = builder.objectRef<Delivery>('WebhookDelivery').implement({
  description: 'One activity entry on its way to one webhook. It is kept for as long as the entry.',
  interfaces: [NodeRef],
  fields: (t) => ({
    status: t.expose('status', { description: 'Where it stands.', type: DeliveryStatus }),
    attempts: t.exposeInt('attempts', { description: 'Since it was queued, or last retried.' }),
    error: t.exposeString('error', { description: 'Why the last attempt failed.', nullable: true }),
    lastAttemptAt: t.expose('lastAttemptAt', { description: 'When that was.', type: 'DateTime', nullable: true }),
    nextAttemptAt: t.expose('nextAttemptAt', { description: 'While it is PENDING.', type: 'DateTime', nullable: true }),
    activity: t.field({
      description: 'What it carries.',
      type: ActivityRef,
      nullable: true,
      resolve: ({ activityId }, _, { activityReader, caller }) => activityReader.find(caller, activityId),
    }),
  }),
});

const DeliveryConnection = connectionOf(DeliveryRef);

const WebhookRef = builder.objectRef<Webhook>('Webhook').implement({
  description: "A URL that is sent the project's activity, signed as Standard Webhooks, at least once.",
  interfaces: [NodeRef],
  fields: (t) => ({
    url: t.string({
      description: 'Where entries are POSTed.',
      resolve: (webhook, _, { webhooks }) => webhooks.urlOf(webhook),
    }),
    types: t.exposeStringList('types', { description: 'The types that it gets. Null for all.', nullable: true }),
    namespaces: t.exposeStringList('namespaces', {
      description: 'It gets only the entries about these. Null for entries about anything.',
      nullable: true,
    }),
    format: t.expose('format', { description: 'What it is sent.', type: WebhookFormat }),
    createdAt: t.expose('createdAt', { description: 'It gets the entries from then on.', type: 'DateTime' }),
    deliveries: t.field({
      description: 'Newest first.',
      type: DeliveryConnection,
      nullable: true,
      args: {
        status: t.arg({ description: 'Only those with this status.', type: DeliveryStatus }),
        ...pageArgs(t.arg),
      },
      resolve: (webhook, args, { webhooks }) =>
        page(args, webhooks.deliveriesTo(webhook, args.status ?? undefined), 'deliveries'),
    }),
  }),
});

nodeKind('Webhook', { find: (id, { webhooks, caller }) => webhooks.find(caller, id) });
nodeKind('WebhookDelivery', { find: (id, { webhooks, caller }) => webhooks.findDelivery(caller, id) });

const WebhookConnection = connectionOf(WebhookRef);

builder.objectField(ProjectRef, 'webhooks', (t) =>
  t.field({
    description: 'Oldest first. Takes an unscoped ADMIN.',
    type: WebhookConnection,
    nullable: true,
    args: pageArgs(t.arg),
    resolve: (project, args, { webhooks, caller }) => page(args, webhooks.list(caller, project.id), 'webhooks'),
  }),
);

const URL_ABOUT = 'HTTPS or HTTP. Redirects are not followed.';
const WARNINGS = 'Each type that would never be sent.';

const webhookId = (t: InputFields) => ({ webhook: t.id({ description: "The webhook's id.", required: true }) });
const settings = (t: InputFields) => ({
  types: t.stringList({
    description: 'Such as `run.failed` and `alert.*`. `["*"]` is all, which a new webhook gets by default.',
  }),
  namespaces: t.stringList({
    description:
      'Only the entries that a key for these names and patterns reads. `["*"]` is all entries, which a new webhook gets by default.',
  }),
  format: t.field({ description: 'A new webhook is STANDARD by default.', type: WebhookFormat }),
});

mutation('webhookCreate', {
  description: "Has the project's activity sent to a URL from now on. Takes an unscoped ADMIN.",
  activity: 'webhook.created',
  input: (t) => ({
    project: t.id({ description: ABOUT.project }),
    url: t.string({ description: URL_ABOUT, required: true }),
    ...settings(t),
  }),
  // Only the host is noted, since many receivers take a secret in the path.
  subject: () => ({}),
  payload: builder
    .objectRef<{ webhook: Webhook; secret: string; warnings: string[] }>('WebhookCreatePayload')
    .implement({
      description: 'The result of `webhookCreate`.',
      fields: (t) => ({
        webhook: t.expose('webhook', { description: 'The new webhook.', type: WebhookRef }),
        secret: t.exposeString('secret', { description: 'It verifies the signatures. Shown here only: keep it now.' }),
        warnings: t.exposeStringList('warnings', { description: WARNINGS }),
      }),
    }),
  resolve: (input, audit, { webhooks }) => webhooks.create(audit, input),
});

mutation('webhookUpdate', {
  description: 'Changes what is given of a webhook, which keeps its secret. Takes an unscoped ADMIN.',
  activity: 'webhook.updated',
  input: (t) => ({ ...webhookId(t), url: t.string({ description: URL_ABOUT }), ...settings(t) }),
  subject: () => ({}),
  payload: payloadWith<{ webhook: Webhook; warnings: string[] }>('webhookUpdate', (t) => ({
    webhook: t.expose('webhook', { description: 'The changed webhook.', type: WebhookRef }),
    warnings: t.exposeStringList('warnings', { description: WARNINGS }),
  })),
  resolve: (input, audit, { webhooks }) => webhooks.update(audit, input),
});

mutation('webhookTest', {
  description:
    'Sends a webhook a `webhook.tested` entry now, whatever its types and namespaces. Takes an unscoped ADMIN.',
  activity: 'webhook.tested',
  input: webhookId,
  subject: () => ({}),
  payload: payloadOf<Delivery>(
    'webhookTest',
    'delivery',
    'Its `status` and `error` will say how it went.',
    DeliveryRef,
  ),
  resolve: ({ webhook }, audit, { webhooks }) => webhooks.test(audit, webhook),
});

mutation('webhookDelete', {
  description: 'Deletes a webhook, with what it has not been sent yet. Takes an unscoped ADMIN.',
  activity: 'webhook.deleted',
  input: webhookId,
  subject: () => ({}),
  payload: DeletePayload,
  resolve: async ({ webhook }, audit, { webhooks }) => ({ deletedId: await webhooks.delete(audit, webhook) }),
});

mutation('webhookDeliveryRetry', {
  description: 'Sends a delivery again now, with a fresh round of attempts. Takes an unscoped ADMIN.',
  activity: 'webhookDelivery.retried',
  input: (t) => ({ delivery: t.id({ description: "The delivery's id.", required: true }) }),
  subject: () => ({}),
  payload: payloadOf<Delivery>('webhookDeliveryRetry', 'delivery', 'It is PENDING again.', DeliveryRef),
  resolve: ({ delivery }, audit, { webhooks }) => webhooks.retry(audit, delivery),
});
