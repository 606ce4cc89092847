import { GraphQLError, valueFromASTUntyped } from 'graphql';
import { z } from 'zod';
import { parseTime } from '../lib/time.ts';
import { builder } from './builder.ts';

const pairs = z.array(z.strictObject({ key: z.string(), value: z.string() }));

builder.scalarType('DateTime', {
  description: 'An instant in RFC 3339, such as `2026-01-31T09:30:00Z`.',
  serialize: (value) => (typeof value === 'string' ? value : value.toISOString()),
  parseValue(value) {
    const date = parseTime(typeof value === 'string' ? value.toUpperCase() : value);
    if (date) return date;
    throw new GraphQLError('expected a time with its zone, such as 2026-01-31T09:30:00Z');
  },
});

builder.scalarType('JSON', { description: 'Any JSON value.', serialize: (value) => value });

builder.scalarType('StringMap', {
  description:
    'A JSON object whose values are strings. As input, also a list of `{key, value}`, since a literal cannot spell ' +
    '`a/b` as a key.',
  serialize: (value) => value,
  parseValue: readStringMap,
  // A literal is validated before its variables have values, and read again once they do.
  parseLiteral: (node, variables) => readStringMap(valueFromASTUntyped(node, variables ?? ANY_VARIABLE), !variables),
});

const ANY_VARIABLE = new Proxy({}, { get: () => '' });

/** The values may be secrets, so no message quotes one. */
function readStringMap(input: unknown, keysMayRepeat = false): Record<string, string> {
  const list = pairs.safeParse(input).data?.map(({ key, value }) => [key, value] as const);
  if (!list && (typeof input !== 'object' || input === null || Array.isArray(input))) {
    throw new GraphQLError('expected an object of strings, or a list of {key, value}');
  }
  const entries = new Map<string, string>();
  for (const [key, value] of list ?? Object.entries(input ?? {})) {
    if (typeof value !== 'string') throw new GraphQLError(`the value of "${key}" must be a string: put it in quotes`);
    if (entries.has(key) && !keysMayRepeat) throw new GraphQLError(`the key "${key}" is given twice`);
    entries.set(key, value);
  }
  return Object.fromEntries(entries);
}
