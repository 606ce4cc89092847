import { parse, validate } from 'graphql';
import { describe, expect, onTestFinished, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { schema } from '../../src/api/schema.ts';
import { mutationOf } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { StandInIssuer } from '../harness/issuer.ts';
import { ownedBy, useLoggingPods } from '../harness/logging-pods.ts';
import { connectMcp } from '../harness/mcp.ts';
import { numbered } from '../harness/tail.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube, cluster } = useGateway({ FAIRLEAD_CORS_ORIGINS: 'https://app.example.com' });
const { gateway: strict } = useGateway({
  FAIRLEAD_MAX_RATE: '1',
  FAIRLEAD_MAX_BODY_BYTES: '20000',
  FAIRLEAD_MAX_DEPTH: '4',
});
const loggingPods = useLoggingPods(kube);

const READING_TOOLS = ['diagnose_namespace', 'search_schema', 'query'];
const errorIn = ({ text, isError }: { text: string; isError: boolean }) => {
  const [error] = isError ? JSON.parse(text).errors : [];
  return error ? `${error.extensions.code}: ${error.message}` : 'OK';
};

function post({ url, headers }: { url: string; headers: object }, body: object | string, more = {}) {
  const accept = 'application/json, text/event-stream';
  return fetch(new URL('/mcp', url), {
    method: 'POST',
    headers: { ...headers, accept, 'content-type': 'application/json', ...more },
    body: typeof body === 'string' ? body : JSON.stringify({ jsonrpc: '2.0', id: 1, ...body }),
  });
}
const PING = { method: 'ping' };

describe('the endpoint', () => {
  test('takes the same tokens, and no longer one that has been revoked', async () => {
    await expect(connectMcp(gateway.client(undefined))).rejects.toMatchObject({ code: 401 });
    expect((await post(gateway.client('wrong-token'), PING)).headers.get('www-authenticate')).toBe('Bearer');
    const key = await gateway.key({ role: 'VIEWER' });
    const mcp = await connectMcp(key);
    expect(await mcp.call('query', { query: '{ viewer { id } }' })).toMatchObject({
      text: `{"data":{"viewer":{"id":"${key.keyId}"}}}`,
      isError: false,
    });
    expect(gateway.logged.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ transport: 'mcp', type: 'query', caller: key.keyId, code: 'OK' }),
    );
    await gateway.admin.mutate('apiKeyRevoke', { apiKey: key.keyId });
    await expect(mcp.toolNames()).rejects.toMatchObject({ code: 401 });
  });

  test('keeps no session, so a call needs nothing before it', async () => {
    const response = await post(gateway.admin, {
      method: 'tools/call',
      params: { name: 'query', arguments: { query: '{ viewer { name } }' } },
    });
    expect(response.headers.get('mcp-session-id')).toBeNull();
    expect(await response.json()).toMatchObject({
      result: { content: [{ text: '{"data":{"viewer":{"name":"admin"}}}' }] },
    });
  });

  test('refuses other methods, other origins, bad JSON and a large body', async () => {
    const responses = [
      await fetch(`${gateway.url}/mcp`, { headers: gateway.admin.headers }),
      await post(gateway.admin, PING, { origin: 'https://other.example.com' }),
      await post(gateway.admin, PING, { origin: 'https://app.example.com' }),
      await post(gateway.admin, '{hunter2'),
      await post(strict.admin, { ...PING, params: { padding: 'x'.repeat(20_000) } }),
    ];
    expect(responses.map(({ status }) => status)).toEqual([405, 403, 200, 400, 413]);
    expect(await responses[3]?.json()).toMatchObject({
      error: { message: 'INVALID_INPUT: the request is not valid JSON' },
    });
  });

  test("has an operation's limits, and shares a key's rate with the other transports", async () => {
    const key = await strict.key({ role: 'VIEWER' });
    const mcp = await connectMcp(key);
    const deep = '{ clusters { nodes { project { clusters { totalCount } } } } }';
    expect(errorIn(await mcp.call('query', { query: deep }))).toMatch(/^LIMIT_EXCEEDED: .*FAIRLEAD_MAX_DEPTH/);
    const tooFast = /^LIMIT_EXCEEDED: .*FAIRLEAD_MAX_RATE/;
    await expect.poll(async () => errorIn(await mcp.call('search_schema', { search: 'Role' }))).toMatch(tooFast);
    await expect.poll(async () => errorIn(await mcp.call('query', { query: '{ __typename }' }))).toMatch(tooFast);
    await expect.poll(async () => (await post(key, PING)).headers.get('retry-after')).toBe('1');
    expect(await Promise.all([1, 2, 3, 4, 5].map(() => key.code('{ __typename }')))).toContain('LIMIT_EXCEEDED');
  });

  test.for([
    ['an unknown tool', { name: 'nonsense', arguments: {} }],
    ['a tool that is not offered', { name: 'mutate', arguments: { query: '{ __typename }' } }],
    ['bad arguments', { name: 'query', arguments: { query: 1 } }],
  ] as const)('counts a call with %s against the rate', async ([, params]) => {
    const key = await strict.key({ role: 'VIEWER' });
    const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params };
    await expect.poll(async () => (await post(key, call)).status).toBe(429);
  });
});

