import { createServer } from 'node:http';
import { request } from 'node:https';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { listenOnLoopback } from '../../lab/ports.ts';
import { useGateway } from '../harness/fixture.ts';

const { gateway, kube, cluster } = useGateway();
const { gateway: second } = useGateway();

const SET = 'mutation ($input: EnvGroupSetInput!) { envGroupSet(input: $input) { warnings } }';
const DELETE = 'mutation ($input: EnvGroupDeleteInput!) { envGroupDelete(input: $input) { deletedId } }';
const LIST = `query ($namespace: String!) {
  cluster(id: "tapped") { envGroups(namespace: $namespace) { nodes { name variables secretKeys } } } }`;

type Fate = 'passes' | 'is cut' | 'loses its answer';

/** Decides what becomes of each write to the cluster `tapped`, numbered from 1. Dry runs and reads always pass. */
let fateOf: (write: number) => Fate | Promise<Fate>;
let writes = 0;
let requests = 0;

const tap = createServer(async (incoming, outgoing) => {
  const { method, url = '' } = incoming;
  if (!url.includes('watch=')) requests++;
  const fate = method === 'GET' || url.includes('dryRun') ? 'passes' : await fateOf(++writes);
  if (fate === 'is cut') return void outgoing.destroy();
  const headers = { ...incoming.headers, host: new URL(cluster.server).host, authorization: `Bearer ${cluster.token}` };
  const upstream = request(cluster.server + url, { method, headers, ca: cluster.ca }, (answer) => {
    if (fate === 'loses its answer') return void outgoing.destroy();
    outgoing.writeHead(answer.statusCode ?? 500, answer.headers).flushHeaders();
    answer.pipe(outgoing);
  });
  upstream.on('error', () => outgoing.destroy());
  outgoing.on('close', () => upstream.destroy());
  incoming.pipe(upstream);
});

beforeAll(async () => {
  const server = `http://127.0.0.1:${await listenOnLoopback(tap)}`;
  await gateway.register('tapped', kubeconfigFor({ ...cluster, server }));
});
beforeEach(() => {
  fateOf = () => 'passes';
  writes = 0;
});
afterAll(() => tap.close().closeAllConnections());

/** Write number `at` meets `fate`, once `meanwhile` is done. */
function onWrite(at: number, fate: Fate, meanwhile?: () => Promise<unknown>): void {
  fateOf = async (write) => {
    if (write !== at) return 'passes';
    await meanwhile?.();
    return fate;
  };
}

/** The group `web` in a new namespace. `other` changes it through the second gateway. */
async function web(initial?: object) {
  const namespace = await kube.createNamespace('races');
  const input = (cluster: string, more?: object) => ({ input: { cluster, namespace, name: 'web', ...more } });
  async function contents(plural: string, encoding: BufferEncoding) {
    const path = `/api/v1/namespaces/${namespace}/${plural}`;
    const query = { fieldSelector: 'metadata.name=web' };
    const [object] = (await kube.get<{ items: { data?: Record<string, string> }[] }>(path, { query })).items;
    const entries = Object.entries(object?.data ?? {});
    return object && Object.fromEntries(entries.map(([key, value]) => [key, Buffer.from(value, encoding).toString()]));
  }
  const other = (more: object) => second.admin.data(SET, input('lab', more));
  if (initial) await other(initial);
  return {
    namespace,
    input,
    other,
    set: (more: object) => gateway.admin.code(SET, input('tapped', more)),
    held: async () => ({
      variables: await contents('configmaps', 'utf8'),
      secrets: await contents('secrets', 'base64'),
    }),
  };
}

const BEFORE = { variables: { HIDDEN: 'a', PLAIN: 'b' }, secrets: { SHOWN: 'c', SECRET: 'd', REMOVED: 'e' } };
/** It takes all three writes. */
const CHANGE = { variables: { SHOWN: 'f', PLAIN: 'g' }, secrets: { HIDDEN: 'h', SECRET: 'i' }, remove: ['REMOVED'] };
const AFTER = { variables: CHANGE.variables, secrets: CHANGE.secrets };
const NOTHING = { variables: undefined, secrets: undefined };

