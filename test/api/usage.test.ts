import fc from 'fast-check';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { startStandInMetrics } from '../../lab/stand-in-metrics.ts';
import { parseQuantity } from '../../src/kube/quantity.ts';
import { TestGateway } from '../harness/gateway.ts';
import { kubectl } from '../harness/kubectl.ts';
import { inLab, Live } from '../harness/live.ts';
import { HandMade } from '../harness/pods.ts';
import { list, read } from '../harness/queries.ts';

// A control plane of its own, since a metrics API is the whole cluster's.
let plane: ControlPlane;
let kube: Kube;
const gateway = new TestGateway({}, { usageMs: 200 });

beforeAll(async () => {
  [plane] = await Promise.all([startControlPlane({ controllers: false }), gateway.start()]);
  await gateway.register('lab', plane.kubeconfig);
  kube = new Kube(plane);
});
afterAll(async () => {
  await gateway.stop();
  await plane?.stop();
});

const COMPUTE = '{ cpuMillicores memoryBytes }';
const MIB = 2 ** 20;
const fresh = async () => new HandMade(kube, await kube.createNamespace('usage'));
const using = ({ namespace }: HandMade, name: string, ...cpus: string[]) => ({
  namespace,
  name,
  containers: cpus.map((cpu, index) => ({ name: `c${index}`, usage: { cpu, memory: '1024Ki' } })),
});

async function startMetrics() {
  const metrics = await startStandInMetrics(kube);
  onTestFinished(() => metrics.stop());
  return metrics;
}

test('a quantity has the value that the API server gives it, and is refused where that refuses it', async () => {
  const digits = fc.stringMatching(/^\d{1,12}$/);
  const suffix = fc.constantFrom(
    ...' n u m k M G T P Ki Mi Gi Ti Pi Ei e3 E-4 e+2 e-12 K ki mi GB e 1 i e1k'.split(' '),
  );
  const quantity = fc
    .tuple(
      fc.constantFrom('', '', '+'),
      fc.oneof(
        digits,
        fc.tuple(digits, digits).map((parts) => parts.join('.')),
        digits.map((it) => `.${it}`),
        digits.map((it) => `${it}.`),
      ),
      suffix,
    )
    .map((parts) => parts.join(''));
  // The answer is the canonical form, whose value a much simpler reading gives.
  const UNITS: Record<string, bigint> = Object.fromEntries([
    ...['n', 'u', 'm', '', 'k', 'M', 'G', 'T', 'P', 'E'].map((unit, index) => [unit, 1000n ** BigInt(index)]),
    ...['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'].map((unit, index) => [unit, 1024n ** BigInt(index + 1) * 10n ** 9n]),
  ]);
  const nanosOf = (canonical: string) => {
    const [, whole = '', fraction = '', exponent, unit = ''] =
      /^\+?(\d*)\.?(\d*)(?:[eE]([-+]?\d+)|(\w*))$/.exec(canonical) ?? [];
    const scale = exponent ? 10n ** BigInt(9 + Number(exponent)) : (UNITS[unit] ?? 0n);
    return (BigInt(whole + fraction) * scale) / 10n ** BigInt(fraction.length);
  };
  // An emptyDir's size is not rounded to thousandths, as a request is.
  const stored = (sizeLimit: string) =>
    kube
      .post<{ spec: { volumes: { emptyDir: { sizeLimit: string } }[] } }>(
        '/api/v1/namespaces/default/pods?dryRun=All',
        {
          metadata: { name: 'quantity' },
          spec: { containers: [{ name: 'main', image: 'none' }], volumes: [{ name: 'v', emptyDir: { sizeLimit } }] },
        },
      )
      .then(
        ({ spec }) => nanosOf(spec.volumes[0]?.emptyDir.sizeLimit ?? ''),
        (error) => (error.status === 400 ? undefined : Promise.reject(error)),
      );
  // From 1000E on the API server has no unit to print.
  const samples = fc
    .sample(quantity, { seed: 15, numRuns: 250 })
    .filter((text) => (parseQuantity(text) ?? 0n) < 10n ** 30n);
  const answers = await Promise.all(samples.map(async (text) => [text, await stored(text)]));
  expect(samples.map((text) => [text, parseQuantity(text)])).toEqual(answers);
  expect(answers.filter(([, nanos]) => nanos !== undefined).length).toBeGreaterThan(150);
});

