import type { Assets } from './assets.ts';
import type { SignInProvider } from './settings.ts';

/** The page's own script comes first, so that the token leaves the address bar before the large one has arrived. */
export function page(assets: Assets, providers: SignInProvider[]): string {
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
<link rel="stylesheet" href="${assets.pageStyle.url}">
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
  <button id="forget" type="button" hidden>Forget the last token and its tabs</button>
</form>
<div id="editor" hidden></div>
<div id="status" hidden><span id="state" role="status"></span><button id="stop">Stop</button></div>
<footer id="account" hidden><span id="notice" role="alert"></span><span id="viewer"></span><button id="sign-out">Sign out</button></footer>
</body>
</html>
`;
}
