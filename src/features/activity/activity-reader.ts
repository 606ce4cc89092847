import { and, eq, gte, inArray, isNotNull, not, notLike, type SQL, sql } from 'drizzle-orm';
import { listingByNumber } from '../../db/listing.ts';
import type { NotifyListener } from '../../db/notify-listener.ts';
import type { Sql } from '../../db/sql.ts';
import { activity } from '../../db/tables/activity.ts';
import { cursorAt, keyIn, numberIn } from '../../lib/cursors.ts';
import { invalid } from '../../lib/errors.ts';
import type { Listing } from '../../lib/listing.ts';
import { isPrintable } from '../../lib/names.ts';
import { type Authority, type Caller, isScoped } from '../access/caller.ts';
import { byAnyAuthority, inNamespaces, inOwnProject } from '../access/conditions.ts';
import type { ReadableRows } from '../clusters/readable-rows.ts';
import { followEntries } from './follow.ts';

export type Activity = typeof activity.$inferSelect;

export interface ActivityFilter {
  actor?: string;
  types?: string[];
  namespace?: string;
  since?: Date;
}

/** Reads activity entries. A key with a scope sees only those about its own clusters and namespaces. */
export class ActivityReader {
  constructor(
    private readonly sql: Sql,
    private readonly notifyListener: NotifyListener,
    private readonly readable: ReadableRows,
  ) {}

  async find(caller: Caller, id: string): Promise<Activity | undefined> {
    if (!isPrintable(id)) return undefined;
    const [entry] = await this.sql
      .select()
      .from(activity)
      .where(await this.#visible(caller, eq(activity.id, id)));
    return entry;
  }

  /** Newest first. */
  async list(caller: Caller, projectId: string, filter: ActivityFilter = {}): Promise<Listing<Activity>> {
    const where = await this.#visible(caller, and(eq(activity.projectId, projectId), matching(filter)), {
      skipsUnavailable: true,
    });
    return listingByNumber(this.sql, activity, where);
  }

  /** Oldest first, from the cursor `after` or else from now on. */
  follow(caller: Caller, projectId: string, filter: ActivityFilter, after: string | undefined) {
    const from = after === undefined ? undefined : numberIn(keyIn(after, projectId));
    const deps = { sql: this.sql, notifyListener: this.notifyListener };
    const wanted = matching(filter);
    return followEntries(deps, projectId, (range) => this.#visible(caller, and(range, wanted)), from);
  }

  #visible(caller: Caller, where: SQL | undefined, options?: { skipsUnavailable: boolean }): Promise<SQL | undefined> {
    return this.readable.narrow(caller, activity, and(where, byAnyAuthority(caller, visibleTo)), options);
  }
}

/** An entry's cursor. It equals its edge's in `Project.activity`, so a client can list the past and then follow on. */
export function cursorOf({ number, projectId }: Activity): string {
  return cursorAt(String(number), projectId);
}

/** The entries that these types and patterns select, as in `selectorsOf`. */
export function ofTypes(types: string[]): SQL {
  return sql`array[${activity.type}, split_part(${activity.type}, '.', 1) || '.*'] && ${sql.param(types)}::text[]`;
}

/** The entries that a reader of these namespaces is shown. */
export function aboutNamespaces(namespaces: readonly string[]): SQL | undefined {
  return and(inNamespaces(activity.namespace, namespaces), not(activity.offScope));
}

function visibleTo(authority: Authority): SQL | undefined {
  const { clusters, namespaces } = authority;
  return and(
    isScoped(authority) ? notLike(activity.type, 'pullSecretPolicy.%') : undefined,
    isScoped(authority) && !namespaces ? isNotNull(activity.clusterId) : undefined,
    inOwnProject(activity.projectId, authority),
    clusters ? inArray(activity.clusterId, [...clusters]) : undefined,
    namespaces ? aboutNamespaces(namespaces) : undefined,
  );
}

function matching({ actor, types, namespace, since }: ActivityFilter): SQL | undefined {
  if (!isPrintable([actor, types, namespace].join())) throw invalid('filter', 'it holds a control character');
  return and(
    actor === undefined ? undefined : eq(activity.actorId, actor),
    types && ofTypes(types),
    namespace === undefined ? undefined : eq(activity.namespace, namespace),
    since && gte(activity.occurredAt, since),
  );
}
