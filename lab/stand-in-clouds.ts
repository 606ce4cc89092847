import { generateKeyPairSync, type KeyObject, randomBytes, verify } from 'node:crypto';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import type { CloudEndpoints } from '../src/cloud/cloud.ts';
import { listenOnLoopback } from './ports.ts';
import { listArtifacts } from './stand-in-artifact-registry.ts';

export type Route =
  'googleToken' | 'refresh' | 'dockerCredentials' | 'clusterCredentials' | 'repositories' | 'artifacts' | 'other';

export interface SeenRequest {
  route: Route;
  method: string;
  url: URL;
  headers: IncomingMessage['headers'];
  body: string;
}

export interface Answer {
  status: number;
  /** Sent as JSON, unless it is text. */
  body?: unknown;
  headers?: Record<string, string>;
}

/** `hang` never answers, and `reset` breaks the connection. A function that gives undefined lets the request pass. */
export type Fault = Answer | 'hang' | 'reset' | ((request: SeenRequest) => Promise<Answer | undefined>);

export interface IssuedToken {
  route: Route;
  token: string;
  /** Google's scopes, a registry login's `read` or `read_write`, or a cluster's id. */
  scope: string;
  expiresAt: Date | null;
}

const GOOGLE_TOKEN_URL = 'https://oauth2.googleapis.com/token';
const ROUTES: [Route, RegExp][] = [
  ['googleToken', /^POST \/token$/],
  ['artifacts', /^GET \/v1\/projects\/[^/]+\/locations\/[^/]+\/repositories(\/[^/]+\/packages)?$/],
  ['refresh', /^POST \/v1\/oauth\/refresh$/],
  ['dockerCredentials', /^GET \/v2\/(registry|registries\/[^/]+)\/docker-credentials$/],
  ['clusterCredentials', /^GET \/v2\/kubernetes\/clusters\/[^/]+\/credentials$/],
  ['repositories', /^GET \/v2\/registries(\/[^/]+\/repositoriesV2)?$/],
];
const NOT_FOUND = { status: 404, body: { id: 'not_found', message: 'The resource you requested could not be found.' } };

const random = (bytes: number) => randomBytes(bytes).toString('hex');
const after = (seconds: number) => new Date(Date.now() + seconds * 1000);
const oauthError = (status: number, error: string, error_description: string) => ({
  status,
  body: { error, error_description },
});

