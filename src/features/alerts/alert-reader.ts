import { and, eq, inArray, isNotNull, isNull, type SQL } from 'drizzle-orm';
import { listingByNumber } from '../../db/listing.ts';
import type { Sql } from '../../db/sql.ts';
import { alerts } from '../../db/tables/alerts.ts';
import { invalid } from '../../lib/errors.ts';
import type { Listing } from '../../lib/listing.ts';
import { isPrintable } from '../../lib/names.ts';
import type { Authority, Caller } from '../access/caller.ts';
import { byAnyAuthority, inNamespaces, inOwnProject } from '../access/conditions.ts';
import type { ReadableRows } from '../clusters/readable-rows.ts';

export type Alert = typeof alerts.$inferSelect;

export interface AlertFilter {
  state?: 'FIRING' | 'RESOLVED';
  rule?: string;
  clusterId?: string;
  namespace?: string;
}

/** Reads alerts. A caller sees those whose activity entries it sees. */
export class AlertReader {
  constructor(
    private readonly sql: Sql,
    private readonly readable: ReadableRows,
  ) {}

  async find(caller: Caller, id: string): Promise<Alert | undefined> {
    if (!isPrintable(id)) return undefined;
    const [alert] = await this.sql
      .select()
      .from(alerts)
      .where(await this.#visible(caller, eq(alerts.id, id)));
    return alert;
  }

  /** Newest first. */
  async list(caller: Caller, projectId: string, filter: AlertFilter): Promise<Listing<Alert>> {
    const where = await this.#visible(caller, and(eq(alerts.projectId, projectId), matching(filter)), {
      skipsUnavailable: filter.clusterId === undefined,
    });
    return listingByNumber(this.sql, alerts, where);
  }

  #visible(caller: Caller, where: SQL | undefined, options?: { skipsUnavailable: boolean }): Promise<SQL | undefined> {
    return this.readable.narrow(caller, alerts, and(where, byAnyAuthority(caller, visibleTo)), options);
  }
}

function visibleTo(authority: Authority): SQL | undefined {
  const { clusters, namespaces } = authority;
  return and(
    inOwnProject(alerts.projectId, authority),
    clusters ? inArray(alerts.clusterId, [...clusters]) : undefined,
    namespaces ? inNamespaces(alerts.namespace, namespaces) : undefined,
  );
}

function matching({ state, rule, clusterId, namespace }: AlertFilter): SQL | undefined {
  if (!isPrintable([rule, clusterId, namespace].join())) throw invalid('filter', 'it holds a control character');
  return and(
    state && (state === 'FIRING' ? isNull : isNotNull)(alerts.resolvedAt),
    rule === undefined ? undefined : eq(alerts.ruleName, rule),
    clusterId === undefined ? undefined : eq(alerts.clusterId, clusterId),
    namespace === undefined ? undefined : eq(alerts.namespace, namespace),
  );
}
