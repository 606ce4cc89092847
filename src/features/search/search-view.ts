import { Dependencies } from '../../data/dependencies.ts';
import type { Watch } from '../../data/object-list.ts';
import type { ReadScope, Selectors } from '../../data/selection.ts';
import type { Capacity, Consumer } from '../../kube/cache/capacity.ts';
import type { Kind } from '../../kube/kinds.ts';
import { type KubeObject, keyOf } from '../../kube/objects.ts';
import { coalesced } from '../../lib/coalesce.ts';
import { Failure } from '../../lib/errors.ts';
import type { FairScheduler } from '../../lib/fair-scheduler.ts';
import { tenantOf } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { type Criteria, type Row, type RowReader, rowOf } from './row.ts';
import { SortedRows } from './sorted-rows.ts';
import type { WindowRows } from './window.ts';

export interface ViewSpec {
  /** Its caller has the permissions that all of the view's readers share. */
  client: ClusterClient;
  kind: Kind;
  selectors: Selectors;
  /** Where the caller may look now. A view stays with that, so another reach takes another view. */
  readScope: ReadScope;
  criteria: Criteria;
}

export interface ViewServices {
  fairScheduler: FairScheduler;
  capacity: Capacity;
}

interface ViewReader {
  tenant: string;
  /** One for each window that it has read. */
  windows: WindowRows['isMovedBy'][];
}

/** In one turn of the thread. A row that reads other objects counts as several. */
const [OBJECTS_PER_TURN, WEIGHT_OF_READER] = [1000, 10];
const BYTES = { view: 3000, row: 350 };

/**
 * The objects of one kind in one cluster that match a search, kept in order as they change. A change costs the same
 * however many there are, and invalidates only the readers whose window or counts it may alter.
 */
export class SearchView implements Consumer {
  readonly rows: SortedRows;
  readonly #source: string;
  readonly #rowsByObject = new Map<string, Row>();
  /** What the rows that lie partly in other objects have read, whether or not they match. */
  readonly #reads = new Map<string, Dependencies>();
  readonly #changed = new Set<string>();
  readonly #dependents = new Set<Dependencies>();
  readonly #readers = new Map<Dependencies, ViewReader>();
  #watch: Watch | undefined;
  #hasScanned = false;
  #bytesOfReads = 0;
  #ended: { reason: unknown; at: number } | undefined;

  /** `onIdle` is called when its last reader has left. */
  constructor(
    private readonly spec: ViewSpec,
    private readonly services: ViewServices,
    private readonly onIdle: () => void,
  ) {
    this.rows = new SortedRows(spec.criteria.order);
    this.#source = `${spec.client.cluster.id} ${spec.kind.group}`;
  }

  get project(): string {
    return this.spec.client.cluster.record.projectId;
  }

  get isIdle(): boolean {
    return this.#readers.size === 0;
  }

  /** When it failed for good. */
  get endedAt(): number | undefined {
    return this.#ended?.at;
  }

