import http, { type Agent, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { WebSocket } from 'ws';
import { CachedPromise } from '../../lib/cached-promise.ts';
import { Failure, reasonOf, systemCode } from '../../lib/errors.ts';
import { retry } from '../../lib/retry.ts';
import { createAgent } from './agent.ts';
import { ApiError, ClusterTimeout } from './api-error.ts';
import { gunzipped, parseAnswer, textOf, timedChunks } from './body.ts';
import type { ClientCredentials, Endpoint } from './endpoint.ts';
import { headersAs, type Subject } from './impersonation.ts';

export interface KubeRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** Whether to take a compressed answer. Not for a stream, which a proxy would hold back to compress it. */
  compressed?: boolean;
  signal?: AbortSignal;
  /** Makes a refusal final although the server says when to come back. */
  once?: boolean;
  /** Whom to impersonate. */
  subject?: Subject;
  /** Is given each `Warning` header of a successful response. */
  onWarning?(text: string): void;
}

export interface Timeouts {
  /** The longest wait for a cluster's answer. */
  timeoutMs: number;
  /** How long the server keeps a watch open, and how much longer the client waits for its end. */
  watchSeconds: number;
  watchGraceMs: number;
}

/** What reads and writes of objects need of a client. */
export type Transport = Pick<KubeClient, 'endpoint' | 'timeouts' | 'json' | 'open' | 'socket' | 'chunks'>;

const CREDENTIALS_KEEP_MS = 60_000;
/** As in client-go. */
const MAX_RETRIES = 10;

/** Raw JSON requests to one API server. Every failure is a `Failure`, and no request waits without a limit. */
export class KubeClient {
  /** Requests sent so far, for the metrics. */
  requests = 0;
  /** Whether the last attempt to get credentials, as from a plugin or a cloud, failed. */
  lacksCredentials = false;
  #endpoint: Endpoint | Failure;
  #agent: Promise<Agent> | undefined;
  readonly #credentials = new CachedPromise<ClientCredentials>(CREDENTIALS_KEEP_MS);
  #wasRejected = false;
  #credentialsEnd: number | undefined;

  /** A `Failure` in place of the endpoint says why there is none, and is what every request fails with. */
  constructor(
    endpoint: Endpoint | Failure,
    readonly timeouts: Timeouts,
  ) {
    this.#endpoint = endpoint;
  }

  get endpoint(): Endpoint | undefined {
    return this.#endpoint instanceof Failure ? undefined : this.#endpoint;
  }

  /**
   * Sends every request as `subject`. A request that lost the headers would have the gateway's own rights, so whoever
   * acts for a person is given only this, which has no way to send one without them.
   */
  as(subject: Subject): Transport {
    const currentEndpoint = () => this.endpoint;
    return {
      get endpoint() {
        return currentEndpoint();
      },
      timeouts: this.timeouts,
      json: (request) => this.json({ ...request, subject }),
      open: (request) => this.open({ ...request, subject }),
      socket: (path, query, protocols) => this.socket(path, query, protocols, subject),
      chunks: (response, idleTimeoutMs) => this.chunks(response, idleTimeoutMs),
    };
  }

  /** Cuts every open request, and sends later ones to `endpoint`. */
  redirect(endpoint: Endpoint | Failure): void {
    void this.#agent?.then((agent) => agent.destroy());
    this.#endpoint = endpoint;
    this.#agent = undefined;
    this.#credentials.clear();
    this.lacksCredentials = false;
  }

  async json<T>(request: KubeRequest): Promise<T> {
    return parseAnswer(await textOf(this.chunks(await this.open({ ...request, compressed: true }))));
  }

