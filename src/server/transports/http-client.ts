import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Session } from '../../features/access/session.ts';
import type { Sessions } from '../../features/access/sessions.ts';
import { Failure } from '../../lib/errors.ts';
import type { Trace } from '../errors.ts';
import type { Client } from '../exchange.ts';
import type { Operation } from '../execution/operation.ts';
import type { EventStream } from './sse.ts';
import { bearerToken } from './tokens.ts';

/** The client of one HTTP request. Its `Accept` and its operation decide between JSON and server-sent events. */
export class HttpClient implements Client {
  readonly trace: Trace;
  /** Whether Yoga could read the request's body. */
  isRead = false;
  /** Set once the answer has begun as server-sent events. */
  events: EventStream | undefined;
  /** Set if the refusal has a status that its code does not give. */
  status: number | undefined;
  readonly #takes: { json: boolean; events: boolean; namesEvents: boolean };

  constructor(
    readonly req: IncomingMessage,
    readonly res: ServerResponse,
    private readonly sessions: Sessions,
    private readonly openEvents: (res: ServerResponse) => EventStream,
  ) {
    const accept = req.headers.accept?.toLowerCase() || '*/*';
    const [namesEvents, anything] = [accept.includes('text/event-stream'), accept.includes('*/*')];
    const json = /application\/(json|graphql-response\+json|\*)/.test(accept) || (anything && !namesEvents);
    this.#takes = { json, events: namesEvents || anything, namesEvents };
    const transport = this.#takes.events && !json ? 'sse' : 'http';
    this.trace = { requestId: String(res.getHeader('x-request-id')), transport };
  }

  authenticate(): Promise<Session> {
    return this.sessions.authenticate(bearerToken(this.req.headers.authorization));
  }

  accept({ definition, live }: Operation): boolean {
    const [{ json, events, namesEvents }, isSubscription] = [this.#takes, definition.operation === 'subscription'];
    if (json && !isSubscription && !(live && namesEvents)) return false;
    // Refused before it runs, since a mutation's result would be lost.
    if (!events) {
      const remedy = isSubscription
        ? 'a subscription needs `Accept: text/event-stream`, or a WebSocket'
        : 'results are JSON: send `Accept: application/json`';
      throw this.refusal(406, remedy);
    }
    this.trace.transport = 'sse';
    this.events = this.openEvents(this.res);
    return true;
  }

  abandoned(): AbortSignal {
    if (this.events) return this.events.signal;
    const closing = new AbortController();
    if (this.res.destroyed) closing.abort();
    this.res.once('close', () => closing.abort());
    return closing.signal;
  }

  refusal(status: number, message: string): Failure {
    this.status = status;
    return new Failure('INVALID_INPUT', message);
  }
}
