import { and, between, desc, eq, isNull, or, sql } from 'drizzle-orm';
import { notify, type Sql } from '../../db/sql.ts';
import { runLines, runs } from '../../db/tables/runs.ts';
import type { Permissions } from '../access/caller.ts';
import { inNamespaces } from '../access/conditions.ts';
import type { RunLine } from './run.ts';

interface LineRange {
  runId: string;
  first: number;
  last: number;
  count: number;
}

const MAX_LINES = 100_000;
export const MAX_LINE_LENGTH = 8000;
const ROWS_PER_INSERT = 2000;

/** The run's row stays locked until the commit, so lines are numbered in the order in which they appear. */
export async function appendLines(tx: Sql, runId: string, lines: RunLine[]): Promise<void> {
  await notify(tx, 'runs', runId);
  if (lines.length === 0) return;
  const [run] = await tx.select({ count: runs.lineCount }).from(runs).where(eq(runs.id, runId)).for('update');
  const count = run?.count ?? MAX_LINES;
  const rows = lines.slice(0, MAX_LINES - count).map(({ time, step, text, namespace }, index) => {
    const number = count + index + 1;
    const shown = number === MAX_LINES ? `[the log is cut here, at ${MAX_LINES} lines]` : storable(text);
    return { runId, number, time, step: storable(step), text: shown, namespace };
  });
  for (let from = 0; from < rows.length; from += ROWS_PER_INSERT) {
    await tx.insert(runLines).values(rows.slice(from, from + ROWS_PER_INSERT));
  }
  await tx
    .update(runs)
    .set({ lineCount: sql`${runs.lineCount} + ${rows.length}` })
    .where(eq(runs.id, runId));
}

/** Of the lines numbered `first` to `last` that the caller may read, the final `count`. */
export async function readLines(
  db: Sql,
  { namespaces }: Permissions,
  { runId, first, last, count }: LineRange,
): Promise<RunLine[]> {
  const isVisible = namespaces
    ? or(isNull(runLines.namespace), inNamespaces(runLines.namespace, namespaces))
    : undefined;
  const lines = await db
    .select({ time: runLines.time, step: runLines.step, text: runLines.text })
    .from(runLines)
    .where(and(eq(runLines.runId, runId), between(runLines.number, first, last), isVisible))
    .orderBy(desc(runLines.number))
    .limit(count);
  return lines.reverse();
}

/** PostgreSQL stores no NUL and no half of a surrogate pair, in text or in JSON. */
export function storable(text: string, maxLength = MAX_LINE_LENGTH): string {
  const cut = text.length > maxLength ? `${text.slice(0, maxLength)} [line cut]` : text;
  return cut.replaceAll('\0', '\ufffd').replace(/\p{Cs}/gu, '\ufffd');
}

export function storableJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value, (_, each) => (typeof each === 'string' ? storable(each, Infinity) : each)));
}
