import { eq, sql } from 'drizzle-orm';
import { advisoryLock, notify, type Sql } from '../../db/sql.ts';
import { projects } from '../../db/tables/access.ts';
import { activity } from '../../db/tables/activity.ts';
import { Failure, failedWith } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import type { Log } from '../../lib/log.ts';
import type { ActivitySubject, AuditedMutation } from '../access/audited-mutation.ts';
import { authoritiesOf, type Caller, SYSTEM, seesNamespace } from '../access/caller.ts';
import type { ActivityType } from './types.ts';

type NewEntry = Omit<typeof activity.$inferInsert, 'id' | 'number'>;
/** Called in the transaction that writes an entry. */
export type OnEntry = (tx: Sql, entry: NewEntry & { id: string }) => Promise<void>;
type Actor = Pick<Caller, 'id' | 'name'>;

const MAX_TEXT = 253;
const MAX_ITEMS = { OK: 200, DENIED: 10, FAILED: 10 };

/**
 * Locks a project's activity until the transaction ends. A transaction that locks webhook rows must call this first, as
 * writing an entry does, or the two could deadlock. A lock on the project's row would not do: a transaction that has
 * inserted a row which refers to it can jump the queue, and others then starve.
 */
export function lockActivity(tx: Sql, projectId: string): Promise<void> {
  return advisoryLock(tx, `history ${projectId}`);
}

/** The one place where activity entries are written. */
export class AuditLog {
  constructor(
    private readonly sql: Sql,
    private readonly defaultProjectId: string,
    private readonly onEntry: OnEntry,
    private readonly log: Log,
  ) {}

  /** Runs a mutation and writes its entry, however it ends. */
  async record<T>(sender: Caller, type: ActivityType, work: (audit: AuditedMutation) => Promise<T>): Promise<T> {
    let written = false;
    const draft = (outcome: NewEntry['outcome']) => this.#draft(audit.caller, type, outcome, audit.attempt.subject);
    const audit: AuditedMutation = {
      attempt: { caller: sender, subject: {} },
      sender,
      get caller() {
        return audit.attempt.caller;
      },
      note(more) {
        const { subject } = audit.attempt;
        const mentions = more.mentions
          ? [...new Set([...(subject.mentions ?? []), ...more.mentions])]
          : subject.mentions;
        audit.attempt.subject = { ...subject, ...more, mentions, data: { ...subject.data, ...more.data } };
      },
      commit: async (write) => {
        const before = audit.attempt.subject;
        try {
          const result = await this.sql.transaction(async (tx) => {
            const value = await write(tx);
            await this.#append(tx, draft('OK'));
            return value;
          });
          written = true;
          audit.note({ hasEffect: true });
          return result;
        } catch (error) {
          // What was noted meanwhile names rows that were rolled back.
          audit.attempt.subject = before;
          throw error;
        }
      },
    };

    // Fails if the database is down, so that nothing is changed without an entry.
    await this.sql.execute(sql`select`);
    try {
      const result = await work(audit);
      if (!written) await this.#appendAlone(draft('OK'));
      return result;
    } catch (error) {
      // Only the code is recorded, since a cluster's message may quote a value.
      audit.note({ data: { error: error instanceof Failure ? error.code : 'INTERNAL' } });
      if (!written) await this.#appendAlone(draft(failedWith(error, 'FORBIDDEN') ? 'DENIED' : 'FAILED'));
      throw error;
    }
  }

  /** Writes an entry for background work. It must be the last step of the transaction that does the work. */
  report(
    tx: Sql,
    type: ActivityType,
    outcome: NewEntry['outcome'],
    subject: ActivitySubject,
    actor: Actor = SYSTEM,
  ): Promise<void> {
    return this.#append(tx, this.#draft({ ...SYSTEM, ...actor }, type, outcome, subject));
  }

  #draft(actor: Caller, type: string, outcome: NewEntry['outcome'], subject: ActivitySubject): NewEntry {
    return {
      projectId: authoritiesOf(actor)[0]?.projectId ?? subject.projectId ?? this.defaultProjectId,
      type,
      outcome,
      actorId: actor.id,
      actorName: actor.name,
      clusterId: subject.clusterId,
      namespace: subject.namespace && storableText(subject.namespace),
      mentions: subject.mentions?.map(storableText) ?? (type.startsWith('cluster.') ? [] : null),
      offScope: subject.namespace !== undefined && !seesNamespace(actor, subject.namespace),
      data: Object.fromEntries(
        Object.entries(subject.data ?? {}).map(([key, value]) => [key, storable(value, MAX_ITEMS[outcome])]),
      ),
    };
  }

  /** Writes an entry in its own transaction. If that fails the mutation still stands, so the entry is logged. */
  async #appendAlone(entry: NewEntry): Promise<void> {
    await this.sql
      .transaction((tx) => this.#append(tx, entry))
      .catch((err) => this.log.error({ err, entry }, 'could not store an activity entry'));
  }

  /** The history stays locked until the commit, so entries are numbered in the order in which they appear. */
  async #append(tx: Sql, entry: NewEntry): Promise<void> {
    await notify(tx, 'activity', entry.projectId);
    await lockActivity(tx, entry.projectId);
    const [project] = await tx
      .update(projects)
      .set({ lastActivity: sql`${projects.lastActivity} + 1` })
      .where(eq(projects.id, entry.projectId))
      .returning();
    if (!project) throw new Error('the entry has no project');
    const row = { ...entry, id: newId('Activity'), number: project.lastActivity, occurredAt: new Date() };
    await tx.insert(activity).values(row);
    await this.onEntry(tx, row);
  }
}

/** A refused mutation's input is recorded too, and may be of any size and hold what PostgreSQL does not store. */
function storable(value: unknown, maxItems: number): unknown {
  if (Array.isArray(value)) return value.slice(0, maxItems).map((item) => storable(item, maxItems));
  return typeof value === 'string' ? storableText(value) : value;
}

function storableText(text: string): string {
  return text.slice(0, MAX_TEXT).replace(/[\p{Cc}\p{Cs}]/gu, '\ufffd');
}
