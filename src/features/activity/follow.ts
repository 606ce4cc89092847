import { and, asc, eq, gt, lte, min, type SQL } from 'drizzle-orm';
import type { NotifyListener } from '../../db/notify-listener.ts';
import { retryDatabaseOutages } from '../../db/outage.ts';
import type { Sql } from '../../db/sql.ts';
import { projects } from '../../db/tables/access.ts';
import { activity } from '../../db/tables/activity.ts';
import { abortable } from '../../lib/abortable.ts';
import { invalid } from '../../lib/errors.ts';

type Entry = typeof activity.$inferSelect;

const PAGE = 200;

/**
 * A project's entries that `pick` leaves of each range, after the one numbered `after` or else from now on. Numbers are given in
 * commit order, so all up to the project's count are there to be read, and none can turn up behind a reader.
 */
export async function followEntries(
  { sql, notifyListener }: { sql: Sql; notifyListener: NotifyListener },
  projectId: string,
  pick: (range: SQL | undefined) => Promise<SQL | undefined>,
  after: number | undefined,
): Promise<AsyncIterableIterator<Entry>> {
  const inProject = eq(activity.projectId, projectId);

  async function latest(): Promise<number> {
    const [project] = await sql
      .select({ count: projects.lastActivity })
      .from(projects)
      .where(eq(projects.id, projectId));
    return project?.count ?? 0;
  }

  /** The entries after `from`, and the number up to which they are complete. */
  async function read(from: number): Promise<{ entries: Entry[]; upTo: number; isAll: boolean }> {
    const last = await latest();
    if (from > last) throw invalid('after', 'the history does not reach this cursor, as after a restore');
    if (from === last) return { entries: [], upTo: last, isAll: true };
    const range = await pick(and(inProject, gt(activity.number, from), lte(activity.number, last)));
    const entries = await sql.select().from(activity).where(range).orderBy(asc(activity.number)).limit(PAGE);
    // Asked last, so that entries which were pruned during the read are noticed too.
    const [oldest] = await sql
      .select({ number: min(activity.number) })
      .from(activity)
      .where(inProject);
    if ((oldest?.number ?? last + 1) > from + 1) throw invalid('after', 'entries after this cursor have been pruned');
    const isAll = entries.length < PAGE;
    return { entries, upTo: isAll ? last : (entries.at(-1)?.number ?? last), isAll };
  }

  let position = after ?? (await latest());
  return abortable(async function* (signal) {
    for await (const _ of notifyListener.wakeups(projectId, signal)) {
      for (let isAll = false; !isAll; ) {
        const page = await retryDatabaseOutages(signal, () => read(position));
        yield* page.entries;
        [position, isAll] = [page.upTo, page.isAll];
      }
    }
  });
}