describe('operations', () => {
  test('`mutate` is offered only to a caller who may send some mutation', async () => {
    const issuer = await (await new StandInIssuer().start()).addTo(gateway.admin);
    onTestFinished(() => issuer.stop());
    await issuer.grant(gateway.admin, { user: 'ada', role: 'VIEWER' });
    await issuer.grant(gateway.admin, { user: 'ada', role: 'DEVELOPER', namespaces: ['shop'] });
    const person = async (sub: string) => gateway.client(await issuer.token({ sub }));
    const viewer = await gateway.key({ role: 'VIEWER' });
    const readers = [
      viewer,
      await person('stranger'),
      await gateway.key({ role: 'DEVELOPER', mutations: ['projectCreate'] }),
    ];
    const writers = [
      gateway.admin,
      await person('ada'),
      await gateway.key({ role: 'DEVELOPER', mutations: ['podExec'] }),
    ];
    for (const client of readers) expect(await (await connectMcp(client)).toolNames()).toEqual(READING_TOOLS);
    for (const client of writers)
      expect(await (await connectMcp(client)).toolNames()).toEqual([...READING_TOOLS, 'mutate']);
    const refused = await (await connectMcp(viewer)).call('mutate', { query: 'mutation { __typename }' });
    expect(refused).toMatchObject({ isError: true, text: expect.stringContaining('Tool mutate not found') });
  });

  test('`query` runs no other operation, however it is hidden, and `mutate` only a mutation', async () => {
    const mcp = await connectMcp(gateway.admin);
    const create = 'mutation Create { projectCreate(input: {name: "smuggled"}) { __typename } }';
    const refusal = async (tool: string, query: string, operationName?: string) =>
      errorIn(await mcp.call(tool, { query, operationName }));
    expect(await refusal('query', `# query\n${create}`)).toMatch(
      /^INVALID_INPUT: this tool runs only a query: .*`mutate`/,
    );
    expect(await refusal('query', `query Read { __typename } ${create}`, 'Create')).toMatch(/runs only a query/);
    expect(await refusal('query', 'subscription { live { __typename } }')).toMatch(/no tool streams/);
    expect(await refusal('mutate', '{ __typename }')).toMatch(/runs only a mutation/);
    expect(await refusal('query', 'query @live { __typename }')).toBe('OK');
    expect(await gateway.admin.data('{ project(id: "smuggled") { id } }')).toEqual({ project: null });
  });

  test("the examples in the tools' descriptions are valid", async () => {
    const { tools } = await (await connectMcp(gateway.admin)).sdk.listTools();
    const examples = tools.flatMap(({ description }) => description?.match(/(?<=`)\{.*?\}(?=`)/g) ?? []);
    expect(examples.map((example) => validate(schema, parse(example)))).toEqual([[], [], []]);
  });

  test('a mutation keeps to the scope, and is in the activity however it ends', async () => {
    const [own, other] = [await kube.createNamespace('own'), await kube.createNamespace('other')];
    const key = await gateway.key({ role: 'DEVELOPER', namespaces: [own] });
    const mcp = await connectMcp(key);
    const set = async (namespace: string) =>
      errorIn(
        await mcp.call('mutate', {
          query: mutationOf('envGroupSet', 'warnings'),
          variables: { input: { cluster: 'lab', namespace, name: 'app', variables: { A: 'b' } } },
        }),
      );
    expect([await set(own), await set(other)]).toEqual(['OK', expect.stringMatching(/^FORBIDDEN/)]);
    expect(await kube.get(`/api/v1/namespaces/${own}/configmaps/app`)).toMatchObject({ data: { A: 'b' } });
    expect(
      await gateway.admin.data(
        `{ project(id: "default") { activity(filter: {actor: "${key.keyId}"}) { nodes { type outcome } } } }`,
      ),
    ).toEqual({
      project: { activity: { nodes: ['DENIED', 'OK'].map((outcome) => ({ type: 'envGroup.set', outcome })) } },
    });
    expect(errorIn(await mcp.call('diagnose_namespace', { namespace: other }))).toMatch(
      /^FORBIDDEN: .*outside the key's scope/,
    );
  });

  test('a large result is cut to valid JSON, with a note on where and on how to narrow it', async () => {
    const [mcp, namespace] = [await connectMcp(gateway.admin), await kube.createNamespace('large')];
    const types = await mcp.call('query', {
      query: '{ __schema { types { name description fields { name description } } } }',
    });
    expect(JSON.parse(types.text).data.__schema.types[0].name).toEqual(expect.any(String));
    expect(types.note).toMatch(/data\.__schema\.types \(the first \d+ of \d+ items\).*smaller `first`/);

    await kube.post(`/api/v1/namespaces/${namespace}/configmaps`, {
      metadata: { name: 'big' },
      data: { text: '€'.repeat(100_000) },
    });
    const read = (fields: string) =>
      mcp.call('query', {
        query: `{ cluster(id: "lab") { resource(kind: "cm", namespace: "${namespace}", name: "big") { ${fields} } } }`,
      });
    const text = await read('json(path: "/data/text")');
    expect(JSON.parse(text.text).data.cluster.resource.json).toBe(`${'€'.repeat(5000)}…`);
    expect(text.note).toContain('data.cluster.resource.json (the first 5000 of 100000 characters)');
    const hopeless = await read(
      numbered(1, 150, 'a')
        .map((alias) => `${alias.replace(' ', '')}: json(path: "/data/text")`)
        .join(' '),
    );
    expect(hopeless.text).toMatch(/^The operation ran without an error, but its result does not fit 32000 bytes/);
    for (const { bytes, isError } of [types, text, hopeless]) expect([bytes <= 32_000, isError]).toEqual([true, false]);
  });
});

