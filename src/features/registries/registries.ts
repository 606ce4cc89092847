import { and, asc, eq, inArray, type SQL } from 'drizzle-orm';
import { listingByName } from '../../db/listing.ts';
import type { Sql } from '../../db/sql.ts';
import { registries } from '../../db/tables/registries.ts';
import { Failure } from '../../lib/errors.ts';
import type { Listing } from '../../lib/listing.ts';
import type { Permissions } from '../access/caller.ts';
import { inProject } from '../access/caller.ts';
import { byAnyAuthority, inOwnProject } from '../access/conditions.ts';
import { findByReference } from '../access/references.ts';

/** A registry's row, which is also a `RegistryAddress`. Its secrets are sealed, and `Logins` alone opens them. */
export type Registry = typeof registries.$inferSelect;

/** Finds registries on behalf of a caller, who gets only those in its project and scope. */
export class Registries {
  constructor(private readonly sql: Sql) {}

  find(caller: Permissions, reference: string): Promise<Registry | undefined> {
    return findByReference(
      this.sql,
      { table: registries, type: 'Registry', where: inScope(caller) },
      caller,
      reference,
    );
  }

  /** The registry that an argument names, for something in this project. */
  async require(caller: Permissions, projectId: string | null, reference: string): Promise<Registry> {
    const registry = await this.find(projectId === null ? caller : inProject(caller, projectId), reference);
    if (!registry) throw new Failure('NOT_FOUND', `there is no registry "${reference}"`);
    return registry;
  }

  /** Each one once, in the order given. */
  async requireAll(caller: Permissions, projectId: string, references: string[]): Promise<Registry[]> {
    const found = new Map<string, Registry>();
    for (const reference of new Set(references)) {
      const registry = await this.require(caller, projectId, reference);
      found.set(registry.id, registry);
    }
    return [...found.values()];
  }

  list(caller: Permissions, projectId: string): Listing<Registry> {
    return listingByName(this.sql, registries, and(eq(registries.projectId, projectId), inScope(caller)));
  }

  /** All that the caller may use, or all in one project, by name. */
  all(caller: Permissions, projectId?: string): Promise<Registry[]> {
    const where = and(projectId === undefined ? undefined : eq(registries.projectId, projectId), inScope(caller));
    return this.sql.select().from(registries).where(where).orderBy(asc(registries.name));
  }
}

function inScope(caller: Permissions): SQL | undefined {
  return byAnyAuthority(caller, (authority) =>
    and(
      inOwnProject(registries.projectId, authority),
      authority.registries ? inArray(registries.id, [...authority.registries]) : undefined,
    ),
  );
}
