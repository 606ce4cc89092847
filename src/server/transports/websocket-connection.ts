import { randomUUID } from 'node:crypto';
import type { Duplex } from 'node:stream';
import type { ExecutionArgs, GraphQLError } from 'graphql';
import { CloseCode, type SubscribePayload } from 'graphql-ws';
import type { WebSocket } from 'ws';
import type { Session } from '../../features/access/session.ts';
import { failedWith } from '../../lib/errors.ts';
import { Wakeup } from '../../lib/wait.ts';
import { Rejection } from '../errors.ts';
import type { Client } from '../exchange.ts';
import type { Operation } from '../execution/operation.ts';
import type { Pipeline } from '../pipeline.ts';
import { bodyTooLarge } from '../plugins/limits.ts';
import { DEFLATE_FROM_BYTES, deflateBetween } from './deflate.ts';
import { deliver, type ResultSink } from './deliver.ts';
import { writeTextFrame } from './frames.ts';
import { Heartbeat } from './heartbeat.ts';

export interface SocketSettings {
  heartbeatMs: number;
  socketAuthMs: number;
  maxBodyBytes: number;
}

const TRY_AGAIN_LATER = 1013;
/** The pause before a socket is closed for a bad token, so that operations in transit get their error too. */
const CLOSE_DELAY_MS = 50;
const SUFFIX = Buffer.from('}');
const DONE = { done: true, value: undefined } as const;

/**
 * One client's WebSocket. A bad token does not fail the handshake, where a client would get only a close code: its
 * operations fail with UNAUTHENTICATED, as on the other transports, and then the socket is closed.
 */
export class WebSocketConnection {
  readonly #heartbeat: Heartbeat;
  #login: { session: Session } | { error: unknown } = { error: undefined };
  #lastMessageBytes = 0;
  readonly #finished = new Wakeup();
  /** What stops each operation that is running, by its id. */
  readonly #running = new Map<string, AbortController>();

