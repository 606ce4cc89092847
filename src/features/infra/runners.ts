import { and, eq, isNull, or, sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { infras, runners } from '../../db/tables/infra.ts';
import { runs } from '../../db/tables/runs.ts';
import { Failure } from '../../lib/errors.ts';
import type { Sealer } from '../../lib/sealer.ts';
import { NO_PROGRESS, type Progress, readOutput } from '../../tofu/output.ts';
import type { Report, ReportAnswer, Result, RunnerProcess, RunnerTask } from '../../tofu/protocol.ts';
import { readState } from '../../tofu/state.ts';
import { hashToken, newToken } from '../access/tokens.ts';
import { appendLines, storableJson } from '../runs/lines.ts';
import { linesOf } from '../runs/run.ts';

type Row = typeof runners.$inferSelect;

export interface Runner extends Omit<Row, 'brief' | 'progress' | 'result'> {
  token: string;
  progress: Progress;
  result: Result | undefined;
}

interface SealedTask {
  token: string;
  /** The task. Stored runners have it under this key. */
  order: Omit<RunnerTask, 'state'>;
}

/**
 * The gateway's side of a runner: its task, and what it reports. A runner's token opens only its own row, and while the
 * token is good only that runner can write the infra's state. So revoking the token frees the state's lock.
 */
export class Runners {
  constructor(
    private readonly sql: Sql,
    private readonly sealer: Sealer,
  ) {}

  async find(runId: string, phase: Row['phase'], db = this.sql): Promise<Runner | undefined> {
    const [row] = await db
      .select()
      .from(runners)
      .where(eq(runners.id, `${runId}-${phase}`));
    return row && this.#open(row);
  }

  async create(tx: Sql, runId: string, infraId: string, task: SealedTask['order']): Promise<void> {
    const [id, token] = [`${runId}-${task.phase}`, newToken()];
    const brief = this.sealer.sealJson(`runners.brief ${id}`, { token, order: task } satisfies SealedTask);
    await tx
      .insert(runners)
      .values({ id, runId, infraId, phase: task.phase, tokenHash: hashToken(token), brief, progress: NO_PROGRESS });
  }

  async askToStop({ id }: Runner): Promise<void> {
    await this.sql.update(runners).set({ stopRequested: true }).where(eq(runners.id, id));
  }

  /** Shuts a runner out, and takes the state that it left if that is newer. Its result may have come just before. */
  revoke(runner: Runner, leftState: string | undefined): Promise<Runner> {
    return this.sql.transaction(async (tx) => {
      const [row] = await tx.update(runners).set({ tokenHash: null }).where(eq(runners.id, runner.id)).returning();
      if (row) await this.#saveState(tx, row, leftState);
      return row ? this.#open(row) : runner;
    });
  }

  /** A plan holds the state in clear, so it is not kept past its run. */
  async forget(tx: Sql, runId: string): Promise<void> {
    await tx.delete(runners).where(eq(runners.runId, runId));
  }

  async stateOf(db: Sql, infraId: string): Promise<string | undefined> {
    const [infra] = await db.select({ state: infras.state }).from(infras).where(eq(infras.id, infraId));
    return infra?.state ? this.sealer.open(`infras.state ${infraId}`, infra.state) : undefined;
  }

  /** The id of the runner that has this token. */
  async authenticate(token: string | undefined): Promise<{ id: string; runId: string }> {
    const [row] = await this.sql
      .select({ id: runners.id, runId: runners.runId })
      .from(runners)
      .where(eq(runners.tokenHash, hashToken(token ?? '')));
    if (!row) throw revoked();
    return row;
  }

  /** Only the first process to ask gets the task, so nothing is applied twice however often the program is started. */
  async claimTask({ id }: { id: string }, process: RunnerProcess): Promise<RunnerTask> {
    const isFree = or(isNull(runners.process), sql`${runners.process} ->> 'instance' = ${process.instance}`);
    const [row] = await this.sql
      .update(runners)
      .set({ process, heardAt: new Date() })
      .where(and(eq(runners.id, id), isFree, sql`${runners.tokenHash} is not null`))
      .returning();
    if (!row) throw new Failure('CONFLICT', 'another process has taken this order');
    const { order: task } = this.sealer.openJson<SealedTask>(`runners.brief ${id}`, row.brief);
    return { ...task, state: await this.stateOf(this.sql, row.infraId) };
  }

  /** Stores a report whole or not at all. Lines that have come before are skipped. */
  takeReport({ id, runId }: { id: string; runId: string }, report: Report): Promise<ReportAnswer> {
    return this.sql.transaction(async (tx) => {
      // The run's row comes first, as it does for the run's own worker.
      await tx.select({ id: runs.id }).from(runs).where(eq(runs.id, runId)).for('update');
      const [row] = await tx.select().from(runners).where(eq(runners.id, id)).for('update');
      if (!row?.tokenHash) throw revoked();
      if (row.process?.instance !== report.instance) throw new Failure('CONFLICT', 'another process has this order');
      if (row.result) return { stop: false };
      const { progress } = this.#open(row);
      const fresh = report.lines.slice(Math.max(0, row.linesReceived - report.from));
      const lines = fresh.flatMap(({ time, step, text }) => {
        const shown = readOutput(progress, step, text);
        return shown === undefined ? [] : linesOf(step, shown).map((line) => ({ ...line, time: new Date(time) }));
      });
      await this.#saveState(tx, row, report.state);
      const result = report.result && this.sealer.sealJson(`runners.result ${id}`, report.result);
      const change = { progress: storableJson(progress), linesReceived: row.linesReceived + fresh.length, result };
      await tx
        .update(runners)
        .set({ ...change, heardAt: new Date() })
        .where(eq(runners.id, id));
      if (lines.length > 0 || result) await appendLines(tx, runId, lines);
      return { stop: row.stopRequested };
    });
  }

  async #saveState(tx: Sql, { infraId, phase }: Row, text: string | undefined): Promise<void> {
    const offered = phase === 'apply' ? readState(text) : undefined;
    if (text === undefined || !offered) return;
    if (offered.serial < (readState(await this.stateOf(tx, infraId))?.serial ?? 0)) return;
    await tx
      .update(infras)
      .set({ state: this.sealer.seal(`infras.state ${infraId}`, text) })
      .where(eq(infras.id, infraId));
  }

  #open({ brief, progress, result, ...row }: Row): Runner {
    return {
      ...row,
      token: this.sealer.openJson<SealedTask>(`runners.brief ${row.id}`, brief).token,
      // Only this class writes the column.
      progress: progress as Progress,
      result: result === null ? undefined : this.sealer.openJson(`runners.result ${row.id}`, result),
    };
  }
}

function revoked(): Failure {
  return new Failure('UNAUTHENTICATED', "the token is not a runner's, or its run has ended");
}
