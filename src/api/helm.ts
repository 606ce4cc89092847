import { seesNamespace } from '../features/access/caller.ts';
import { objectsOf, releaseHealth, summaryOf } from '../features/helm/contents.ts';
import { findReleaseById, listHistory, listReleases, type Release, releaseId } from '../features/helm/releases.ts';
import { byKindAndName } from '../features/resources/object-set.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { HealthRef } from './health.ts';
import { nodeKind } from './node.ts';
import { ClusterRef, NodeRef, ResourceConnection } from './refs.ts';

const HelmReleaseRef = builder.objectRef<Release>('HelmRelease');
const HelmReleaseConnection = connectionOf(HelmReleaseRef);

HelmReleaseRef.implement({
  description:
    'One revision of a Helm release. Its values, manifest, notes and description may hold secrets, and are never given.',
  interfaces: [NodeRef],
  fields: (t) => ({
    id: t.id({ description: 'Each revision has its own.', resolve: (release) => releaseId(release) }),
    name: t.exposeString('name', { description: "The release's name." }),
    namespace: t.exposeString('namespace', { description: 'Where Helm keeps it.', nullable: true }),
    cluster: t.field({
      description: 'The cluster that it is in.',
      type: ClusterRef,
      nullable: true,
      resolve: ({ cluster }, _, { clusters }) => clusters.current(cluster),
    }),
    revision: t.exposeInt('revision', { description: 'It counts from 1.' }),
    status: t.exposeString('status', {
      description: 'As Helm says it: `deployed`, `failed`, `superseded`, `pending-upgrade` and so on.',
    }),
    chart: t.string({
      description: "The chart's name. Empty if the release's Secret cannot be read, and `health` then says why.",
      resolve: async (release, _, context) => (await summaryOf(context, release)).chart,
    }),
    chartVersion: t.string({
      description: "The chart's version. Empty if `chart` is.",
      resolve: async (release, _, context) => (await summaryOf(context, release)).chartVersion,
    }),
    appVersion: t.string({
      description: 'The version of the app, as the chart states it.',
      nullable: true,
      resolve: async (release, _, context) => (await summaryOf(context, release)).appVersion,
    }),
    deployedAt: t.field({
      description: 'When this revision was made.',
      type: 'DateTime',
      nullable: true,
      resolve: async (release, _, context) => (await summaryOf(context, release)).deployedAt,
    }),
    health: t.field({
      description:
        'The worst of its objects that the caller may see. Null for a revision that is superseded or uninstalled.',
      type: HealthRef,
      nullable: true,
      resolve: (release, _, context) => releaseHealth(context, release),
    }),
    resources: t.field({
      description: 'The objects that this revision names and the caller may see, as they are now, by kind and name.',
      type: ResourceConnection,
      nullable: true,
      args: pageArgs(t.arg),
      resolve: async (release, args, context) =>
        page(args, byKindAndName((await objectsOf(context, release)).found), 'helm objects'),
    }),
    history: t.field({
      description: 'All revisions that Helm has kept of the release, newest first.',
      type: HelmReleaseConnection,
      nullable: true,
      args: pageArgs(t.arg),
      resolve: ({ cluster, namespace, name }, args, { caller }) =>
        page(args, listHistory(cluster.for(caller), namespace, name), 'helm history'),
    }),
  }),
});

nodeKind('HelmRelease', { find: (id, { clusters, caller }) => findReleaseById(clusters, caller, id) });

builder.objectFields(ClusterRef, (t) => ({
  helmReleases: t.field({
    description: 'The latest revision of each Helm release, by namespace and name.',
    type: HelmReleaseConnection,
    nullable: true,
    args: { namespace: t.arg.string({ description: ABOUT.namespace }), ...pageArgs(t.arg) },
    resolve: (cluster, args, { caller }) =>
      page(args, listReleases(cluster.for(caller), given(args).namespace), 'helm releases'),
  }),
  helmRelease: t.field({
    description: "The latest revision of one Helm release. Null if there is none, or it is outside the key's scope.",
    type: HelmReleaseRef,
    nullable: true,
    args: {
      namespace: t.arg.string({ description: 'Its namespace.', required: true }),
      name: t.arg.string({ description: 'Its name.', required: true }),
    },
    async resolve(cluster, { namespace, name }, { caller }) {
      const client = cluster.for(caller);
      if (!seesNamespace(client.caller, namespace)) return null;
      return (await (await listHistory(client, namespace, name)).read(undefined, 1))[0];
    },
  }),
}));
