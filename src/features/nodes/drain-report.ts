import type { Problem } from '../../lib/problem.ts';
import type { DrainPod, DrainPodState } from './drain-plan.ts';

const WORDS: Record<DrainPodState, string> = {
  SKIPPED: 'skipped',
  PENDING: 'would be evicted',
  BLOCKED: 'waiting',
  TERMINATING: 'terminating',
  EVICTED: 'evicted',
  FAILED: 'cannot be evicted',
};

/** For the states that keep a drain from succeeding, the most telling first. */
const TROUBLES: [state: DrainPodState, code: string, words: string, hint: string][] = [
  [
    'BLOCKED',
    'EVICTION_BLOCKED',
    'cannot be evicted',
    'Give its workload more ready pods on other nodes, or relax the budget. Then drain again.',
  ],
  ['FAILED', 'EVICTION_FAILED', 'cannot be evicted', 'Mend that, or delete the pod. Then drain again.'],
  [
    'TERMINATING',
    'POD_TERMINATING',
    'is still terminating',
    "Check its grace period and finalizers, and that the node's kubelet is running.",
  ],
];

/** The line of the run's log for a pod that has come into its state. */
export function lineAbout({ namespace, name, state, message }: DrainPod): string {
  return `Pod "${namespace}/${name}": ${WORDS[state]}${message ? `, since ${message}` : ''}`;
}

export function problemsOf(pods: DrainPod[]): Problem[] {
  return TROUBLES.flatMap(([state, code, words, hint]) =>
    pods
      .filter((pod) => pod.state === state)
      .map(({ namespace, name, message }) => ({
        code,
        hint,
        pod: name,
        message: `pod "${namespace}/${name}" ${words}${message ? `: ${message}` : ''}`,
      })),
  );
}
