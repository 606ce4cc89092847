import { type Caller, isOperator } from '../../features/access/caller.ts';
import { Failure } from '../../lib/errors.ts';

export interface QuotaLimits {
  ratePerSecond: number;
  maxSubscriptions: number;
}

/** A key that has been idle may use this many seconds of its rate at once, as a page that is loading does. */
const BURST_SECONDS = 10;

export class RateLimited extends Failure {
  constructor(
    limit: string,
    readonly retryAfterSeconds: number,
  ) {
    super('LIMIT_EXCEEDED', `${limit}: try again in ${retryAfterSeconds} s`);
  }
}

/** Each key's rate and open subscriptions on this replica. The admin token is exempt from both. */
export class Quotas {
  /** A key has one `Caller` for as long as it is good. */
  readonly #usage = new WeakMap<Caller, { allowance: number; at: number; subscriptions: number }>();

  constructor(private readonly limits: QuotaLimits) {}

  countOperation(caller: Caller): void {
    if (isOperator(caller)) return;
    const [usage, now, { ratePerSecond }] = [this.#usageOf(caller), performance.now(), this.limits];
    usage.allowance = Math.min(
      usage.allowance + ((now - usage.at) / 1000) * ratePerSecond,
      BURST_SECONDS * ratePerSecond,
    );
    usage.at = now;
    if (usage.allowance < 1) {
      const limit = `a key may send ${ratePerSecond} operations a second (FAIRLEAD_MAX_RATE)`;
      throw new RateLimited(limit, Math.ceil((1 - usage.allowance) / ratePerSecond));
    }
    usage.allowance--;
  }

  /** Returns what to call when the subscription has ended. */
  countSubscription(caller: Caller): () => void {
    const [usage, { maxSubscriptions }] = [this.#usageOf(caller), this.limits];
    if (usage.subscriptions >= maxSubscriptions && !isOperator(caller)) {
      const limit = `a key may have ${maxSubscriptions} subscriptions open (FAIRLEAD_MAX_SUBSCRIPTIONS)`;
      throw new Failure('LIMIT_EXCEEDED', `${limit}: close one first`);
    }
    usage.subscriptions++;
    return () => void usage.subscriptions--;
  }

  #usageOf(caller: Caller) {
    const usage = this.#usage.get(caller) ?? { allowance: Number.POSITIVE_INFINITY, at: 0, subscriptions: 0 };
    this.#usage.set(caller, usage);
    return usage;
  }
}
