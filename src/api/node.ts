import type { GraphQLResolveInfo } from 'graphql';
import { type IdType, isId } from '../lib/ids.ts';
import { builder, type Context } from './builder.ts';
import { NodeRef } from './refs.ts';

type Found = object | undefined;

interface NodeKind<T> {
  /** Undefined for what does not exist or is outside the caller's scope. */
  find(id: string, context: Context): Promise<T | undefined>;
  typeName?(node: T, context: Context, info: GraphQLResolveInfo): string;
}

const finders = new Map<IdType, (id: string, context: Context, info: GraphQLResolveInfo) => Promise<Found>>();
const typeNames = new WeakMap<object, string>();

/** Lets `node` find the ids of one prefix. Its GraphQL type has the same name, unless `typeName` says otherwise. */
export function nodeKind<T extends object>(type: IdType, { find, typeName }: NodeKind<T>): void {
  finders.set(type, async (id, context, info) => {
    const node = await find(id, context);
    if (node) typeNames.set(node, typeName?.(node, context, info) ?? type);
    return node;
  });
}

NodeRef.implement({
  description: 'Anything that `node` can fetch again by its id.',
  resolveType: (node) => typeNames.get(node),
  fields: (t) => ({ id: t.id({ description: 'Opaque, and unique across all types.' }) }),
});

builder.queryField('node', (t) =>
  t.field({
    description: "Anything by its id. Null if it does not exist, or is outside the key's scope.",
    type: NodeRef,
    nullable: true,
    args: { id: t.arg.id({ description: 'The id that it was given with.', required: true }) },
    resolve: (_, { id }, context, info) => [...finders].find(([type]) => isId(type, id))?.[1](id, context, info),
  }),
);
