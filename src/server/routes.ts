import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { TERMINAL_PATH } from '../api/terminal.ts';
import { isDatabaseOutage } from '../db/outage.ts';
import type { Sessions } from '../features/access/sessions.ts';
import { hashToken } from '../features/access/tokens.ts';
import type { People } from '../features/identity/people.ts';
import type { Runners } from '../features/infra/runners.ts';
import { Failure, unless } from '../lib/errors.ts';
import type { Log } from '../lib/log.ts';
import { sleep } from '../lib/wait.ts';
import { graphiqlFile } from './explorer/route.ts';
import type { Metrics } from './metrics.ts';
import { answerRunner } from './runner-route.ts';
import { applyCors } from './transports/cors.ts';
import type { HttpTransport } from './transports/http.ts';
import type { McpTransport } from './transports/mcp.ts';
import { bearerToken } from './transports/tokens.ts';

export interface RouteSettings {
  corsOrigins: string[];
  metricsToken: string | undefined;
}

interface Dependencies {
  http: HttpTransport;
  mcp: McpTransport;
  sessions: Sessions;
  people: People;
  runners: Runners;
  metrics: Metrics;
  /** Fails unless the database answers. */
  ping(): Promise<unknown>;
  log: Log;
}

interface Reply {
  status: number;
  body: string | Buffer;
  type?: string;
}

const PING_MS = 2000;
const NO_DATABASE: Reply = { status: 503, body: 'the database is out of reach\n' };

/** Sends each HTTP request where it belongs. */
export class Routes {
  draining = false;

  constructor(
    private readonly deps: Dependencies,
    private readonly settings: RouteSettings,
  ) {}

  handle(req: IncomingMessage, res: ServerResponse): void {
    const given = req.headers['x-request-id'];
    const requestId = typeof given === 'string' && /^[\w.:-]{1,64}$/.test(given) ? given : randomUUID();
    res.setHeader('x-request-id', requestId);
    res.setHeader('x-content-type-options', 'nosniff');
    res.setHeader('cache-control', 'no-store');
    if (this.draining) res.setHeader('connection', 'close');
    const path = pathOf(req);
    if ((path === '/graphql' || path === '/mcp') && applyCors(this.settings.corsOrigins, req, res)) return;
    if (path === '/mcp') {
      void this.deps.mcp.handle(req, res);
      return;
    }
    const isBrowsing = req.method === 'GET' && req.headers.accept?.includes('text/html');
    if (path === '/graphql' && !isBrowsing) {
      this.deps.http.handle(req, res);
      return;
    }
    void this.#reply(path, req, res)
      .catch((err): Reply => {
        this.deps.log.error({ requestId, err }, 'a request failed');
        if (isDatabaseOutage(err)) return NO_DATABASE;
        return { status: 500, body: `something went wrong: the log has request ${requestId}\n` };
      })
      .then(({ status, body, type = 'text/plain; charset=utf-8' }) =>
        res.writeHead(status, { 'content-type': type }).end(body),
      );
  }

  async #reply(path: string, req: IncomingMessage, res: ServerResponse): Promise<Reply> {
    const file = await graphiqlFile(path, req, res, this.deps.people);
    if (file) return file;
    switch (path) {
      case '/healthz':
        return { status: 200, body: 'ok\n' };
      case '/readyz':
        return this.#readiness();
      case '/metrics':
        return this.#metrics(bearerToken(req.headers.authorization));
      case '/runner/order':
      case '/runner/report':
        return this.#runner(path, req, res);
      case TERMINAL_PATH:
        return { status: 426, body: 'a terminal is a WebSocket: a proxy must pass on the Upgrade header\n' };
      case '/':
        res.setHeader('location', 'graphql');
        return { status: 302, body: 'the API is at /graphql\n' };
      default:
        return { status: 404, body: 'not found: the API is at /graphql\n' };
    }
  }

  /** Readiness ignores clusters: one that is down fails only its own fields. */
  async #readiness(): Promise<Reply> {
    if (this.draining) return { status: 503, body: 'the gateway is stopping\n' };
    const timer = new AbortController();
    const [ping] = (await Promise.race([Promise.allSettled([this.deps.ping()]), sleep(PING_MS, timer.signal)])) ?? [];
    timer.abort();
    return ping?.status === 'fulfilled' ? { status: 200, body: 'ok\n' } : NO_DATABASE;
  }

  /** The header tells a runner that trying again is of no use. */
  async #runner(path: string, req: IncomingMessage, res: ServerResponse): Promise<Reply> {
    try {
      return {
        status: 200,
        body: JSON.stringify(await answerRunner(this.deps.runners, path, req)),
        type: 'application/json',
      };
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      res.setHeader('fairlead-refusal', error.code);
      return { status: error.code === 'UNAUTHENTICATED' ? 401 : 400, body: `${error.message}\n` };
    }
  }

  async #metrics(token: string | undefined): Promise<Reply> {
    const { metricsToken } = this.settings;
    if (!(token && metricsToken && hashToken(token) === hashToken(metricsToken))) {
      const session = await unless(this.deps.sessions.authenticate(token), 'UNAUTHENTICATED');
      const body = 'send the admin token or FAIRLEAD_METRICS_TOKEN as `Authorization: Bearer TOKEN`\n';
      if (session?.caller.projectId !== null) return { status: session ? 403 : 401, body };
    }
    const { registry } = this.deps.metrics;
    return { status: 200, body: await registry.metrics(), type: registry.contentType };
  }
}

export function pathOf({ url = '' }: IncomingMessage): string {
  return url.split('?', 1)[0] ?? '';
}
