import { isDeepStrictEqual } from 'node:util';
import { Failure, failedWith } from '../../lib/errors.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { Capacity, Consumer } from './capacity.ts';
import type { Selector } from './indexes.ts';
import type { Observer } from './observers.ts';
import { PendingWrites } from './pending-writes.ts';
import { type ListWatcher, Reflector, type ReflectorState, type Seed } from './reflector.ts';
import { type Scope, View } from './view.ts';

/** What a mirror needs of the set that it belongs to. */
export interface MirrorOwner {
  project: string;
  capacity: Capacity;
  /** The running mirror for `scope`, made from `seed` if there is none. */
  replacement(scope: Scope, seed: () => Seed): Mirror;
  stateChanged(mirror: Mirror): void;
}

/** Who a hold is for. While there is nobody, the mirror may be ended as idle. */
export type Holders = () => string[];

/** A reflector, with its pending writes and with those who hold it. */
export class Mirror implements Consumer {
  /** The time until which it is kept although nobody holds it. */
  keepUntil = 0;
  /** Woken by every change of state and every group of events. */
  readonly progress = new Wakeup();
  readonly reflector: Reflector;
  readonly writes: PendingWrites;
  readonly holds = new Set<Hold>();
  #staleFor: Failure | undefined;
  #settling: Promise<unknown> | undefined;

  constructor(
    readonly scope: Scope,
    source: ListWatcher,
    private readonly owner: MirrorOwner,
    seed?: Seed,
  ) {
    this.reflector = new Reflector(source, () => this.#progressed(), seed);
    this.writes = new PendingWrites(this.reflector.store);
    this.#staleFor = seed?.failure;
    this.reflector.observers.add({ changed: () => undefined, stateChanged: () => this.#stateChanged() });
  }

  get state(): ReflectorState {
    return this.reflector.state;
  }

  get failure(): Failure | undefined {
    return this.reflector.failure;
  }

  get hasListed(): boolean {
    return this.reflector.hasListed;
  }

  get store() {
    return this.reflector.store;
  }

  get project(): string {
    return this.owner.project;
  }

  get isIdle(): boolean {
    for (const hold of this.holds) if (hold.holders().length > 0) return false;
    return true;
  }

  tenants(): Set<string> {
    return new Set([...this.holds].flatMap((hold) => (this.isWiderThan(hold.scope) ? [] : hold.holders())));
  }

  isWiderThan({ namespace, name }: Scope): boolean {
    return namespace !== this.scope.namespace || name !== this.scope.name;
  }

  /** Whether the watch has brought the write that produced this version. */
  hasSeen(resourceVersion: string): boolean {
    return Number(this.reflector.resourceVersion) >= Number(resourceVersion);
  }

  view(scope: Scope, selector?: Selector): View {
    return new View(this, scope, selector);
  }

  /** A view that keeps the mirror running until it is released. */
  hold(scope: Scope, holders: Holders, selector?: Selector): Hold {
    const hold = new Hold(this, scope, holders, selector);
    this.attach(hold);
    return hold;
  }

  attach(hold: Hold): void {
    this.holds.add(hold);
    // Not before it has a holder, or it would be the first to go.
    if (this.holds.size === 1) this.#charge();
  }

  /** Resolves once it is no longer syncing. Thousands may wait, so they share one promise. */
  settled(): Promise<unknown> {
    this.#settling ??= this.progress
      .until(() => this.state !== 'syncing')
      .finally(() => {
        this.#settling = undefined;
      });
    return this.#settling;
  }

  /** Lists again, maybe in another cluster, whose versions say nothing about the writes to this one. */
  restart(reason: Failure): void {
    this.writes.clear();
    this.reflector.restart(reason);
  }

  end(reason: Failure): void {
    this.reflector.end(reason);
  }

  /** Moves its followers to a wider mirror if that has the same objects, so that they notice nothing. True if it did. */
  joinIfLevel(wider: Mirror): boolean {
    const followers = [...this.holds].filter(({ isObserved }) => isObserved);
    if (followers.length === 0 || this.state !== 'live' || wider.state !== 'live' || this.writes.keys().length > 0)
      return false;
    const [ours, theirs] = [this, wider].map((each) =>
      Array.from(each.view(this.scope).stored(), ({ metadata }) => metadata.resourceVersion),
    );
    if (!isDeepStrictEqual(ours, theirs)) return false;
    for (const hold of followers) hold.moveTo(wider)();
    return true;
  }

  #progressed(): void {
    this.writes.forgetUpTo(Number(this.reflector.resourceVersion));
    this.progress.wake();
    this.#charge();
  }

  #charge(): void {
    if (this.state === 'ended') return;
    this.owner.capacity.charge(this, { objects: this.store.count(), bytes: this.store.bytes, watches: 1 });
  }

  #stateChanged(): void {
    if (this.state === 'ended') this.owner.capacity.free(this);
    else this.#staleFor = this.failure;
    this.owner.stateChanged(this);
    if (failedWith(this.failure, 'LIMIT_EXCEEDED', 'FORBIDDEN')) this.#handOver();
    this.progress.wake();
  }

