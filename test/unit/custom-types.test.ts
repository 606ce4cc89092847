import { findBreakingChanges, printSchema, validateSchema } from 'graphql';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { schemaWithCrds } from '../../src/api/custom-types/schema.ts';
import { schema } from '../../src/api/schema.ts';
import { crd, folderWith, object } from '../harness/crd-files.ts';

const text = { type: 'string' };
const widget = (spec: object, group = 'example.com') => crd(group, 'Widget', { v1: spec });
const WIDGET = widget(object({ size: text }));
const printed = async (files: Parameters<typeof folderWith>[0]) =>
  printSchema(await schemaWithCrds([folderWith(files)]));

test('without files the schema is the released one, and with them it only grows', async () => {
  expect(await schemaWithCrds([])).toBe(schema);
  const extended = await schemaWithCrds([folderWith({ 'a.json': WIDGET })]);
  expect([validateSchema(extended), findBreakingChanges(schema, extended)]).toEqual([[], []]);
  expect(schema.getType('ExampleComWidget')).toBeUndefined();
});

test("each of OpenAPI's types becomes one that loses nothing, with its description", async () => {
  const spec = object({
    mode: { type: 'string', enum: ['Fast', 'slow-ish'], description: 'How it runs.' },
    at: { type: 'string', format: 'date-time' },
    small: { type: 'integer', format: 'int32' },
    large: { type: 'integer' },
    ratio: { type: 'number' },
    port: { 'x-kubernetes-int-or-string': true },
    labels: { type: 'object', additionalProperties: text },
    limits: { type: 'object', additionalProperties: { 'x-kubernetes-int-or-string': true } },
    free: { 'x-kubernetes-preserve-unknown-fields': true },
    template: object({ kind: text }, { 'x-kubernetes-embedded-resource': true }),
    rules: {
      type: 'array',
      items: object(
        { 'x-on': { type: 'boolean' }, '2nd': text, __proto: text },
        { 'x-kubernetes-preserve-unknown-fields': true },
      ),
    },
  });
  const all = await printed({ 'a.json': widget(spec) });
  const fieldsOf = (name: string) =>
    new RegExp(`^type ${name} [^]*?^}`, 'm').exec(all)?.[0].match(/(?<=^ {2})\w+: .*/gm);
  expect(fieldsOf('ExampleComWidget')?.slice(-2)).toEqual([
    'spec: ExampleComWidget_spec',
    'typedStatus: ExampleComWidget_status',
  ]);
  expect(fieldsOf('ExampleComWidget_spec')?.join(', ')).toBe(
    'mode: String, at: DateTime, small: Int, large: Int64, ratio: Float, port: IntOrString, labels: StringMap, limits: JSON, free: JSON, template: JSON, rules: [ExampleComWidget_spec_rules!]',
  );
  expect(fieldsOf('ExampleComWidget_spec_rules')).toEqual([
    'x_on: Boolean',
    '_2nd: String',
    '_proto: String',
    '_unknownFields: JSON',
  ]);
  expect(all).toContain('How it runs.\n  \n  One of `Fast`, `slow-ish`.');
});

test("a type's name does not depend on its namesakes, nor the schema on how the files are laid out", async () => {
  const other = widget(object({ size: text }), 'parts.example-two.io');
  const clean = await printed({ 'a.json': WIDGET, 'b.json': other });
  expect(clean.match(/^type \w+Widget /gm)).toEqual(['type ExampleComWidget ', 'type PartsExampleTwoIoWidget ']);
  const bundle = ['# A bundle', 'kind: Namespace', stringify(other), stringify(WIDGET), ''].join('\n---\n');
  expect(
    await printed({
      'install.YAML': `\ufeff${bundle.replaceAll('\n', '\r\n')}`,
      'README.md': '[',
      '..data/x.yaml': '[',
    }),
  ).toBe(clean);
  expect(
    await printed({
      'deep/list.json': { kind: 'List', items: [other, WIDGET] },
      'again.yml': WIDGET,
      'kustomization.yaml': 'resources: []',
    }),
  ).toBe(clean);
});

test.for<[Parameters<typeof folderWith>[0], RegExp]>([
  [{ 'a.yaml': 'kind: Namespace' }, /holds no CustomResourceDefinition$/],
  [{ 'a.yaml': 'a: b\nc: [d' }, /a.yaml, document 1, line 2: /],
  [
    { 'a.json': { ...WIDGET, apiVersion: 'apiextensions.k8s.io/v1beta1' } },
    /a.json, .* apiVersion: expected apiextensions.k8s.io\/v1,/,
  ],
  [
    { 'a.json': { ...WIDGET, spec: { ...WIDGET.spec, versions: [{ name: 'v1', served: true }] } } },
    /a.json, .* spec.versions.0.schema: /,
  ],
  [{ 'a.json': widget(object({ size: {} })) }, /a.json: Widget.example.com cannot be typed: spec.size has no `type`$/],
  [{ 'a.json': widget(object({ size: { type: 'array' } })) }, /spec.size is an array without `items`$/],
  [{ 'a.json': widget(object({ 'a-b': text, a_b: text })) }, /two properties of spec would both be the field a_b$/],
  [
    { 'a.json': WIDGET, 'b.json': widget(object({ other: text })) },
    /b.json: Widget.example.com is defined differently in .*a.json/,
  ],
  [
    { 'a.json': widget(text, 'a-b.io'), 'b.json': widget(text, 'a.b.io') },
    /b.json: .* ABIoWidget is taken by Widget.a-b.io in .*a.json$/,
  ],
])('files that cannot be typed are refused with the file and the reason (%#)', async ([files, message]) => {
  await expect(printed(files)).rejects.toThrow(message);
});

test('a path that does not exist is named, with the setting', async () => {
  await expect(schemaWithCrds(['/no/such/crds'])).rejects.toThrow(
    'FAIRLEAD_CRD_FILES: /no/such/crds cannot be read: ENOENT',
  );
});
