import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { KubeError, uniqueName } from '../../lab/kube.ts';
import { ensurePrograms } from '../../lab/programs.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { useGateway } from '../harness/fixture.ts';
import { failureOf, type ListArguments, listQuery, names } from '../harness/queries.ts';

const { gateway, kube } = useGateway();

const RUNS = 400;

type Selectors = { labelSelector?: string; fieldSelector?: string };

async function serverNames(path: string, query: Selectors): Promise<string[] | string> {
  try {
    const { items } = await kube.get<{ items: { metadata: { name: string } }[] }>(path, { query });
    return items.map(({ metadata }) => metadata.name);
  } catch (error) {
    if (error instanceof KubeError && error.status === 400) return 'INVALID_INPUT';
    throw error;
  }
}

/** Expects the same of both, and says what that was. */
async function compare(path: string, variables: ListArguments, selectors: Selectors): Promise<string[] | string> {
  const [ours, theirs] = await Promise.all([
    names(gateway.admin, { ...variables, ...selectors }),
    serverNames(path, selectors),
  ]);
  expect(ours, JSON.stringify(selectors)).toEqual(theirs);
  return theirs;
}

/** Also expects that the selectors were of every sort: refused, matching nothing, and matching something. */
async function compareAll(path: string, variables: ListArguments, selectors: fc.Arbitrary<Selectors>) {
  const outcomes = new Set<string>();
  const property = fc.asyncProperty(selectors, async (each) => {
    const result = await compare(path, variables, each);
    outcomes.add(typeof result === 'string' ? 'refused' : result.length > 0 ? 'some' : 'none');
  });
  await fc.assert(property, { seed: 7, numRuns: RUNS });
  expect([...outcomes].sort()).toEqual(['none', 'refused', 'some']);
}

const joined = (separator: string, ...parts: fc.Arbitrary<string>[]) =>
  fc.tuple(...parts).map((texts) => texts.join(separator));
const several = (part: fc.Arbitrary<string>, separator: string, maxLength: number) =>
  fc.array(part, { minLength: 1, maxLength }).map((texts) => texts.join(separator));

/** Mostly as it is; else with one piece put in or in place of a character. */
function damaged(text: fc.Arbitrary<string>, pieces: string[]): fc.Arbitrary<string> {
  const changed = fc.tuple(text, fc.nat(), fc.nat(1), fc.constantFrom('', ...pieces)).map(([whole, at, cut, piece]) => {
    const index = at % (whole.length + 1);
    return whole.slice(0, index) + piece + whole.slice(index + cut);
  });
  return fc.oneof(text, changed);
}

describe('a label selector', () => {
  const KEYS = ['app', 'in', 'notin', 'example.com/tier', 'constructor', 'A_b.c'];
  const VALUES = ['', 'web', 'Web', 'in', '0', '7', '007', '12', '9223372036854775807', '9223372036854775808'];
  const key = fc.constantFrom(...KEYS);
  const value = fc.constantFrom(...VALUES);
  let variables: ListArguments;
  let path: string;

  beforeAll(async () => {
    const namespace = await kube.createNamespace('labels');
    variables = { kind: 'Secret', namespace };
    path = `/api/v1/namespaces/${namespace}/secrets`;
    const samples = fc.sample(fc.dictionary(key, value), { seed: 3, numRuns: 30, unbiased: true });
    await Promise.all(samples.map((labels, index) => kube.post(path, { metadata: { name: `s${index}`, labels } })));
  });

  test('selects and is refused as by the API server', async () => {
    const space = fc.constantFrom('', '', ' ', '\t', '\n');
    const values = several(joined('', value, space), ',', 4).map((text) => `(${text})`);
    const requirement = fc.oneof(
      joined('', fc.constantFrom('', '!'), space, key),
      joined('', key, space, fc.constantFrom('=', '==', '!=', '>', '<'), space, value),
      joined('', key, fc.constantFrom(' in', ' notin'), space, values),
    );
    const text = damaged(several(requirement, ',', 3), [...'=!(),<> /-.é"\u00a0', ',,', 'x'.repeat(61)]);
    await compareAll(path, variables, fc.record({ labelSelector: text }));
  });

  test('is read as by the API server at the edges of the grammar', async () => {
    const commas = [
      '()',
      '(,)',
      '(,,)',
      '(,,,)',
      '(web,)',
      '(web,,)',
      '(web,,,)',
      '(,,web)',
      '(web,,in)',
      '(web,, ,,)',
    ];
    const lengths = [63, 64].flatMap((length) => ['k'.repeat(length), `app=${'v'.repeat(length)}`]);
    const prefixes = [253, 254].map((length) => `${'p'.repeat(length)}/app`);
    const others = [' ', ',', 'app,', '/app', 'a/b/c', 'UP.com/app', '!app=web', '!!app', 'app>-1', 'app IN (web)'];
    for (const labelSelector of [...commas.map((list) => `app in ${list}`), ...lengths, ...prefixes, ...others]) {
      await compare(path, variables, { labelSelector });
    }
  });

  test('that is malformed is told what was expected', async () => {
    expect(await failureOf(gateway.admin, listQuery('totalCount'), { ...variables, labelSelector: 'app in web' })).toBe(
      'INVALID_INPUT: labelSelector: expected "(", but found "web"',
    );
  });
});

