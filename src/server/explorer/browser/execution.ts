import { readOperation } from './operation.ts';
import { Output } from './output.ts';
import { type GraphqlRequest, post, type Result, type TokenSource } from './request.ts';
import { follow } from './stream.ts';

export type ExecutionState = 'waiting' | 'live' | 'reconnecting' | 'answered' | 'ended' | 'stopped';

/** One run of a tab's operation. It goes on whether or not its tab is open. */
export class Execution {
  readonly output: Output;
  state: ExecutionState = 'waiting';
  readonly #stopped = new AbortController();

  /** An `Authorization` among `headers` overrides the token. */
  constructor(
    request: GraphqlRequest,
    headers: Record<string, string>,
    token: TokenSource,
    private readonly onChange: () => void,
  ) {
    const operation = readOperation(request);
    const { signal } = this.#stopped;
    this.output = new Output(operation.kind);
    if (operation.kind === 'once') {
      void post(operation.request, token, { headers, signal }).then((result) => this.#update('answered', result));
      return;
    }
    const override = Object.entries(headers).find(([name]) => name.toLowerCase() === 'authorization')?.[1];
    follow(operation, override ? async () => String(override).replace(/^Bearer /i, '') : token, signal, {
      result: (result) => this.#update('live', result),
      connection: (isUp) => this.#update(isUp ? 'live' : 'reconnecting'),
      end: (errors) => this.#update('ended', errors),
    });
  }

  get isRunning(): boolean {
    return this.state === 'waiting' || this.state === 'live' || this.state === 'reconnecting';
  }

  stop(): void {
    this.#update('stopped');
    this.#stopped.abort();
  }

  #update(state: ExecutionState, result?: Result): void {
    if (!this.isRunning) return;
    this.state = state;
    if (result) this.output.add(result);
    this.onChange();
  }
}
