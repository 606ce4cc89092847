import { randomBytes } from 'node:crypto';
import { and, eq, gt, inArray, lte, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { terminalTickets } from '../../db/tables/terminals.ts';
import { digest } from '../../lib/digest.ts';
import { Failure } from '../../lib/errors.ts';
import { Sealer } from '../../lib/sealer.ts';

/** What a ticket opens, and for whom. */
export interface TicketContent {
  /** The caller's own, so that the replica which takes the ticket can follow that session. */
  token: string;
  actor: { id: string; name: string };
  cluster: { id: string; projectId: string; name: string };
  namespace: string;
  pod: string;
  container: string;
  /** Absent for a shell. */
  command?: string[];
}

const MAX_UNUSED = 100;
const { id, tenantId, expiresAt } = terminalTickets;
const contextOf = (hash: string) => `terminal_tickets.content ${hash}`;

/**
 * Stores a new ticket. Its content holds a token, so it is sealed with the ticket, of which only a hash is kept: not
 * even the gateway's secret key opens it. Times are the database's, which all replicas share.
 */
export async function issueTicket(tx: Sql, tenant: string, content: TicketContent, lifeMs: number): Promise<string> {
  // Rows that another mutation is deleting are left to it, so that the two cannot deadlock.
  const expired = tx.select({ id }).from(terminalTickets).where(lte(expiresAt, sql`now()`));
  await tx.delete(terminalTickets).where(inArray(id, expired.for('update', { skipLocked: true })));
  if ((await tx.$count(terminalTickets, eq(tenantId, tenant))) >= MAX_UNUSED) {
    const remedy = `use one, or wait ${lifeMs / 1000} s`;
    throw new Failure('LIMIT_EXCEEDED', `a caller may hold ${MAX_UNUSED} unused tickets for terminals: ${remedy}`);
  }
  const ticket = randomBytes(32).toString('base64url');
  await tx.insert(terminalTickets).values({
    id: digest(ticket),
    tenantId: tenant,
    content: new Sealer(ticket).sealJson(contextOf(digest(ticket)), content),
    expiresAt: sql`now() + make_interval(secs => ${lifeMs / 1000})`,
  });
  return ticket;
}

/** Uses a ticket up. Of several who present it at once, one gets its content. */
export async function redeemTicket(db: Sql, ticket: string): Promise<TicketContent> {
  const [row] = await db
    .delete(terminalTickets)
    .where(and(eq(id, digest(ticket)), gt(expiresAt, sql`now()`)))
    .returning();
  if (row) return new Sealer(ticket).openJson(contextOf(row.id), row.content);
  throw new Failure('UNAUTHENTICATED', 'the ticket is unknown, used or expired: get another from terminalOpen');
}
