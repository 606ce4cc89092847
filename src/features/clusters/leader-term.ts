import type { Log } from '../../lib/log.ts';
import type { ClusterClient } from './cluster.ts';

/** The time for which this replica is the leader for one kind of work in one cluster. */
export class LeaderTerm {
  readonly #ended = new AbortController();

  constructor(
    readonly client: ClusterClient,
    readonly log: Log,
    private readonly lease: { isValid: boolean },
  ) {}

  get signal(): AbortSignal {
    return this.#ended.signal;
  }

  /** Whether the term still lasts. A lapsed lease ends it for good, since what was known before may be out of date. */
  isLeader(): boolean {
    if (!this.lease.isValid) this.end();
    return !this.signal.aborted;
  }

  end(): void {
    this.#ended.abort();
  }
}
