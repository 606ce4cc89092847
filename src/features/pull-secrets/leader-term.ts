import type { Writer } from '../../kube/client/writer.ts';
import { KINDS } from '../../kube/kinds.ts';
import type { Log } from '../../lib/log.ts';
import { backoff } from '../../lib/retry.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Secret } from './secret.ts';

/** The time for which this replica is the leader for one cluster's pull secrets. */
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

  writer(namespace: string): Writer<Secret> {
    return this.client.writer(backgroundContext(), KINDS.Secret, namespace);
  }
}

/** The pause before a retry. It grows to about half a minute, since a thousand namespaces may be failing at once. */
export function retryDelay(attempt: number): number {
  return backoff(attempt) * Math.min(Math.max(attempt - 4, 1), 4);
}
