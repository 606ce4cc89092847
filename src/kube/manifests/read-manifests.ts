import { createHash } from 'node:crypto';
import { z } from 'zod';
import { invalid } from '../../lib/errors.ts';
import { valueAt } from '../objects.ts';
import { MASKABLE_MAPS, maskIn } from '../secret-masks.ts';
import { entriesAt, isFields, type Manifest, mergedAt, typeOf, withAt, withoutAt, withoutNulls } from './manifest.ts';
import { withoutServerFields } from './server-fields.ts';
import { faultAt, hasBareKey, type NodeBudget, readYaml, type YamlLocation, type YamlSource } from './yaml.ts';

export interface ParsedManifest {
  manifest: Manifest;
  location: YamlLocation;
  /** Set for a Job that has `generateName` in place of a name. It has been given one, the same each time. */
  hasGeneratedName?: boolean;
  /** The namespace that an exported object named, and has lost. */
  exportedFrom?: string;
}

/** An object as its author wrote it, once it is known to have a type and a name. */
interface Written {
  object: Manifest;
  locate: Locate;
  hasGeneratedName: boolean;
}

type Path = PropertyKey[];
type Locate = (path: Path) => YamlLocation;

const text = z.string({
  error: ({ input }) => (input === undefined || input === null ? 'it is missing' : 'expected text: put it in quotes'),
});
export const textMap = z.record(z.string(), text).optional();

const objectSchema = z.looseObject({
  apiVersion: text.regex(/^(?:[a-z\d.-]+\/)?[a-z\d]+$/, 'expected VERSION or GROUP/VERSION, such as apps/v1'),
  kind: text.regex(/^[A-Za-z][\w-]*$/, 'expected a kind, such as Deployment'),
  metadata: z.preprocess(
    (metadata) => withoutNulls(metadata ?? {}),
    z.looseObject({
      name: text.regex(/^(?!\.\.?$)[^/%\p{Cc}\p{Cs}]{1,253}$/u, 'expected 1 to 253 characters, with no / or %'),
      namespace: text.optional(),
      labels: textMap,
      annotations: textMap,
    }),
  ),
});

export const NOT_BASE64 = 'expected base64: plain text goes in stringData';
export const base64 = text.transform((each) => each.replace(/[\r\n]/g, '')).pipe(z.base64(NOT_BASE64));
const valuesOf = (value: z.ZodType<string>) =>
  z
    .record(
      z.string(),
      z.preprocess((each) => each ?? '', value),
    )
    .nullish();
const secretSchema = z.object({ data: valuesOf(base64), stringData: valuesOf(text) });
const maskedSecretSchema = secretSchema.extend({
  data: valuesOf(text.transform((each) => (each === maskIn(each) ? btoa(each) : each)).pipe(base64)),
});
const versionSchema = z.object({ metadata: z.object({ resourceVersion: text.optional() }) });

/** The objects in YAML or JSON text, each ready to be applied. */
export async function readManifests(yaml: string, source: YamlSource, budget: NodeBudget): Promise<ParsedManifest[]> {
  const written: ParsedManifest[] = [];
  for await (const { value, locationOf } of readYaml(yaml, source, budget)) {
    for (const each of objectsIn(value, locationOf)) written.push(readyToApply(each));
  }
  return written;
}

/** The only object in a text, with the fields that a cluster has written. A Secret's masks come out in base64. */
export async function readEditedObject(yaml: string, source: YamlSource, budget: NodeBudget) {
  let only: Written | undefined;
  for await (const { value, locationOf } of readYaml(yaml, source, budget)) {
    for (const each of objectsIn(value, locationOf)) {
      if (only) throw faultAt(each.locate([]), 'this is a second object: give one, or use deployStart for several');
      only = each;
    }
  }
  if (!only) throw invalid(source.path, 'it holds no object');
  const { object, locate, hasGeneratedName } = only;
  if (hasGeneratedName) throw faultAt(locate(['metadata']), 'metadata.name: it is missing');
  return {
    manifest: typeOf(object) === 'Secret' ? encoded(object, locate, maskedSecretSchema) : object,
    location: locate([]),
    resourceVersion: checked(versionSchema, object, locate).metadata.resourceVersion || undefined,
  };
}

