import { sizeOf } from '../../kube/objects.ts';
import type { Overflow } from '../../lib/feed.ts';
import type { StreamState } from '../../lib/stream-state.ts';
import type { Resource } from './resource.ts';

export type ChangeType = 'ADDED' | 'UPDATED' | 'DELETED';

export interface ResourceChange {
  type: ChangeType;
  resource: Resource;
}

export interface ChangeBatch {
  reset: boolean;
  changes: ResourceChange[];
  state: StreamState;
  cursor: string;
}

export const BATCH_SIZE = 500;
/** Of objects, so that a batch with their `json` stays far below the limit on a result. */
const BATCH_BYTES = 4 * 2 ** 20;

/** The cursor of a batch that cannot be continued from. Null would make a client keep its older cursor. */
const NO_CURSOR = 'none';

/** Identifies an object within a stream. One object can be watched under two kinds, as an Event can. */
export function changeKey({ kind, object }: Resource): string {
  return `${object.metadata.uid} ${kind.group}`;
}

/** The net effect of a run of changes: at most one for each object, in the order in which they first changed. */
export class NetChanges {
  readonly #changes = new Map<string, ResourceChange>();

  get size(): number {
    return this.#changes.size;
  }

  add(change: ResourceChange): void {
    const key = changeKey(change.resource);
    const wasHeld = (this.#changes.get(key) ?? change).type !== 'ADDED';
    if (change.type !== 'DELETED') this.#changes.set(key, { ...change, type: wasHeld ? 'UPDATED' : 'ADDED' });
    else if (wasHeld) this.#changes.set(key, change);
    else this.#changes.delete(key);
  }

  take(): ResourceChange[] {
    const changes = [...this.#changes.values()];
    this.#changes.clear();
    return changes;
  }
}

/** Cuts changes into the runs that fit in a batch. There is always one. */
export function split(changes: ResourceChange[]): ResourceChange[][] {
  let [run, bytes]: [ResourceChange[], number] = [[], 0];
  const runs = [run];
  for (const change of changes) {
    const size = sizeOf(change.resource.object);
    if (run.length === BATCH_SIZE || (run.length > 0 && bytes + size > BATCH_BYTES)) {
      [run, bytes] = [[], 0];
      runs.push(run);
    }
    run.push(change);
    bytes += size;
  }
  return runs;
}

/** Batches that together take a client to `end`. There is always one, and all but the last are SYNCING. */
export function inBatches(all: ResourceChange[], end: Omit<ChangeBatch, 'changes'>): ChangeBatch[] {
  return split(all).map((changes, index, { length }) => ({
    reset: end.reset && index === 0,
    changes,
    state: index === length - 1 ? end.state : 'SYNCING',
    cursor: index === length - 1 ? end.cursor : NO_CURSOR,
  }));
}

/** Merges the batches that a slow reader has missed into one change for each object. */
export function coalescing(): Overflow<ChangeBatch> {
  const net = new NetChanges();
  let last: ChangeBatch | undefined;
  return {
    add(batch) {
      for (const change of batch.changes) net.add(change);
      last = batch;
    },
    drain: () => (last ? inBatches(net.take(), last) : []),
  };
}
