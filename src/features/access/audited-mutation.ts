import type { Sql } from '../../db/sql.ts';
import { type Caller, SYSTEM } from './caller.ts';

/** What an activity entry is about. `data` is stored and shown, so it never holds a secret. */
export interface ActivitySubject {
  projectId?: string;
  clusterId?: string;
  namespace?: string;
  /** See `mention`. They add up. */
  mentions?: string[] | null;
  data?: Record<string, unknown>;
  /** Whether anything has been changed, in a cluster or in the database. It is not stored. */
  hasEffect?: boolean;
}

/** Who a mutation runs as, and what has been noted of it since. */
export interface Attempt {
  caller: Caller;
  subject: ActivitySubject;
}

/** A mutation that is being audited. A feature changes nothing without one, and each one ends as an activity entry. */
export interface AuditedMutation {
  readonly caller: Caller;
  /** The one that the entry will tell of. A person's mutation has one for each grant that is tried. */
  attempt: Attempt;
  /** Who sent it. For a person this has all of their grants, where `caller` is one of them. */
  readonly sender: Caller;
  /** Adds to what the entry will say. */
  note(subject: ActivitySubject): void;
  /** Runs the mutation's writes to the database, and its entry, as one transaction. */
  commit<T>(write: (tx: Sql) => Promise<T>): Promise<T>;
}

/** The caller of a cluster write, and where its audit details go. */
export type WriteContext = Pick<AuditedMutation, 'caller' | 'note'>;

/** The write context of background work, which has no activity entry of its own. */
export function backgroundContext(caller: Caller = SYSTEM): WriteContext {
  return { caller, note: () => undefined };
}
