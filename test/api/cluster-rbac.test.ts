import fc from 'fast-check';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { configMap, Deployer, plain, secret } from '../harness/deploys.ts';
import { TestGateway } from '../harness/gateway.ts';
import { releaseSecret } from '../harness/helm.ts';
import { kubectl } from '../harness/kubectl.ts';
import { inLab, Live } from '../harness/live.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';
import { watch } from '../harness/mirror.ts';
import { useIssuer } from '../harness/people.ts';
import { HandMade } from '../harness/pods.ts';
import { bind, EVERYTHING, type PolicyRule, rule } from '../harness/rbac.ts';
import { LOGS, tail, textsOf } from '../harness/tail.ts';
import { watchedLink } from '../harness/watched-link.ts';

const plane = await startControlPlane({ controllers: false });
const kube = new Kube(plane);
const gateway = new TestGateway();
beforeAll(async () => {
  await gateway.start();
  await gateway.admin.mutate('clusterRegister', {
    name: 'lab',
    kubeconfig: plane.kubeconfig,
    authorization: 'KUBERNETES',
  });
});
afterAll(async () => {
  await gateway.stop();
  await plane.stop();
});
const { issuer, person } = useIssuer(gateway);
const loggingPods = useLoggingPods(kube);

const reads = (resources: string, group = '') => rule('get,list,watch', resources, group);

/** A DEVELOPER of the whole project, with these rights in one namespace. */
async function personWith(rules: PolicyRule[], namespace: string) {
  const client = await person({ role: 'DEVELOPER' });
  return Object.assign(client, await bind(kube, client.subject, rules, namespace));
}

