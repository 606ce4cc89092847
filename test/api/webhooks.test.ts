import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { chatTexts } from '../harness/alerts.ts';
import type { Client } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { TestGateway } from '../harness/gateway.ts';
import { Live } from '../harness/live.ts';
import { inDatabase } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { startReceiver } from '../harness/receiver.ts';

const { gateway } = useGateway({}, { chatWindowMs: 200 });

async function ownProject(): Promise<Client> {
  const name = uniqueName('hooks');
  await gateway.admin.mutate('projectCreate', { name });
  return gateway.key({ role: 'ADMIN', project: name });
}

async function hook(client: Client, url: string, types: string[] | null = ['apiKey.created']) {
  type Created = { secret: string; webhook: { id: string }; warnings: string[] };
  const { webhook, ...rest } = await client.mutate<Created>(
    'webhookCreate',
    { url, types },
    'secret warnings webhook { id }',
  );
  const deliveries = async () => {
    const fields = 'deliveries { nodes { id status attempts error activity { id } } }';
    type Data = { node: { deliveries: { nodes: { id: string; status: string }[] } } };
    return (await client.data<Data>(`{ node(id: "${webhook.id}") { ... on Webhook { ${fields} } } }`)).node.deliveries
      .nodes;
  };
  return { ...webhook, ...rest, deliveries };
}

const act = (client: Client, name = 'key') => client.mutate('apiKeyCreate', { name, role: 'VIEWER' });
const namesIn = (received: { body: string }[]) => received.map(({ body }) => JSON.parse(body).data.name);

test("a webhook gets its project's entries of its types, in order, as Standard Webhooks' library verifies them", async () => {
  const [client, stranger, receiver] = [await ownProject(), await ownProject(), await startReceiver()];
  const { secret, warnings } = await hook(client, receiver.url, ['apiKey.created', 'apiKey.craeted']);
  expect(warnings).toEqual(['No entry has the type "apiKey.craeted" in this version.']);
  await act(stranger, 'theirs');
  await client.failure('apiKeyRevoke', { apiKey: 'none' });
  for (const name of ['a', 'b', 'c']) await act(client, name);
  await expect.poll(() => namesIn(receiver.received)).toEqual(['a', 'b', 'c']);

  type Data = { project: { activity: { nodes: { id: string; occurredAt: string }[] } } };
  const fields = 'id type cursor occurredAt outcome namespace data actor { id name }';
  const [entry] = (await client.data<Data>(`{ project { activity(first: 1) { nodes { ${fields} } } } }`)).project
    .activity.nodes;
  const { body = '', headers = {} } = receiver.received.at(-1) ?? {};
  const signed = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, String(value)]));
  expect(new Webhook(secret).verify(body, signed)).toMatchObject({ ...entry, timestamp: entry?.occurredAt });
  expect(signed['webhook-id']).toBe(entry?.id);
  expect(() => new Webhook(secret).verify(body.replace('"c"', '"d"'), signed)).toThrow();
});

test('a receiver that hangs delays no other, and one that fails is tried again with the same id', async () => {
  const client = await ownProject();
  let refusals = 1;
  const [dead, shaky] = [
    await startReceiver(() => undefined),
    await startReceiver((it) => it.writeHead(refusals-- > 0 ? 500 : 204).end()),
  ];
  await hook(client, dead.url);
  const { deliveries } = await hook(client, shaky.url);
  // More than there are workers.
  for (let count = 0; count < 60; count++) await act(client);
  await expect.poll(async () => (await deliveries()).filter(({ status }) => status === 'DELIVERED').length).toBe(60);
  const ids = shaky.received.map(({ headers }) => headers['webhook-id']);
  expect([ids.length, new Set(ids).size]).toEqual([61, 60]);
  expect(dead.received.length).toBeLessThan(10);
});

test('a delivery whose attempts are used up is FAILED with the reason, and can be retried', async () => {
  const client = await ownProject();
  let status = 302;
  const elsewhere = await startReceiver();
  const receiver = await startReceiver((response) =>
    response.writeHead(status, { location: elsewhere.url }).end('private words'),
  );
  const { id, deliveries } = await hook(client, receiver.url);
  await act(client);
  await expect.poll(deliveries).toMatchObject([{ status: 'PENDING', error: 'HTTP 302: redirects are not followed' }]);
  const aged = `update deliveries set attempts = 11 where webhook_id = '${id}' and status = 'PENDING'`;
  await expect
    .poll(() => inDatabase(gateway.dataDir, aged).then(deliveries))
    .toMatchObject([{ status: 'FAILED', attempts: 12 }]);
  expect(elsewhere.received).toEqual([]);

  status = 200;
  await client.mutate('webhookDeliveryRetry', { delivery: (await deliveries())[0]?.id });
  await expect.poll(deliveries).toMatchObject([{ status: 'DELIVERED', attempts: 1, error: null }]);
  expect(await gateway.metric('fairlead_webhook_attempts_total')).toBeGreaterThan(2);
});

