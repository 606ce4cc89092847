import { once } from 'node:events';
import { createServer, IncomingMessage, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { TERMINAL_PATH } from '../api/terminal.ts';
import type { Sessions } from '../features/access/sessions.ts';
import type { People } from '../features/identity/people.ts';
import { Failure, reasonOf, systemCode } from '../lib/errors.ts';
import { Metrics } from './metrics.ts';
import { type OperationLimits, Pipeline, type PipelineDependencies } from './pipeline.ts';
import { pathOf, type RouteSettings, Routes } from './routes.ts';
import { type HttpSettings, HttpTransport } from './transports/http.ts';
import { McpTransport } from './transports/mcp.ts';
import { TerminalTransport } from './transports/terminal.ts';
import { WebSocketTransport } from './transports/websocket.ts';
import type { SocketSettings } from './transports/websocket-connection.ts';

interface ServerSettings extends OperationLimits, HttpSettings, SocketSettings, RouteSettings {
  host: string;
  port: number;
  drainMs: number;
  keepAliveMs: number;
}

interface Dependencies extends PipelineDependencies {
  sessions: Sessions;
  people: People;
  ping(): Promise<unknown>;
}

/** For the last responses to leave, once nothing is running. */
const FLUSH_MS = 1500;
/** Room for ten thousand clients that come back at once. The kernel may allow less. */
const BACKLOG = 16_384;

/**
 * Node takes every request with an `Upgrade` header away from the routes, and Java's client and `curl --http2` offer
 * h2c with each one. It decides by this property; `shouldUpgradeCallback` is not in Node 20.
 */
class Incoming extends IncomingMessage {
  get upgrade(): boolean {
    return this.headers.upgrade?.toLowerCase() === 'websocket' && ['/graphql', TERMINAL_PATH].includes(pathOf(this));
  }

  set upgrade(_offered: boolean) {}
}

export async function startServer(deps: Dependencies, settings: ServerSettings) {
  const { features, sessions, people, ping, capacity, log } = deps;
  const metrics = new Metrics(features, capacity);
  const pipeline = new Pipeline({ ...deps, metrics }, settings);
  const http = new HttpTransport(pipeline, sessions, settings);
  const webSockets = new WebSocketTransport({ pipeline, sessions, metrics, log }, settings);
  const terminals = new TerminalTransport({ terminals: features.terminals, log }, settings);
  const mcp = new McpTransport({ schema: deps.schema, pipeline, sessions, log }, settings);
  const routes = new Routes({ http, mcp, sessions, people, runners: features.runners, metrics, ping, log }, settings);

  const options = { keepAliveTimeout: settings.keepAliveMs, IncomingMessage: Incoming };
  const server = createServer(options, (req, res) => routes.handle(req, res));
  server.on('upgrade', (request, stream, head) =>
    (pathOf(request) === TERMINAL_PATH ? terminals : webSockets).upgrade(request, stream, head),
  );

  return {
    url: await listen(server, settings),
    /** Lets queries and mutations finish, and then sends the streams' clients elsewhere. */
    async stop(): Promise<void> {
      routes.draining = true;
      features.runs.stopWaiting();
      const closed = once(server.close(), 'close');
      await pipeline.drain(settings.drainMs);
      // A turn later, the last results have been handed to their sockets.
      await new Promise(setImmediate);
      http.stop();
      webSockets.stop();
      const sweeper = setInterval(() => server.closeIdleConnections(), 10);
      const deadline = setTimeout(() => server.closeAllConnections(), FLUSH_MS);
      await Promise.all([closed, terminals.stop()]);
      clearInterval(sweeper);
      clearTimeout(deadline);
    },
  };
}

async function listen(server: Server, { host, port }: { host: string; port: number }): Promise<string> {
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    const inUse = systemCode(error) === 'EADDRINUSE';
    const reason = inUse
      ? 'the port is in use; stop what has it, or set PORT'
      : `${reasonOf(error)}; check HOST and PORT`;
    throw new Failure('UNAVAILABLE', `cannot listen on ${host}:${port}: ${reason}`);
  }
  // A TCP server's address is never a path.
  const { address, port: actual } = server.address() as AddressInfo;
  const reachable = { '0.0.0.0': '127.0.0.1', '::': '::1' }[address] ?? address;
  return `http://${isIPv6(reachable) ? `[${reachable}]` : reachable}:${actual}`;
}
