import { Mutex, Semaphore } from 'async-mutex';
import { Failure } from './errors.ts';

export interface BudgetLimits {
  maxCost: number;
  maxResultBytes: number;
}

/** A few milliseconds of execution. */
const COST_PER_TURN = 1000;
const REQUESTS_AT_ONCE = 8;

/** What one execution may still spend. Nobody knows beforehand how long a list or a log is, so this counts them. */
export class Budget {
  /** Set once it is overdrawn. The whole result is then refused, and not only the fields that came last. */
  failure: Failure | undefined;
  #cost = 0;
  #bytes = 0;
  #reads: Mutex | undefined;
  #requests: Semaphore | undefined;

  readonly #costOfList = new Map<string, number>();
  #costInTurn = 0;
  /** The latest turn that has been asked for, until it comes. */
  #turn: Promise<void> | undefined;

  /** `nextTurn` lets others run, and resolves when this execution may go on. */
  constructor(
    private readonly limits: BudgetLimits,
    readonly nextTurn: () => Promise<void>,
  ) {}

  /** What has been paid for items so far. */
  get cost(): number {
    return this.#cost;
  }

  /** Pays for the items of the list at `path`. */
  spend(cost: number, path: string): void {
    this.#cost += cost;
    this.#costOfList.set(path, (this.#costOfList.get(path) ?? 0) + cost);
    if (this.#cost > this.limits.maxCost && !this.failure) {
      const [costliest] = [...this.#costOfList].reduce((top, each) => (each[1] > top[1] ? each : top));
      this.failure = tooCostly(
        this.limits.maxCost,
        `most went on the list \`${costliest}\`, so give it a smaller \`first\`, or ask less of its items`,
      );
    }
    if (this.failure) throw this.failure;
  }

  /** Spreads a list's items over turns. The executor goes on with an item that is a promise once it resolves. */
  pace<T>(items: T[], costEach: number): (T | Promise<T>)[] {
    return items.map((item) => {
      this.#costInTurn += costEach;
      if (this.#costInTurn > COST_PER_TURN) {
        const turn = this.nextTurn().then(() => {
          if (this.#turn === turn) this.#turn = undefined;
        });
        [this.#turn, this.#costInTurn] = [turn, costEach];
      }
      return this.#turn?.then(() => item) ?? item;
    });
  }

  /** Counts text that has been read into memory for this execution alone. */
  hold(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.limits.maxResultBytes) this.failure ??= tooLong(this.limits.maxResultBytes);
    if (this.failure) throw this.failure;
  }

  /** Runs the requests that a list's items cause a few at a time. */
  request<T>(work: () => Promise<T>): Promise<T> {
    this.#requests ??= new Semaphore(REQUESTS_AT_ONCE);
    return this.#requests.runExclusive(work);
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

export function tooCostly(maxCost: number, remedy: string): Failure {
  return new Failure('LIMIT_EXCEEDED', `the operation costs more than ${maxCost} (FAIRLEAD_MAX_COST): ${remedy}`);
}

export function tooLong(maxBytes: number): Failure {
  const limit = `the result has more than ${maxBytes} bytes (FAIRLEAD_MAX_RESULT_BYTES)`;
  return new Failure('LIMIT_EXCEEDED', `${limit}: ask for less at a time`);
}
