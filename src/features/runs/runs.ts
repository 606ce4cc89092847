import { setMaxListeners } from 'node:events';
import { and, eq, getTableColumns, inArray, isNull, type SQL, sql } from 'drizzle-orm';
import { listingByNumber } from '../../db/listing.ts';
import type { NotifyListener } from '../../db/notify-listener.ts';
import { retryDatabaseOutages } from '../../db/outage.ts';
import type { Sql } from '../../db/sql.ts';
import { runs } from '../../db/tables/runs.ts';
import { abortable, withChildSignal } from '../../lib/abortable.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import type { Listing } from '../../lib/listing.ts';
import { isPrintable } from '../../lib/names.ts';
import { sleep } from '../../lib/wait.ts';
import { type Caller, isScoped, type Permissions } from '../access/caller.ts';
import { byAnyAuthority, inNamespaces, inOwnProject } from '../access/conditions.ts';
import type { ReadableRows } from '../clusters/readable-rows.ts';
import { readLines } from './lines.ts';
import type { Run, RunLine, RunStatus, StoredRun } from './run.ts';
import { readerOf } from './visibility.ts';

export interface RunFilter {
  name?: string;
  namespace?: string;
  status?: RunStatus[];
  target?: string;
  clusterId?: string;
  dryRun?: boolean;
}

export interface RunProgress {
  reset: boolean;
  run: Run;
  lines: RunLine[];
  cursor: string;
}

export const MAX_WAIT_SECONDS = 3600;
export const DEFAULT_LAST_LINES = 1000;
export const MAX_LAST_LINES = 10_000;
const LINES_PER_BATCH = 500;
/** How often a stream checks that a cluster's RBAC still lets its person see the run. */
const REVIEW_MS = 500;

const { input: _input, state: _state, request: _request, ...small } = getTableColumns(runs);
/** A run's columns without those that grow with a deploy's size, so that large runs slow no list. */
const SHOWN = { ...small, details: sql<object>`${runs.details} - 'changes' - 'inventory'` };

/** Reads runs. All of it comes from the rows, so any replica answers for any run. */
export class Runs {
  readonly #stopping = new AbortController();

  constructor(
    private readonly sql: Sql,
    private readonly notifyListener: NotifyListener,
    private readonly readable: ReadableRows,
  ) {
    setMaxListeners(0, this.#stopping.signal);
  }

  async find(caller: Caller, id: string): Promise<Run | undefined> {
    if (!isPrintable(id)) return undefined;
    const [run] = await this.sql
      .select(SHOWN)
      .from(runs)
      .where(await this.visibleAmong(caller, eq(runs.id, id)));
    return run;
  }

  async require(caller: Caller, id: string): Promise<Run> {
    const run = await this.find(caller, id);
    if (!run) throw new Failure('NOT_FOUND', 'there is no run with that id');
    return run;
  }

  /** Newest first. */
  async list(caller: Caller, projectId: string, filter: RunFilter): Promise<Listing<Run>> {
    const { name, namespace, status, target, clusterId, dryRun } = filter;
    if (!isPrintable(`${name}${namespace}${clusterId}`)) throw invalid('filter', 'it holds a control character');
    const where = and(
      eq(runs.projectId, projectId),
      name === undefined ? undefined : eq(runs.name, name),
      namespace === undefined ? undefined : eq(runs.namespace, namespace),
      target === undefined ? undefined : eq(runs.target, target),
      clusterId === undefined ? undefined : eq(runs.clusterId, clusterId),
      dryRun === undefined ? undefined : sql`(${runs.details} @> '{"dryRun": true}') = ${dryRun}`,
      status && inArray(runs.status, status),
    );
    return listingByNumber(
      this.sql,
      runs,
      await this.visibleAmong(caller, where, { skipsUnavailable: clusterId === undefined && target === undefined }),
      SHOWN,
    );
  }

  /** `where`, less the runs that the caller may not see. */
  visibleAmong(
    caller: Caller,
    where: SQL | undefined,
    options?: { skipsUnavailable: boolean },
  ): Promise<SQL | undefined> {
    return this.readable.narrow(caller, runs, and(where, visibleTo(caller)), options);
  }

  /** The run with its sealed columns. It checks no permission, so the caller must already have been given the run. */
  async stored({ id }: Run): Promise<StoredRun> {
    const [run] = await this.sql.select().from(runs).where(eq(runs.id, id));
    if (!run) throw new Failure('NOT_FOUND', 'the run has been pruned');
    return run;
  }

  /** A deploy's changes, which `find` and `list` leave out of the details. */
  async changesOf<Change>({ id }: Run<{ changes: Change[] }>): Promise<Change[]> {
    const changes = sql<Change[]>`${runs.details} -> 'changes'`;
    const [run] = await this.sql.select({ changes }).from(runs).where(eq(runs.id, id));
    return run?.changes ?? [];
  }

  /** For the metrics. */
  unfinished(): Promise<{ kind: string; status: string; count: number }[]> {
    return this.sql
      .select({ kind: runs.kind, status: runs.status, count: sql<number>`count(*)::int` })
      .from(runs)
      .where(isNull(runs.finishedAt))
      .groupBy(runs.kind, runs.status);
  }

  /** Answers once the run has ended or awaits approval, the time is up, the gateway stops, or `signal` aborts. */
  async waitFor(caller: Caller, id: string, seconds: number, signal: AbortSignal): Promise<Run | undefined> {
    if (seconds < 0) throw invalid('waitSeconds', 'it cannot be negative');
    if (seconds > MAX_WAIT_SECONDS) throw new Failure('LIMIT_EXCEEDED', `waitSeconds is at most ${MAX_WAIT_SECONDS}`);
    await withChildSignal(this.#stopping.signal, async (waiting) => {
      void sleep(seconds * 1000, signal).then(() => waiting.abort());
      for await (const _ of this.notifyListener.wakeups(id, waiting.signal)) {
        const run = await retryDatabaseOutages(waiting.signal, () => this.find(caller, id));
        if (!run || run.finishedAt || run.status === 'AWAITING_APPROVAL') return;
      }
    });
    return this.find(caller, id);
  }

