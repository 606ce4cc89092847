import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { Failure, reasonOf } from '../../lib/errors.ts';
import { valueAt } from '../objects.ts';
import { checked } from './read-manifests.ts';
import { NodeBudget, readYaml, type YamlDocument } from './yaml.ts';

const openApiSchema = z.object({
  type: z.string().optional(),
  format: z.string().optional(),
  description: z.string().optional(),
  enum: z.array(z.unknown()).optional(),
  get properties() {
    return z.record(z.string(), openApiSchema).optional();
  },
  get items() {
    return openApiSchema.optional();
  },
  get additionalProperties() {
    return z.union([z.boolean(), openApiSchema]).optional();
  },
  'x-kubernetes-int-or-string': z.boolean().optional(),
  'x-kubernetes-embedded-resource': z.boolean().optional(),
  'x-kubernetes-preserve-unknown-fields': z.boolean().optional(),
});

const definition = z.object({
  apiVersion: z.literal(
    'apiextensions.k8s.io/v1',
    'expected apiextensions.k8s.io/v1, the only version since Kubernetes 1.22',
  ),
  spec: z.object({
    group: z.string().regex(/^[a-z\d-]+(\.[a-z\d-]+)+$/, 'expected a domain, such as example.com'),
    names: z.object({ kind: z.string().regex(/^[A-Za-z][A-Za-z\d-]*$/, 'expected a kind, such as Widget') }),
    versions: z
      .array(z.object({ name: z.string(), served: z.boolean(), schema: z.object({ openAPIV3Schema: openApiSchema }) }))
      .refine((versions) => versions.some(({ served }) => served), 'none is served'),
  }),
});

export type OpenApiSchema = z.infer<typeof openApiSchema>;

/** A custom kind, as a CRD in one of the operator's files describes it. */
export interface CustomKind {
  file: string;
  group: string;
  kind: string;
  /** That of the version which a cluster prefers. */
  schema: OpenApiSchema;
  /** The served versions that have this schema. */
  versions: string[];
}

/** The CRDs in files, and in the YAML and JSON files under folders. Other objects beside them are passed over. */
export async function readCrdFiles(paths: string[]): Promise<CustomKind[]> {
  const kinds = new Map<string, CustomKind>();
  for (const path of paths) {
    const found: CustomKind[] = [];
    for (const file of filesAt(path)) found.push(...(await kindsIn(file)));
    if (found.length === 0) throw new Failure('INVALID_INPUT', `${path} holds no CustomResourceDefinition`);
    for (const each of found) {
      const name = `${each.kind}.${each.group}`;
      const other = kinds.get(name) ?? each;
      if (!isDeepStrictEqual({ ...other, file: each.file }, each))
        throw new Failure('INVALID_INPUT', `${each.file}: ${name} is defined differently in ${other.file}: keep one`);
      kinds.set(name, other);
    }
  }
  return [...kinds.values()];
}

/** Hidden entries are left out, since a mounted ConfigMap keeps a second copy of its files in one. */
function filesAt(path: string, isNamed = true): string[] {
  try {
    if (!statSync(path).isDirectory()) return isNamed || /\.(ya?ml|json)$/i.test(path) ? [path] : [];
    const names = readdirSync(path).filter((name) => !name.startsWith('.'));
    return names.sort().flatMap((name) => filesAt(join(path, name), false));
  } catch (error) {
    throw error instanceof Failure ? error : new Failure('INVALID_INPUT', `${path} cannot be read: ${reasonOf(error)}`);
  }
}

async function kindsIn(file: string): Promise<CustomKind[]> {
  const kinds: CustomKind[] = [];
  const [source, budget] = [{ path: 'file', title: file }, new NodeBudget(Number.POSITIVE_INFINITY)];
  for await (const document of readYaml(readFileSync(file, 'utf8'), source, budget)) {
    const items = valueAt(document.value, ['items']);
    const paths = Array.isArray(items) ? items.map((_, index) => ['items', `${index}`]) : [[]];
    const isDefinition = (path: string[]) => valueAt(document.value, [...path, 'kind']) === 'CustomResourceDefinition';
    kinds.push(...paths.filter(isDefinition).map((path) => kindAt(file, document, path)));
  }
  return kinds;
}

function kindAt(file: string, { value, locationOf }: YamlDocument, at: string[]): CustomKind {
  const { spec } = checked(definition, valueAt(value, at), (path) => locationOf([...at, ...path]));
  const served = spec.versions
    .filter((version) => version.served)
    .sort((a, b) => priorityOf(b.name) - priorityOf(a.name));
  const schema = served[0]?.schema.openAPIV3Schema ?? {};
  const versions = served
    .filter((each) => isDeepStrictEqual(each.schema.openAPIV3Schema, schema))
    .map(({ name }) => name);
  return { file, group: spec.group, kind: spec.names.kind, schema, versions };
}

/** As in Kubernetes: stable before beta before alpha, and then the higher numbers first. */
function priorityOf(version: string): number {
  const [, major, stage = '', minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return major ? ['alpha', 'beta', ''].indexOf(stage) * 1e12 + Number(major) * 1e6 + Number(minor) : -1;
}
