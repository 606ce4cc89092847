import { Dependencies } from '../../data/dependencies.ts';
import type { Watch } from '../../data/object-list.ts';
import type { Capacity, Consumer } from '../../kube/cache/capacity.ts';
import { type KubeObject, keyOf } from '../../kube/objects.ts';
import { coalesced } from '../../lib/coalesce.ts';
import type { Failure } from '../../lib/errors.ts';
import { compareText } from '../../lib/listing.ts';
import { Throttle } from '../../lib/throttle.ts';
import type { TopicWatch, WatchSource } from './change-topic.ts';
import type { ChangeBatch } from './changes.ts';
import type { Resource } from './resource.ts';

/** Executes what a subscriber has selected, to learn what that depends on. */
export interface SelectionProbe {
  /** Equal for probes that give equal results. */
  key: string;
  /** A digest of the batch's result. The time is charged to one of `tenants`. It does not fail. */
  run(batch: ChangeBatch, dependencies: Dependencies, tenants: string[]): Promise<string>;
}

interface Owner {
  project: string;
  capacity: Capacity;
  /** The tenants of the subscribers. */
  holders(): string[];
  /** Who pays while there are none. */
  creator: string;
}

interface Entry {
  object: KubeObject;
  digest: string;
  dependencies: Dependencies;
}

type Observer = Parameters<Watch['observe']>[0];

const ENTRY_BYTES = 500;

const SOURCES = new WeakMap<Resource, SelectionWatch>();

/** Has the objects of a batch sent again if their probes had no error, for a subscriber whose result of it had one. */
export function resendLater({ changes }: ChangeBatch): void {
  for (const { resource } of changes) SOURCES.get(resource)?.resendLater(resource.object);
}

/**
 * A watch that also reports an object when a relation that is selected of it changes. It probes each object before it
 * reports it, so the dependencies are in place by the time that any subscriber's result is executed.
 */
export class SelectionWatch implements TopicWatch, Consumer {
  /** The objects that have been reported, by uid. */
  readonly #entries = new Map<string, Entry>();
  readonly #changed = new Map<string, { object: KubeObject; gone: boolean }>();
  readonly #invalid = new Set<string>();
  readonly #stale = new Set<Dependencies>();
  readonly #throttle = new Throttle(() => void this.#report());
  #observer: Observer | undefined;
  /** The state that the watch had when the changes were taken that have now been reported. */
  #state: Watch['state'];
  #evicted: Failure | undefined;
  #bytes = 0;
  #isClosed = false;

  constructor(
    private readonly source: WatchSource & { watch: Watch },
    private readonly probe: SelectionProbe,
    private readonly owner: Owner,
  ) {
    const changed = (object: KubeObject, _before?: KubeObject, gone = false) => {
      this.#changed.set(object.metadata.uid, { object, gone });
      void this.#report();
    };
    this.#state = source.watch.state;
    for (const object of source.watch.observed()) changed(object);
    const stateChanged = () => {
      // An outage is told at once, but the way back to `live` only after the changes that it brought.
      if (source.watch.state === 'stale') this.#state = 'stale';
      this.#observer?.stateChanged();
      void this.#report();
    };
    source.watch.observe({ changed, stateChanged });
  }

