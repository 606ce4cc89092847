import { Failure } from '../../lib/errors.ts';
import type { Caller } from './caller.ts';

/** An authenticated caller. The session ends when its token is revoked or expires. A person's grants can change within it. */
export class Session {
  /** Why it has ended. */
  failure: Failure | undefined;
  /** When the key's `lastUsedAt` was last written. */
  notedAt = 0;
  // Not an AbortSignal, whose listeners are a list that ten thousand streams would each have to search.
  readonly #onEnd = new Set<() => void>();
  readonly #onChange = new Set<() => void>();
  // Private, so that it is in nothing that prints a session.
  readonly #token: string;

  constructor(
    public caller: Caller,
    token: string,
  ) {
    this.#token = token;
  }

  get token(): string {
    return this.#token;
  }

  /** Whether a socket or a stream is open with it. */
  get isConnected(): boolean {
    return this.#onEnd.size > 0;
  }

  /** Calls `listener` when the token is revoked or expires, or now if it has. Returns the way to stop listening. */
  onEnd(listener: () => void): () => void {
    if (this.failure) listener();
    else this.#onEnd.add(listener);
    return () => this.#onEnd.delete(listener);
  }

  /** Calls `listener` each time that `caller` has been replaced. Returns the way to stop listening. */
  onChange(listener: () => void): () => void {
    this.#onChange.add(listener);
    return () => this.#onChange.delete(listener);
  }

  change(caller: Caller): void {
    this.caller = caller;
    for (const listener of [...this.#onChange]) listener();
  }

  end(reason: string): void {
    this.failure = new Failure('UNAUTHENTICATED', reason);
    for (const listener of this.#onEnd) listener();
  }
}

/** Ends what cannot go on under other grants. Clients take this code as the sign to subscribe again. */
export function grantsChanged(): Failure {
  return new Failure('UNAUTHENTICATED', 'your grants have changed: send the operation again');
}
