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
import type { Activity } from '../activity/activity-reader.ts';
import { type Message, messageOf } from './message.ts';
import { type Delivery, sealContext, type Webhook } from './webhooks.ts';

interface Claimed {
  delivery: Delivery;
  entry: Activity;
  /** One that is not due only rides along in a chat's message, whose failure costs it no attempt. */
  isDue: boolean;
}

interface Batch {
  webhook: Webhook;
  claimed: Claimed[];
}

type Outcome = Pick<Delivery, 'id' | 'status' | 'attempts' | 'error' | 'lastAttemptAt' | 'nextAttemptAt'>;

/** Each transaction of the sender holds up the project's mutations, so it claims and stores deliveries in batches. */
const BATCH = { size: 100, gatherMs: 100 };
/** Slack takes about one message a second. */
const CHAT = { size: 500, pauseMs: 1000 };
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
      const batch = await retryDatabaseOutages(stopping, () =>
        this.sql.transaction((tx) => this.#next(tx, id, outcomes, stopping)),
      );
      if (!batch) return;
      outcomes = await (batch.webhook.format === 'SLACK'
        ? this.#sendTogether(batch, stopping)
        : this.#sendEach(batch, stopping));
    }
  };

  /** Begins no request after a tenth of the timeout, so that the last one ends while the webhook is still marked busy. */
  async #sendEach({ webhook, claimed }: Batch, stopping: AbortSignal): Promise<Outcome[]> {
    const [startedAt, outcomes]: [number, Outcome[]] = [Date.now(), []];
    for (const each of claimed) {
      const error = await this.#send(webhook, messageOf(webhook, [each.entry]), stopping);
      if (!(error && stopping.aborted)) outcomes.push(...outcomesOf([each], error));
      if (stopping.aborted || Date.now() - startedAt > this.timeoutMs / 10) break;
    }
    if (claimed.length < BATCH.size) await sleep(Math.max(startedAt + BATCH.gatherMs - Date.now(), 0), stopping);
    return outcomes;
  }

  /** Sends one message. It is in the entries' order, so a resolution does not overtake a firing that awaits a retry. */
  async #sendTogether({ webhook, claimed }: Batch, stopping: AbortSignal): Promise<Outcome[]> {
    const [startedAt, ordered] = [Date.now(), claimed.toSorted((a, b) => a.delivery.number - b.delivery.number)];
    const [first, ...rest] = ordered.map(({ entry }) => entry);
    if (!first) return [];
    const message = messageOf(webhook, [first, ...rest]);
    const error = await this.#send(webhook, message, stopping);
    if (error)
      return stopping.aborted
        ? []
        : outcomesOf(
            claimed.filter(({ isDue }) => isDue),
            error,
          );
    const isLast = message.count === claimed.length && claimed.length < CHAT.size;
    if (!isLast) await sleep(Math.max(startedAt + CHAT.pauseMs - Date.now(), 0), stopping);
    return outcomesOf(ordered.slice(0, message.count), undefined);
  }

  /** Stores the last batch's outcomes and claims the deliveries that are due, or schedules a job for the first that will be. */
  async #next(tx: Sql, id: string, outcomes: Outcome[] | undefined, stopping: AbortSignal): Promise<Batch | undefined> {
    const [webhook] = await tx.select().from(webhooks).where(eq(webhooks.id, id)).for('update');
    if (!webhook) return undefined;
    const now = new Date();
    if (!outcomes && webhook.busyUntil && webhook.busyUntil > now) {
      await enqueue(tx, 'webhook', id, webhook.busyUntil);
      return undefined;
    }
    if (outcomes) await store(tx, outcomes);
    const isChat = webhook.format === 'SLACK';
    const waiting = await tx
      .select({ delivery: deliveries, entry: activity })
      .from(deliveries)
      .innerJoin(activity, eq(activity.id, deliveries.activityId))
      .where(and(eq(deliveries.webhookId, id), isNotNull(deliveries.nextAttemptAt)))
      .orderBy(asc(deliveries.nextAttemptAt), asc(deliveries.number))
      .limit(isChat ? CHAT.size : BATCH.size);
    const all = waiting.map((each) => ({ ...each, isDue: (each.delivery.nextAttemptAt ?? now) <= now }));
    const due = stopping.aborted ? [] : all.filter(({ isDue }) => isDue);
    const busyUntil = due.length > 0 ? new Date(now.getTime() + 1.5 * this.timeoutMs) : null;
    await tx.update(webhooks).set({ busyUntil }).where(eq(webhooks.id, id));
    const firstAt = waiting[0]?.delivery.nextAttemptAt;
    if (firstAt && !busyUntil) await enqueue(tx, 'webhook', id, firstAt);
    return busyUntil ? { webhook, claimed: isChat ? all : due } : undefined;
  }

  /** Sends one message, and returns the reason if it failed. */
  async #send(webhook: Webhook, message: Message, stopping: AbortSignal): Promise<string | undefined> {
    const error = await this.#post(webhook, message, stopping);
    this.attempts[error ? 'failed' : 'ok']++;
    return error;
  }

  /** Only the status of the receiver's answer is kept. */
  #post(webhook: Webhook, { id, body }: Message, stopping: AbortSignal): Promise<string | undefined> {
    const sentAt = new Date();
    const signer = new Signer(this.sealer.open(sealContext('secret', webhook.id), webhook.secret));
    const url = new URL(this.sealer.open(sealContext('url', webhook.id), webhook.url));
    const headers = {
      'content-type': 'application/json',
      'user-agent': 'fairlead',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(sentAt.getTime() / 1000)),
      'webhook-signature': signer.sign(id, sentAt, body),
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

/** The deliveries of one request share their jitter, so that they are tried again together. */
function outcomesOf(claimed: Claimed[], error: string | undefined): Outcome[] {
  const [now, jitter] = [new Date(), 0.9 + Math.random() / 5];
  return claimed.map(({ delivery: { id, attempts } }) => {
    const pause = error === undefined ? undefined : BACKOFF_SECONDS[attempts];
    return {
      id,
      status: error === undefined ? 'DELIVERED' : pause ? 'PENDING' : 'FAILED',
      attempts: attempts + 1,
      error: error ?? null,
      lastAttemptAt: now,
      nextAttemptAt: pause ? new Date(now.getTime() + pause * 1000 * jitter) : null,
    };
  });
}
