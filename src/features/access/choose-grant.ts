import { ApiError } from '../../kube/client/api-error.ts';
import { Failure, failedWith } from '../../lib/errors.ts';
import type { Attempt, AuditedMutation } from './audited-mutation.ts';
import { type Authority, seesCluster, seesNamespace, seesProject } from './caller.ts';
import { hasRank, type MutationName, REQUIREMENTS } from './requirements.ts';
import { widestFirst } from './scopes.ts';

/** What a mutation's input says of where it works. */
export interface MutationTarget {
  projectId?: string;
  clusterId?: string;
  namespace?: string;
}

/**
 * Runs a person's mutation as one of their grants, so that one's role never meets another's scope. Only the feature knows
 * all that an input reaches, so each grant that could fit is tried until the gateway does not refuse.
 */
export async function asOneGrant<T>(
  audit: AuditedMutation,
  name: MutationName,
  target: MutationTarget,
  work: () => Promise<T>,
): Promise<T> {
  const person = audit.caller;
  const refusals: (Attempt & { error: Failure })[] = [];
  for (const grant of candidates(person.grants ?? [], name, target)) {
    const caller = { ...person, ...grant, grants: undefined, subject: person.person?.subject };
    audit.attempt = { caller, subject: {} };
    try {
      return await work();
    } catch (error) {
      // The cluster's own refusal would be the same under any grant.
      const isFinal = audit.attempt.subject.hasEffect || error instanceof ApiError;
      if (isFinal || !failedWith(error, 'FORBIDDEN', 'NOT_FOUND')) throw error;
      refusals.push({ ...audit.attempt, error });
    }
  }
  // The refusal that says most: that of a grant which could see what the input names, or else had the role for it.
  const [refusal] = narrowDown(refusals, [
    ({ error, caller, subject }) =>
      error.code === 'FORBIDDEN' && (hasRank(caller, REQUIREMENTS[name].rank) || subject.projectId !== undefined),
    ({ caller }) => hasRank(caller, REQUIREMENTS[name].rank),
    ({ error }) => error.code === 'FORBIDDEN',
  ]);
  if (!refusal) throw noGrant();
  audit.attempt = refusal;
  throw refusal.error;
}

export function noGrant(): Failure {
  return new Failure('FORBIDDEN', 'you have signed in, but no grant names you: ask an ADMIN for one');
}

/** The widest first. If none fits, those that come nearest, so that the refusal says what is lacking. */
function candidates(
  grants: readonly Authority[],
  name: MutationName,
  { projectId, clusterId, namespace }: MutationTarget,
): Authority[] {
  const tests = [
    (grant: Authority) => projectId === undefined || seesProject(grant, projectId),
    (grant: Authority) =>
      projectId === undefined || clusterId === undefined || seesCluster(grant, { id: clusterId, projectId }),
    (grant: Authority) => namespace === undefined || seesNamespace(grant, namespace),
    // Where the project is unknown, a grant with too low a role stays in: it may be the only one that sees the object.
    (grant: Authority) => projectId === undefined || hasRank(grant, REQUIREMENTS[name].rank),
  ];
  return widestFirst(narrowDown(grants, tests));
}

/** Filters by each test in turn, but skips one that nothing would pass. */
function narrowDown<T>(items: readonly T[], tests: ((item: T) => boolean)[]): readonly T[] {
  return tests.reduce((left, test) => (left.some(test) ? left.filter(test) : left), items);
}
