import { healthOf } from '../features/workloads/health.ts';
import type { Health } from '../features/workloads/health-state.ts';
import { problemsOfPod, problemsOfWorkload } from '../features/workloads/problems.ts';
import { builder } from './builder.ts';
import { ProblemRef } from './problem.ts';
import { PodRef, ResourceRef, WorkloadRef } from './refs.ts';

const HealthState = builder.enumType('HealthState', {
  description: 'Whether an object is as its spec asks.',
  values: {
    HEALTHY: { description: 'It has rolled out, completed, or is ready.' },
    PROGRESSING: { description: 'It is not there yet. `problems` says whether something holds it up.' },
    SUSPENDED: { description: 'It is paused, suspended or cordoned.' },
    DEGRADED: { description: 'It has failed, or will not get there without help.' },
    UNKNOWN: { description: 'Its node does not report.' },
  },
});

const HealthRef = builder.objectRef<Health>('Health').implement({
  description: "What an object's status says of it. For a workload, it agrees with `kubectl rollout status`.",
  fields: (t) => ({
    state: t.expose('state', { description: 'The verdict.', type: HealthState }),
    message: t.exposeString('message', { description: 'Why, such as `1 of 3 pods available`.', nullable: true }),
  }),
});

builder.interfaceField(ResourceRef, 'health', (t) =>
  t.field({
    description: 'Null for a kind that has no notion of health.',
    type: HealthRef,
    nullable: true,
    resolve: ({ object }) => healthOf(object),
  }),
);

builder.interfaceField(WorkloadRef, 'problems', (t) =>
  t.field({
    description: "Why it is not running as asked: its pods' problems and its own, with equal ones merged.",
    type: [ProblemRef],
    nullable: true,
    resolve: (workload, _, { caller }) => problemsOfWorkload(caller, workload),
  }),
);

builder.objectField(PodRef, 'problems', (t) =>
  t.field({
    description: 'Why it is not running as asked. Empty if nothing is wrong.',
    type: [ProblemRef],
    nullable: true,
    resolve: (pod, _, { caller }) => problemsOfPod(caller, pod),
  }),
);
