import { boolean, index, integer, jsonb, pgTable, primaryKey, text, unique } from 'drizzle-orm/pg-core';
import { clusters } from './clusters.ts';
import { createdAt, instant } from './columns.ts';
import { registries } from './registries.ts';

export interface PolicySpec {
  secretName: string;
  sourceSecrets: { namespace: string; name: string }[];
  namespaces: string[];
  namespaceSelectors: string[];
  namespaceAnnotations: Record<string, string>;
  podSelectors: string[];
  podNamespaces: string | null;
  labels: Record<string, string>;
  annotations: Record<string, string>;
}

export interface SourceStatus {
  name: string;
  error: string | null;
}

const clusterId = () =>
  text()
    .notNull()
    .references(() => clusters.id, { onDelete: 'cascade' });

/** The Secrets that have been ensured, and are renewed from then on. */
export const ensuredSecrets = pgTable(
  'ensured_secrets',
  {
    /** New each time the Secret is ensured, so that one which has just been made again is not forgotten. */
    id: text().primaryKey(),
    clusterId: clusterId(),
    namespace: text().notNull(),
    // No foreign key: the row outlives its registry until the Secret has been removed.
    registryId: text().notNull(),
  },
  (table) => [unique().on(table.clusterId, table.namespace, table.registryId)],
);

export const policies = pgTable(
  'policies',
  {
    id: text().primaryKey(),
    clusterId: clusterId(),
    name: text().notNull(),
    spec: jsonb().$type<PolicySpec>().notNull(),
    /** Goes up with each change to the policy, and fences out a status that is about the one before. */
    revision: integer().notNull().default(1),
    /** The row stays until the policy's Secrets have been removed. */
    deleted: boolean().notNull().default(false),
    /** Each source's last good logins, sealed. Stored before they are spread, so while it is null there is no Secret. */
    logins: text(),
    state: text({ enum: ['PENDING', 'READY', 'FAILED'] }).notNull(),
    reason: text(),
    sources: jsonb().$type<SourceStatus[]>().notNull(),
    validUntil: instant(),
    lastSuccessAt: instant(),
    createdAt: createdAt(),
  },
  (table) => [unique().on(table.clusterId, table.name)],
);

const policyId = () =>
  text()
    .notNull()
    .references(() => policies.id, { onDelete: 'cascade' });

export const policyRegistries = pgTable(
  'policy_registries',
  {
    policyId: policyId(),
    /** The foreign key is what keeps a registry that is in use from being removed. */
    registryId: text()
      .notNull()
      .references(() => registries.id),
    position: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.policyId, table.registryId] }), index().on(table.registryId)],
);

/** One row for each namespace where a policy's Secret is up to date, so that one change is one small write. */
export const policyNamespaces = pgTable(
  'policy_namespaces',
  { policyId: policyId(), namespace: text().notNull() },
  (table) => [primaryKey({ columns: [table.policyId, table.namespace] })],
);
