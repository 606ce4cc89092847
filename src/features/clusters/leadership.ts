import type { ReplicaLease } from '../../db/replica-lease.ts';
import type { Log } from '../../lib/log.ts';
import { Wakeup } from '../../lib/wait.ts';
import { SYSTEM } from '../access/caller.ts';
import type { Clusters } from './clusters.ts';
import { LeaderTerm } from './leader-term.ts';

export interface LeadershipDependencies {
  lease: ReplicaLease;
  clusters: Clusters;
  log: Log;
}

/** Work that one replica at a time does for each cluster. */
export interface LedWork {
  /** One word, by which the replicas tell it from other work. */
  name: string;
  /** The ids of the clusters that need it. */
  clusterIds(): string[] | Promise<string[]>;
  /** Starts it, until the term's signal aborts. `tick` is then called every second. */
  begin(term: LeaderTerm): { tick?(): void };
}

const ROUND_MS = 1000;

/** Begins a term for each cluster that needs some work, and for which no other replica does it. */
export class Leadership {
  readonly #led = new Map<string, { term: LeaderTerm; running: ReturnType<LedWork['begin']> }>();
  readonly #stopped = new AbortController();
  readonly #wakeup = new Wakeup();
  #isDue = false;

  constructor(
    private readonly deps: LeadershipDependencies,
    private readonly work: LedWork,
  ) {
    void this.#run();
  }

  /** Has the next round come now, since other clusters may need the work. */
  wake(): void {
    this.#isDue = true;
    this.#wakeup.wake();
  }

  /** Ends every term. Requests under way are left to finish, since the next leader checks everything again. */
  stop(): void {
    this.#stopped.abort();
    for (const { term } of this.#led.values()) term.end();
  }

  async #run(): Promise<void> {
    const { lease, log } = this.deps;
    const { signal } = this.#stopped;
    while (!signal.aborted) {
      this.#isDue = false;
      for (const [id, { term, running }] of this.#led) {
        if (term.isLeader()) running.tick?.();
        else this.#led.delete(id);
      }
      if (lease.isValid)
        await this.#claim().catch((err) => signal.aborted || log.warn({ err }, 'could not claim work'));
      await this.#wakeup.until(() => this.#isDue, signal, ROUND_MS);
    }
  }

  async #claim(): Promise<void> {
    const { lease, clusters, log } = this.deps;
    const wanted = await this.work.clusterIds();
    if (wanted.length === 0 && this.#led.size === 0) return;
    const held = await lease.claim(this.work.name, wanted);
    for (const [id, { term }] of this.#led) {
      if (held.has(id)) continue;
      term.end();
      this.#led.delete(id);
    }
    for (const id of held) {
      const cluster = this.#led.has(id) ? undefined : await clusters.find(SYSTEM, id);
      if (!cluster || this.#stopped.signal.aborted) continue;
      const term = new LeaderTerm(cluster.for(SYSTEM), log.child({ cluster: id }), lease);
      this.#led.set(id, { term, running: this.work.begin(term) });
    }
  }
}
