import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { serverAudits } from 'graphql-http';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { TestGateway } from '../harness/gateway.ts';
import { CHANGES } from '../harness/mirror.ts';
import { openSocket, summaryOf } from '../harness/sockets.ts';

const ORIGIN = 'https://app.example.com';
const METRICS_TOKEN = 'only-for-metrics';
const gateway = new TestGateway({
  FAIRLEAD_CORS_ORIGINS: `${ORIGIN}/, http://localhost:3000`,
  FAIRLEAD_METRICS_TOKEN: METRICS_TOKEN,
  FAIRLEAD_MAX_BODY_BYTES: '10000',
  FAIRLEAD_SOCKET_AUTH_SECONDS: '2',
});
beforeAll(() => gateway.start());
afterAll(() => gateway.stop());

const VIEWER = '{ viewer { name } }';
const ANSWER = { data: { viewer: { name: 'admin' } } };
const body = (query: string) => JSON.stringify({ query });
const createProject = (name: string) => `mutation { projectCreate(input: {name: "${name}"}) { __typename } }`;

function post(content: RequestInit['body'], headers: Record<string, string> = {}): Promise<Response> {
  const init = { method: 'POST', body: content, duplex: 'half' };
  return fetch(gateway.admin.url, {
    ...init,
    headers: { ...gateway.admin.headers, 'content-type': 'application/json', ...headers },
  });
}

/** Such as `400 INVALID_INPUT: the reason`. */
async function refusal(responding: Promise<Response>): Promise<string> {
  const response = await responding;
  const { errors } = JSON.parse(/\{.*\}/.exec(await response.text())?.[0] ?? '');
  return `${response.status} ${errors[0].extensions.code}: ${errors[0].message}`;
}

describe('HTTP', () => {
  test("passes all of graphql-http's audits", async () => {
    const fetchFn = (url: string, init?: RequestInit) =>
      fetch(url, { ...init, headers: { ...init?.headers, ...gateway.admin.headers } });
    const results = await Promise.all(serverAudits({ url: gateway.admin.url, fetchFn }).map(({ fn }) => fn()));
    expect(results.length).toBeGreaterThanOrEqual(60);
    expect(results.flatMap((it) => (it.status === 'ok' ? [] : `${it.name}: ${it.reason}`))).toEqual([]);
  });

  test.each(['application/json', 'text/event-stream'])(
    'answers 401 without a token to a client of %s',
    async (accept) => {
      const response = await post(body(VIEWER), { authorization: '', accept });
      expect([response.status, response.headers.get('www-authenticate')]).toEqual([401, 'Bearer']);
      expect(response.headers.get('content-type')).toContain(accept);
    },
  );

  test('says what is wrong with a request that it cannot read', async () => {
    const sendJson = 'INVALID_INPUT: send a JSON object with a `query`, as `Content-Type: application/json`';
    expect(await refusal(post('{"query": secret'))).toBe('400 INVALID_INPUT: POST body sent invalid JSON.');
    expect(await refusal(post(`[${body(VIEWER)}]`))).toBe('400 INVALID_INPUT: Batching is not supported.');
    expect(await refusal(post(body(VIEWER), { 'content-type': 'text/plain' }))).toBe(`415 ${sendJson}`);
    expect(await refusal(post(body(VIEWER), { 'content-type': 'application/x-www-form-urlencoded' }))).toBe(
      `400 ${sendJson}`,
    );
    expect(await refusal(fetch(`${gateway.admin.url}?query={a}&variables=secret`))).toBe(
      '400 INVALID_INPUT: the request is not valid JSON',
    );
    expect(await refusal(fetch(gateway.admin.url, { method: 'DELETE' }))).toMatch(/^405 INVALID_INPUT/);
  });

  test('refuses a large body with 413, whether or not its length is announced', async () => {
    const large = body(VIEWER.padEnd(20_000));
    const tooLarge = 'LIMIT_EXCEEDED: the operation has more than 10000 bytes (FAIRLEAD_MAX_BODY_BYTES)';
    expect(await refusal(post(large))).toBe(`413 ${tooLarge}`);
    expect(await refusal(post(new Blob([large]).stream()))).toBe(`413 ${tooLarge}`);
    expect(await refusal(post(large, { accept: 'text/event-stream' }))).toBe(`200 ${tooLarge}`);
  });

  test('runs no mutation that comes by GET, or whose result the client would not take', async () => {
    const byGet = fetch(`${gateway.admin.url}?query=${createProject('never')}`, { headers: gateway.admin.headers });
    expect(await refusal(byGet)).toBe('405 INVALID_INPUT: send a mutation with POST');
    expect(await refusal(post(body(createProject('never')), { accept: 'text/html' }))).toBe(
      '406 INVALID_INPUT: results are JSON: send `Accept: application/json`',
    );
    expect(await gateway.admin.data('{ project(id: "never") { id } }')).toEqual({ project: null });
  });

  test('streams a subscription to curl, and tells a JSON client what it needs', async () => {
    expect(await refusal(post(body(CHANGES), { accept: '*/*' }))).toBe('200 NOT_FOUND: there is no cluster "lab"');
    expect(await refusal(post(body(CHANGES), { accept: 'application/json' }))).toBe(
      '406 INVALID_INPUT: a subscription needs `Accept: text/event-stream`, or a WebSocket',
    );
  });

  test('answers a client that offers to upgrade to HTTP/2', async () => {
    const headers = {
      ...gateway.admin.headers,
      'content-type': 'application/json',
      connection: 'Upgrade',
      upgrade: 'h2c',
    };
    const [response] = await once(
      request(gateway.admin.url, { method: 'POST', headers }).end(body(VIEWER)),
      'response',
    );
    expect(JSON.parse(await text(response))).toEqual(ANSWER);
  });

  test("logs each operation with the caller's request id, if it is a plain one", async () => {
    const given = await post(body(`query Who ${VIEWER}`), { 'x-request-id': 'trace-1' });
    expect(given.headers.get('x-request-id')).toBe('trace-1');
    expect(gateway.logged.filter((line) => line.includes('trace-1')).map((line) => JSON.parse(line))).toMatchObject([
      { level: 'info', msg: 'operation', transport: 'http', type: 'query', name: 'Who', caller: 'admin', code: 'OK' },
    ]);
    expect((await post(body(VIEWER), { 'x-request-id': 'a "b"' })).headers.get('x-request-id')).toMatch(
      /^[\da-f-]{36}$/,
    );
  });
});

