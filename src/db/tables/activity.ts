import { bigint, boolean, jsonb, pgTable, text, unique } from 'drizzle-orm/pg-core';
import { projectId } from './access.ts';
import { createdAt } from './columns.ts';

export const activity = pgTable(
  'activity',
  {
    id: text().primaryKey(),
    projectId: projectId(),
    /** Counts from 1 within the project, in commit order and without gaps. */
    number: bigint({ mode: 'number' }).notNull(),
    type: text().notNull(),
    outcome: text({ enum: ['OK', 'DENIED', 'FAILED'] }).notNull(),
    actorId: text().notNull(),
    actorName: text().notNull(),
    // No foreign key: history outlives the cluster.
    clusterId: text(),
    namespace: text(),
    /** The kinds in its cluster that it tells of, each as `mention` writes it. Null if they are not known. */
    mentions: text().array(),
    /** Set if the namespace was outside the actor's scope. Keys for that namespace must not learn of this actor. */
    offScope: boolean().notNull(),
    data: jsonb().$type<Record<string, unknown>>().notNull(),
    occurredAt: createdAt(),
  },
  (table) => [unique().on(table.projectId, table.number)],
);
