import type { DocumentNode } from 'graphql';
import { type Caller, isOperator, tenantOf } from '../../features/access/caller.ts';
import { Failure } from '../../lib/errors.ts';
import type { FairScheduler } from '../../lib/fair-scheduler.ts';
import { heapSize } from '../../lib/size.ts';
import { RateLimited } from '../errors.ts';
import type { Operation } from '../execution/operation.ts';

export interface TenantLimits {
  maxBacklogMs: number;
  maxBodyBytes: number;
  maxSubscriptionBytes: number;
}

interface Usage {
  /** Of the operations that are waiting for their first turn. */
  waitingBytes: number;
  subscriptionBytes: number;
  /** How many subscriptions use each document's text. */
  documents: Map<string, number>;
}

/** The operations that wait may be as large as this many of the largest. */
const WAITING_BODIES = 4;
/** The heap that a token takes in a syntax tree, and that a byte of a selector takes once it is parsed and indexed. */
const [TOKEN_BYTES, EXPANSION] = [250, 16];

/** Each tenant's share of the thread, and of the memory that subscriptions hold. The admin token is never refused. */
export class TenantQuotas {
  readonly #usage = new Map<string, Usage>();

  constructor(
    private readonly limits: TenantLimits,
    private readonly scheduler: FairScheduler,
  ) {}

  /** Resolves when a new operation may begin. It is refused if the tenant's earlier ones have piled up. */
  async firstTurn(caller: Caller, params: object): Promise<void> {
    const [tenant, { maxBacklogMs, maxBodyBytes }] = [tenantOf(caller), this.limits];
    const [usage, bytes] = [this.#usageOf(tenant), heapSize(params)];
    const isBehind =
      this.scheduler.backlogMs(tenant) > maxBacklogMs || usage.waitingBytes > WAITING_BODIES * maxBodyBytes;
    if (isBehind && !isOperator(caller))
      throw new RateLimited(
        "too many of the key's operations are waiting their turn (FAIRLEAD_MAX_BACKLOG_SECONDS)",
        1,
      );
    usage.waitingBytes += bytes;
    await this.scheduler.start(tenant);
    usage.waitingBytes -= bytes;
  }

  /** Returns what to call when the subscription has ended. A document that several use is counted once. */
  holdSubscription(caller: Caller, { document, variables }: Operation): () => void {
    const [usage, { maxSubscriptionBytes }] = [this.#usageOf(tenantOf(caller)), this.limits];
    const [text, ownBytes] = [document.loc?.source.body ?? '', EXPANSION * heapSize(variables)];
    const count = (step: 1 | -1) => {
      const users = (usage.documents.get(text) ?? 0) + step;
      const isFirstOrLast = users === Math.max(step, 0);
      usage.subscriptionBytes += step * (ownBytes + (isFirstOrLast ? sizeOf(document) : 0));
      if (users > 0) usage.documents.set(text, users);
      else usage.documents.delete(text);
    };
    count(1);
    if (usage.subscriptionBytes <= maxSubscriptionBytes || isOperator(caller)) return () => count(-1);
    count(-1);
    const limit = `a key's subscriptions may hold ${maxSubscriptionBytes} bytes (FAIRLEAD_MAX_SUBSCRIPTION_BYTES)`;
    throw new Failure('LIMIT_EXCEEDED', `${limit}: close some, or use shorter selectors and fewer distinct documents`);
  }

  #usageOf(tenant: string): Usage {
    const usage = this.#usage.get(tenant) ?? { waitingBytes: 0, subscriptionBytes: 0, documents: new Map() };
    this.#usage.set(tenant, usage);
    return usage;
  }
}

function sizeOf({ loc, tokenCount = 0 }: DocumentNode): number {
  return EXPANSION * (loc?.source.body.length ?? 0) + TOKEN_BYTES * tokenCount;
}
