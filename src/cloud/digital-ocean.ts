import { z } from 'zod';
import { Failure } from '../lib/errors.ts';
import { decodeLogin } from '../lib/login.ts';
import { CredentialRejected, ProviderRequest } from './failures.ts';
import { DOCR_HOST, DOKS_ID } from './recognise.ts';
import { type DigitalOceanSecret, PROVIDER_NAMES } from './secret.ts';
import { type ClusterToken, expiryAfter, type RegistryAccess, type RegistryLogin, type TofuAccess } from './tokens.ts';

// Unless asked otherwise, a cluster's token lasts a week and a registry's for ever.
const CLUSTER_SECONDS = 3600;
const REGISTRY_SECONDS = 12 * 3600;
const MAX_PAGES = 500;

const filled = z.string().min(1);
const clusterSchema = z.object({ token: filled, expires_at: z.coerce.date().optional().catch(undefined) });
const loginSchema = z
  .object({ auths: z.object({ [DOCR_HOST]: z.object({ auth: filled }) }) })
  .transform(({ auths }) => decodeLogin(auths[DOCR_HOST].auth));
const names = z.array(z.object({ name: filled })).nullable();
const registriesSchema = z.object({ registries: names });
const repositoriesSchema = z.object({
  repositories: names,
  links: z.object({ pages: z.object({ next: z.url().nullish() }).nullish() }).nullish(),
});
/** By the time that this is read the old tokens are spent, so a flaw in one field must not lose the others. */
const grantSchema = z.object({
  access_token: filled,
  refresh_token: filled.optional().catch(undefined),
  expires_in: z.number().positive().optional().catch(undefined),
});
/** The API's errors have a `message`, and OAuth's the other two. */
const errorSchema = z.object({ message: filled, error: filled, error_description: filled }).partial();

export class DigitalOcean {
  readonly #api: string;
  readonly #refreshUrl: string;

  constructor(
    api: string | undefined,
    refreshUrl: string | undefined,
    private readonly timeoutMs: number,
  ) {
    this.#api = (api ?? 'https://api.digitalocean.com').replace(/\/$/, '');
    this.#refreshUrl = refreshUrl ?? 'https://cloud.digitalocean.com/v1/oauth/refresh';
  }

  async clusterToken(secret: DigitalOceanSecret, id: string): Promise<ClusterToken> {
    if (!DOKS_ID.test(id)) throw new Failure('INVALID_INPUT', "a DigitalOcean cluster's id must be a UUID");
    const path = `kubernetes/clusters/${id}/credentials?expiry_seconds=${CLUSTER_SECONDS}`;
    const about = { what: `cluster ${id}`, scopes: 'kubernetes:access_cluster' };
    const { token, expires_at } = await this.#get(secret, path, clusterSchema, about);
    return { token, expiresAt: expiryAfter(CLUSTER_SECONDS, expires_at) };
  }

