import type { Selector } from '../kube/cache/indexes.ts';
import type { Mirror } from '../kube/cache/mirror.ts';
import type { Scope } from '../kube/cache/view.ts';
import type { KubeObject } from '../kube/objects.ts';

/** How a piece of work reads. An ordinary query has neither. */
export interface ReadMode {
  /** Records what is read. */
  dependencies?: Dependencies;
  /** While a cluster is out of reach, gives what was last known of it, and not UNAVAILABLE. */
  allowsStale?: boolean;
}

interface Options {
  /** Whether the work has run before, so that a polled value may be as old as its interval. */
  isRepeat?: boolean;
  /** Waits for a turn of the thread, on the account of whoever the work is for. */
  nextTurn?(): Promise<void>;
}

/** How often work is repeated that has read something which cannot be watched. */
export const POLL_MS = 5000;

/** The heap that one dependency takes, with its place in an index. */
const BYTES_EACH = 700;

/**
 * What one piece of work has read. It holds those mirrors until it is closed, and calls `onChange` when any of the reads
 * might now give another result. Each is registered before it is made, so no change can slip in between.
 */
export class Dependencies {
  /** Whether a read met a mirror that is out of touch. */
  isStale = false;
  /** At most how many times what was read has changed since. Infinite if that is not known. */
  changes = 0;
  #releases: (() => void)[] | undefined = [];
  #lastChanged: KubeObject | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly onChange: () => void,
    readonly options: Options = {},
  ) {}

  get needsPolling(): boolean {
    return this.#timer !== undefined;
  }

  get bytes(): number {
    return BYTES_EACH * (this.#releases?.length ?? 0);
  }

  /** Depends on the objects of a mirror that are within `scope` and pass `selector`, and on the mirror's state. */
  onMirror(mirror: Mirror, scope: Scope, tenant: string, selector?: Selector): void {
    this.isStale ||= mirror.state === 'stale';
    if (mirror.state === 'ended') this.poll();
    if (!this.#releases || mirror.state === 'ended') return;
    const hold = mirror.hold(scope, () => [tenant], selector);
    hold.observe({
      changed: (object) => {
        // Writes that lie over the mirror are shown early, so its events are no count of what could be read.
        if (hold.pendingKeys().length > 0) this.invalidate();
        else this.invalidate(object === this.#lastChanged ? 0 : 1);
        this.#lastChanged = object;
      },
      stateChanged: () => this.invalidate(hold.mirror.state === 'ended' ? undefined : 0),
    });
    this.#releases.push(() => hold.release());
  }

  /** Joins a set whose owner invalidates its members, until it is closed. `onLeft` is called then. */
  join(dependents: Set<Dependencies>, onLeft: () => void): void {
    if (!this.#releases) onLeft();
    if (!this.#releases || dependents.has(this)) return;
    dependents.add(this);
    this.#releases.push(() => {
      dependents.delete(this);
      onLeft();
    });
  }

  /** Depends on something that tells of no change, so the work is due again after `POLL_MS`. */
  poll(): void {
    if (this.#releases) this.#timer ??= setTimeout(() => this.invalidate(0), POLL_MS).unref();
  }

  /** Asks for the work to be repeated. `changes` is added to the count, and is 0 if no value is known to have changed. */
  invalidate(changes = Number.POSITIVE_INFINITY): void {
    this.changes += changes;
    this.onChange();
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const release of this.#releases ?? []) release();
    this.#releases = undefined;
  }
}
