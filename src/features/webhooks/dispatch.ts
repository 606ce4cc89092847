import { and, arrayOverlaps, asc, eq, isNull, or } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { deliveries, webhooks } from '../../db/tables/webhooks.ts';
import { enqueue } from '../../db/workers.ts';
import { newId } from '../../lib/ids.ts';
import { scopeHas } from '../../lib/namespace-scope.ts';
import type { OnEntry } from '../activity/audit-log.ts';
import { selectorsOf } from '../activity/types.ts';

/**
 * Queues an entry for each webhook that wants it, in the transaction that writes the entry. The webhooks' rows are
 * locked, as they are when the sender schedules its next job, so that the sender cannot overlook this delivery.
 */
export function dispatcher(chatWindowMs: number): OnEntry {
  return async (tx: Sql, { id: activityId, projectId, type, outcome, namespace, offScope, data }) => {
    // A test goes to its webhook at once, whatever that wants.
    const tested = type === 'webhook.tested' && outcome === 'OK' ? String(data.webhook) : undefined;
    const wantsType = or(
      isNull(webhooks.types),
      arrayOverlaps(webhooks.types, selectorsOf(type)),
      tested ? eq(webhooks.id, tested) : undefined,
    );
    const candidates = await tx
      .select({
        id: webhooks.id,
        busyUntil: webhooks.busyUntil,
        namespaces: webhooks.namespaces,
        format: webhooks.format,
      })
      .from(webhooks)
      .where(and(eq(webhooks.projectId, projectId), wantsType))
      .orderBy(asc(webhooks.id))
      .for('update');
    const wanting = candidates.filter(
      ({ id, namespaces }) =>
        id === tested || !namespaces || (namespace && !offScope && scopeHas(namespaces, namespace)),
    );
    if (wanting.length === 0) return;
    const now = new Date();
    // All that a window brings falls due at its end, and so goes to a chat together.
    const windowEnd = new Date(Math.ceil(now.getTime() / chatWindowMs) * chatWindowMs);
    await tx.insert(deliveries).values(
      wanting.map(({ id, format }) => ({
        id: id === tested ? String(data.delivery) : newId('WebhookDelivery'),
        webhookId: id,
        activityId,
        status: 'PENDING' as const,
        nextAttemptAt: format === 'SLACK' && id !== tested ? windowEnd : now,
      })),
    );
    // A busy webhook's job is running, and looks for more before it ends.
    for (const { id, busyUntil } of wanting) if (!busyUntil || busyUntil < now) await enqueue(tx, 'webhook', id);
  };
}
