import { z } from 'zod';
import { isFields, type Manifest, typeOf, withAt, withoutAt, withoutNulls } from './manifest.ts';
import { withoutServerFields } from './server-fields.ts';
import { faultAt, type NodeBudget, readYaml, type YamlLocation, type YamlSource } from './yaml.ts';

export interface ParsedManifest {
  manifest: Manifest;
  location: YamlLocation;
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
  const manifest = withoutServerFields(checked(objectSchema, value, locate));
  return [{ manifest: typeOf(manifest) === 'Secret' ? encoded(manifest, locate) : manifest, location: locate([]) }];
}

/** Server-side apply would never remove a key that was written through `stringData`. */
function encoded(secret: Manifest, locate: Locate): Manifest {
  const { data, stringData } = checked(secretSchema, secret, locate);
  const plain = Object.entries(stringData ?? {}).map(([key, value]) => [key, Buffer.from(value).toString('base64')]);
  return withAt(withoutAt(secret, [], ['stringData']), ['data'], { ...data, ...Object.fromEntries(plain) });
}
