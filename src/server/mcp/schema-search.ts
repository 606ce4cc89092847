import {
  type GraphQLArgument,
  type GraphQLField,
  type GraphQLInputField,
  type GraphQLNamedType,
  type GraphQLSchema,
  getNamedType,
  isAbstractType,
  isEnumType,
  isInputObjectType,
  isObjectType,
} from 'graphql';
import { boundedText, clip, MAX_TEXT_BYTES } from './bounded-text.ts';

type Field = GraphQLField<unknown, unknown> | GraphQLInputField;

/** A field, with the words by which it is found. */
interface Entry {
  parent: GraphQLNamedType;
  field: Field;
  words: Record<keyof typeof WEIGHTS, Set<string>>;
}

const WEIGHTS = { name: 4, parent: 2, description: 1 };
/** Where operations begin. Of equal matches, their fields come first. */
const ROOTS = ['Query', 'Mutation', 'Cluster'];
/** Types that only hand on other types, or that no tool can use. */
const UNLISTED = /^__|^Subscription$|(Connection|Edge|Payload)$/;
const FILLERS = new Set(['a', 'an', 'the', 'of', 'in', 'to', 'for', 'and', 'or', 'how']);
const MAX_MATCHES = 15;
const MAX_DESCRIPTION = 300;
const INDEXES = new WeakMap<GraphQLSchema, Entry[]>();

/** A type or a field by its name, or else the fields that best match some words. Of the mutations it has only `mutations`. */
export function searchSchema(schema: GraphQLSchema, search: string, mutations: string[]): string {
  const isOffered = (parent: GraphQLNamedType, { name }: Field) =>
    parent.name !== 'Mutation' || mutations.includes(name);
  const [, typeName = '', fieldName] = /^(\w+)(?:\.(\w+))?$/.exec(search.trim()) ?? [];
  const type = schema.getType(typeName);
  const fields = type ? fieldsOf(type).filter((field) => isOffered(type, field)) : [];
  const field = fields.find(({ name }) => name === fieldName);
  if (type && field) return boundedText(describeField(schema, type, field), (count) => `… and ${count} more lines.`);
  if (type && !fieldName)
    return boundedText(
      describeType(schema, type, fields),
      (count) => `… and ${count} more: search for "${type.name}" with a keyword.`,
    );

  const wanted = [...wordsOf(search)];
  const matches = indexOf(schema)
    .map((entry) => ({ ...entry, score: scoreOf(entry, wanted) }))
    .filter((match) => match.score > 0 && isOffered(match.parent, match.field))
    .sort((a, b) => b.score - a.score || Number(ROOTS.includes(b.parent.name)) - Number(ROOTS.includes(a.parent.name)));
  if (matches.length === 0)
    return 'No field matches. Try other words, or "Query" or "Cluster" for where queries begin.';
  const lines = matches.slice(0, MAX_MATCHES).map(({ parent, field }) => `${parent.name}.${lineOf(field)}`);
  const heading = `The best ${lines.length} of ${matches.length} fields. Search for a Type or a Type.field to see it in full, or add words.`;
  return boundedText([heading, ...lines], (count) => `… and ${count} more.`);
}

function indexOf(schema: GraphQLSchema): Entry[] {
  const isInherited = (parent: GraphQLNamedType, { name }: Field) =>
    'getInterfaces' in parent && parent.getInterfaces().some((each) => name in each.getFields());
  const entryOf = (parent: GraphQLNamedType, field: Field) => {
    const words = {
      name: wordsOf(field.name),
      parent: wordsOf(parent.name),
      description: wordsOf(field.description ?? ''),
    };
    return { parent, field, words };
  };
  const index =
    INDEXES.get(schema) ??
    Object.values(schema.getTypeMap())
      .filter((type) => !UNLISTED.test(type.name) && !isInputObjectType(type))
      .flatMap((type) => fieldsOf(type).flatMap((field) => (isInherited(type, field) ? [] : entryOf(type, field))));
  INDEXES.set(schema, index);
  return index;
}

/** In lower case and without a plural's s. A name in camel case is several words. */
function wordsOf(text: string): Set<string> {
  const words =
    text
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  return new Set(words.filter((word) => !FILLERS.has(word)).map((word) => word.replace(/(?<=..)s$/, '')));
}

function scoreOf({ words: { name, parent, description } }: Entry, wanted: string[]): number {
  const weightOf = (word: string) =>
    name.has(word) ? WEIGHTS.name : parent.has(word) ? WEIGHTS.parent : description.has(word) ? WEIGHTS.description : 0;
  return wanted.reduce((sum, word) => sum + weightOf(word), 0);
}

function fieldsOf(type: GraphQLNamedType): Field[] {
  return 'getFields' in type ? Object.values<Field>(type.getFields()) : [];
}

function describeType(schema: GraphQLSchema, type: GraphQLNamedType, fields: Field[]): string[] {
  const heading = `${type.name}${about(type)}`;
  if (isEnumType(type)) return [heading, ...type.getValues().map((value) => `  ${value.name}${about(value)}`)];
  const kinds = isAbstractType(type) ? [`It is one of ${clip(schema.getPossibleTypes(type).join(', '), 1000)}.`] : [];
  const full = fields.map((field) => `  ${lineOf(field)}`);
  // A large type is of more use whole and without its descriptions than cut short.
  const fits = Buffer.byteLength(full.join('\n')) < MAX_TEXT_BYTES - 1500;
  return [heading, ...kinds, ...(fits ? full : fields.map((field) => `  ${signatureOf(field)}`))];
}

/** With its arguments, the inputs and enums that they take, and a mutation's payload: all that it takes to use it. */
function describeField(schema: GraphQLSchema, parent: GraphQLNamedType, field: Field): string[] {
  const args = 'args' in field ? field.args : [];
  const types = new Set<GraphQLNamedType>(args.map(({ type }) => getNamedType(type)));
  for (const type of types) for (const each of fieldsOf(type)) types.add(getNamedType(each.type));
  const result = getNamedType(field.type);
  const shown: GraphQLNamedType[] = [...types].filter((type) => isInputObjectType(type) || isEnumType(type));
  if (parent.name === 'Mutation' && isObjectType(result)) shown.push(result);
  return [
    `${parent.name}.${field.name}: ${field.type}${about(field)}`,
    ...args.map((arg) => `  ${lineOf(arg)}`),
    ...shown.flatMap((type) => describeType(schema, type, fieldsOf(type))),
  ];
}

function lineOf(field: Field | GraphQLArgument): string {
  return `${signatureOf(field)}${about(field)}`;
}

function signatureOf(field: Field | GraphQLArgument): string {
  const args = 'args' in field ? field.args.map(({ name, type }) => `${name}: ${type}`) : [];
  return `${field.name}${args.length > 0 ? `(${args.join(', ')})` : ''}: ${field.type}`;
}

function about({ description }: { description?: string | null }): string {
  return description ? ` # ${clip(description, MAX_DESCRIPTION)}` : '';
}
