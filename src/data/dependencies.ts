import type { Selector } from '../kube/cache/indexes.ts';
import type { Hold, Mirror } from '../kube/cache/mirror.ts';
import type { Scope } from '../kube/cache/view.ts';

/**
 * What one piece of work has read of clusters. It holds those mirrors until it is closed, and calls `onChange` when any
 * of the reads might now give another result. Each is registered before it is made, so no change can slip in between.
 */
export class Dependencies {
  /** Whether a read met a mirror that is out of touch. */
  isStale = false;
  /** Whether something was read that cannot be watched, so that `onChange` alone is not enough. */
  needsPolling = false;
  #holds: Hold[] | undefined = [];

  constructor(private readonly onChange: () => void) {}

  add(mirror: Mirror, scope: Scope, tenant: string, selector?: Selector): void {
    this.isStale ||= mirror.state === 'stale';
    this.needsPolling ||= mirror.state === 'ended';
    if (!this.#holds || mirror.state === 'ended') return;
    const hold = mirror.hold(scope, () => [tenant], selector);
    hold.observe({ changed: this.onChange, stateChanged: this.onChange });
    this.#holds.push(hold);
  }

  close(): void {
    for (const hold of this.#holds ?? []) hold.release();
    this.#holds = undefined;
  }
}
