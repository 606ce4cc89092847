import { and, asc, eq, isNotNull, sql } from 'drizzle-orm';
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
import { sleep } from '../../lib/wait.ts';
import { type Activity, cursorOf } from '../activity/activity-reader.ts';
import { type Delivery, sealContext, type Webhook } from './webhooks.ts';

interface DueDelivery {
  webhook: Webhook;
  delivery: Delivery;
  entry: Activity;
}

type Outcome = Pick<Delivery, 'id' | 'status' | 'attempts' | 'error' | 'lastAttemptAt' | 'nextAttemptAt'>;

/** Each transaction of the sender holds up the project's mutations, so it claims and stores deliveries in batches. */
const BATCH = { size: 100, gatherMs: 100 };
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
    let outcomes: Outcome[] | undefined;
    for (;;) {
      const due = await retryDatabaseOutages(stopping, () =>
        this.sql.transaction((tx) => this.#next(tx, id, outcomes, stopping)),
      );
      if (due.length === 0) return;
      outcomes = await this.#sendAll(due, stopping);
    }
  };

  /** Begins no request after a tenth of the timeout, so that the last one ends while the webhook is still marked busy. */
  async #sendAll(batch: DueDelivery[], stopping: AbortSignal): Promise<Outcome[]> {
    const [startedAt, outcomes]: [number, Outcome[]] = [Date.now(), []];
    for (const due of batch) {
      const error = await this.#send(due, stopping);
      this.attempts[error ? 'failed' : 'ok']++;
      if (!(error && stopping.aborted)) outcomes.push(outcomeOf(due.delivery, error));
      if (stopping.aborted || Date.now() - startedAt > this.timeoutMs / 10) break;
    }
    if (batch.length < BATCH.size) await sleep(Math.max(startedAt + BATCH.gatherMs - Date.now(), 0), stopping);
    return outcomes;
  }

  /** Stores the last batch's outcomes and claims the deliveries that are due, or schedules a job for the first that will be. */
  async #next(tx: Sql, id: string, outcomes: Outcome[] | undefined, stopping: AbortSignal): Promise<DueDelivery[]> {
    const [webhook] = await tx.select().from(webhooks).where(eq(webhooks.id, id)).for('update');
    if (!webhook) return [];
    const now = new Date();
    if (!outcomes && webhook.busyUntil && webhook.busyUntil > now) {
      await enqueue(tx, 'webhook', id, webhook.busyUntil);
      return [];
    }
    if (outcomes) await store(tx, outcomes);
    const waiting = await tx
      .select({ delivery: deliveries, entry: activity })
      .from(deliveries)
      .innerJoin(activity, eq(activity.id, deliveries.activityId))
      .where(and(eq(deliveries.webhookId, id), isNotNull(deliveries.nextAttemptAt)))
      .orderBy(asc(deliveries.nextAttemptAt), asc(deliveries.number))
      .limit(BATCH.size);
    const due = stopping.aborted ? [] : waiting.filter(({ delivery }) => (delivery.nextAttemptAt ?? now) <= now);
    const busyUntil = due.length > 0 ? new Date(now.getTime() + 1.5 * this.timeoutMs) : null;
    await tx.update(webhooks).set({ busyUntil }).where(eq(webhooks.id, id));
    const firstAt = waiting[0]?.delivery.nextAttemptAt;
    if (firstAt && !busyUntil) await enqueue(tx, 'webhook', id, firstAt);
    return due.map((each) => ({ webhook, ...each }));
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

async function store(tx: Sql, outcomes: Outcome[]): Promise<void> {
  await tx.execute(sql`update ${deliveries} set (status, attempts, error, last_attempt_at, next_attempt_at) =
    (new.status, new.attempts, new.error, new."lastAttemptAt", new."nextAttemptAt")
    from json_to_recordset(${JSON.stringify(outcomes)}::json)
      as new (id text, status text, attempts int, error text, "lastAttemptAt" timestamptz, "nextAttemptAt" timestamptz)
    where ${deliveries.id} = new.id`);
}

function outcomeOf({ id, attempts }: Delivery, error: string | undefined): Outcome {
  const pause = error === undefined ? undefined : BACKOFF_SECONDS[attempts];
  return {
    id,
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
