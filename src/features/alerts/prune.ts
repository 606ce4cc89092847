import { inArray, lt } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { alerts } from '../../db/tables/alerts.ts';

const ALERTS_PER_DELETE = 5000;

/** Deletes the alerts that resolved before `cutoff`. */
export async function pruneAlerts(db: Sql, cutoff: Date, signal: AbortSignal): Promise<void> {
  const old = db.select({ id: alerts.id }).from(alerts).where(lt(alerts.resolvedAt, cutoff)).limit(ALERTS_PER_DELETE);
  while (!signal.aborted) {
    const deleted = await db.delete(alerts).where(inArray(alerts.id, old)).returning({ id: alerts.id });
    if (deleted.length < ALERTS_PER_DELETE) return;
  }
}
