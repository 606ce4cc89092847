import { and, eq } from 'drizzle-orm';
import { type Cloud, CredentialRejected, needsRefresh } from '../../cloud/cloud.ts';
import type { CloudSecret } from '../../cloud/secret.ts';
import { isDatabaseOutage, retryDatabaseOutages } from '../../db/outage.ts';
import type { Sql } from '../../db/sql.ts';
import { credentials } from '../../db/tables/credentials.ts';
import { Failure } from '../../lib/errors.ts';
import type { Sealer } from '../../lib/sealer.ts';
import { SingleFlight } from '../../lib/single-flight.ts';
import { sealContext } from './credentials.ts';

const MARGIN_MS = 300_000;
const SAVE_MS = 600_000;

/** Opens credentials for the gateway's own use, and keeps those fresh that can be refreshed. */
export class CredentialSecrets {
  /** For the metrics: the tokens for clusters and registries that have been asked for. */
  readonly renewals = { ok: 0, failed: 0 };
  readonly #refreshing = new SingleFlight<CloudSecret>();

  constructor(
    private readonly sql: Sql,
    private readonly sealer: Sealer,
    readonly cloud: Cloud,
  ) {}

  /** The current secret, refreshed first if it would run out within `goodForMs`. */
  async current(id: string, goodForMs = MARGIN_MS): Promise<CloudSecret> {
    const { secret } = await this.#read(this.sql, id);
    if (!needsRefresh(secret, goodForMs)) return secret;
    return this.#replace(id, secret).catch((error) => {
      // A token that has not run out is still worth trying.
      if (!(error instanceof Failure) || needsRefresh(secret, 0)) throw error;
      return secret;
    });
  }

  /** Does `work` with the current secret. If the cloud turns down one that can be refreshed, it is tried once more. */
  async use<T>(id: string, work: (secret: CloudSecret) => Promise<T>): Promise<T> {
    const secret = await this.current(id);
    try {
      return await work(secret);
    } catch (error) {
      if (!(error instanceof CredentialRejected) || !('refreshToken' in secret)) throw error;
      return work(await this.#replace(id, secret));
    }
  }

  /** Refreshes a secret with its row locked: a refresh token works once, so a second caller gets this result. */
  #replace(id: string, stale: CloudSecret): Promise<CloudSecret> {
    return this.#refreshing.share(id, async () => {
      let unsaved: { secret: CloudSecret; over: string } | undefined;
      try {
        return await this.sql.transaction(async (tx) => {
          await tx.select({ id: credentials.id }).from(credentials).where(eq(credentials.id, id)).for('no key update');
          const { secret, sealed } = await this.#read(tx, id);
          if (JSON.stringify(secret) !== JSON.stringify(stale)) return secret;
          unsaved = { secret: await this.cloud.refresh(secret), over: sealed };
          return this.#save(tx, id, unsaved);
        });
      } catch (error) {
        const only = unsaved;
        if (!only || !isDatabaseOutage(error)) throw error;
        // The old secret is spent, and this is the only copy of the new one.
        return retryDatabaseOutages(AbortSignal.timeout(SAVE_MS), () => this.#save(this.sql, id, only));
      }
    });
  }

  async #save(db: Sql, id: string, { secret, over }: { secret: CloudSecret; over: string }): Promise<CloudSecret> {
    await db
      .update(credentials)
      .set({ secret: this.sealer.sealJson(sealContext(id), secret) })
      .where(and(eq(credentials.id, id), eq(credentials.secret, over)));
    return secret;
  }

  async #read(db: Sql, id: string): Promise<{ secret: CloudSecret; sealed: string }> {
    const [row] = await db.select().from(credentials).where(eq(credentials.id, id));
    if (!row) throw new Failure('UNAVAILABLE', 'the credential has been deleted');
    return { secret: this.sealer.openJson(sealContext(id), row.secret), sealed: row.secret };
  }
}
