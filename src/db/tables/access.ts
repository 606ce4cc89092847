import { bigint, index, pgTable, text } from 'drizzle-orm/pg-core';
import { createdAt, instant } from './columns.ts';

export const projects = pgTable('projects', {
  id: text().primaryKey(),
  name: text().notNull().unique(),
  /** The number of the project's latest activity entry. */
  lastActivity: bigint({ mode: 'number' }).notNull().default(0),
  createdAt: createdAt(),
});

export const projectId = () =>
  text()
    .notNull()
    .references(() => projects.id);

export const apiKeys = pgTable(
  'api_keys',
  {
    id: text().primaryKey(),
    projectId: projectId(),
    name: text().notNull(),
    tokenHash: text().notNull().unique(),
    role: text({ enum: ['VIEWER', 'DEVELOPER', 'ADMIN'] }).notNull(),
    // Lists rather than foreign keys: removing a key's last cluster must leave it with none, not with all.
    clusters: text().array(),
    namespaces: text().array(),
    registries: text().array(),
    /** The only mutations that it may send. Null for all that its role has. */
    mutations: text().array(),
    /** The person whom limits count it as, if it was made under a grant for some namespaces. */
    tenantId: text(),
    /** Who made it. */
    actorId: text().notNull(),
    actorName: text().notNull(),
    createdAt: createdAt(),
    expiresAt: instant(),
    lastUsedAt: instant(),
    revokedAt: instant(),
  },
  (table) => [index().on(table.projectId)],
);