describe('a field selector', () => {
  test('selects and is refused as by the API server', async () => {
    const namespace = await kube.createNamespace('fields');
    const path = `/api/v1/namespaces/${namespace}/secrets`;
    const types = ['Opaque', 'a,b', 'a=b', 'a\\b', 'a!', ' a', 'é\n'];
    await Promise.all(types.map((type, index) => kube.post(path, { metadata: { name: `s${index}` }, type })));
    const term = joined(
      '',
      fc.constantFrom('type', 'type', 'type', 'metadata.name', 'metadata.namespace', 'immutable', '', 'type!'),
      fc.constantFrom('=', '==', '!='),
      fc.constantFrom('', 's1', namespace, ...types.map((type) => type.replace(/[\\,=]/g, '\\$&'))),
    );
    const text = damaged(several(term, ',', 2), [...'=!,\\ ']);
    await compareAll(path, { kind: 'Secret', namespace }, fc.record({ fieldSelector: text }));
  });

  const template = (labels = {}, restartPolicy = 'Always') => ({
    metadata: { labels },
    spec: { restartPolicy, schedulerName: 'none', containers: [{ name: 'main', image: 'none' }] },
  });
  const involvedObject = { kind: 'Pod', name: 'a', uid: 'u', apiVersion: 'v1', resourceVersion: '1', fieldPath: 'f' };
  const about = (field: string) => ({
    ...Object.fromEntries(Object.entries(involvedObject).map(([key, value]) => [`${field}.${key}`, value])),
    [`${field}.namespace`]: 'NAMESPACE',
  });
  const events = [
    { involvedObject: { ...involvedObject, namespace: 'NAMESPACE' }, reason: 'Pulled', source: { component: 'old' } },
    { involvedObject: { namespace: 'NAMESPACE' }, type: 'Warning', reportingComponent: 'new' },
  ];
  const request = () => {
    const flags = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '/dev/null'];
    return execFileSync('openssl', ['req', '-new', '-subj', '/CN=a', ...flags], { stdio: 'pipe' }).toString('base64');
  };

  /** A collection, objects for it, and for each selectable field a value. `NAMESPACE` stands for the test's own. */
  const cases: [kind: string, path: string, objects: () => object[], fields: Record<string, string>][] = [
    [
      'pods',
      '/api/v1/namespaces/NAMESPACE/pods',
      () => [
        { ...template({}, 'Never'), status: { phase: 'Running', podIP: '10.0.0.1', nominatedNodeName: 'next' } },
        { spec: { ...template().spec, hostNetwork: true, nodeName: 'somewhere' } },
      ],
      {
        'spec.nodeName': 'somewhere',
        'spec.host': 'somewhere',
        'spec.restartPolicy': 'Never',
        'spec.schedulerName': 'none',
        'spec.serviceAccountName': 'default',
        'spec.hostNetwork': 'false',
        'status.phase': 'Running',
        'status.podIP': '10.0.0.1',
        'status.podIPs': '',
        'status.nominatedNodeName': 'next',
      },
    ],
    [
      'events',
      '/api/v1/namespaces/NAMESPACE/events',
      () => events,
      { ...about('involvedObject'), reason: 'Pulled', reportingComponent: 'new', source: 'new', type: 'Warning' },
    ],
    [
      'events.events.k8s.io',
      '/apis/events.k8s.io/v1/namespaces/NAMESPACE/events',
      () => [
        {
          regarding: events[0]?.involvedObject,
          eventTime: '2026-01-01T00:00:00.000000Z',
          action: 'Pull',
          reason: 'Pulled',
          type: 'Normal',
          reportingController: 'new',
          reportingInstance: 'one',
        },
      ],
      { ...about('regarding'), reason: 'Pulled', reportingController: 'new', type: 'Normal' },
    ],
    [
      'services',
      '/api/v1/namespaces/NAMESPACE/services',
      () => [{ spec: { clusterIP: 'None' } }, { spec: { type: 'ExternalName', externalName: 'example.com' } }],
      { 'spec.clusterIP': 'None', 'spec.type': 'ExternalName' },
    ],
    [
      'replicationcontrollers',
      '/api/v1/namespaces/NAMESPACE/replicationcontrollers',
      () => [{ spec: { replicas: 0, template: template({ app: 'a' }) } }],
      { 'status.replicas': '0' },
    ],
    [
      'jobs',
      '/apis/batch/v1/namespaces/NAMESPACE/jobs',
      () =>
        [0, 2].map((succeeded) => ({
          spec: { managedBy: 'example.com/test', completions: 5, template: template({}, 'Never') },
          status: { succeeded },
        })),
      { 'status.successful': '0' },
    ],
    ['namespaces', '/api/v1/namespaces', () => [{}], { 'status.phase': 'Active' }],
    [
      'nodes',
      '/api/v1/nodes',
      () => [{ spec: { unschedulable: true } }, { spec: { taints: [{ key: 'test', effect: 'NoSchedule' }] } }],
      { 'spec.unschedulable': 'false' },
    ],
    [
      'certificatesigningrequests',
      '/apis/certificates.k8s.io/v1/certificatesigningrequests',
      () => [{ spec: { signerName: 'example.com/test', usages: ['client auth'], request: request() } }],
      { 'spec.signerName': 'example.com/test' },
    ],
    [
      'resourceslices',
      '/apis/resource.k8s.io/v1/resourceslices',
      () => [{ spec: { driver: 'example.com', allNodes: true, pool: { name: 'a', resourceSliceCount: 1 } } }],
      { 'spec.driver': 'example.com', 'spec.nodeName': '' },
    ],
  ];

  async function compareFields(path: string, variables: ListArguments, fields: object, labelSelector?: string) {
    for (const [field, value] of Object.entries(fields)) {
      expect(await compare(path, variables, { labelSelector, fieldSelector: `${field}=${value}` }), field).toEqual(
        expect.arrayContaining([expect.any(String)]),
      );
      for (const fieldSelector of [`${field}!=${value}`, `${field}=`, `${field}=true`]) {
        await compare(path, variables, { labelSelector, fieldSelector });
      }
    }
    for (const fieldSelector of ['metadata.namespace!=', 'metadata.name!=', 'metadata.uid=', 'spec.colour=']) {
      await compare(path, variables, { labelSelector, fieldSelector });
    }
  }

  beforeAll(() => ensurePrograms(['openssl'], console.error));

  test.each(cases)('reads each selectable field of %s as the API server does', async (kind, where, objects, values) => {
    const namespace = await kube.createNamespace('selectable');
    const placed = <T>(value: T): T => JSON.parse(JSON.stringify(value).replaceAll('NAMESPACE', namespace));
    const path = placed(where);
    for (const object of placed(objects())) {
      const name = uniqueName('selectable');
      await kube.post(path, { ...object, metadata: { name, labels: { test: namespace } } });
      onTestFinished(() => kube.deleteIfPossible(`${path}/${name}`));
      if ('status' in object) await kube.patch(`${path}/${name}/status`, { status: object.status });
    }
    const variables = { kind, namespace };
    const labelSelector = `test=${namespace}`;
    await expect.poll(() => names(gateway.admin, { ...variables, labelSelector })).toHaveLength(objects().length);
    await compareFields(path, variables, placed(values), labelSelector);
  });

  test("reads a CRD's selectableFields as the API server does", async () => {
    const namespace = await kube.createNamespace('selectable');
    const shirts = await installKind(kube, 'Shirt', { fields: { tint: 'string', size: 'integer', worn: 'boolean' } });
    await shirts.create({ namespace, name: 'bare' });
    await shirts.create({ namespace, name: 'new' }, { tint: 'blue', size: 0, worn: false });
    await shirts.create({ namespace, name: 'old' }, { tint: '', size: 40_000_000, worn: true });
    const variables = { kind: `shirts.${shirts.group}`, namespace };
    await compareFields(shirts.path(namespace), variables, { 'spec.tint': 'blue', 'spec.size': 0, 'spec.worn': false });
    expect(await compare(shirts.path(namespace), variables, { fieldSelector: 'spec.size=40000000' })).toEqual(['old']);
  });
});
