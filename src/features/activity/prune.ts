import { sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { activity } from '../../db/tables/activity.ts';

const ENTRIES_PER_DELETE = 5000;

/** Deletes each project's entries from its first up to the last before `cutoff`, so that what is left has no gap. */
export async function pruneActivity(db: Sql, cutoff: Date, signal: AbortSignal): Promise<void> {
  const ranges = await db.execute<{ project: string; first: string; last: string }>(sql`
    select project_id as project, min(number) as first, max(number) as last
    from ${activity} where occurred_at < ${cutoff.toISOString()}::timestamptz group by project_id`);
  for (const { project, first, last } of ranges) {
    for (let from = Number(first); from <= Number(last) && !signal.aborted; from += ENTRIES_PER_DELETE) {
      const upTo = Math.min(from + ENTRIES_PER_DELETE - 1, Number(last));
      await db.delete(activity).where(sql`project_id = ${project} and number <= ${upTo}`);
    }
  }
}
