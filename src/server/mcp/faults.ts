import { HEALTH_STATES, type HealthState } from '../../features/workloads/health-state.ts';

const MAX_OBJECTS = 5000;
const page = (fields: string) =>
  `namespace: $namespace, first: ${MAX_OBJECTS}) { totalCount nodes { kind name health { state message } ${fields} } }`;
const PROBLEMS = 'problems { code message hint pod container }';

/** Each list is a field of its own, so that one which the caller may not read costs only itself. */
export const OVERVIEW = `query DiagnoseNamespace($cluster: ID!, $namespace: String!) {
  cluster(id: $cluster) {
    name
    namespace(name: $namespace) { phase }
    workloads(${page(`readyReplicas desiredReplicas ${PROBLEMS}`)}
    pods(${page(`workload { kind name } ${PROBLEMS}`)}
    claims: resources(kind: "PersistentVolumeClaim", ${page('')}
    services: resources(kind: "Service", ${page('')}
    autoscalers: resources(kind: "HorizontalPodAutoscaler", ${page('')}
  }
}`;

export const LISTS = ['workloads', 'pods', 'claims', 'services', 'autoscalers'] as const;

export interface SeenProblem {
  code: string;
  message: string;
  hint: string | null;
  pod: string | null;
  container: string | null;
}

export interface SeenObject {
  kind: string;
  name: string;
  health: { state: HealthState; message: string | null } | null;
  problems?: SeenProblem[] | null;
  readyReplicas?: number | null;
  desiredReplicas?: number | null;
  workload?: { kind: string; name: string } | null;
}

export type Overview = { name: string; namespace: { phase: string } | null } & Record<
  (typeof LISTS)[number],
  { totalCount: number; nodes: SeenObject[] } | null
>;

/** An object that is not as it should be. */
export interface Fault {
  object: SeenObject;
  /** How many other objects of its kind have the very same trouble. */
  alike: number;
}

/** Worst first. A workload speaks for its pods, and one of several objects with equal trouble for the others. */
export function faultsIn(overview: Overview): Fault[] {
  const nameOf = ({ kind, name }: { kind: string; name: string }) => `${kind} ${name}`;
  const workloads = new Set(overview.workloads?.nodes.map(nameOf));
  const faults = new Map<string, Fault>();
  for (const object of LISTS.flatMap((list) => overview[list]?.nodes ?? [])) {
    const { kind, health, problems, workload } = object;
    const isSound = !problems?.length && ['HEALTHY', 'SUSPENDED', undefined].includes(health?.state);
    if (isSound || (workload && workloads.has(nameOf(workload)))) continue;
    // Two workloads whose containers exit with the same code have different logs.
    const key = workloads.has(nameOf(object))
      ? nameOf(object)
      : JSON.stringify([kind, health, problems?.map(({ message }) => message)]);
    const first = faults.get(key);
    if (first) first.alike++;
    else faults.set(key, { object, alike: 0 });
  }
  const rank = ({ object }: Fault) => HEALTH_STATES.indexOf(object.health?.state ?? 'HEALTHY');
  return [...faults.values()].sort((a, b) => rank(a) - rank(b));
}
