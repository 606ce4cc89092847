import { sql } from 'drizzle-orm';
import type { PgDatabase, PgTable } from 'drizzle-orm/pg-core';
import type { PostgresJsQueryResultHKT } from 'drizzle-orm/postgres-js';
import { Failure, systemCode } from '../lib/errors.ts';

/** The pool, or a transaction. */
export type Sql = PgDatabase<PostgresJsQueryResultHKT>;

export type Channel =
  'api_keys' | 'grants' | 'clusters' | 'activity' | 'runs' | 'registries' | 'pull_secrets' | 'alert_rules' | 'tables';

export async function hasTables(db: Sql): Promise<boolean> {
  return (await db.execute(sql`select where to_regclass('sealing') is not null`)).length > 0;
}

/** Wakes every replica's listeners once the transaction commits. */
export async function notify(tx: Sql, channel: Channel, id = ''): Promise<void> {
  await tx.execute(sql`select pg_notify(${`fairlead_${channel}`}, ${id})`);
}

/** Takes the advisory lock `name` until the transaction ends. */
export async function advisoryLock(tx: Sql, name: string): Promise<void> {
  await tx.execute(sql`select pg_advisory_xact_lock(hashtextextended(${name}, 0))`);
}

/** Turns a violation of a unique or foreign key into CONFLICT with `message`. */
export async function orConflict<T>(write: Promise<T>, message: string): Promise<T> {
  try {
    return await write;
  } catch (error) {
    throw /^2350[35]$/.test(systemCode(error) ?? '') ? new Failure('CONFLICT', message) : error;
  }
}

/** Inserts the row under its name or, if that is taken, under the first that is free of NAME-2, NAME-3 and so on. */
export async function insertNumbered<Table extends PgTable>(
  tx: Sql,
  table: Table,
  row: Table['$inferInsert'] & { name: string },
): Promise<void> {
  for (let number = 1; ; number++) {
    const name = number > 1 ? `${row.name}-${number}` : row.name;
    if (
      (
        await tx
          .insert<PgTable>(table)
          .values({ ...row, name })
          .onConflictDoNothing()
          .returning()
      ).length > 0
    )
      return;
  }
}
