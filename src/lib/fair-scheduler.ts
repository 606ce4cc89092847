interface Queue {
  /** The time that it has used beyond its share. */
  debtMs: number;
  /** The last one goes first, so that work is finished, and its memory freed, before more is begun. */
  resuming: (() => void)[];
  starting: { run(): void; since: number }[];
}

/** After this much work, the event loop gets to serve sockets and timers. */
const SLICE_MS = 5;
const QUANTUM_MS = 1;

/**
 * Shares the one thread among named queues, by deficit round robin. Work awaits its turn, and its queue is charged for
 * all that then runs without waiting for I/O. So long work must ask for a new turn every few milliseconds.
 */
export class FairScheduler {
  /** Those with work, in the order of their turns. */
  readonly #queues = new Map<string, Queue>();
  #usedMs = 0;
  #isRunning = false;
  #sliceEnd: NodeJS.Immediate | undefined;

  /** A turn for new work, after all that the queue already has. */
  start(name: string): Promise<void> {
    return new Promise((run) => this.#queue(name).starting.push({ run, since: performance.now() }));
  }

  /** A turn for work that has begun. */
  resume(name: string): Promise<void> {
    return new Promise((run) => this.#queue(name).resuming.push(run));
  }

  /** How long the queue's oldest new work has been waiting. */
  backlogMs(name: string): number {
    const oldest = this.#queues.get(name)?.starting[0];
    return oldest ? performance.now() - oldest.since : 0;
  }

  /** For work that several owners want: the queue in which it would wait least, and that queue's owner. */
  leastBusy(owners: Iterable<string>, queueOf: (owner: string) => string): [queue: string, owner: string] {
    let best = { owner: '', ms: Number.POSITIVE_INFINITY };
    for (const owner of owners) {
      const ms = this.backlogMs(queueOf(owner));
      if (ms < best.ms) best = { owner, ms };
      if (ms === 0) break;
    }
    return [queueOf(best.owner), best.owner];
  }

  #queue(name: string): Queue {
    const queue = this.#queues.get(name) ?? { debtMs: 0, resuming: [], starting: [] };
    this.#queues.set(name, queue);
    this.#wake();
    return queue;
  }

  #wake(): void {
    if (this.#isRunning) return;
    this.#isRunning = true;
    afterMicrotasks(() => this.#giveTurn());
  }

  #giveTurn(): void {
    const queue = this.#usedMs < SLICE_MS ? this.#nextQueue() : undefined;
    this.#isRunning = queue !== undefined;
    if (!queue) return;
    this.#sliceEnd ??= setImmediate(() => {
      [this.#sliceEnd, this.#usedMs] = [undefined, 0];
      this.#wake();
    });
    const startedAt = performance.now();
    (queue.resuming.pop() ?? queue.starting.shift()?.run)?.();
    afterMicrotasks(() => {
      const ms = performance.now() - startedAt;
      queue.debtMs += ms;
      this.#usedMs += ms;
      this.#giveTurn();
    });
  }

  #nextQueue(): Queue | undefined {
    for (const [name, queue] of this.#queues) {
      const hasWork = queue.resuming.length + queue.starting.length > 0;
      if (hasWork && queue.debtMs < QUANTUM_MS) return queue;
      this.#queues.delete(name);
      queue.debtMs -= QUANTUM_MS;
      if (hasWork) this.#queues.set(name, queue);
    }
    return undefined;
  }
}

/** Node runs a tick that a microtask has asked for only once there are no more microtasks. */
function afterMicrotasks(callback: () => void): void {
  queueMicrotask(() => process.nextTick(callback));
}
