import { ApiError } from '../../kube/client/api-error.ts';
import { Failure, failedWith } from '../../lib/errors.ts';
import type { AuditedMutation } from './audited-mutation.ts';
import { type Authority, ROLES, seesCluster, seesNamespace, seesProject } from './caller.ts';
import { hasRank, type MutationName, REQUIREMENTS } from './requirements.ts';

/** What a mutation's input says of where it works. */
export interface Aim {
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
  aim: Aim,
  work: () => Promise<T>,
): Promise<T> {
  const person = audit.caller;
  const refusals: Failure[] = [];
  for (const grant of candidates(person.grants ?? [], name, aim)) {
    const grantee = { ...person, ...grant, grants: undefined, subject: person.person?.subject };
    if (!audit.actAs(grantee)) break;
    try {
      return await work();
    } catch (error) {
      // The cluster's own refusal would be the same under any grant, and may come after a write.
      if (!failedWith(error, 'FORBIDDEN', 'NOT_FOUND') || error instanceof ApiError) throw error;
      refusals.push(error);
    }
  }
  throw refusals.find(({ code }) => code === 'FORBIDDEN') ?? refusals[0] ?? noGrant();
}

export function noGrant(): Failure {
  return new Failure('FORBIDDEN', 'you have signed in, but no grant names you: ask an ADMIN for one');
}

/** The widest first. If none fits, those that come nearest, so that the refusal says what is lacking. */
function candidates(
  grants: readonly Authority[],
  name: MutationName,
  { projectId, clusterId, namespace }: Aim,
): Authority[] {
  const tests = [
    (grant: Authority) => projectId === undefined || seesProject(grant, projectId),
    (grant: Authority) =>
      projectId === undefined || clusterId === undefined || seesCluster(grant, { id: clusterId, projectId }),
    (grant: Authority) => namespace === undefined || seesNamespace(grant, namespace),
    // Without an aim, only a grant of too low a rank may see what the input names, and so be able to say why.
    (grant: Authority) => projectId === undefined || hasRank(grant, REQUIREMENTS[name].rank),
  ];
  const nearest = tests.reduce((left, test) => (left.some(test) ? left.filter(test) : left), [...grants]);
  return widestFirst(nearest);
}

/** By which of the scope's lists are left open, the namespaces counting most, and then by role. */
export function widestFirst(grants: readonly Authority[]): Authority[] {
  const width = ({ namespaces, registries, clusters, role }: Authority) =>
    Number([namespaces, registries, clusters].map((list) => Number(list === null)).join('') + ROLES.indexOf(role));
  return grants.toSorted((a, b) => width(b) - width(a));
}
