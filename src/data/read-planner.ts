import { LRUCache } from 'lru-cache';
import { listDirectly } from '../kube/cache/direct-list.ts';
import type { Mirror } from '../kube/cache/mirror.ts';
import type { Contents, Scope } from '../kube/cache/view.ts';
import { Collection } from '../kube/client/collection.ts';
import { builtInKind } from '../kube/client/discovery.ts';
import type { ClusterConnection } from '../kube/connection.ts';
import { fullName, type Kind } from '../kube/kinds.ts';
import { type KubeObject, objectKey } from '../kube/objects.ts';
import { failedWith, unless } from '../lib/errors.ts';
import type { FairScheduler } from '../lib/fair-scheduler.ts';
import { SingleFlight } from '../lib/single-flight.ts';
import { POLL_MS, type ReadMode } from './dependencies.ts';
import { Poller } from './poller.ts';
import { UsageSource } from './usage-source.ts';

/** Who reads, as far as the choice of a mirror goes. */
export interface Requester {
  /** Who is charged for mirrors and for time. */
  tenant: string;
  /** Whether it may be following the relations of a list of all namespaces. */
  spansCluster: boolean;
}

/** What has been asked of one kind in one turn of the event loop, and found no mirror. */
interface Batch {
  closed: Promise<void>;
  namespaces: Set<string>;
  gets: Map<string, Promise<KubeObject | undefined>>;
}

/** Mirrors of single namespaces that one kind may have. Further namespaces share one mirror of all. */
const MAX_NAMESPACES = 10;
/** Watches of single names that one kind may have, from all tenants together. Further names share wider mirrors. */
const MAX_NAME_WATCHES = 20;
/** More namespaces than this at once, from one who spans the cluster, show that the rest will follow. */
const MAX_AT_ONCE = 3;
/** In `WINDOW_MS`, a tenant may get this many objects of a kind, and each this often, before a mirror serves them. */
const [MAX_NAMES, MAX_REPEATS, WINDOW_MS] = [5, 5, 10_000];
/** How long single namespaces are mirrored after a mirror of all was forbidden or too large. */
const NARROW_MS = 60_000;

/** Chooses, for all readers of one cluster, between a request and a mirror, and how wide a mirror is. */
export class ReadPlanner {
  readonly #batches = new Map<string, Batch>();
  readonly #recentGets = new LRUCache<string, Map<string, number>>({ max: 10_000, ttl: WINDOW_MS });
  readonly #keptNarrow = new LRUCache<string, true>({ max: 1000, ttl: NARROW_MS });
  readonly #lists = new SingleFlight<Contents>();
  readonly #kinds = new Poller<Kind | undefined>(POLL_MS);

  readonly #allKinds = new Poller<Kind[]>(POLL_MS);
  readonly usage: UsageSource;

  constructor(
    readonly connection: ClusterConnection,
    private readonly scheduler: FairScheduler,
    usageIntervalMs: number,
  ) {
    this.usage = new UsageSource((scope, tenant) => this.list(scope, tenant), usageIntervalMs);
  }

