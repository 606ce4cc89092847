import { sql } from 'drizzle-orm';
import { bigserial, index, integer, jsonb, pgTable, primaryKey, text, unique } from 'drizzle-orm/pg-core';
import type { Problem } from '../../lib/problem.ts';
import { projectId } from './access.ts';
import { createdAt, instant } from './columns.ts';
import { credentialId } from './credentials.ts';

export const runs = pgTable(
  'runs',
  {
    id: text().primaryKey(),
    /** In the order in which one target's runs were stored. */
    number: bigserial({ mode: 'number' }).notNull(),
    projectId: projectId(),
    kind: text({ enum: ['infra', 'deploy', 'build', 'drain'] }).notNull(),
    /** What the run works on. Runs with the same target go one at a time. */
    target: text().notNull(),
    name: text().notNull(),
    // No foreign key: a run outlives its cluster.
    clusterId: text(),
    namespace: text(),
    /** The kinds in its cluster that it tells of, each as `mention` writes it. Null if they are not known. */
    mentions: text().array(),
    status: text({ enum: ['QUEUED', 'RUNNING', 'AWAITING_APPROVAL', 'SUCCEEDED', 'FAILED', 'CANCELLED'] }).notNull(),
    actorId: text().notNull(),
    actorName: text().notNull(),
    idempotencyKey: text(),
    /** A digest of what was asked for under that key, sealed, since a secret could be guessed from it. */
    request: text(),
    /** The kind's own JSON, sealed: what it was asked to do, and how far it has got. */
    input: text().notNull(),
    state: text(),
    /** The kind's own JSON, which the API shows. */
    details: jsonb().$type<object>().notNull(),
    /** Runs that must be kept for as long as this one is. */
    uses: text().array().notNull().default([]),
    /** The credential that the run was given. It is cleared when the run ends, so that it can then be deleted. */
    credentialId: credentialId(),
    problems: jsonb().$type<Problem[]>().notNull().default([]),
    error: text(),
    /** Goes up each time a worker takes the run, and fences out the worker before. */
    attempt: integer().notNull().default(0),
    lineCount: integer().notNull().default(0),
    timeoutSeconds: integer().notNull(),
    /** For the work under way, or for the approval. */
    deadline: instant(),
    createdAt: createdAt(),
    startedAt: instant(),
    approvedAt: instant(),
    cancelRequestedAt: instant(),
    finishedAt: instant(),
  },
  (table) => [
    unique().on(table.projectId, table.actorId, table.idempotencyKey),
    index().on(table.projectId, table.number),
    index().on(table.target, table.number),
    index('runs_unfinished').on(table.target, table.number).where(sql`${table.finishedAt} is null`),
  ],
);

export const runId = () =>
  text()
    .notNull()
    .references(() => runs.id, { onDelete: 'cascade' });

export const runLines = pgTable(
  'run_lines',
  {
    runId: runId(),
    /** Counts from 1 within the run, in commit order and without gaps. */
    number: integer().notNull(),
    time: instant().notNull(),
    step: text().notNull(),
    text: text().notNull(),
    /** Null for a line about the run's own namespace, and empty for one about a cluster-wide object. */
    namespace: text(),
  },
  (table) => [primaryKey({ columns: [table.runId, table.number] })],
);