  constructor(
    private readonly ws: WebSocket,
    private readonly stream: Duplex,
    /** Whether the client takes messages that are compressed with the largest window. */
    private readonly deflates: boolean,
    private readonly pipeline: Pipeline,
    private readonly settings: SocketSettings,
  ) {
    this.#heartbeat = new Heartbeat(stream, settings.heartbeatMs, () => ws.ping());
    ws.on('pong', () => this.#heartbeat.markAlive());
    ws.on('close', () => {
      // With a reason, since to make the default one is slow, and ten thousand sockets may close at once.
      for (const stopped of this.#running.values()) stopped.abort(null);
    });
  }

  listen(handle: (text: string) => void): void {
    this.ws.on('message', (data: Buffer) => {
      this.#heartbeat.markAlive();
      this.#lastMessageBytes = data.length;
      handle(data.toString());
      // A client that asks without reading would otherwise pile up answers.
      const backpressure = this.ws.isPaused ? undefined : this.#heartbeat.backpressure();
      if (backpressure) this.ws.pause();
      void backpressure?.then(() => this.ws.resume());
    });
  }

  send(text: string): void {
    this.ws.send(text);
  }

  async signIn(authenticating: Promise<Session>): Promise<void> {
    try {
      const session = await authenticating;
      this.#login = { session };
      if (this.ws.readyState === this.ws.CLOSED) return;
      const stopListening = session.onEnd(() => this.#closeWithError(session.failure));
      this.ws.once('close', stopListening);
    } catch (error) {
      this.#login = { error };
      setTimeout(() => this.#closeWithError(error), this.settings.socketAuthMs).unref();
    }
  }

  /**
   * Starts an operation in the pipeline. Once it is valid, this gives graphql-ws its document and, as the root value, what
   * to iterate. Otherwise it gives the errors.
   */
  start(id: string, payload: SubscribePayload): Promise<ExecutionArgs | readonly GraphQLError[]> {
    // graphql-ws takes an id again once the client has completed it, which it cannot tell an operation that is starting.
    this.#running.get(id)?.abort();
    const stopped = new AbortController();
    this.#running.set(id, stopped);
    return new Promise((resolve) => {
      // If graphql-ws heard of an operation that has been replaced, it would end the one that now has the id.
      const answer: typeof resolve = (value) => this.#running.get(id) === stopped && resolve(value);
      const accept = ({ schema, document, definition }: Operation) =>
        answer({ schema, document, operationName: definition.name?.value, rootValue: awaiting(ending, stopped) });
      const ending: ReturnType<typeof deliver> = this.#run(id, payload, stopped, accept).then((errors) => {
        if (errors) answer(errors);
        if (this.#running.get(id) === stopped) this.#running.delete(id);
        this.#finished.wake();
        return errors;
      });
    });
  }

  async #run(id: string, payload: SubscribePayload, stopped: AbortController, onValid: (operation: Operation) => void) {
    const [login, bytes] = [this.#login, this.#lastMessageBytes];
    const client: Client = {
      trace: { requestId: randomUUID(), transport: 'ws' },
      authenticate: async () => {
        if ('error' in login) {
          this.#closeWithError(login.error);
          throw login.error;
        }
        if (login.session.failure) throw login.session.failure;
        if (bytes > this.settings.maxBodyBytes) throw bodyTooLarge(this.settings.maxBodyBytes);
        return login.session;
      },
      accept(operation) {
        onValid(operation);
        return true;
      },
      abandoned: () => stopped.signal,
    };
    const exchange = this.pipeline.begin(client);
    const { query, operationName, variables, extensions } = payload;
    const params = {
      query,
      operationName: operationName || undefined,
      variables: variables ?? undefined,
      extensions: extensions ?? undefined,
    };
    const outcome = await this.pipeline.run(params, exchange);
    // A mutation's result is written at once, since a gateway that is stopping does not wait for more than that.
    const deflates = this.deflates && exchange.operation?.definition.operation !== 'mutation';
    return deliver(outcome, exchange, this.#sinkFor(id, stopped, deflates));
  }

  #sinkFor(id: string, stopped: AbortController, deflates: boolean): ResultSink {
    const { signal } = stopped;
    const prefix = Buffer.from(`{"id":${JSON.stringify(id)},"type":"next","payload":`);
    const write = (parts: Buffer[], isCompressed: boolean) => {
      if (this.ws.readyState === this.ws.OPEN) writeTextFrame(this.stream, parts, isCompressed);
      return this.#heartbeat.backpressure(signal);
    };
    const send = (json: Buffer) =>
      deflates && json.length >= DEFLATE_FROM_BYTES
        ? deflateBetween(prefix, json, SUFFIX).then((parts) => (signal.aborted ? undefined : write(parts, true)))
        : write([prefix, json, SUFFIX], false);
    return { send, signal, stop: () => stopped.abort() };
  }

  /** Closes the socket once its operations have had their errors. */
  #closeWithError(error: unknown): void {
    const [code, reason] = failedWith(error, 'UNAUTHENTICATED')
      ? [CloseCode.Forbidden, 'UNAUTHENTICATED']
      : [TRY_AGAIN_LATER, 'UNAVAILABLE'];
    void this.#finished
      .until(() => this.#running.size === 0)
      .then(() => setTimeout(() => this.ws.close(code, reason), CLOSE_DELAY_MS).unref());
  }
}

/** What graphql-ws iterates for an operation. It yields nothing, since results are sent as bytes that sockets share. */
function awaiting(ending: ReturnType<typeof deliver>, stopped: AbortController): AsyncGenerator<never> {
  let finish: (() => void) | undefined;
  const steps = {
    [Symbol.toStringTag]: 'AsyncGenerator',
    [Symbol.asyncIterator]: () => steps,
    next: () =>
      new Promise<typeof DONE>((resolve, reject) => {
        finish = () => resolve(DONE);
        ending.then((errors) => (errors ? reject(new Rejection(errors)) : resolve(DONE)), reject);
      }),
    async return() {
      stopped.abort();
      finish?.();
      return DONE;
    },
    throw: (error: unknown) => Promise.reject(error),
  };
  return steps;
}
