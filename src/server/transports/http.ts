import type { IncomingMessage, ServerResponse } from 'node:http';
import compression from 'compression';
import { type ExecutionResult, GraphQLError, getOperationAST } from 'graphql';
import { isAsyncIterable, type Plugin, processRegularResult } from 'graphql-yoga';
import type { Sessions } from '../../features/access/sessions.ts';
import { type ErrorCode, Failure } from '../../lib/errors.ts';
import { codeOf, Rejection } from '../errors.ts';
import { type Exchange, isRefusal, type OperationContext, type Outcome } from '../exchange.ts';
import { jsonOf } from '../execution/executor.ts';
import type { Pipeline } from '../pipeline.ts';
import { bodyTooLarge } from '../plugins/limits.ts';
import { deliver } from './deliver.ts';
import { HttpClient } from './http-client.ts';
import { EventStream } from './sse.ts';

export interface HttpSettings {
  heartbeatMs: number;
  maxBodyBytes: number;
}

type HttpContext = OperationContext & { client: HttpClient };

/** For an operation that did not run. Others get 400, or 200 in plain `application/json`, as the spec has it. */
const STATUSES: Partial<Record<ErrorCode | 'PERSISTED_QUERY_NOT_FOUND', number>> = {
  UNAUTHENTICATED: 401,
  UNAVAILABLE: 503,
  INTERNAL: 500,
  PERSISTED_QUERY_NOT_FOUND: 200,
};
const SEND_JSON = 'send a JSON object with a `query`, as `Content-Type: application/json`';
/** A smaller result fits in a packet or two as it is. */
const COMPRESS_BYTES = 2048;

// It is typed for Express, and uses only Node's own request and response.
const compress = compression({ threshold: 0, level: 4 }) as unknown as (
  req: IncomingMessage,
  res: ServerResponse,
  next: () => void,
) => void;

/** GraphQL over HTTP and over server-sent events. Yoga reads the request, runs the operation and writes a JSON response. */
export class HttpTransport {
  readonly #streams = new Set<EventStream>();
  readonly #withBodyLimit;
  readonly #withoutBodyLimit;

  constructor(
    private readonly pipeline: Pipeline,
    private readonly sessions: Sessions,
    private readonly settings: HttpSettings,
  ) {
    const plugin: Plugin<HttpContext, HttpContext> = {
      onRequestParse({ request, requestParser }) {
        // Yoga's own answer has no body.
        if (!requestParser && request.method === 'POST') throw malformed(SEND_JSON, 415);
      },
      onParams({ params, setParams, context: { client } }) {
        client.isRead = true;
        // Yoga checks the other parameters after the plugins.
        if (typeof (params.operationName ?? '') !== 'string') throw malformed('operationName must be a string', 400);
        if (params.operationName === '') setParams({ ...params, operationName: undefined });
      },
      onParse:
        ({ context: { client, params } }) =>
        ({ result }) => {
          if (client.req.method === 'POST' || result instanceof Error) return;
          if (getOperationAST(result, params.operationName)?.operation !== 'mutation') return;
          client.res.setHeader('allow', 'POST');
          throw client.refusal(405, 'send a mutation with POST');
        },
      onResultProcess: async ({ result, setResult, resultProcessor, setResultProcessor, serverContext }) => {
        // Batching is off, so it is no list.
        const answer = await this.#answer(result as Outcome, serverContext);
        setResult(answer ?? {});
        // Yoga leaves a response alone that has ended. Its own answer to an `Accept` that it cannot meet has no body.
        if (!answer || !resultProcessor) setResultProcessor(processRegularResult, 'application/json');
      },
    };
    this.#withBodyLimit = pipeline.yoga<{ client: HttpClient }>([plugin], settings.maxBodyBytes);
    this.#withoutBodyLimit = pipeline.yoga<{ client: HttpClient }>([plugin], false);
  }

  /** Counting a body's bytes costs a fifth of a small query, and Node already holds a body to its declared length. */
  handle(req: IncomingMessage, res: ServerResponse): void {
    const fits = Number(req.headers['content-length']) <= this.settings.maxBodyBytes;
    const client = new HttpClient(req, res, this.sessions, this.#openEvents);
    const context = { client, exchange: this.pipeline.begin(client) };
    void (fits ? this.#withoutBodyLimit : this.#withBodyLimit)(req, res, context);
  }

  /** Ends the event streams so that their clients connect again, elsewhere. */
  stop(): void {
    for (const stream of this.#streams) stream.interrupt();
  }

  readonly #openEvents = (res: ServerResponse): EventStream => {
    const stream = new EventStream(res, 200, this.settings.heartbeatMs);
    this.#streams.add(stream);
    return stream;
  };

  /** The result for Yoga to write, or nothing if the response has been written as events. */
  async #answer(outcome: Outcome, { client, exchange }: HttpContext): Promise<ExecutionResult | undefined> {
    const { events, req, res } = client;
    if (events) {
      const errors = await deliver(outcome, exchange, events);
      this.#streams.delete(events);
      if (!res.writableEnded) events.complete(errors);
      return undefined;
    }
    if (isAsyncIterable(outcome)) throw new Error('a plugin gave a stream for an operation that has one result');
    if (isRefusal(outcome))
      return this.#refusal(exchange.hasEnded ? outcome.errors : this.#refuse(outcome.errors, client, exchange), client);
    const json = jsonOf(outcome);
    if (json.length >= COMPRESS_BYTES) compress(req, res, () => undefined);
    // Yoga makes the body of whatever a result's `stringify` returns.
    return Object.assign({ ...outcome }, { stringify: () => json });
  }

  /** For what was thrown before the operation could be handled: by a plugin, or by Yoga about the request. */
  #refuse(errors: readonly GraphQLError[], client: HttpClient, exchange: Exchange): GraphQLError[] {
    const [error] = errors;
    if (client.isRead && !error?.extensions.http) return exchange.refuse(new Rejection(errors));
    const { status = 400, headers = {} } = error?.extensions.http ?? {};
    for (const [name, value] of Object.entries(headers)) client.res.setHeader(name, value);
    // A form is what `curl -d` says that it sends.
    const isForm = client.req.headers['content-type']?.includes('form-urlencoded');
    const reason = isForm ? SEND_JSON : error?.extensions.http ? error.message : 'the request is not valid JSON';
    client.status = status;
    return exchange.refuse(
      status === 413 ? bodyTooLarge(this.settings.maxBodyBytes) : new Failure('INVALID_INPUT', reason),
    );
  }

  #refusal(errors: readonly GraphQLError[], { res, trace, status: fixed }: HttpClient): ExecutionResult | undefined {
    const retryAfter = errors[0]?.extensions.retryAfterSeconds;
    if (retryAfter !== undefined) res.setHeader('retry-after', String(retryAfter));
    if (trace.transport === 'sse') {
      // SSE clients read no body of a response that is not 200, so only a missing login gets its status.
      const status = errors.some((each) => codeOf(each) === 'UNAUTHENTICATED') ? 401 : 200;
      new EventStream(res, status, this.settings.heartbeatMs).complete(errors);
      return undefined;
    }
    for (const error of errors) {
      const status = fixed ?? (retryAfter === undefined ? STATUSES[codeOf(error)] : 429);
      const headers = status === 401 ? { 'www-authenticate': 'Bearer' } : undefined;
      error.extensions.http = { status: status ?? 400, spec: status === undefined, headers };
    }
    return { errors };
  }
}

/** In the form of Yoga's own errors about a request. */
function malformed(message: string, status: number): GraphQLError {
  return new GraphQLError(message, { extensions: { http: { status } } });
}
