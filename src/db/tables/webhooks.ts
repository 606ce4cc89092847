import { sql } from 'drizzle-orm';
import { bigserial, boolean, index, integer, pgTable, text } from 'drizzle-orm/pg-core';
import { projectId } from './access.ts';
import { activity } from './activity.ts';
import { createdAt, instant } from './columns.ts';

export const webhooks = pgTable(
  'webhooks',
  {
    id: text().primaryKey(),
    projectId: projectId(),
    /** Sealed, since it can be a secret itself. */
    url: text().notNull(),
    /** Null for every type. */
    types: text().array(),
    /** Null for entries about anything. Each is a name or a pattern, as in a scope. */
    namespaces: text().array(),
    format: text({ enum: ['STANDARD', 'SLACK'] })
      .notNull()
      .default('STANDARD'),
    /** What signs its requests, sealed. */
    secret: text().notNull(),
    /** Whether the admin token gave the address, which may then be private. */
    trusted: boolean().notNull(),
    /** A worker is sending to it, and no other starts before this. */
    busyUntil: instant(),
    createdAt: createdAt(),
  },
  (table) => [index().on(table.projectId)],
);

export const deliveries = pgTable(
  'deliveries',
  {
    id: text().primaryKey(),
    number: bigserial({ mode: 'number' }).notNull(),
    webhookId: text()
      .notNull()
      .references(() => webhooks.id, { onDelete: 'cascade' }),
    activityId: text()
      .notNull()
      .references(() => activity.id, { onDelete: 'cascade' }),
    status: text({ enum: ['PENDING', 'DELIVERED', 'FAILED'] }).notNull(),
    attempts: integer().notNull().default(0),
    /** Set while it is PENDING. */
    nextAttemptAt: instant(),
    lastAttemptAt: instant(),
    error: text(),
  },
  (table) => [
    index().on(table.webhookId, table.number),
    index().on(table.activityId),
    index('deliveries_due')
      .on(table.webhookId, table.nextAttemptAt, table.number)
      .where(sql`${table.nextAttemptAt} is not null`),
  ],
);
