import { sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { runs } from '../../db/tables/runs.ts';

const KEPT_SUCCESSES = 10;
/** A run can have 100,000 lines, and a statement must end within the database's timeout. */
const RUNS_PER_DELETE = 20;

/**
 * Deletes the runs that ended before `cutoff`, but for each target's last successes, its last run with an inventory,
 * which alone knows what a failed deploy has left, and the runs that those use.
 */
export async function pruneRuns(db: Sql, cutoff: Date, signal: AbortSignal): Promise<void> {
  const old = await db.execute<{ id: string }>(sql`
    with ranked as (
      select id, uses, coalesce(finished_at >= ${cutoff.toISOString()}::timestamptz, true) or (status = 'SUCCEEDED'
        and row_number() over (partition by target, status order by number desc) <= ${KEPT_SUCCESSES})
        or (details ? 'inventory' and row_number() over (partition by target, details ? 'inventory' order by number desc) = 1)
        as kept
      from ${runs})
    select id from ranked where not kept except select unnest(uses) from ranked where kept`);
  for (let from = 0; from < old.length && !signal.aborted; from += RUNS_PER_DELETE) {
    const ids = old.slice(from, from + RUNS_PER_DELETE).map(({ id }) => id);
    await db.delete(runs).where(sql`${runs.id} = any(${sql.param(ids)})`);
  }
}
