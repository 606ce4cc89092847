import { renewed } from './oidc.ts';
import { providers } from './page.ts';
import { codeOf, post } from './request.ts';

// The token is kept in one place and read for each request, so a renewed one holds at once in every browser tab.

export const TOKEN = 'fairlead:token';
/** The viewer whose tabs GraphiQL has saved. */
const OWNER = 'fairlead:owner';
const REFUSED =
  'The gateway does not accept this token. It may be revoked, expired, or from an earlier run of the demo.';

export interface Viewer {
  id: string;
  name: string;
  role: string;
}

export const storedToken = () => localStorage.getItem(TOKEN) ?? '';

export async function freshToken(): Promise<string> {
  const old = storedToken();
  const fresh = old && (await renewed(old, providers()));
  if (fresh && storedToken() === old) localStorage.setItem(TOKEN, fresh);
  return storedToken();
}

/** Takes the token of a `#token=` link out of the address bar. */
export function takeTokenFromLink(): string | undefined {
  const [, given] = /[#&]token=([^&]+)/.exec(location.hash) ?? [];
  if (!given) return undefined;
  history.replaceState(null, '', location.pathname + location.search);
  // In a link that was written by hand, a plus sign is no space.
  return new URLSearchParams(`token=${given.replaceAll('+', '%2B')}`).get('token') ?? undefined;
}

/** Whose token this is, or else why it cannot be used. */
export async function identify(token: string): Promise<Viewer | { refusal: string }> {
  if (!/^[!-~]+$/.test(token)) return { refusal: token && REFUSED };
  const result = await post<{ viewer: Viewer }>({ query: '{ viewer { id name role } }' }, async () => token);
  if (result.data?.viewer) return result.data.viewer;
  // The gateway says why it refuses a person's token.
  const isBadKey = codeOf(result) === 'UNAUTHENTICATED' && !token.includes('.');
  return { refusal: isBadKey ? REFUSED : (result.errors?.[0]?.message ?? REFUSED) };
}

/** Drops the saved tabs if they are another viewer's, since a secret may have been pasted into them. */
export function claimTabs({ id }: Viewer): void {
  if ((localStorage.getItem(OWNER) ?? id) !== id) forgetTabs();
  localStorage.setItem(OWNER, id);
}

/** Removes all that GraphiQL and this page have saved, but for the token and the choice of colours. */
export function forgetTabs(): void {
  const kept = [TOKEN, 'graphiql:theme'];
  for (const key of Object.keys(localStorage))
    if (/^(graphiql|fairlead):/.test(key) && !kept.includes(key)) localStorage.removeItem(key);
}
