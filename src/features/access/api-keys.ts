import { and, eq, isNull } from 'drizzle-orm';
import { notify, type Sql } from '../../db/sql.ts';
import { apiKeys } from '../../db/tables/access.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { checkName, isPrintable } from '../../lib/names.ts';
import type { AuditedMutation } from './audited-mutation.ts';
import type { Permissions } from './caller.ts';
import {
  type Caller,
  inProject,
  isPerson,
  isReservedName,
  isUnscopedAdmin,
  type Role,
  requireRole,
  tenantOf,
} from './caller.ts';
import { checkMutationName } from './requirements.ts';
import { manages, readList, readScope, refuseWider, type ScopeInput } from './scopes.ts';
import type { Sessions } from './sessions.ts';
import { hashToken, newToken } from './tokens.ts';

export type ApiKey = typeof apiKeys.$inferSelect;

export interface NewKey extends ScopeInput {
  projectId: string;
  name: string;
  role: Role;
  mutations?: string[];
  expiresAt?: Date;
}

/** An ADMIN manages the keys of its project that reach no further than its own. */
export class ApiKeys {
  constructor(
    private readonly sql: Sql,
    private readonly sessions: Sessions,
    /** The name of a cluster that a key would reach and whose own RBAC applies to people, if there is one. */
    private readonly reviewedCluster: (key: Permissions) => string | undefined,
  ) {}

  async find(caller: Caller, id: string): Promise<ApiKey | undefined> {
    if (!isPrintable(id)) return undefined;
    const [key] = await this.sql.select().from(apiKeys).where(eq(apiKeys.id, id));
    return key && manages(caller, key) ? key : undefined;
  }

  async list(caller: Caller, projectId: string): Promise<Listing<ApiKey>> {
    requireRole(inProject(caller, projectId), 'ADMIN');
    const keys = await this.sql.select().from(apiKeys).where(eq(apiKeys.projectId, projectId));
    const managed = keys.filter((key) => manages(caller, key));
    return listingOf(managed, (key) => `${key.createdAt.toISOString()} ${key.id}`);
  }

  async create(audit: AuditedMutation, input: NewKey): Promise<{ apiKey: ApiKey; token: string }> {
    requireRole(audit.caller, 'ADMIN');
    if (isReservedName(input.name))
      throw invalid('name', '`admin` and `system` stand for the admin token and the gateway');
    const token = newToken();
    const apiKey: ApiKey = {
      id: newId('ApiKey'),
      projectId: input.projectId,
      name: checkName('name', input.name),
      tokenHash: hashToken(token),
      role: input.role,
      ...readScope(input),
      mutations: readList('mutations', input.mutations)?.map((name) => checkMutationName('mutations', name)) ?? null,
      tenantId: isPerson(audit.caller) && audit.caller.namespaces ? tenantOf(audit.caller) : null,
      actorId: audit.caller.id,
      actorName: audit.caller.name,
      createdAt: new Date(),
      expiresAt: input.expiresAt ?? null,
      lastUsedAt: null,
      revokedAt: null,
    };
    if (apiKey.expiresAt && apiKey.expiresAt <= apiKey.createdAt) throw invalid('expiresAt', 'that time has passed');
    refuseEscalation(audit.caller, apiKey);
    this.#refuseWayRoundRbac(audit.caller, apiKey);
    await audit.commit(async (tx) => {
      await tx.insert(apiKeys).values(apiKey);
      audit.note({ data: { apiKey: apiKey.id } });
    });
    return { apiKey, token };
  }

  /** Revoking a key again changes nothing. */
  async revoke(audit: AuditedMutation, id: string): Promise<ApiKey> {
    requireRole(audit.caller, 'ADMIN');
    const key = await this.find(audit.caller, id);
    if (!key) throw new Failure('NOT_FOUND', 'there is no API key with that id');
    audit.note({ projectId: key.projectId, data: { apiKey: key.id, name: key.name } });
    const revokedAt = key.revokedAt ?? new Date();
    await audit.commit(async (tx) => {
      await tx
        .update(apiKeys)
        .set({ revokedAt })
        .where(and(eq(apiKeys.id, id), isNull(apiKeys.revokedAt)));
      await notify(tx, 'api_keys');
    });
    await this.sessions.refresh();
    return { ...key, revokedAt };
  }

  #refuseWayRoundRbac(maker: Caller, key: ApiKey): void {
    const reached = this.reviewedCluster(key);
    if (!reached || isUnscopedAdmin(maker)) return;
    const reason = `cluster "${reached}" decides by its own RBAC, which does not apply to keys`;
    throw new Failure('FORBIDDEN', `${reason}, so only an ADMIN without a scope can make a key that reaches it`);
  }
}

function refuseEscalation(maker: Caller, key: ApiKey): void {
  refuseWider(maker, key);
  const { mutations, expiresAt } = maker;
  if (mutations && !key.mutations?.every((name) => mutations.includes(name)))
    throw new Failure('FORBIDDEN', 'a key cannot make a wider one: give `mutations` from among its own');
  // A person's token expires, but their grant does not.
  if (expiresAt && !isPerson(maker) && !(key.expiresAt && key.expiresAt <= expiresAt)) {
    const latest = expiresAt.toISOString();
    throw new Failure('FORBIDDEN', `a key cannot make a longer-lived one: give \`expiresAt\`, ${latest} or earlier`);
  }
}
