import { boolean, integer, jsonb, pgTable, text, unique } from 'drizzle-orm/pg-core';
import { projectId } from './access.ts';
import { createdAt, instant } from './columns.ts';
import { credentialId } from './credentials.ts';

export const clusters = pgTable(
  'clusters',
  {
    id: text().primaryKey(),
    projectId: projectId(),
    name: text().notNull(),
    /** The uploaded text, sealed. Null when `context` names one of the gateway's own. */
    kubeconfig: text(),
    context: text().notNull(),
    /** Whether the admin token gave the address, which may then be private. */
    trusted: boolean().notNull(),
    /** The credential that mints tokens in place of the kubeconfig's user. `cloud` names the cluster to it. */
    credentialId: credentialId(),
    cloud: jsonb().$type<object>(),
    /** With KUBERNETES, the cluster's own RBAC must allow what a person does too. */
    authorization: text({ enum: ['GATEWAY', 'KUBERNETES'] })
      .notNull()
      .default('GATEWAY'),
    /** Goes up whenever the way to reach the cluster changes, so that every replica reconnects. */
    revision: integer().notNull().default(1),
    createdAt: createdAt(),
  },
  (table) => [unique().on(table.projectId, table.name)],
);

/** The gateway's own contexts that have joined at a start, so that one which was removed does not come back. */
export const adoptedContexts = pgTable('adopted_contexts', { context: text().primaryKey() });

/** The namespaces that were made with a time to live. Nothing in a cluster can add one, or put its time off. */
export const namespaceExpiries = pgTable('namespace_expiries', {
  id: text().primaryKey(),
  clusterId: text()
    .notNull()
    .references(() => clusters.id, { onDelete: 'cascade' }),
  name: text().notNull(),
  uid: text().notNull(),
  expiresAt: instant().notNull(),
});