describe('CORS', () => {
  const corsOf = ({ headers }: Response) =>
    Object.fromEntries([...headers].filter(([name]) => name.startsWith('access-')));
  const preflight = (origin: string) =>
    fetch(gateway.admin.url, {
      method: 'OPTIONS',
      headers: { origin, 'access-control-request-headers': 'authorization,content-type' },
    });

  test('lets a listed origin send a token, and read results, refusals and streams', async () => {
    expect(corsOf(await preflight(ORIGIN))).toMatchObject({
      'access-control-allow-origin': ORIGIN,
      'access-control-allow-methods': 'GET, POST',
      'access-control-allow-headers': 'authorization,content-type',
    });
    const variants: Record<string, string>[] = [{}, { authorization: '' }, { accept: 'text/event-stream' }];
    for (const headers of variants) {
      const response = await post(body(VIEWER), { origin: ORIGIN, ...headers });
      expect([corsOf(response)['access-control-allow-origin'], response.headers.get('vary')]).toEqual([
        ORIGIN,
        'origin',
      ]);
    }
  });

  test.each([`${ORIGIN}.example.org`, 'http://app.example.com', 'null'])('grants %s nothing', async (origin) => {
    expect(corsOf(await preflight(origin))).toEqual({});
    expect(corsOf(await post(body(VIEWER), { origin }))).toEqual({});
  });
});

