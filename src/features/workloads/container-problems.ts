import type { V1ContainerStateTerminated, V1ContainerStatus, V1Probe } from '@kubernetes/client-node';
import { ownerOf, type Wire } from '../../kube/objects.ts';
import type { Problem } from '../../lib/problem.ts';
import type { Event } from '../resources/relations.ts';
import { conditionOf } from './conditions.ts';
import { newest, since, timeOf, transient } from './diagnosis.ts';
import { hasFinished } from './pod-status.ts';
import { type ContainerSpec, startProblem } from './start-problems.ts';
import type { Pod } from './workloads.ts';

type Exit = Wire<V1ContainerStateTerminated>;
type ProbeName = 'startup' | 'liveness' | 'readiness';

/** One container, with the Events about it alone. */
interface ContainerContext {
  pod: Pod;
  spec: ContainerSpec;
  status: Wire<V1ContainerStatus>;
  isInit: boolean;
  events: Event[];
}

/** A container that is running again may only have been waiting for something else to start. */
const CRASH_LOOP_RESTARTS = 3;
/** A readiness probe that still fails this long after its first try is no longer waiting for a start-up. */
const START_UP_MS = 300_000;

const LOGS_HINT = 'Its logs should say why.';
const EXIT_HINTS: Record<number, string> = {
  0: 'Its program must stay in the foreground. Work that ends belongs in a Job.',
  126: 'A shell exits with 126 when a program is not executable. Read its logs.',
  127: 'A shell exits with 127 when a program is not found. Read its logs.',
  137: 'It was killed with SIGKILL, as after a failed liveness probe or when the node runs out of memory.',
  139: 'It had a segmentation fault. Read its logs.',
};

const PROBE_CAUSES: [words: RegExp, cause: string][] = [
  [/connection refused/, 'the connection is refused'],
  [/deadline exceeded|timed out|timeout/i, 'it times out'],
];

export function containerProblems(pod: Pod, events: Event[]): Problem[] {
  const of = (specs: ContainerSpec[] = [], statuses: ContainerContext['status'][] = [], isInit = false) =>
    specs.flatMap((spec) => {
      const status = statuses.find(({ name }) => name === spec.name);
      const own = events.filter(({ involvedObject }) => involvedObject.fieldPath?.endsWith(`{${spec.name}}`));
      const problem = status && problemOf({ pod, spec, status, isInit, events: own });
      return problem ? { ...problem, container: spec.name } : [];
    });
  return [
    ...of(pod.spec?.initContainers, pod.status?.initContainerStatuses, true),
    ...of(pod.spec?.containers, pod.status?.containerStatuses),
  ];
}

function problemOf(context: ContainerContext): Problem | undefined {
  const { pod, spec, status, isInit, events } = context;
  const { waiting, running, terminated } = status.state ?? {};
  if (running) return status.ready ? undefined : unreadyProblem(context, running.startedAt);
  // The kubelet kills a sidecar once the others are done.
  if (isInit && spec.restartPolicy === 'Always' && hasFinished(pod) && status.restartCount === 0) return undefined;
  const exit = terminated ?? status.lastState?.terminated;
  return (waiting && startProblem(spec, waiting, events)) ?? (exit && exitProblem(context, exit));
}

function unreadyProblem(context: ContainerContext, startedAt = ''): Problem | undefined {
  const { pod, status } = context;
  const exit = status.lastState?.terminated;
  const wasReadySince = (conditionOf(pod, 'ContainersReady')?.lastTransitionTime ?? '') > startedAt;
  const crash = exit && !wasReadySince ? exitProblem(context, exit) : undefined;
  return crash ? transient(crash, status.restartCount < CRASH_LOOP_RESTARTS) : probeProblem(context, startedAt);
}

