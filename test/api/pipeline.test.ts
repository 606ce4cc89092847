import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { get } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { getIntrospectionQuery } from 'graphql';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { WebSocket } from 'ws';
import { startProxy } from '../../lab/proxy.ts';
import { Compiler } from '../../src/server/execution/compiler.ts';
import { type Client, STREAM_TRANSPORTS, TRANSPORTS } from '../harness/client.ts';
import { configMaps } from '../harness/config-maps.ts';
import { useGateway } from '../harness/fixture.ts';
import { TestGateway } from '../harness/gateway.ts';
import { startReceiver } from '../harness/receiver.ts';
import { openSocket, summaryOf } from '../harness/sockets.ts';

const { gateway, kube } = useGateway();

describe('automatic persisted queries', () => {
  const extensionsFor = (text: string) => ({
    persistedQuery: { version: 1, sha256Hash: createHash('sha256').update(text).digest('hex') },
  });
  const NOT_FOUND = {
    errors: [{ message: 'PersistedQueryNotFound', extensions: { code: 'PERSISTED_QUERY_NOT_FOUND' } }],
  };

  async function byHash({ url, headers }: Client, text: string) {
    const response = await fetch(`${url}?extensions=${JSON.stringify(extensionsFor(text))}`, { headers });
    return [response.status, await response.json()];
  }

  test.each(STREAM_TRANSPORTS)(
    'a document that came over %s is known by its hash, in its own project',
    async (transport) => {
      const query = `{ ${transport}: viewer { role } }`;
      const [key, answer] = [await gateway.key({ role: 'VIEWER' }), { data: { [transport]: { role: 'VIEWER' } } }];
      const send = (text: string) =>
        new Promise((next) =>
          key.open({ query: text, extensions: extensionsFor(query) }, transport, {
            next,
            end: (errors) => next({ errors }),
          }),
        );
      expect([await byHash(key, query), await send('')]).toEqual([[200, NOT_FOUND], NOT_FOUND]);
      expect(await send('{ __typename }')).toMatchObject({ errors: [{ extensions: { code: 'INVALID_INPUT' } }] });
      expect([await send(query), await send(''), await byHash(key, query)]).toEqual([answer, answer, [200, answer]]);

      await gateway.admin.mutate('projectCreate', { name: transport });
      expect(await byHash(await gateway.key({ role: 'VIEWER', project: transport }), query)).toEqual([200, NOT_FOUND]);
      expect((await byHash(gateway.client('wrong'), query))[0]).toBe(401);
    },
  );
});

describe('compression', () => {
  const query = getIntrospectionQuery();

  test('a large result over HTTP is gzipped for a client that takes it, and a small one is not', async () => {
    async function ask(text: string, encoding: string) {
      const headers = { ...gateway.admin.headers, 'accept-encoding': encoding };
      const [response] = await once(
        get(`${gateway.admin.url}?query=${encodeURIComponent(text)}`, { headers }),
        'response',
      );
      return { encoding: response.headers['content-encoding'], body: await buffer(response) };
    }
    const [plain, packed, small] = [
      await ask(query, 'identity'),
      await ask(query, 'gzip'),
      await ask('{ __typename }', 'gzip'),
    ];
    expect([plain.encoding, packed.encoding, small.encoding]).toEqual([undefined, 'gzip', undefined]);
    expect(gunzipSync(packed.body).equals(plain.body)).toBe(true);
    expect(packed.body.length).toBeLessThan(plain.body.length / 5);
  });

  test.for([
    { perMessageDeflate: true, isSmall: true },
    { perMessageDeflate: false, isSmall: false },
    { perMessageDeflate: { serverMaxWindowBits: 9 }, isSmall: false },
  ])('large WebSocket messages arrive whole with $perMessageDeflate', async ({ perMessageDeflate, isSmall }) => {
    const proxy = await startProxy(Number(new URL(gateway.url).port));
    onTestFinished(proxy.stop);
    const ws = new WebSocket(`ws://127.0.0.1:${proxy.port}/graphql`, 'graphql-transport-ws', { perMessageDeflate });
    const payloads = new Map<string, unknown>();
    ws.on('message', (data) => {
      const { type, id, payload } = JSON.parse(String(data));
      if (type === 'next') payloads.set(id, payload);
    });
    await once(ws, 'open');
    ws.send(JSON.stringify({ type: 'connection_init', payload: gateway.admin.headers }));
    await once(ws, 'message');
    const ids = ['1', 'é"'.repeat(20_000)];
    for (const id of ids)
      ws.send(JSON.stringify({ id, type: 'subscribe', payload: { query: query.replace('{', '@live {') } }));
    await expect.poll(() => payloads.size).toBe(2);
    const expected = await gateway.admin.request(query);
    expect(ids.map((id) => payloads.get(id))).toEqual([expected, expected]);
    expect(proxy.bytes < JSON.stringify(expected).length).toBe(isSmall);
  });
});

