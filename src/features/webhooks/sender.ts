import { and, asc, eq, isNotNull } from 'drizzle-orm';
import { Webhook as Signer } from 'standardwebhooks';
import { retryDatabaseOutages } from '../../db/outage.ts';
import type { Sql } from '../../db/sql.ts';
import { activity } from '../../db/tables/activity.ts';
import { deliveries, webhooks } from '../../db/tables/webhooks.ts';
import { enqueue } from '../../db/workers.ts';
import { withChildSignal } from '../../lib/abortable.ts';
import type { Egress } from '../../lib/dialer.ts';
import { reasonOf } from '../../lib/errors.ts';
import type { Sealer } from '../../lib/sealer.ts';
import { type Activity, cursorOf } from '../activity/activity-reader.ts';
import { type Delivery, sealContext, type Webhook } from './webhooks.ts';

interface DueDelivery {
  webhook: Webhook;
  delivery: Delivery;
  entry: Activity;
}

/** The pauses between attempts, which come to about 32 hours. */
const BACKOFF_SECONDS = [1, 5, 15, 60, 300, 1800, 3600, 7200, 14_400, 28_800, 57_600];

/** Does a webhook's job: sends what is due, one request at a time, so that a dead receiver holds only one worker. */
export class WebhookSender {
  /** For the metrics. */
  readonly attempts = { ok: 0, failed: 0 };

  constructor(
    private readonly sql: Sql,
    private readonly sealer: Sealer,
    private readonly egress: Egress,
    private readonly timeoutMs: number,
  ) {}

  readonly handle = async (id: string, stopping: AbortSignal): Promise<void> => {
    let done: { delivery: Delivery; change: Partial<Delivery> } | undefined;
    for (;;) {
      const due = await retryDatabaseOutages(stopping, () =>
        this.sql.transaction((tx) => this.#next(tx, id, done, stopping)),
      );
      if (!due) return;
      const error = await this.#send(due, stopping);
      done = { delivery: due.delivery, change: error && stopping.aborted ? {} : outcomeOf(due.delivery, error) };
      this.attempts[error ? 'failed' : 'ok']++;
    }
  };

  /** Stores the last attempt's outcome and claims the next delivery that is due, or schedules a job for then. */
  async #next(
    tx: Sql,
    id: string,
    done: { delivery: Delivery; change: Partial<Delivery> } | undefined,
    stopping: AbortSignal,
  ) {
    const [webhook] = await tx.select().from(webhooks).where(eq(webhooks.id, id)).for('update');
    if (!webhook) return undefined;
    const now = new Date();
    if (!done && webhook.busyUntil && webhook.busyUntil > now) {
      await enqueue(tx, 'webhook', id, webhook.busyUntil);
      return undefined;
    }
    if (done?.change.status) await tx.update(deliveries).set(done.change).where(eq(deliveries.id, done.delivery.id));
    const [first] = await tx
      .select({ delivery: deliveries, entry: activity })
      .from(deliveries)
      .innerJoin(activity, eq(activity.id, deliveries.activityId))
      .where(and(eq(deliveries.webhookId, id), isNotNull(deliveries.nextAttemptAt)))
      .orderBy(asc(deliveries.nextAttemptAt), asc(deliveries.number))
      .limit(1);
    const dueAt = first?.delivery.nextAttemptAt;
    const isDue = first && dueAt && dueAt <= now && !stopping.aborted;
    await tx
      .update(webhooks)
      .set({ busyUntil: isDue ? new Date(now.getTime() + 1.5 * this.timeoutMs) : null })
      .where(eq(webhooks.id, id));
    if (dueAt && !isDue) await enqueue(tx, 'webhook', id, dueAt);
    return isDue ? { webhook, ...first } : undefined;
  }

  /** Sends one delivery, and returns the reason if it failed. Only the status of the receiver's answer is kept. */
  #send({ webhook, entry }: DueDelivery, stopping: AbortSignal): Promise<string | undefined> {
    const [body, sentAt] = [JSON.stringify(payloadOf(entry)), new Date()];
    const signer = new Signer(this.sealer.open(sealContext('secret', webhook.id), webhook.secret));
    const url = new URL(this.sealer.open(sealContext('url', webhook.id), webhook.url));
    const headers = {
      'content-type': 'application/json',
      'user-agent': 'fairlead',
      'webhook-id': entry.id,
      'webhook-timestamp': String(Math.floor(sentAt.getTime() / 1000)),
      'webhook-signature': signer.sign(entry.id, sentAt, body),
    };
    return withChildSignal(stopping, async (request) => {
      const timer = setTimeout(
        () => request.abort(new Error(`no answer within ${this.timeoutMs / 1000} s`)),
        this.timeoutMs,
      );
      try {
        const { fetch } = this.egress.dialer(webhook.trusted);
        const response = await fetch(url, { method: 'POST', headers, body, signal: request.signal });
        await response.body?.cancel();
        return response.ok
          ? undefined
          : `HTTP ${response.status}${response.status < 400 ? ': redirects are not followed' : ''}`;
      } catch (error) {
        return reasonOf(error);
      } finally {
        clearTimeout(timer);
      }
    });
  }
}

function outcomeOf({ attempts }: Delivery, error: string | undefined): Partial<Delivery> {
  const pause = error === undefined ? undefined : BACKOFF_SECONDS[attempts];
  return {
    status: error === undefined ? 'DELIVERED' : pause ? 'PENDING' : 'FAILED',
    attempts: attempts + 1,
    error: error ?? null,
    lastAttemptAt: new Date(),
    nextAttemptAt: pause ? new Date(Date.now() + pause * 1000 * (0.9 + Math.random() / 5)) : null,
  };
}

/** The entry's own fields, and the `timestamp` that Standard Webhooks asks for beside `type` and `data`. */
function payloadOf(entry: Activity) {
  const { id, type, occurredAt, outcome, clusterId, namespace, data, projectId: project } = entry;
  const actor = { id: entry.actorId, name: entry.actorName };
  return {
    type,
    timestamp: occurredAt,
    id,
    cursor: cursorOf(entry),
    occurredAt,
    project,
    actor,
    outcome,
    clusterId,
    namespace,
    data,
  };
}
