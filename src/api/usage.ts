import { bytes, type Compute, millicores } from '../features/usage/compute.ts';
import { podResources } from '../features/usage/pod-resources.ts';
import { totalOf, usageOf } from '../features/usage/usage.ts';
import { builder } from './builder.ts';
import { ClusterNodeRef, PodRef, WorkloadRef } from './refs.ts';

const type = builder.objectRef<Compute>('Compute').implement({
  description: 'An amount of CPU and of memory.',
  fields: (t) => ({
    cpuMillicores: t.float({
      description: 'Thousandths of a core. Null if none is set.',
      nullable: true,
      resolve: (it) => millicores(it),
    }),
    memoryBytes: t.float({ description: 'Null if none is set.', nullable: true, resolve: (it) => bytes(it) }),
  }),
});

const compute = (description: string) => ({ description, type, nullable: true }) as const;
const MEASURED = 'Null until it is measured, and in a cluster without the metrics API.';

builder.objectFields(PodRef, (t) => ({
  usage: t.field({
    ...compute(`What its containers use. ${MEASURED}`),
    resolve: (pod, _, { caller }) => usageOf(caller, pod),
  }),
  requests: t.field({
    ...compute('As the scheduler counts them, with init containers, sidecars and overhead.'),
    resolve: ({ object }) => podResources(object, 'requests'),
  }),
  limits: t.field({
    ...compute('As `kubectl describe node` counts them: a container without a limit adds nothing.'),
    resolve: ({ object }) => podResources(object, 'limits'),
  }),
}));

builder.interfaceFields(WorkloadRef, (t) => ({
  usage: t.field({
    ...compute(`What its pods use. ${MEASURED}`),
    resolve: (workload, _, { caller }) => usageOf(caller, workload),
  }),
  requests: t.field({
    ...compute('The sum over its pods that have not finished.'),
    resolve: (workload, _, { caller }) => totalOf(caller, workload, 'requests'),
  }),
  limits: t.field({
    ...compute('The sum over its pods that have not finished.'),
    resolve: (workload, _, { caller }) => totalOf(caller, workload, 'limits'),
  }),
}));

builder.objectFields(ClusterNodeRef, (t) => ({
  usage: t.field({
    ...compute(`What the whole machine uses. ${MEASURED}`),
    resolve: (node, _, { caller }) => usageOf(caller, node),
  }),
  requests: t.field({
    ...compute('The sum over the pods on it that have not finished.'),
    resolve: (node, _, { caller }) => totalOf(caller, node, 'requests'),
  }),
  limits: t.field({
    ...compute('The sum over the pods on it that have not finished.'),
    resolve: (node, _, { caller }) => totalOf(caller, node, 'limits'),
  }),
}));