/** `value` as `schema` reads it. The message of a fault names the field, and never its value. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, locate: Locate, at: string[] = []): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path = [], message = '' } = result.error.issues[0] ?? {};
  throw faultAt(locate(path), `${[...at, ...path].join('.')}: ${message.replace('Invalid input: ', '')}`);
}

function objectsIn(value: unknown, locate: Locate): Written[] {
  const within =
    (...steps: Path): Locate =>
    (path) =>
      locate([...steps, ...path]);
  if (value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => objectsIn(item, within(index)));
  if (!isFields(value)) throw faultAt(locate([]), 'expected an object with apiVersion, kind and metadata');
  if (Object.keys(value).length === 0) return [];
  const { apiVersion, kind, items } = value;
  if (typeof kind === 'string' && kind.endsWith('List') && (items === null || Array.isArray(items))) {
    // The items of a list that came from the API server do not say what they are.
    const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
    return (items ?? []).flatMap((item, index) =>
      objectsIn(isFields(item) ? { ...type, ...item } : item, within('items', index)),
    );
  }
  if (kind === 'Secret') checkSecretKeys(value, locate);
  const name = kind === 'Job' ? generatedName(value, locate([])) : undefined;
  const named = name ? mergedAt(value, ['metadata'], { name }) : value;
  return [{ object: checked(objectSchema, named, locate), locate, hasGeneratedName: name !== undefined }];
}

function readyToApply({ object, locate, hasGeneratedName }: Written): ParsedManifest {
  const plain = withoutServerFields(object);
  if (typeOf(plain) === 'Secret') refuseMasks(plain, locate);
  const manifest = typeOf(plain) === 'Secret' ? encoded(plain, locate) : plain;
  const exportedFrom = plain.metadata.namespace ? undefined : object.metadata.namespace;
  return { manifest, location: locate([]), hasGeneratedName, exportedFrom };
}

/** A Secret that was copied from an answer of the gateway has masks, which would overwrite the real values. */
function refuseMasks(secret: Manifest, locate: Locate): void {
  for (const path of MASKABLE_MAPS) {
    for (const [key, value] of entriesAt(secret, path)) {
      const mask = maskIn(value);
      if (mask) throw faultAt(locate([...path, key]), `${[...path, key].join('.')}: ${mask} is a mask: give the value`);
    }
  }
}

function generatedName(job: object, { title }: YamlLocation): string | undefined {
  const [name, prefix] = ['name', 'generateName'].map((key) => valueAt(job, ['metadata', key]));
  if (name || typeof prefix !== 'string') return undefined;
  // At most 63 characters, like a name that the API server generates.
  return prefix.slice(0, 58) + createHash('sha256').update(title).digest('hex').slice(0, 5);
}

/** A slip such as `{password:text}` makes a value into a key. Messages and diffs show keys, so it is refused unquoted. */
function checkSecretKeys(secret: object, locate: Locate): void {
  for (const path of [[], ['data'], ['stringData']]) {
    const map = valueAt(secret, path);
    if (!hasBareKey(map) && Object.keys(isFields(map) ? map : {}).every((key) => /^[\w.-]{1,253}$/.test(key))) continue;
    const rule = 'each key is letters, digits, "-", "_" and ".", and has a colon and a space after it';
    throw faultAt(locate(path), `${path[0] ?? 'a Secret'}: ${rule}. A value with a comma needs quotes`);
  }
}

/** Server-side apply would never remove a key that was written through `stringData`. */
function encoded(secret: Manifest, locate: Locate, schema = secretSchema): Manifest {
  const { data, stringData } = checked(schema, secret, locate);
  const plain = Object.entries(stringData ?? {}).map(([key, value]) => [key, Buffer.from(value).toString('base64')]);
  return withAt(withoutAt(secret, [], ['stringData']), ['data'], { ...data, ...Object.fromEntries(plain) });
}
