import { and, eq, ne, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { infras } from '../../db/tables/infra.ts';
import { isId } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { authoritiesOf, isUnscoped, type Permissions, withOnly } from '../access/caller.ts';
import { findByReference } from '../access/references.ts';
import type { InfraKindName } from './kinds.ts';

export type Infra = Omit<typeof infras.$inferSelect, 'kind' | 'state'> & { kind: InfraKindName };
export type Spec = Infra['spec'];

/** Reads infra, of which keys with a scope see none. */
export class Infras {
  constructor(private readonly sql: Sql) {}

  /** A name is free again once its infra is destroyed, and until it is taken means the last that had it. */
  async find(caller: Permissions, reference: string): Promise<Infra | undefined> {
    const reader = withOnly(caller, isUnscoped);
    if (!reader) return undefined;
    const isLatest = sql`not exists (select from ${infras} later
      where (later.project_id, later.name) = (${infras.projectId}, ${infras.name}) and later.created_at > ${infras.createdAt})`;
    const where = isId('Infra', reference) ? undefined : isLatest;
    const row = await findByReference(this.sql, { table: infras, type: 'Infra', where }, reader, reference);
    return row && infraOf(row);
  }

  async list(caller: Permissions, projectId: string, withDestroyed: boolean): Promise<Listing<Infra>> {
    const where = and(eq(infras.projectId, projectId), withDestroyed ? undefined : ne(infras.status, 'DESTROYED'));
    const rows = authoritiesOf(caller, projectId).some(isUnscoped)
      ? await this.sql.select().from(infras).where(where)
      : [];
    return listingOf(rows.map(infraOf), ({ name, createdAt }) => `${name} ${createdAt.toISOString()}`);
  }
}

export async function readInfra(db: Sql, id: string): Promise<Infra> {
  const [row] = await db.select().from(infras).where(eq(infras.id, id));
  if (!row) throw new Error('an infra is never deleted');
  return infraOf(row);
}

function infraOf({ state: _, kind, ...row }: typeof infras.$inferSelect): Infra {
  // The column is text so that a new kind needs no migration.
  return { ...row, kind: kind as InfraKindName };
}
