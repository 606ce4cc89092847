import type { RequestInit } from 'undici';
import { z } from 'zod';
import { Failure, reasonOf } from '../../lib/errors.ts';
import { readJson } from '../../lib/json.ts';
import { encodeLogin } from '../../lib/login.ts';
import { SingleFlight } from '../../lib/single-flight.ts';
import type { ClientCredentials } from '../client/endpoint.ts';
import { readNamedFile } from './named-file.ts';

type Settings = Record<string, string | undefined>;
export type OidcTokens = Record<'id-token' | 'refresh-token', string>;

/** As in kubectl, an id-token counts as expired a little early. */
const EARLY_MS = 10_000;
const TIMEOUT_MS = 10_000;

const discoverySchema = z.object({ token_endpoint: z.url({ protocol: /^https?$/ }) });
const grantSchema = z.object({ id_token: z.string().regex(/^[!-~]+$/), refresh_token: z.string().nullish() });
const refusalSchema = z.object({ error: z.string().regex(/^[a-z_]{1,40}$/) });

/** A kubeconfig's `oidc` auth provider. client-node's own throws before it has asked the issuer. */
export class OidcProvider {
  readonly #refreshes = new SingleFlight<OidcTokens>();
  /** The latest tokens, by the refresh token that their kubeconfig still has because it could not be written. */
  readonly #unsaved = new Map<string, OidcTokens>();

  /** `save` writes new tokens to the kubeconfig, and says whether it could. */
  async credentials(settings: Settings, save: (tokens: OidcTokens) => boolean): Promise<ClientCredentials> {
    const saved = settings['refresh-token'] ?? '';
    const current: Settings = { ...settings, ...this.#unsaved.get(saved) };
    let token = current['id-token'] ?? '';
    // Shared, since an issuer that rotates refresh tokens takes each one only once.
    if (expiryOf(token) <= Date.now()) {
      const tokens = await this.#refreshes.share(saved, async () => {
        const fresh = await refresh(current);
        this.#unsaved.set(saved, fresh);
        if (save(fresh)) this.#unsaved.delete(saved);
        return fresh;
      });
      token = tokens['id-token'];
    }
    return { headers: { authorization: `Bearer ${token}` }, expiresAt: expiryOf(token) };
  }
}

function expiryOf(token: string): number {
  const claims = readJson(z.object({ exp: z.number() }), Buffer.from(token.split('.')[1] ?? '', 'base64url'));
  return (claims?.exp ?? 0) * 1000 - EARLY_MS;
}

async function refresh(settings: Settings): Promise<OidcTokens> {
  const { 'idp-issuer-url': issuer, 'refresh-token': refreshToken, 'client-id': id = '' } = settings;
  if (!issuer || !refreshToken) throw unrefreshed('the kubeconfig has no idp-issuer-url and refresh-token');
  const {
    'client-secret': secret,
    'idp-certificate-authority': caFile,
    'idp-certificate-authority-data': caData,
  } = settings;
  const { Agent, fetch } = await import('undici');
  const dispatcher = new Agent({
    connect: { ca: caData ? Buffer.from(caData, 'base64') : caFile && readNamedFile(caFile) },
  });
  const send = async (url: string, init?: RequestInit) => {
    const response = await fetch(url, {
      ...init,
      dispatcher,
      redirect: 'error',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    return { status: response.status, text: await response.text() };
  };
  try {
    const discovery = await send(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
    const url = readJson(discoverySchema, discovery.text)?.token_endpoint;
    if (!url) throw unrefreshed(`the issuer names no token endpoint (HTTP ${discovery.status})`);

    const form = { grant_type: 'refresh_token', refresh_token: refreshToken };
    const post = (fields: Record<string, string>, headers = {}) =>
      send(url, { method: 'POST', headers, body: new URLSearchParams({ ...form, ...fields }) });
    // Issuers differ in where they want the client's secret, so both places are tried, as kubectl does.
    const login = { username: encodeURIComponent(id), password: encodeURIComponent(secret ?? '') };
    let answer = secret ? await post({}, { authorization: `Basic ${encodeLogin(login)}` }) : undefined;
    if (answer?.status !== 200) answer = await post({ client_id: id, ...(secret && { client_secret: secret }) });

    const grant = readJson(grantSchema, answer.text);
    if (grant) return { 'id-token': grant.id_token, 'refresh-token': grant.refresh_token || refreshToken };
    throw unrefreshed(
      `the issuer gave no id_token (${readJson(refusalSchema, answer.text)?.error ?? `HTTP ${answer.status}`})`,
    );
  } catch (error) {
    throw error instanceof Failure ? error : unrefreshed(`the issuer is out of reach: ${reasonOf(error)}`);
  } finally {
    await dispatcher.destroy();
  }
}

function unrefreshed(reason: string): Failure {
  return new Failure('UNAVAILABLE', `the kubeconfig's OIDC id-token has expired and cannot be refreshed: ${reason}`);
}
