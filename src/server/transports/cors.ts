import type { IncomingMessage, ServerResponse } from 'node:http';

/** Lets pages from `origins` read the response, and answers their preflights. Says whether it has answered. */
export function applyCors(origins: string[], { method, headers }: IncomingMessage, res: ServerResponse): boolean {
  if (origins.length > 0) res.setHeader('vary', 'origin');
  const allowed = headers.origin !== undefined && (origins.includes('*') || origins.includes(headers.origin));
  if (allowed) {
    res.setHeader('access-control-allow-origin', headers.origin ?? '');
    res.setHeader('access-control-expose-headers', 'x-request-id, retry-after');
  }
  if (method !== 'OPTIONS') return false;
  if (allowed) {
    res.setHeader('access-control-allow-methods', 'GET, POST');
    res.setHeader('access-control-allow-headers', headers['access-control-request-headers'] ?? 'authorization');
    res.setHeader('access-control-max-age', 600);
  }
  res.writeHead(204).end();
  return true;
}
