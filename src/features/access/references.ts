import { and, eq, type SQL } from 'drizzle-orm';
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core';
import type { Sql } from '../../db/sql.ts';
import { projects } from '../../db/tables/access.ts';
import { invalid } from '../../lib/errors.ts';
import { type IdType, isId } from '../../lib/ids.ts';
import { isPrintable } from '../../lib/names.ts';
import type { Permissions } from './caller.ts';
import { byAnyAuthority, inOwnProject } from './conditions.ts';

type Owned = PgTable & { id: PgColumn; name: PgColumn; projectId: PgColumn };

/** Picks among objects of the same name in different projects: the only one, or else the one in `default`. */
export function pickByName<T>(noun: string, name: string, named: T[], projectOf: (item: T) => string): T | undefined {
  if (named.length <= 1) return named[0];
  const home = named.find((item) => projectOf(item) === 'default');
  if (home) return home;
  throw invalid(noun, `several projects have a ${noun} "${name}": give its id, or PROJECT/${name}`);
}

/** The row in the caller's projects that has this id, name or `project/name`, among those that match `where`. */
export async function findByReference<Table extends Owned>(
  sql: Sql,
  { table, type, where }: { table: Table; type: IdType; where?: SQL },
  caller: Permissions,
  reference: string,
): Promise<Table['$inferSelect'] | undefined> {
  const [name = '', project, ...rest] = reference.split('/').reverse();
  if (!isPrintable(reference) || rest.length > 0) return undefined;
  const rows = await sql
    .select({ row: table as PgTable, project: projects.name })
    .from<PgTable>(table)
    .innerJoin(projects, eq(projects.id, table.projectId))
    .where(
      and(
        where,
        eq(isId(type, name) ? table.id : table.name, name),
        project === undefined ? undefined : eq(projects.name, project),
        byAnyAuthority(caller, (authority) => inOwnProject(projects.id, authority)),
      ),
    );
  // Drizzle cannot infer the row of a table that is a type parameter.
  return pickByName(type.toLowerCase(), name, rows, (each) => each.project)?.row as Table['$inferSelect'] | undefined;
}
