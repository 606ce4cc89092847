import { and, eq, isNull } from 'drizzle-orm';
import { notify, type Sql } from '../../db/sql.ts';
import { apiKeys } from '../../db/tables/access.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { checkName, checkNamespace, isPrintable } from '../../lib/names.ts';
import type { AuditedMutation } from './audited-mutation.ts';
import { type Caller, isReservedName, type Role, requireRole, type Scope, seesProject, widerList } from './caller.ts';
import type { Sessions } from './sessions.ts';
import { hashToken, newToken } from './tokens.ts';

export type ApiKey = typeof apiKeys.$inferSelect;

export interface NewKey {
  projectId: string;
  name: string;
  role: Role;
  /** Ids, of that project's clusters and registries. */
  clusters?: string[];
  registries?: string[];
  namespaces?: string[];
  expiresAt?: Date;
}

const MAX_SCOPE = 1000;

/** An ADMIN manages the keys of its project that reach no further than its own. */
export class ApiKeys {
  constructor(
    private readonly sql: Sql,
    private readonly sessions: Sessions,
  ) {}

  async find(caller: Caller, id: string): Promise<ApiKey | undefined> {
    if (!isPrintable(id)) return undefined;
    const [key] = await this.sql.select().from(apiKeys).where(eq(apiKeys.id, id));
    return key && manages(caller, key) ? key : undefined;
  }

  async list(caller: Caller, projectId: string): Promise<Listing<ApiKey>> {
    requireRole(caller, 'ADMIN');
    const keys = await this.sql.select().from(apiKeys).where(eq(apiKeys.projectId, projectId));
    const managed = keys.filter((key) => manages(caller, key));
    return listingOf(managed, (key) => `${key.createdAt.toISOString()} ${key.id}`);
  }

  async create(audit: AuditedMutation, input: NewKey): Promise<{ apiKey: ApiKey; token: string }> {
    requireRole(audit.caller, 'ADMIN');
    if (isReservedName(input.name))
      throw invalid('name', '`admin` and `system` stand for the admin token and the gateway');
    const token = newToken();
    const namespaces = scopeList('namespaces', input.namespaces)?.map((name) => checkNamespace('namespaces', name));
    const apiKey: ApiKey = {
      id: newId('ApiKey'),
      projectId: input.projectId,
      name: checkName('name', input.name),
      tokenHash: hashToken(token),
      role: input.role,
      clusters: scopeList('clusters', input.clusters),
      namespaces: namespaces ?? null,
      // A key for some namespaces gets no registries unless they are listed, since deploying hands out their pull
      // logins.
      registries: scopeList('registries', input.registries) ?? (namespaces ? [] : null),
      actorId: audit.caller.id,
      actorName: audit.caller.name,
      createdAt: new Date(),
      expiresAt: input.expiresAt ?? null,
      lastUsedAt: null,
      revokedAt: null,
    };
    if (apiKey.expiresAt && apiKey.expiresAt <= apiKey.createdAt) throw invalid('expiresAt', 'that time has passed');
    refuseEscalation(audit.caller, apiKey);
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
}

function manages(caller: Caller, key: ApiKey): boolean {
  return caller.role === 'ADMIN' && seesProject(caller, key.projectId) && !widerList(key, caller);
}

function scopeList(path: keyof Scope, list: string[] | undefined): string[] | null {
  if (list?.length === 0) throw invalid(path, 'the list is empty: name at least one, or omit it to allow all');
  if (list && list.length > MAX_SCOPE) throw new Failure('LIMIT_EXCEEDED', `a key names at most ${MAX_SCOPE} ${path}`);
  return list ? [...new Set(list)].sort() : null;
}

function refuseEscalation(caller: Caller, key: ApiKey): void {
  const wider = widerList(key, caller);
  if (wider)
    throw new Failure('FORBIDDEN', `a key cannot make a wider one: give \`${wider}\` from within its own scope`);
  if (caller.expiresAt && !(key.expiresAt && key.expiresAt <= caller.expiresAt)) {
    const latest = caller.expiresAt.toISOString();
    throw new Failure('FORBIDDEN', `a key cannot make a longer-lived one: give \`expiresAt\`, ${latest} or earlier`);
  }
}
