import type { Oidc } from './oidc.ts';

const KEY = 'fairlead:token';

/** Who is signed in to this tab: the holder of an API key, or a person. Both are kept in its session storage. */
export class Session {
  constructor(readonly oidc: Oidc | undefined) {}

  async token(): Promise<string | undefined> {
    return sessionStorage.getItem(KEY) ?? this.oidc?.token();
  }

  async keepKey(key: string): Promise<void> {
    await this.forget();
    sessionStorage.setItem(KEY, key);
  }

  async forget(): Promise<void> {
    sessionStorage.removeItem(KEY);
    await this.oidc?.forget();
  }
}
