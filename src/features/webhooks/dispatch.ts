import { and, asc, eq, isNull, or, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { deliveries, webhooks } from '../../db/tables/webhooks.ts';
import { enqueue } from '../../db/workers.ts';
import { newId } from '../../lib/ids.ts';
import type { Activity } from '../activity/activity-reader.ts';

/**
 * Queues an entry for each webhook that wants it, in the transaction that writes the entry. The webhooks' rows are
 * locked, as they are when the sender schedules its next job, so that the sender cannot overlook this delivery.
 */
export async function dispatch(
  tx: Sql,
  { id: activityId, projectId, type }: Pick<Activity, 'id' | 'projectId' | 'type'>,
) {
  const wanting = await tx
    .select({ id: webhooks.id, busyUntil: webhooks.busyUntil })
    .from(webhooks)
    .where(and(eq(webhooks.projectId, projectId), or(isNull(webhooks.types), sql`${type} = any(${webhooks.types})`)))
    .orderBy(asc(webhooks.id))
    .for('update');
  if (wanting.length === 0) return;
  const due = { activityId, status: 'PENDING', nextAttemptAt: new Date() } as const;
  await tx
    .insert(deliveries)
    .values(wanting.map(({ id }) => ({ id: newId('WebhookDelivery'), webhookId: id, ...due })));
  // A busy webhook's job is running, and looks for more before it ends.
  for (const { id, busyUntil } of wanting)
    if (!busyUntil || busyUntil < due.nextAttemptAt) await enqueue(tx, 'webhook', id);
}
