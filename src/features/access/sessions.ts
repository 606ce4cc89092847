import { and, eq, isNotNull, isNull, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { apiKeys } from '../../db/tables/access.ts';
import { Failure } from '../../lib/errors.ts';
import type { Log } from '../../lib/log.ts';
import { SingleFlight } from '../../lib/single-flight.ts';
import { isReservedName, OPERATOR } from './caller.ts';
import { Session } from './session.ts';
import { findTenant } from './tenants.ts';
import { hashToken, looksLikeJwt, looksLikeKey } from './tokens.ts';

const SWEEP_MS = 500;
/** A notification brings a revocation at once. This poll finds one whose notification was lost on a dead connection. */
const SWEEPS_PER_REFRESH = 3;
const NOTE_USE_MS = 60_000;

/** The sessions of tokens that are not keys: those of people. */
interface OtherSessions {
  authenticate(token: string, hash: string): Promise<Session>;
  sweep(): void;
  poll(): Promise<void>;
}

/** Turns tokens into callers. A key is read from the database once, and is then kept until it ends. */
export class Sessions {
  readonly #adminHash: string;
  readonly #operator: Session;
  readonly #byHash = new Map<string, Session>();
  readonly #loads = new SingleFlight<Session | undefined>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  #sweeps = 0;
  #refreshes = 0;

  constructor(
    private readonly sql: Sql,
    adminToken: string,
    private readonly people: OtherSessions,
    private readonly log: Log,
  ) {
    this.#adminHash = hashToken(adminToken);
    this.#operator = new Session(OPERATOR, adminToken);
  }

  async authenticate(token: string | undefined): Promise<Session> {
    if (!token) throw new Failure('UNAUTHENTICATED', 'send a token as `Authorization: Bearer TOKEN`');
    // Hashes are compared, so the time that it takes says nothing about the token.
    const hash = hashToken(token);
    if (hash === this.#adminHash) return this.#operator;
    if (looksLikeJwt(token)) return this.people.authenticate(token, hash);
    const load = () => this.#loads.share(hash, () => this.#load(token, hash));
    const session = this.#byHash.get(hash) ?? (looksLikeKey(token) ? await load() : undefined);
    if (!session) throw new Failure('UNAUTHENTICATED', 'the token is not valid, or its key has been revoked');
    this.#endIfExpired(hash, session);
    if (session.failure) throw session.failure;
    this.#noteUse(session);
    return session;
  }

  /** Ends the sessions of keys that have been revoked. */
  refresh(): Promise<void> {
    this.#refreshes++;
    return this.#endRevoked();
  }

  close(): void {
    clearInterval(this.#sweeper);
  }

  async #endRevoked(): Promise<void> {
    if (this.#byHash.size === 0) return;
    const revoked = await this.sql
      .select({ hash: apiKeys.tokenHash })
      .from(apiKeys)
      .where(
        and(isNotNull(apiKeys.revokedAt), sql`${apiKeys.tokenHash} = any(${sql.param([...this.#byHash.keys()])})`),
      );
    for (const { hash } of revoked) this.#end(hash, 'the key has been revoked');
  }

  async #load(token: string, hash: string): Promise<Session | undefined> {
    const refreshes = this.#refreshes;
    const [key] = await this.sql
      .select()
      .from(apiKeys)
      .where(and(eq(apiKeys.tokenHash, hash), isNull(apiKeys.revokedAt)));
    if (!key) return undefined;
    const tenantId = key.namespaces ? await findTenant(this.sql, key.id) : key.id;
    // A refresh that began meanwhile did not look at this key, which may be the one that was revoked.
    if (refreshes !== this.#refreshes) return this.#load(token, hash);
    const { id, expiresAt, projectId, role, clusters, namespaces, registries, mutations } = key;
    // Such names are refused, but the first release took them.
    const name = isReservedName(key.name) ? `${key.name} (a key)` : key.name;
    const caller = { id, tenantId, name, expiresAt, projectId, role, clusters, namespaces, registries, mutations };
    const session = this.#byHash.get(hash) ?? new Session(caller, token);
    this.#byHash.set(hash, session);
    return session;
  }

  /** Updates `lastUsedAt` in the background, so that a known key goes on working while the database is down. */
  #noteUse(session: Session): void {
    if (Date.now() - session.notedAt < NOTE_USE_MS) return;
    session.notedAt = Date.now();
    this.sql
      .update(apiKeys)
      .set({ lastUsedAt: new Date() })
      .where(eq(apiKeys.id, session.caller.id))
      .catch((err) => this.log.warn({ err }, "could not note a key's use"));
  }

  #sweep(): void {
    for (const [hash, session] of this.#byHash) {
      this.#endIfExpired(hash, session);
      if (session.isConnected) this.#noteUse(session);
    }
    this.people.sweep();
    if (++this.#sweeps % SWEEPS_PER_REFRESH !== 0) return;
    this.people.poll().catch((err) => this.log.debug({ err }, 'could not look for changed grants'));
    this.#endRevoked().catch((err) => this.log.debug({ err }, 'could not look for revoked keys'));
  }

  #endIfExpired(hash: string, { caller }: Session): void {
    if (caller.expiresAt && caller.expiresAt.getTime() <= Date.now()) this.#end(hash, 'the key has expired');
  }

  #end(hash: string, reason: string): void {
    this.#byHash.get(hash)?.end(reason);
    this.#byHash.delete(hash);
  }
}
