import { Webhook } from 'standardwebhooks';
import { expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import type { Client } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { inDatabase } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { startReceiver } from '../harness/receiver.ts';

const { gateway } = useGateway();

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
    { types: ['run.*'] },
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
