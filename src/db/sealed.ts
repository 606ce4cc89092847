import { sql } from 'drizzle-orm';
import { Failure } from '../lib/errors.ts';
import type { Sealer } from '../lib/sealer.ts';
import { countLiveReplicas } from './replica-lease.ts';
import type { Sql } from './sql.ts';
import { sealing } from './tables/sealing.ts';

const ROWS_PER_READ = 100;

/** Whether the secrets are sealed with this key, once any rotation ends. A new database takes the first key. */
export async function isSealedWith(db: Sql, { keyId }: Sealer): Promise<boolean> {
  await db.insert(sealing).values({ name: 'secrets', keyId }).onConflictDoNothing();
  const [row] = await db.select().from(sealing).for('share');
  return row?.keyId === keyId;
}

/**
 * Seals every stored secret with `next`, all or none, and returns how many there were. They are found by their key's id
 * in any text column, so no column can be forgotten. That is why a secret's context is always `table.column id`.
 */
export function reseal(db: Sql, current: Sealer, next: Sealer, leaseMs: number): Promise<number> {
  return db.transaction(async (tx) => {
    await tx.update(sealing).set({ keyId: next.keyId });
    if ((await countLiveReplicas(tx, leaseMs)) > 0) {
      throw new Failure('CONFLICT', 'a gateway is using the database: stop every replica first');
    }
    const columns = await tx.execute<{ table: string; column: string }>(sql`
      select table_name as table, column_name as column from information_schema.columns
      where table_schema = current_schema() and data_type = 'text' and table_name in
        (select table_name from information_schema.columns where table_schema = current_schema() and column_name = 'id')`);
    let count = 0;
    for (const { table, column } of columns) {
      const [rows, value] = [sql.identifier(table), sql.identifier(column)];
      for (let after = '', more = true; more; ) {
        const found = await tx.execute<{ id: string; sealed: string }>(sql`
          select id::text, ${value} as sealed from ${rows}
          where starts_with(${value}, ${`${current.keyId}.`}) and id::text > ${after} order by id::text limit ${ROWS_PER_READ}`);
        for (const { id, sealed } of found) {
          const context = `${table}.${column} ${id}`;
          await tx.execute(
            sql`update ${rows} set ${value} = ${next.seal(context, current.open(context, sealed))} where id = ${id}`,
          );
          after = id;
          count++;
        }
        more = found.length === ROWS_PER_READ;
      }
    }
    return count;
  });
}
