import type { grants } from '../../db/tables/identity.ts';
import type { IdentityProvider } from './providers.ts';
import { claimAt, type Person } from './token.ts';

export type Grant = typeof grants.$inferSelect;

type Match = Pick<Grant, 'user' | 'group' | 'claims'>;

/** The issuers that give anybody a token for any audience, each with the claims that a stranger cannot choose. */
const PUBLIC_ISSUERS: Record<string, string[]> = {
  'https://token.actions.githubusercontent.com': [
    'repository',
    'repository_id',
    'repository_owner',
    'repository_owner_id',
    'sub',
    'workflow_ref',
    'actor',
    'actor_id',
    'enterprise',
    'enterprise_id',
  ],
  'https://accounts.google.com': ['hd', 'email', 'sub'],
  'https://gitlab.com': [
    'project_path',
    'project_id',
    'namespace_path',
    'namespace_id',
    'sub',
    'user_login',
    'user_id',
    'email',
    'groups',
    'groups_direct',
  ],
};

/** Why a grant would let strangers in, if it would. */
export function whyOpenToAll(
  { issuer, usernameClaim, groupsClaim }: IdentityProvider,
  { user, group, claims }: Match,
): string | undefined {
  const safe = PUBLIC_ISSUERS[issuer.replace(/\/$/, '').toLowerCase()];
  const fixed = [user !== null && usernameClaim, group !== null && groupsClaim, ...Object.keys(claims ?? {})];
  if (!safe || safe.some((claim) => fixed.includes(claim))) return undefined;
  return `anyone can get a token from ${issuer}, so a grant must fix one of the claims ${safe.join(', ')}`;
}

export function matches(grant: Grant, { provider, name, groups, claims }: Person): boolean {
  // A list has the value if one of its items does, and `true` or 42 are taken as their text.
  const has = ([claim, wanted]: [string, string]) =>
    [claimAt(claims, claim)]
      .flat()
      .some((value) => ['string', 'number', 'boolean'].includes(typeof value) && `${value}` === wanted);
  return (
    grant.providerId === provider.id &&
    (grant.user ?? name) === name &&
    (grant.group === null || groups.includes(grant.group)) &&
    Object.entries(grant.claims ?? {}).every(has) &&
    whyOpenToAll(provider, grant) === undefined
  );
}