/** The parts of Google Cloud and DigitalOcean that Fairlead calls, as their documentation describes them. */
export class StandInClouds {
  readonly requests: SeenRequest[] = [];
  readonly issued: IssuedToken[] = [];
  /** In seconds. `cluster` overrides what a request asks for. */
  readonly lifetimes: { google: number; oauth: number; cluster?: number } = { google: 3600, oauth: 30 * 86_400 };
  /** DigitalOcean's registries, each with its repositories. */
  readonly registries = new Map<string, string[]>([['shop', []]]);
  /** Artifact Registry's repositories by their full names, each with its packages. */
  readonly artifacts = new Map<string, { format: string; packages: string[] }>();
  /** What GKE and DOKS clusters get in place of a random token. */
  clusterToken: string | undefined;
  url = '';

  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error) => response.writeHead(500).end(String(error)));
  });
  readonly #faults = new Map<Route, { fault: Fault; times: number }>();
  readonly #googleKeys = new Map<string, KeyObject>();
  readonly #accessTokens = new Map<string, Date | undefined>();
  /** Each refresh token, with the access token that it ends. */
  readonly #refreshTokens = new Map<string, string>();

  static async start(): Promise<StandInClouds> {
    const clouds = new StandInClouds();
    clouds.url = `http://127.0.0.1:${await listenOnLoopback(clouds.#server)}`;
    return clouds;
  }

  /** AWS's requests arrive here too, as `other`, so that none leaves the machine. moto's URL can take that place. */
  get endpoints(): Required<CloudEndpoints> {
    return {
      aws: this.url,
      googleToken: `${this.url}/token`,
      artifactRegistry: this.url,
      digitalOceanApi: this.url,
      digitalOceanOauth: `${this.url}/v1/oauth/refresh`,
    };
  }

  /** A new service account's key, as a CredentialSecretInput. `fields` replace those of the file. */
  googleInput(fields: Record<string, unknown> = {}): { google: { serviceAccountKey: string } } {
    const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
    const key = {
      type: 'service_account',
      project_id: 'shop-123456',
      private_key_id: random(20),
      private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
      client_email: `fairlead-${random(4)}@shop-123456.iam.gserviceaccount.com`,
      client_id: '100000000000000000001',
      token_uri: `${this.url}/named-in-the-key`,
      universe_domain: 'googleapis.com',
      ...fields,
    };
    this.#googleKeys.set(key.client_email, publicKey);
    return { google: { serviceAccountKey: `${JSON.stringify(key, null, 2)}\n` } };
  }

  /** A personal access token, which does not expire. */
  digitalOceanInput(): { digitalOcean: { accessToken: string } } {
    const accessToken = `dop_v1_${random(32)}`;
    this.#accessTokens.set(accessToken, undefined);
    return { digitalOcean: { accessToken } };
  }

  /** An OAuth grant whose access token ends in `seconds`, which may be negative. */
  digitalOceanOauthInput(seconds = this.lifetimes.oauth) {
    const grant = {
      accessToken: `doo_v1_${random(32)}`,
      refreshToken: `dor_v1_${random(32)}`,
      expiresAt: after(seconds),
    };
    this.#accessTokens.set(grant.accessToken, grant.expiresAt);
    this.#refreshTokens.set(grant.refreshToken, grant.accessToken);
    return { digitalOcean: grant };
  }

  /** Ends one of DigitalOcean's access or refresh tokens. */
  revoke(token: string): void {
    this.#accessTokens.delete(token);
    this.#refreshTokens.delete(token);
  }

  /** Meets the next `times` requests on a route with `fault`. */
  fail(route: Route, fault: Fault, times = Number.POSITIVE_INFINITY): void {
    this.#faults.set(route, { fault, times });
  }

  mend(): void {
    this.#faults.clear();
  }

  requestsTo(route: Route): SeenRequest[] {
    return this.requests.filter((request) => request.route === route);
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = '', headers } = incoming;
    const url = new URL(incoming.url ?? '', this.url);
    const [route] = ROUTES.find(([, pattern]) => pattern.test(`${method} ${url.pathname}`)) ?? ['other' as const];
    const request = { route, method, url, headers, body: await text(incoming) };
    this.requests.push(request);
    const planned = this.#faults.get(route);
    const fault = planned && planned.times-- > 0 ? planned.fault : undefined;
    if (fault === 'hang') return;
    if (fault === 'reset') return void response.destroy();
    const answer = (typeof fault === 'function' ? await fault(request) : fault) ?? this.#answer(request);
    const isText = typeof answer.body === 'string';
    response.writeHead(answer.status, { 'content-type': isText ? 'text/html' : 'application/json', ...answer.headers });
    response.end(isText ? answer.body : JSON.stringify(answer.body ?? {}));
  }

  #answer({ route, url, headers, body }: SeenRequest): Answer {
    if (route === 'other') return NOT_FOUND;
    if (route === 'googleToken') return this.#googleToken(new URLSearchParams(body));
    if (route === 'refresh') return this.#refresh(new URLSearchParams(body || url.search));
    const token = headers.authorization?.replace(/^Bearer /, '') ?? '';
    if (route === 'artifacts')
      return listArtifacts(this.artifacts, url, this.issued.find((each) => each.token === token)?.scope);
    if (!this.#accessTokens.has(token) || (this.#accessTokens.get(token) ?? after(1)) <= new Date()) {
      return { status: 401, body: { id: 'unauthorized', message: 'Unable to authenticate you.' } };
    }
    if (route === 'clusterCredentials') return this.#clusterCredentials(url);
    const registry = /^\/v2\/registries\/([^/]+)/.exec(url.pathname)?.[1];
    if (registry && !this.registries.has(registry)) return NOT_FOUND;
    return route === 'repositories' ? this.#repositories(url, registry) : this.#dockerCredentials(url, registry);
  }

  #googleToken(form: URLSearchParams): Answer {
    if (form.get('grant_type') !== 'urn:ietf:params:oauth:grant-type:jwt-bearer') {
      return oauthError(400, 'unsupported_grant_type', 'Invalid grant_type');
    }
    const [header = '', payload = '', signature = ''] = (form.get('assertion') ?? '').split('.');
    const decode = (part: string) => JSON.parse(Buffer.from(part, 'base64url').toString());
    const claims: { iss: string; aud: string; scope?: string; iat: number; exp: number } = decode(payload);
    const key = this.#googleKeys.get(claims.iss);
    if (!key) return oauthError(400, 'invalid_grant', 'Invalid grant: account not found');
    const isSigned = verify('sha256', Buffer.from(`${header}.${payload}`), key, Buffer.from(signature, 'base64url'));
    if (!isSigned || decode(header).alg !== 'RS256') return oauthError(400, 'invalid_grant', 'Invalid JWT Signature.');
    if (claims.aud !== GOOGLE_TOKEN_URL) return oauthError(400, 'invalid_grant', 'Invalid JWT: Failed audience check.');
    if (!(claims.exp > Date.now() / 1000 && claims.exp - claims.iat <= 3600)) {
      const words = 'Invalid JWT: Token must be a short-lived token (60 minutes) and in a reasonable timeframe.';
      return oauthError(400, 'invalid_grant', words);
    }
    if (typeof claims.scope !== 'string' || !claims.scope) {
      return oauthError(400, 'invalid_scope', 'Invalid OAuth scope or ID token audience provided.');
    }
    const token = (claims.scope.includes('userinfo.email') && this.clusterToken) || `ya29.${random(40)}`;
    this.issued.push({ route: 'googleToken', token, scope: claims.scope, expiresAt: after(this.lifetimes.google) });
    return { status: 200, body: { access_token: token, expires_in: this.lifetimes.google, token_type: 'Bearer' } };
  }

  #refresh(form: URLSearchParams): Answer {
    const spent = form.get('refresh_token') ?? '';
    const ended = this.#refreshTokens.get(spent);
    if (form.get('grant_type') !== 'refresh_token' || !ended) {
      return oauthError(401, 'invalid_grant', 'The provided authorization grant is invalid, expired or revoked.');
    }
    this.revoke(spent);
    this.revoke(ended);
    const { accessToken, refreshToken, expiresAt } = this.digitalOceanOauthInput().digitalOcean;
    this.issued.push({ route: 'refresh', token: accessToken, scope: 'read write', expiresAt });
    const grant = { access_token: accessToken, refresh_token: refreshToken, expires_in: this.lifetimes.oauth };
    return { status: 200, body: { ...grant, token_type: 'bearer' } };
  }

  #clusterCredentials({ pathname, searchParams }: URL): Answer {
    const id = pathname.split('/')[4] ?? '';
    const expiresAt = after(this.lifetimes.cluster ?? (Number(searchParams.get('expiry_seconds')) || 7 * 86_400));
    const token = this.clusterToken ?? `dop_v1_${random(32)}`;
    this.issued.push({ route: 'clusterCredentials', token, scope: id, expiresAt });
    return { status: 200, body: { server: `https://${id}.k8s.ondigitalocean.com`, token, expires_at: expiresAt } };
  }

  #dockerCredentials({ searchParams }: URL, registry?: string): Answer {
    if (!registry && this.registries.size > 1) {
      const message = 'This API is not supported if you have created multiple registries.';
      return { status: 412, body: { id: 'precondition_failed', message } };
    }
    const seconds = Number(searchParams.get('expiry_seconds'));
    const token = `dop_v1_${random(32)}`;
    const scope = searchParams.get('read_write') === 'true' ? 'read_write' : 'read';
    this.issued.push({ route: 'dockerCredentials', token, scope, expiresAt: seconds ? after(seconds) : null });
    return { status: 200, body: { auths: { 'registry.digitalocean.com': { auth: btoa(`${token}:${token}`) } } } };
  }

  #repositories({ pathname, searchParams }: URL, registry?: string): Answer {
    if (!registry) return { status: 200, body: { registries: [...this.registries.keys()].map((name) => ({ name })) } };
    const all = this.registries.get(registry) ?? [];
    const size = Math.min(Number(searchParams.get('per_page') ?? 20), 200);
    const end = Number(searchParams.get('page_token')) + size;
    const repositories = all.slice(end - size, end).map((name) => ({ registry_name: registry, name }));
    // The link leads nowhere, to catch a client that takes its path or host on trust.
    const next = `${this.url}/linked${pathname}?page=${end / size + 1}&page_token=${end}&per_page=${size}`;
    const links = end < all.length ? { pages: { next } } : {};
    return { status: 200, body: { repositories, links, meta: { total: all.length } } };
  }
}
