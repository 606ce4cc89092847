import { type User, UserManager, WebStorageStateStore } from 'oidc-client-ts';

const RENEW_BEFORE_SECONDS = 10;

interface OidcSettings {
  issuer: string;
  clientId: string;
  scope?: string;
}

/** The provider that `settings.json` names. That file is read at each start, so one build suits every installation. */
export async function loadOidc(): Promise<Oidc | undefined> {
  const { oidc }: { oidc: OidcSettings | null } = await (await fetch('/settings.json')).json();
  return oidc ? new Oidc(oidc) : undefined;
}

/** Sign-in by the code flow with PKCE. The gateway is sent the ID token, whose audience is the client's id. */
export class Oidc {
  readonly #manager: UserManager;
  #renewal: Promise<User | null> | undefined;

  constructor({ issuer, clientId, scope = 'openid email profile' }: OidcSettings) {
    this.#manager = new UserManager({
      authority: issuer,
      client_id: clientId,
      redirect_uri: location.origin + location.pathname,
      scope,
      stateStore: new WebStorageStateStore({ store: sessionStorage }),
      // A timer would not fire while a laptop sleeps, so `token` renews when it is asked.
      automaticSilentRenew: false,
    });
  }

  /** Leaves the page for the provider's. */
  startSignIn(): Promise<void> {
    return this.#manager.signinRedirect({ state: location.hash });
  }

  /** If the provider has just sent the visitor back, takes their tokens and restores the link that they came with. */
  async finishSignIn(): Promise<void> {
    const { href, search, pathname } = location;
    if (!new URLSearchParams(search).has('state')) return;
    history.replaceState(null, '', pathname);
    const { state } = await this.#manager.signinRedirectCallback(href);
    history.replaceState(null, '', `${pathname}${state ?? ''}`);
  }

  async token(): Promise<string | undefined> {
    const user = await this.#manager.getUser();
    if (!user?.refresh_token || user.profile.exp > Date.now() / 1000 + RENEW_BEFORE_SECONDS) return user?.id_token;
    // A refresh token may work only once, so callers share one renewal. If that fails, the gateway refuses the old token.
    this.#renewal ??= this.#manager
      .signinSilent()
      .catch(() => user)
      .finally(() => {
        this.#renewal = undefined;
      });
    return (await this.#renewal)?.id_token;
  }

  async forget(): Promise<void> {
    // A renewal that is under way would store its tokens afterwards.
    await this.#renewal;
    await this.#manager.removeUser();
  }
}
