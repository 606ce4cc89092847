import { inProject } from '../features/access/caller.ts';
import type { Alert } from '../features/alerts/alert-reader.ts';
import { findResourceByName } from '../features/resources/find.ts';
import { ABOUT, given } from './arguments.ts';
import { builder } from './builder.ts';
import { connectionOf, page, pageArgs } from './connection.ts';
import { nodeKind } from './node.ts';
import { ProblemRef } from './problem.ts';
import { ClusterRef, NodeRef, ProjectRef, ResourceRef } from './refs.ts';

const AlertState = builder.enumType('AlertState', {
  description: 'Where an alert stands.',
  values: {
    FIRING: { description: 'Its object matches its rule, or has not yet proved that it no longer does.' },
    RESOLVED: { description: 'It is over. If the object matches again, that is another alert.' },
  },
});

const AlertRef = builder.objectRef<Alert>('Alert').implement({
  description: "One object that has matched one rule for the rule's `forSeconds`.",
  interfaces: [NodeRef],
  fields: (t) => ({
    state: t.field({
      description: 'Where it stands.',
      type: AlertState,
      resolve: ({ resolvedAt }) => (resolvedAt ? ('RESOLVED' as const) : ('FIRING' as const)),
    }),
    rule: t.exposeString('ruleName', { description: 'The name of its rule, which may be gone.' }),
    cluster: t.field({
      description: "The object's cluster.",
      type: ClusterRef,
      nullable: true,
      resolve: ({ clusterId }, _, { clusters, caller }) => clusters.find(caller, clusterId),
    }),
    namespace: t.exposeString('namespace', { description: 'Null for a cluster-wide object.', nullable: true }),
    kind: t.exposeString('kind', { description: "The object's kind, such as `Deployment`." }),
    name: t.exposeString('name', { description: "The object's name." }),
    resource: t.field({
      description: 'The object that has its name now. Null while there is none.',
      type: ResourceRef,
      nullable: true,
      resolve: ({ resourceId }, _, { clusters, caller }) => findResourceByName(clusters, caller, resourceId),
    }),
    message: t.exposeString('message', {
      description: "The message of the object's health, as it fired.",
      nullable: true,
    }),
    problems: t.expose('problems', {
      description: 'The first ten of a pod or workload, with their hints, as it fired.',
      type: [ProblemRef],
    }),
    firedAt: t.expose('firedAt', { description: 'When it fired.', type: 'DateTime' }),
    resolvedAt: t.expose('resolvedAt', { description: 'When it resolved.', type: 'DateTime', nullable: true }),
  }),
});

nodeKind('Alert', { find: (id, { alertReader, caller }) => alertReader.find(caller, id) });

const AlertFilter = builder.inputType('AlertFilter', {
  description: 'An alert must match all that is given.',
  fields: (t) => ({
    state: t.field({ description: 'In this state.', type: AlertState }),
    rule: t.string({ description: 'Of the rule with this name.' }),
    cluster: t.id({ description: ABOUT.cluster }),
    namespace: t.string({ description: 'About an object in this namespace.' }),
  }),
});

const AlertConnection = connectionOf(AlertRef);

builder.objectField(ProjectRef, 'alerts', (t) =>
  t.field({
    description: 'Newest first. A key with a scope sees only those about its own clusters and namespaces.',
    type: AlertConnection,
    nullable: true,
    args: { filter: t.arg({ description: 'Which alerts.', type: AlertFilter }), ...pageArgs(t.arg) },
    async resolve(project, args, { alertReader, clusters, caller }) {
      const { cluster, ...filter } = given(args.filter ?? {});
      // A bare name means this project's cluster, whoever asks.
      const found = cluster ? await clusters.find(inProject(caller, project.id), cluster) : undefined;
      return page(args, alertReader.list(caller, project.id, { ...filter, clusterId: found?.id ?? cluster }), 'alerts');
    },
  }),
);
