import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { INFRA_KINDS, type InfraKindName } from '../../src/features/infra/kinds.ts';
import { packaged } from '../../src/lib/package-root.ts';

type Spec = Record<string, unknown>;

const LEAST: Record<InfraKindName, Spec> = {
  TEST: {},
  ECR: { region: 'us-east-1' },
  EKS: { region: 'us-east-1' },
  GCR: { region: 'us-central1' },
  GKE: { region: 'us-central1' },
  DOCR: { region: 'nyc3' },
  DOKS: { region: 'nyc3' },
};

const check = (kind: InfraKindName, spec: Spec = {}, name = 'shop') =>
  INFRA_KINDS[kind].check(name, { ...LEAST[kind], ...spec });

const refusal = (path: string, message: string) =>
  expect.objectContaining({
    code: 'INVALID_INPUT',
    issues: [{ path: path.split('.'), message: expect.stringContaining(message) }],
  });

test.each<[InfraKindName, Spec]>([
  ['TEST', { seconds: 2, message: '' }],
  ['EKS', { machineType: 't3.medium', nodeCount: 2 }],
  ['GKE', { machineType: 'e2-medium', nodeCount: 2 }],
  ['DOCR', { subscriptionTier: 'basic' }],
  ['DOKS', { machineType: 's-2vcpu-4gb', nodeCount: 2 }],
])('%s defaults to %j, for a null too', (kind, defaults) => {
  const nulls = Object.fromEntries(Object.keys(defaults).map((key) => [key, null]));
  expect(check(kind)).toEqual({ ...LEAST[kind], ...defaults });
  expect(check(kind, nulls)).toEqual(check(kind));
});

test('DOCR leaves its region to DigitalOcean', () => {
  expect(check('DOCR', { region: null })).toStrictEqual({ subscriptionTier: 'basic' });
});

test.each<[InfraKindName, string, (string | number)[]]>([
  ['TEST', 'seconds', [0, 3600]],
  ['TEST', 'message', ['$\u007bfile("x")} %{if} $(id)\n😀', 'x'.repeat(10_000)]],
  ['ECR', 'region', ['ap-southeast-7', 'us-gov-west-1', 'cn-northwest-1', 'eusc-de-east-1']],
  ['EKS', 'machineType', ['m7i-flex.large', 'c7g.metal', 'r7iz.metal-16xl', 'u-6tb1.56xlarge']],
  ['GCR', 'region', ['europe-west12', 'northamerica-northeast2']],
  ['GKE', 'machineType', ['n2d-standard-4', 'e2-custom-4-8192', 'c3-standard-8-lssd']],
  ['DOKS', 'machineType', ['c-4', 'so1_5-2vcpu-16gb', 's-2vcpu-4gb-amd']],
  ['DOKS', 'nodeCount', [1, 100]],
])('%s takes each real %s unchanged', (kind, key, values) => {
  expect(values.map((value) => check(kind, { [key]: value })[key])).toEqual(values);
});

test.each<[InfraKindName, string, unknown[], string]>([
  ['TEST', 'seconds', [-1, 3601, 1.5, '2'], 'a whole number from 0 to 3600'],
  ['TEST', 'message', ['x'.repeat(10_001)], 'at most 10000'],
  ['TEST', 'message', ['a\0', '\ud83d'], 'cannot hold'],
  ['ECR', 'region', [null, '', 'us-east-1a', 'US-EAST-1', 'us-central1', 'us-east-1\n'], 'such as us-east-1'],
  ['EKS', 'machineType', ['t3', 'e2-medium', 't3.*', `t3.${'x'.repeat(61)}`], 'such as t3.medium'],
  ['EKS', 'nodeCount', [0, 101], 'from 1 to 100'],
  ['GKE', 'region', ['us-central1-a', 'us-east-1', 'us'], 'not a zone'],
  ['GKE', 'machineType', ['t3.medium'], 'such as e2-medium'],
  ['DOCR', 'subscriptionTier', ['Basic', 'free'], 'starter, basic or professional'],
  ['DOKS', 'region', ['nyc', 'us-east-1'], 'such as nyc3'],
])('%s refuses a bad %s and says what it expects', (kind, key, values, message) => {
  const path = `spec.${INFRA_KINDS[kind].module}.${key}`;
  for (const value of values) expect(() => check(kind, { [key]: value })).toThrow(refusal(path, message));
});

