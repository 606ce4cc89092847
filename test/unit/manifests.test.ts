import { writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { Workspace } from '../../lab/workspace.ts';
import { readManifests } from '../../src/kube/manifests/read-manifests.ts';
import { NodeBudget } from '../../src/kube/manifests/yaml.ts';
import { valueAt } from '../../src/kube/objects.ts';
import { Failure } from '../../src/lib/errors.ts';
import { kubectl } from '../harness/kubectl.ts';

const SEEDED = { seed: 6, numRuns: 300 };
const read = (text: string, limit = 1_000_000) =>
  readManifests(text, { path: 'main', title: 'main' }, new NodeBudget(limit));
const namesIn = async (text: string) =>
  (await read(text)).map(({ manifest, location }) => `${manifest.metadata.name} ${location.document}:${location.line}`);
const faultIn = (text: string, limit?: number) =>
  read(text, limit).then(
    () => 'it was read',
    (error: Failure) => `${error.code} ${error.message}`,
  );
const named = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
const json = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });

describe('values are read as kubectl reads them', () => {
  async function expectAgreement(yaml: string): Promise<void> {
    const workspace = new Workspace('manifest');
    const text = `${named('a')}value:\n${yaml}\n`;
    writeFileSync(workspace.path('a.yaml'), text);
    // With --local it calls no server.
    const nowhere = { server: 'https://127.0.0.1:1', token: 'none', ca: '' };
    const { output } = await kubectl(nowhere, 'label', '--local', '-f', workspace.path('a.yaml'), 'a=b', '-o', 'json');
    await workspace.remove();
    const [ours] = await read(text);
    const unsigned = (_: string, value: unknown) => (value === 0 ? 0 : value);
    expect(JSON.parse(JSON.stringify(valueAt(ours?.manifest, ['value'])))).toEqual(JSON.parse(output, unsigned).value);
  }

  test('scalars that people write', async () => {
    const scalars =
      `0644 0o644 0x1F -0b11 089 1_000 1e3 1E-2 1.10 .5 1. +1 1e999 0xffffffffffffffffff yes No ON off y N tRUE ~ null
      1:30 2001-01-01 2001-12-14T21:59:43Z 1.2.3 500m 1Gi = << "0644" 'yes'`.split(/\s+/);
    const tagged = ['!!str 1', '!!int "3"', '!!float 1', '!!binary aGk=', '!other 3', '! 3', ''];
    await expectAgreement([...scalars, ...tagged].map((each) => `- ${each}`).join('\n'));
  });

  test('random words that look like numbers', async () => {
    const word = fc.string({ unit: fc.constantFrom(...'00117899_.+-eExXoObf:'), minLength: 1, maxLength: 6 });
    const words = fc.sample(word, { ...SEEDED, numRuns: 20_000 }).filter((each) => !/^-$|:$|^0b[-+]/.test(each));
    await expectAgreement(words.map((each) => `- ${each}`).join('\n'));
  });

  test('comments with no space before them, and quotes and brackets that go on without indentation', async () => {
    await expectAgreement(
      [
        '  a: "1"# one',
        '  b: [1]# two',
        '  c: "one',
        '  two"',
        "  d: 'one",
        "two'",
        '  e: [one,',
        '  two',
        'three, {a:',
        '  b}',
        ']',
        '  f:',
        '  - "x',
        '  y"',
        '  - z',
        '  g: |',
        '    "open',
        '  h: end',
      ].join('\n'),
    );
  });

  test('anchors, merges, repeated keys, and keys that are not text', async () => {
    await expectAgreement(`
  base: &base {a: 1, b: 2}
  over: {<<: *base, b: 3}
  under: {b: 3, <<: *base}
  many: {<<: [{a: 0}, *base]}
  quoted: {"<<": *base}
  holder: &holder [*base]
  again: &base redefined
  both: [*holder, *base]
  twice: {a: 1, a: 2}
  keys: {yes: 1, 0644: 2, 1.50: 3, __proto__: 4}
  literal: |
    one

    two
  folded: >-
    one
    two
  list: [
    a,
  ]`);
  });
});

test('any JSON value comes back as it was written, in YAML or in JSON', async () => {
  const property = fc.asyncProperty(fc.jsonValue(), async (random) => {
    const object = JSON.parse(JSON.stringify({ ...json('a'), value: random }));
    for (const text of [JSON.stringify(object, null, '\t'), stringify(object, { defaultStringType: 'QUOTE_DOUBLE' })]) {
      expect((await read(text))[0]?.manifest).toEqual(object);
    }
  });
  await fc.assert(property, SEEDED);
});

test('damaged text is read or refused with a line, and no refusal quotes a value', async () => {
  const text =
    'apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\nstringData: &all\n  a: hunter2\n  b: "hunter2"\n  c: [hunter2]\n';
  const damage = fc.tuple(fc.nat(text.length), fc.constantFrom(...'*&!|>%@`"\'\\:-?,[]{}#\t\n ', '---\n', '<<: '));
  const property = fc.asyncProperty(fc.array(damage, { maxLength: 3 }), async (edits) => {
    const damaged = edits.reduce((each, [at, insert]) => each.slice(0, at) + insert + each.slice(at), text);
    const error: unknown = await read(damaged).catch((thrown) => thrown);
    if (!(error instanceof Error)) return;
    expect(error).toBeInstanceOf(Failure);
    // A value that damage has made into a key is named as one.
    expect(error.message.replace(/stringData\.\S+/, '')).toMatch(/^main, document \d+, line \d+: (?!.*(hunt|ter2))/s);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 1500 });
});

