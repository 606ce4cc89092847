import { randomBytes } from 'node:crypto';
import { and, eq } from 'drizzle-orm';
import { listingByNumber } from '../../db/listing.ts';
import type { Sql } from '../../db/sql.ts';
import { deliveries, webhooks } from '../../db/tables/webhooks.ts';
import { enqueue } from '../../db/workers.ts';
import type { Egress } from '../../lib/dialer.ts';
import { Failure, invalid } from '../../lib/errors.ts';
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
import { lockActivity } from '../activity/audit-log.ts';
import { isActivityType } from '../activity/types.ts';

export type Webhook = typeof webhooks.$inferSelect;
export type Delivery = typeof deliveries.$inferSelect;

/** Fewer than there are workers, so that one project's dead receivers cannot hold them all. */
const MAX_PER_PROJECT = 20;
const MAX_TYPES = 200;
const MAX_URL_LENGTH = 2000;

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

  async create(audit: AuditedMutation, input: { project?: string; url: string; types?: string[] }) {
    requireUnscopedAdmin(audit.caller);
    const { id: projectId } = await this.projects.require(audit, input.project);
    const [id, url, trusted] = [newId('Webhook'), readUrl(input.url), isOperator(audit.caller)];
    audit.note({ data: { webhook: id, host: url.host } });
    this.egress.dialer(trusted).check(url);
    const secret = `whsec_${randomBytes(32).toString('base64')}`;
    const columns = {
      url: this.sealer.seal(sealContext('url', id), url.href),
      secret: this.sealer.seal(sealContext('secret', id), secret),
      types: readTypes(input.types),
    };
    const webhook: Webhook = { id, projectId, ...columns, trusted, busyUntil: null, createdAt: new Date() };
    await audit.commit(async (tx) => {
      await lockActivity(tx, projectId);
      if ((await tx.$count(webhooks, eq(webhooks.projectId, projectId))) >= MAX_PER_PROJECT) {
        throw new Failure('LIMIT_EXCEEDED', `a project has at most ${MAX_PER_PROJECT} webhooks`);
      }
      await tx.insert(webhooks).values(webhook);
    });
    const unknown = webhook.types?.filter((type) => !isActivityType(type)) ?? [];
    return { webhook, secret, warnings: unknown.map((type) => `No entry has the type "${type}" in this version.`) };
  }

  /** Deletes a webhook with its pending deliveries. */
  async delete(audit: AuditedMutation, id: string): Promise<string> {
    requireUnscopedAdmin(audit.caller);
    const webhook = await this.find(audit.caller, id);
    if (!webhook) throw new Failure('NOT_FOUND', 'there is no webhook with that id');
    audit.note({ projectId: webhook.projectId, data: { webhook: id } });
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
}

function readUrl(text: string): URL {
  const url = URL.canParse(text) && text.length <= MAX_URL_LENGTH ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw invalid('url', `expected an https:// or http:// URL of at most ${MAX_URL_LENGTH} characters`);
  }
  if (url.username || url.password)
    throw invalid('url', 'it holds a login: have the receiver check the signature instead');
  return url;
}

function readTypes(types: string[] | undefined): string[] | null {
  if (types?.length === 0) throw invalid('types', 'the list is empty: name at least one, or omit it for all');
  if (types && (types.length > MAX_TYPES || types.some((type) => !/^\w{1,50}\.\w{1,50}$/.test(type)))) {
    throw invalid('types', `expected at most ${MAX_TYPES} whole types, such as run.failed`);
  }
  return types ? [...new Set(types)] : null;
}
