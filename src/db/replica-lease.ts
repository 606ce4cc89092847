import { randomUUID } from 'node:crypto';
import { and, eq, ne, sql } from 'drizzle-orm';
import { Failure } from '../lib/errors.ts';
import type { Log } from '../lib/log.ts';
import { sleep } from '../lib/wait.ts';
import type { Sql } from './sql.ts';
import { leaders, replicas } from './tables/replicas.ts';
import type { Workers } from './workers.ts';

const RENEWALS_PER_LEASE = 10;

function lapsedBefore(leaseMs: number) {
  return sql`now() - make_interval(secs => ${leaseMs / 1000})`;
}

export function countLiveReplicas(db: Sql, leaseMs: number): Promise<number> {
  return db.$count(replicas, sql`${replicas.renewedAt} >= ${lapsedBefore(leaseMs)}`);
}

/**
 * This replica's row in `replicas`, which shows that it is alive: graphile-worker has no such thing. Each replica
 * renews its own, and frees the jobs and leaderships of any whose lease has lapsed. After an outage of the database
 * every lease has lapsed, so no work is taken over until all replicas have had time to renew.
 */
export class ReplicaLease {
  readonly #id = randomUUID();
  readonly #released = new AbortController();
  #renewedAt = performance.now();
  #takeOverFrom = 0;

  constructor(
    private readonly sql: Sql,
    private readonly leaseMs: number,
    private readonly log: Log,
  ) {}

  /** False while another replica may have taken over, as after a pause. A leader must do nothing meanwhile. */
  get isValid(): boolean {
    return performance.now() - this.#renewedAt < this.leaseMs;
  }

  /** With `alone`, no other gateway can have this database, so those that had it before are known to be gone. */
  async acquire(alone: boolean): Promise<void> {
    if (alone) await this.sql.delete(replicas);
    await this.sql.insert(replicas).values({ id: this.#id, pools: [] });
    this.#renewedAt = performance.now();
  }

  /** Renews until `release`. It resolves only if another replica has taken the lease. */
  async keepRenewing(workers: Workers): Promise<Failure> {
    const { signal } = this.#released;
    while (!signal.aborted) {
      try {
        if (!(await this.#renew(workers.ids)) && !signal.aborted) {
          return new Failure(
            'UNAVAILABLE',
            `this replica was silent for ${this.leaseMs / 1000} s, and another took its work`,
          );
        }
        if (performance.now() >= this.#takeOverFrom) {
          await this.#freeLapsed();
          await workers.freeStrays(this.sql);
        }
        workers.nudge();
      } catch (err) {
        if (this.isValid) this.log.warn({ err }, 'could not renew the lease');
        this.#takeOverFrom = performance.now() + this.leaseMs;
      }
      await sleep(this.leaseMs / RENEWALS_PER_LEASE, signal);
    }
    return new Promise(() => undefined);
  }

  /**
   * Leader election, for one kind of work: takes those of `ids` that have no leader, gives up all others, and returns
   * what it leads. A row's name is the id and then the work.
   */
  async claim(work: string, ids: string[]): Promise<Set<string>> {
    const names = ids.map((id) => `${id} ${work}`.trim());
    const mine = and(eq(leaders.replicaId, this.#id), sql`split_part(${leaders.name}, ' ', 2) = ${work}`);
    await this.sql.delete(leaders).where(and(mine, sql`${leaders.name} <> all(${sql.param(names)})`));
    // In one order, so that two replicas cannot each wait for the other's row.
    const rows = names.toSorted().map((name) => ({ name, replicaId: this.#id }));
    if (rows.length > 0) await this.sql.insert(leaders).values(rows).onConflictDoNothing();
    return new Set((await this.sql.select().from(leaders).where(mine)).map(({ name }) => name.replace(/ .*/, '')));
  }

  async release(): Promise<void> {
    this.#released.abort();
    if (!this.isValid) return;
    await this.sql
      .delete(replicas)
      .where(eq(replicas.id, this.#id))
      .catch((err) => this.log.warn({ err }, 'could not release the lease, so it will lapse'));
  }

  async #renew(pools: string[]): Promise<boolean> {
    const askedAt = performance.now();
    const rows = await this.sql
      .update(replicas)
      .set({ pools, renewedAt: sql`now()` })
      .where(eq(replicas.id, this.#id))
      .returning({ id: replicas.id });
    if (rows.length === 0) return false;
    if (performance.now() - this.#renewedAt > this.leaseMs / 2) {
      this.#takeOverFrom = performance.now() + this.leaseMs;
    }
    this.#renewedAt = askedAt;
    return true;
  }

  async #freeLapsed(): Promise<void> {
    await this.sql
      .delete(replicas)
      .where(
        and(
          ne(replicas.id, this.#id),
          sql`greatest(${replicas.renewedAt}, pg_postmaster_start_time()) < ${lapsedBefore(this.leaseMs)}`,
        ),
      );
    // A replica that is starting has no pools in its row yet, and may hold jobs that are not to be freed.
    await this.sql.execute(sql`select graphile_worker.force_unlock_workers(array_agg(distinct locked_by))
      from graphile_worker.jobs
      where locked_by is not null and not exists (select from ${replicas} where locked_by = any(pools) or pools = '{}')
      having count(*) > 0`);
  }
}
