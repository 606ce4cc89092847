import type { GraphQLResolveInfo } from 'graphql';
import { listChildren } from '../features/resources/children.ts';
import { findResource, findResourceById } from '../features/resources/find.ts';
import { valueAtPointer } from '../features/resources/json-pointer.ts';
import { listResources } from '../features/resources/list.ts';
import { findOwner, listEvents } from '../features/resources/relations.ts';
import { type Resource, resourceId } from '../features/resources/resource.ts';
import { deleteResource } from '../features/resources/write.ts';
import { apiVersionOf, KINDS, type Kind } from '../kube/kinds.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { page, pageArgs } from './connection.ts';
import { DeletePayload, mutation } from './mutation.ts';
import { nodeKind } from './node.ts';
import { ClusterRef, EventConnection, NodeRef, ResourceConnection, ResourceRef } from './refs.ts';

/** Relay has taken the name `Node`. */
const TYPE_NAMES = new Map<Kind, string>(Object.values(KINDS).map((kind) => [kind, kind.kind])).set(
  KINDS.Node,
  'ClusterNode',
);

export function resourceTypeName({ kind }: Resource, _: unknown, { schema }: GraphQLResolveInfo): string {
  return (
    TYPE_NAMES.get(kind) ??
    schema.extensions.customTypes?.get(`${apiVersionOf(kind)} ${kind.kind}`) ??
    'GenericResource'
  );
}

ResourceRef.implement({
  description: 'Any Kubernetes object. A kind without a type of its own is a GenericResource.',
  interfaces: [NodeRef],
  resolveType: resourceTypeName,
  fields: (t) => ({
    id: t.id({ description: 'Holds the uid, so a recreated object has a new id.', resolve: resourceId }),
    uid: t.string({ description: 'Its uid in Kubernetes.', resolve: ({ object }) => object.metadata.uid ?? '' }),
    apiVersion: t.string({ description: 'Such as `apps/v1`.', resolve: ({ object }) => object.apiVersion }),
    kind: t.string({ description: 'Such as `Deployment`.', resolve: ({ object }) => object.kind }),
    name: t.string({ description: 'Its name.', resolve: ({ object }) => object.metadata.name }),
    namespace: t.string({
      description: 'Null for a cluster-wide kind.',
      nullable: true,
      resolve: ({ object }) => object.metadata.namespace,
    }),
    cluster: t.field({
      description: 'The cluster that it is in.',
      type: ClusterRef,
      nullable: true,
      resolve: ({ cluster }, _, { clusters }) => clusters.current(cluster),
    }),
    resourceVersion: t.string({
      description: 'Changes whenever the object does.',
      resolve: ({ object }) => object.metadata.resourceVersion ?? '',
    }),
    labels: t.field({
      description: 'Its labels.',
      type: 'StringMap',
      resolve: (it) => it.object.metadata.labels ?? {},
    }),
    annotations: t.field({
      description: "Its annotations. On a Secret, those that hold a copy of the Secret's values are masked.",
      type: 'StringMap',
      resolve: ({ object }) => object.metadata.annotations ?? {},
    }),
    createdAt: t.field({
      description: 'When it was created; the start of 1970 for a kind that does not say.',
      type: 'DateTime',
      resolve: ({ object }) => object.metadata.creationTimestamp ?? new Date(0),
    }),
    deletedAt: t.field({
      description: 'Set while it is being deleted.',
      type: 'DateTime',
      nullable: true,
      resolve: ({ object }) => object.metadata.deletionTimestamp,
    }),
    owner: t.field({
      description: 'The object that controls it, or else its first owner, by uid.',
      type: ResourceRef,
      nullable: true,
      resolve: (resource, _, { caller }) => findOwner(caller, resource),
    }),
    events: t.field({
      description: 'The Events about this very object, newest first.',
      type: EventConnection,
      nullable: true,
      args: pageArgs(t.arg),
      resolve: (resource, args, { caller }) => page(args, listEvents(caller, resource), 'events by time'),
    }),
    children: t.field({
      description: 'The objects that name it as an owner, by kind and name: one level of a resource tree.',
      type: ResourceConnection,
      nullable: true,
      args: {
        kinds: t.arg.stringList({
          description:
            "Where to look. By default in the common built-in kinds and, for a custom resource, in the kinds of its group's domain.",
        }),
        ...pageArgs(t.arg),
      },
      resolve: (resource, args, { caller }) =>
        page(args, listChildren(caller, resource, given(args).kinds), 'children'),
    }),
    json: t.field({
      description: 'The object as the API server has it, less managedFields. Secret values are masked.',
      type: 'JSON',
      nullable: true,
      args: { path: t.arg.string({ description: 'A JSON Pointer to one part, such as `/spec/replicas`.' }) },
      resolve: ({ object }, { path }) => valueAtPointer(object, path ?? ''),
    }),
  }),
});

builder.objectRef<Resource>('GenericResource').implement({
  description: 'An object of a kind without a type of its own, such as a custom resource. Read it with `json`.',
  interfaces: [NodeRef, ResourceRef],
});

nodeKind('Resource', {
  find: (id, { clusters, caller }) => findResourceById(clusters, caller, id),
  typeName: resourceTypeName,
});

builder.objectFields(ClusterRef, (t) => ({
  resources: t.field({
    description: 'Objects of any kind, by namespace and name.',
    type: ResourceConnection,
    nullable: true,
    args: {
      kind: t.arg.string({ description: ABOUT.kind, required: true }),
      namespace: t.arg.string({ description: ABOUT.namespace }),
      labelSelector: t.arg.string({ description: ABOUT.labelSelector }),
      fieldSelector: t.arg.string({ description: ABOUT.fieldSelector }),
      ...pageArgs(t.arg),
    },
    async resolve(cluster, args, { caller }) {
      const client = cluster.for(caller);
      const kind = await client.kind(args.kind);
      return page(args, listResources(client, kind, given(args)), kind.plural);
    },
  }),
  resource: t.field({
    description: "One object. Null if it does not exist, or is outside the key's scope.",
    type: ResourceRef,
    nullable: true,
    args: {
      kind: t.arg.string({ description: ABOUT.kind, required: true }),
      namespace: t.arg.string({ description: 'Needed for a namespaced kind.' }),
      name: t.arg.string({ description: 'Its name.', required: true }),
    },
    async resolve(cluster, args, { caller }) {
      const client = cluster.for(caller);
      return findResource(client, await client.kind(args.kind), given(args));
    },
  }),
}));

mutation('resourceDelete', {
  description:
    'Deletes an object and what it owns. Takes DEVELOPER; a cluster-wide kind other than Namespace takes ADMIN.',
  activity: 'resource.deleted',
  input: (t) => ({
    cluster: t.id({ description: ABOUT.cluster, required: true }),
    kind: t.string({ description: ABOUT.kind, required: true }),
    namespace: t.string({ description: 'Needed for a namespaced kind.' }),
    name: t.string({ description: 'Its name.', required: true }),
    uid: t.string({ description: 'Makes it a CONFLICT if another object has taken the name.' }),
  }),
  subject: ({ cluster, kind, namespace, name }) => ({ namespace, data: { cluster, kind, name } }),
  payload: DeletePayload,
  async resolve(input, audit, { clusters }) {
    return {
      deletedId: resourceId(await deleteResource(audit, await clusters.clientForMutation(audit, input.cluster), input)),
    };
  },
});