describe('a failure half-way', () => {
  test.each<[number, Fate]>([
    [1, 'is cut'],
    [2, 'is cut'],
    [3, 'is cut'],
    [1, 'loses its answer'],
    [2, 'loses its answer'],
  ])('leaves what was there when write %i %s', async (at, fate) => {
    const group = await web(BEFORE);
    onWrite(at, fate);
    expect(await group.set(CHANGE)).toBe('UNAVAILABLE');
    expect(await group.held()).toEqual(BEFORE);
  });

  test('is a success when only the last answer is lost', async () => {
    const group = await web(BEFORE);
    onWrite(3, 'loses its answer');
    expect(await group.set(CHANGE)).toBe('OK');
    expect(await group.held()).toEqual(AFTER);
  });

  test("that cannot be undone leaves a Secret of Porter's that the next deletion finds", async () => {
    const { namespace, input, held } = await web();
    const plant = (plural: string, labels: object) =>
      kube.post(`/api/v1/namespaces/${namespace}/${plural}`, { metadata: { name: 'web', labels } });
    await plant('configmaps', { porter: 'true' });
    await plant('secrets', { configmap: 'web' });
    fateOf = async () => ((await held()).variables ? 'passes' : 'is cut');
    expect(await gateway.admin.code(DELETE, input('tapped'))).toBe('UNAVAILABLE');
    expect(await held()).toEqual({ variables: undefined, secrets: {} });
    await second.admin.data(DELETE, input('lab'));
    expect(await held()).toEqual(NOTHING);
  });

  test('leaves nothing of a new group', async () => {
    const group = await web();
    onWrite(2, 'is cut');
    expect(await group.set(CHANGE)).toBe('UNAVAILABLE');
    expect(await group.held()).toEqual(NOTHING);
  });

  test('keeps what another gateway wrote meanwhile, to the same keys too', async () => {
    const group = await web(BEFORE);
    onWrite(3, 'is cut', () => group.other({ secrets: { HIDDEN: 'theirs', NEW: 'theirs' }, remove: ['PLAIN'] }));
    expect(await group.set(CHANGE)).toBe('UNAVAILABLE');
    expect(await group.held()).toEqual({
      variables: {},
      secrets: { ...BEFORE.secrets, HIDDEN: 'theirs', NEW: 'theirs' },
    });
  });

  test('keeps a new group that another gateway finished meanwhile', async () => {
    const group = await web();
    onWrite(2, 'is cut', () => group.other({ variables: { THEIRS: '1' } }));
    expect(await group.set(CHANGE)).toBe('UNAVAILABLE');
    expect(await group.held()).toEqual({ variables: { THEIRS: '1' }, secrets: {} });
  });

  test('says so when it cannot be taken back, loses no key, and is finished by sending it again', async () => {
    const group = await web(BEFORE);
    fateOf = (write) => (write === 1 ? 'passes' : 'is cut');
    const { errors } = await gateway.admin.request(SET, group.input('tapped', CHANGE));
    expect(errors?.[0]?.message).toContain('could not be taken back');
    expect(await group.held()).toEqual({ variables: BEFORE.variables, secrets: { SHOWN: 'c', ...CHANGE.secrets } });
    fateOf = () => 'passes';
    expect(await group.set(CHANGE)).toBe('OK');
    expect(await group.held()).toEqual(AFTER);
  });

  test('brings back the ConfigMap when the Secret cannot be deleted', async () => {
    const group = await web(BEFORE);
    onWrite(2, 'is cut');
    expect(await gateway.admin.code(DELETE, group.input('tapped'))).toBe('UNAVAILABLE');
    expect(await group.held()).toEqual(BEFORE);
    expect(await gateway.admin.code(DELETE, group.input('tapped'))).toBe('OK');
    expect(await group.held()).toEqual(NOTHING);
  });
});

