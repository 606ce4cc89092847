import type { IncomingMessage, ServerResponse } from 'node:http';
import { type ExecutionResult, GraphQLError } from 'graphql';
import { createYoga, type Plugin, processRegularResult } from 'graphql-yoga';
import type { Session, Sessions } from '../../features/access/sessions.ts';
import { type ErrorCode, Failure } from '../../lib/errors.ts';
import type { Operations } from '../operations.ts';
import type { Operation, Params } from '../plugins/documents.ts';
import { codeOf, type Trace } from '../plugins/errors.ts';
import { bodyTooLarge } from '../plugins/limits.ts';
import { RateLimited } from '../plugins/quotas.ts';
import { EventStream } from './sse.ts';
import { bearerToken } from './tokens.ts';

export interface HttpSettings {
  heartbeatMs: number;
  maxBodyBytes: number;
}

interface Exchange {
  req: IncomingMessage;
  res: ServerResponse;
}

/** For an operation that did not run. Others get 400, or 200 in plain `application/json`, as the spec has it. */
const STATUSES: Partial<Record<ErrorCode, number>> = { UNAUTHENTICATED: 401, UNAVAILABLE: 503, INTERNAL: 500 };
const SEND_JSON = 'send a JSON object with a `query`, as `Content-Type: application/json`';

/** GraphQL over HTTP and over server-sent events. Yoga reads requests and negotiates responses; `Operations` runs them. */
export class HttpTransport {
  readonly #streams = new Set<EventStream>();
  readonly #answered = new WeakSet<object>();
  readonly #withBodyLimit;
  readonly #withoutBodyLimit;