test("the requests and limits of seeded pods, and their node's totals, are those of kubectl describe node", async () => {
  const [at, nodeName] = [await fresh(), uniqueName('node')];
  const overhead = { cpu: '15m', memory: '3Mi' };
  await kube.post('/api/v1/nodes', {
    metadata: { name: nodeName },
    status: { capacity: { cpu: '64', memory: '64Gi' } },
  });
  await kube.post('/apis/node.k8s.io/v1/runtimeclasses', {
    metadata: { name: 'heavy' },
    handler: 'heavy',
    overhead: { podFixed: overhead },
  });
  const amounts = (min: number, max: number) => {
    const amount = (unit: string) => fc.integer({ min, max }).map((number) => `${number}${unit}`);
    return fc.record({ cpu: amount('m'), memory: amount('Mi') }, { requiredKeys: [] });
  };
  const resources = fc.record({ requests: amounts(1, 500), limits: amounts(500, 900) });
  const spec = fc.record({
    containers: fc.array(fc.record({ resources }), { minLength: 1, maxLength: 3 }),
    initContainers: fc.array(fc.record({ resources, restartPolicy: fc.constantFrom('Always', undefined) }), {
      maxLength: 4,
    }),
    runtimeClassName: fc.constantFrom('heavy', undefined),
  });
  const named = (prefix: string, all: object[]) =>
    all.map((each, index) => ({ name: `${prefix}${index}`, image: 'none', ...each }));
  for (const [index, each] of fc.sample(spec, { seed: 15, numRuns: 40 }).entries()) {
    const containers = { containers: named('c', each.containers), initContainers: named('i', each.initContainers) };
    await kube.post(at.pods, { metadata: { name: `pod-${index}` }, spec: { ...each, ...containers, nodeName } });
  }

  type Totals = Record<'requests' | 'limits', { cpuMillicores: number | null; memoryBytes: number | null }>;
  const columns = ({ requests, limits }: Totals) =>
    [requests.cpuMillicores, limits.cpuMillicores, requests.memoryBytes, limits.memoryBytes].map((each) => each ?? 0);
  const fields = `requests ${COMPUTE} limits ${COMPUTE}`;
  const pods = await list<Totals & { name: string }>(
    gateway.admin,
    { kind: 'Pod', namespace: at.namespace },
    `name ... on Pod { ${fields} }`,
  );
  const { output } = await kubectl(plane, 'describe', 'node', nodeName);
  const described = (row: RegExp) =>
    [...(row.exec(output)?.[0] ?? '').matchAll(/(\S+) \(\d+%\)/g)].map(([, text]) => Number(parseQuantity(text)));
  const scaled = (nanos: number[]) => nanos.map((each, index) => each / (index < 2 ? 1e6 : 1e9));
  expect(pods.map(columns)).toEqual(pods.map(({ name }) => scaled(described(new RegExp(` ${name} .*`)))));
  expect(pods).toHaveLength(40);
  const node = await read<Totals>(gateway.admin, { kind: 'Node', name: nodeName }, `... on ClusterNode { ${fields} }`);
  expect(node && columns(node)).toEqual(scaled(described(/^ {2}cpu {2}.*\n {2}memory .*/m)));
});

