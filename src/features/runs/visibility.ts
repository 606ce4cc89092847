import { isClusterOutage } from '../../kube/client/outages.ts';
import { Failure } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import { inCluster, type Permissions, seesNamespace } from '../access/caller.ts';
import { Cancelled, type Run, type RunContext, RunFailure, withLines } from './run.ts';

// A run is shown to the readers of its namespace, but a deploy may write elsewhere too. So each line, problem and
// warning about another namespace names it, and is shown only to callers who may read that one as well.

/** In place of a namespace, for what is about a cluster-wide object. No key's list of namespaces holds it. */
export const CLUSTER_WIDE = '';

const HIDDEN_ERROR = "it failed on an object outside the run's namespace";

/** The caller as a reader of a run or an activity entry: with the namespaces that it has in that one's cluster. */
export function readerOf(
  caller: Permissions,
  { clusterId, projectId }: Pick<Run, 'clusterId' | 'projectId'>,
): Permissions {
  return inCluster(caller, { id: clusterId ?? '', projectId });
}

/** No `namespace` means the run's own. */
export function mayRead(caller: Permissions, { namespace }: { namespace?: string }): boolean {
  return namespace === undefined || seesNamespace(caller, namespace);
}

/** A run's error restates its first problem. */
export function errorFor(caller: Permissions, { error, problems }: Run): string | null {
  return error && !mayRead(caller, problems[0] ?? {}) ? HIDDEN_ERROR : error;
}

/** An activity entry's data. That of `run.failed` has the run's error, and the namespace that the error is about. */
export function dataFor(caller: Permissions, data: Record<string, unknown>): Record<string, unknown> {
  const { failedIn, ...rest } = data;
  return typeof failedIn === 'string' && !seesNamespace(caller, failedIn) ? { ...rest, message: HIDDEN_ERROR } : data;
}

/** Does a part of a run that is about `namespace`, and marks its lines and problems so. */
export function aboutNamespace<Input, State, Details, T>(
  context: RunContext<Input, State, Details>,
  namespace: string | undefined,
  work: (context: RunContext<Input, State, Details>) => Promise<T>,
): Promise<T> {
  const marking = withLines(context, (lines) => lines.map((line) => ({ namespace, ...line })));
  return problemsAbout(namespace, () => work(marking), context.signal);
}

/**
 * Marks the problems with which `work` fails. Without `signal` an outage is left as it is, for the caller to retry.
 * Once `signal` has aborted any plain failure is, since the run then ends with the signal's reason.
 */
export async function problemsAbout<T>(
  namespace: string | undefined,
  work: () => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  if (namespace === undefined) return work();
  const marked = (problems: Problem[]) => problems.map((problem) => ({ ...problem, namespace }));
  try {
    return await work();
  } catch (error) {
    if (error instanceof Cancelled) throw new Cancelled(marked(error.problems));
    if (error instanceof RunFailure) throw new RunFailure(error.message, marked(error.problems));
    if (!(error instanceof Failure) || (signal ? signal.aborted : isClusterOutage(error))) throw error;
    throw RunFailure.of({ code: error.code, message: error.message, namespace });
  }
}
