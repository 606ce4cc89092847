import type { Index } from '../kube/cache/indexes.ts';
import type { Hold } from '../kube/cache/mirror.ts';
import type { Observer } from '../kube/cache/observers.ts';
import type { View } from '../kube/cache/view.ts';
import type { Kind } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Failure } from '../lib/errors.ts';

// A kind says what its objects are, so the casts in this file stand for every reader of a mirror.

/** The objects of a selection, and no others, as they are when they are asked for. This replica's writes are in them. */
export class ObjectList<T extends KubeObject = KubeObject> {
  /** One for each namespace, in key order. */
  constructor(private readonly views: View[]) {}

  get(key: string): T | undefined {
    for (const view of this.views) {
      const object = view.get(key);
      if (object) return object as T;
    }
    return undefined;
  }

  /** In the API server's order, after the key `after`. Nothing may be awaited before the last has been taken. */
  *values(after?: string): Generator<T> {
    for (const view of this.views) yield* view.values(after) as Iterable<T>;
  }

  count(): number {
    return this.views.reduce((sum, view) => sum + view.count(), 0);
  }

  /** The objects that `index` files under `value`, in no order. */
  find(index: Index<T>, value: string): T[] {
    return this.views.flatMap((view) => view.find(index as Index, value)) as T[];
  }
}

/** A list that is kept up to date until it is closed. */
export class Watch<T extends KubeObject = KubeObject> extends ObjectList<T> {
  #observer: Observer<T> | undefined;

  constructor(
    readonly kind: Kind,
    private readonly holds: Hold[],
    /** The context's namespace, if it is of that alone because the cluster's credentials may not watch all. */
    readonly narrowedTo?: string,
  ) {
    super(holds);
    const observer: Observer = {
      changed: (object, before, gone) => this.#observer?.changed(object as T, before as T | undefined, gone),
      stateChanged: () => this.#observer?.stateChanged(),
    };
    for (const hold of holds) hold.observe(observer);
  }

  /** The worst state among its mirrors. Only while it is `live` is the list level with the cluster. */
  get state(): Hold['mirror']['state'] {
    const states = this.holds.map(({ mirror }) => mirror.state);
    return (['ended', 'stale', 'syncing'] as const).find((state) => states.includes(state)) ?? 'live';
  }

  /** Why it is not live. */
  get failure(): Failure | undefined {
    const { state } = this;
    return this.holds.find(({ mirror }) => mirror.state === state)?.mirror.failure;
  }

  /** Whether it has ever had all of its objects. */
  get hasListed(): boolean {
    return this.holds.every(({ mirror }) => mirror.hasListed);
  }

  /** Resolves once it is not syncing. */
  async settled(): Promise<void> {
    for (const { mirror } of this.holds) if (mirror.state === 'syncing') await mirror.settled();
  }

  /** The keys of the objects whose last write by this replica is still to be reported. */
  pendingKeys(): string[] {
    return this.holds.flatMap((hold) => hold.pendingKeys());
  }

  /** Sets its one observer. An object that enters the selection has no `before`, and one that leaves it is `gone`. */
  observe(observer: Observer<T>): this {
    this.#observer = observer;
    return this;
  }

  /** The objects from which the observer's next changes start, so without the writes that are still to be reported. */
  *observed(): Generator<T> {
    for (const hold of this.holds) yield* hold.stored() as Iterable<T>;
  }

  /** Whether the write that produced this version has been reported. */
  hasSeen(resourceVersion: string): boolean {
    return this.holds.every(({ mirror }) => mirror.hasSeen(resourceVersion));
  }

  /** Waits up to `ms` until this replica's writes have been reported. */
  async catchUp(ms: number): Promise<void> {
    const level = (hold: Hold) => hold.mirror.state !== 'live' || hold.pendingKeys().length === 0;
    await Promise.all(this.holds.map((hold) => hold.mirror.progress.until(() => level(hold), undefined, ms)));
  }

  close(): void {
    this.#observer = undefined;
    for (const hold of this.holds) hold.release();
  }
}
