import { eq, or, sql } from 'drizzle-orm';
import { listingByName } from '../../db/listing.ts';
import { notify, orConflict, type Sql } from '../../db/sql.ts';
import { grants, identityProviders } from '../../db/tables/identity.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import type { Listing } from '../../lib/listing.ts';
import { isDnsLabel, isPrintable } from '../../lib/names.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { type Caller, requireOperator } from '../access/caller.ts';
import { isSafeUrl } from './issuer.ts';

export type IdentityProvider = typeof identityProviders.$inferSelect;

export interface ProviderSettings {
  issuer: string;
  audiences: string[];
  usernameClaim?: string;
  groupsClaim?: string;
  /** Empty for none. */
  clientId?: string | null;
}

const MANAGING = 'managing identity providers';
const [MAX_LENGTH, MAX_AUDIENCES] = [500, 50];
const TAKEN = 'there is already an identity provider with that name or that issuer';

/** The issuers whose tokens are accepted. `onChange` brings this replica up to date. */
export class IdentityProviders {
  constructor(
    private readonly sql: Sql,
    private readonly onChange: () => Promise<void>,
  ) {}

  /** By id or name. It checks no permission: a project's ADMIN must be able to name one in a grant. */
  async find(reference: string): Promise<IdentityProvider | undefined> {
    if (!isPrintable(reference)) return undefined;
    const { id, name } = identityProviders;
    const [provider] = await this.sql
      .select()
      .from(identityProviders)
      .where(or(eq(id, reference), eq(name, reference)));
    return provider;
  }

  async require(reference: string): Promise<IdentityProvider> {
    const provider = await this.find(reference);
    if (!provider) throw new Failure('NOT_FOUND', `there is no identity provider "${reference}"`);
    return provider;
  }

  list(caller: Caller): Listing<IdentityProvider> {
    requireOperator(caller, 'listing identity providers');
    return listingByName(this.sql, identityProviders);
  }

  async create(audit: AuditedMutation, input: ProviderSettings & { name: string }): Promise<IdentityProvider> {
    requireOperator(audit.caller, MANAGING);
    const provider = newProvider(input);
    await this.#commit(audit, (tx) => orConflict(tx.insert(identityProviders).values(provider), TAKEN));
    return provider;
  }

  async update(audit: AuditedMutation, reference: string, input: Partial<ProviderSettings>): Promise<IdentityProvider> {
    requireOperator(audit.caller, MANAGING);
    const before = await this.require(reference);
    const change = readSettings({ ...before, ...input });
    audit.note({ data: { identityProvider: before.name } });
    await this.#commit(audit, (tx) =>
      orConflict(tx.update(identityProviders).set(change).where(eq(identityProviders.id, before.id)), TAKEN),
    );
    return { ...before, ...change };
  }

  /** Its grants go with it. */
  async delete(audit: AuditedMutation, reference: string): Promise<string> {
    requireOperator(audit.caller, MANAGING);
    const { id, name } = await this.require(reference);
    audit.note({ data: { identityProvider: name, grants: await this.sql.$count(grants, eq(grants.providerId, id)) } });
    await this.#commit(audit, (tx) => tx.delete(identityProviders).where(eq(identityProviders.id, id)));
    return id;
  }

  /** Adds the provider that the settings name, or makes the one of that name as they say. */
  async adopt(input: ProviderSettings & { name: string }): Promise<void> {
    try {
      const [provider, set] = [newProvider(input), readSettings(input)];
      await this.sql.transaction(async (tx) => {
        // Replicas that start together would otherwise each meet the other's issuer.
        await tx.execute(sql`lock table ${identityProviders} in share row exclusive mode`);
        const write = tx
          .insert(identityProviders)
          .values(provider)
          .onConflictDoUpdate({ target: identityProviders.name, set });
        await orConflict(write, 'an identity provider of another name already has that issuer');
        await notify(tx, 'grants');
      });
    } catch (error) {
      throw error instanceof Failure ? new Failure(error.code, `FAIRLEAD_OIDC_…: ${error.message}`) : error;
    }
  }

  async #commit(audit: AuditedMutation, write: (tx: Sql) => Promise<unknown>): Promise<void> {
    await audit.commit((tx) => write(tx).then(() => notify(tx, 'grants')));
    await this.onChange();
  }
}

function newProvider({ name, ...settings }: ProviderSettings & { name: string }): IdentityProvider {
  // It is put before each user's and group's name in a cluster, where `system:masters` may do anything.
  if (!isDnsLabel(name) || name === 'system')
    throw invalid('name', 'expected up to 63 lower-case letters, digits and inner hyphens, and not `system`');
  return { id: newId('IdentityProvider'), name, ...readSettings(settings), createdAt: new Date() };
}

function readSettings({
  issuer,
  audiences,
  usernameClaim = 'sub',
  groupsClaim = 'groups',
  clientId,
}: ProviderSettings) {
  const text = (path: string, value: string) => {
    if (value !== '' && value.length <= MAX_LENGTH && value === value.trim() && isPrintable(value)) return value;
    throw invalid(path, `expected 1 to ${MAX_LENGTH} characters, with no space around them`);
  };
  if (!isSafeUrl(text('issuer', issuer)) || /[?#@\s;,]/.test(issuer))
    throw invalid('issuer', 'expected an https:// URL, or http:// on loopback, with no login and no query');
  if (issuer.includes('/.well-known/')) throw invalid('issuer', "give the tokens' `iss`, without /.well-known/…");
  if (audiences.length === 0 || audiences.length > MAX_AUDIENCES)
    throw invalid('audiences', `name 1 to ${MAX_AUDIENCES}`);
  return {
    issuer,
    audiences: [...new Set(audiences.map((audience) => text('audiences', audience)))],
    usernameClaim: text('usernameClaim', usernameClaim),
    groupsClaim: text('groupsClaim', groupsClaim),
    clientId: clientId ? text('clientId', clientId) : null,
  };
}
