import { z } from 'zod';
import { Failure } from '../lib/errors.ts';
import { readJson } from '../lib/json.ts';
import { encodeLogin, type Login } from '../lib/login.ts';
import { DOCKER_HUB, type RegistryAddress } from './address.ts';
import { type Challenge, parseChallenges } from './headers.ts';
import { describeReply, LoginRejected } from './registry-error.ts';
import { type Fetch, type Reply, type Request, Transport, Unreachable, webUrl } from './transport.ts';

export interface RegistryOptions {
  fetch: Fetch;
  /** For one whole call, with all its pages and its handshake. */
  timeoutMs: number;
  /**
   * A cloud's login goes only where this allows; by default, to any realm. It is asked about the realm and about the
   * registry itself, which receives the login or the token that was given for it.
   */
  mayReceiveLogin?: (url: URL) => boolean;
}

const HUB_API_HOST = 'registry-1.docker.io';
const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/;
const MAX_TOKEN_BYTES = 2 ** 20;

// Anything else would make fetch throw an error that quotes the header.
const tokenText = z.string().regex(/^[!-~]*$/);
const tokenSchema = z.object({ token: tokenText.nullish(), access_token: tokenText.nullish() });

/** The requests of one call to a registry. They share a deadline and a token, which is renewed if it is turned down. */
export class RegistrySession {
  readonly #transport: Transport;
  readonly #secrets: string[];
  #origin: URL;
  #mayFallBack: boolean;
  #authorization: string | undefined;

  /** `scope` is what to ask a token for if the challenge does not say. With none, the token only proves the login. */
  constructor(
    readonly address: RegistryAddress,
    private readonly login: Login | undefined,
    private readonly scope: string | undefined,
    private readonly options: RegistryOptions,
  ) {
    const { host, plainHttp } = address;
    this.#transport = new Transport(options.fetch, options.timeoutMs);
    this.#secrets = login ? [login.password, encodeLogin(login)] : [];
    this.#origin = new URL(`${plainHttp ? 'http' : 'https'}://${host === DOCKER_HUB ? HUB_API_HOST : host}`);
    this.#mayFallBack = !plainHttp && LOOPBACK.test(this.#origin.hostname);
  }

  /** GETs `target`, a path and query on the registry, and answers a challenge once. */
  async get(target: string, request: Omit<Request, 'authorization'>): Promise<Reply> {
    const reply = await this.#send(target, request);
    if (reply.status !== 401 || reply.isForeign) return reply;
    const answer = await this.#answer(reply);
    if (!answer) return reply;
    this.#authorization = answer;
    return this.#send(target, request);
  }

  /** The path and query of a link in `reply`, if it leads to the registry itself. */
  targetOf(link: string, reply: Reply): string | undefined {
    const url = webUrl(link, reply.url);
    return url?.origin === this.#origin.origin ? url.pathname + url.search : undefined;
  }

  /** Why `reply` is not what was asked for. `action` completes "could not …". */
  failure(reply: Reply, action: string): Failure {
    const { host } = this.address;
    const said = describeReply(reply, this.#secrets);
    if (reply.isForeign) {
      const redirect = `it redirected to ${reply.url.origin}, which is sent no login`;
      return new Failure('UNAVAILABLE', `could not ${action} at ${host}: ${redirect} (${said})`);
    }
    if (reply.status === 401 || reply.status === 403) {
      const who = this.login ? 'refused to let this login' : 'needs a login to';
      return new LoginRejected(`${host} ${who} ${action} (${said})`);
    }
    return new Failure(
      reply.status === 429 ? 'LIMIT_EXCEEDED' : 'UNAVAILABLE',
      `could not ${action} at ${host} (${said})`,
    );
  }

  async #send(target: string, request: Omit<Request, 'authorization'>): Promise<Reply> {
    const mayFallBack = this.#mayFallBack;
    this.#mayFallBack = false;
    try {
      // Joined as text, since a path that starts with two slashes would resolve to another host.
      const url = new URL(this.#origin.origin + target);
      return await this.#transport.get(url, { ...request, authorization: this.#authorization });
    } catch (error) {
      // Like Docker, try plain HTTP on this machine. A server that showed a certificate does not speak it.
      if (!mayFallBack || !(error instanceof Unreachable) || error.isCertificateFault) throw error;
      this.#origin = new URL(`http://${this.address.host}`);
      return this.#send(target, request);
    }
  }

  /** The Authorization header that meets the challenge, or undefined if there is nothing more to offer. */
  async #answer(reply: Reply): Promise<string | undefined> {
    const challenges = parseChallenges(reply.headers.get('www-authenticate') ?? '');
    const bearer = challenges.find(({ scheme, parameters }) => scheme === 'bearer' && parameters.has('realm'));
    if (!bearer && !challenges.some(({ scheme }) => scheme === 'basic')) {
      // A registry may answer a token that grants too little with no new challenge.
      if (this.#authorization) return undefined;
      throw new Failure('UNAVAILABLE', `${this.address.host} asks for neither a Basic nor a Bearer login`);
    }
    const basic = this.#basicFor(this.#origin);
    return bearer ? `Bearer ${await this.#fetchToken(bearer)}` : basic;
  }

  async #fetchToken({ parameters }: Challenge): Promise<string> {
    const { host } = this.address;
    const realm = webUrl(parameters.get('realm'), this.#origin);
    if (!realm) throw new Failure('UNAVAILABLE', `${host} names a token server that is not an HTTP address`);
    const authorization = this.#basicFor(realm);

    const service = parameters.get('service');
    if (service) realm.searchParams.set('service', service);
    const scopes = this.scope ? (parameters.get('scope') || this.scope).split(' ') : [];
    for (const scope of scopes) realm.searchParams.append('scope', scope);
    if (this.login) realm.searchParams.set('account', this.login.username);

    const request = { accept: 'application/json', authorization, maxBytes: MAX_TOKEN_BYTES };
    const reply = await this.#transport.get(realm, request);
    // A token from where the login did not go is anonymous, and would make any password look right.
    if (!reply.ok || (reply.isForeign && this.login)) throw this.failure(reply, 'sign in');
    const answer = readJson(tokenSchema, reply.body);
    const token = answer?.token || answer?.access_token;
    if (!token) throw new Failure('UNAVAILABLE', `the token server of ${host}, ${realm.host}, answered with no token`);
    this.#secrets.push(token);
    return token;
  }

  /** The login as a header, if there is one. Throws if it may not go to `url`. */
  #basicFor(url: URL): string | undefined {
    if (!this.login) return undefined;
    const withheld = `the login for ${this.address.host} was not sent to ${url.origin}`;
    if (this.#origin.protocol === 'https:' && url.protocol !== 'https:') {
      throw new Failure('FORBIDDEN', `${withheld}: the registry is HTTPS, but its token server is plain HTTP`);
    }
    if (this.options.mayReceiveLogin?.(url) === false) {
      throw new Failure('FORBIDDEN', `${withheld}: a cloud's login goes only to that provider's own hosts`);
    }
    return `Basic ${encodeLogin(this.login)}`;
  }
}
