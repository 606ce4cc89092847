import { pgTable, text } from 'drizzle-orm/pg-core';
import { instant } from './columns.ts';

/** The tickets for terminals that have been given out and not yet used. */
export const terminalTickets = pgTable('terminal_tickets', {
  /** The ticket's hash. */
  id: text().primaryKey(),
  tenantId: text().notNull(),
  /** What it opens and for whom, sealed with the ticket itself. */
  content: text().notNull(),
  expiresAt: instant().notNull(),
});
