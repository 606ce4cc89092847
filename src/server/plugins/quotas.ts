import { LRUCache } from 'lru-cache';
import { type Caller, isOperator } from '../../features/access/caller.ts';
import { Failure } from '../../lib/errors.ts';
import { RateLimited } from '../errors.ts';
import type { OperationContext, Plugin } from '../exchange.ts';
import type { Metrics } from '../metrics.ts';
import type { TenantQuotas } from './tenant-quotas.ts';

export interface QuotaLimits {
  ratePerSecond: number;
  maxSubscriptions: number;
}

/** A key that has been idle may use this many seconds of its rate at once, as a page that is loading does. */
const BURST_SECONDS = 10;
const MAX_CALLERS = 200_000;

/** Each key's and each person's rate and open subscriptions on this replica. The admin token is exempt from both. */
export class Quotas {
  /** By the caller's id, so that a person gains nothing by having several tokens. */
  readonly #usage = new LRUCache<string, { allowance: number; at: number; subscriptions: number }>({
    maxSize: MAX_CALLERS,
    sizeCalculation: () => 1,
  });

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
    const usage = this.#usage.get(caller.id) ?? { allowance: Number.POSITIVE_INFINITY, at: 0, subscriptions: 0 };
    this.#usage.set(caller.id, usage);
    return usage;
  }
}

/** Counts one piece of work against the caller's rate, and resolves when it may begin. */
export function admit(quotas: Quotas, tenants: TenantQuotas, caller: Caller, params: object): Promise<void> {
  quotas.countOperation(caller);
  return tenants.firstTurn(caller, params);
}

/** Counts each operation once, valid or not, and has it wait for its tenant's turn. A stream counts until it ends. */
export function useQuotas(quotas: Quotas, tenants: TenantQuotas, metrics: Metrics): Plugin {
  function holdStream({ args }: { args: { contextValue: OperationContext } }): void {
    const { exchange, session, operation, isStream } = args.contextValue;
    if (!isStream) return;
    exchange.onEnd(quotas.countSubscription(session.caller));
    exchange.onEnd(tenants.holdSubscription(session.caller, operation));
    const labels = { transport: exchange.client.trace.transport };
    metrics.subscriptions.inc(labels);
    exchange.onEnd(() => metrics.subscriptions.dec(labels));
  }
  return {
    async onParams({ params, context: { session } }) {
      await admit(quotas, tenants, session.caller, params);
      if (session.failure) throw session.failure;
    },
    onExecute: holdStream,
    onSubscribe: holdStream,
  };
}
