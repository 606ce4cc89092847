import { randomUUID } from 'node:crypto';
import type { Duplex } from 'node:stream';
import { CloseCode } from 'graphql-ws';
import type { WebSocket } from 'ws';
import type { Session } from '../../features/access/sessions.ts';
import { failedWith } from '../../lib/errors.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { Operations } from '../operations.ts';
import type { Params } from '../plugins/documents.ts';
import { Rejection, type Trace } from '../plugins/errors.ts';
import { bodyTooLarge } from '../plugins/limits.ts';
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
  #running = 0;

  constructor(
    private readonly ws: WebSocket,
    private readonly stream: Duplex,
    private readonly operations: Operations,
    private readonly settings: SocketSettings,
  ) {
    this.#heartbeat = new Heartbeat(stream, settings.heartbeatMs, () => ws.ping());
    ws.on('pong', () => this.#heartbeat.markAlive());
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
   * What graphql-ws iterates for one operation. It yields nothing: its one step sends every result itself, as bytes
   * that other sockets share. It exists at once, so `return` reaches an operation that is still starting.
   */
  operation(id: string, params: Params): AsyncGenerator<never> {
    const stopped = new AbortController();
    const bytes = this.#lastMessageBytes;
    let finish: (() => void) | undefined;
    const steps = {
      [Symbol.toStringTag]: 'AsyncGenerator',
      [Symbol.asyncIterator]: () => steps,
      next: () =>
        new Promise<typeof DONE>((resolve, reject) => {
          finish = () => resolve(DONE);
          this.#run(id, params, bytes, stopped).then(finish, reject);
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

  async #run(id: string, params: Params, bytes: number, stopped: AbortController): Promise<void> {
    const trace: Trace = { requestId: randomUUID(), transport: 'ws' };
    const { signal } = stopped;
    const prefix = Buffer.from(`{"id":${JSON.stringify(id)},"type":"next","payload":`);
    const send = (json: Buffer) => {
      if (this.ws.readyState === this.ws.OPEN) writeTextFrame(this.stream, [prefix, json, SUFFIX]);
      return this.#heartbeat.backpressure(signal);
    };
    const login = this.#login;
    let stopListening: (() => void) | undefined;
    this.#running++;
    try {
      if ('error' in login) {
        this.#closeWithError(login.error);
        throw login.error;
      }
      const { session } = login;
      if (session.failure) throw session.failure;
      if (bytes > this.settings.maxBodyBytes) throw bodyTooLarge(this.settings.maxBodyBytes);
      const operation = await this.operations.prepare(params, session);
      // A query or mutation that has begun gets its result, as it does over HTTP.
      if (operation.definition.operation === 'subscription') stopListening = session.onEnd(() => stopped.abort());
      await this.operations.deliver(operation, session, trace, { send, signal });
      if (signal.aborted && session.failure) throw session.failure;
    } catch (error) {
      throw new Rejection(this.operations.refuse(error, trace));
    } finally {
      stopListening?.();
      this.#running--;
      this.#finished.wake();
    }
  }

  /** Closes the socket once its operations have had their errors. */
  #closeWithError(error: unknown): void {
    const [code, reason] = failedWith(error, 'UNAUTHENTICATED')
      ? [CloseCode.Forbidden, 'UNAUTHENTICATED']
      : [TRY_AGAIN_LATER, 'UNAVAILABLE'];
    void this.#finished
      .until(() => this.#running === 0)
      .then(() => setTimeout(() => this.ws.close(code, reason), CLOSE_DELAY_MS).unref());
  }
}
