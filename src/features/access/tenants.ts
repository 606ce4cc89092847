import { type SQL, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';

/** Follows the chain of a key's makers, keys or a person, while they have `namespaces`, and gives the last one's id. */
export async function findTenant(db: Sql, keyId: string): Promise<string> {
  const [first] = await db.execute<{ id: string }>(sql`with recursive makers as (
      select id, actor_id, tenant_id, 0 as steps from api_keys where id = ${keyId}
      union all
      select maker.id, maker.actor_id, maker.tenant_id, steps + 1 from api_keys maker join makers on maker.id = makers.actor_id
        where maker.namespaces is not null
    ) select coalesce(tenant_id, id) as id from makers order by steps desc limit 1`);
  return first?.id ?? keyId;
}

/** A subquery for the ids of a tenant and of its keys, revoked ones too. */
export function keysOf(tenantId: string): SQL {
  return sql`(with recursive made as (
      select ${tenantId}::text as id
      union all
      select child.id from api_keys child join made on child.actor_id = made.id
    ) select id from made)`;
}