  async registryLogin(secret: DigitalOceanSecret, access: RegistryAccess, name?: string): Promise<RegistryLogin> {
    // The path without a name is the one that `doctl registry login` takes. It may refuse a team with several.
    const registry = name ? registryPath(name) : 'registry';
    const path = `${registry}/docker-credentials?read_write=${access === 'push'}&expiry_seconds=${REGISTRY_SECONDS}`;
    const expiresAt = expiryAfter(REGISTRY_SECONDS);
    const about = { what: name ? `registry ${name}` : 'registry', scopes: 'registry:read and registry:update' };
    return { ...(await this.#get(secret, path, loginSchema, about)), expiresAt };
  }

  /** The repositories of the named registry, or of all that the team has. Each begins with its registry's name. */
  async repositories(secret: DigitalOceanSecret, name?: string): Promise<string[]> {
    if (name) return this.#repositoriesIn(secret, name);
    const about = { what: 'registry', scopes: 'registry:read' };
    const { registries } = await this.#get(secret, 'registries', registriesSchema, about);
    return (await Promise.all((registries ?? []).map((each) => this.#repositoriesIn(secret, each.name)))).flat();
  }

  async refresh(secret: DigitalOceanSecret): Promise<DigitalOceanSecret> {
    if (!secret.refreshToken) {
      throw new CredentialRejected('the DigitalOcean token cannot be refreshed: update the credential with a new one');
    }
    const call = this.#call(secret);
    const body = new URLSearchParams({ grant_type: 'refresh_token', refresh_token: secret.refreshToken });
    const { status, json, words } = await send(call, this.#refreshUrl, { method: 'POST', body });
    if (status === 400 || status === 401) {
      throw new CredentialRejected(
        `DigitalOcean rejected the refresh token (${call.quote(words) || `HTTP ${status}`}): it works only once, ` +
          'and may have been used or revoked, so authorise again and update the credential',
      );
    }
    const grant = status === 200 && grantSchema.safeParse(json).data;
    if (!grant) throw call.unexpected(status, words);
    return {
      provider: 'DIGITAL_OCEAN',
      accessToken: grant.access_token,
      ...(grant.refresh_token && { refreshToken: grant.refresh_token }),
      ...(grant.expires_in && { expiresAt: expiryAfter(grant.expires_in).toISOString() }),
    };
  }

  forTofu({ accessToken }: DigitalOceanSecret): TofuAccess {
    return { env: { DIGITALOCEAN_TOKEN: accessToken, DIGITALOCEAN_API_URL: this.#api }, variables: {} };
  }

  async #repositoriesIn(secret: DigitalOceanSecret, registry: string): Promise<string[]> {
    const about = { what: `registry ${registry}`, scopes: 'registry:read' };
    const found: string[] = [];
    let query = '?per_page=200';
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const path = `${registryPath(registry)}/repositoriesV2${query}`;
      const { repositories, links } = await this.#get(secret, path, repositoriesSchema, about);
      found.push(...(repositories ?? []).map(({ name }) => `${registry}/${name}`));
      if (!links?.pages?.next) return found;
      // Only the link's query is taken, so that the token goes to no host but the configured one.
      query = new URL(links.pages.next).search;
    }
    throw new Failure('LIMIT_EXCEEDED', `DigitalOcean lists more than ${MAX_PAGES} pages of repositories`);
  }

  async #get<T>(
    secret: DigitalOceanSecret,
    path: string,
    schema: z.ZodType<T | undefined>,
    about: { what: string; scopes: string },
  ): Promise<T> {
    const call = this.#call(secret);
    const headers = { authorization: `Bearer ${secret.accessToken}` };
    const { status, json, words } = await send(call, `${this.#api}/v2/${path}`, { headers });
    const answer = status === 200 && schema.safeParse(json).data;
    if (answer) return answer;
    switch (status) {
      case 401:
        throw new CredentialRejected(
          'DigitalOcean rejected the token: it may have expired or been revoked, so update the credential with a new one',
        );
      case 403:
        throw new Failure(
          'FORBIDDEN',
          `DigitalOcean denied access to the ${about.what}: use a token with ${about.scopes}`,
        );
      case 404:
        // Not NOT_FOUND, which a caller would take to be about the object that it asked the cluster or registry for.
        throw new Failure(
          'UNAVAILABLE',
          `DigitalOcean has no ${about.what} for this token: check that it exists, and in the token's team`,
        );
      case 412:
        throw new Failure(
          'INVALID_INPUT',
          `the DigitalOcean team has several registries: name one in the address, as in ${DOCR_HOST}/NAME`,
        );
      default:
        throw call.unexpected(status, words);
    }
  }

  #call({ accessToken, refreshToken }: DigitalOceanSecret): ProviderRequest {
    return new ProviderRequest(PROVIDER_NAMES.DIGITAL_OCEAN, this.timeoutMs, [accessToken, refreshToken]);
  }
}

function registryPath(name: string): string {
  if (/^[a-z0-9-]{1,63}$/.test(name)) return `registries/${name}`;
  throw new Failure(
    'INVALID_INPUT',
    "a DigitalOcean registry's name is up to 63 lower-case letters, digits and hyphens",
  );
}

async function send(call: ProviderRequest, url: string, init: RequestInit) {
  const { status, json } = await call.send(url, init);
  const said = errorSchema.safeParse(json).data;
  return { status, json, words: said?.message ?? said?.error_description ?? said?.error ?? '' };
}