test('what was under way at a kill -9 is delivered by the next gateway', async () => {
  let isUp = false;
  const receiver = await startReceiver((response) => isUp && response.end());
  const own = await new GatewayProcess({}, { webhookTimeoutMs: 3000 }).start();
  await hook(own.admin, receiver.url);
  for (const name of ['a', 'b']) await act(own.admin, name);
  await expect.poll(() => receiver.received.length).toBe(1);
  await own.end('SIGKILL');
  isUp = true;
  await own.start();
  await expect.poll(() => namesIn(receiver.received)).toEqual(['a', 'a', 'b']);
});

test('a bad address or list of types is refused, and a deleted webhook gets nothing more', async () => {
  const [client, receiver] = [await ownProject(), await startReceiver()];
  const bad = [
    { url: 'ftp://127.0.0.1' },
    { url: 'hooks' },
    { url: 'http://a:b@127.0.0.1' },
    { types: [] },
    { types: ['*.failed'] },
    { types: ['*', 'run.failed'] },
    { namespaces: [] },
    { namespaces: ['No Such'] },
  ];
  for (const input of bad)
    expect(await client.failure('webhookCreate', { url: receiver.url, ...input })).toMatch(/^INVALID_INPUT/);
  await client.mutate('webhookDelete', { webhook: (await hook(client, `${receiver.url}/gone`)).id });
  await hook(client, receiver.url, null);
  await act(client);
  await expect
    .poll(() => receiver.received.map(({ body }) => JSON.parse(body).type))
    .toEqual(['webhook.created', 'apiKey.created']);
});

const typesIn = (received: { body: string }[]) => received.map(({ body }) => JSON.parse(body).type);

async function create(client: Client, input: object) {
  const { webhook, ...rest } = await client.mutate<{ secret: string; warnings: string[]; webhook: { id: string } }>(
    'webhookCreate',
    input,
    'secret warnings webhook { id }',
  );
  return { ...webhook, ...rest };
}

test("a pattern takes in a noun's types, and one for no known noun is warned of", async () => {
  const [client, receiver] = [await ownProject(), await startReceiver()];
  const { warnings } = await create(client, { url: receiver.url, types: ['apiKey.*', 'api.*'] });
  expect(warnings).toEqual(['No entry has the type "api.*" in this version.']);
  await client.failure('clusterRemove', { cluster: 'none' });
  await act(client);
  await client.failure('apiKeyRevoke', { apiKey: 'none' });
  await expect.poll(() => typesIn(receiver.received)).toEqual(['apiKey.created', 'apiKey.revoked']);
});

test('a webhook for some namespaces gets what a key for them reads', async () => {
  const receiver = await startReceiver();
  const { id } = await create(gateway.admin, { url: receiver.url, namespaces: ['shop', 'pr-*'] });
  const stranger = await gateway.key({ role: 'DEVELOPER', namespaces: ['other'] });
  const stop = (client: Client, namespace: string, name: string) =>
    client.failure('jobStop', { cluster: 'lab', namespace, name });
  await stop(stranger, 'shop', 'attempt');
  for (const namespace of ['other', 'pr-1', 'shop']) await stop(gateway.admin, namespace, namespace);
  await expect.poll(() => namesIn(receiver.received)).toEqual(['pr-1', 'shop']);
  await gateway.admin.mutate('webhookDelete', { webhook: id });
});

