import { pgTable, text } from 'drizzle-orm/pg-core';
import { createdAt } from './columns.ts';

/** A lease for each running gateway. */
export const replicas = pgTable('replicas', {
  id: text().primaryKey(),
  /** The names under which its workers lock jobs. */
  pools: text().array().notNull(),
  renewedAt: createdAt(),
});

/** Which replica leads each named piece of work. A row goes with that replica's lease. */
export const leaders = pgTable('duties', {
  name: text().primaryKey(),
  replicaId: text()
    .notNull()
    .references(() => replicas.id, { onDelete: 'cascade' }),
});