  constructor(
    private readonly operations: Operations,
    private readonly sessions: Sessions,
    private readonly settings: HttpSettings,
  ) {
    const plugin: Plugin<object, Exchange> = {
      onRequestParse({ request, requestParser }) {
        // Yoga's own answer has no body.
        if (!requestParser && request.method === 'POST') throw malformed(SEND_JSON, 415);
      },
      onParams: ({ params, setParamsHandler, context }) => {
        // Yoga checks the other parameters, and that `params` is an object, after this.
        if (typeof (params?.operationName ?? '') !== 'string') throw malformed('operationName must be a string', 400);
        setParamsHandler(() => this.#answer(params, context));
      },
      onResultProcess: ({ result, setResult, resultProcessor, setResultProcessor, serverContext }) => {
        // A result that did not come from `#answer` is Yoga's own error about a request that it could not read.
        if ('errors' in result && !this.#answered.has(result))
          setResult(this.#unreadable(result.errors, serverContext));
        // Yoga's own answer to an `Accept` that it cannot meet has no body.
        if (!resultProcessor) setResultProcessor(processRegularResult, 'application/json');
      },
    };
    this.#withBodyLimit = yogaWith(plugin, settings.maxBodyBytes);
    this.#withoutBodyLimit = yogaWith(plugin, false);
  }

  /** Counting a body's bytes costs a fifth of a small query, and Node already holds a body to its declared length. */
  handle(req: IncomingMessage, res: ServerResponse): void {
    const fits = Number(req.headers['content-length']) <= this.settings.maxBodyBytes;
    void (fits ? this.#withoutBodyLimit : this.#withBodyLimit)(req, res);
  }

  /** Ends the event streams so that their clients connect again, elsewhere. */
  stop(): void {
    for (const stream of this.#streams) stream.interrupt();
  }

  async #answer(params: Params, exchange: Exchange): Promise<ExecutionResult> {
    const result = await this.#run(params, exchange);
    this.#answered.add(result);
    return result;
  }

  async #run(params: Params, { req, res }: Exchange): Promise<ExecutionResult> {
    const takes = acceptedBy(req);
    const trace = traceOf(res, takes);
    try {
      const session = await this.sessions.authenticate(bearerToken(req.headers.authorization));
      const operation = await this.operations.prepare(params, session);
      const type = operation.definition.operation;
      if (type === 'mutation' && req.method !== 'POST') {
        res.setHeader('allow', 'POST');
        return this.#refusal(new Failure('INVALID_INPUT', 'send a mutation with POST'), trace, res, 405);
      }
      if (type !== 'subscription' && takes.json) {
        const { json, errors, data } = await this.operations.execute(operation, session, trace, () => closingOf(res));
        // Yoga makes the body of whatever a result's `stringify` returns.
        return Object.assign(errors ? { errors, data } : { data }, { stringify: () => json });
      }
      // Refused before it runs, since a mutation's result would be lost.
      if (!takes.events) {
        const remedy =
          type === 'subscription'
            ? 'a subscription needs `Accept: text/event-stream`, or a WebSocket'
            : 'results are JSON: send `Accept: application/json`';
        return this.#refusal(new Failure('INVALID_INPUT', remedy), trace, res, 406);
      }
      await this.#stream(operation, session, { ...trace, transport: 'sse' }, res);
    } catch (error) {
      return this.#refusal(error, trace, res);
    }
    // Yoga leaves a response alone that has ended.
    return {};
  }

  async #stream(operation: Operation, session: Session, trace: Trace, res: ServerResponse): Promise<void> {
    const stream = new EventStream(res, 200, this.settings.heartbeatMs);
    this.#streams.add(stream);
    // A query or mutation that has begun gets its result, as it does over plain HTTP.
    const isEndless = operation.definition.operation === 'subscription';
    const stopListening = isEndless ? session.onEnd(() => stream.stop()) : undefined;
    let errors: GraphQLError[] | undefined;
    try {
      await this.operations.deliver(operation, session, trace, stream);
      if (stream.signal.aborted && session.failure) throw session.failure;
    } catch (error) {
      errors = this.operations.refuse(error, trace);
    }
    stopListening?.();
    this.#streams.delete(stream);
    if (!res.writableEnded) stream.complete(errors);
  }

  #refusal(thrown: unknown, trace: Trace, res: ServerResponse, fixedStatus?: number): ExecutionResult {
    const errors = this.operations.refuse(thrown, trace);
    if (thrown instanceof RateLimited) res.setHeader('retry-after', thrown.retryAfterSeconds);
    if (trace.transport === 'sse') {
      // SSE clients read no body of a response that is not 200, so only a missing login gets its status.
      const status = errors.some((each) => codeOf(each) === 'UNAUTHENTICATED') ? 401 : 200;
      new EventStream(res, status, this.settings.heartbeatMs).complete(errors);
      return {};
    }
    for (const error of errors) {
      const status = fixedStatus ?? (thrown instanceof RateLimited ? 429 : STATUSES[codeOf(error)]);
      const headers = status === 401 ? { 'www-authenticate': 'Bearer' } : undefined;
      error.extensions.http = { status: status ?? 400, spec: status === undefined, headers };
    }
    return { errors };
  }

  #unreadable([error]: readonly GraphQLError[] = [], { req, res }: Exchange): ExecutionResult {
    const { status = 400, headers = {} } = error?.extensions.http ?? {};
    for (const [name, value] of Object.entries(headers)) res.setHeader(name, value);
    // A form is what `curl -d` says that it sends.
    const isForm = req.headers['content-type']?.includes('form-urlencoded');
    const reason = isForm ? SEND_JSON : error?.extensions.http ? error.message : 'the request is not valid JSON';
    const failure = status === 413 ? bodyTooLarge(this.settings.maxBodyBytes) : new Failure('INVALID_INPUT', reason);
    return this.#refusal(failure, traceOf(res, acceptedBy(req)), res, status);
  }
}

function yogaWith(plugin: Plugin<object, Exchange>, maxRequestBodySize: number | false) {
  return createYoga<Exchange>({
    plugins: [plugin],
    maxRequestBodySize,
    cors: false,
    graphiql: false,
    landingPage: false,
    logging: false,
    maskedErrors: false,
    multipart: false,
    parserAndValidationCache: false,
  });
}

/** In the form of Yoga's own errors about a request. */
function malformed(message: string, status: number): GraphQLError {
  return new GraphQLError(message, { extensions: { http: { status } } });
}

function acceptedBy({ headers }: IncomingMessage) {
  const accept = headers.accept?.toLowerCase() || '*/*';
  const events = accept.includes('text/event-stream');
  const anything = accept.includes('*/*');
  return {
    json: /application\/(json|graphql-response\+json|\*)/.test(accept) || (anything && !events),
    events: events || anything,
  };
}

function closingOf(res: ServerResponse): AbortSignal {
  const closing = new AbortController();
  if (res.destroyed) closing.abort();
  res.once('close', () => closing.abort());
  return closing.signal;
}

function traceOf(res: ServerResponse, takes: ReturnType<typeof acceptedBy>): Trace {
  return { requestId: String(res.getHeader('x-request-id')), transport: takes.events && !takes.json ? 'sse' : 'http' };
}