test.for([
  ['nothing', '# only a comment\n', []],
  [
    "Helm's output",
    `---\n# Source: off.yaml\n---\n# Source: a.yaml\n${named('a')}...\n--- # b\n${named('b')}---\n{}\n`,
    ['a 2:5', 'b 3:10'],
  ],
  ['a file from Windows', `\ufeff${named('a')}---\n${named('b')}`.replaceAll('\n', '\r\n'), ['a 1:1', 'b 2:5']],
  [
    'Lists in Lists',
    stringify({ kind: 'List', items: [json('a'), { kind: 'List', items: [json('b')] }] }),
    ['a 1:3', 'b 1:9'],
  ],
  ["the API server's list", 'apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: a}\n', ['a 1:4']],
  [
    'JSON objects in a row',
    `${JSON.stringify(json('a'), null, 2)}\n${JSON.stringify(json('b'))}\n`,
    ['a 1:1', 'b 2:8'],
  ],
  [
    'files that were joined',
    `\ufeff${named('a')}---\n\ufeff${named('b')}\ufeff---\n${named('c')}`,
    ['a 1:1', 'b 2:5', 'c 3:9'],
  ],
  ['a JSON array', JSON.stringify([json('a'), json('b')]), ['a 1:1', 'b 1:1']],
] as const)('%s gives its objects and their places', async ([, text, names]) => {
  expect(await namesIn(text)).toEqual(names);
});

test.for([
  [`${named('a')}---\nkind: Pod\n`, 'document 2, line 5: apiVersion: it is missing'],
  ['apiVersion: v1\nkind: Pod\nmetadata:\n  generateName: a-\n', 'document 1, line 4: metadata.name: it is missing'],
  [
    `kind: Pod\napiVersion: v1\nmetadata:\n  name: a\n  labels:\n    version: 1.0\n`,
    'line 6: metadata.labels.version: expected text: put it in quotes',
  ],
  [`${named('a')}data:\n  a: {{ .Values.a }}\n`, 'line 5: a key must be text. Is this a template'],
  [`${named('a')}data:\n  a: *nothing\n`, 'line 5: this alias has no anchor before it'],
  [`${named('a')}data: &loop\n  a: *loop\n`, 'line 5: it holds itself'],
  [`${named('a')}data: ${'['.repeat(20_000)}${']'.repeat(20_000)}\n`, 'line 4: '],
  [`${named('a').replace('ConfigMap', 'Secret')}data:\n  a: not base64\n`, 'line 5: data.a: expected base64'],
  ['NOTES: thank you\n---\nfor installing', 'document 1, line 1: apiVersion: it is missing'],
] as const)('fault %# is told with its place', async ([text, message]) => {
  expect(await faultIn(text)).toMatch(/^INVALID_INPUT main, /);
  expect(await faultIn(text)).toContain(message);
});

test.for([
  'stringData: {password:SEKRET}',
  'stringData: {password: a,SEKRET}',
  'data: {password=SEKRET: 1}',
  'stringData:\n  password:SEKRET',
  'password=SEKRET:',
])('a slip that makes a key of a value is refused unquoted: %s', async (text) => {
  const fault = await faultIn(`${named('a').replace('ConfigMap', 'Secret')}${text}\n`);
  expect([fault.split(' ')[0], fault.includes('SEKRET')]).toEqual(['INVALID_INPUT', false]);
});

test('aliases count as what they expand to, long text by its length', async () => {
  const aliased = (value: string) => `${named('a')}a: &a ${value}\nb: [${Array(100).fill('*a')}]\n`;
  expect(await faultIn(aliased('short'), 1000)).toBe('it was read');
  for (const value of [`[${Array(10).fill(1)}]`, 'x'.repeat(200)]) {
    expect(await faultIn(aliased(value), 1000)).toBe(
      'LIMIT_EXCEEDED main, document 1, line 5: with their aliases expanded, the manifests have over 1000 nodes (FAIRLEAD_MAX_YAML_NODES)',
    );
  }
  expect(await faultIn(`[${'1,'.repeat(1_000_000)}]`)).toMatch(
    /^LIMIT_EXCEEDED main, document 1, line 1: a document has at most/,
  );
});

test('too many documents are refused, and so is a document of nothing but faults', async () => {
  expect(await faultIn('---\n'.repeat(20_000))).toMatch(/^LIMIT_EXCEEDED .* over 10000 documents/);
  expect(await faultIn(`a:\n  [${','.repeat(200_000)}]`)).toBe(
    'INVALID_INPUT main, document 1, line 2: Unexpected , in flow sequence',
  );
});

test('a cluster IP and an owner are dropped only from an exported object', async () => {
  const metadata = { name: 'a', namespace: 'b', ownerReferences: [{ name: 'c' }] };
  const service = { apiVersion: 'v1', kind: 'Service', metadata, spec: { clusterIP: '10.0.0.1' } };
  const exported = { ...service, metadata: { ...metadata, uid: '1', resourceVersion: '2', labels: null }, status: {} };
  const manifests = (await read(JSON.stringify([service, exported]))).map(({ manifest }) => manifest);
  expect(manifests).toEqual([service, { ...service, metadata: { name: 'a' }, spec: {} }]);
});
