import { expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { type Client, STREAM_TRANSPORTS, type StreamTransport } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { inDatabase } from '../harness/postgres.ts';

const { gateway, kube } = useGateway({ FAIRLEAD_ACTIVITY_DAYS: '5' });

interface Entry {
  id: string;
  cursor: string;
  type: string;
}

function follow(client: Client, variables: { after?: string; filter?: object }, transport?: StreamTransport) {
  const query =
    'subscription ($after: String, $filter: ActivityFilter) { activity(after: $after, filter: $filter) { id cursor type } }';
  return client.subscribe<Entry>(query, variables, transport);
}

/** Oldest first. */
async function history(client: Client): Promise<Entry[]> {
  const query = '{ project { activity(first: 1000) { nodes { id cursor type } } } }';
  return (await client.data<{ project: { activity: { nodes: Entry[] } } }>(query)).project.activity.nodes.reverse();
}

async function ownProject(): Promise<Client> {
  const name = uniqueName('history');
  await gateway.admin.mutate('projectCreate', { name });
  return gateway.key({ role: 'ADMIN', project: name });
}

const act = (client: Client) => client.mutate('apiKeyCreate', { name: 'key', role: 'VIEWER' });

test.for(STREAM_TRANSPORTS)(
  'over %s, a client that keeps reconnecting under concurrent writers skips nothing',
  async (transport) => {
    const client = await ownProject();
    const heard = await history(client);
    const writing = Promise.all(
      Array.from({ length: 10 }, async () => {
        for (let count = 0; count < 25; count++) await act(client);
      }),
    );
    while (heard.length < 252) {
      const stream = follow(client, { after: heard.at(-1)?.cursor }, transport);
      await stream.until(() => stream.batches.length >= Math.min(30, 252 - heard.length));
      heard.push(...stream.batches.slice(0, 30));
      stream.close();
    }
    await writing;
    expect(heard).toEqual(await history(client));
    const replay = follow(client, { after: heard[0]?.cursor }, transport);
    await replay.until(() => replay.batches.length === 251);
    expect(replay.batches).toEqual(heard.slice(1));
  },
);

test('without a cursor it starts from now, and obeys its filter and the scope of the key', async () => {
  const [ours, theirs] = [await kube.createNamespace('ours'), await kube.createNamespace('theirs')];
  const set = (namespace: string) => gateway.admin.mutate('envGroupSet', { cluster: 'lab', namespace, name: 'web' });
  await set(ours);
  const before = await gateway.metric('fairlead_subscriptions');
  const stream = follow(await gateway.key({ role: 'VIEWER', namespaces: [ours] }), {
    filter: { types: ['envGroup.deleted'] },
  });
  await expect.poll(() => gateway.metric('fairlead_subscriptions')).toBe(before + 1);
  for (const namespace of [theirs, ours]) {
    await set(namespace);
    await gateway.admin.mutate('envGroupDelete', { cluster: 'lab', namespace, name: 'web' });
  }
  await stream.until(() => stream.last);
  expect(stream.batches).toEqual((await history(gateway.admin)).slice(-1));
});

test("old entries are pruned, and a cursor into them, or of another project's, is INVALID_INPUT", async () => {
  const client = await ownProject();
  await act(client);
  const [first, second, third] = await history(client);
  expect(await follow(gateway.admin, { after: first?.cursor }).outcome()).toBe('INVALID_INPUT');
  await inDatabase(
    gateway.dataDir,
    `update activity set occurred_at = now() - interval '6 days' where id = '${second?.id}'`,
  );
  await gateway.shutDown();
  await gateway.start();
  await expect.poll(() => history(client)).toEqual([third]);
  expect(await follow(client, { after: first?.cursor }).outcome()).toBe('INVALID_INPUT');
  const whole = follow(client, { after: second?.cursor });
  await whole.until(() => whole.last);
  expect(whole.batches).toEqual([third]);
});
