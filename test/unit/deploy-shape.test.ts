import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OPERATOR } from '../../src/features/access/caller.ts';
import type { Droplet } from '../../src/features/builds/droplet.ts';
import { type AppInput, readApp } from '../../src/features/deploys/app.ts';
import { itemsOf } from '../../src/features/deploys/deploy.ts';
import { promoted } from '../../src/features/deploys/promotion.ts';
import { shapeDeploy } from '../../src/features/deploys/shape.ts';
import { pullSecretName } from '../../src/features/pull-secrets/secret.ts';
import { NodeBudget } from '../../src/kube/manifests/yaml.ts';
import { valueAt } from '../../src/kube/objects.ts';
import { Failure } from '../../src/lib/errors.ts';
import { parseAddress } from '../../src/oci/address.ts';
import { configMap, objectOf, yamlOf } from '../harness/deploys.ts';

const REGISTRIES = ['team', 'tools'].map((name) => ({
  ...parseAddress('', `registry.test/${name}`),
  secretName: name,
}));
const IDENTITY = { 'fairlead.dev/deploy': 'shop', 'fairlead.dev/app': 'web' };
const WEB = { name: 'web', type: 'SERVICE', image: 'web:1' } as const;
const POD = 'spec.template.spec';

async function shape(inputs: AppInput[], droplet?: Droplet) {
  const read = inputs.map((input, index) => readApp(`apps.${index}`, input, droplet, new NodeBudget(10_000)));
  const items = itemsOf(shapeDeploy({ namespace: 'demo', name: 'shop' }, await Promise.all(read), REGISTRIES).stages);
  const names = items.map(({ manifest }) => `${manifest.kind}/${manifest.metadata.name}`);
  return { names, at: (name: string, path: string) => valueAt(items[names.indexOf(name)]?.manifest, path.split('.')) };
}

const deployment = (spec: unknown, name = 'web') => objectOf('apps/v1 Deployment', name, { spec });
const service = (spec: object, name = 'web') => objectOf('v1 Service', name, { spec });

test('a SERVICE with a port is probed there, and one without has no Service and must stay up', async () => {
  const served = await shape([{ ...WEB, port: 80 }]);
  expect(served.at('Deployment/web', `${POD}.containers`)).toEqual([
    {
      name: 'web',
      image: 'web:1',
      ports: [{ containerPort: 80 }],
      readinessProbe: { tcpSocket: { port: 80 }, periodSeconds: 3 },
    },
  ]);
  expect(served.at('Service/web', 'spec')).toEqual({ selector: IDENTITY, ports: [{ port: 80, targetPort: 80 }] });
  const worker = await shape([{ ...WEB, main: yamlOf(service({ type: 'NodePort' })) }]);
  expect([worker.names, worker.at('Deployment/web', 'spec.minReadySeconds')]).toEqual([['Deployment/web'], 5]);
});

test("the app's fields go into the container with its name, and all else stays", async () => {
  const proxy = { name: 'proxy', image: 'registry.test/tools/proxy' };
  const web = {
    name: 'web',
    env: [
      { name: 'A', valueFrom: {} },
      { name: 'B', value: '$(A)' },
    ],
    envFrom: null,
    args: ['-v'],
  };
  const selector = { matchLabels: { app: 'old' } };
  const main = yamlOf(
    deployment(
      { selector, template: { spec: { containers: [proxy, web], imagePullSecrets: [{ name: 'team' }] } } },
      'site',
    ),
  );
  const app = {
    ...WEB,
    image: 'registry.test/team/web',
    command: ['serve'],
    env: { C: '3', A: '1' },
    envGroups: ['shared'],
    main,
  };
  const { at } = await shape([app]);
  expect(at('Deployment/site', 'spec')).toEqual({
    selector,
    template: {
      metadata: { labels: { app: 'old', 'app.kubernetes.io/name': 'web', ...IDENTITY } },
      spec: {
        imagePullSecrets: [{ name: 'team' }, { name: 'tools' }],
        containers: [
          proxy,
          {
            name: 'web',
            image: 'registry.test/team/web',
            command: ['serve'],
            args: ['-v'],
            env: [
              { name: 'A', value: '1' },
              { name: 'B', value: '$(A)' },
              { name: 'C', value: '3' },
            ],
            envFrom: [{ configMapRef: { name: 'shared' } }, { secretRef: { name: 'shared', optional: true } }],
          },
        ],
      },
    },
  });
});

test('a Service or an autoscaler of another workload is left alone', async () => {
  const cache = { selector: { app: 'cache' }, ports: [{ port: 6379 }] };
  const scaler = (name: string) =>
    objectOf('autoscaling/v2 HorizontalPodAutoscaler', name, { spec: { scaleTargetRef: { name } } });
  const main = yamlOf(
    deployment({}, 'cache'),
    service(cache, 'cache'),
    deployment({}),
    service({ ports: [{ port: 80 }] }),
  );
  const { at } = await shape([{ ...WEB, port: 8080, main, post: yamlOf(scaler('cache'), scaler('placeholder')) }]);
  expect([at('Deployment/cache', 'spec'), at('Service/cache', 'spec')]).toEqual([{}, cache]);
  expect(at('Service/web', 'spec')).toEqual({ selector: IDENTITY, ports: [{ port: 80, targetPort: 8080 }] });
  expect(
    ['cache', 'placeholder'].map((name) => at(`HorizontalPodAutoscaler/${name}`, 'spec.scaleTargetRef.name')),
  ).toEqual(['cache', 'web']);
});