  /**
   * Resolves once the server has accepted the request. The caller reads the response with `chunks`. A server that says
   * when to come back has done nothing, so any request is then repeated, for as long as an answer is waited for.
   */
  open(request: KubeRequest): Promise<IncomingMessage> {
    const deadline = Date.now() + this.timeouts.timeoutMs;
    let pause = 0;
    const when = (error: unknown) => {
      pause = error instanceof ApiError && !request.once ? error.retryAfterMs : 0;
      return pause > 0 && Date.now() + pause < deadline;
    };
    const options = { when, signal: request.signal, maxAttempts: 1 + MAX_RETRIES, pauseMs: () => pause };
    return retry(() => this.#openOnce(request), options);
  }

  async #openOnce(request: KubeRequest): Promise<IncomingMessage> {
    const response = await this.#send(request).catch((error) => {
      throw this.#explain(error);
    });
    const status = response.statusCode ?? 0;
    if (status >= 200 && status < 300) {
      for (const text of warningsIn(response)) request.onWarning?.(text);
      return response;
    }
    if (status === 401) this.#dropCredentials();
    throw ApiError.from(response, await textOf(this.chunks(response)));
  }

  /** Opens a WebSocket on the pool's agent. It comes paused, so that no message is lost before the caller listens. */
  async socket(path: string, query: URLSearchParams, protocols: string[], subject?: Subject): Promise<WebSocket> {
    const endpoint = this.#endpoint;
    if (endpoint instanceof Failure) throw endpoint;
    this.#agent ??= createAgent(endpoint);
    let timer: NodeJS.Timeout | undefined;
    try {
      const [agent, { headers, cert, key }] = await Promise.all([this.#agent, this.#credentialsFor(endpoint)]);
      if (endpoint !== this.#endpoint) return await this.socket(path, query, protocols, subject);
      const options = {
        ...endpoint.tls,
        agent,
        cert,
        key,
        headers: { ...headersAs(subject, headers), 'user-agent': 'fairlead' },
      };
      const socket = new WebSocket(`${urlFor(endpoint, { path })}?${query}`, protocols, options);
      this.requests++;
      return await new Promise((resolve, reject) => {
        const fail = (error: unknown) => {
          reject(error);
          socket.terminate();
        };
        timer = setTimeout(() => fail(new ClusterTimeout(this.timeouts.timeoutMs)), this.timeouts.timeoutMs);
        socket.on('error', reject).once('open', () => {
          socket.pause();
          resolve(socket);
        });
        socket.once('unexpected-response', (_, response) => {
          if (response.statusCode === 401) this.#dropCredentials();
          textOf(response).then((body) => fail(ApiError.from(response, body)), fail);
        });
      });
    } catch (error) {
      throw this.#explain(error);
    } finally {
      clearTimeout(timer);
    }
  }

  /** The body's chunks. `idleTimeoutMs` is the longest wait for the next one, not counting the reader's time. */
  async *chunks(response: IncomingMessage, idleTimeoutMs = () => this.timeouts.timeoutMs): AsyncGenerator<Buffer> {
    const raw = timedChunks(response, idleTimeoutMs);
    try {
      yield* response.headers['content-encoding'] === 'gzip' ? gunzipped(raw) : raw;
    } catch (error) {
      throw this.#explain(error);
    } finally {
      response.destroy();
    }
  }

  async #send(request: KubeRequest): Promise<IncomingMessage> {
    const endpoint = this.#endpoint;
    if (endpoint instanceof Failure) throw endpoint;
    this.#agent ??= createAgent(endpoint);
    const [agent, { headers, cert, key }] = await Promise.all([this.#agent, this.#credentialsFor(endpoint)]);
    if (endpoint !== this.#endpoint) return this.#send(request);

    const { method = 'GET', body, signal } = request;
    const payload = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    const outgoing = (endpoint.server.protocol === 'https:' ? https : http).request(urlFor(endpoint, request), {
      ...endpoint.tls,
      method,
      agent,
      cert,
      key,
      headers: {
        ...headersAs(request.subject, headers),
        accept: request.accept ?? 'application/json',
        ...(request.compressed && { 'accept-encoding': 'gzip' }),
        'user-agent': 'fairlead',
        ...(payload && { 'content-type': request.contentType ?? 'application/json', 'content-length': payload.length }),
      },
    });
    this.requests++;
    return new Promise((resolve, reject) => {
      let givenUp = false;
      const fail = (error: Error) => {
        givenUp = true;
        // A request that is still waiting for a proxy's tunnel reports nothing when it is destroyed.
        reject(error);
        outgoing.destroy();
      };
      const timer = setTimeout(() => fail(new ClusterTimeout(this.timeouts.timeoutMs)), this.timeouts.timeoutMs);
      const abort = () => fail(new Error('the request was cancelled'));
      signal?.addEventListener('abort', abort);
      outgoing.once('close', () => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', abort);
      });
      outgoing.once('response', (response) => {
        clearTimeout(timer);
        outgoing.removeAllListeners('error').on('error', (error) => response.destroy(error));
        resolve(response);
      });
      outgoing.on('error', (error) => {
        // The server may close a pooled connection just as it is taken.
        const wasClosed = outgoing.reusedSocket && method === 'GET' && systemCode(error) === 'ECONNRESET';
        if (wasClosed && !givenUp) resolve(this.#send(request));
        else reject(error);
      });
      if (signal?.aborted) abort();
      else outgoing.end(payload);
    });
  }

  #credentialsFor(endpoint: Endpoint): Promise<ClientCredentials> {
    if (this.#credentialsEnd !== undefined && Date.now() >= this.#credentialsEnd) this.#credentials.clear();
    return this.#credentials.get(async () => {
      const loading = endpoint.credentials(this.#wasRejected);
      [this.#wasRejected, this.#credentialsEnd, this.lacksCredentials] = [false, undefined, true];
      const credentials = await new Promise<ClientCredentials>((resolve, reject) => {
        const timer = setTimeout(
          () => reject(new Error('its credentials did not come in time')),
          this.timeouts.timeoutMs,
        );
        loading.then(resolve, reject).finally(() => clearTimeout(timer));
      });
      [this.#credentialsEnd, this.lacksCredentials] = [credentials.expiresAt, false];
      return credentials;
    });
  }

  #dropCredentials(): void {
    this.#credentials.clear();
    this.#wasRejected = true;
  }

  #explain(error: unknown): Failure {
    if (error instanceof ClusterTimeout) void this.#agent?.then(closeIdleConnections);
    if (error instanceof Failure) return error;
    return new Failure('UNAVAILABLE', `the cluster is out of reach: ${reasonOf(error)}`);
  }
}

/** The server's own path is kept: Rancher serves each cluster under a prefix. */
function urlFor({ server }: Endpoint, { path, query = {} }: KubeRequest): URL {
  const url = new URL(server.origin + server.pathname.replace(/\/+$/, '') + path);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined) url.searchParams.set(name, String(value));
  }
  return url;
}

/** When one connection has gone silent, the pooled ones probably have too, and each would cost a timeout. */
function closeIdleConnections(agent: Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

/** The texts of headers such as `Warning: 299 - "text"`. Node reads a header's UTF-8 as Latin-1. */
function warningsIn({ headers }: IncomingMessage): string[] {
  const all = Buffer.from(headers.warning ?? '', 'latin1').toString();
  return [...all.matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)].map(([, text = '']) => text.replace(/\\(.)/g, '$1'));
}