describe('a WebSocket', () => {
  test('takes the token wherever the common clients put it', async () => {
    const { token } = gateway.admin;
    const forms = [
      { Authorization: `Bearer ${token}` },
      { authorization: `bearer ${token}` },
      { authorization: token },
      { headers: { Authorization: `Bearer ${token}` } },
      { token },
      { authToken: token },
      { accessToken: `Bearer ${token}` },
      { access_token: token },
      { authorization: '', token },
    ];
    const sockets = await Promise.all([
      ...forms.map((params) => openSocket(gateway.admin.url, params)),
      openSocket(gateway.admin.url, undefined, gateway.admin.headers),
    ]);
    for (const socket of sockets) expect((await socket.start(VIEWER))()[0]?.payload).toEqual(ANSWER);
  });

  test('stays open through bad operations, each of which fails alone', async () => {
    const socket = await openSocket(gateway.admin.url, gateway.admin.headers);
    const queries = ['{ viewer {', '', '{ nothing }', CHANGES, VIEWER.padEnd(11_000), VIEWER];
    const outcomes = await Promise.all(queries.map((query) => socket.start(query)));
    await expect
      .poll(() => outcomes.map((messages) => summaryOf(messages()).join()))
      .toEqual([...Array(3).fill('error INVALID_INPUT'), 'error NOT_FOUND', 'error LIMIT_EXCEEDED', 'next,complete']);
    expect((await socket.start(VIEWER))()[0]?.payload).toEqual(ANSWER);
  });

  test('with a bad token is acknowledged, fails its operation, and closes with 4403', async () => {
    const socket = await openSocket(gateway.admin.url, { token: 'wrong' });
    expect(summaryOf((await socket.start(VIEWER))())).toEqual(['error UNAUTHENTICATED']);
    expect(await socket.closed).toBe(4403);
  });

  test('that does not sign in is not kept', async () => {
    const mute = once(new WebSocket(gateway.admin.url.replace('http', 'ws'), 'graphql-transport-ws'), 'close');
    const tokenless = await openSocket(gateway.admin.url, { headers: 'nonsense' });
    expect([(await mute)[0], await tokenless.closed]).toEqual([4408, 4403]);
  });

  test('closes with 4403 when its key is revoked, though it is idle', async () => {
    const key = await gateway.key({ role: 'VIEWER' });
    const socket = await openSocket(key.url, key.headers);
    await gateway.admin.data(`mutation { apiKeyRevoke(input: {apiKey: "${key.keyId}"}) { __typename } }`);
    expect(await socket.closed).toBe(4403);
  });

  test.each([
    [4400, 'not JSON'],
    [4400, '{"type":"connection_ack"}'],
    [4429, '{"type":"connection_init"}'],
    [1009, 'x'.repeat(20_001)],
  ])('closes with %i when the protocol itself is broken', async (code, message) => {
    const socket = await openSocket(gateway.admin.url, gateway.admin.headers);
    socket.ws.send(message);
    expect(await socket.closed).toBe(code);
  });

  test('to another path gets 404', async () => {
    const [error] = await once(new WebSocket(`${gateway.url.replace('http', 'ws')}/other`), 'error');
    expect(error.message).toBe('Unexpected server response: 404');
  });
});

describe('the other routes', () => {
  const status = async (path: string, token?: string) =>
    (await fetch(gateway.url + path, { headers: gateway.client(token).headers })).status;

  test('health and readiness need no token', async () => {
    expect([await status('/healthz'), await status('/readyz?verbose'), await status('/other')]).toEqual([
      200, 200, 404,
    ]);
  });

  test('/metrics takes the admin token or the metrics token, which opens nothing else', async () => {
    const tokens = [
      gateway.admin.token,
      METRICS_TOKEN,
      (await gateway.key({ role: 'ADMIN' })).token,
      'wrong',
      undefined,
    ];
    expect(await Promise.all(tokens.map((token) => status('/metrics', token)))).toEqual([200, 200, 403, 401, 401]);
    expect(await gateway.client(METRICS_TOKEN).code(VIEWER)).toBe('UNAUTHENTICATED');
  });

  test('/metrics counts operations, and times those that ran', async () => {
    const before = await gateway.metric('fairlead_operations_total');
    await gateway.admin.request(VIEWER, {}, 'sse');
    await gateway.admin.request('{ nothing }', {}, 'sse');
    expect(await gateway.metric('fairlead_operations_total')).toBe(before + 2);
    const metrics = await (await fetch(`${gateway.url}/metrics`, { headers: gateway.admin.headers })).text();
    expect(metrics).toContain('fairlead_operations_total{transport="sse",code="INVALID_INPUT"} 1\n');
    expect(metrics).toMatch(/^fairlead_operation_seconds_count\{type="query"\} [1-9]/m);
  });
});
