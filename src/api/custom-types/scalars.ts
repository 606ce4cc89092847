import { assertScalarType, GraphQLBoolean, GraphQLFloat, GraphQLInt, GraphQLScalarType, GraphQLString } from 'graphql';
import type { OpenApiSchema } from '../../kube/manifests/crd-files.ts';
import { isFields } from '../../kube/manifests/manifest.ts';
import { parseTime } from '../../lib/time.ts';
import { schema } from '../schema.ts';

/** A scalar, and the test of the values that it holds. GraphQL's own coercion would take the number 1 for a String. */
export interface Scalar {
  type: GraphQLScalarType;
  fits(value: unknown): boolean;
}

const released = (name: string) => assertScalarType(schema.getType(name));
const isText = (value: unknown) => typeof value === 'string';

const SCALARS = {
  string: { type: GraphQLString, fits: isText },
  boolean: { type: GraphQLBoolean, fits: (value) => typeof value === 'boolean' },
  number: { type: GraphQLFloat, fits: (value) => typeof value === 'number' },
  int32: { type: GraphQLInt, fits: (value) => typeof value === 'number' && (value | 0) === value },
  integer: {
    type: new GraphQLScalarType({ name: 'Int64', description: 'A whole number of up to 53 bits, as a JSON number.' }),
    fits: Number.isSafeInteger,
  },
  intOrString: {
    type: new GraphQLScalarType({
      name: 'IntOrString',
      description: 'A whole number or a string, as the object has it.',
    }),
    fits: (value) => isText(value) || Number.isSafeInteger(value),
  },
  time: { type: released('DateTime'), fits: (value) => parseTime(value) !== undefined },
  stringMap: { type: released('StringMap'), fits: (value) => isFields(value) && Object.values(value).every(isText) },
  json: { type: released('JSON'), fits: () => true },
} satisfies Record<string, Scalar>;

export const JSON_TYPE = SCALARS.json.type;

/** For a schema that is no list, and no object with named properties. Undefined if its type is none of OpenAPI's. */
export function scalarFor(shape: OpenApiSchema): Scalar | undefined {
  const { type, format, additionalProperties: values } = shape;
  if (shape['x-kubernetes-int-or-string']) return SCALARS.intOrString;
  if (type === 'string') return format === 'date-time' ? SCALARS.time : SCALARS.string;
  if (type === 'integer') return format === 'int32' ? SCALARS.int32 : SCALARS.integer;
  if (type === 'boolean' || type === 'number') return SCALARS[type];
  if (type === 'object' && typeof values === 'object' && values.type === 'string') return SCALARS.stringMap;
  return type === 'object' || (type === undefined && shape['x-kubernetes-preserve-unknown-fields'])
    ? SCALARS.json
    : undefined;
}