test('an id that is completed and used again at once belongs to the later operation', async () => {
  const socket = await openSocket(gateway.admin.url, gateway.admin.headers);
  const payload = { query: 'query @live { first: __typename }' };
  for (const message of [{ type: 'subscribe', payload }, { type: 'complete' }])
    socket.ws.send(JSON.stringify({ id: '1', ...message }));
  const messages = await socket.start('query @live { second: __typename }');
  await expect.poll(() => messages().at(-1)?.payload).toEqual({ data: { second: 'Query' } });
  await expect.poll(() => gateway.metric('fairlead_subscriptions')).toBe(1);
  expect(summaryOf(messages())).not.toContain('complete');
});

describe('a document that repeats', () => {
  /** Whether it has been compiled by its last run. Every run must give the first one's result. */
  async function repeat(query: string, variables = {}) {
    const compiled = vi.spyOn(Compiler.prototype, 'compiled');
    onTestFinished(() => compiled.mockRestore());
    const first = await gateway.admin.request(query, variables);
    for (let run = 0; run < 22; run++)
      expect(JSON.stringify(await gateway.admin.request(query, variables))).toBe(JSON.stringify(first));
    return { ...first, isCompiled: compiled.mock.results.at(-1)?.value !== undefined };
  }

  test('is compiled, and its text stays text', async () => {
    const maps = await configMaps(kube, 'a');
    const texts = ['"', "'", '`', '\\', '*/', '\u2028', '\n'].map(
      (end) => `${end}+(globalThis.ran=1)+${end}$\{globalThis.ran=1}`,
    );
    const fields = texts.map((text, at) => `p${at}: json(path: ${JSON.stringify(`/${text}`)})`).join(' ');
    const query = `query ($text: String = ${JSON.stringify(`/${texts.join()}`)}, $shown: Boolean!) { cluster(id: "lab") {
      resource(kind: "cm", namespace: "${maps.namespace}", name: "a") {
        ${fields} json(path: $text) name @include(if: $shown) ... @skip(if: $shown) { name kind } } } }`;
    expect(await repeat(query, { shown: true })).toMatchObject({
      data: { cluster: { resource: { name: 'a', p0: null } } },
      isCompiled: true,
    });
    expect(await repeat(query, { shown: false })).toMatchObject({
      data: { cluster: { resource: { kind: 'ConfigMap' } } },
    });
    expect(Reflect.get(globalThis, 'ran')).toBeUndefined();
  });

  test('gives the errors that it gave before it was compiled', async () => {
    const query = 'query ($first: Int) { projects(first: $first) { totalCount } }';
    const refusals = () => Promise.all([-1, '1', 1.5].map((first) => gateway.admin.request(query, { first })));
    const before = await refusals();
    expect(await repeat(query, { first: 1 })).toMatchObject({ isCompiled: true });
    expect(await refusals()).toEqual(before);
    expect(before.map(({ errors }) => errors?.[0]?.extensions?.code)).toEqual(Array(3).fill('INVALID_INPUT'));
  });

  test('is not compiled if a name in it is special to JavaScript', async () => {
    const { data, isCompiled } = await repeat('{ __proto__: viewer { constructor: name } }');
    expect([JSON.stringify(data), isCompiled]).toEqual(['{"__proto__":{"constructor":"admin"}}', false]);
  });
});

test('with the OTEL_ settings each operation is a span in its trace, without its text or variables', async () => {
  const collector = await startReceiver();
  const settings = {
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_SERVICE_NAME: 'portal',
  };
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value);
  const traced = await new TestGateway(settings).start();
  const [traceId, query] = [
    '4bf92f3577b34da6a3ce929d0e0e4736',
    'query Find($id: ID!) { a: node(id: $id) { id } b: node(id: "hunter2") { id } }',
  ];
  try {
    for (const transport of TRANSPORTS) await traced.admin.data(query, { id: 'hunter2' }, transport);
    await fetch(`${traced.admin.url}?query={hunter2}`, {
      headers: { ...traced.admin.headers, traceparent: `00-${traceId}-00f067aa0ba902b7-01` },
    });
  } finally {
    await traced.stop();
  }
  const bodies = collector.received.map(({ body }) => body);
  const spans = bodies.flatMap((body) => JSON.parse(body).resourceSpans[0].scopeSpans[0].spans);
  expect(spans).toMatchObject([
    ...Array(3).fill({ name: 'query Find', status: { code: 0 } }),
    { traceId, status: { code: 2 } },
  ]);
  expect(bodies.join()).toMatch(/"portal".*INVALID_INPUT/);
  expect(bodies.join()).not.toContain('hunter2');
});
