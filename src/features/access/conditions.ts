import { inArray, like, or, type SQL, sql } from 'drizzle-orm';
import type { PgColumn } from 'drizzle-orm/pg-core';
import { isPattern } from '../../lib/namespace-scope.ts';
import { type Authority, authoritiesOf, type Permissions } from './caller.ts';

// Permissions as conditions on rows. Undefined allows every row.

/** The rows that any one of the caller's authorities allows. */
export function byAnyAuthority(
  caller: Permissions,
  allows: (authority: Authority) => SQL | undefined,
): SQL | undefined {
  const conditions = authoritiesOf(caller).map(allows);
  return conditions.includes(undefined) ? undefined : or(sql`false`, ...conditions);
}

export function inOwnProject(column: PgColumn, { projectId }: Authority): SQL | undefined {
  return projectId === null ? undefined : sql`${column} = ${projectId}`;
}

/** A namespace's name holds nothing that LIKE would take for a wildcard. */
export function inNamespaces(column: PgColumn, entries: readonly string[]): SQL | undefined {
  const patterns = entries.filter(isPattern).map((pattern) => like(column, pattern.replace('*', '%')));
  return or(inArray(column, [...entries]), ...patterns);
}
