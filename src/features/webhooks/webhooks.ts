import { randomBytes } from 'node:crypto';
import { and, eq, notExists } from 'drizzle-orm';
import { listingByNumber } from '../../db/listing.ts';
import type { Sql } from '../../db/sql.ts';
import { activity } from '../../db/tables/activity.ts';
import { deliveries, webhooks } from '../../db/tables/webhooks.ts';
import { enqueue } from '../../db/workers.ts';
import type { Egress } from '../../lib/dialer.ts';
import { Failure } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import { type Listing, listingOf } from '../../lib/listing.ts';
import { isPrintable } from '../../lib/names.ts';
import type { Sealer } from '../../lib/sealer.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import {
  authoritiesOf,
  inProject,
  isOperator,
  isUnscopedAdmin,
  type Permissions,
  requireUnscopedAdmin,
} from '../access/caller.ts';
import type { Projects } from '../access/projects.ts';
import { aboutNamespaces, ofTypes } from '../activity/activity-reader.ts';
import { lockActivity } from '../activity/audit-log.ts';
import { readSelection, readUrl, warningsAbout } from './settings.ts';

export type Webhook = typeof webhooks.$inferSelect;
export type Delivery = typeof deliveries.$inferSelect;

interface Settings {
  url?: string;
  types?: string[];
  namespaces?: string[];
  format?: Webhook['format'];
}

/** Fewer than there are workers, so that one project's dead receivers cannot hold them all. */
const MAX_PER_PROJECT = 20;

export function sealContext(column: 'url' | 'secret', id: string): string {
  return `webhooks.${column} ${id}`;
}

/** A project's webhooks and their deliveries. A URL can be a secret itself, so only an unscoped ADMIN sees any. */
export class Webhooks {
  constructor(
    private readonly sql: Sql,
    private readonly sealer: Sealer,
    private readonly projects: Projects,
    private readonly egress: Egress,
  ) {}

  async find(caller: Permissions, id: string): Promise<Webhook | undefined> {
    if (!isPrintable(id)) return undefined;
    const [webhook] = await this.sql.select().from(webhooks).where(eq(webhooks.id, id));
    return webhook && authoritiesOf(caller, webhook.projectId).some(isUnscopedAdmin) ? webhook : undefined;
  }

  async list(caller: Permissions, projectId: string): Promise<Listing<Webhook>> {
    requireUnscopedAdmin(inProject(caller, projectId));
    const rows = await this.sql.select().from(webhooks).where(eq(webhooks.projectId, projectId));
    return listingOf(rows, ({ createdAt, id }) => `${createdAt.toISOString()} ${id}`);
  }

  urlOf({ id, url }: Webhook): string {
    return this.sealer.open(sealContext('url', id), url);
  }

  async findDelivery(caller: Permissions, id: string): Promise<Delivery | undefined> {
    if (!isPrintable(id)) return undefined;
    const [delivery] = await this.sql.select().from(deliveries).where(eq(deliveries.id, id));
    return delivery && (await this.find(caller, delivery.webhookId)) && delivery;
  }

  /** Newest first. */
  deliveriesTo({ id }: Webhook, status: Delivery['status'] | undefined): Listing<Delivery> {
    return listingByNumber(
      this.sql,
      deliveries,
      and(eq(deliveries.webhookId, id), status && eq(deliveries.status, status)),
    );
  }

  async create(audit: AuditedMutation, input: Settings & { project?: string; url: string }) {
    requireUnscopedAdmin(audit.caller);
    const { id: projectId } = await this.projects.require(audit, input.project);
    const [id, secret] = [newId('Webhook'), `whsec_${randomBytes(32).toString('base64')}`];
    const address = this.#address(audit, id, input.url);
    const { types = null, namespaces = null } = readSelection(input);
    const webhook: Webhook = {
      id,
      projectId,
      ...address,
      types,
      namespaces,
      format: input.format ?? 'STANDARD',
      secret: this.sealer.seal(sealContext('secret', id), secret),
      busyUntil: null,
      createdAt: new Date(),
    };
    await audit.commit(async (tx) => {
      await lockActivity(tx, projectId);
      if ((await tx.$count(webhooks, eq(webhooks.projectId, projectId))) >= MAX_PER_PROJECT) {
        throw new Failure('LIMIT_EXCEEDED', `a project has at most ${MAX_PER_PROJECT} webhooks`);
      }
      await tx.insert(webhooks).values(webhook);
    });
    return { webhook, secret, warnings: warningsAbout(webhook) };
  }

