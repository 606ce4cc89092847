import { sql } from 'drizzle-orm';
import { boolean, integer, jsonb, pgTable, text, uniqueIndex } from 'drizzle-orm/pg-core';
import { projectId } from './access.ts';
import { clusters } from './clusters.ts';
import { createdAt, instant } from './columns.ts';
import { credentialId } from './credentials.ts';
import { registries } from './registries.ts';
import { runId } from './runs.ts';

const clusterId = () => text().references(() => clusters.id, { onDelete: 'set null' });

export const infras = pgTable(
  'infras',
  {
    id: text().primaryKey(),
    projectId: projectId(),
    name: text().notNull(),
    kind: text().notNull(),
    status: text({ enum: ['CREATING', 'READY', 'UPDATING', 'DESTROYING', 'DESTROYED', 'FAILED'] }).notNull(),
    /** The spec, credential and `runOn` of the last apply that began, or of the provisioning before there was one. */
    spec: jsonb().$type<Record<string, string | number>>().notNull(),
    credentialId: credentialId(),
    runOn: clusterId(),
    /** OpenTofu's state, sealed. */
    state: text(),
    /** Whether the last apply that began has succeeded. */
    whole: boolean().notNull().default(false),
    /** The outputs that are not sensitive. Null until an apply has succeeded. */
    outputs: jsonb().$type<Record<string, unknown>>(),
    /** What runs may have left in the cloud that the state lacks. It stays until somebody says that it is dealt with. */
    untracked: text().array().notNull().default([]),
    clusterId: clusterId(),
    registryId: text().references(() => registries.id, { onDelete: 'set null' }),
    createdAt: createdAt(),
  },
  (table) => [uniqueIndex().on(table.projectId, table.name).where(sql`${table.status} <> 'DESTROYED'`)],
);

/** One start of the runner program, to plan or to apply. The row goes when its run ends. */
export const runners = pgTable('runners', {
  id: text().primaryKey(),
  runId: runId(),
  infraId: text()
    .notNull()
    .references(() => infras.id),
  phase: text({ enum: ['plan', 'apply'] }).notNull(),
  /** Null once the token is revoked. */
  tokenHash: text().unique(),
  /** The token and the task, sealed. */
  brief: text().notNull(),
  /** The process that has claimed the task. No other is served. */
  process: jsonb().$type<{ instance: string; host: string; pid: number; folder: string }>(),
  heardAt: instant(),
  stopRequested: boolean().notNull().default(false),
  linesReceived: integer().notNull().default(0),
  /** What its output has said so far. */
  progress: jsonb().$type<object>().notNull(),
  /** How it ended, with the plan, sealed. */
  result: text(),
});
