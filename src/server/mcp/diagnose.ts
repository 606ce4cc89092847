import type { GraphQLError } from 'graphql';
import { Failure, invalid } from '../../lib/errors.ts';
import { codeOf, Rejection } from '../errors.ts';
import { boundedText, clip } from './bounded-text.ts';
import type { McpCaller } from './caller.ts';
import { type Fault, faultsIn, LISTS, OVERVIEW, type Overview, type SeenProblem } from './faults.ts';

interface NamespaceAddress {
  cluster: string;
  namespace: string;
}

const LIMITS = { faultsWithLogs: 8, problemsEach: 3, logLines: 5, lineBytes: 200, messageBytes: 400, errors: 3 };
/** Problems whose cause is in the log of the run that has ended, though another may be running by now. */
const CRASHES = ['CRASH_LOOP', 'OUT_OF_MEMORY'];

const CLUSTERS = 'query DiagnoseClusters { clusters(first: 20) { nodes { id name project { name } } } }';
const LAST_LINES = `query DiagnoseLog($cluster: ID!, $namespace: String!, $pod: String!, $container: String, $previous: Boolean) {
  cluster(id: $cluster) { resource(kind: "Pod", namespace: $namespace, name: $pod) {
    ... on Pod { logs(container: $container, previous: $previous, tailLines: ${LIMITS.logLines}) { text } } } }
}`;

/** What is wrong in a namespace, as text for a model to read. */
export async function diagnose(caller: McpCaller, input: { cluster?: string; namespace: string }): Promise<string> {
  const address = { cluster: input.cluster ?? (await onlyCluster(caller)), namespace: input.namespace };
  const { data, errors = [] } = await caller.run<{ cluster: Overview | null }>('query', {
    query: OVERVIEW,
    variables: address,
  });
  const overview = data?.cluster;
  if (!overview?.pods && !overview?.workloads && errors.length > 0) throw new Rejection(distinct(errors));
  if (!overview) throw new Failure('NOT_FOUND', `there is no cluster "${address.cluster}"`);
  if (!overview.namespace && errors.length === 0 && LISTS.every((list) => !overview[list]?.totalCount))
    throw new Failure('NOT_FOUND', `there is no namespace "${address.namespace}" in ${overview.name}`);

  const faults = faultsIn(overview);
  const blocks = await Promise.all(
    faults.map((fault, index) =>
      describeFault(fault, async (problem) =>
        index < LIMITS.faultsWithLogs ? lastLines(caller, address, problem) : [],
      ),
    ),
  );
  const narrow = searchFor(faults, address);
  return boundedText(
    [describeOverview(overview, address, faults.length, errors), ...blocks],
    (count) => `\n${count} more faults are left out. List them with the tool \`query\` and \`${narrow}\`.`,
  );
}

/** A `search` field that finds all of the faults. */
function searchFor(faults: Fault[], { cluster, namespace }: NamespaceAddress): string {
  const kinds = [...new Set(faults.map(({ object }) => object.kind))];
  const states = [...new Set(faults.flatMap(({ object }) => object.health?.state ?? []))];
  const where = `clusters: ${JSON.stringify([cluster])}, namespaces: ${JSON.stringify([namespace])}`;
  return `search(filter: {${where}, kinds: ${JSON.stringify(kinds)}, health: [${states.join(', ')}]})`;
}

async function onlyCluster(caller: McpCaller): Promise<string> {
  type Clusters = { clusters: { nodes: { id: string; name: string; project: { name: string } | null }[] } };
  const { data, errors } = await caller.run<Clusters>('query', { query: CLUSTERS });
  if (!data) throw new Rejection(errors ?? []);
  const [first, second] = data.clusters.nodes;
  if (!first) throw new Failure('NOT_FOUND', 'there is no cluster that you may see');
  if (!second) return first.id;
  const names = data.clusters.nodes.map(({ name, project }) => (project ? `${project.name}/${name}` : name));
  throw invalid('cluster', `there are several, so name one, such as ${names.join(', ')}`);
}

function describeOverview(
  overview: Overview,
  { namespace }: NamespaceAddress,
  faults: number,
  errors: readonly GraphQLError[],
): string {
  const counts = LISTS.flatMap((list) => {
    const { totalCount = 0, nodes = [] } = overview[list] ?? {};
    if (totalCount === 0) return [];
    return `${list} ${totalCount}${nodes.length < totalCount ? ` (only ${nodes.length} were looked at)` : ''}`;
  });
  const phase = overview.namespace?.phase === 'Terminating' ? ', which is being deleted' : '';
  return [
    `Namespace ${namespace} of cluster ${overview.name}${phase}: ${counts.join(', ') || 'nothing runs in it'}. Faults: ${faults}.`,
    ...distinct(errors).map(
      (error) => `Not all could be read. ${codeOf(error)}: ${clip(error.message, LIMITS.messageBytes)}`,
    ),
  ].join('\n');
}

async function describeFault(
  { object, alike }: Fault,
  logOf: (problem: SeenProblem) => Promise<string[]>,
): Promise<string> {
  const { kind, name, health, readyReplicas, desiredReplicas } = object;
  const problems = (object.problems ?? []).slice(0, LIMITS.problemsEach);
  const facts = [
    health?.state,
    typeof desiredReplicas === 'number' && `${readyReplicas} of ${desiredReplicas} ready`,
    health?.message &&
      !problems.some(({ message }) => message === health.message) &&
      clip(health.message, LIMITS.messageBytes),
  ];
  const lines = [
    `\n${kind} ${name}${alike > 0 ? ` and ${alike} more like it` : ''}: ${facts.filter(Boolean).join(', ')}`,
  ];
  for (const problem of problems) {
    lines.push(`- ${problem.code}: ${clip(problem.message, LIMITS.messageBytes)}`);
    if (problem.hint) lines.push(`  Hint: ${problem.hint}`);
    lines.push(...(await logOf(problem)));
  }
  const more = (object.problems?.length ?? 0) - problems.length;
  return [...lines, ...(more > 0 ? [`- ${more} more are in its \`problems\`.`] : [])].join('\n');
}

async function lastLines(
  caller: McpCaller,
  address: NamespaceAddress,
  { code, pod, container }: SeenProblem,
): Promise<string[]> {
  if (!pod || !container) return [];
  type Log = { cluster: { resource: { logs: { text: string }[] | null } | null } | null };
  const read = async (previous: boolean) => {
    const { data, errors } = await caller.run<Log>('query', {
      query: LAST_LINES,
      variables: { ...address, pod, container, previous },
    });
    return { lines: data?.cluster?.resource?.logs ?? [], error: errors?.[0] };
  };
  const ended = CRASHES.includes(code) ? await read(true) : undefined;
  const { lines, error } = ended?.lines.length ? ended : await read(false);
  if (error) return [`  The log of ${pod}/${container} cannot be read: ${clip(error.message, LIMITS.lineBytes)}`];
  if (lines.length === 0) return [];
  return [
    `  Last log lines of ${pod}/${container}:`,
    ...lines.map(({ text }) => `  | ${clip(text, LIMITS.lineBytes)}`),
  ];
}

/** A cluster that is down, or a kind that is forbidden, gives the same error for many fields. */
function distinct(errors: readonly GraphQLError[]): GraphQLError[] {
  return [...new Map(errors.map((error) => [error.message, error])).values()].slice(0, LIMITS.errors);
}
