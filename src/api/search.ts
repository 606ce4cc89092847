import { clustersOf } from '../features/search/filter.ts';
import { ORDER_FIELDS, type OrderField } from '../features/search/order.ts';
import type { Row } from '../features/search/row.ts';
import type { SearchResults } from '../features/search/search.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { addPageFields, type Page, pageArgs } from './connection.ts';
import { HealthStateRef } from './health.ts';
import { ClusterRef, ResourceRef } from './refs.ts';

export const ResourceFilterInput = builder.inputType('ResourceFilter', {
  description: 'Which objects to find. An object must pass all that is given, and nothing passes an empty list.',
  fields: (t) => ({
    kinds: t.stringList({ description: `${ABOUT.kind} Each is found in the clusters that have it.`, required: true }),
    project: t.id({ description: "A project's id or name. By default every project that the caller may see." }),
    clusters: t.idList({ description: 'Their ids, names, or `project/name`. By default all that the caller may see.' }),
    namespaces: t.stringList({ description: `${ABOUT.namespace} With it, no cluster-wide object is found.` }),
    labelSelector: t.string({ description: ABOUT.labelSelector }),
    text: t.string({
      description: "Every word occurs, in any case, in the name, namespace, status, a label's value or an image.",
    }),
    health: t.field({
      description: 'Any of these. An object without a health has none of them.',
      type: [HealthStateRef],
    }),
  }),
});

const ORDERS: Record<OrderField, string> = {
  NAME: 'Its name.',
  NAMESPACE: 'Its namespace.',
  CLUSTER: "Its cluster's name.",
  KIND: 'Its kind.',
  CREATED_AT: 'Oldest first.',
  HEALTH: 'Worst first: DEGRADED, UNKNOWN, PROGRESSING, SUSPENDED, HEALTHY.',
  STATUS: "A pod's or a Job's `status`, and any other object's phase or state.",
  RESTARTS: "A pod's `restarts`.",
  CPU: 'The `usage` of a pod, workload or node.',
  MEMORY: 'The `usage` of a pod, workload or node.',
};

const OrderFieldRef = builder.enumType('ResourceOrderField', {
  description: 'What a search can be sorted by, with its ascending order. Objects without the value always come last.',
  values: Object.fromEntries(ORDER_FIELDS.map((value) => [value, { value, description: ORDERS[value] }])),
});

const OrderDirection = builder.enumType('OrderDirection', {
  description: 'The direction of a sort.',
  values: { ASC: { description: 'Least first.' }, DESC: { description: 'Greatest first.' } },
});

const ResourceOrder = builder.inputType('ResourceOrder', {
  description: 'One field to sort by.',
  fields: (t) => ({
    field: t.field({ description: 'The field.', type: OrderFieldRef, required: true }),
    direction: t.field({ description: 'ASC by default.', type: OrderDirection }),
  }),
});

const HealthCount = builder.objectRef<SearchResults['healthCounts'][number]>('HealthCount').implement({
  description: 'How many of the objects that a search has found are in one state.',
  fields: (t) => ({
    state: t.expose('state', { description: 'The state.', type: HealthStateRef }),
    count: t.exposeInt('count', { description: 'On all pages.' }),
  }),
});

const SearchResultsRef = builder.objectRef<SearchResults & Page<Row>>('SearchResults');
SearchResultsRef.implement({
  description: 'One page of the objects that a search has found.',
  fields: (t) => ({
    healthCounts: t.expose('healthCounts', { description: 'The states that occur, worst first.', type: [HealthCount] }),
    unavailableClusters: t.expose('unavailableClusters', {
      description:
        'Clusters whose objects are missing from this result: they are out of reach, or refuse to list a kind.',
      type: [ClusterRef],
    }),
  }),
});
addPageFields(SearchResultsRef, ResourceRef);

builder.queryField('search', (t) =>
  t.field({
    description:
      'Objects of several kinds, namespaces and clusters as one sorted table, such as all deployments that are unhealthy.',
    type: SearchResultsRef,
    nullable: true,
    args: {
      filter: t.arg({ description: 'Which objects.', type: ResourceFilterInput, required: true }),
      orderBy: t.arg({
        description: "Ties go by the cluster's name, kind, namespace and name, ascending.",
        type: [ResourceOrder],
      }),
      ...pageArgs(t.arg),
      last: t.arg.int({ description: 'In place of `first`: how many items before `before`, or at the end.' }),
      before: t.arg.string({ description: "A later page's `startCursor`." }),
      offset: t.arg.int({ description: 'How many items to skip, from the start or from `after`.' }),
    },
    async resolve(_, args, { clusters, projects, searcher, caller, budget }) {
      const request = { ...given(args), filter: given(args.filter) };
      const spanned = await clustersOf({ clusters, projects }, caller, request.filter);
      const results = await searcher.search(caller, budget, spanned, request);
      const { rows, order, totalCount } = results;
      return { ...results, items: rows, count: () => totalCount, cursorOf: (row: Row) => order.cursorAt(row.key) };
    },
  }),
);