describe("the cluster's refusal", () => {
  test('of the second object is found before the first is written', async () => {
    const group = await web();
    const token = await kube.tokenFor(group.namespace, [
      { verbs: ['get'], resources: ['configmaps'] },
      { verbs: ['get', 'create'], resources: ['secrets'] },
    ]);
    await gateway.register('limited', kubeconfigFor({ ...cluster, token }));
    expect(await gateway.admin.code(SET, group.input('limited', CHANGE))).toBe('FORBIDDEN');
    expect(await group.held()).toEqual(NOTHING);
  });

  test('names the policy, and leaves out the secret that it quotes', async ({ onTestFinished }) => {
    const group = await web();
    const name = group.namespace;
    const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['secrets'] };
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': name } };
    const specs = {
      validatingadmissionpolicies: {
        matchConstraints: { resourceRules: [rule], namespaceSelector },
        validations: [{ expression: 'false', messageExpression: "'weak: ' + string(object.data.A)" }],
      },
      validatingadmissionpolicybindings: { policyName: name, validationActions: ['Deny'] },
    };
    for (const [plural, spec] of Object.entries(specs)) {
      const path = `/apis/admissionregistration.k8s.io/v1/${plural}`;
      await kube.post(path, { metadata: { name }, spec });
      onTestFinished(() => kube.deleteIfPossible(`${path}/${name}`));
    }
    const probe = { metadata: { name: 'probe' }, stringData: { A: 'hunter2' } };
    const direct = () => kube.post(`/api/v1/namespaces/${name}/secrets?dryRun=All`, probe).catch(String);
    await expect.poll(direct).toMatch(/weak: (hunter2|aHVudGVyMg==)/);

    const result = await gateway.admin.request(SET, group.input('lab', { secrets: { A: 'hunter2' } }));
    expect(result.errors?.[0]?.message).toContain(`ValidatingAdmissionPolicy '${name}'`);
    expect(JSON.stringify([result, gateway.logged])).not.toMatch(/hunter2|aHVudGVyMg/);
  });
});

describe('concurrent changes', () => {
  test('of different keys all survive, from two gateways, while the group is being created', async () => {
    const group = await web();
    const numbers = Array.from({ length: 30 }, (_, n) => n);
    const all = (prefix: string) => Object.fromEntries(numbers.map((n) => [prefix + n, `${n}`]));
    const setAll = (plain: string, secret: string) =>
      Promise.all(
        numbers.map((n) => {
          const change = { variables: { [plain + n]: `${n}` }, secrets: { [secret + n]: `${n}` } };
          return (n % 2 ? gateway : second).admin.data(SET, group.input('lab', change));
        }),
      );
    await setAll('A', 'B');
    expect(await group.held()).toEqual({ variables: all('A'), secrets: all('B') });
    await setAll('B', 'A');
    expect(await group.held()).toEqual({ variables: all('B'), secrets: all('A') });
  });

  test.each([1, 2])('that move one key in opposite ways leave it in one object (before write %i)', async (at) => {
    const group = await web({ variables: { KEY: 'plain' } });
    onWrite(at, 'passes', () => group.other({ variables: { KEY: 'plain' } }));
    expect(await group.set({ secrets: { KEY: 'secret' } })).toBe('OK');
    expect(await group.held()).toEqual({ variables: {}, secrets: { KEY: 'secret' } });
  });

  test('make a whole group when it is deleted half-way through a change', async () => {
    const group = await web(BEFORE);
    onWrite(2, 'passes', () => second.admin.data(DELETE, group.input('lab')));
    expect(await group.set(CHANGE)).toBe('OK');
    expect(await group.held()).toEqual(AFTER);
  });

  test('end in CONFLICT when something reverts every write', async () => {
    const theirs = { variables: { PLAIN: 'theirs' }, secrets: { SECRET: 'theirs' } };
    const group = await web(theirs);
    // Writes go to the Secret and the ConfigMap in turn, and before each the other object is put back.
    fateOf = async (write): Promise<Fate> => {
      await group.other(write % 2 ? { variables: theirs.variables } : { secrets: theirs.secrets });
      return 'passes';
    };
    expect(await group.set({ variables: { PLAIN: 'mine' }, secrets: { SECRET: 'mine' } })).toBe('CONFLICT');
    expect(await group.held()).toEqual(theirs);
  });

  test("never write over a stranger's object that appears half-way", async () => {
    const group = await web();
    const theirs = { metadata: { name: 'web' }, data: { PLAIN: 'theirs' } };
    onWrite(2, 'passes', () => kube.post(`/api/v1/namespaces/${group.namespace}/configmaps`, theirs));
    expect(await group.set(CHANGE)).toBe('CONFLICT');
    expect(await group.held()).toEqual({ variables: theirs.data, secrets: undefined });
  });
});

test('a list takes two requests however many groups there are, and none when it is warm', async () => {
  const group = await web();
  for (const name of ['a', 'b', 'c']) await group.other({ name, ...BEFORE });
  requests = 0;
  for (let round = 0; round < 2; round++) {
    const data = await gateway.admin.data(LIST, { namespace: group.namespace });
    expect(data).toMatchObject({ cluster: { envGroups: { nodes: [{ name: 'a' }, { name: 'b' }, { name: 'c' }] } } });
    expect(requests).toBe(2);
  }
});
