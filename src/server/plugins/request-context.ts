import { setMaxListeners } from 'node:events';
import type { RequestContext } from '../../api/builder.ts';
import type { Caller } from '../../features/access/caller.ts';
import type { Session } from '../../features/access/session.ts';
import { grantsChanged } from '../../features/access/session.ts';
import { withChildSignal } from '../../lib/abortable.ts';
import type { Quotas } from './quotas.ts';

/** Keeps checking the key of a query or mutation while it runs, which with aliases can take hours. */
export class SessionRequestContext implements RequestContext {
  #signal: AbortSignal | undefined;
  #mutations = 0;

  /** `abandoned` gives a signal that aborts when the client has gone. Few operations need one. */
  constructor(
    private readonly session: Session,
    private readonly quotas: Quotas,
    private readonly abandoned: () => AbortSignal,
  ) {}

  get token(): string {
    return this.session.token;
  }

  admitMutation(): Caller {
    this.#requireLogin();
    // The first mutation was counted against the rate with its operation.
    if (this.#mutations++ > 0) this.quotas.countOperation(this.session.caller);
    return this.session.caller;
  }

  async wait<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    this.#signal ??= this.abandoned();
    setMaxListeners(0, this.#signal);
    const { caller } = this.session;
    const uncount = this.quotas.countSubscription(caller);
    const result = await withChildSignal(this.#signal, (waiting) => {
      const abort = () => waiting.abort();
      const [ignoreEnd, ignoreChange] = [this.session.onEnd(abort), this.session.onChange(abort)];
      return work(waiting.signal).finally(ignoreEnd).finally(ignoreChange);
    }).finally(uncount);
    this.#requireLogin();
    if (this.session.caller !== caller) throw grantsChanged();
    return result;
  }

  #requireLogin(): void {
    if (this.session.failure) throw this.session.failure;
  }
}
