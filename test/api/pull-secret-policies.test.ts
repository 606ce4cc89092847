import { expect, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { useGateway } from '../harness/fixture.ts';
import {
  authsOf,
  configSecret,
  connectRegistry,
  loginsIn,
  secretIn,
  secretPath,
  TestPolicy,
} from '../harness/pull-secrets.ts';

const { gateway, cluster, kube } = useGateway();

const FIRST = { 'r.example': 'robot:first' };
const mark = (namespace: string, metadata: object) => kube.patch(`/api/v1/namespaces/${namespace}`, { metadata });

async function newNamespace(metadata: object = {}): Promise<string> {
  const name = await kube.createNamespace('policy');
  await mark(name, metadata);
  return name;
}

/** A READY policy for one namespace. */
async function ready(more: object = {}) {
  const [namespace, registry] = [await newNamespace(), await connectRegistry(gateway.admin)];
  const input = { registries: [registry], namespaces: [namespace], ...more };
  const policy = await new TestPolicy(gateway.admin).set(input);
  return { namespace, registry, input, policy, view: await policy.until('READY', [namespace]) };
}

test('a policy shows its status and its input, and its changes of state are activity entries', async () => {
  const { namespace, registry, policy, view } = await ready({ labels: { team: 'shop' } });
  expect(view).toMatchObject({ reason: null, sources: [{ name: registry, error: null }], validUntil: null });
  expect(Date.now() - Date.parse(view.lastSuccessAt ?? '')).toBeLessThan(30_000);
  const fields = 'secretName registries { name } namespaces labels podNamespaces';
  expect(await gateway.admin.data(`{ node(id: "${view.id}") { ... on PullSecretPolicy { ${fields} } } }`)).toEqual({
    node: {
      secretName: 'pull',
      registries: [{ name: registry }],
      namespaces: [namespace],
      labels: { team: 'shop' },
      podNamespaces: null,
    },
  });
  await policy.delete();
  expect([await policy.read(), await policy.history()]).toEqual([null, ['set', 'converged', 'deleted']]);
  await expect.poll(() => secretIn(kube, namespace)).toBeUndefined();
  await expect(policy.delete()).rejects.toThrow('NOT_FOUND');
});

test('a key with any scope, even for the whole cluster, neither sees nor sets a policy', async () => {
  const { registry, input, policy, view } = await ready();
  const query = `{ node(id: "${view.id}") { id } cluster(id: "lab") {
    pullSecretPolicy(name: "${policy.name}") { id } pullSecretPolicies { totalCount } } }`;
  for (const scope of [{ clusters: ['lab'] }, { registries: [registry] }]) {
    const key = await gateway.key({ role: 'ADMIN', ...scope });
    expect(await key.data(query)).toEqual({
      node: null,
      cluster: { pullSecretPolicy: null, pullSecretPolicies: { totalCount: 0 } },
    });
    await expect(new TestPolicy(key).set(input)).rejects.toThrow('FORBIDDEN');
  }
});

test('a namespace is chosen by name, labels or all of the annotations, and loses its Secret with them', async () => {
  const key = uniqueName('example.com/chosen');
  const named = await newNamespace();
  const labelled = await newNamespace({ labels: { [key]: 'b' } });
  const annotated = await newNamespace({ annotations: { [key]: 'yes, please', tier: '1' } });
  const half = await newNamespace({ labels: { [key]: 'c' }, annotations: { [key]: 'yes, please' } });
  const policy = await new TestPolicy(gateway.admin).set({
    registries: [await connectRegistry(gateway.admin)],
    namespaces: [named, 'one-that-does-not-exist'],
    namespaceSelectors: [`${key}=z`, `${key} in (a,b)`],
    namespaceAnnotations: { [key]: 'yes, please', tier: '1' },
  });
  await policy.until('READY', [named, labelled, annotated]);

  await mark(labelled, { labels: { [key]: null } });
  await mark(half, { annotations: { tier: '1' } });
  await policy.until('READY', [named, annotated, half]);
  const logins = await Promise.all([named, labelled, annotated, half].map((each) => loginsIn(kube, each)));
  expect(logins).toEqual([FIRST, undefined, FIRST, FIRST]);
  expect(await policy.history()).toEqual(['set', 'converged']);
});

test('a pod chooses its namespace for as long as it matches, and only where podNamespaces allows', async () => {
  const key = uniqueName('wants');
  const [inside, outside] = [await newNamespace({ labels: { [key]: 'allowed' } }), await newNamespace()];
  const pods = (namespace: string) => `/api/v1/namespaces/${namespace}/pods`;
  const pod = {
    metadata: { name: 'web', labels: { [key]: 'yes' } },
    spec: { containers: [{ name: 'a', image: 'a' }] },
  };
  const input = { registries: [await connectRegistry(gateway.admin)], podSelectors: [`${key}=yes`] };
  const policy = await new TestPolicy(gateway.admin).set({ ...input, podNamespaces: `${key}=allowed` });
  await policy.until('READY', []);
  for (const namespace of [outside, inside]) await kube.post(pods(namespace), pod);
  await policy.until('READY', [inside]);

  await policy.set(input);
  await policy.until('READY', [inside, outside]);
  await kube.patch(`${pods(inside)}/web`, { metadata: { labels: { [key]: 'no' } } });
  await policy.until('READY', [outside]);
  await kube.delete(`${pods(outside)}/web`);
  await policy.until('READY', []);
  expect([await secretIn(kube, inside), await secretIn(kube, outside)]).toEqual([undefined, undefined]);
  await policy.delete();
});

test('a new namespace has its Secret within a second', async () => {
  const key = uniqueName('chosen');
  await ready({ namespaceSelectors: [key] });
  const waits: number[] = [];
  for (const name of [1, 2, 3].map(() => uniqueName('new'))) {
    await kube.post('/api/v1/namespaces', { metadata: { name, labels: { [key]: '' } } });
    const createdAt = performance.now();
    await expect.poll(() => loginsIn(kube, name)).toEqual(FIRST);
    waits.push(performance.now() - createdAt);
  }
  // The best of three, since other tests load the machine.
  expect(Math.min(...waits)).toBeLessThan(1000);
});

test('sources merge with the earlier winning, and a change to any of them spreads', async () => {
  const home = await newNamespace();
  await kube.post(secretPath(home), configSecret('new', { 'https://r.example/v1/': 'loses:1', 'a.example': 'new:1' }));
  const legacy = btoa(JSON.stringify(authsOf({ 'a.example': 'loses:2', '*.b.example': 'legacy:1' })));
  const old = { metadata: { name: 'old' }, type: 'kubernetes.io/dockercfg', data: { '.dockercfg': legacy } };
  await kube.post(secretPath(home), old);
  const registries = [
    await connectRegistry(gateway.admin),
    await connectRegistry(gateway.admin, { password: 'loses' }),
  ];
  const sourceSecrets = ['new', 'old'].map((name) => ({ namespace: home, name }));
  const { namespace, view } = await ready({ registries, sourceSecrets });
  expect(view.sources.map(({ name }) => name)).toEqual([...registries, `${home}/new`, `${home}/old`]);
  const logins = () => loginsIn(kube, namespace);
  expect(await logins()).toEqual({ ...FIRST, 'a.example': 'new:1', '*.b.example': 'legacy:1' });

  await kube.patch(secretPath(home, 'new'), configSecret('new', { 'a.example': 'new:2' }));
  await gateway.admin.mutate('registryUpdate', { registry: registries[0], password: 'second' });
  await expect.poll(logins).toEqual({ 'r.example': 'robot:second', 'a.example': 'new:2', '*.b.example': 'legacy:1' });
});

test("only a Docker config that is not the gateway's own is a source", async () => {
  const { namespace: home } = await ready();
  await kube.post(secretPath(home), { ...configSecret('opaque', { 'a.example': 'not:shared' }), type: 'Opaque' });
  await kube.post(secretPath(home), configSecret('broken', { 'a.example': 'no-colon' }));
  const namespace = await newNamespace();
  const sourceSecrets = ['opaque', 'broken', 'pull', 'missing'].map((name) => ({ namespace: home, name }));
  const policy = await new TestPolicy(gateway.admin).set({ sourceSecrets, namespaces: [namespace] });
  const { reason, sources } = await policy.until('FAILED', []);
  expect(reason).toMatch(`source "${home}/opaque" (and 3 more): its type is neither`);
  expect(sources.slice(1).map(({ error }) => error)).toEqual([
    expect.stringContaining('"a.example" cannot be read'),
    'a gateway keeps this Secret: name its sources instead',
    'there is no such Secret',
  ]);
  expect(await secretIn(kube, namespace)).toBeUndefined();

  await kube.post(secretPath(home), configSecret('missing', { 'b.example': 'late:1' }));
  await policy.until('FAILED', [namespace]);
  expect(await loginsIn(kube, namespace)).toEqual({ 'b.example': 'late:1' });
});

test("a Secret carries the policy's labels and annotations as they change, and keeps other people's", async () => {
  const { namespace, input, policy } = await ready({ labels: { a: '1', b: '1' }, annotations: { note: 'one' } });
  await kube.patch(secretPath(namespace, 'pull'), { metadata: { labels: { c: '1' }, annotations: { theirs: '1' } } });
  const { id } = await (await policy.set({ ...input, labels: { b: '2' }, annotations: {} })).until('READY', [
    namespace,
  ]);
  const { labels, annotations } = (await secretIn(kube, namespace))?.metadata ?? {};
  expect(labels).toEqual({ b: '2', c: '1', 'fairlead.dev/login': 'policy' });
  expect(annotations).toEqual({
    theirs: '1',
    'fairlead.dev/labels': 'b',
    'fairlead.dev/owner': `${id} ${namespace}/pull`,
  });
});

test('a Secret that is edited, frozen or deleted is repaired', async () => {
  const { namespace, policy } = await ready({ labels: { team: 'shop' } });
  const path = secretPath(namespace, 'pull');
  const { data } = configSecret('pull', { 'r.example': 'some:other' });
  const state = async () => [await loginsIn(kube, namespace), (await secretIn(kube, namespace))?.metadata?.labels];
  const harms = [{ data }, { metadata: { labels: null } }, { data, immutable: true }];
  for (const harm of [...harms.map((patch) => () => kube.patch(path, patch)), () => kube.delete(path)]) {
    await harm();
    await expect.poll(state).toEqual([FIRST, { team: 'shop', 'fairlead.dev/login': 'policy' }]);
  }
  expect(await policy.history()).toEqual(['set', 'converged']);
});

test('after a rename the old Secret goes, and a copy that someone made of it stays', async () => {
  const { namespace, input, policy } = await ready();
  const { metadata, ...rest } = (await secretIn(kube, namespace)) ?? {};
  const { labels, annotations } = metadata ?? {};
  await kube.post(secretPath(namespace), { ...rest, metadata: { name: 'copy', labels, annotations } });
  await (await policy.set({ ...input, secretName: 'renamed' })).until('READY', [namespace]);
  const logins = () => Promise.all(['pull', 'renamed', 'copy'].map((name) => loginsIn(kube, namespace, name)));
  expect(await logins()).toEqual([undefined, FIRST, FIRST]);
  await policy.delete();
  await expect.poll(logins).toEqual([undefined, undefined, FIRST]);
});

test("it never touches a user's Secret, or a namesake policy's that reaches the same API server", async () => {
  const { namespace: taken, policy: first } = await ready();
  const [users, free] = [await newNamespace(), await newNamespace()];
  await kube.post(secretPath(users), configSecret('pull', { 'r.example': 'users:own' }));
  const theirs = () => Promise.all([secretIn(kube, taken), secretIn(kube, users)]);
  const before = await theirs();

  const twin = await gateway.register(uniqueName('twin'), kubeconfigFor(cluster));
  const second = Object.assign(new TestPolicy(gateway.admin, twin), { name: first.name });
  const registries = [await connectRegistry(gateway.admin, { password: 'second' })];
  await second.set({ registries, namespaces: [taken, users, free] });
  expect((await second.until('FAILED', [free])).reason).toMatch(
    /\(and 1 more\): there is a Secret "pull" that is not this policy's, and it is left alone/,
  );
  await second.delete();
  await expect.poll(() => secretIn(kube, free)).toBeUndefined();
  expect(await theirs()).toEqual(before);
});

test('a registry cannot be removed while a policy uses it, and a cluster can', async () => {
  const { registry, policy, input } = await ready();
  const twin = await gateway.register(uniqueName('twin'), kubeconfigFor(cluster));
  const other = await new TestPolicy(gateway.admin, twin).set({ ...input, secretName: 'other' });
  await other.until('READY', input.namespaces);
  await policy.delete();
  expect(await gateway.admin.failure('registryRemove', { registry })).toMatch(/^CONFLICT: a pull secret policy uses/);
  await gateway.admin.mutate('clusterRemove', { cluster: twin });
  expect(await gateway.admin.failure('registryRemove', { registry })).toBe('OK');
});

test.each([
  [{ sourceSecrets: [] }, 'INVALID_INPUT: registries: give at least one'],
  [{ registries: ['nothing'] }, 'NOT_FOUND: there is no registry "nothing"'],
  [{ name: 'a/b' }, 'INVALID_INPUT: name: '],
  [{ secretName: 'Pull' }, 'INVALID_INPUT: secretName: a Secret is named with'],
  [{ sourceSecrets: [{ namespace: 'a', name: '../b' }] }, 'INVALID_INPUT: sourceSecrets.0.name: '],
  [{ namespaces: ['a', '*'] }, 'INVALID_INPUT: namespaces.1: '],
  [{ namespaceSelectors: ['a in b'] }, 'INVALID_INPUT: namespaceSelectors.0: expected "("'],
  [{ podNamespaces: 'a=b' }, 'INVALID_INPUT: podNamespaces: it only confines'],
  [{ labels: { team: 'two words' } }, 'INVALID_INPUT: labels: the value of "team" must be'],
  [{ labels: { 'a/b/c': '' } }, 'INVALID_INPUT: labels: "a/b/c" is not a key'],
  [{ annotations: { 'fairlead.dev/owner': 'me' } }, 'INVALID_INPUT: annotations: "fairlead.dev/owner" is under'],
  [{ annotations: { note: 'a\0' } }, 'INVALID_INPUT: annotations: the value of "note" holds a NUL'],
  [{ annotations: { note: 'a'.repeat(70_000) } }, 'LIMIT_EXCEEDED: annotations has at most'],
])('bad input %# is refused with its place', async (fault, message) => {
  const input = { cluster: 'lab', name: 'bad', secretName: 'pull', sourceSecrets: [{ namespace: 'a', name: 'b' }] };
  expect(await gateway.admin.failure('pullSecretPolicySet', { ...input, ...fault })).toMatch(message);
});
