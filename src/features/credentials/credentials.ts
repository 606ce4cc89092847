import { and, eq, sql } from 'drizzle-orm';
import { type CloudSecret, PROVIDER_NAMES, type Provider, readSecret, type SecretInput } from '../../cloud/secret.ts';
import { listingByName } from '../../db/listing.ts';
import { notify, orConflict, type Sql } from '../../db/sql.ts';
import { clusters } from '../../db/tables/clusters.ts';
import { credentials } from '../../db/tables/credentials.ts';
import { infras } from '../../db/tables/infra.ts';
import { registries } from '../../db/tables/registries.ts';
import { runs } from '../../db/tables/runs.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import type { Listing } from '../../lib/listing.ts';
import { checkName } from '../../lib/names.ts';
import type { Sealer } from '../../lib/sealer.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import {
  authoritiesOf,
  inProject,
  isUnscoped,
  type Permissions,
  requireUnscopedAdmin,
  withOnly,
} from '../access/caller.ts';
import type { Projects } from '../access/projects.ts';
import { findByReference } from '../access/references.ts';

export type Credential = typeof credentials.$inferSelect;

export function sealContext(id: string): string {
  return `credentials.secret ${id}`;
}

export function requireProvider(credential: Credential, needed: Provider, what: string): void {
  if (credential.provider === needed) return;
  const [has, needs] = [PROVIDER_NAMES[credential.provider], PROVIDER_NAMES[needed]];
  throw invalid('credential', `"${credential.name}" is for ${has}, but ${what} needs one for ${needs}`);
}

/** Stores a project's cloud credentials. Keys with a scope see none. `Secrets` alone opens them. */
export class Credentials {
  constructor(
    private readonly sql: Sql,
    private readonly sealer: Sealer,
    private readonly projects: Projects,
  ) {}

  async find(caller: Permissions, reference: string): Promise<Credential | undefined> {
    const reader = withOnly(caller, isUnscoped);
    return reader && findByReference(this.sql, { table: credentials, type: 'Credential' }, reader, reference);
  }

  /** The credential that an argument names, for something in this project. */
  async require(caller: Permissions, projectId: string | null, reference: string): Promise<Credential> {
    const credential = await this.find(projectId === null ? caller : inProject(caller, projectId), reference);
    if (!credential) throw new Failure('NOT_FOUND', `there is no credential "${reference}"`);
    return credential;
  }

  list(caller: Permissions, projectId: string): Listing<Credential> {
    const where = and(
      eq(credentials.projectId, projectId),
      authoritiesOf(caller, projectId).some(isUnscoped) ? undefined : sql`false`,
    );
    return listingByName(this.sql, credentials, where);
  }

  async create(
    audit: AuditedMutation,
    input: { project?: string; name: string; secret: SecretInput },
  ): Promise<Credential> {
    requireUnscopedAdmin(audit.caller);
    const project = await this.projects.require(audit, input.project);
    const [id, name, secret, now] = [
      newId('Credential'),
      checkName('name', input.name),
      readSecret(input.secret),
      new Date(),
    ];
    const row = { id, projectId: project.id, name, ...this.#sealed(id, secret), createdAt: now, rotatedAt: now };
    await audit.commit((tx) => orConflict(tx.insert(credentials).values(row), taken(name)));
    return row;
  }

  /** After a new secret, the clusters and registries that use the credential drop their tokens, on every replica. */
  async update(
    audit: AuditedMutation,
    input: { credential: string; name?: string; secret?: SecretInput },
  ): Promise<Credential> {
    const { id, provider, ...credential } = await this.#target(audit, input.credential);
    const name = input.name === undefined ? credential.name : checkName('name', input.name);
    const secret = input.secret && readSecret(input.secret);
    if (secret && secret.provider !== provider) {
      throw invalid('secret', `the credential is for ${PROVIDER_NAMES[provider]}: make a new one for another cloud`);
    }
    const change = { name, ...(secret && { ...this.#sealed(id, secret), rotatedAt: new Date() }) };
    return audit.commit(async (tx) => {
      const write = tx.update(credentials).set(change).where(eq(credentials.id, id)).returning();
      const [row] = await orConflict(write, taken(name));
      if (!row) throw new Failure('NOT_FOUND', 'the credential has been deleted');
      if (!secret) return row;
      for (const table of [clusters, registries]) {
        await tx
          .update(table)
          .set({ revision: sql`${table.revision} + 1` })
          .where(eq(table.credentialId, id));
      }
      await notify(tx, 'clusters');
      await notify(tx, 'registries');
      return row;
    });
  }

  async delete(audit: AuditedMutation, reference: string): Promise<string> {
    const { id } = await this.#target(audit, reference);
    const users = await this.sql.execute<{ name: string }>(sql`
      select 'infra "' || name || '"' as name from ${infras} where credential_id = ${id}
      union all select 'cluster "' || name || '"' from ${clusters} where credential_id = ${id}
      union all select 'registry "' || name || '"' from ${registries} where credential_id = ${id}
      union all select 'run ' || id from ${runs} where credential_id = ${id} limit 10`);
    const inUse = `the credential is in use${users.length > 0 ? ` by ${users.map(({ name }) => name).join(', ')}` : ''}`;
    await audit.commit((tx) => orConflict(tx.delete(credentials).where(eq(credentials.id, id)), inUse));
    return id;
  }

  async #target(audit: AuditedMutation, reference: string): Promise<Credential> {
    requireUnscopedAdmin(audit.caller);
    const credential = await this.require(audit.caller, audit.caller.projectId, reference);
    audit.note({ projectId: credential.projectId, data: { credential: credential.name } });
    return credential;
  }

  #sealed(id: string, secret: CloudSecret) {
    return { provider: secret.provider, secret: this.sealer.sealJson(sealContext(id), secret) };
  }
}

function taken(name: string): string {
  return `the project already has a credential "${name}"`;
}
