import { Mutex } from 'async-mutex';
import { Failure } from './errors.ts';

export interface BudgetLimits {
  maxCost: number;
  maxResultBytes: number;
}

/** What one execution may still spend. An estimate cannot know how long a list or a log is, so this counts them. */
export class Budget {
  /** Set once it is overdrawn. The whole result is then refused, and not only the fields that came last. */
  failure: Failure | undefined;
  #cost = 0;
  #bytes = 0;
  #reads: Mutex | undefined;

  constructor(private readonly limits: BudgetLimits) {}

  spend(cost: number): void {
    this.#cost += cost;
    if (this.#cost > this.limits.maxCost) this.failure ??= tooCostly(this.limits.maxCost);
    if (this.failure) throw this.failure;
  }

  /** Counts text that has been read into memory for this execution alone. */
  hold(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.limits.maxResultBytes) this.failure ??= tooLong(this.limits.maxResultBytes);
    if (this.failure) throw this.failure;
  }

  /** Runs reads whose size is known only afterwards one at a time, so that at most one is made past the limit. */
  read<T>(work: () => Promise<T>, bytesOf: (result: T) => number): Promise<T> {
    this.#reads ??= new Mutex();
    return this.#reads.runExclusive(async () => {
      this.hold(0);
      const result = await work();
      this.hold(bytesOf(result));
      return result;
    });
  }
}

export function tooCostly(maxCost: number): Failure {
  const remedy = 'lists multiply, so give each a smaller `first`, or ask for less';
  return new Failure('LIMIT_EXCEEDED', `the operation costs more than ${maxCost} (FAIRLEAD_MAX_COST): ${remedy}`);
}

export function tooLong(maxBytes: number): Failure {
  const limit = `the result has more than ${maxBytes} bytes (FAIRLEAD_MAX_RESULT_BYTES)`;
  return new Failure('LIMIT_EXCEEDED', `${limit}: ask for less at a time`);
}
