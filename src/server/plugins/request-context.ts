import { setMaxListeners } from 'node:events';
import type { RequestContext } from '../../api/builder.ts';
import type { Session } from '../../features/access/sessions.ts';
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

  admitMutation(): void {
    this.#requireLogin();
    // The first mutation was counted against the rate with its operation.
    if (this.#mutations++ > 0) this.quotas.countOperation(this.session.caller);
  }

  async wait<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    this.#signal ??= this.abandoned();
    setMaxListeners(0, this.#signal);
    const uncount = this.quotas.countSubscription(this.session.caller);
    const result = await withChildSignal(this.#signal, (waiting) => {
      const stopListening = this.session.onEnd(() => waiting.abort());
      return work(waiting.signal).finally(stopListening);
    }).finally(uncount);
    this.#requireLogin();
    return result;
  }

  #requireLogin(): void {
    if (this.session.failure) throw this.session.failure;
  }
}
