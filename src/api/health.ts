import { type Condition, conditionsOf } from '../features/workloads/conditions.ts';
import type { Health } from '../features/workloads/health-state.ts';
import { problemsOfPod, problemsOfWorkload } from '../features/workloads/problems.ts';
import { healthOfResource } from '../features/workloads/related-health.ts';
import { parseTime } from '../lib/time.ts';
import { builder } from './builder.ts';
import { ProblemRef } from './problem.ts';
import { PodRef, ResourceRef, WorkloadRef } from './refs.ts';

export const HealthStateRef = builder.enumType('HealthState', {
  description: 'Whether an object is as its spec asks.',
  values: {
    HEALTHY: { description: 'It has rolled out, completed, or is ready.' },
    PROGRESSING: { description: 'It is not there yet. `problems` says whether something holds it up.' },
    SUSPENDED: { description: 'It is paused, suspended or cordoned.' },
    DEGRADED: { description: 'It has failed, or will not get there without help.' },
    UNKNOWN: { description: 'Its node does not report, or it cannot be read.' },
  },
});

export const HealthRef = builder.objectRef<Health>('Health').implement({
  description: 'Whether an object is as its spec asks. A workload is HEALTHY where `kubectl rollout status` succeeds.',
  fields: (t) => ({
    state: t.expose('state', { description: 'The verdict.', type: HealthStateRef }),
    message: t.exposeString('message', { description: 'Why, such as `1 of 3 pods available`.', nullable: true }),
  }),
});

builder.interfaceField(ResourceRef, 'health', (t) =>
  t.field({
    description: 'Null for a kind that has no notion of health.',
    type: HealthRef,
    nullable: true,
    resolve: (resource, _, { caller }) => healthOfResource(caller, resource),
  }),
);

const ConditionRef = builder.objectRef<Condition>('Condition').implement({
  description: "One entry of an object's `status.conditions`.",
  fields: (t) => ({
    type: t.exposeString('type', { description: 'Such as `Ready`.' }),
    status: t.exposeString('status', { description: 'True, False or Unknown.' }),
    reason: t.exposeString('reason', { description: 'Why, in one word for programs.', nullable: true }),
    message: t.exposeString('message', { description: 'Why, for people.', nullable: true }),
    changedAt: t.field({
      description: 'When its status last changed.',
      type: 'DateTime',
      nullable: true,
      resolve: ({ lastTransitionTime }) => parseTime(lastTransitionTime) && lastTransitionTime,
    }),
  }),
});

builder.interfaceField(ResourceRef, 'conditions', (t) =>
  t.field({
    description: 'Its conditions, in the order of its status. An entry without a type or a status is left out.',
    type: [ConditionRef],
    resolve: ({ object }) => conditionsOf(object),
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
