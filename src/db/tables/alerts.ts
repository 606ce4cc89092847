import { sql } from 'drizzle-orm';
import { bigserial, index, integer, jsonb, pgTable, text, unique, uniqueIndex } from 'drizzle-orm/pg-core';
import type { Problem } from '../../lib/problem.ts';
import { projectId } from './access.ts';
import { clusters } from './clusters.ts';
import { createdAt, instant } from './columns.ts';

/** A search's filter, within the rule's project. */
export interface RuleFilter {
  kinds: string[];
  /** Ids. */
  clusters?: string[];
  namespaces?: string[];
  labelSelector?: string;
  text?: string;
  health: ('DEGRADED' | 'UNKNOWN' | 'PROGRESSING' | 'SUSPENDED' | 'HEALTHY')[];
}

const clusterId = () =>
  text()
    .notNull()
    .references(() => clusters.id, { onDelete: 'cascade' });

export const alertRules = pgTable(
  'alert_rules',
  {
    id: text().primaryKey(),
    projectId: projectId(),
    name: text().notNull(),
    filter: jsonb().$type<RuleFilter>().notNull(),
    forSeconds: integer().notNull(),
    createdAt: createdAt(),
  },
  (table) => [unique().on(table.projectId, table.name)],
);

export const alerts = pgTable(
  'alerts',
  {
    id: text().primaryKey(),
    number: bigserial({ mode: 'number' }).notNull(),
    projectId: projectId(),
    // No foreign key: an alert outlives its rule.
    ruleId: text().notNull(),
    ruleName: text().notNull(),
    clusterId: clusterId(),
    /** The object's kind, namespace and name as one text. One that is made again under its name has the same key. */
    key: text().notNull(),
    kind: text().notNull(),
    namespace: text(),
    name: text().notNull(),
    /** The object's id in the API, as it fired. */
    resourceId: text().notNull(),
    /** The kinds that it tells of, each as `mention` writes it. */
    mentions: text().array().notNull(),
    message: text(),
    problems: jsonb().$type<Problem[]>().notNull(),
    firedAt: createdAt(),
    resolvedAt: instant(),
  },
  (table) => [
    index().on(table.projectId, table.number),
    // This is what makes an alert fire once, whichever replicas try.
    uniqueIndex('alerts_firing').on(table.clusterId, table.ruleId, table.key).where(sql`${table.resolvedAt} is null`),
  ],
);

/** A row for each cluster that has been reported as unreachable, until it is reported as recovered. */
export const clusterOutages = pgTable('cluster_outages', {
  clusterId: clusterId().primaryKey(),
  since: instant().notNull(),
});