// It counts requests, so it comes before the tests whose gateway polls.
test('however many ask, the metrics API gets one request in an interval, or one for each namespace if it must', async () => {
  const [one, two, metrics] = [await fresh(), await fresh(), await startMetrics()];
  const own = await new TestGateway({}, { usageMs: 3_600_000 }).start();
  onTestFinished(() => own.stop());
  for (const at of [one, two]) for (const name of ['a', 'b']) await at.pod(name, 'ready');
  metrics.measurements.pods = [using(one, 'a', '1m'), using(two, 'a', '2m')];
  const rules = [{ apiGroups: ['', 'metrics.k8s.io'], resources: ['pods'], verbs: ['list', 'watch'] }];
  await own.register('lab', plane.kubeconfig);
  await own.register('confined', kubeconfigFor({ ...plane, token: await kube.tokenFor(one.namespace, rules) }));
  const ask = async ({ namespace }: HandMade, cluster: string) =>
    list(
      await own.key({ role: 'VIEWER', namespaces: [namespace] }),
      { cluster, kind: 'Pod', namespace },
      '... on Pod { usage { cpuMillicores } }',
    );
  for (let round = 0; round < 3; round++) {
    const answers = await Promise.all([ask(one, 'lab'), ask(two, 'lab'), ask(one, 'confined')]);
    expect(answers).toEqual([1, 2, 1].map((cpuMillicores) => [{ usage: { cpuMillicores } }, { usage: null }]));
  }
  const ofConfined = `/apis/metrics.k8s.io/v1beta1/namespaces/${one.namespace}/pods`;
  expect(metrics.lists.toSorted()).toEqual([ofConfined, '/apis/metrics.k8s.io/v1beta1/pods']);
});

test('usage is null without the metrics API, follows it in a live query, and is UNAVAILABLE while it is down', async () => {
  const [at, nodeName] = [await fresh(), uniqueName('node')];
  await kube.post('/api/v1/nodes', { metadata: { name: nodeName } });
  await at.deployment('web', 'ready', {
    containers: [{ name: 'main', image: 'none', resources: { requests: { cpu: '0.1' } } }],
  });
  const live = await Live.open<{ cluster: unknown }>(
    gateway.admin,
    inLab(`deployments(namespace: "${at.namespace}") { nodes { usage ${COMPUTE} requests ${COMPUTE} pods { nodes { usage ${COMPUTE} } } } }
      resource(kind: "Node", name: "${nodeName}") { ... on ClusterNode { usage ${COMPUTE} } }`),
  );
  const showing = (usage: object | null, ofNode: object | null) => {
    const deployment = { usage, requests: { cpuMillicores: 100, memoryBytes: null }, pods: { nodes: [{ usage }] } };
    return { data: { cluster: { deployments: { nodes: [deployment] }, resource: { usage: ofNode } } } };
  };
  expect(live.last).toEqual(showing(null, null));

  const metrics = await startMetrics();
  metrics.measurements = {
    nodes: [{ name: nodeName, usage: { cpu: '2', memory: '1Gi' } }],
    pods: [using(at, 'web', '123456789n', '1m')],
  };
  await expect
    .poll(() => live.last)
    .toEqual(
      showing({ cpuMillicores: 124.456789, memoryBytes: 2 * MIB }, { cpuMillicores: 2000, memoryBytes: 1024 * MIB }),
    );
  metrics.crash();
  await expect
    .poll(() => live.last.errors?.map(({ extensions }) => extensions?.code))
    .toEqual(Array(3).fill('UNAVAILABLE'));
});

test('a live search is sorted by usage as that changes, with the unmeasured last', async () => {
  const [at, metrics] = [await fresh(), await startMetrics()];
  for (const name of ['a', 'b', 'c']) await at.pod(name, 'ready');
  const live = await Live.open<{ search: { nodes: { name: string }[] } }>(
    gateway.admin,
    `search(filter: {kinds: ["Pod"], namespaces: ["${at.namespace}"]}, orderBy: [{field: CPU, direction: DESC}]) { nodes { name } }`,
  );
  const order = () => live.last.data?.search.nodes.map(({ name }) => name).join();
  metrics.measurements.pods = [using(at, 'b', '9m'), using(at, 'c', '10m')];
  await expect.poll(order).toBe('c,b,a');
  metrics.measurements.pods = [using(at, 'b', '1'), using(at, 'c', '10m')];
  await expect.poll(order).toBe('b,c,a');
});
