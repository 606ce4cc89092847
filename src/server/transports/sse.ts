import type { ServerResponse } from 'node:http';
import type { GraphQLError } from 'graphql';
import { jsonOf } from '../execution/executor.ts';
import type { ResultSink } from './deliver.ts';
import { Heartbeat } from './heartbeat.ts';

const NEXT = Buffer.from('event: next\ndata: ');
const END = Buffer.from('\n\n');

/** One operation's results as server-sent events, in graphql-sse's "distinct connections" mode. */
export class EventStream implements ResultSink {
  readonly #heartbeat: Heartbeat;
  readonly #stopped = new AbortController();

  constructor(
    private readonly response: ServerResponse,
    status: number,
    heartbeatMs: number,
  ) {
    response.writeHead(status, {
      'content-type': 'text/event-stream; charset=utf-8',
      // These keep proxies from holding events back in order to buffer or compress them.
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
      ...(status === 401 && { 'www-authenticate': 'Bearer' }),
    });
    response.write(':\n\n');
    response.on('close', () => this.stop());
    if (response.destroyed) this.stop();
    // There is no answer to a comment. A dead peer shows when TCP gives up, or when the buffers are full and stay so.
    this.#heartbeat = new Heartbeat(response, heartbeatMs, () => {
      if (response.writableNeedDrain || response.writableEnded) return;
      response.write(':\n\n');
      this.#heartbeat.markAlive();
    });
  }

  get signal(): AbortSignal {
    return this.#stopped.signal;
  }

  readonly send = (json: Buffer): Promise<unknown> | undefined => {
    this.response.write(Buffer.concat([NEXT, json, END]));
    return this.#heartbeat.backpressure(this.signal);
  };

  stop(): void {
    this.#stopped.abort();
  }

  complete(errors?: readonly GraphQLError[]): void {
    if (errors) void this.send(jsonOf({ errors }));
    this.response.end('event: complete\ndata:\n\n');
  }

  /** Ends without `complete`, which tells a client to connect again. */
  interrupt(): void {
    this.stop();
    this.response.end();
  }
}
