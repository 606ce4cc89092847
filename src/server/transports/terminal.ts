import { randomUUID } from 'node:crypto';
import { on } from 'node:events';
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { z } from 'zod';
import type { TerminalEnd, Terminals } from '../../features/terminals/terminals.ts';
import type { TerminalSize } from '../../kube/streams/terminal.ts';
import { type ErrorCode, Failure } from '../../lib/errors.ts';
import { readJson } from '../../lib/json.ts';
import type { Log } from '../../lib/log.ts';
import { codeOf, formatErrors } from '../errors.ts';
import { Heartbeat } from './heartbeat.ts';

const MAX_FRAME_BYTES = 2 ** 20;
/** Past this many frames that the pod has not taken, the client's socket is not read. */
const QUEUED_FRAMES = 4;
const [NORMAL, GOING_AWAY, BAD_REQUEST] = [1000, 1001, 4400];
const CLOSE_CODES: Partial<Record<ErrorCode, number>> = {
  UNAUTHENTICATED: 4403,
  FORBIDDEN: 4403,
  UNAVAILABLE: 1013,
  LIMIT_EXCEEDED: 1013,
  INTERNAL: 1011,
};
const STOPPING = new Failure('UNAVAILABLE', 'the gateway is stopping: open another terminal');
/** How long a client has to answer the closing handshake when the gateway stops. */
const CLOSE_MS = 1000;

const cells = z.int().min(1).max(65_535);
const Size = z.object({ cols: cells, rows: cells });

/**
 * Terminals over WebSocket. Binary frames are the terminal's bytes, a client's text frame is its size, and the
 * gateway's only text frame is the end. A bad ticket gets such an end too, since a browser hides a failed handshake.
 */
export class TerminalTransport {
  readonly #server = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_FRAME_BYTES,
    allowSynchronousEvents: false,
  });
  /** What ends each terminal, and the promise of its end. */
  readonly #serving = new Map<AbortController, Promise<void>>();

  constructor(
    private readonly deps: { terminals: Terminals; log: Log },
    private readonly settings: { heartbeatMs: number },
  ) {}

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    const ticket = new URLSearchParams(request.url?.split('?')[1]).get('ticket') ?? '';
    this.#server.handleUpgrade(request, stream, head, (ws) => {
      const ending = new AbortController();
      this.#serving.set(
        ending,
        this.#serve(ws, stream, ticket, ending).finally(() => this.#serving.delete(ending)),
      );
    });
  }

  /** Ends every terminal, and resolves once their ends have been recorded. */
  async stop(): Promise<void> {
    this.#server.close();
    for (const ending of this.#serving.keys()) ending.abort(STOPPING);
    setTimeout(() => {
      for (const ws of this.#server.clients) ws.terminate();
    }, CLOSE_MS).unref();
    await Promise.all(this.#serving.values());
  }

  async #serve(ws: WebSocket, stream: Duplex, ticket: string, ending: AbortController): Promise<void> {
    const heartbeat = new Heartbeat(stream, this.settings.heartbeatMs, () => {
      // Its pongs are behind the input that waits.
      if (ws.isPaused) heartbeat.markAlive();
      ws.ping();
    });
    ws.on('pong', () => heartbeat.markAlive());
    ws.on('close', () => ending.abort(null));
    // ws has closed the socket with the code for the fault, such as 1009 for a frame that is too large.
    ws.on('error', () => ending.abort(new Failure('INVALID_INPUT', 'the client broke the WebSocket protocol')));
    const frames = on(ws, 'message', { close: ['close'], highWaterMark: QUEUED_FRAMES });
    await this.deps.terminals.serve(ticket, {
      input: inputOf(frames, ending),
      signal: ending.signal,
      write(bytes, signal) {
        ws.send(bytes);
        return heartbeat.backpressure(signal);
      },
      end: (end) => {
        // The client's half of the closing handshake comes after any input that is left.
        void frames.return?.();
        ws.resume();
        this.#close(ws, end);
      },
    });
  }

  #close(ws: WebSocket, { exitCode, error: thrown }: TerminalEnd): void {
    const trace = { requestId: randomUUID(), transport: 'terminal' } as const;
    const [error] = thrown === undefined ? [] : formatErrors(thrown, trace, this.deps.log);
    if (ws.readyState !== ws.OPEN) return;
    if (error) {
      const code = codeOf(error);
      ws.send(JSON.stringify({ error: { code, message: error.message } }));
      ws.close(thrown === STOPPING ? GOING_AWAY : (CLOSE_CODES[code] ?? BAD_REQUEST), code);
    } else {
      ws.send(JSON.stringify({ exitCode }));
      ws.close(NORMAL, `exit code ${exitCode}`);
    }
  }
}

async function* inputOf(
  frames: AsyncIterable<unknown[]>,
  ending: AbortController,
): AsyncGenerator<Buffer | TerminalSize> {
  for await (const [data, isBinary] of frames) {
    if (!Buffer.isBuffer(data)) throw new Error('ws gave a message that is no Buffer');
    const input = isBinary ? data : readJson(Size, data);
    // The text is not quoted, since it is most likely keystrokes.
    if (input) yield input;
    else
      ending.abort(
        new Failure('INVALID_INPUT', 'a text frame must be {"cols": 80, "rows": 24}: send keystrokes as binary frames'),
      );
  }
}
