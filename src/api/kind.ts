import type { Cluster } from '../features/clusters/cluster.ts';
import { apiVersionOf, type Kind, qualifiedName } from '../kube/kinds.ts';
import { cellValue } from '../kube/table/cell.ts';
import type { Column } from '../kube/table/columns.ts';
import { parseTime } from '../lib/time.ts';
import { builder } from './builder.ts';
import { ClusterRef, ResourceRef } from './refs.ts';

/** A list of kinds is shared for this long, and is otherwise read afresh. */
const MAX_AGE_MS = 1000;

const ColumnRef = builder.objectRef<Column>('Column').implement({
  description: "One of a custom kind's printer columns, which `kubectl get` shows after the name.",
  fields: (t) => ({
    name: t.exposeString('name', { description: 'Its heading.' }),
    type: t.exposeString('type', { description: 'string, integer, number, boolean or date.' }),
    description: t.exposeString('description', { description: 'What its CRD says of it.', nullable: true }),
    priority: t.exposeInt('priority', { description: 'kubectl shows a column above 0 only with `-o wide`.' }),
  }),
});

const CellRef = builder.objectRef<{ column: Column; found: unknown }>('Cell').implement({
  description: "A custom resource's value in one printer column.",
  fields: (t) => ({
    name: t.string({ description: "The column's heading.", resolve: ({ column }) => column.name }),
    value: t.field({
      description: "As in the API server's table, so a date is an age such as `5d3h`. Null if the object has none.",
      type: 'JSON',
      nullable: true,
      resolve({ column, found }, _, { caller }) {
        if (column.type === 'date' && found !== undefined) caller.dependencies?.poll();
        return cellValue(column.type, found, Date.now());
      },
    }),
    time: t.field({
      description: 'In a date column, the time that `value` is the age of.',
      type: 'DateTime',
      nullable: true,
      resolve: ({ column, found }) => (column.type === 'date' ? parseTime(found) : null),
    }),
  }),
});

const ResourceKindRef = builder.objectRef<{ cluster: Cluster; kind: Kind }>('ResourceKind').implement({
  description: 'A kind that a cluster serves, in its preferred version.',
  fields: (t) => ({
    name: t.string({
      description: 'Such as `deployments.apps`: what to give as a `kind` to mean this one and no namesake.',
      resolve: ({ kind }) => qualifiedName(kind),
    }),
    kind: t.string({ description: 'Such as `Deployment`.', resolve: ({ kind }) => kind.kind }),
    apiVersion: t.string({ description: 'Such as `apps/v1`.', resolve: ({ kind }) => apiVersionOf(kind) }),
    plural: t.string({ description: 'Such as `deployments`.', resolve: ({ kind }) => kind.plural }),
    shortNames: t.stringList({ description: 'Such as `deploy`.', resolve: ({ kind }) => kind.shortNames }),
    namespaced: t.boolean({
      description: 'Whether its objects are in namespaces.',
      resolve: ({ kind }) => kind.namespaced,
    }),
    columns: t.field({
      description: "Its printer columns, in the order of an object's `cells`. Null unless a CRD defines it.",
      type: [ColumnRef],
      nullable: true,
      resolve: ({ cluster, kind }, _, { caller }) => cluster.for(caller).reader.columns(kind),
    }),
  }),
});

builder.objectField(ClusterRef, 'kinds', (t) =>
  t.field({
    description: 'The kinds that the caller can list here, by name, as `kubectl api-resources` gives them.',
    type: [ResourceKindRef],
    nullable: true,
    resolve: async (cluster, _, { caller }) =>
      (await cluster.for(caller).kinds(MAX_AGE_MS)).map((kind) => ({ cluster, kind })),
  }),
);

builder.interfaceField(ResourceRef, 'cells', (t) =>
  t.field({
    description: "A custom resource's printer columns. Null for any other object.",
    type: [CellRef],
    nullable: true,
    async resolve({ cluster, kind, object }, _, { caller }) {
      const columns = await cluster.for(caller).reader.columns(kind);
      return columns?.map((column) => ({ column, found: column.find(object) }));
    },
  }),
);
