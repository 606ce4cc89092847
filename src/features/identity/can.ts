import { actionOn } from '../../kube/client/access-review.ts';
import { builtInKind } from '../../kube/client/discovery.ts';
import { KINDS, type Kind } from '../../kube/kinds.ts';
import { invalid } from '../../lib/errors.ts';
import { isPattern } from '../../lib/namespace-scope.ts';
import {
  type Authority,
  authoritiesOf,
  type Caller,
  hasRole,
  inProject,
  isScoped,
  makesGrants,
  managesNamespace,
  seesCluster,
  seesNamespace,
} from '../access/caller.ts';
import type { Projects } from '../access/projects.ts';
import {
  checkMutationName,
  hasRank,
  type MutationName,
  REQUIREMENTS,
  type Requirement,
} from '../access/requirements.ts';
import type { Cluster } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { isAllowedKind } from '../clusters/scoped-key-rules.ts';

/** What is left out stands for "anywhere", except that a cluster's RBAC is then asked about all namespaces. */
export interface Question {
  mutation: string;
  project?: string;
  cluster?: string;
  namespace?: string;
  kind?: string;
}

/** Whether the caller's role, scope and `mutations`, and the cluster's RBAC, would all let a mutation through. */
export async function can(
  features: { projects: Projects; clusters: Clusters },
  caller: Caller,
  question: Question,
): Promise<boolean> {
  const name = checkMutationName('mutation', question.mutation);
  const project = question.project === undefined ? undefined : await features.projects.find(caller, question.project);
  if (caller.mutations?.includes(name) === false || (question.project !== undefined && !project)) return false;
  const asker = project ? inProject(caller, project.id) : caller;
  const cluster = question.cluster === undefined ? undefined : await features.clusters.find(asker, question.cluster);
  if (question.cluster !== undefined && !cluster) return false;

  const kind = await kindIn(cluster, caller, question.kind);
  const fits = (authority: Authority) =>
    (!cluster || seesCluster(authority, cluster.record)) &&
    hasRank(authority, REQUIREMENTS[name].rank) &&
    scopeAllows(authority, name, kind, question.namespace) &&
    (name !== 'grantCreate' || makesGrants(caller)) &&
    (name !== 'apiKeyCreate' || makesKeys(authority, cluster ? [cluster] : features.clusters.visibleTo(authority)));
  if (!authoritiesOf(caller, project?.id).some(fits)) return false;
  return !cluster || rbacAllows(cluster, caller, REQUIREMENTS[name], kind, question.namespace);
}

/** With a scope, an ADMIN makes no key for a cluster whose own RBAC applies. */
function makesKeys(authority: Authority, clusters: Cluster[]): boolean {
  return (
    !isScoped(authority) || clusters.length === 0 || clusters.some(({ record }) => record.authorization === 'GATEWAY')
  );
}

async function kindIn(cluster: Cluster | undefined, caller: Caller, name = 'deployments'): Promise<Kind> {
  const kind = builtInKind(name) ?? (await cluster?.for(caller).kind(name));
  if (!kind) throw invalid('cluster', 'a kind that is not built in needs the cluster that has it');
  return kind;
}

function scopeAllows(authority: Authority, name: MutationName, kind: Kind, namespace: string | undefined): boolean {
  const { actions }: Requirement = REQUIREMENTS[name];
  const isEdit = name === 'resourceApply' || name === 'resourcePatch';
  if (isEdit && kind === KINDS.Node && !hasRank(authority, 'PROJECT_ADMIN')) return false;
  if (isEdit && !kind.namespaced && kind !== KINDS.Namespace && !hasRole(authority, 'ADMIN')) return false;
  if (name === 'namespaceCreate' || (name === 'resourceDelete' && kind === KINDS.Namespace))
    return namespace === undefined
      ? (authority.namespaces?.some(isPattern) ?? true)
      : managesNamespace(authority, namespace);
  if (namespace !== undefined && kind.namespaced && !seesNamespace(authority, namespace)) return false;
  if (name === 'resourceDelete' && !kind.namespaced && !hasRole(authority, 'ADMIN')) return false;
  if (name === 'buildStart' && authority.registries?.length === 0) return false;
  // A run that is in no namespace, such as an infra's, is the whole project's concern.
  if (['runApprove', 'runCancel'].includes(name) && namespace === undefined) return hasRank(authority, 'PROJECT_ADMIN');
  const takesKind = actions?.some((action) => action.includes('$')) && !name.startsWith('workload');
  return !takesKind || isAllowedKind(authority, kind);
}

async function rbacAllows(
  cluster: Cluster,
  caller: Caller,
  { actions = [] }: Requirement,
  given: Kind,
  namespace?: string,
): Promise<boolean> {
  const client = cluster.for(caller);
  const { rbac } = client;
  if (!rbac) return true;
  const allows = async (action: string) => {
    const [verbs = '', name = '', subresource] = action.split(/[ /]/);
    const kind = name === '$' ? given : await client.findKind(name);
    if (!kind) return false;
    // A Namespace that exists is asked about by its name.
    const more = (verb: string) => ({
      subresource,
      name: kind === KINDS.Namespace && verb !== 'create' ? namespace : undefined,
    });
    return (
      await Promise.all(verbs.split(',').map((verb) => rbac.allows(actionOn(verb, kind, namespace, more(verb)))))
    ).every(Boolean);
  };
  return (await Promise.all(actions.map(allows))).every(Boolean);
}