describe('search_schema', () => {
  test.each([
    ['restart a deployment', /^.*\nMutation\.workloadRestart\(input: WorkloadRestartInput!\)/],
    ['search logs', /^.*\nCluster\.logSearch\(.*pattern: String!/],
    [
      'Mutation.workloadScale',
      /WorkloadScaleInput.*\n(.*\n)* {2}replicas: Int! # How many pods(.*\n)*WorkloadScalePayload/,
    ],
    ['Query.search', /kinds: \[String!\]!(.*\n)* {2}DEGRADED # /],
    ['Pod', /\n {2}restarts: Int! # The RESTARTS column/],
    ['Workload', /It is one of .*Deployment/],
    ['zebra', /^No field matches/],
  ])('answers "%s"', async (search, expected) => {
    const { text, bytes } = await (await connectMcp(gateway.admin)).call('search_schema', { search });
    expect(text).toMatch(expected);
    expect(bytes).toBeLessThanOrEqual(8000);
  });

  test('lists all the mutations that the caller may send, and no others', async () => {
    const listed = async (client = gateway.admin) =>
      (await (await connectMcp(client)).call('search_schema', { search: 'Mutation' })).text.match(/(?<=^ {2})\w+/gm);
    expect(await listed()).toEqual(expect.arrayContaining(['apiKeyCreate', 'workloadScale']));
    expect(
      await listed(await gateway.key({ role: 'DEVELOPER', mutations: ['workloadScale', 'projectCreate'] })),
    ).toEqual(['workloadScale']);
  });
});

describe('diagnose_namespace', () => {
  test('gives the causes, hints and last log lines of three faults among 200 pods, in under 8 KB', async () => {
    const { namespace, running, pending } = await loggingPods();
    const at = new Workloads(kube, gateway.admin, namespace);
    // No controller takes a Job that names another manager, so it keeps the pods that it is given.
    const jobOwning = async (name: string) => {
      await at.run('Job', name, at.podSpec(), { managedBy: 'example.com/nobody' });
      const [reference] = ownedBy(await kube.get(at.path('Job', name))).ownerReferences;
      return { ownerReferences: reference && [{ ...reference, controller: true }] };
    };
    for (let from = 0; from < 190; from += 10)
      await Promise.all(numbered(from, from + 9).map((name) => running(name.replace(' ', '-'), ['all is well'])));
    const owned = await jobOwning('worker');
    for (const name of numbered(1, 8, 'worker')) {
      const worker = await running(
        name.replace(' ', '-'),
        [...numbered(1, 500), 'x'.repeat(100_000), '\x1b[31mpanic:\rno database'],
        owned,
      );
      await worker.exit(2, { backOff: true });
    }
    await pending('unpulled');
    const waiting = { reason: 'ErrImagePull', message: 'manifest unknown' };
    const status = {
      containerStatuses: [
        { name: 'main', image: 'stand-in:1', imageID: '', ready: false, restartCount: 0, state: { waiting } },
      ],
    };
    await kube.patch(`${at.path('Pod', 'unpulled')}/status`, { status });
    await at.run('Deployment', 'huge', at.podSpec({}, { nodeSelector: { size: 'none-such' } }));

    const mcp = await connectMcp(await gateway.key({ role: 'VIEWER', namespaces: [namespace] }));
    const diagnosis = () => mcp.call('diagnose_namespace', { namespace });
    await expect.poll(async () => (await diagnosis()).text, { interval: 250 }).toContain('UNSCHEDULABLE');
    const { text, bytes } = await diagnosis();
    expect(text.split('\n\n')).toEqual([
      `Namespace ${namespace} of cluster lab: workloads 2, pods 200. Faults: 3.`,
      expect.stringMatching(
        /^Deployment huge: DEGRADED, 0 of 1 ready\n- UNSCHEDULABLE: no node can take the pod.*\n {2}Hint: .*nodeSelector/,
      ),
      expect.stringMatching(
        /^Pod unpulled: DEGRADED\n- IMAGE_PULL: .*manifest unknown\n {2}Hint: Check the image's name and tag.*$/,
      ),
      expect.stringMatching(
        /^Job worker: .*\n- CRASH_LOOP: .* code 2\n {2}Hint: .*\n {2}Last log lines of worker-\d\/main:\n(.*\n)* {2}\| {2}\[31mpanic: no database$/,
      ),
    ]);
    expect(bytes).toBeLessThan(8000);
  });

  test('shows the log of the run that crashed, though another has begun, and counts pods with the same trouble once', async () => {
    const { namespace, running } = await loggingPods();
    for (const name of ['a', 'b', 'c']) {
      const container = await running(name, ['fatal: no such table']);
      await container.exit(1);
      await container.start();
      container.write('starting');
      const path = `/api/v1/namespaces/${namespace}/pods/${name}/status`;
      const notReady = [
        { op: 'replace', path: '/status/containerStatuses/0/ready', value: false },
        { op: 'remove', path: '/status/conditions' },
      ];
      await kube.patch(path, notReady, 'json');
    }
    const { text } = await (await connectMcp(gateway.admin)).call('diagnose_namespace', { namespace });
    expect(text).toMatch(
      /Faults: 1\.\n\nPod a and 2 more like it: .*\n- CRASH_LOOP(.*\n)* {2}\| fatal: no such table$/,
    );
  });

  test('leaves out the faults that do not fit, and says how to list them', async () => {
    const { namespace, running } = await loggingPods();
    await Promise.all(
      numbered(1, 12).map(async (name, index) =>
        (await running(name.replace(' ', '-'), numbered(1, 5, '€'.repeat(300)))).exit(index + 1, { backOff: true }),
      ),
    );
    const { text, bytes } = await (await connectMcp(gateway.admin)).call('diagnose_namespace', { namespace });
    expect(text).toMatch(
      /Faults: 12\.[\s\S]*Last log lines[\s\S]*\n\d+ more faults are left out\. List them with the tool `query`/,
    );
    expect(bytes).toBeLessThanOrEqual(8000);
    const [, search] = /`(search\(.*\))`/.exec(text) ?? [];
    expect(search).toMatch(/clusters: \["cls_\w+"\].*kinds: \["Pod"\]/);
    expect(await gateway.admin.data(`{ ${search} { totalCount } }`)).toEqual({ search: { totalCount: 12 } });
  });

  test('says that nothing is wrong, what does not exist, and which clusters there are to choose from', async () => {
    const mcp = await connectMcp(gateway.admin);
    const namespace = await kube.createNamespace('empty');
    const diagnose = (input: object) => mcp.call('diagnose_namespace', { namespace, ...input });
    expect((await diagnose({})).text).toBe(`Namespace ${namespace} of cluster lab: nothing runs in it. Faults: 0.`);
    expect(errorIn(await diagnose({ namespace: 'nowhere' }))).toBe('NOT_FOUND: there is no namespace "nowhere" in lab');
    expect(errorIn(await diagnose({ cluster: 'nowhere' }))).toBe('NOT_FOUND: there is no cluster "nowhere"');

    const token = await kube.tokenFor(namespace, [{ verbs: ['get', 'list', 'watch'], resources: ['pods'] }]);
    await gateway.register('only-pods', kubeconfigFor({ ...cluster, token }));
    expect(errorIn(await diagnose({}))).toMatch(/^INVALID_INPUT: cluster: .*default\/lab, default\/only-pods$/);
    expect((await diagnose({ cluster: 'only-pods' })).text).toMatch(/\nNot all could be read\. FORBIDDEN: /);
  });
});
