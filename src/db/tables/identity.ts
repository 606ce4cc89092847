import { index, jsonb, pgTable, text } from 'drizzle-orm/pg-core';
import { projectId } from './access.ts';
import { createdAt } from './columns.ts';

export const identityProviders = pgTable('identity_providers', {
  id: text().primaryKey(),
  name: text().notNull().unique(),
  issuer: text().notNull().unique(),
  audiences: text().array().notNull(),
  usernameClaim: text().notNull(),
  groupsClaim: text().notNull(),
  clientId: text(),
  createdAt: createdAt(),
});

export const grants = pgTable(
  'grants',
  {
    id: text().primaryKey(),
    projectId: projectId(),
    providerId: text()
      .notNull()
      .references(() => identityProviders.id, { onDelete: 'cascade' }),
    user: text(),
    group: text(),
    claims: jsonb().$type<Record<string, string>>(),
    // As a key's.
    role: text({ enum: ['VIEWER', 'DEVELOPER', 'ADMIN'] }).notNull(),
    clusters: text().array(),
    namespaces: text().array(),
    registries: text().array(),
    /** Who made it. */
    actorId: text().notNull(),
    actorName: text().notNull(),
    createdAt: createdAt(),
  },
  (table) => [index().on(table.projectId)],
);