  /** Moves those who follow only a part to a mirror of that part, which goes on from where this one has ended. */
  #handOver(): void {
    const { resourceVersion } = this.reflector;
    const notices: (() => void)[] = [];
    for (const hold of [...this.holds].filter((each) => each.isObserved && this.isWiderThan(each.scope))) {
      const { kind, namespace, name } = hold.scope;
      const scope = { kind, namespace, name: namespace === this.scope.namespace ? name : undefined };
      const isLive = this.hasListed && !this.#staleFor;
      const failure = isLive ? undefined : (this.#staleFor ?? new Failure('UNAVAILABLE', 'the mirror is starting'));
      const mirror = this.owner.replacement(scope, () => ({
        objects: this.view(scope).stored(),
        resourceVersion,
        failure,
      }));
      mirror.writes.adopt(this.writes, hold.pendingKeys());
      notices.push(hold.moveTo(mirror));
    }
    // Only now, or a watch of several namespaces would find some of them on a mirror that has ended.
    for (const tell of notices) tell();
  }
}

/** A view that keeps its mirror running, and tells an observer of the changes within it. */
export class Hold extends View {
  #mirror: Mirror;
  #observer: Observer | undefined;
  #stopObserving: (() => void) | undefined;

  constructor(
    mirror: Mirror,
    scope: Scope,
    readonly holders: Holders,
    selector?: Selector,
  ) {
    super(mirror, scope, selector);
    this.#mirror = mirror;
  }

  get mirror(): Pick<Mirror, 'state' | 'failure' | 'progress' | 'hasSeen' | 'hasListed' | 'settled'> {
    return this.#mirror;
  }

  get isObserved(): boolean {
    return this.#observer !== undefined;
  }

  /** An object that enters the view comes without `before`, and one that leaves it is `gone`. */
  observe(observer: Observer): void {
    this.#observer = observer;
    this.#stopObserving?.();
    const changed: Observer['changed'] = (object, before, gone) => {
      const [was, is] = [before !== undefined && this.includes(before), !gone && this.includes(object)];
      if (was || is) observer.changed(object, was ? before : undefined, !is);
    };
    const stateChanged = () => observer.stateChanged();
    this.#stopObserving = this.#mirror.reflector.observers.add({ changed, stateChanged }, this.term());
  }

  /** The other mirror may be at another version or in another state. Returns what tells the observer the difference. */
  moveTo(mirror: Mirror): () => void {
    const observer = this.#observer;
    const byUid = () => new Map(Array.from(this.stored(), (object) => [object.metadata.uid, object]));
    const before = byUid();
    this.release();
    this.contents = this.#mirror = mirror;
    const now = byUid();
    if (observer) this.observe(observer);
    mirror.attach(this);
    return () => {
      for (const [uid, object] of before) if (!now.has(uid)) observer?.changed(object, object, true);
      for (const [uid, object] of now) {
        if (before.get(uid)?.metadata.resourceVersion !== object.metadata.resourceVersion)
          observer?.changed(object, before.get(uid), false);
      }
      observer?.stateChanged();
    };
  }

  release(): void {
    this.#stopObserving?.();
    this.#mirror.holds.delete(this);
  }
}
