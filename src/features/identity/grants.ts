import { asc, eq, inArray } from 'drizzle-orm';
import { notify, orConflict, type Sql } from '../../db/sql.ts';
import { grants } from '../../db/tables/identity.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { isPrintable } from '../../lib/names.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { type Caller, inProject, makesGrants, type Role, requireRole } from '../access/caller.ts';
import { manages, readScope, refuseWider, type ScopeInput } from '../access/scopes.ts';
import { type Grant, whyOpenToAll } from './grant-match.ts';
import type { IdentityProvider } from './providers.ts';

export interface NewGrant extends ScopeInput {
  projectId: string;
  provider: IdentityProvider;
  user?: string;
  group?: string;
  claims?: Record<string, string>;
  role: Role;
}

const [MAX_LENGTH, MAX_CLAIMS] = [512, 20];

/** An ADMIN manages the grants of its project that reach no further than its own scope. */
export class Grants {
  /** `onChange` brings this replica up to date. */
  constructor(
    private readonly sql: Sql,
    private readonly onChange: () => Promise<void>,
  ) {}

  async find(caller: Caller, id: string): Promise<Grant | undefined> {
    const [grant] = isPrintable(id) ? await this.sql.select().from(grants).where(eq(grants.id, id)) : [];
    return grant && manages(caller, grant) ? grant : undefined;
  }

  async list(caller: Caller, projectId: string): Promise<Listing<Grant>> {
    requireRole(inProject(caller, projectId), 'ADMIN');
    const all = await this.sql.select().from(grants).where(eq(grants.projectId, projectId));
    return listingOf(
      all.filter((grant) => manages(caller, grant)),
      ({ createdAt, id }) => `${createdAt.toISOString()} ${id}`,
    );
  }

  /** Those that match a person, oldest first. */
  async heldBy({ person }: Caller): Promise<Grant[]> {
    if (!person) return [];
    return this.sql
      .select()
      .from(grants)
      .where(inArray(grants.id, [...person.grantIds]))
      .orderBy(asc(grants.createdAt), asc(grants.id));
  }

  async create(audit: AuditedMutation, input: NewGrant): Promise<Grant> {
    const { caller } = audit;
    requireRole(caller, 'ADMIN');
    if (!makesGrants(caller))
      throw new Failure(
        'FORBIDDEN',
        'a key with an expiry or with `mutations` cannot make a grant, which would have neither',
      );
    const grant: Grant = {
      id: newId('Grant'),
      projectId: input.projectId,
      providerId: input.provider.id,
      role: input.role,
      ...readMatch(input),
      ...readScope(input),
      actorId: caller.id,
      actorName: caller.name,
      createdAt: new Date(),
    };
    refuseWider(caller, grant);
    const danger = whyOpenToAll(input.provider, grant);
    if (danger) throw invalid('claims', danger);
    await audit.commit(async (tx) => {
      await orConflict(tx.insert(grants).values(grant), 'the identity provider has been deleted');
      await notify(tx, 'grants');
      audit.note({ data: { grant: grant.id } });
    });
    await this.onChange();
    return grant;
  }

  async delete(audit: AuditedMutation, id: string): Promise<string> {
    requireRole(audit.caller, 'ADMIN');
    const grant = await this.find(audit.caller, id);
    if (!grant) throw new Failure('NOT_FOUND', 'there is no grant with that id');
    const { projectId, user, group, claims, role } = grant;
    audit.note({ projectId, data: { grant: id, user, group, claims: describeClaims(claims), role } });
    await audit.commit(async (tx) => {
      await tx.delete(grants).where(eq(grants.id, id));
      await notify(tx, 'grants');
    });
    await this.onChange();
    return id;
  }
}

/** For an activity entry. */
export function describeClaims(claims: Record<string, string> | null | undefined): string[] | undefined {
  return claims ? Object.entries(claims).map((pair) => pair.join('=')) : undefined;
}

function readMatch({ user, group, claims = {} }: NewGrant): Pick<Grant, 'user' | 'group' | 'claims'> {
  const pairs = Object.entries(claims);
  if (user === undefined && group === undefined && pairs.length === 0)
    throw invalid('user', 'give a user, a group or claims');
  if (pairs.length > MAX_CLAIMS) throw new Failure('LIMIT_EXCEEDED', `a grant has at most ${MAX_CLAIMS} claims`);
  for (const [path, texts] of Object.entries({ user: [user], group: [group], claims: pairs.flat() })) {
    const isBad = (text?: string) =>
      text === '' || (text && (text.length > MAX_LENGTH || text !== text.trim() || !isPrintable(text)));
    if (texts.some(isBad)) throw invalid(path, `expected 1 to ${MAX_LENGTH} characters, with no space around them`);
  }
  return { user: user ?? null, group: group ?? null, claims: pairs.length > 0 ? claims : null };
}
