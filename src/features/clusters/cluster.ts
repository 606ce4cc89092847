import { AccessReviews } from '../../data/access-reviews.ts';
import { POLL_MS, type ReadMode } from '../../data/dependencies.ts';
import { Poller } from '../../data/poller.ts';
import type { ReadPlanner } from '../../data/read-planner.ts';
import type { ClusterStatus } from '../../kube/status.ts';
import { Failure } from '../../lib/errors.ts';
import { type Caller, holderOf, inCluster, SYSTEM, seesCluster } from '../access/caller.ts';
import { Rbac } from './rbac.ts';
import { ScopedClient } from './scoped-client.ts';

export interface ClusterRecord {
  id: string;
  projectId: string;
  projectName: string;
  name: string;
  context: string;
  credentialId: string | null;
  authorization: 'GATEWAY' | 'KUBERNETES';
  revision: number;
  createdAt: Date;
}

const STATUS_POLL_MS = 2000;

export type ClusterClient = ScopedClient<Cluster>;

/** A registered cluster. It stays the same object through updates. Callers reach it through a scoped client. */
export class Cluster {
  readonly #versions = new Poller<string>(POLL_MS);
  readonly #statuses = new Poller<ClusterStatus>(STATUS_POLL_MS);
  readonly #reviews: AccessReviews;

  constructor(
    public record: ClusterRecord,
    private readonly planner: ReadPlanner,
    /** Whether keys for some namespaces may use a priority class that preempts only if it is labelled open. */
    readonly restrictsPreemption: boolean,
    reviewMs: number,
  ) {
    this.#reviews = new AccessReviews(planner.connection.client, this.for(SYSTEM).reader, reviewMs);
  }

  get id(): string {
    return this.record.id;
  }

  /** The address without the login that a URL may carry. */
  get server(): string | undefined {
    const url = this.planner.connection.client.endpoint?.server;
    return url && url.origin + url.pathname.replace(/\/$/, '');
  }

  /** Whether its mirrors show that it is in reach, so that there is no need to ask. */
  get isInTouch(): boolean {
    const states = this.planner.connection.mirrors.running.map(({ state }) => state);
    return states.includes('live') && !states.includes('stale');
  }

  version(mode: ReadMode = {}): Promise<string> {
    return this.#versions.read('version', mode, () => this.planner.connection.version());
  }

  status(mode: ReadMode = {}): Promise<ClusterStatus> {
    return this.#statuses.read('status', mode, () => this.planner.connection.status.get());
  }

  /** See `StatusProbe.answersDuring`. */
  answersDuring(work: Promise<unknown>, silenceMs: number): Promise<boolean> {
    return this.planner.connection.status.answersDuring(work, silenceMs);
  }

  for(caller: Caller): ClusterClient {
    if (!seesCluster(caller, this.record))
      throw new Failure('FORBIDDEN', `the cluster is outside the ${holderOf(caller)}'s scope`);
    return new ScopedClient(this, inCluster(caller, this.record), this.planner, this.#rbacOf(caller));
  }

  #rbacOf(caller: Caller): Rbac | undefined {
    if (this.record.authorization === 'GATEWAY' || caller.subject === undefined) return undefined;
    if (caller.subject === null)
      throw new Failure('UNAVAILABLE', "the cluster's authorization has just changed: ask again");
    return new Rbac(this.#reviews, caller.subject, caller);
  }
}