test('a JOB never restarts, and comes after the rest of main; what two apps share is applied once', async () => {
  const job = objectOf('batch/v1 Job', 'migrate', { spec: { template: { spec: { restartPolicy: 'OnFailure' } } } });
  const pre = yamlOf(configMap('shared'));
  const { names, at } = await shape([
    {
      name: 'migrate',
      type: 'JOB',
      image: 'web:1',
      pre,
      main: yamlOf(job, service({}, 'peer'), configMap('sql')),
      post: yamlOf(configMap('done')),
    },
    { ...WEB, pre },
  ]);
  expect(names).toEqual([
    'ConfigMap/shared',
    'ConfigMap/sql',
    'Service/peer',
    'Job/migrate',
    'ConfigMap/done',
    'Deployment/web',
  ]);
  expect(at('Job/migrate', 'spec')).toMatchObject({ backoffLimit: 0, template: { spec: { restartPolicy: 'Never' } } });
});

test("a build gives its image, its process's command, its pull secrets and PORT", async () => {
  const processes = ['web', 'worker'].map((type) => ({ type, command: type, isDefault: type === 'web' }));
  const droplet = { image: `registry.test/team/web@sha256:${'0'.repeat(64)}`, pullSecrets: ['builders'], processes };
  const { at } = await shape([{ name: 'web', type: 'SERVICE', build: 'run_1', process: 'worker', port: 80 }], droplet);
  expect(at('Deployment/web', POD)).toMatchObject({
    imagePullSecrets: [{ name: 'builders' }, { name: 'team' }],
    containers: [{ image: droplet.image, command: ['/cnb/process/worker'], env: [{ name: 'PORT', value: '80' }] }],
  });
});

test.for<[Partial<AppInput>, string]>([
  [{ name: 'Web' }, 'apps.0.name: expected 1 to 63 lower-case'],
  [{ type: undefined }, 'apps.0.type: app "web" has `image`, so it needs a type'],
  [{ type: undefined, image: undefined }, 'apps.0: app "web" needs a type, or manifests'],
  [{ image: undefined }, 'apps.0.image: app "web" needs `image` or `build`'],
  [{ image: 'Web:1' }, "apps.0.image: the image's repository must be"],
  [{ build: 'run_1' }, 'apps.0.image: give either `image` or `build`'],
  [{ process: 'web' }, 'apps.0.process: only a `build` has processes'],
  [{ type: 'JOB', port: 80 }, 'apps.0.port: a JOB has none'],
  [{ port: 0 }, 'apps.0.port: expected 1 to 65535'],
  [{ env: { 'A=B': '' } }, 'apps.0.env: a name is printable ASCII'],
  [
    { main: yamlOf(deployment({ template: { spec: { containers: 'web' } } })) },
    'line 1: spec.template.spec.containers: expected array',
  ],
  [{ pre: yamlOf({ ...configMap('a'), metadata: { name: 'a', namespace: 'Not/One' } }) }, 'names no valid namespace'],
  [
    { post: yamlOf(deployment({})) },
    'post, document 1, line 1: Deployment "web" is also in app "web", where it differs',
  ],
])('%j is refused', async ([fields, message]) => {
  await expect(shape([{ ...WEB, ...fields }])).rejects.toThrow(message);
});

test('whatever a Deployment holds, it is refused or both it and its Service select its pods', async () => {
  const labels = fc.dictionary(fc.constantFrom('app', 'tier', ...Object.keys(IDENTITY)), fc.constantFrom('a', 'b'));
  const sloppy = <T>(fields: Record<string, fc.Arbitrary<T>>) =>
    fc.oneof(
      { arbitrary: fc.record(fields, { requiredKeys: [] }), weight: 8 },
      fc.constant(null),
      fc.jsonValue({ maxDepth: 1 }),
    );
  const template = sloppy<unknown>({
    metadata: sloppy({ labels }),
    spec: sloppy({ containers: fc.array(sloppy({ name: fc.string() }), { maxLength: 2 }) }),
  });
  const property = fc.asyncProperty(
    sloppy<unknown>({ selector: sloppy({ matchLabels: labels }), template }),
    async (spec) => {
      const shaped = await shape([{ ...WEB, port: 80, main: JSON.stringify(deployment(spec)) }]).catch(
        (error: Error) => error,
      );
      if (shaped instanceof Error) return void expect(shaped).toBeInstanceOf(Failure);
      const selectors = [
        shaped.at('Deployment/web', 'spec.selector.matchLabels'),
        shaped.at('Service/web', 'spec.selector'),
      ];
      for (const selector of selectors)
        expect(shaped.at('Deployment/web', 'spec.template.metadata.labels')).toMatchObject(Object(selector));
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 400 });
});

