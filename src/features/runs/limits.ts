import { and, countDistinct, eq, isNull, ne, type SQL, sql } from 'drizzle-orm';
import { advisoryLock, type Sql } from '../../db/sql.ts';
import { runs } from '../../db/tables/runs.ts';
import { Failure } from '../../lib/errors.ts';
import { type Caller, tenantOf } from '../access/caller.ts';
import { keysOf } from '../access/tenants.ts';

export interface RunLimits {
  perNamespace: number;
  perTenant: number;
}

/** Limits the unfinished targets of keys with `namespaces`. Each holds a worker, and a partner must not hold them all. */
export async function requireRoom(
  tx: Sql,
  caller: Caller,
  { clusterId = '', namespace = '', target }: { clusterId?: string; namespace?: string; target: string },
  { perNamespace, perTenant }: RunLimits,
): Promise<void> {
  if (caller.namespaces === null) return;
  const check = async (lock: string, among: SQL | undefined, max: number, who: string, setting: string) => {
    await advisoryLock(tx, lock);
    const [others] = await tx
      .select({ count: countDistinct(runs.target) })
      .from(runs)
      .where(and(among, isNull(runs.finishedAt), ne(runs.target, target)));
    if ((others?.count ?? 0) < max) return;
    const limit = `${who} already has ${max} deploys and builds under way (${setting})`;
    throw new Failure('LIMIT_EXCEEDED', `${limit}: wait for one to end, or cancel it`);
  };
  const here = and(eq(runs.clusterId, clusterId), eq(runs.namespace, namespace));
  const theirs = sql`${runs.actorId} in ${keysOf(tenantOf(caller))}`;
  await check(
    `namespace ${clusterId} ${namespace}`,
    here,
    perNamespace,
    `namespace "${namespace}"`,
    'FAIRLEAD_MAX_NAMESPACE_RUNS',
  );
  await check(
    `tenant ${tenantOf(caller)}`,
    theirs,
    perTenant,
    'the key, with the keys that it made,',
    'FAIRLEAD_MAX_KEY_RUNS',
  );
}
