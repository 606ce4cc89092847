import { and, asc, desc, getTableColumns, gt, lt, type SQL } from 'drizzle-orm';
import type { PgColumn, PgTable, SelectedFields } from 'drizzle-orm/pg-core';
import { numberIn } from '../lib/cursors.ts';
import type { Listing } from '../lib/listing.ts';
import type { Sql } from './sql.ts';

type Named = PgTable & { name: PgColumn; $inferSelect: { name: string } };

type Numbered = PgTable & { number: PgColumn; $inferSelect: { number: number } };

interface Reading<Row> {
  columns?: SelectedFields;
  order: SQL;
  sortKeyOf(row: Row): string;
  after(key: string): SQL;
}

/** The rows that match `where`, in order of a name that is unique among them. */
export function listingByName<Table extends Named>(sql: Sql, table: Table, where?: SQL) {
  return listing(sql, table, where, {
    order: asc(table.name),
    sortKeyOf: (row) => row.name,
    after: (key) => gt(table.name, key),
  });
}

/** The rows that match `where`, highest number first. With `columns`, they have only those. */
export function listingByNumber<Table extends Numbered>(sql: Sql, table: Table, where?: SQL, columns?: SelectedFields) {
  return listing(sql, table, where, {
    columns,
    order: desc(table.number),
    sortKeyOf: (row) => String(row.number),
    after: (key) => lt(table.number, numberIn(key)),
  });
}

function listing<Table extends PgTable>(
  sql: Sql,
  table: Table,
  where: SQL | undefined,
  { columns, order, sortKeyOf, after }: Reading<Table['$inferSelect']>,
): Listing<Table['$inferSelect']> {
  return {
    sortKeyOf,
    count: () => sql.$count(table, where),
    async read(key, limit) {
      const rows = await sql
        .select(columns ?? getTableColumns<PgTable>(table))
        .from<PgTable>(table)
        .where(and(where, key === undefined ? undefined : after(key)))
        .orderBy(order)
        .limit(limit);
      // Drizzle cannot infer the row of a table that is a type parameter.
      return rows as Table['$inferSelect'][];
    },
  };
}
