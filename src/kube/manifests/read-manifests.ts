import { createHash } from 'node:crypto';
import { z } from 'zod';
import { valueAt } from '../objects.ts';
import { isFields, type Manifest, mergedAt, typeOf, withAt, withoutAt, withoutNulls } from './manifest.ts';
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

const base64 = text
  .transform((each) => each.replace(/[\r\n]/g, ''))
  .pipe(z.base64('expected base64: plain text goes in stringData'));
const valuesOf = (value: z.ZodType<string>) =>
  z
    .record(
      z.string(),
      z.preprocess((each) => each ?? '', value),
    )
    .nullish();
const secretSchema = z.object({ data: valuesOf(base64), stringData: valuesOf(text) });

/** The objects in YAML or JSON text, each ready to be applied. */
export async function readManifests(yaml: string, source: YamlSource, budget: NodeBudget): Promise<ParsedManifest[]> {
  const written: ParsedManifest[] = [];
  for await (const { value, locationOf } of readYaml(yaml, source, budget)) {
    for (const each of objectsIn(value, locationOf)) written.push(each);
  }
  return written;
}

/** `value` as `schema` reads it. The message of a fault names the field, and never its value. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, locate: Locate, at: string[] = []): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { path = [], message = '' } = result.error.issues[0] ?? {};
  throw faultAt(locate(path), `${[...at, ...path].join('.')}: ${message.replace('Invalid input: ', '')}`);
}

function objectsIn(value: unknown, locate: Locate): ParsedManifest[] {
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
  const location = locate([]);
  const name = kind === 'Job' ? generatedName(value, location) : undefined;
  const named = name ? mergedAt(value, ['metadata'], { name }) : value;
  const written = checked(objectSchema, named, locate);
  const plain = withoutServerFields(written);
  const manifest = typeOf(plain) === 'Secret' ? encoded(plain, locate) : plain;
  const exportedFrom = plain.metadata.namespace ? undefined : written.metadata.namespace;
  return [{ manifest, location, hasGeneratedName: name !== undefined, exportedFrom }];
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
function encoded(secret: Manifest, locate: Locate): Manifest {
  const { data, stringData } = checked(secretSchema, secret, locate);
  const plain = Object.entries(stringData ?? {}).map(([key, value]) => [key, Buffer.from(value).toString('base64')]);
  return withAt(withoutAt(secret, [], ['stringData']), ['data'], { ...data, ...Object.fromEntries(plain) });
}