test('replicas, cpu, memory, readinessPath and host need no manifest', async () => {
  const typed = {
    port: 8080,
    replicas: 3,
    cpu: '250m',
    memory: '512Mi',
    readinessPath: '/healthz',
    host: 'shop.example.com',
  };
  const { names, at } = await shape([{ ...WEB, ...typed }]);
  expect([names, at('Deployment/web', 'spec.replicas')]).toEqual([['Deployment/web', 'Service/web', 'Ingress/web'], 3]);
  expect(at('Deployment/web', `${POD}.containers.0.resources`)).toEqual({
    requests: { cpu: '250m', memory: '512Mi' },
    limits: { memory: '512Mi' },
  });
  expect(at('Deployment/web', `${POD}.containers.0.readinessProbe`)).toEqual({
    httpGet: { path: '/healthz', port: 8080 },
    periodSeconds: 3,
  });
  const backend = { service: { name: 'web', port: { number: 8080 } } };
  expect(at('Ingress/web', 'spec.rules')).toEqual([
    { host: typed.host, http: { paths: [{ path: '/', pathType: 'Prefix', backend }] } },
  ]);
});

test("those fields go into the app's own manifests, and all else stays", async () => {
  const own = {
    name: 'web',
    resources: { limits: { cpu: '2' } },
    readinessProbe: { exec: { command: ['true'] }, timeoutSeconds: 9 },
  };
  const ports = [
    { name: 'metrics', port: 9090 },
    { name: 'http', port: 80, targetPort: 8080 },
  ];
  const main = yamlOf(
    deployment({ replicas: 1, template: { spec: { containers: [own] } } }),
    service({ ports }, 'front'),
  );
  const { at } = await shape([
    { ...WEB, main, port: 8080, replicas: 0, cpu: '1', readinessPath: '/', host: '*.example.com' },
  ]);
  expect(at('Deployment/web', 'spec.replicas')).toBe(0);
  expect(at('Deployment/web', `${POD}.containers.0.resources`)).toEqual({
    limits: { cpu: '2' },
    requests: { cpu: '1' },
  });
  expect(at('Deployment/web', `${POD}.containers.0.readinessProbe`)).toEqual({
    httpGet: { path: '/', port: 8080 },
    timeoutSeconds: 9,
  });
  expect(at('Ingress/web', 'spec.rules.0.http.paths.0.backend.service')).toEqual({
    name: 'front',
    port: { number: 80 },
  });
});

test.for<[Partial<AppInput>, string]>([
  [{ replicas: -1 }, 'replicas: it cannot be negative'],
  [{ type: 'JOB', replicas: 2 }, 'replicas: a JOB has none'],
  [
    { replicas: 2, main: yamlOf(objectOf('apps/v1 DaemonSet', 'web')) },
    'replicas: a DaemonSet has one pod on each node',
  ],
  [{ cpu: 'half' }, 'cpu: expected cores'],
  [{ memory: '512m' }, 'memory: expected at least 1Mi'],
  [{ memory: '512MB' }, 'memory: expected at least 1Mi'],
  [{ readinessPath: '/healthz' }, 'port: app "web" has `readinessPath`, so it needs a port'],
  [{ port: 80, readinessPath: 'healthz' }, 'readinessPath: expected a path'],
  [{ port: 80, host: 'https://example.com' }, 'host: expected a name'],
  [
    { port: 80, host: 'example.com', main: yamlOf(service({ type: 'ExternalName' })) },
    'host: no Service in `main` leads to port 80',
  ],
  [{ type: undefined, image: undefined, cpu: '1', main: '' }, 'type: app "web" has `cpu`'],
])('%j is refused with its cause', async ([more, cause]) => {
  await expect(shape([{ ...WEB, ...more }])).rejects.toThrow(`apps.0.${cause}`);
});

test("a promotion drops the pull secrets of the source's build and registries, and keeps the author's", async () => {
  const droplet = {
    image: 'registry.test/team/web@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef',
    pullSecrets: ['of-build', 'named'],
  };
  const main = yamlOf(deployment({ template: { spec: { imagePullSecrets: [{ name: 'named' }] } } }));
  const app = await readApp(
    'apps.0',
    { name: 'web', type: 'SERVICE', build: 'run_1', main },
    droplet,
    new NodeBudget(10_000),
  );
  const registry = (id: string) => ({ ...parseAddress('', 'registry.test/team'), secretName: pullSecretName({ id }) });
  const { stages } = shapeDeploy({ namespace: 'staging', name: 'shop' }, [app], [registry('reg_a')]);
  const source = { caller: OPERATOR, stages, registryIds: ['reg_a'], restart: false, prune: false };
  const [item] = itemsOf(
    promoted(source, { from: 'staging', to: 'live', hosts: {}, registries: [registry('reg_b')] }).stages,
  );
  expect(valueAt(item?.manifest, `${POD}.imagePullSecrets`.split('.'))).toEqual([
    { name: 'named' },
    { name: 'fairlead-reg-b' },
  ]);
});
