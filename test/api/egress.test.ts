import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { useGateway } from '../harness/fixture.ts';
import { configOf, yamlOf } from '../harness/kubeconfigs.ts';
import { startReceiver } from '../harness/receiver.ts';

// Every address here is one of this test's own servers. 127.0.0.2 plays a host that keys may reach.
const { gateway, cluster } = useGateway({ FAIRLEAD_EGRESS_ALLOW: '127.0.0.2/32' });
const REFUSAL = /is a loopback or private address.*FAIRLEAD_EGRESS_ALLOW/;
const kubeconfigAt = (entry: object) => yamlOf(configOf({ target: { cluster: entry } }));

test("a key's private address is refused at once, and the admin token's is not", async () => {
  const [key, { port, url }] = [await gateway.key({ role: 'ADMIN' }), await startReceiver()];
  const inputs: [string, object][] = [
    ['clusterRegister', { name: uniqueName('c'), kubeconfig: kubeconfigFor(cluster) }],
    [
      'clusterRegister',
      { name: uniqueName('c'), kubeconfig: kubeconfigAt({ server: 'https://cluster.invalid', 'proxy-url': url }) },
    ],
    ['clusterUpdate', { cluster: 'lab', kubeconfig: kubeconfigFor(cluster) }],
    ['registryConnect', { name: uniqueName('r'), url: `127.0.0.1:${port}` }],
    ['webhookCreate', { url: `http://2130706433:${port}`, types: ['run.failed'] }],
  ];
  for (const [mutation, input] of inputs) {
    expect(await key.failure(mutation, input), mutation).toMatch(REFUSAL);
    expect(await gateway.admin.failure(mutation, input), mutation).toBe('OK');
  }
  await key.mutate('clusterUpdate', { cluster: 'lab', name: 'lab' });
  expect(await key.code('{ cluster(id: "lab") { version } }')).toBe('OK');
});

test('a name is judged by what it resolves to when the connection is made', async () => {
  const [key, { port, received }] = [await gateway.key({ role: 'ADMIN' }), await startReceiver()];
  const host = `localhost:${port}`;
  const proxied = (scheme: string) => ({ server: 'https://cluster.invalid', 'proxy-url': `${scheme}://${host}` });
  for (const entry of [{ server: `http://${host}` }, proxied('http'), proxied('socks5')]) {
    const name = uniqueName('c');
    await key.mutate('clusterRegister', { name, kubeconfig: kubeconfigAt(entry) });
    const { errors } = await key.request(`{ cluster(id: "${name}") { version } }`);
    expect(errors?.[0]?.message, JSON.stringify(entry)).toMatch(REFUSAL);
  }
  expect(await key.failure('registryConnect', { name: 'r', url: `http://${host}`, verify: true })).toMatch(REFUSAL);
  const { webhook } = await key.mutate<{ webhook: { id: string } }>(
    'webhookCreate',
    { url: `http://${host}` },
    'webhook { id }',
  );
  const deliveries = `{ node(id: "${webhook.id}") { ... on Webhook { deliveries { nodes { error } } } } }`;
  await expect.poll(async () => JSON.stringify(await key.data(deliveries))).toMatch(REFUSAL);
  expect(received).toEqual([]);
});

test.for(['realm', 'redirect'])("a registry's %s is checked as the registry itself is", async (way) => {
  const [key, inner] = [await gateway.key({ role: 'ADMIN' }), await startReceiver()];
  const outer = createServer((_, response) => {
    const challenge = { 'www-authenticate': `Bearer realm="${inner.url}"` };
    response.writeHead(way === 'realm' ? 401 : 307, way === 'realm' ? challenge : { location: inner.url }).end();
  });
  await once(outer.listen(inner.port, '127.0.0.2'), 'listening');
  onTestFinished(() => outer.close().closeAllConnections());
  const input = {
    name: 'r',
    url: `http://127.0.0.2:${inner.port}`,
    username: 'robot',
    password: 'secret',
    verify: true,
  };
  expect(await key.failure('registryConnect', input)).toMatch(/^FORBIDDEN: 127.0.0.1 is a loopback/);
  expect(inner.received).toEqual([]);
});
