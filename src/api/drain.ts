import { cordonNode } from '../features/nodes/cordon.ts';
import type { DrainPod } from '../features/nodes/drain-plan.ts';
import type { DrainDetails } from '../features/nodes/drain-run.ts';
import { DRAIN_SECONDS } from '../features/nodes/drains.ts';
import { evictPod } from '../features/nodes/evict.ts';
import { resourceId } from '../features/resources/resource.ts';
import type { Run } from '../features/runs/run.ts';
import { ABOUT } from './arguments.ts';
import { builder } from './builder.ts';
import { DeletePayload, type InputFields, mutation, payloadOf } from './mutation.ts';
import { ClusterNodeRef, ClusterRef, NodeRef, RunRef } from './refs.ts';

const DrainPodState = builder.enumType('DrainPodState', {
  description: 'Where one pod stands in a drain.',
  values: {
    SKIPPED: { description: "It stays: it is a DaemonSet's, or a mirror pod." },
    PENDING: { description: 'It is to be evicted.' },
    BLOCKED: { description: 'Its eviction is refused for now, usually by a disruption budget, and is tried again.' },
    TERMINATING: { description: 'It is shutting down.' },
    EVICTED: { description: 'It has gone.' },
    FAILED: { description: 'Its eviction was refused for good.' },
  },
});

const DrainPodRef = builder.objectRef<DrainPod>('DrainPod').implement({
  description: 'One of the pods that a drain found on its node.',
  fields: (t) => ({
    namespace: t.exposeString('namespace', { description: 'Its namespace.' }),
    name: t.exposeString('name', { description: 'Its name.' }),
    state: t.expose('state', { description: 'Where it stands, or stood when the run ended.', type: DrainPodState }),
    message: t.exposeString('message', { description: 'Why it is SKIPPED, BLOCKED or FAILED.', nullable: true }),
  }),
});

builder.objectRef<Run<DrainDetails>>('DrainRun').implement({
  description: 'One drain of the node that its `name` names.',
  interfaces: [NodeRef, RunRef],
  fields: (t) => ({
    cluster: t.field({
      description: "The node's cluster.",
      type: ClusterRef,
      nullable: true,
      resolve: ({ clusterId: id }, _, { clusters, caller }) => (id ? clusters.find(caller, id) : null),
    }),
    force: t.boolean({ description: 'As it was asked for.', resolve: ({ details }) => details.force }),
    dryRun: t.boolean({ description: 'Whether it changes nothing.', resolve: ({ details }) => details.dryRun }),
    pods: t.field({
      description: "The node's pods, by namespace and name. Empty until it has listed them.",
      type: [DrainPodRef],
      resolve: ({ details }) => details.pods ?? [],
    }),
  }),
});

const named = (t: InputFields, what: string) => ({
  cluster: t.id({ description: ABOUT.cluster, required: true }),
  name: t.string({ description: `The name of the ${what}.`, required: true }),
});

mutation('nodeCordon', {
  description: 'Keeps new pods off a node, or lets them on again. Its pods stay. Takes an unscoped ADMIN.',
  activity: 'node.cordoned',
  input: (t) => ({
    ...named(t, 'node'),
    unschedulable: t.boolean({ description: 'True cordons it, and false uncordons it.', required: true }),
  }),
  subject: (data) => ({ data }),
  payload: payloadOf('nodeCordon', 'node', 'The changed node.', ClusterNodeRef),
  resolve: async (input, audit, { clusters }) =>
    cordonNode(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

mutation('nodeDrain', {
  description:
    'Starts a run that cordons a node and evicts its pods, as `kubectl drain --ignore-daemonsets` does. Takes an unscoped ADMIN.',
  activity: 'node.drainRequested',
  input: (t) => ({
    ...named(t, 'node'),
    force: t.boolean({
      description: 'Also evicts pods that have no controller or have emptyDir data. Disruption budgets still hold.',
    }),
    dryRun: t.boolean({
      description: 'Only lists what it would skip and evict, and fails where it would need `force`.',
    }),
    timeoutSeconds: t.int({ description: `${DRAIN_SECONDS.default} by default, and at most ${DRAIN_SECONDS.max}.` }),
    idempotencyKey: t.string({ description: ABOUT.idempotencyKey }),
  }),
  subject: ({ cluster, name, force, dryRun }) => ({ data: { cluster, name, force, dryRun } }),
  payload: payloadOf<Run>('nodeDrain', 'run', 'A DrainRun.', RunRef),
  resolve: async (input, audit, { clusters, drains }) =>
    drains.start(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

mutation('podEvict', {
  description: 'Deletes a pod, unless its disruption budget forbids that, which is a CONFLICT. Takes DEVELOPER.',
  activity: 'pod.evicted',
  input: (t) => ({ ...named(t, 'pod'), namespace: t.string({ description: 'Its namespace.', required: true }) }),
  subject: ({ namespace, ...data }) => ({ namespace, data }),
  payload: DeletePayload,
  resolve: async (input, audit, { clusters }) => ({
    deletedId: resourceId(await evictPod(audit, await clusters.clientForMutation(audit, input.cluster), input)),
  }),
});