  /** Why its rows cannot be used now. */
  get failure(): unknown {
    if (this.#ended) return this.#ended.reason;
    if (!this.#hasScanned)
      return this.#watch?.failure ?? new Failure('UNAVAILABLE', 'its objects have only just been listed');
    return this.#watch?.state === 'live' || this.spec.client.caller.allowsStale ? undefined : this.#watch?.failure;
  }

  tenants(): Set<string> {
    return new Set(Array.from(this.#readers.values(), ({ tenant }) => tenant));
  }

  /** Keeps it until `dependencies` is closed, and invalidates those when its state changes. */
  hold(dependencies: Dependencies, tenant: string): void {
    if (!this.#readers.has(dependencies)) this.#readers.set(dependencies, { tenant, windows: [] });
    dependencies.join(this.#dependents, () => {
      this.#readers.delete(dependencies);
      if (this.isIdle) this.onIdle();
    });
  }

  /** Makes a holder depend on the counts, and on the rows that could alter its window. */
  follow(dependencies: Dependencies, { isMovedBy }: WindowRows): void {
    this.#readers.get(dependencies)?.windows.push(isMovedBy);
  }

  /** Resolves once the rows show every change from before the call, or else `failure` is set. */
  readonly refresh = coalesced(() => this.#refresh().catch((error) => this.end(error)));

  end(reason: unknown): void {
    if (this.#ended) return;
    this.#ended = { reason, at: Date.now() };
    this.#watch?.close();
    for (const reads of this.#reads.values()) reads.close();
    this.services.capacity.free(this);
    this.#invalidateAll();
  }

  async #refresh(): Promise<void> {
    if (this.#ended) return;
    const watch = this.#watch ?? (await this.#open());
    await watch.settled();
    if (!watch.hasListed) return;
    if (!this.#hasScanned) await this.#scan(watch);
    const keys = [...new Set([...this.#changed, ...watch.pendingKeys()])];
    this.#changed.clear();
    for (let done = 0; done < keys.length && !this.#ended; ) {
      await this.#inTurn((update) => {
        for (let weight = 0; weight < OBJECTS_PER_TURN && done < keys.length; done++) {
          const key = keys[done] ?? '';
          weight += update(watch.get(key), key);
        }
      });
    }
  }

  async #open(): Promise<Watch> {
    const { client, kind, selectors } = this.spec;
    const watch = await client.reader.watch(kind, selectors, () => [...this.tenants()]);
    if (this.#ended) watch.close();
    this.#watch = watch;
    return watch.observe({
      changed: (object) => this.#noteChange(keyOf(object)),
      stateChanged: () => (watch.state === 'ended' ? this.end(watch.failure) : this.#invalidateAll()),
    });
  }

  /** The objects that change meanwhile are noted, and updated afterwards. */
  async #scan(watch: Watch): Promise<void> {
    for (let after: string | undefined = ''; after !== undefined && !this.#ended; ) {
      await this.#inTurn((update) => {
        const objects = watch.values(after);
        let weight = 0;
        after = undefined;
        for (const object of objects) {
          weight += update(object);
          if (weight < OBJECTS_PER_TURN) continue;
          after = keyOf(object);
          break;
        }
      });
    }
    this.#hasScanned = true;
  }

  /** Runs `work` in one turn of the thread, and waits for the rows that it has asked for. `update` gives its weight. */
  async #inTurn(work: (update: (object: KubeObject | undefined, key?: string) => number) => void): Promise<void> {
    const [{ fairScheduler, capacity }, { client, kind, criteria }] = [this.services, this.spec];
    const [, tenant] = fairScheduler.leastBusy(this.isIdle ? [tenantOf(client.caller)] : this.tenants(), String);
    await fairScheduler.resume(tenant);
    if (this.#ended) return;
    const reading: Promise<void>[] = [];
    work((object, changedKey) => {
      const row = object && rowOf({ cluster: client.cluster, kind, object }, criteria, this.#source);
      const key = changedKey ?? (object && row && keyOf(object));
      if (key === undefined) return 1;
      if (typeof row !== 'function') this.#put(key, row, undefined);
      else reading.push(this.#read(key, row, tenant));
      return typeof row === 'function' ? WEIGHT_OF_READER : 1;
    });
    await Promise.all(reading);
    const bytes = BYTES.view + BYTES.row * this.#rowsByObject.size + this.#bytesOfReads;
    if (!this.#ended) capacity.charge(this, { objects: 0, bytes, watches: 0 });
  }

  async #read(key: string, readRow: RowReader, tenantId: string): Promise<void> {
    const dependencies = new Dependencies(() => this.#noteChange(key), { isRepeat: true });
    try {
      const row = await readRow({ ...this.spec.client.caller, tenantId, dependencies });
      if (!this.#ended) this.#put(key, row, dependencies);
    } finally {
      if (this.#reads.get(key) !== dependencies) dependencies.close();
    }
  }

  #put(key: string, row: Row | undefined, reads: Dependencies | undefined): void {
    const [before, readBefore] = [this.#rowsByObject.get(key), this.#reads.get(key)];
    this.#bytesOfReads += (reads?.bytes ?? 0) - (readBefore?.bytes ?? 0);
    readBefore?.close();
    if (reads) this.#reads.set(key, reads);
    else if (readBefore) this.#reads.delete(key);

    const countsDiffer = !before || !row || before.health !== row.health;
    const isSame =
      !countsDiffer && before.object === row.object && this.spec.criteria.order.compare(before.key, row.key) === 0;
    if (isSame || before === row) return;
    this.rows.replace(before, row);
    if (row) this.#rowsByObject.set(key, row);
    else this.#rowsByObject.delete(key);
    if (!this.#hasScanned) return;
    for (const [dependencies, { windows }] of this.#readers) {
      if (windows.some((isMovedBy) => countsDiffer || isMovedBy(before.key, row.key))) dependencies.invalidate();
    }
  }

  #noteChange(key: string): void {
    this.#changed.add(key);
    // With nobody to tell, it waits for the next reader.
    if (!this.isIdle) void this.refresh();
  }

  #invalidateAll(): void {
    for (const dependencies of this.#dependents) dependencies.invalidate();
  }
}
