import { and, eq, inArray, isNull, ne, notInArray, or, type SQL, sql } from 'drizzle-orm';
import type { PgColumn, PgTable } from 'drizzle-orm/pg-core';
import type { Sql } from '../../db/sql.ts';
import { type Action, actionOn } from '../../kube/client/access-review.ts';
import { KINDS } from '../../kube/kinds.ts';
import { unless } from '../../lib/errors.ts';
import type { Caller } from '../access/caller.ts';
import { ANY_KIND, POD_LOGS } from '../access/mentions.ts';
import type { ClusterClient } from './cluster.ts';
import type { Clusters } from './clusters.ts';

type Mentioning = PgTable & Record<'clusterId' | 'namespace' | 'mentions', PgColumn> & { actorId?: PgColumn };

/** How long a cluster that lacks a kind is not asked for it again. */
const MISSING_KIND_MS = 10_000;

/** Hides from a person the runs, alerts and activity entries that tell of a kind which a cluster's RBAC does not let them list. */
export class ReadableRows {
  constructor(
    private readonly sql: Sql,
    private readonly clusters: Clusters,
  ) {}

  /** `where`, less the rows that are hidden. A person's own rows are not, since they were made with that person's rights. */
  async narrow(
    caller: Caller,
    table: Mentioning,
    where: SQL | undefined,
    { skipsUnavailable = false } = {},
  ): Promise<SQL | undefined> {
    if (caller.subject === undefined) return where;
    const reviewed = this.clusters.reviewedAmong(caller);
    if (reviewed.length === 0) return where;
    const ids = reviewed.map(({ id }) => id);
    const mentions = sql`unnest(coalesce(${table.mentions}, array[coalesce(${table.namespace}, '') || ${`/${ANY_KIND}`}]))`;
    const found = await this.sql
      .selectDistinct({ cluster: sql<string>`${table.clusterId}`, what: sql<string>`split_part(${mentions}, '/', 2)` })
      .from<PgTable>(table)
      .where(and(where, inArray(table.clusterId, ids), table.actorId && ne(table.actorId, caller.id)));
    const conditions = reviewed.map(async (cluster) => {
      const kinds = found.filter((each) => each.cluster === cluster.id).map(({ what }) => what);
      const reviewing = Promise.all(kinds.map((what) => readableMentions(cluster.for(caller), what)));
      // One cluster that cannot be asked must not hide a whole project's history.
      const readable = (await (skipsUnavailable ? unless(reviewing, 'UNAVAILABLE') : reviewing))?.flat();
      if (!readable) return undefined;
      const isReadable = sql`array[mention, '*/' || split_part(mention, '/', 2)] && ${sql.param(readable)}::text[]`;
      return and(
        eq(table.clusterId, cluster.id),
        sql`not exists (select from ${mentions} as mention where not (${isReadable}))`,
      );
    });
    const isExempt = or(
      isNull(table.clusterId),
      notInArray(table.clusterId, ids),
      table.actorId && eq(table.actorId, caller.id),
    );
    return and(where, or(isExempt, ...(await Promise.all(conditions))));
  }
}

/** The mentions of one kind that the person may be shown. `*` as their namespace stands for all. */
async function readableMentions(client: ClusterClient, what: string): Promise<string[]> {
  const namespaces = await client.rbac?.whereAllowed(
    await actionFor(client, what),
    client.caller.namespaces ?? undefined,
  );
  return (namespaces ?? ['*']).map((namespace) => `${namespace}/${what}`);
}

/** A kind that the cluster no longer has can be read only by whoever may read anything. */
async function actionFor(client: ClusterClient, what: string): Promise<(namespace?: string) => Action> {
  if (what === POD_LOGS) return (namespace) => actionOn('get', KINDS.Pod, namespace, { subresource: 'log' });
  const kind = what === ANY_KIND ? undefined : await client.findKind(what.replace(/\.$/, '.v1.'), MISSING_KIND_MS);
  return (namespace) =>
    kind ? actionOn('list', kind, namespace) : { verb: 'list', group: '*', resource: '*', namespace };
}
