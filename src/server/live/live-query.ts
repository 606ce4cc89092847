import { randomUUID } from 'node:crypto';
import type { ExecutionResult } from 'graphql';
import { THROTTLE_MS } from '../../api/live.ts';
import { Dependencies } from '../../data/dependencies.ts';
import type { Caller } from '../../features/access/caller.ts';
import { authoritiesOf } from '../../features/access/caller.ts';
import type { Capacity, Consumer } from '../../kube/cache/capacity.ts';
import { digest } from '../../lib/digest.ts';
import type { FairScheduler } from '../../lib/fair-scheduler.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { Trace } from '../errors.ts';
import { type Executor, streamQueue } from '../execution/executor.ts';
import type { Operation } from '../execution/operation.ts';
import type { Metrics } from '../metrics.ts';
import { type LiveResult, Subscriber } from './subscriber.ts';

export interface LiveServices {
  executor: Executor;
  fairScheduler: FairScheduler;
  capacity: Capacity;
  metrics: Metrics;
}

export interface LiveSpec {
  operation: Operation;
  caller: Caller;
  throttleMs: number;
  transport: Trace['transport'];
}

/**
 * After an execution a query rests for some four times as long as that takes a small core. This is reckoned from its cost
 * and size, since by the clock it would also pay for a slow cluster and for its neighbours' turns.
 */
const REST = { costPerMs: 400, bytesPerMs: 20_000, maxMs: 10_000 };
/** A result is kept as text and as objects. */
const HEAP_PER_BYTE = 3;

/** One query that is executed again when something that it read has changed, for all who subscribe to it. */
export class LiveQuery implements Consumer {
  readonly isIdle = false;
  readonly #subscribers = new Set<Subscriber>();
  /** Those who wait for their first result, which must come from an execution that began after they did. */
  #joining: Subscriber[] = [];
  readonly #trace: Trace;
  #dependencies: Dependencies | undefined;
  /** The digest of the last result that went to all. */
  #published: string | undefined;
  #isInvalid = false;
  /** The times before which it is not executed at all, and not for a change. */
  #restEnd = 0;
  #throttleEnd = 0;
  /** Set while it is executing or waiting to. */
  #wakeup: Wakeup | undefined;
  #hasEnded = false;

  constructor(
    private readonly services: LiveServices,
    private readonly spec: LiveSpec,
    private readonly onEnd: () => void,
  ) {
    // Its errors are sent to all, so they name no subscriber's own request.
    this.#trace = { requestId: randomUUID(), transport: spec.transport };
  }

  get project(): string {
    return authoritiesOf(this.spec.caller)[0]?.projectId ?? '';
  }

  tenants(): Set<string> {
    return new Set(this.#eachTenant());
  }

  subscribe(tenant: string, wantsPatches: boolean): AsyncIterableIterator<ExecutionResult> {
    const subscriber: Subscriber = new Subscriber(tenant, wantsPatches, () => {
      this.#subscribers.delete(subscriber);
      if (this.#subscribers.size === 0) this.end();
    });
    this.#subscribers.add(subscriber);
    this.#joining.push(subscriber);
    this.#wake();
    return subscriber.results;
  }

  end(failure?: Error): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#dependencies?.close();
    this.services.capacity.free(this);
    this.onEnd();
    this.#wakeup?.wake();
    for (const subscriber of this.#subscribers) subscriber.end(failure);
  }

  readonly #invalidate = (): void => {
    if (this.#isInvalid) return;
    this.#isInvalid = true;
    if (!this.#wakeup) this.#wake();
  };

  #wake(): void {
    this.#wakeup?.wake();
    if (this.#wakeup) return;
    this.#wakeup = new Wakeup();
    this.#run(this.#wakeup).catch((error) => this.end(error));
  }

  async #run(wakeup: Wakeup): Promise<void> {
    // Not at once, so that the events of one network read share an execution.
    await new Promise(setImmediate);
    while (!this.#hasEnded && (this.#isInvalid || this.#joining.length > 0)) {
      const dueAt = this.#joining.length > 0 ? this.#restEnd : Math.max(this.#restEnd, this.#throttleEnd);
      if (dueAt > performance.now()) {
        await wakeup.wait(undefined, dueAt - performance.now());
        continue;
      }
      const tenant = await this.#turn(wakeup);
      if (!this.#hasEnded) await this.#execute(tenant);
    }
    this.#wakeup = undefined;
  }

  /** Waits in the shortest of its tenants' queues, and looks again when somebody joins. Gives whose turn it is. */
  async #turn(wakeup: Wakeup): Promise<string> {
    const { fairScheduler } = this.services;
    const asked = new Set<string>();
    let granted: string | undefined;
    while (granted === undefined && !this.#hasEnded) {
      const [queue, tenant] = fairScheduler.leastBusy(this.#eachTenant(), streamQueue);
      const grant = () => {
        if (granted !== undefined) return;
        granted = tenant;
        wakeup.wake();
      };
      if (!asked.has(queue)) void fairScheduler.start(queue).then(grant);
      asked.add(queue);
      await wakeup.wait();
    }
    return granted ?? '';
  }

  async #execute(tenantId: string): Promise<void> {
    const [{ executor, fairScheduler, capacity, metrics }, { operation, throttleMs }] = [this.services, this.spec];
    const [joining, queue, startedAt] = [this.#joining, streamQueue(tenantId), performance.now()];
    // Inside the throttle's window, a result is only for those who join.
    const isForAll = startedAt >= this.#throttleEnd;
    this.#joining = [];
    if (isForAll) this.#isInvalid = false;

    const nextTurn = () => fairScheduler.start(queue);
    const dependencies = new Dependencies(this.#invalidate, { isRepeat: joining.length === 0, nextTurn });
    const caller = { ...this.spec.caller, tenantId, dependencies };
    metrics.liveExecutions.inc();
    const rendering = executor.render({ operation, caller, queue, trace: this.#trace });
    const { result, json, cost } = await rendering.finally(() => {
      // Only now, so that the mirrors are never without a holder.
      this.#dependencies?.close();
      this.#dependencies = dependencies;
      if (this.#hasEnded) dependencies.close();
    });
    if (this.#hasEnded) return;
    // Not every cause of an error can be watched.
    if (result.errors) dependencies.poll();

    const latest: LiveResult = { result, digest: digest(json) };
    const isNew = this.#published !== undefined && this.#published !== latest.digest;
    for (const subscriber of joining) subscriber.start(latest);
    if (isForAll) {
      for (const subscriber of this.#subscribers) subscriber.update(latest);
      this.#published = latest.digest;
      // A lone change goes out at once, so only a result that was sent for a change opens a whole window.
      if (isNew) this.#throttleEnd = startedAt + throttleMs;
      else if (joining.length === 0) this.#throttleEnd = startedAt + Math.min(throttleMs, THROTTLE_MS.default);
    } else this.#isInvalid ||= isNew;

    const restMs = Math.floor(cost / REST.costPerMs + json.length / REST.bytesPerMs);
    this.#restEnd = performance.now() + Math.min(restMs, REST.maxMs);
    capacity.charge(this, { objects: 0, bytes: HEAP_PER_BYTE * json.length + dependencies.bytes, watches: 0 });
  }

  *#eachTenant(): Generator<string> {
    for (const { tenant } of this.#subscribers) yield tenant;
  }
}
