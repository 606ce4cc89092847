import type { IncomingMessage, ServerResponse } from 'node:http';
import type { People } from '../../features/identity/people.ts';
import { type Assets, loadAssets } from './assets.ts';
import { page } from './page.ts';

/** No other origin can be asked for anything, but for those of the providers. The editor needs inline styles, and its fonts and icons are data URLs. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  'font-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

let loading: Promise<Assets> | undefined;

/** GraphiQL's page or one of its assets, if `path` is one of them. The assets are large, and loaded on first use. */
export async function graphiqlFile(path: string, req: IncomingMessage, res: ServerResponse, people: People) {
  if (path !== '/graphql' && !path.startsWith('/graphql/assets/')) return undefined;
  loading ??= loadAssets();
  const assets = await loading;
  const providers = path === '/graphql' ? await people.signInOptions() : [];
  const origins = new Set(providers.flatMap((each) => each.origins).filter((origin) => /^[\w:/.[\]-]+$/.test(origin)));
  res.setHeader('content-security-policy', `${POLICY}; connect-src ${["'self'", ...origins].join(' ')}`);
  res.setHeader('cross-origin-opener-policy', 'same-origin');
  res.setHeader('cross-origin-resource-policy', 'same-origin');
  res.setHeader('referrer-policy', 'no-referrer');
  res.setHeader('x-frame-options', 'DENY');
  if (path === '/graphql') return { status: 200, body: page(assets, providers), type: 'text/html; charset=utf-8' };

  const asset = Object.values(assets).find(({ url }) => `/${url}` === path);
  if (!asset) return undefined;
  res.setHeader('cache-control', 'public, max-age=31536000, immutable');
  res.setHeader('vary', 'accept-encoding');
  const gzip = /\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/.test(String(req.headers['accept-encoding']));
  if (gzip) res.setHeader('content-encoding', 'gzip');
  return { status: 200, body: await (gzip ? asset.gzipped() : asset.text), type: asset.type };
}