function exitProblem(context: ContainerContext, exit: Exit): Problem | undefined {
  const { pod, spec, status, isInit, events } = context;
  const policy = spec.restartPolicy ?? pod.spec?.restartPolicy ?? 'Always';
  const mustStayUp = isInit ? spec.restartPolicy === 'Always' : policy === 'Always';
  const endsAgain = status.restartCount > 0 || status.state?.waiting !== undefined;
  if (exit.exitCode === 0 && !(mustStayUp && endsAgain)) return undefined;
  const unstarted = startProblem(spec, exit, events);
  if (unstarted) return unstarted;

  const problem = memoryProblem(spec, exit) ??
    probeKill(context, exit) ?? {
      code: policy === 'Never' ? 'CONTAINER_FAILED' : 'CRASH_LOOP',
      message: `container "${spec.name}" ${policy === 'Never' ? 'exited' : 'keeps exiting'} with code ${exit.exitCode}`,
      hint: EXIT_HINTS[exit.exitCode] ?? LOGS_HINT,
    };
  // A Job tries again as often as its author allowed, and then says that it has failed.
  return transient(problem, ownerOf(pod)?.kind === 'Job');
}

function memoryProblem({ name, resources }: ContainerSpec, { reason }: Exit): Problem | undefined {
  if (reason !== 'OOMKilled') return undefined;
  const limit = resources?.limits?.memory;
  return {
    code: 'OUT_OF_MEMORY',
    message: `container "${name}" was killed for lack of memory${limit ? `, with a limit of ${limit}` : ''}`,
    hint: `Raise resources.${limit ? 'limits' : 'requests'}.memory, or make it use less.`,
  };
}

function probeKill({ spec, events }: ContainerContext, exit: Exit): Problem | undefined {
  const during = since(events, exit.startedAt);
  const [, probe] = /failed (liveness|startup) probe/.exec(newest(during, 'Killing')?.message ?? '') ?? [];
  if (probe !== 'liveness' && probe !== 'startup') return undefined;
  return {
    code: 'PROBE_FAILING',
    message: `container "${spec.name}" was killed for failing its ${describeProbe(spec, probe, during)}`,
    hint: "Check the probe's port and path. If the program is slow to start, give it a startupProbe that waits longer.",
  };
}

function probeProblem({ spec, status, events }: ContainerContext, startedAt: string): Problem | undefined {
  const probe = spec.startupProbe && !status.started ? 'startup' : 'readiness';
  if (!spec[`${probe}Probe`]) return undefined;
  const during = since(events, startedAt);
  const failure = lastFailure(probe, during);
  const firstTry = Date.parse(startedAt) + (spec.readinessProbe?.initialDelaySeconds ?? 0) * 1000;
  const isOverdue = probe === 'readiness' && failure !== undefined && timeOf(failure) - firstTry > START_UP_MS;
  const problem = {
    code: 'PROBE_FAILING',
    message: `container "${spec.name}" is not passing its ${describeProbe(spec, probe, during)}`,
    hint: "It may still be starting. If not, check the probe's port and path, and that the program listens on 0.0.0.0.",
  };
  return transient(problem, !isOverdue);
}

function lastFailure(probe: ProbeName, events: Event[]): Event | undefined {
  const own = events.filter(({ message }) => message?.toLowerCase().startsWith(probe));
  return newest(own, 'Unhealthy');
}

function describeProbe(spec: ContainerSpec, probe: ProbeName, events: Event[]): string {
  const output = lastFailure(probe, events)?.message ?? '';
  const [, httpStatus] = /HTTP probe failed with statuscode: (\d{3})\b/.exec(output) ?? [];
  const cause = httpStatus ? `it answers ${httpStatus}` : PROBE_CAUSES.find(([words]) => words.test(output))?.[1];
  return `${probe} probe (${targetOf(spec[`${probe}Probe`])})${cause ? `: ${cause}` : ''}`;
}

function targetOf({ httpGet, tcpSocket, grpc }: Wire<V1Probe> = {}): string {
  if (httpGet) return `GET ${(httpGet.path ?? '/').split('?')[0]} on port ${httpGet.port}`;
  if (tcpSocket) return `TCP port ${tcpSocket.port}`;
  return grpc ? `gRPC port ${grpc.port}` : 'a command';
}