test.each<[InfraKindName, number]>([
  ['ECR', 56],
  ['EKS', 49],
  ['GCR', 56],
  ['GKE', 23],
  ['DOCR', 56],
  ['DOKS', 40],
])('%s takes a plain name of up to %i characters', (kind, max) => {
  for (const name of ['a', 'shop-2', 'a'.repeat(max)]) expect(check(kind, {}, name)).toMatchObject(LEAST[kind]);
  for (const name of ['a'.repeat(max + 1), '', 'Shop', '2shop', 'shop-', 'a--b', 'a_b', 'a.b', 'shop\n']) {
    expect(() => check(kind, {}, name)).toThrow(refusal('name', `1 to ${max} `));
  }
});

const CLUSTER_OUTPUTS = { endpoint: 'https://203.0.113.7', certificate_authority: 'Q0E=' };
const reached = (cloud: Spec) => ({ cluster: { server: 'https://203.0.113.7', certificateAuthority: 'Q0E=', cloud } });
const REGISTRY = { url: 'registry.example.com/shop' };

const JOINS: [InfraKindName, Spec, Spec][] = [
  ['ECR', REGISTRY, { registry: REGISTRY }],
  ['GCR', REGISTRY, { registry: REGISTRY }],
  ['DOCR', REGISTRY, { registry: REGISTRY }],
  [
    'EKS',
    { ...CLUSTER_OUTPUTS, cluster_name: 'shop-3fa9c1', region: 'us-east-1' },
    reached({ provider: 'AWS', name: 'shop-3fa9c1', region: 'us-east-1' }),
  ],
  ['GKE', CLUSTER_OUTPUTS, reached({ provider: 'GOOGLE' })],
  ['DOKS', { ...CLUSTER_OUTPUTS, cluster_id: 'bd5f' }, reached({ provider: 'DIGITAL_OCEAN', id: 'bd5f' })],
];

/** The first labels of a module's blocks of one type, such as the names of its variables. */
function declared(module: string, block: string): string[] {
  const files = readdirSync(packaged(`modules/${module}`)).filter((file) => file.endsWith('.tf'));
  const source = files.map((file) => readFileSync(packaged(`modules/${module}/${file}`), 'utf8')).join('\n');
  return source.match(new RegExp(`(?<=^${block} ")\\w+`, 'gm')) ?? [];
}

describe.each(JOINS)('%s', (name, outputs, joining) => {
  const kind = INFRA_KINDS[name];

  test('joins the project by outputs that its module has, and needs each of them', () => {
    expect(kind.provisioned?.({ ...outputs, other: 1 })).toEqual(joining);
    for (const key of Object.keys(outputs)) {
      expect(declared(kind.module, 'output')).toContain(key);
      expect(() => kind.provisioned?.({ ...outputs, [key]: '' })).toThrow(key);
    }
  });

  test('guards a resource that its module has', () => {
    expect(declared(kind.module, 'resource').filter((type) => kind.protectedTypes.includes(type))).toHaveLength(1);
  });
});

test.each(Object.keys(LEAST) as InfraKindName[])('the module of %s declares just the variables it is sent', (name) => {
  const { module, provider } = INFRA_KINDS[name];
  const ofProvider = provider ? { AWS: ['role_arn'], GOOGLE: ['project'], DIGITAL_OCEAN: [] }[provider] : [];
  const ofSpec = Object.keys(check(name)).map((key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`));
  expect(declared(module, 'variable').sort()).toEqual(['name', 'tags', ...ofProvider, ...ofSpec].sort());
});

test('every module has a kind', () => {
  const modules = Object.values(INFRA_KINDS).map(({ module }) => module);
  expect(readdirSync(packaged('modules')).sort()).toEqual(modules.sort());
});