  /** Changes what is given. Of its pending deliveries, those that it no longer wants go, and a new URL gets the rest now. */
  async update(audit: AuditedMutation, input: Settings & { webhook: string }) {
    const { id, projectId } = await this.#require(audit, input.webhook);
    const address = input.url === undefined ? undefined : this.#address(audit, id, input.url);
    const change = { id, ...address, ...readSelection(input), format: input.format };
    const pending = and(eq(deliveries.webhookId, id), eq(deliveries.status, 'PENDING'));
    return audit.commit(async (tx) => {
      await lockActivity(tx, projectId);
      const [webhook] = await tx.update(webhooks).set(change).where(eq(webhooks.id, id)).returning();
      if (!webhook) throw noWebhook();
      const { types, namespaces } = webhook;
      const isWanted = and(
        eq(activity.id, deliveries.activityId),
        types ? ofTypes(types) : undefined,
        namespaces ? aboutNamespaces(namespaces) : undefined,
      );
      if (input.types ?? input.namespaces)
        await tx.delete(deliveries).where(and(pending, notExists(tx.select().from(activity).where(isWanted))));
      if (address) {
        await tx.update(deliveries).set({ nextAttemptAt: new Date() }).where(pending);
        await enqueue(tx, 'webhook', id);
      }
      return { webhook, warnings: warningsAbout(webhook) };
    });
  }

  /** Sends this mutation's activity entry to the webhook as a test. `dispatcher` gives the delivery the id that the entry notes. */
  async test(audit: AuditedMutation, id: string): Promise<Delivery> {
    await this.#require(audit, id);
    const deliveryId = newId('WebhookDelivery');
    await audit.commit(async () => audit.note({ data: { delivery: deliveryId } }));
    const delivery = await this.findDelivery(audit.caller, deliveryId);
    if (!delivery) throw noWebhook();
    return delivery;
  }

  /** Deletes a webhook with its pending deliveries. */
  async delete(audit: AuditedMutation, id: string): Promise<string> {
    const webhook = await this.#require(audit, id);
    await audit.commit(async (tx) => {
      await lockActivity(tx, webhook.projectId);
      await tx.delete(webhooks).where(eq(webhooks.id, id));
    });
    return id;
  }

  /** Sends it again now, with a fresh round of retries, whatever became of it. */
  async retry(audit: AuditedMutation, id: string): Promise<Delivery> {
    requireUnscopedAdmin(audit.caller);
    const delivery = await this.findDelivery(audit.caller, id);
    const webhook = delivery && (await this.find(audit.caller, delivery.webhookId));
    if (!delivery || !webhook) throw new Failure('NOT_FOUND', 'there is no delivery with that id');
    audit.note({ projectId: webhook.projectId, data: { webhook: webhook.id, delivery: id } });
    const change = { status: 'PENDING', attempts: 0, nextAttemptAt: new Date() } as const;
    await audit.commit(async (tx) => {
      await lockActivity(tx, webhook.projectId);
      await tx.select({ id: webhooks.id }).from(webhooks).where(eq(webhooks.id, webhook.id)).for('update');
      await tx.update(deliveries).set(change).where(eq(deliveries.id, id));
      await enqueue(tx, 'webhook', webhook.id);
    });
    return { ...delivery, ...change };
  }

  async #require(audit: AuditedMutation, id: string): Promise<Webhook> {
    requireUnscopedAdmin(audit.caller);
    const webhook = await this.find(audit.caller, id);
    if (!webhook) throw noWebhook();
    audit.note({ projectId: webhook.projectId, data: { webhook: id } });
    return webhook;
  }

  /** An address is trusted as far as whoever gave it, so a key that changes the admin token's webhook gains nothing. */
  #address(audit: AuditedMutation, id: string, text: string): Pick<Webhook, 'url' | 'trusted'> {
    const [url, trusted] = [readUrl(text), isOperator(audit.caller)];
    audit.note({ data: { webhook: id, host: url.host } });
    this.egress.dialer(trusted).check(url);
    return { url: this.sealer.seal(sealContext('url', id), url.href), trusted };
  }
}

function noWebhook(): Failure {
  return new Failure('NOT_FOUND', 'there is no webhook with that id');
}
