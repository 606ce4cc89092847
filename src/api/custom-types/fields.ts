import {
  type GraphQLFieldConfig,
  GraphQLList,
  GraphQLNonNull,
  GraphQLObjectType,
  type GraphQLOutputType,
  type GraphQLScalarType,
} from 'graphql';
import type { OpenApiSchema } from '../../kube/manifests/crd-files.ts';
import { isFields } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { Failure } from '../../lib/errors.ts';
import { JSON_TYPE, scalarFor } from './scalars.ts';

/** Where in a custom kind a schema is. */
export interface SchemaLocation {
  /** The kind's type. */
  root: string;
  /** The properties that lead to it. */
  path: string[];
  /** Is told the name of each object type that is made. */
  claim(name: string, path: string[]): void;
}

interface Typed {
  type: GraphQLScalarType | GraphQLObjectType | GraphQLList<GraphQLOutputType>;
  fits(value: unknown): boolean;
}

type Field = GraphQLFieldConfig<unknown, unknown>;

const UNKNOWN_FIELDS = '_unknownFields';

/** The field for a value that `read` takes from its parent. A value that does not fit is an error, and is never quoted. */
export function fieldFor<Parent>(
  shape: OpenApiSchema,
  location: SchemaLocation,
  read: (parent: Parent) => unknown,
): GraphQLFieldConfig<Parent, unknown> {
  const { type, fits } = typeFor(shape, location);
  const values = shape.enum ? `One of ${shape.enum.map((value) => `\`${value}\``).join(', ')}.` : undefined;
  return {
    type,
    description:
      [shape.description?.trim(), values].filter(Boolean).join('\n\n') || `Its \`${location.path.join('.')}\`.`,
    resolve(parent) {
      const value = read(parent) ?? null;
      if (value === null || fits(value)) return value;
      const remedy = "its cluster's CRD may differ from the gateway's file; `json` gives the value";
      throw new Failure('CONFLICT', `the object's ${location.path.join('.')} does not fit the type ${type}: ${remedy}`);
    },
  };
}

/** GraphQL's names are letters, digits and underscores, and start with no digit and no two underscores. */
export function graphqlName(text: string): string {
  return text.replace(/\W/g, '_').replace(/^(?=\d|$)|^_+/, '_');
}

function typeFor(shape: OpenApiSchema, location: SchemaLocation): Typed {
  if (shape.type === 'array' && shape.items) {
    const item = typeFor(shape.items, location);
    const fits = (value: unknown) => Array.isArray(value) && value.every((each) => each !== null && item.fits(each));
    return { type: new GraphQLList(new GraphQLNonNull(item.type)), fits };
  }
  const hasProperties = shape.type === 'object' && Object.keys(shape.properties ?? {}).length > 0;
  if (hasProperties && !shape['x-kubernetes-embedded-resource'])
    return { type: objectFor(shape, location), fits: isFields };
  const scalar = scalarFor(shape);
  if (scalar) return scalar;
  const fault =
    shape.type === 'array'
      ? 'is an array without `items`'
      : shape.type
        ? `has the unknown type "${shape.type}"`
        : 'has no `type`';
  throw new Failure('INVALID_INPUT', `${location.path.join('.')} ${fault}`);
}

function objectFor(shape: OpenApiSchema, location: SchemaLocation): GraphQLObjectType {
  const [name, properties] = [[location.root, ...location.path.map(graphqlName)].join('_'), shape.properties ?? {}];
  location.claim(name, location.path);
  const fields = new Map<string, Field>();
  const add = (key: string, field: Field) => {
    if (fields.has(graphqlName(key)))
      throw new Failure(
        'INVALID_INPUT',
        `two properties of ${location.path.join('.')} would both be the field ${graphqlName(key)}`,
      );
    fields.set(graphqlName(key), field);
  };
  for (const [key, property] of Object.entries(properties))
    add(
      key,
      fieldFor(property, { ...location, path: [...location.path, key] }, (parent) => valueAt(parent, [key])),
    );
  if (shape['x-kubernetes-preserve-unknown-fields'] || shape.additionalProperties) {
    add(UNKNOWN_FIELDS, {
      type: JSON_TYPE,
      description: 'The properties that the CRD allows here and does not name.',
      resolve: (parent) =>
        Object.fromEntries(Object.entries(parent ?? {}).filter(([key]) => !Object.hasOwn(properties, key))),
    });
  }
  const description = shape.description?.trim() || `The \`${location.path.join('.')}\` of a ${location.root}.`;
  return new GraphQLObjectType({ name, description, fields: Object.fromEntries(fields) });
}
