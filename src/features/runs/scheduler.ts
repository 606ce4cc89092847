import { and, asc, eq, isNull } from 'drizzle-orm';
import { advisoryLock, notify, type Sql } from '../../db/sql.ts';
import { runs } from '../../db/tables/runs.ts';
import { enqueue } from '../../db/workers.ts';
import { Failure } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import type { ActivitySubject } from '../access/audited-mutation.ts';
import type { AuditLog } from '../activity/audit-log.ts';
import type { ActivityType } from '../activity/types.ts';
import { storable, storableJson } from './lines.ts';
import type { Run, RunKinds, StoredRun } from './run.ts';

export interface RunOutcome {
  status: 'SUCCEEDED' | 'FAILED' | 'CANCELLED';
  error?: string;
  problems?: Problem[];
}

const OUTCOME_TYPES = { SUCCEEDED: 'run.succeeded', FAILED: 'run.failed', CANCELLED: 'run.cancelled' } as const;

export function subjectOf({
  id,
  kind,
  name,
  projectId,
  clusterId,
  namespace,
  mentions,
  details,
}: Run): ActivitySubject {
  return {
    projectId,
    clusterId: clusterId ?? undefined,
    namespace: namespace ?? undefined,
    mentions,
    data: { run: id, kind, name, ...('dryRun' in details && { dryRun: details.dryRun }) },
  };
}

/**
 * Keeps each target's runs in order: only the oldest unfinished one has a job. Whatever changes a run's status starts
 * with `lock`, which locks the target before the row, so that no two transactions can deadlock.
 */
export class RunScheduler {
  /** For the metrics. */
  readonly endings = { SUCCEEDED: 0, FAILED: 0, CANCELLED: 0 };

  constructor(
    readonly kinds: RunKinds,
    private readonly auditLog: AuditLog,
  ) {}

  async lockTarget(tx: Sql, target: string): Promise<void> {
    await advisoryLock(tx, `target ${target}`);
  }

  /** Locks the run's target and then its row, and returns the run as it is now. */
  async lock(tx: Sql, { id, target }: Pick<Run, 'id' | 'target'>): Promise<StoredRun> {
    await this.lockTarget(tx, target);
    const [run] = await tx.select().from(runs).where(eq(runs.id, id)).for('update');
    if (!run) throw new Failure('NOT_FOUND', 'the run has been pruned');
    return run;
  }

  async change<R extends Run>(tx: Sql, run: R, change: Partial<Run>): Promise<R> {
    await tx.update(runs).set(change).where(eq(runs.id, run.id));
    await notify(tx, 'runs', run.id);
    return { ...run, ...change };
  }

  /** Starts a run that has just been stored, unless it has to wait. */
  async admit(tx: Sql, run: Run): Promise<void> {
    if ((await this.#first(tx, run.target))?.id === run.id) await this.#begin(tx, run);
  }

  /** Pauses the run until it is approved. It holds no worker meanwhile: its next job only ends it at the deadline. */
  async awaitApproval(tx: Sql, run: Run, deadline: Date): Promise<void> {
    await this.change(tx, run, { status: 'AWAITING_APPROVAL', deadline });
    await enqueue(tx, 'run', run.id, deadline);
    await this.#report(tx, run, 'run.paused', 'OK');
  }

  async end(tx: Sql, run: Run, { status, error, problems = [] }: RunOutcome): Promise<Run> {
    const hadTurn = (await this.#first(tx, run.target))?.id === run.id;
    const outcome = { status, error: error ? storable(error) : null, problems: storableJson(problems) };
    const ended = await this.change(tx, run, {
      ...outcome,
      deadline: null,
      credentialId: null,
      finishedAt: new Date(),
    });
    if (hadTurn) {
      await this.kinds[run.kind].ended?.(tx, ended);
      const next = await this.#first(tx, run.target);
      if (next) await this.#begin(tx, next);
    }
    await this.#report(tx, ended, OUTCOME_TYPES[status], status === 'FAILED' ? 'FAILED' : 'OK');
    this.endings[status]++;
    return ended;
  }

  async #begin(tx: Sql, run: Run): Promise<void> {
    await this.kinds[run.kind].began?.(tx, run);
    await enqueue(tx, 'run', run.id);
  }

  async #first(tx: Sql, target: string): Promise<Run | undefined> {
    const unfinished = and(eq(runs.target, target), isNull(runs.finishedAt));
    const [run] = await tx.select().from(runs).where(unfinished).orderBy(asc(runs.number)).limit(1);
    return run;
  }

  /** Writes an activity entry in the name of whoever started the run. */
  #report(tx: Sql, run: Run, type: ActivityType, outcome: 'OK' | 'FAILED'): Promise<void> {
    const subject = subjectOf(run);
    const { code, namespace } = run.problems[0] ?? {};
    const data = {
      ...subject.data,
      ...(outcome === 'FAILED' && { error: code, message: run.error, failedIn: namespace }),
    };
    return this.auditLog.report(tx, type, outcome, { ...subject, data }, { id: run.actorId, name: run.actorName });
  }
}
