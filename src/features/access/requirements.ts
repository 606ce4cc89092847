import { invalid } from '../../lib/errors.ts';
import { type Authority, hasRole, isOperator, isUnscopedAdmin } from './caller.ts';

/** The least that may send a mutation. PROJECT_ADMIN is an ADMIN without a scope. */
export type Rank = 'DEVELOPER' | 'ADMIN' | 'PROJECT_ADMIN' | 'OPERATOR';

export interface Requirement {
  rank: Rank;
  /** What it does in a cluster, each as `VERBS KIND` or `VERBS KIND/SUBRESOURCE`. `$` is the kind that it is given. */
  actions?: string[];
}

const PROJECT_ADMIN = { rank: 'PROJECT_ADMIN' } as const;
const OPERATOR = { rank: 'OPERATOR' } as const;
const ADMIN = { rank: 'ADMIN' } as const;
const develops = (...actions: string[]) => ({ rank: 'DEVELOPER', actions }) as const;
const DEPLOYS = develops('get,patch $');

/**
 * What each mutation takes, for `viewer.can` and for choosing among a person's grants. The features do the refusing, and
 * test/api/access-walk.test.ts holds the two together.
 */
export const REQUIREMENTS = {
  alertRuleDelete: PROJECT_ADMIN,
  alertRuleSet: PROJECT_ADMIN,
  apiKeyCreate: ADMIN,
  apiKeyRevoke: ADMIN,
  buildStart: develops('list secrets', 'get,list,create,delete images.kpack.io', 'get,create,patch serviceaccounts'),
  clusterRegister: PROJECT_ADMIN,
  clusterRemove: PROJECT_ADMIN,
  clusterUpdate: PROJECT_ADMIN,
  credentialCreate: PROJECT_ADMIN,
  credentialDelete: PROJECT_ADMIN,
  credentialUpdate: PROJECT_ADMIN,
  cronJobTrigger: develops('get cronjobs', 'create jobs'),
  deployPromote: DEPLOYS,
  deployRollback: DEPLOYS,
  deployStart: DEPLOYS,
  envGroupDelete: develops('get,delete configmaps', 'get,delete secrets'),
  envGroupSet: develops('get,create,patch configmaps', 'get,create,patch secrets'),
  grantCreate: ADMIN,
  grantDelete: ADMIN,
  identityProviderCreate: OPERATOR,
  identityProviderDelete: OPERATOR,
  identityProviderUpdate: OPERATOR,
  infraDestroy: PROJECT_ADMIN,
  infraProvision: PROJECT_ADMIN,
  infraUpdate: PROJECT_ADMIN,
  jobStop: develops('get,list,patch jobs', 'get,list,patch pods'),
  namespaceCreate: develops('create namespaces'),
  nodeCordon: { ...PROJECT_ADMIN, actions: ['patch nodes'] },
  nodeDrain: { ...PROJECT_ADMIN, actions: ['get,patch nodes', 'list pods', 'create pods/eviction'] },
  podEvict: develops('get pods', 'create pods/eviction'),
  podExec: develops('get pods', 'get,create pods/exec'),
  projectCreate: OPERATOR,
  pullSecretPolicyDelete: PROJECT_ADMIN,
  pullSecretPolicySet: PROJECT_ADMIN,
  pullSecretsEnsure: develops('get,create,patch secrets'),
  registryConnect: PROJECT_ADMIN,
  registryImport: PROJECT_ADMIN,
  registryRemove: PROJECT_ADMIN,
  registryUpdate: PROJECT_ADMIN,
  resourceApply: DEPLOYS,
  resourceDelete: develops('get,delete $'),
  resourcePatch: develops('get,patch $'),
  runApprove: DEPLOYS,
  runCancel: develops('patch deployments'),
  terminalOpen: develops('get pods', 'get,create pods/exec'),
  webhookCreate: PROJECT_ADMIN,
  webhookDelete: PROJECT_ADMIN,
  webhookDeliveryRetry: PROJECT_ADMIN,
  webhookTest: PROJECT_ADMIN,
  webhookUpdate: PROJECT_ADMIN,
  workloadRestart: develops('get,patch $'),
  workloadScale: develops('get $', 'patch $/scale'),
} satisfies Record<string, Requirement>;

export type MutationName = keyof typeof REQUIREMENTS;

export function checkMutationName(path: string, name: string): MutationName {
  const known = Object.keys(REQUIREMENTS).find((each): each is MutationName => each === name);
  if (known) return known;
  throw invalid(
    path,
    `there is no mutation "${name.slice(0, 100)}": name one as the schema does, such as workloadRestart`,
  );
}

export function hasRank(authority: Authority, rank: Rank): boolean {
  if (rank === 'OPERATOR') return isOperator(authority);
  return rank === 'PROJECT_ADMIN' ? isUnscopedAdmin(authority) : hasRole(authority, rank);
}
