import { getIntrospectionQuery } from 'graphql';
import { describe, expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { STREAM_TRANSPORTS, TRANSPORTS, type Variables } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { CHANGES, watch } from '../harness/mirror.ts';
import { inDatabase } from '../harness/postgres.ts';

const MAX_BYTES = 200_000;
const { gateway, kube } = useGateway({ FAIRLEAD_MAX_BODY_BYTES: String(MAX_BYTES) });

const VIEWER = '{ viewer { name } }';
const REGISTER = 'mutation ($input: ClusterRegisterInput!) { clusterRegister(input: $input) { warnings } }';
const LABEL =
  'mutation ($labels: StringMap) { namespaceCreate(input: {cluster: "none", name: "a", labels: $labels}) { __typename } }';
const REVOKE = 'mutation ($id: ID!) { apiKeyRevoke(input: {apiKey: $id}) { apiKey { id } } }';
const SECRET = 'hunter2hunter2';

const times = (count: number, text: (index: number) => string) =>
  Array.from({ length: count }, (_, at) => text(at)).join(' ');
const aliases = (count: number) => `{ ${times(count, (at) => `a${at}: __typename`)} }`;
const nested = (depth: number) => `${'['.repeat(depth)}${']'.repeat(depth)}`;
/** `innermost` is at depth `2 + 3 * rounds`. */
const deep = (rounds: number, innermost: string) =>
  `{ project { ${'clusters(first: 1) { nodes { project { '.repeat(rounds)} ${innermost} ${'} } } '.repeat(rounds)} } }`;
const bomb = (use: string) => `${use} ${times(40, (at) => `fragment F${at} on Query { ...F${at + 1} ...F${at + 1} }`)}`;

const OVER_LIMITS: [string, string, string, Variables?][] = [
  ['a large body', `more than ${MAX_BYTES} bytes`, VIEWER, { padding: 'x'.repeat(MAX_BYTES) }],
  ['deep fields', 'fields nested more than 20 deep', deep(6, 'clusters { totalCount }')],
  ['many aliases', 'more than 200 aliases', aliases(201)],
  ['aliases that a fragment multiplies', 'more than 200 aliases', `{ ...A ...A } fragment A on Query ${aliases(101)}`],
  ['a fragment bomb', 'more than 5000 fields', bomb('{ ...F0 }')],
  ['a fragment bomb that nothing uses', 'more than 5000 fields', bomb(VIEWER)],
  ['one field repeated', 'one field more than 100 times over', `{ ${'viewer { name } '.repeat(101)} }`],
  ['many tokens', 'more than 20000 tokens', `{ __typename ${'@a '.repeat(10_001)} }`],
  ['a deep variable', 'lists or objects nested more than 64 deep', LABEL, { labels: JSON.parse(nested(1000)) }],
  ['a deep literal', 'lists or objects nested more than 64 deep', `{ node(id: ${nested(65)}) { id } }`],
  ['a literal deeper than the stack', 'nested', `{ node(id: ${nested(9900)}) { id } }`],
];

const BAD_OPERATIONS: [string, string, Variables?][] = [
  ['Syntax Error: Expected Name, found <EOF>.', '{ viewer {'],
  ['Cannot query field "nmae" on type "Viewer". Did you mean "name"?', '{ viewer { nmae } }'],
  ['Cannot spread fragment "A" within itself.', '{ ...A } fragment A on Query { ...A }'],
  ['the document has several operations: name one in operationName', `query A ${VIEWER} query B ${VIEWER}`],
  ['Variable "$input" of required type "ClusterRegisterInput!" was not provided.', REGISTER],
  ['$input.name: String cannot represent a non string value.', REGISTER, { input: { name: 1 } }],
  ['first: it cannot be negative', '{ projects(first: -1) { totalCount } }'],
];

const KEY = 'mutation ($input: ApiKeyCreateInput!) { apiKeyCreate(input: $input) { token } }';
const register = (input: string, head = '') => `mutation ${head} { clusterRegister(input: ${input}) { warnings } }`;
const MISPLACED_SECRETS: [string, Variables?][] = [
  [REGISTER, { input: { kubeconfig: SECRET } }],
  [REGISTER, { input: { name: 'a', kubeconfig: SECRET, unknown: SECRET } }],
  [REGISTER, { input: { name: 'a', kubeconfig: { token: SECRET } } }],
  [REGISTER, { input: SECRET }],
  [REGISTER, { input: { name: 'a', kubeconfig: `users: [{user: {token: ${SECRET}}` } }],
  [KEY, { input: { name: 'a', role: SECRET } }],
  [KEY, { input: { name: 'a', role: { SECRET } } }],
  [KEY, { input: { name: 'a', role: 'ADMIN', expiresAt: SECRET } }],
  [LABEL, { labels: { a: [SECRET] } }],
  [register(`"${SECRET}"`)],
  [register(`null${SECRET}`)],
  [register(`{name: "a", kubeconfig: {token: "${SECRET}"}}`)],
  [register(`{name: "a", kubeconfig: ${SECRET}}`)],
  [register(`{name: "a" "${SECRET}"}`)],
  [register(`{name: "a" """${SECRET}"""}`)],
  [register(`{name: "a", kubeconfig: "token: "x ${SECRET}""}`)],
  [register(`{name: $name, kubeconfig: "${SECRET}"}`, '($name: String = "a")'), { name: null }],
  [`mutation { apiKeyCreate(input: {name: "a", role: ${SECRET}}) { token } }`],
  [`mutation { apiKeyCreate(input: {name: "a", role: "${SECRET}"}) { token } }`],
  [`{ projects(first: "${SECRET}") { totalCount } }`],
];

describe.each(TRANSPORTS)('over %s', (transport) => {
  const send = (query: string, variables?: Variables) => gateway.admin.request(query, variables, transport);

  test('a query and a mutation are answered', async () => {
    const name = uniqueName('project');
    expect(await send(VIEWER)).toEqual({ data: { viewer: { name: 'admin' } } });
    expect(await send(`mutation { projectCreate(input: {name: "${name}"}) { project { name } } }`)).toEqual({
      data: { projectCreate: { project: { name } } },
    });
  });

  test.each([undefined, 'wrong', 'flk_unknown'])('the token %s gets nothing, not even the schema', async (token) => {
    for (const query of ['{ __schema { types { name } } }', CHANGES, '{ not graphql']) {
      expect(await gateway.client(token).request(query, {}, transport)).toEqual({
        errors: [{ message: expect.stringContaining('token'), extensions: { code: 'UNAUTHENTICATED' } }],
      });
    }
  });

  test('a failure has its code, and costs only its own field', async () => {
    const viewer = await gateway.key({ role: 'VIEWER' });
    expect(await viewer.request('{ project { name apiKeys { totalCount } } }', {}, transport)).toMatchObject({
      data: { project: { name: 'default', apiKeys: null } },
      errors: [{ path: ['project', 'apiKeys'], extensions: { code: 'FORBIDDEN' } }],
    });
    const code = (query: string) => gateway.admin.code(query, {}, transport);
    expect(await code('mutation { clusterRemove(input: {cluster: "none"}) { deletedId } }')).toBe('NOT_FOUND');
    expect(await code('mutation { projectCreate(input: {name: "default"}) { __typename } }')).toBe('CONFLICT');
    expect(await code('{ projects(first: 10001) { totalCount } }')).toBe('LIMIT_EXCEEDED');
  });

  test.each(OVER_LIMITS)('%s is LIMIT_EXCEEDED', async (_, message, query, variables) => {
    expect(await send(query, variables)).toEqual({
      errors: [{ message: expect.stringContaining(message), extensions: { code: 'LIMIT_EXCEEDED' } }],
    });
  });

  test('operations at the limits pass, and so does introspection', async () => {
    const padding = 'x'.repeat(MAX_BYTES - 200);
    expect(await gateway.admin.code(VIEWER, { padding }, transport)).toBe('OK');
    for (const query of [deep(6, 'name'), aliases(200), getIntrospectionQuery()]) {
      expect(await gateway.admin.code(query, {}, transport)).toBe('OK');
    }
  });

  test.each(BAD_OPERATIONS)('a bad operation is INVALID_INPUT: %s', async (message, query, variables) => {
    const issues = [{ path: expect.any(Array), message: expect.any(String) }];
    expect((await send(query, variables)).errors).toMatchObject([
      { message, extensions: { code: 'INVALID_INPUT', issues } },
    ]);
  });

  test('no error and no log line quotes a value that was refused', async () => {
    for (const [query, variables] of MISPLACED_SECRETS) {
      const { errors } = await send(query, variables);
      expect.soft(errors?.[0]?.extensions?.code, query).toBe('INVALID_INPUT');
      expect.soft(JSON.stringify(errors), query).not.toContain(SECRET);
    }
    expect(gateway.logged.join()).not.toContain(SECRET);
    expect(gateway.logged.join()).not.toContain(gateway.admin.token);
  });

  test('an unforeseen failure is masked, and its request id leads to the cause in the log', async () => {
    await inDatabase(gateway.dataDir, 'alter table api_keys rename to mislaid');
    const { errors } = await send(KEY, { input: { name: SECRET, role: 'VIEWER' } });
    await inDatabase(gateway.dataDir, 'alter table mislaid rename to api_keys');
    const requestId = errors?.[0]?.extensions?.requestId;
    expect(errors).toMatchObject([
      {
        message: `something went wrong in the gateway: its log has request ${requestId}`,
        extensions: { code: 'INTERNAL', requestId: expect.stringMatching(/^[\da-f-]{36}$/) },
      },
    ]);
    expect(gateway.logged.map((line) => JSON.parse(line)).filter((line) => line.requestId === requestId)).toMatchObject(
      [
        { level: 'error', transport, err: { message: 'relation "api_keys" does not exist' } },
        { level: 'info', transport, type: 'mutation', caller: 'admin', code: 'INTERNAL' },
      ],
    );
    expect(gateway.logged.join()).not.toContain(SECRET);
  });

  test('a key that revokes itself is told that it worked, and gets nothing more', async () => {
    const key = await gateway.key({ role: 'ADMIN' });
    expect(await key.request(REVOKE, { id: key.keyId }, transport)).toEqual({
      data: { apiKeyRevoke: { apiKey: { id: key.keyId } } },
    });
    expect(await key.code(VIEWER, {}, transport)).toBe('UNAUTHENTICATED');
  });
});

describe.each(STREAM_TRANSPORTS)('a subscription over %s', (transport) => {
  test('fails with its code if it cannot start', async () => {
    const outcome = (variables: Variables) => gateway.admin.subscribe(CHANGES, variables, transport).outcome();
    expect(await outcome({ cluster: 'none' })).toBe('NOT_FOUND');
    expect(await outcome({ kinds: ['Nonsense'] })).toBe('INVALID_INPUT');
    expect(await outcome({ cluster: null })).toBe('INVALID_INPUT');
    const skipped = 'subscription { logs(cluster: "lab", namespace: "a") @skip(if: true) { cursor } }';
    expect(await gateway.admin.subscribe(skipped, {}, transport).outcome()).toBe('INVALID_INPUT');
  });

  test('gets a few errors for a thousand wrong values, which say where they are and quote none', async () => {
    const stream = gateway.admin.subscribe(CHANGES, { kinds: Array(1000).fill({ SECRET }) }, transport);
    expect(await stream.outcome()).toBe('INVALID_INPUT');
    expect(stream.errors).toHaveLength(21);
    expect(stream.errors[1]).toMatchObject({
      message: '$kinds[1]: String cannot represent a non string value.',
      extensions: { issues: [{ path: ['kinds', '1'] }] },
    });
  });

  test("ends when its key is revoked, while another key's goes on", async () => {
    const namespace = await kube.createNamespace('revoked');
    const [revoked, kept] = [await gateway.key({ role: 'VIEWER' }), await gateway.key({ role: 'VIEWER' })];
    const [ending, lasting] = [
      await watch(revoked, { namespace }, transport),
      await watch(kept, { namespace }, transport),
    ];
    await gateway.admin.data(REVOKE, { id: revoked.keyId });
    await kube.post(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: 'afterwards' } });
    await lasting.until(() => JSON.stringify(lasting.batches).includes('afterwards'));
    expect(await ending.outcome()).toBe('UNAUTHENTICATED');
    expect(ending.errors[0]?.message).toBe('the key has been revoked');
    expect(JSON.stringify(ending.batches)).not.toContain('afterwards');
  });

  test('ends when its key expires', async () => {
    const namespace = await kube.createNamespace('expired');
    await watch(gateway.admin, { namespace });
    const key = await gateway.key({ role: 'VIEWER', expiresAt: new Date(Date.now() + 3000).toISOString() });
    const stream = await watch(key, { namespace }, transport);
    expect(await stream.outcome()).toBe('UNAUTHENTICATED');
    expect(stream.errors[0]?.message).toBe('the key has expired');
    expect(await key.code(VIEWER)).toBe('UNAUTHENTICATED');
  });
});
