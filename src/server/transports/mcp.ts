import type { IncomingMessage, ServerResponse } from 'node:http';
import type { GraphQLSchema } from 'graphql';
import { z } from 'zod';
import type { Sessions } from '../../features/access/sessions.ts';
import { type ErrorCode, Failure } from '../../lib/errors.ts';
import { readJson } from '../../lib/json.ts';
import type { Log } from '../../lib/log.ts';
import { codeOf, formatErrors, type Trace } from '../errors.ts';
import { McpCaller } from '../mcp/caller.ts';
import type { Pipeline } from '../pipeline.ts';
import { bodyTooLarge } from '../plugins/limits.ts';
import { bearerToken } from './tokens.ts';

const STATUSES: Partial<Record<ErrorCode, number>> = {
  UNAUTHENTICATED: 401,
  FORBIDDEN: 403,
  LIMIT_EXCEEDED: 413,
  UNAVAILABLE: 503,
  INTERNAL: 500,
};
/** The first of the codes that JSON-RPC leaves to servers. */
const SERVER_ERROR = -32_000;

/** The Model Context Protocol over streamable HTTP. It keeps no sessions, so any replica answers any request. */
export class McpTransport {
  constructor(
    private readonly deps: { schema: GraphQLSchema; pipeline: Pipeline; sessions: Sessions; log: Log },
    private readonly settings: { maxBodyBytes: number },
  ) {}

  /** It does not fail. */
  async handle(req: IncomingMessage, res: ServerResponse): Promise<void> {
    const { schema, pipeline, sessions, log } = this.deps;
    const trace: Trace = { requestId: String(res.getHeader('x-request-id')), transport: 'mcp' };
    const closed = new AbortController();
    res.once('close', () => closed.abort(null));
    try {
      // The protocol asks for this, against DNS rebinding. CORS has set the header for the origins that are allowed.
      if (req.headers.origin !== undefined && !res.hasHeader('access-control-allow-origin'))
        throw new Failure('FORBIDDEN', "the page's origin is not in FAIRLEAD_CORS_ORIGINS");
      const session = await sessions.authenticate(bearerToken(req.headers.authorization));
      if (req.method !== 'POST') return refuse(res.setHeader('allow', 'POST'), 405, 'send MCP messages with POST');
      const message = await readMessage(req, this.settings.maxBodyBytes);

      // The SDK is large, and most gateways never need it.
      const { answer } = await import('../mcp/server.ts');
      await answer(schema, new McpCaller({ pipeline, log }, session, trace, closed.signal), { req, res, message });
    } catch (thrown) {
      if (closed.signal.aborted) return;
      const [error] = formatErrors(thrown, trace, log);
      if (!error || res.headersSent) return void res.destroy();
      const [code, retryAfter] = [codeOf(error), error.extensions.retryAfterSeconds];
      if (code === 'UNAUTHENTICATED') res.setHeader('www-authenticate', 'Bearer');
      if (retryAfter !== undefined) res.setHeader('retry-after', String(retryAfter));
      refuse(res, retryAfter === undefined ? (STATUSES[code] ?? 400) : 429, `${code}: ${error.message}`);
    }
  }
}

async function readMessage(req: IncomingMessage, maxBytes: number): Promise<unknown> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  // All of it is read, since a client that is cut off as it sends does not get to see why.
  for await (const chunk of req) {
    bytes += chunk.length;
    if (bytes <= maxBytes) chunks.push(chunk);
  }
  if (bytes > maxBytes) throw bodyTooLarge(maxBytes);
  const message = readJson(z.unknown(), Buffer.concat(chunks));
  if (message === undefined) throw new Failure('INVALID_INPUT', 'the request is not valid JSON');
  return message;
}

function refuse(res: ServerResponse, status: number, message: string): void {
  const body = { jsonrpc: '2.0', id: null, error: { code: SERVER_ERROR, message } };
  res.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}
