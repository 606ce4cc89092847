import type { V1Deployment, V1Service } from '@kubernetes/client-node';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { actionsOf, Deployer, objectOf, plain, yamlOf } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { kubectlApply } from '../harness/kubectl.ts';

const { gateway, kube, cluster } = useGateway();
const newNamespace = async () => new Deployer(kube, gateway.admin, await kube.createNamespace('deploy'));

const labels = { app: 'web' };
function deployment(container: object, spec: object = {}) {
  const template = { metadata: { labels }, spec: { containers: [{ name: 'web', image: 'web:1', ...container }] } };
  return objectOf('apps/v1 Deployment', 'web', {
    spec: { replicas: 0, selector: { matchLabels: labels }, template, ...spec },
  });
}
const service = (...ports: object[]) => objectOf('v1 Service', 'web', { spec: { ports } });
const containerOf = ({ spec }: V1Deployment) => spec?.template.spec?.containers[0];
const linesOf = (diff?: string | null) =>
  diff
    ?.split('\n')
    .filter((line) => /^[-+] /.test(line))
    .map((line) => line.replace(/ +/, ' '));

const [KEEP, DEBUG] = [
  { name: 'KEEP', value: '1' },
  { name: 'DEBUG', value: '1' },
];
const FROM_FIELD = { valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } } };
const [HTTP, TCP] = [{ httpGet: { port: 80, path: '/', scheme: 'HTTP' } }, { tcpSocket: { port: 80 } }];

const INSTALLERS: Record<string, (at: Deployer, object: object) => Promise<unknown>> = {
  'kubectl apply': (at, object) => kubectlApply(cluster, yamlOf(object), '-n', at.namespace),
  'kubectl apply --server-side': (at, object) =>
    kubectlApply(cluster, yamlOf(object), '-n', at.namespace, '--server-side'),
  'Helm 3': (at, object) => kube.post(`${at.path('deployments')}?fieldManager=helm`, object),
  'Helm 4': (at, object) => kube.patch(`${at.path('deployments', 'web')}?fieldManager=helm`, object, 'apply'),
};

describe.each(Object.entries(INSTALLERS))('an object from %s', (_, install) => {
  const before = deployment({ env: [KEEP, DEBUG], readinessProbe: HTTP });

  test("loses what a later manifest drops, and keeps a controller's fields", async () => {
    const at = await newNamespace();
    await install(at, before);
    const injected = {
      spec: { template: { spec: { containers: [{ name: 'web', env: [{ name: 'MESH', value: 'on' }] }] } } },
    };
    await kube.patch(`${at.path('deployments', 'web')}?fieldManager=mesh`, injected, 'strategic');
    await at.succeed([plain(before)]);
    const run = await at.succeed([plain(deployment({ env: [KEEP], readinessProbe: HTTP }))]);
    expect(actionsOf(run)).toEqual(['CONFIGURED Deployment/web']);
    expect(
      containerOf(await at.deployment('web'))
        ?.env?.map(({ name }) => name)
        .sort(),
    ).toEqual(['KEEP', 'MESH']);
  });

  test('takes another kind of value and probe in its first deploy, as the dry run says without writing', async () => {
    const at = await newNamespace();
    await install(at, before);
    const apps = [plain(deployment({ env: [{ name: 'KEEP', ...FROM_FIELD }], readinessProbe: TCP }))];
    const [change] = (await at.succeed(apps, { dryRun: true })).changes;
    expect(linesOf(change?.diff)).toEqual(
      expect.arrayContaining(['- - name: DEBUG', '+ valueFrom:', '- httpGet:', '+ tcpSocket:']),
    );
    expect((await at.deployment('web')).metadata?.managedFields?.map(({ manager }) => manager)).not.toContain(
      'fairlead-deploy',
    );

    expect((await at.succeed(apps)).warnings).toEqual([]);
    const { env, readinessProbe } = containerOf(await at.deployment('web')) ?? {};
    expect([env, readinessProbe?.httpGet, readinessProbe?.tcpSocket]).toEqual([
      [{ name: 'KEEP', ...FROM_FIELD }],
      undefined,
      TCP.tcpSocket,
    ]);
  });
});

test('a default that contradicts the new manifest gives way', async () => {
  const at = await newNamespace();
  await at.succeed([plain(deployment({}))]);
  const run = await at.succeed([plain(deployment({}, { strategy: { type: 'Recreate' } }))]);
  expect([(await at.deployment('web')).spec?.strategy, run.warnings]).toEqual([{ type: 'Recreate' }, []]);
});

test('an edit by hand that contradicts the manifest gives way, with a warning', async () => {
  const at = await newNamespace();
  const apps = [plain(service({ name: 'http', port: 80 }))];
  await at.succeed(apps);
  await kube.patch(at.path('services', 'web'), [{ op: 'replace', path: '/spec/ports/0/port', value: 81 }], 'json');
  expect((await at.succeed(apps)).warnings).toEqual([
    'Service "web": what others had set in spec.ports contradicted the manifest, and is gone',
  ]);
  expect((await at.find<V1Service>('services', 'web'))?.spec?.ports?.map(({ port }) => port)).toEqual([80]);
});