test('an update changes only what it gives, keeps the secret, and sends a new address just what is still wanted', async () => {
  const client = await ownProject();
  const [dead, alive] = [await startReceiver((it) => it.writeHead(500).end()), await startReceiver()];
  const { id: webhook, secret } = await create(client, { url: dead.url, types: ['apiKey.*'] });
  const fields = 'url types namespaces format';
  const live = await Live.open(client, `node(id: "${webhook}") { ... on Webhook { ${fields} } }`);
  const update = async (input: object) =>
    (await client.mutate<{ webhook: object }>('webhookUpdate', { webhook, ...input }, `webhook { ${fields} }`)).webhook;
  await client.failure('apiKeyRevoke', { apiKey: 'none' });
  await act(client);
  const failed = `select from deliveries where webhook_id = '${webhook}' and attempts > 0`;
  await expect.poll(() => inDatabase(gateway.dataDir, failed)).toHaveLength(2);
  await inDatabase(
    gateway.dataDir,
    `update deliveries set next_attempt_at = '2100-01-01' where webhook_id = '${webhook}'`,
  );

  expect(await client.failure('webhookUpdate', { webhook, url: alive.url, types: [] })).toMatch(
    /^INVALID_INPUT: types/,
  );
  expect(await update({})).toEqual({ url: dead.url, types: ['apiKey.*'], namespaces: null, format: 'STANDARD' });
  await update({ url: alive.url, types: ['apiKey.created'] });
  await expect.poll(() => typesIn(alive.received)).toEqual(['apiKey.created']);
  expect(verify(secret, alive.received[0])).toMatchObject({ type: 'apiKey.created' });

  const changed = { url: alive.url, types: null, namespaces: ['shop'], format: 'SLACK' };
  expect(await update({ types: ['*'], namespaces: ['shop'], format: 'SLACK' })).toEqual(changed);
  await expect.poll(() => live.last.data).toEqual({ node: changed });
  await update({ namespaces: ['*'] });
  await expect.poll(() => live.last.data).toEqual({ node: { ...changed, namespaces: null } });

  await update({ url: `${alive.url}/token-in-path` });
  const history = JSON.stringify(await client.data('{ projects { nodes { activity { nodes { type data } } } } }'));
  expect([history.includes('webhook.updated'), history.includes('token-in-path')]).toEqual([true, false]);
});

test("a key's address for a webhook that the admin token made is checked as a key's", async () => {
  const own = await new TestGateway({ FAIRLEAD_EGRESS_ALLOW: '' }).start();
  onTestFinished(() => own.stop());
  const [receiver, key] = [await startReceiver(), await own.key({ role: 'ADMIN' })];
  const { id: webhook } = await create(own.admin, { url: receiver.url, types: ['job.stopped'] });
  expect(await key.failure('webhookUpdate', { webhook, url: `${receiver.url}/other` })).toContain(
    'FAIRLEAD_EGRESS_ALLOW',
  );
  await key.mutate('webhookTest', { webhook });
  await expect.poll(() => typesIn(receiver.received)).toEqual(['webhook.tested']);
});

test('a test goes to its own webhook whatever that wants, signed and in its format, and says how it went', async () => {
  const [client, receiver, other] = [await ownProject(), await startReceiver(), await startReceiver()];
  await create(client, { url: other.url, types: ['apiKey.created'] });
  const { id: webhook, secret } = await create(client, {
    url: receiver.url,
    format: 'SLACK',
    types: ['alert.*'],
    namespaces: ['shop'],
  });
  const { delivery } = await client.mutate<{ delivery: { id: string } }>('webhookTest', { webhook }, 'delivery { id }');
  await expect
    .poll(() => client.data(`{ node(id: "${delivery.id}") { ... on WebhookDelivery { status } } }`))
    .toEqual({ node: { status: 'DELIVERED' } });
  const text = expect.stringMatching(/^A test from Fairlead, sent by key-\w+\.$/);
  expect(verify(secret, receiver.received[0])).toMatchObject({
    text,
    blocks: [{ type: 'section', text: { type: 'plain_text', text } }],
  });
  await act(client);
  await expect.poll(() => typesIn(other.received)).toEqual(['apiKey.created']);
});

test('what a chat has refused comes again with the next message, ahead of what is newer', async () => {
  let status = 500;
  const [client, receiver] = [await ownProject(), await startReceiver((it) => it.writeHead(status).end())];
  const { id } = await create(client, { url: receiver.url, format: 'SLACK', types: ['apiKey.created'] });
  await act(client, 'older');
  const putOff = `update deliveries set next_attempt_at = '2100-01-01' from webhooks
    where webhook_id = '${id}' and webhooks.id = webhook_id and busy_until is null and attempts > 0 returning 1`;
  await expect.poll(() => inDatabase(gateway.dataDir, putOff)).toHaveLength(1);
  status = 200;
  await act(client, 'newer');
  await expect
    .poll(() =>
      chatTexts(receiver.received)
        .at(-1)
        ?.match(/older|newer/g),
    )
    .toEqual(['older', 'newer']);
});

function verify(secret: string, { body, headers }: { body: string; headers: object } = { body: '', headers: {} }) {
  return new Webhook(secret).verify(body, Object.fromEntries(Object.entries(headers)));
}
