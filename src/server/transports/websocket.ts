import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { ExecutionArgs } from 'graphql';
import { CloseCode, handleProtocols, makeServer } from 'graphql-ws';
import { WebSocketServer } from 'ws';
import type { Sessions } from '../../features/access/sessions.ts';
import type { Log } from '../../lib/log.ts';
import { Rejection } from '../errors.ts';
import type { Metrics } from '../metrics.ts';
import type { Pipeline } from '../pipeline.ts';
import { PER_MESSAGE_DEFLATE } from './deflate.ts';
import { bearerToken, tokenInParams } from './tokens.ts';
import { type SocketSettings, WebSocketConnection } from './websocket-connection.ts';

const GOING_AWAY = 1001;
/** How long a client has to answer the closing handshake. */
const CLOSE_MS = 1000;
/** `onSubscribe` has started the operation, and has put what follows it in the root value. */
const started = ({ rootValue }: ExecutionArgs) => rootValue as AsyncGenerator<never>;

/** GraphQL over WebSocket. graphql-ws speaks the protocol; a `WebSocketConnection` runs a socket's operations. */
export class WebSocketTransport {
  readonly #server: WebSocketServer;
  readonly #protocol;

  constructor(
    private readonly deps: { pipeline: Pipeline; sessions: Sessions; metrics: Metrics; log: Log },
    private readonly settings: SocketSettings,
  ) {
    // A message a little over the limit is read, so that it can fail alone, with its code.
    this.#server = new WebSocketServer({
      noServer: true,
      // One message of a socket at a time, so that thousands that come at once do not hold up the event loop.
      allowSynchronousEvents: false,
      handleProtocols,
      perMessageDeflate: PER_MESSAGE_DEFLATE,
      maxPayload: 2 * settings.maxBodyBytes,
    });
    this.#protocol = makeServer<
      Record<string, unknown>,
      { socket: WebSocketConnection; headerToken: string | undefined }
    >({
      connectionInitWaitTimeout: settings.socketAuthMs,
      onConnect: ({ extra, connectionParams }) =>
        extra.socket.signIn(deps.sessions.authenticate(tokenInParams(connectionParams) ?? extra.headerToken)),
      onSubscribe: ({ extra }, id, payload) => extra.socket.start(id, payload),
      execute: started,
      subscribe: started,
      onError: (_context, _id, _params, [error]) =>
        error?.originalError instanceof Rejection ? error.originalError.errors.map((each) => each.toJSON()) : undefined,
    });
  }

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    const headerToken = bearerToken(request.headers.authorization);
    this.#server.handleUpgrade(request, stream, head, (ws) => {
      const limitsWindow = request.headers['sec-websocket-extensions']?.includes('server_max_window_bits');
      const deflates = ws.extensions.includes('permessage-deflate') && !limitsWindow;
      const socket = new WebSocketConnection(ws, stream, deflates, this.deps.pipeline, this.settings);
      const closed = this.#protocol.opened(
        {
          protocol: ws.protocol,
          send: (text) => socket.send(text),
          // A reason may quote a client's id, and has room for 123 bytes.
          close: (code, reason) => ws.close(code, reason?.replace(/[^ -~]/g, '?').slice(0, 123)),
          onMessage: (handle) => socket.listen((text) => handle(text).catch(refuse)),
        },
        { socket, headerToken },
      );
      const refuse = (err: unknown) => {
        this.deps.log.debug({ err }, 'a WebSocket sent what the protocol does not allow');
        ws.close(CloseCode.BadRequest, 'Invalid message received');
      };
      this.deps.metrics.sockets.inc();
      ws.on('error', (err) => this.deps.log.debug({ err }, 'a WebSocket failed'));
      ws.on('close', () => {
        this.deps.metrics.sockets.dec();
        void closed();
      });
    });
  }

  /** Closes every socket with the code that tells a client to connect again. */
  stop(): void {
    for (const ws of this.#server.clients) ws.close(GOING_AWAY, 'The gateway is stopping');
    setTimeout(() => {
      for (const ws of this.#server.clients) ws.terminate();
    }, CLOSE_MS).unref();
    this.#server.close();
  }
}
