import type { IncomingMessage, ServerResponse } from 'node:http';
import type { People } from '../../features/identity/people.ts';
import { type Assets, loadAssets } from './assets.ts';
import type { SignInProvider } from './settings.ts';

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

/** The page's own script comes first, so that the token leaves the address bar before the large one has arrived. */
function page(assets: Assets, providers: SignInProvider[]): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Fairlead</title>
<link rel="icon" href="data:,">
<script src="${assets.pageScript.url}"></script>
<script src="${assets.script.url}" defer></script>
<link rel="stylesheet" href="${assets.style.url}">
<style>
  :root { color-scheme: light dark; }
  body { display: flex; flex-direction: column; height: 100vh; margin: 0; font: 15px/1.5 system-ui, sans-serif; }
  [hidden] { display: none !important; }
  /* When a font loads or the window is resized, GraphiQL gives each tab an offset, and it jumps away from a click. */
  #editor .graphiql-tab { transform: none !important; }
  #editor { display: flex; flex: 1; min-height: 0; }
  #editor .graphiql-container { height: 100%; }
  #loading, #sign-in { position: fixed; inset: 15vh 0 auto; max-width: 38em; margin: 0 auto; padding: 0 1em; }
  #sign-in :is(input, button) { padding: 0.3em 0.6em; font: inherit; }
  #refusal { color: #e0431c; font-weight: 600; }
  #account { display: flex; gap: 1em; justify-content: end; padding: 4px 16px; font-size: 13px; align-items: center; }
</style>
</head>
<body>
<p id="loading">Loading GraphiQL…<noscript> It needs JavaScript.</noscript></p>
<form id="sign-in" hidden>
  <h1>Sign in to Fairlead</h1>
  <p id="refusal" role="alert"></p>
  <p id="providers" data-providers="${encodeURIComponent(JSON.stringify(providers))}"></p>
  <p>Open the link that the gateway printed when it started. It has a token after the <code>#</code>.</p>
  <p>Or paste an API key, or the admin token. That is <code>FAIRLEAD_ADMIN_TOKEN</code> where it is set, and otherwise
  the file <code>admin-token</code> in the gateway's data folder.</p>
  <label>Token <input id="token" type="password" size="32" autocomplete="off" required></label>
  <button>Sign in</button>
  <p><small>This browser keeps the token until you sign out.</small></p>
</form>
<div id="editor" hidden></div>
<footer id="account" hidden><span id="viewer"></span><button id="sign-out">Sign out</button></footer>
</body>
</html>
`;
}