  /** The mirror that serves a scope, once it is no longer syncing. It may be wider than the scope. */
  async mirror(scope: Scope, requester: Requester): Promise<Mirror> {
    const mirror = this.connection.mirrors.covering(scope) ?? (await this.#start(scope, requester));
    if (mirror.state === 'syncing') await this.#settle(mirror, scope, requester.tenant);
    if (!mirror.isWiderThan(scope) || !failedWith(mirror.failure, 'FORBIDDEN', 'LIMIT_EXCEEDED')) return mirror;
    this.#keptNarrow.set(fullName(scope.kind), true);
    return this.mirror(scope, requester);
  }

  /** One object: from a mirror that has it, or by a request. It is mirrored if it is read often, or with `isWatched`. */
  async object(
    scope: Scope & { name: string },
    requester: Requester,
    isWatched: boolean,
  ): Promise<Mirror | KubeObject | undefined> {
    const [{ kind, namespace, name }, { tenant }] = [scope, requester];
    const canWatch = kind.verbs.includes('watch');
    const known = this.connection.mirrors.covering(scope);
    if (known?.state === 'live' || known?.state === 'stale') return known;

    const key = objectKey(namespace, name);
    const recent = this.#recentGets.get(`${tenant} ${fullName(kind)}`) ?? new Map<string, number>();
    if (recent.size === 0) this.#recentGets.set(`${tenant} ${fullName(kind)}`, recent);
    if (recent.size <= MAX_NAMES && !recent.has(key)) recent.set(key, 0);
    const batch = this.#batchOf(kind);
    await batch.closed;
    const mirrored = async (wanted: Scope) => {
      const mirror = canWatch ? await this.mirror(wanted, requester) : undefined;
      return mirror?.state === 'ended' ? undefined : mirror;
    };
    const isOften = isWatched || (recent.get(key) ?? 0) >= MAX_REPEATS;
    const isOneOfMany = recent.size > MAX_NAMES || (isOften && this.#nameWatches(kind) >= MAX_NAME_WATCHES);
    const mirror =
      (isOneOfMany ? await mirrored({ kind, namespace }) : undefined) ?? (isOften ? await mirrored(scope) : undefined);
    if (mirror) return mirror;

    if (!batch.gets.has(key)) {
      if (recent.has(key)) recent.set(key, (recent.get(key) ?? 0) + 1);
      batch.gets.set(key, unless(this.collection(kind, namespace).get(name), 'NOT_FOUND'));
    }
    return batch.gets.get(key)?.catch(async (error) => {
      // The cluster's credentials may be allowed to list what they may not get.
      const instead = failedWith(error, 'FORBIDDEN') ? await mirrored(scope) : undefined;
      if (!instead) throw error;
      return instead;
    });
  }

  /** Finds a kind as `Discovery.find` does. Discovery cannot be watched, so it is polled for those who depend on it. */
  async findKind(name: string, mode: ReadMode, missMs?: number): Promise<Kind | undefined> {
    // The polls of all missing kinds share one reading of discovery.
    const find = (isPoll: boolean) => this.connection.discovery.find(name, isPoll ? POLL_MS / 2 : missMs);
    return builtInKind(name) ?? this.#kinds.read(`${missMs} ${name}`, mode, find);
  }

  /** Every kind, from a reading of discovery that is at most `maxAgeMs` old. */
  kinds(mode: ReadMode, maxAgeMs: number): Promise<Kind[]> {
    const load = (isPoll: boolean) => this.connection.discovery.all(Math.max(maxAgeMs, isPoll ? POLL_MS / 2 : 0));
    return this.#allKinds.read(`${maxAgeMs}`, mode, load);
  }

  /** Lists without a mirror. Concurrent readers share the list, unless there has been a write since it began. */
  list({ kind, namespace }: Scope, tenant: string): Promise<Contents> {
    return this.#lists.share(`${fullName(kind)}/${namespace}/${this.connection.mirrors.writeCount}`, () =>
      listDirectly(this.collection(kind, namespace), this.connection.mirrors.settings, tenant),
    );
  }

  collection(kind: Kind, namespace: string | undefined): Collection {
    return new Collection(this.connection.client, kind, namespace);
  }

  async #start(scope: Scope, { spansCluster }: Requester): Promise<Mirror> {
    const [{ mirrors }, { kind, namespace, name }] = [this.connection, scope];
    if (namespace === undefined || name !== undefined) return mirrors.ensure(scope);
    const { closed, namespaces } = this.#batchOf(kind);
    namespaces.add(namespace);
    await closed;
    const known = mirrors.covering(scope);
    if (known) return known;
    const mirrored = mirrors.of(kind).flatMap(({ scope: other }) => (other.name ? [] : (other.namespace ?? [])));
    const isMany =
      new Set([...namespaces, ...mirrored]).size > MAX_NAMESPACES || (spansCluster && namespaces.size > MAX_AT_ONCE);
    return mirrors.ensure(isMany && !this.#keptNarrow.has(fullName(kind)) ? { kind } : scope);
  }

  #nameWatches(kind: Kind): number {
    return this.connection.mirrors.of(kind).filter(({ scope }) => scope.name !== undefined).length;
  }

  /** A list's items ask for their relations together, so a moment's wait shows how much is wanted. */
  #batchOf(kind: Kind): Batch {
    const name = fullName(kind);
    const batch = this.#batches.get(name) ?? {
      closed: new Promise(setImmediate).then(() => void this.#batches.delete(name)),
      namespaces: new Set(),
      gets: new Map(),
    };
    this.#batches.set(name, batch);
    return batch;
  }

  async #settle(mirror: Mirror, scope: Scope, tenant: string): Promise<void> {
    const hold = mirror.hold(scope, () => [tenant]);
    while (mirror.state === 'syncing') {
      await mirror.settled();
      // Thousands may have been waiting, and must not all go on at once.
      await this.scheduler.resume(tenant);
    }
    hold.release();
  }
}
