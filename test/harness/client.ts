import type { FormattedExecutionResult, GraphQLFormattedError } from 'graphql';
import { createClient as createSseClient } from 'graphql-sse';
import { createClient as createWsClient } from 'graphql-ws';
import { WebSocket } from 'ws';
import { Stream } from './stream.ts';

export const TRANSPORTS = ['http', 'sse', 'ws'] as const;
export const STREAM_TRANSPORTS = ['ws', 'sse'] as const;
export type Transport = (typeof TRANSPORTS)[number];
export type StreamTransport = (typeof STREAM_TRANSPORTS)[number];
export type Variables = Record<string, unknown>;

interface Sink {
  next(result: FormattedExecutionResult): void;
  end(errors?: readonly GraphQLFormattedError[]): void;
}

/** One token's client for a gateway, on the libraries that users use. It never reconnects by itself. */
export class Client {
  readonly #closers = new Set<() => void>();

  constructor(
    readonly url: string,
    readonly token: string | undefined,
    private readonly moreHeaders: Record<string, string> = {},
  ) {}

  get headers(): Record<string, string> {
    return { ...(this.token !== undefined && { authorization: `Bearer ${this.token}` }), ...this.moreHeaders };
  }

  with(headers: Record<string, string>): Client {
    return new Client(this.url, this.token, headers);
  }

  /** The whole result of a query or mutation. */
  async request<Data = unknown>(query: string, variables?: Variables, transport: Transport = 'http') {
    const result = await (transport === 'http'
      ? this.#post(query, variables)
      : this.#once(query, variables, transport));
    // A test says what shape its own query has.
    return result as FormattedExecutionResult<Data>;
  }

  /** The data of an operation that must succeed. */
  async data<Data = unknown>(query: string, variables?: Variables, transport?: Transport): Promise<Data> {
    const { data, errors } = await this.request<Data>(query, variables, transport);
    if (errors || !data) throw new Error(`${JSON.stringify(errors)} from ${query}`);
    return data;
  }

  /** The code of an operation's first error, or OK. */
  async code(query: string, variables?: Variables, transport?: Transport): Promise<string> {
    const [error] = (await this.request(query, variables, transport)).errors ?? [];
    return error ? String(error.extensions?.code ?? error.message) : 'OK';
  }

  /** The `fields` of a mutation's payload. */
  async mutate<Payload = unknown>(name: string, input: object, fields = '__typename'): Promise<Payload> {
    return (await this.data<{ payload: Payload }>(mutationOf(name, fields), { input })).payload;
  }

  /** A mutation's first error as `CODE: message`, or OK. */
  async failure(name: string, input: object): Promise<string> {
    const [error] = (await this.request(mutationOf(name, '__typename'), { input })).errors ?? [];
    return error ? `${error.extensions?.code}: ${error.message}` : 'OK';
  }

  /** Each subscription has a connection of its own. */
  subscribe<Batch>(query: string, variables?: Variables, transport: StreamTransport = 'ws'): Stream<Batch> {
    const stream = new Stream<Batch>();
    const sink: Sink = { next: (result) => stream.receive(result), end: (errors) => stream.end(errors) };
    stream.close = this.open({ query, variables }, transport, sink);
    return stream;
  }

  close(): void {
    for (const close of this.#closers) close();
  }

  async #post(query: string, variables?: Variables): Promise<unknown> {
    const headers = { ...this.headers, 'content-type': 'application/json' };
    return (await fetch(this.url, { method: 'POST', headers, body: JSON.stringify({ query, variables }) })).json();
  }

  #once(query: string, variables: Variables | undefined, transport: StreamTransport): Promise<unknown> {
    return new Promise((resolve) => {
      this.open({ query, variables }, transport, { next: resolve, end: (errors) => resolve({ errors }) });
    });
  }

  /** Starts any operation, and gives the way to stop it. */
  open(
    params: { query: string; variables?: Variables; extensions?: Variables },
    transport: StreamTransport,
    sink: Sink,
  ): () => void {
    const client = transport === 'ws' ? this.#wsClient() : this.#sseClient();
    const close = client.subscribe(params, {
      // Both libraries give a result as it was on the wire.
      next: (result: unknown) => sink.next(result as FormattedExecutionResult),
      error: (error: unknown) => sink.end(Array.isArray(error) ? error : [{ message: describe(error) }]),
      complete: () => sink.end(),
    });
    this.#closers.add(close);
    return close;
  }

  #wsClient() {
    const url = this.url.replace('http', 'ws');
    return createWsClient({ url, webSocketImpl: WebSocket, connectionParams: this.headers, retryAttempts: 0 });
  }

  /** graphql-sse drops the body of a 401, where the error is, so the status is hidden from it. */
  #sseClient() {
    const fetchFn: typeof fetch = async (input, init) => new Response((await fetch(input, init)).body);
    return createSseClient({ url: this.url, headers: this.headers, retryAttempts: 0, fetchFn });
  }
}

export function mutationOf(name: string, fields: string): string {
  const type = `${name.charAt(0).toUpperCase()}${name.slice(1)}Input`;
  return `mutation ($input: ${type}!) { payload: ${name}(input: $input) { ${fields} } }`;
}

function describe(error: unknown): string {
  if (error instanceof Error) return `BROKEN ${error.message}`;
  return `CLOSED ${typeof error === 'object' && error && 'code' in error ? error.code : ''}`;
}
