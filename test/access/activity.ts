import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  byId,
  EVERYONE,
  idOf,
  inProject,
  type Line,
  MANAGE,
  mutate,
  NAMESPACE,
  type Outcomes,
  once,
} from '../harness/access-lines.ts';

const hidden = Object.fromEntries(Object.keys(EVERYONE).map((caller) => [caller, 'HIDES']));
const ADMINS: Outcomes = { ...EVERYONE, ...hidden, operator: 'SHOWS', admin: 'SHOWS' };
const HOOK = 'project: "%project", url: "http://127.0.0.1:1/%label"';

const newWebhook = idOf(mutate('webhookCreate', `${HOOK}, types: ["job.stopped"]`, 'webhook { id }'));
/** Its own making is its first delivery. */
const webhook = once(idOf(mutate('webhookCreate', `${HOOK}, types: ["webhook.created"]`, 'webhook { id }')));
const delivery = once(async (fixture: AccessFixture) =>
  idOf(`{ node(id: "${await webhook(fixture)}") { ... on Webhook { deliveries { nodes { id } } } } }`)(fixture),
);

/** The cursor before one entry about each of the world's namespaces, which every key of the project can follow. */
async function cursor({ gateway, names, others: { outer, sibling } }: AccessFixture): Promise<string> {
  const { project } = await gateway.admin.data<{ project: { activity: { nodes: { cursor: string }[] } } }>(
    `{ project(id: "${names.project}") { activity(first: 1) { nodes { cursor } } } }`,
  );
  for (const namespace of [names.inner, outer]) {
    await gateway.admin.mutate('envGroupSet', { cluster: names.clusterId, namespace, name: namespace });
  }
  await gateway.admin.mutate('clusterUpdate', { cluster: `${names.project}/${sibling}` });
  return project.activity.nodes[0]?.cursor ?? '';
}

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Subscription.activity', 'subscription { activity(project: "%project", after: "%made") { namespace data } }', '%inner', { ...NAMESPACE, otherProject: 'NOT_FOUND' }, { make: cursor }],
  ['Subscription.live', 'subscription { live { cluster(id: "%clusterId") { pods { nodes { name } } } project(id: "%project") { activity { nodes { namespace } } } } }', '"name":"%inner"', NAMESPACE],
  ['Webhook', byId('Webhook', 'url'), '%label', ADMINS, { make: webhook }],
  ['Project.webhooks', inProject('webhooks { totalCount nodes { url } }'), '%label', { ...MANAGE, otherProject: 'HIDES' }, { make: webhook }],
  ['Webhook.deliveries', byId('Webhook', 'deliveries { nodes { id } }'), 'dlv_', ADMINS, { make: webhook }],
  ['WebhookDelivery', byId('WebhookDelivery', 'id'), 'dlv_', ADMINS, { make: delivery }],
  ['WebhookDelivery.activity', byId('WebhookDelivery', 'activity { type }'), 'webhook.created', ADMINS, { make: delivery }],
  ['Mutation.webhookCreate', mutate('webhookCreate', `${HOOK}, types: ["job.stopped"]`, 'secret webhook { url }'), 'whsec_', MANAGE, { activity: 'webhook.created' }],
  ['Mutation.webhookDelete', mutate('webhookDelete', 'webhook: "%made"', 'deletedId'), '%made', MANAGE, { activity: 'webhook.deleted', make: newWebhook }],
  ['Mutation.webhookDeliveryRetry', mutate('webhookDeliveryRetry', 'delivery: "%made"', 'delivery { id }'), '%made', MANAGE, { activity: 'webhookDelivery.retried', make: delivery }],
];