test('what a person may read and change agrees with `kubectl auth can-i --as`, for seeded random roles', async () => {
  const namespaces = [await kube.createNamespace('first'), await kube.createNamespace('second')];
  const [RESOURCES, VERBS] = [
    ['configmaps', 'services'],
    ['get', 'list', 'delete'],
  ];
  const some = (values: string[]) =>
    fc.oneof(
      { weight: 4, arbitrary: fc.subarray(values, { minLength: 1 }) },
      { weight: 1, arbitrary: fc.constant(['*']) },
    );
  const binding = fc.record({
    rule: fc.record({
      apiGroups: fc.constantFrom([''], [''], ['*'], ['apps']),
      resources: some(RESOURCES),
      verbs: some(VERBS),
      resourceNames: fc.constantFrom([], [], [], ['web']),
    }),
    kind: fc.constantFrom('User', 'Group'),
    namespace: fc.constantFrom(undefined, ...namespaces),
  });
  for (const namespace of namespaces) {
    await kube.post(`/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name: 'web' } });
    await kube.post(`/api/v1/namespaces/${namespace}/services`, {
      metadata: { name: 'web' },
      spec: { clusterIP: 'None' },
    });
  }

  const verdicts = new Set<string>();
  for (const [index, bindings] of fc
    .sample(fc.array(binding, { minLength: 1, maxLength: 3 }), { seed: 16, numRuns: 8 })
    .entries()) {
    const { user, subject } = await person({ role: 'DEVELOPER' });
    const client = gateway.client(await issuer.token({ sub: user, groups: [user] }));
    for (const { rule, kind, namespace } of bindings) await bind(kube, { ...subject, kind }, [rule], namespace);
    const namespace = namespaces[index % 2] ?? '';

    for (const resource of RESOURCES) {
      const canI = async (verb: string, what: string) =>
        !(
          await kubectl(
            plane,
            'auth',
            'can-i',
            verb,
            what,
            '-n',
            namespace,
            '--as',
            subject.name,
            '--as-group',
            subject.name,
          )
        ).failed;
      const at = `kind: "${resource}", namespace: "${namespace}"`;
      const query = `{ viewer { can(mutation: "resourceDelete", cluster: "lab", ${at}) }
        ${inLab(`resource(${at}, name: "web") { name } resources(${at}) { totalCount }`)} }`;
      const compare = async () => {
        const [get, list, getAny, deleteAny] = await Promise.all([
          canI('get', `${resource}/web`),
          canI('list', resource),
          canI('get', resource),
          canI('delete', resource),
        ]);
        expect((await client.request(query)).data, JSON.stringify(bindings)).toEqual({
          viewer: { can: getAny && deleteAny },
          cluster: { resource: get ? { name: 'web' } : null, resources: list ? { totalCount: 1 } : null },
        });
        for (const verdict of [`get ${get}`, `list ${list}`, `delete ${getAny && deleteAny}`]) verdicts.add(verdict);
      };
      // The API server's own authorizer learns of a binding a moment late.
      await expect.poll(compare).toBeUndefined();
    }
  }
  expect(verdicts.size).toBe(6);
});

test('a person gets no more than their grant, whatever the cluster allows, and `system:authenticated` counts', async () => {
  const [granted, other] = [await kube.createNamespace('granted'), await kube.createNamespace('other')];
  for (const namespace of [granted, other]) {
    await new HandMade(kube, namespace).pod('web', 'ready');
    await bind(kube, { kind: 'Group', name: 'system:authenticated' }, [EVERYTHING], namespace);
  }
  const reader = await person({ role: 'VIEWER', namespaces: [granted] });
  await expect
    .poll(() => reader.data(`{ ${inLab('pods { nodes { namespace } }')} }`))
    .toEqual({ cluster: { pods: { nodes: [{ namespace: granted }] } } });
  expect(await reader.failure('envGroupSet', { cluster: 'lab', namespace: granted, name: 'a' })).toMatch(
    /^FORBIDDEN: this takes the DEVELOPER role/,
  );
  for (const namespace of [granted, other])
    await kube.delete(`/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/rolebindings`);
});

test('no relation, problem, health, search, event or Helm release tells of a kind that the person may not read', async () => {
  const namespace = await kube.createNamespace('shop');
  const shop = new HandMade(kube, namespace);
  await shop.deployment('web', 'crashing');
  const { metadata } = await kube.get<{ metadata: { uid: string } }>(
    `/apis/apps/v1/namespaces/${namespace}/deployments/web`,
  );
  const involvedObject = { kind: 'Deployment', namespace, name: 'web', uid: metadata.uid };
  await kube.post(`/api/v1/namespaces/${namespace}/events`, {
    metadata: { name: 'web' },
    involvedObject,
    message: 'hidden event',
  });
  await kube.post(`/api/v1/namespaces/${namespace}/secrets`, releaseSecret('hidden-release', 1, '{}'));
  const reader = await personWith([reads('deployments', 'apps')], namespace);

  const web = (fields: string) =>
    inLab(
      `resource(kind: "Deployment", namespace: "${namespace}", name: "web") { name ... on Deployment { ${fields} } }`,
    );
  const search = (filter: string, fields: string) =>
    `search(filter: {namespaces: ["${namespace}"], ${filter}}) { ${fields} }`;
  await expect
    .poll(() => reader.data(`{ ${web('kind')} }`))
    .toEqual({ cluster: { resource: { name: 'web', kind: 'Deployment' } } });
  for (const [fields, tell] of [
    [web('pods { totalCount }'), '"totalCount":1'],
    [web('children { nodes { kind } }'), 'ReplicaSet'],
    [web('problems { code }'), 'CRASH'],
    [web('health { state }'), 'DEGRADED'],
    [web('events { nodes { message } }'), 'hidden event'],
    [inLab(`helmReleases(namespace: "${namespace}") { nodes { name } }`), 'hidden-release'],
    [search('kinds: ["Pod"]', 'totalCount'), '"totalCount":1'],
    [search('kinds: ["Deployment"], health: [DEGRADED]', 'totalCount'), '"totalCount":1'],
  ] as const) {
    await expect.poll(async () => JSON.stringify(await gateway.admin.request(`{ ${fields} }`))).toContain(tell);
    expect(JSON.stringify(await reader.request(`{ ${fields} }`))).not.toContain(tell);
  }
});

test('a run and an activity entry are shown only to those who may list every kind in them', async () => {
  const namespace = await kube.createNamespace('shop');
  const at = new Deployer(kube, gateway.admin, namespace);
  await at.succeed([plain(configMap('page'))], { name: 'open' });
  const hidden = await at.succeed([plain(configMap('more'), secret({ A: 'b' }))], { name: 'closed' });
  const reader = await personWith([reads('configmaps'), reads('deployments', 'apps')], namespace);
  const fields = `run(id: "${hidden.id}") { name } project { runs(filter: {namespace: "${namespace}"}) { totalCount nodes { name } }
    activity(filter: {namespace: "${namespace}"}) { nodes { data } } }`;
  const live = await Live.open(reader, fields);

  await expect
    .poll(() => live.last.data)
    .toMatchObject({
      run: null,
      project: { runs: { totalCount: 1, nodes: [{ name: 'open' }] }, activity: { nodes: [{}, {}] } },
    });
  expect(live.text).not.toContain('closed');
  await bind(kube, reader.subject, [reads('secrets')], namespace);
  await expect
    .poll(() => live.last.data)
    .toMatchObject({ run: { name: 'closed' }, project: { runs: { totalCount: 2 } } });
});

test('a removed binding takes effect in a live query, a stream of changes and a log', async () => {
  const { namespace, running } = await loggingPods();
  await running('web', ['one']);
  const reader = await personWith([reads('pods,pods/log')], namespace);
  const live = await Live.open(reader, inLab(`pods(namespace: "${namespace}") { totalCount }`));
  await expect.poll(() => live.last).toEqual({ data: { cluster: { pods: { totalCount: 1 } } } });
  const [changes, log] = [
    await watch(reader, { namespace, kinds: ['Pod'] }),
    await tail(reader, { namespace, pod: 'web' }),
  ];
  expect(textsOf(log)).toEqual(['one']);

  await kube.delete(reader.binding);
  expect([await changes.outcome(), await log.outcome()]).toEqual(['FORBIDDEN', 'FORBIDDEN']);
  await expect
    .poll(() => live.last)
    .toMatchObject({ data: { cluster: { pods: null } }, errors: [{ extensions: { code: 'FORBIDDEN' } }] });

  await bind(kube, reader.subject, [reads('pods')], namespace);
  await expect.poll(() => live.last).toEqual({ data: { cluster: { pods: { totalCount: 1 } } } });
  expect(await reader.subscribe(LOGS, { namespace, pod: 'web' }).outcome()).toBe('FORBIDDEN');
});

test('people share one watch, while each write and log is impersonated, in a run too', async () => {
  const { namespace, running } = await loggingPods();
  await running('web', ['one']);
  const link = await watchedLink(gateway, plane);
  const { cluster } = link;
  await gateway.admin.mutate('clusterUpdate', { cluster, authorization: 'KUBERNETES' });
  const people = [await personWith([EVERYTHING], namespace), await personWith([EVERYTHING], namespace)];
  for (const each of people) {
    const live = await Live.open(each, inLab(`pods(namespace: "${namespace}") { totalCount }`, cluster));
    await expect.poll(() => live.last.data).toEqual({ cluster: { pods: { totalCount: 1 } } });
    await tail(each, { cluster, namespace, pod: 'web' });
    await new Deployer(kube, each, namespace).succeed([plain(configMap(each.user))], { cluster, name: each.user });
  }

  const whoAsked = (verb: string, path: RegExp) => [
    ...new Set(link.seen.filter((each) => each.verb === verb && path.test(each.url.pathname)).map(({ as }) => as)),
  ];
  expect(link.verbs('pods').filter((verb) => verb === 'list')).toEqual(['list']);
  expect(whoAsked('watch', /\/pods$/)).toEqual([undefined]);
  expect(whoAsked('get', /\/log$/)).toEqual(people.map(({ subject }) => subject.name));
  expect(whoAsked('write', /\/namespaces\//)).toEqual(people.map(({ subject }) => subject.name));
});

test('a deploy of a kind that the person may not change is refused before it starts', async () => {
  const namespace = await kube.createNamespace('shop');
  const developer = await personWith([rule('*', 'configmaps')], namespace);
  const at = new Deployer(kube, developer, namespace);
  await expect
    .poll(() => at.refusal([plain(configMap('page'), secret({}))]))
    .toMatch(/^FORBIDDEN: the cluster's RBAC does not let .* get secrets/);
  await at.succeed([plain(configMap('page'))]);
});

test('a mutation that the cluster refuses half way is not tried again with another grant', async () => {
  const namespace = await kube.createNamespace('shop');
  const link = await watchedLink(gateway, plane);
  const group = { cluster: link.cluster, namespace, name: 'settings' };
  await gateway.admin.mutate('clusterUpdate', { cluster: link.cluster, authorization: 'KUBERNETES' });
  await gateway.admin.mutate('envGroupSet', { ...group, secrets: { A: 'b' } });
  const developer = await person({ role: 'DEVELOPER' }, { role: 'DEVELOPER', namespaces: [namespace] });
  await bind(kube, developer.subject, [rule('*', 'configmaps'), reads('secrets')], namespace);
  const query = `{ ${inLab(`envGroup(namespace: "${namespace}", name: "settings") { secretKeys }`, link.cluster)} }`;
  await expect.poll(() => developer.data(query)).toEqual({ cluster: { envGroup: { secretKeys: ['A'] } } });

  expect(await developer.failure('envGroupDelete', group)).toMatch(/^FORBIDDEN/);
  const writes = link.seen.filter(({ verb, as, url }) => verb === 'write' && as && url.pathname.includes('/secrets'));
  expect(writes).toHaveLength(1);
  expect(await (await personWith([reads('configmaps')], namespace)).code(query)).toBe('FORBIDDEN');
});

test('a person who may not read pods still deploys, and follows their own run in a live query', async () => {
  const namespace = await kube.createNamespace('shop');
  const developer = await personWith([rule('*', 'deployments', 'apps')], namespace);
  const at = new Deployer(kube, developer, namespace);
  const run = await vi.waitFor(() => at.start([{ name: 'web', type: 'SERVICE', image: 'web:1' }]), 30_000);
  const live = await Live.open(developer, `run(id: "${run}") { status log { text } }`);
  await expect.poll(() => live.text).toMatch(/Deployment \\"web\\": (?!created)/);
  const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
  await kube.patch(`${at.path('deployments', 'web')}/status`, { status });
  await expect.poll(() => live.last.data).toMatchObject({ run: { status: 'SUCCEEDED' } });
});

test('a name with other letters than ASCII is impersonated as it is written', async () => {
  const [namespace, user] = [await kube.createNamespace('shop'), 'jürgen 李'];
  await issuer.grant(gateway.admin, { user, role: 'DEVELOPER' });
  await bind(kube, { kind: 'User', name: `${issuer.name}:${user}` }, [EVERYTHING], namespace);
  const client = gateway.client(await issuer.token({ sub: user }));
  await expect.poll(() => client.failure('envGroupSet', { cluster: 'lab', namespace, name: 'a' })).toBe('OK');
});

test('only an ADMIN without a scope makes a key that reaches the cluster, or changes its mode', async () => {
  const [scoped, unscoped] = [await person({ role: 'ADMIN', clusters: ['lab'] }), await person({ role: 'ADMIN' })];
  const key = { name: 'bot', role: 'VIEWER', clusters: ['lab'] };
  expect(await scoped.failure('apiKeyCreate', key)).toMatch(/^FORBIDDEN: cluster "lab" decides by its own RBAC/);
  expect(await scoped.failure('clusterUpdate', { cluster: 'lab', authorization: 'GATEWAY' })).toMatch(/^FORBIDDEN/);
  expect(await unscoped.failure('apiKeyCreate', key)).toBe('OK');
});

test('the mode is refused where the kubeconfig already impersonates', async () => {
  const config = parse(plane.kubeconfig);
  config.users[0].user.as = 'somebody';
  const kubeconfig = stringify(config);
  const refusal = /^INVALID_INPUT: authorization: .* already impersonates/;
  expect(
    await gateway.admin.failure('clusterRegister', { name: 'as', kubeconfig, authorization: 'KUBERNETES' }),
  ).toMatch(refusal);
  expect(await gateway.admin.failure('clusterUpdate', { cluster: 'lab', kubeconfig })).toMatch(refusal);
});

test('a gateway that may not review says so, and shows nothing', async () => {
  const token = await kube.tokenFor('kube-system', [{ verbs: ['list', 'watch'], apiGroups: ['*'], resources: ['*'] }], {
    clusterWide: true,
  });
  const name = uniqueName('weak');
  await gateway.admin.mutate('clusterRegister', {
    name,
    kubeconfig: kubeconfigFor({ ...plane, token }),
    authorization: 'KUBERNETES',
  });
  expect(await (await person({ role: 'VIEWER' })).request(`{ ${inLab('pods { totalCount }', name)} }`)).toMatchObject({
    data: { cluster: { pods: null } },
    errors: [{ extensions: { code: 'UNAVAILABLE' }, message: expect.stringContaining('create subjectaccessreviews') }],
  });

  await gateway.admin.failure('envGroupSet', { cluster: name, namespace: 'default', name: 'a' });
  expect(await (await person({ role: 'VIEWER' })).code('{ project { activity { totalCount } } }')).toBe('OK');
});
