import type { ArgBuilder, InterfaceRef, ObjectRef } from '@pothos/core';
import { cursorAt, keyIn } from '../lib/cursors.ts';
import type { Listing } from '../lib/listing.ts';
import { PAGE_SIZE, pageSize } from '../lib/listing.ts';
import { builder, type Types } from './builder.ts';
import { paidFor } from './cost.ts';

export interface Page<T> {
  items: T[];
  count(): number | Promise<number>;
  cursorOf(item: T): string;
  hasNextPage: boolean;
  hasPreviousPage: boolean;
}

const PageInfo = builder.objectRef<Page<unknown>>('PageInfo').implement({
  description: 'Where a page lies in its list.',
  fields: (t) => ({
    hasNextPage: t.exposeBoolean('hasNextPage', { description: 'Whether more items follow this page.' }),
    hasPreviousPage: t.exposeBoolean('hasPreviousPage', {
      description:
        'In a search, whether items come before this page. Elsewhere, whether it was asked for with `after`.',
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
  const ref = builder.objectRef<Page<T>>(`${node.name}Connection`);
  ref.implement({ description: `One page of a list of ${node.name}.` });
  addPageFields(ref, node);
  return ref;
}

const EDGES = new Map<string, ObjectRef<Types, { page: Page<unknown>; item: unknown }>>();

/** Gives a type the fields of a connection. */
export function addPageFields<T, Shape extends Page<T>>(
  ref: ObjectRef<Types, Shape>,
  node: ObjectRef<Types, T> | InterfaceRef<Types, T>,
): void {
  // Pothos cannot work out the shape of a ref whose item is a type parameter.
  const [parent, type] = [ref as unknown as ObjectRef<Types, Page<unknown>>, node as ObjectRef<Types, unknown>];
  const Edge =
    EDGES.get(node.name) ??
    builder.objectRef<{ page: Page<unknown>; item: unknown }>(`${node.name}Edge`).implement({
      description: `One ${node.name} and its place in the list.`,
      fields: (t) => ({
        cursor: t.string({ description: 'As `after`, gives what follows.', resolve: (e) => e.page.cursorOf(e.item) }),
        node: t.field({ description: 'The item.', type, resolve: (edge) => edge.item }),
      }),
    });
  EDGES.set(node.name, Edge);
  builder.objectFields(parent, (t) => ({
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
    totalCount: t.int({ description: 'The items on all pages.', resolve: (page) => page.count() }),
  }));
}

export function pageArgs(arg: ArgBuilder<Types>) {
  return {
    first: arg.int({ description: `How many items: ${PAGE_SIZE.default} by default, and at most ${PAGE_SIZE.max}.` }),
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
  const size = pageSize(args.first, 'first');
  const after = args.after ? keyIn(args.after, of) : undefined;
  const items = await listing.read(after, size + 1);
  return {
    count: () => listing.count(),
    hasNextPage: items.length > size,
    hasPreviousPage: after !== undefined,
    items: items.slice(0, size),
    cursorOf: (item) => cursorAt(listing.sortKeyOf(item), of),
  };
}