test("a manifest that would break another's sidecar is refused, and the sidecar stays", async () => {
  const at = await newNamespace();
  const withVolumes = (volumes: object[]) => {
    const spec = { volumes, containers: [{ name: 'web', image: 'web:1' }] };
    return [plain(deployment({}, { template: { metadata: { labels }, spec } }))];
  };
  await at.succeed(withVolumes([{ name: 'shared', emptyDir: {} }]));
  const sidecar = { name: 'proxy', image: 'proxy:1', volumeMounts: [{ name: 'shared', mountPath: '/shared' }] };
  await kube.patch(
    at.path('deployments', 'web'),
    { spec: { template: { spec: { containers: [sidecar] } } } },
    'strategic',
  );
  expect((await at.deploy(withVolumes([]))).error).toContain('Not found: "shared"');
  expect((await at.deployment('web')).spec?.template.spec?.containers).toHaveLength(2);
});

test('a variable may be repeated, as with kubectl apply', async () => {
  const at = await newNamespace();
  const paths = (...values: string[]) => values.map((value) => ({ name: 'PATH', value }));
  const seen = [];
  for (const env of [
    paths('/a', '$(PATH):/b'),
    paths('/a', '$(PATH):/b'),
    paths('/c', '$(PATH):/b'),
    paths('/d'),
    [],
  ]) {
    seen.push(...actionsOf(await at.succeed([plain(deployment({ env }))])));
    expect(containerOf(await at.deployment('web'))?.env ?? []).toEqual(env);
  }
  expect(seen.map((each) => each.split(' ')[0])).toEqual([
    'CREATED',
    'UNCHANGED',
    'CONFIGURED',
    'CONFIGURED',
    'CONFIGURED',
  ]);
});

describe('after any edits of the manifest and by hand, a deploy leaves what the manifest asks', () => {
  const variable = fc.tuple(
    fc.constantFrom('A', 'B', 'C'),
    fc.constantFrom<object>({ value: '1' }, { value: '2' }, FROM_FIELD),
  );
  const choices = fc.record({
    env: fc.array(
      variable.map(([name, source]) => ({ name, ...source })),
      { maxLength: 3 },
    ),
    readinessProbe: fc.constantFrom(undefined, HTTP, TCP),
    strategy: fc.constantFrom(undefined, { type: 'Recreate' }, { type: 'RollingUpdate' }),
    ports: fc.subarray(
      [
        { name: 'http', port: 80 },
        { name: 'admin', port: 90 },
      ],
      { minLength: 1 },
    ),
  });
  const CONTAINER = '/spec/template/spec/containers/0';
  const HAND_EDITS = {
    env: ['deployments', `${CONTAINER}/env/0/value`, 'by hand'],
    readinessProbe: ['deployments', `${CONTAINER}/readinessProbe`, { exec: { command: ['true'] } }],
    strategy: ['deployments', '/spec/strategy', { type: 'Recreate' }],
    ports: ['services', '/spec/ports/0/port', 81],
  } as const;
  const aspects = Object.keys(HAND_EDITS) as (keyof typeof HAND_EDITS)[];
  const round = fc.record({
    wanted: choices,
    isByKubectl: fc.nat(5).map((n) => n === 0),
    edits: fc.subarray(aspects, { maxLength: 2 }),
  });
  const sequences = fc.sample(fc.array(round, { minLength: 7, maxLength: 7 }), {
    seed: 12,
    numRuns: Number(process.env.MODEL_RUNS ?? 3),
  });

  test.for(sequences.map((rounds) => ({ rounds })))('sequence %#', async ({ rounds }) => {
    const [at, elsewhere] = [await newNamespace(), await newNamespace()];
    const editedByHand = new Set<string>();
    for (const { wanted, isByKubectl, edits } of rounds) {
      const { env, readinessProbe, strategy, ports } = wanted;
      const objects = [deployment({ env, readinessProbe }, { strategy }), service(...ports)];
      if (isByKubectl) await kubectlApply(cluster, yamlOf(...objects), '-n', at.namespace);
      else {
        const predicted = await at.succeed([plain(...objects)], { dryRun: true });
        expect(actionsOf(await at.succeed([plain(...objects)]))).toEqual(actionsOf(predicted));
        const fresh = await kube.post<V1Deployment>(`${elsewhere.path('deployments')}?dryRun=All`, objects[0]);
        const live = await at.deployment('web');
        expect(containerOf(live)?.env).toEqual(containerOf(fresh)?.env);
        // What was set by hand stays for as long as the manifest is silent about it.
        if (readinessProbe || !editedByHand.has('readinessProbe'))
          expect(containerOf(live)?.readinessProbe).toEqual(containerOf(fresh)?.readinessProbe);
        if (strategy || !editedByHand.has('strategy')) expect(live.spec?.strategy).toEqual(fresh.spec?.strategy);
        const served = (await at.find<V1Service>('services', 'web'))?.spec?.ports?.map(({ name, port }) => ({
          name,
          port,
        }));
        expect(served?.filter(({ name, port }) => port !== 81 || ports.some((each) => each.name === name))).toEqual(
          ports,
        );
      }
      for (const aspect of edits) {
        const [plural, path, value] = HAND_EDITS[aspect];
        // An edit that does not fit the object is refused, as it would be for a person.
        await kube
          .patch(`${at.path(plural, 'web')}?fieldManager=kubectl-edit`, [{ op: 'add', path, value }], 'json')
          .then(() => editedByHand.add(aspect), String);
      }
    }
  });
});
