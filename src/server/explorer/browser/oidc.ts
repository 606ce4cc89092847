import { decodeJwt } from 'jose/jwt/decode';
import { type User, UserManager } from 'oidc-client-ts';
import type { SignInProvider } from '../settings.ts';

// The code flow with PKCE. The library keeps its state and the refresh token in this tab's session storage.

const PROVIDER = 'fairlead:provider';
const RENEW_BEFORE_MS = 30_000;

let renewal: Promise<string | undefined> | undefined;

function managerFor({ issuer, clientId }: SignInProvider): UserManager {
  const redirect_uri = location.origin + location.pathname;
  return new UserManager({ authority: issuer, client_id: clientId, redirect_uri, automaticSilentRenew: false });
}

function chosenAmong(providers: SignInProvider[]): SignInProvider | undefined {
  return providers.find(({ name }) => name === sessionStorage.getItem(PROVIDER));
}

function claimsOf(token: string | undefined) {
  try {
    return decodeJwt(token ?? '');
  } catch {
    return undefined;
  }
}

/** The ID token, unless only the access token is for one of the gateway's audiences. */
function tokenOf({ id_token, access_token }: User, { audiences }: SignInProvider): string | undefined {
  const isForGateway = (token?: string) =>
    [claimsOf(token)?.aud].flat().some((each) => each && audiences.includes(each));
  return [id_token, access_token].find(isForGateway) ?? id_token;
}

/** Leaves the page for the provider's. */
export async function startSignIn(provider: SignInProvider): Promise<void> {
  const manager = managerFor(provider);
  const { scopes_supported: supported = [] } = await manager.metadataService.getMetadata();
  // Dex and Okta list groups only if asked to, and others refuse a scope that they do not know.
  const scopes = ['profile', 'email', 'groups'].filter((scope) => supported.includes(scope));
  sessionStorage.setItem(PROVIDER, provider.name);
  await manager.signinRedirect({ scope: ['openid', ...scopes].join(' ') });
}

/** The token, if the provider has just sent the visitor back. */
export async function finishSignIn(providers: SignInProvider[]): Promise<string | undefined> {
  const [provider, { href, search, pathname }] = [chosenAmong(providers), location];
  if (!provider || !new URLSearchParams(search).has('state')) return undefined;
  history.replaceState(null, '', pathname);
  return tokenOf(await managerFor(provider).signinRedirectCallback(href), provider);
}

/** A new token, if this one is about to expire and the provider has given a refresh token. */
export async function renewed(token: string, providers: SignInProvider[]): Promise<string | undefined> {
  const [provider, expiry] = [chosenAmong(providers), claimsOf(token)?.exp];
  if (!provider || !expiry || expiry * 1000 > Date.now() + RENEW_BEFORE_MS) return undefined;
  const renew = async () => {
    const manager = managerFor(provider);
    const user = (await manager.getUser())?.refresh_token ? await manager.signinSilent() : null;
    return user ? tokenOf(user, provider) : undefined;
  };
  // If it fails, the gateway refuses the old token, and the visitor is asked to sign in.
  renewal ??= renew()
    .catch(() => undefined)
    .finally(() => {
      renewal = undefined;
    });
  return renewal;
}

export async function forgetSignIn(providers: SignInProvider[]): Promise<void> {
  const provider = chosenAmong(providers);
  sessionStorage.removeItem(PROVIDER);
  if (provider) await managerFor(provider).removeUser();
}