  /** A relation's mirror that is out of touch makes it stale too. */
  get state(): Watch['state'] {
    if (this.#evicted) return 'ended';
    return this.#state === 'live' && this.#stale.size > 0 ? 'stale' : this.#state;
  }

  get failure(): Failure | undefined {
    return this.#evicted ?? this.source.watch.failure;
  }

  get narrowedTo(): string | undefined {
    return this.source.watch.narrowedTo;
  }

  get project(): string {
    return this.owner.project;
  }

  get isIdle(): boolean {
    return this.owner.holders().length === 0;
  }

  tenants(): Set<string> {
    return new Set(this.owner.holders());
  }

  readonly describe = (object: KubeObject): Resource => {
    const resource = this.source.describe(object);
    SOURCES.set(resource, this);
    return resource;
  };

  resendLater({ metadata }: KubeObject): void {
    const { dependencies } = this.#entries.get(metadata.uid) ?? {};
    if (!dependencies || dependencies.needsPolling) return;
    dependencies.changes = Number.POSITIVE_INFINITY;
    dependencies.poll();
  }

  observe(observer: Observer): void {
    this.#observer = observer;
  }

  observed(): KubeObject[] {
    return Array.from(this.#entries.values(), ({ object }) => object).sort((a, b) => compareText(keyOf(a), keyOf(b)));
  }

  /** Also waits for the probes that are due, however long they take: a snapshot needs them all. */
  async catchUp(ms: number): Promise<void> {
    await this.source.watch.catchUp(ms);
    await this.#report();
  }

  end(reason: Failure): void {
    this.#evicted = reason;
    this.close();
    this.#observer?.stateChanged();
  }

  close(): void {
    this.#isClosed = true;
    this.#throttle.stop();
    this.source.watch.close();
    this.owner.capacity.free(this);
    for (const uid of this.#entries.keys()) this.#replace(uid, undefined);
  }

  readonly #report = coalesced(async () => {
    const [changed, invalid, { state }] = [[...this.#changed], [...this.#invalid], this.source.watch];
    this.#changed.clear();
    const tenants = this.isIdle ? [this.owner.creator] : [...this.tenants()];
    for (const [uid, { object, gone }] of changed) {
      if (gone) this.#remove(object);
      else await this.#refresh(object, this.#entries.get(uid), tenants);
    }
    for (const uid of invalid) {
      const entry = this.#entries.get(uid);
      if (entry && this.#invalid.has(uid)) await this.#refresh(entry.object, entry, tenants);
      else this.#invalid.delete(uid);
    }
    this.#state = this.source.watch.state === 'stale' ? 'stale' : state;
    if (!this.#isClosed) this.#charge();
    if (!this.#isClosed) this.#observer?.stateChanged();
  });

  #remove(object: KubeObject): void {
    const before = this.#entries.get(object.metadata.uid)?.object;
    this.#replace(object.metadata.uid, undefined);
    if (before) this.#observer?.changed(object, before, true);
  }

  async #refresh(object: KubeObject, before: Entry | undefined, tenants: string[]): Promise<void> {
    if (this.#isClosed) return;
    const { uid } = object.metadata;
    this.#invalid.delete(uid);
    const onChange = () => {
      this.#invalid.add(uid);
      // With nobody to tell, it waits for the next subscriber.
      if (!this.isIdle) this.#throttle.request();
    };
    const dependencies = new Dependencies(onChange, { isRepeat: true });
    const changes = [{ type: 'UPDATED' as const, resource: this.source.describe(object) }];
    const digest = await this.probe.run({ reset: false, changes, state: 'LIVE', cursor: '' }, dependencies, tenants);
    if (this.#isClosed) return dependencies.close();
    this.#replace(uid, { object, digest, dependencies });
    // After two changes the result may be back where it was, while a subscriber was sent what lay between them.
    const isSame = before?.object === object && before.digest === digest && before.dependencies.changes < 2;
    if (!isSame) this.#observer?.changed(object, before?.object, false);
    if (!this.#isClosed) this.#charge();
  }

  #charge(): void {
    this.owner.capacity.charge(this, { objects: 0, bytes: this.#bytes, watches: 0 });
  }

  #replace(uid: string, entry: Entry | undefined): void {
    const before = this.#entries.get(uid)?.dependencies;
    if (before) {
      this.#bytes -= ENTRY_BYTES + before.bytes;
      this.#stale.delete(before);
      before.close();
    }
    if (entry) {
      this.#entries.set(uid, entry);
      this.#bytes += ENTRY_BYTES + entry.dependencies.bytes;
      if (entry.dependencies.isStale) this.#stale.add(entry.dependencies);
    } else this.#entries.delete(uid);
  }
}
