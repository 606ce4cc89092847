import type { ArgBuilder, InterfaceRef, ObjectRef } from '@pothos/core';
import { cursorAt, keyIn } from '../lib/cursors.ts';
import { Failure, invalid } from '../lib/errors.ts';
import type { Listing } from '../lib/listing.ts';
import { builder, type Types } from './builder.ts';
import { paidFor } from './cost.ts';

export interface Page<T> {
  listing: Listing<T>;
  items: T[];
  cursorOf(item: T): string;
  hasNextPage: boolean;
  hasPreviousPage: boolean;
}

const DEFAULT_SIZE = 100;
const MAX_SIZE = 10_000;

const PageInfo = builder.objectRef<Page<unknown>>('PageInfo').implement({
  description: 'Where a page lies in its list.',
  fields: (t) => ({
    hasNextPage: t.exposeBoolean('hasNextPage', { description: 'Whether more items follow this page.' }),
    hasPreviousPage: t.exposeBoolean('hasPreviousPage', {
      description: 'Whether this page was asked for with `after`.',
    }),
    startCursor: t.string({
      description: "The first item's cursor.",
      nullable: true,
      resolve: ({ cursorOf, items }) => (items.length > 0 ? cursorOf(items[0]) : null),
    }),
    endCursor: t.string({
      description: "The last item's cursor: the `after` of the next page.",
      nullable: true,
      resolve: ({ cursorOf, items }) => (items.length > 0 ? cursorOf(items.at(-1)) : null),
    }),
  }),
});

/** The Relay connection of a type, with its edge. */
export function connectionOf<T>(node: ObjectRef<Types, T> | InterfaceRef<Types, T>): ObjectRef<Types, Page<T>> {
  // Pothos cannot work out the shape of a ref whose item is a type parameter.
  const type = node as ObjectRef<Types, unknown>;
  const Edge = builder.objectRef<{ page: Page<T>; item: T }>(`${node.name}Edge`).implement({
    description: `One ${node.name} and its place in the list.`,
    fields: (t) => ({
      cursor: t.string({ description: 'As `after`, gives what follows.', resolve: (e) => e.page.cursorOf(e.item) }),
      node: t.field({ description: 'The item.', type, resolve: (edge) => edge.item }),
    }),
  });
  return builder.objectRef<Page<T>>(`${node.name}Connection`).implement({
    description: `One page of a list of ${node.name}.`,
    fields: (t) => ({
      nodes: t.field({
        description: "The page's items.",
        type: [type],
        resolve: ({ items }, _, { budget }, info) => paidFor(items, budget, info),
      }),
      edges: t.field({
        description: "The page's items, with their cursors.",
        type: [Edge],
        resolve: (page, _, { budget }, info) =>
          paidFor(
            page.items.map((item) => ({ page, item })),
            budget,
            info,
          ),
      }),
      pageInfo: t.field({ description: 'Where the page lies.', type: PageInfo, resolve: (page) => page }),
      totalCount: t.int({ description: 'The items on all pages.', resolve: (page) => page.listing.count() }),
    }),
  });
}

export function pageArgs(arg: ArgBuilder<Types>) {
  return {
    first: arg.int({ description: `How many items: ${DEFAULT_SIZE} by default, and at most ${MAX_SIZE}.` }),
    after: arg.string({ description: "An earlier page's `endCursor`." }),
  };
}

/** One page of a listing. `of` names the list, and a cursor is valid only for that list. */
export async function page<T>(
  args: { first?: number | null; after?: string | null },
  source: Listing<T> | Promise<Listing<T>>,
  of = '',
): Promise<Page<T>> {
  const listing = await source;
  const size = args.first ?? DEFAULT_SIZE;
  if (size < 0) throw invalid('first', 'it cannot be negative');
  if (size > MAX_SIZE) throw new Failure('LIMIT_EXCEEDED', `a page has at most ${MAX_SIZE} items`);
  const after = args.after ? keyIn(args.after, of) : undefined;
  const items = await listing.read(after, size + 1);
  return {
    listing,
    hasNextPage: items.length > size,
    hasPreviousPage: after !== undefined,
    items: items.slice(0, size),
    cursorOf: (item) => cursorAt(listing.keyOf(item), of),
  };
}
