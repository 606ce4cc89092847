import { createLocalJWKSet, errors, type JWTVerifyGetKey } from 'jose';
import { z } from 'zod';
import type { Egress } from '../../lib/dialer.ts';
import { Failure, reasonOf } from '../../lib/errors.ts';
import { readJson } from '../../lib/json.ts';
import { SingleFlight } from '../../lib/single-flight.ts';

export interface IssuerTimings {
  issuerKeysMs: number;
  issuerPauseMs: number;
}

const TIMEOUT_MS = 5000;
const MAX_BYTES = 1_000_000;

const discovery = z.object({ issuer: z.string(), jwks_uri: z.url(), token_endpoint: z.url().optional() });
const keySet = z.object({ keys: z.array(z.looseObject({})) });

/** HTTPS, or HTTP that does not leave the machine. */
export function isSafeUrl(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return (
    url?.protocol === 'https:' ||
    (url?.protocol === 'http:' && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname))
  );
}

/** One issuer's signing keys. Those that are known stay in use while it is down. */
export class Issuer {
  /** Where a browser gets its token, once that is known. */
  tokenEndpoint: string | undefined;
  #keys: JWTVerifyGetKey | undefined;
  #failure: Failure | undefined;
  /** Before these times, the keys are not fetched again because they are old, and not for any reason. */
  #renewAt = 0;
  #pausedUntil = 0;
  readonly #fetches = new SingleFlight<void>();

  constructor(
    readonly url: string,
    private readonly egress: Egress,
    private readonly timings: IssuerTimings,
  ) {}

  /** For jose. A key that is not known makes it fetch the keys, so that a rotation is followed at once. */
  readonly keyFor: JWTVerifyGetKey = async (header, token) => {
    if (this.#keys && Date.now() >= this.#renewAt) void this.refresh();
    try {
      if (this.#keys) return await this.#keys(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
    }
    await this.refresh();
    if (this.#failure || !this.#keys) throw this.#failure;
    return this.#keys(header, token);
  };

  /** Does nothing for a while after it has fetched, so that made-up key ids cannot flood the issuer. It does not fail. */
  refresh(): Promise<void> {
    return this.#fetches.share('keys', async () => {
      if (Date.now() < this.#pausedUntil) return;
      const isFirst = !this.#keys;
      try {
        await this.#fetchKeys();
        [this.#failure, this.#renewAt] = [undefined, Date.now() + this.timings.issuerKeysMs];
      } catch (error) {
        this.#failure = new Failure('UNAVAILABLE', `the keys of the token's issuer cannot be had: ${reasonOf(error)}`);
      }
      if (!isFirst || this.#failure) this.#pausedUntil = Date.now() + this.timings.issuerPauseMs;
    });
  }

  async #fetchKeys(): Promise<void> {
    const found = await this.#get(discovery, `${this.url.replace(/\/$/, '')}/.well-known/openid-configuration`);
    if (found.issuer !== this.url) throw new Error('its discovery document names another issuer');
    if (!isSafeUrl(found.jwks_uri)) throw new Error('its jwks_uri is not HTTPS');
    this.tokenEndpoint = found.token_endpoint;
    this.#keys = createLocalJWKSet(await this.#get(keySet, found.jwks_uri));
  }

  async #get<T>(shape: z.ZodType<T>, address: string): Promise<T> {
    const url = new URL(address);
    const response = await this.egress.dialer(true).fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > MAX_BYTES) break;
      chunks.push(chunk);
    }
    const value = response.ok ? readJson(shape, Buffer.concat(chunks)) : undefined;
    if (!value) throw new Error(`${url.pathname} answers ${response.ok ? 'with something else' : response.status}`);
    return value;
  }
}