  /** Makes every `waitFor` answer now, so that none holds up the gateway's stop. */
  stopWaiting(): void {
    this.#stopping.abort();
  }

  lastLines(caller: Caller, run: Run, count = DEFAULT_LAST_LINES): Promise<RunLine[]> {
    if (count < 0) throw invalid('last', 'it cannot be negative');
    if (count > MAX_LAST_LINES) {
      throw new Failure('LIMIT_EXCEEDED', `\`last\` is at most ${MAX_LAST_LINES}: runProgress gives all of a log`);
    }
    return readLines(this.sql, readerOf(caller, run), { runId: run.id, first: 1, last: run.lineCount, count });
  }

  /** Streams a run's progress. A batch is read only when it is asked for, so a slow reader costs nothing. */
  async follow(caller: Caller, id: string, after?: string): Promise<AsyncIterableIterator<RunProgress>> {
    const { lineCount } = await this.require(caller, id);
    const [, ofRun, count] = /^(\w+):(\d{1,9})$/.exec(after ?? '') ?? [];
    const from = ofRun === id && Number(count) <= lineCount ? Number(count) : undefined;
    return abortable((signal) => this.#progress(caller, id, from, signal));
  }

  async *#progress(caller: Caller, id: string, from: number | undefined, signal: AbortSignal) {
    let [sent, reset, shown] = [from ?? 0, from === undefined, ''];
    for await (const _ of this.notifyListener.wakeups(id, signal, caller.subject ? REVIEW_MS : undefined)) {
      const find = () => retryDatabaseOutages(signal, () => this.require(caller, id));
      const run = await find();
      const showing = JSON.stringify([run.status, run.details]);
      while (sent < run.lineCount || shown !== showing) {
        const last = Math.min(sent + LINES_PER_BATCH, run.lineCount);
        const range = { runId: id, first: sent + 1, last, count: LINES_PER_BATCH };
        const lines = await retryDatabaseOutages(signal, () => readLines(this.sql, readerOf(caller, run), range));
        yield { reset, run, lines, cursor: `${id}:${last}` };
        [sent, reset, shown] = [last, false, showing];
        if (caller.subject && sent < run.lineCount) await find();
      }
      if (run.finishedAt) return;
    }
  }
}

function visibleTo(caller: Permissions): SQL | undefined {
  return byAnyAuthority(caller, (authority) =>
    and(
      inOwnProject(runs.projectId, authority),
      isScoped(authority) ? sql`${runs.namespace} is not null` : undefined,
      authority.clusters ? inArray(runs.clusterId, [...authority.clusters]) : undefined,
      authority.namespaces ? inNamespaces(runs.namespace, authority.namespaces) : undefined,
    ),
  );
}
