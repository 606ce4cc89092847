import { z } from 'zod';
import { Failure } from '../lib/errors.ts';
import { ArtifactRegistry } from './artifact-registry.ts';
import { CredentialRejected, ProviderRequest } from './failures.ts';
import { type GoogleSecret, PROVIDER_NAMES } from './secret.ts';
import { type ClusterToken, expiryAfter, type RegistryAccess, type RegistryLogin, type TofuAccess } from './tokens.ts';

const SCOPES = {
  // Those of gke-gcloud-auth-plugin. Without the second, RBAC sees the account's number instead of its address.
  cluster: ['cloud-platform', 'userinfo.email'],
  // Artifact Registry has no scopes of its own, and honours those of Cloud Storage.
  pull: ['devstorage.read_only'],
  push: ['devstorage.read_write'],
  // Its management API does not take Cloud Storage's scopes. This token never leaves the gateway.
  list: ['cloud-platform.read-only'],
};

const grantSchema = z.object({ access_token: z.string().min(1), expires_in: z.number().positive().catch(3600) });
const errorSchema = z.object({ error: z.string(), error_description: z.string().catch('') });

/** Trades a service account's key for access tokens. */
export class Google {
  readonly #tokenUrl: string;
  readonly #registryApi: string;

  constructor(
    tokenUrl: string | undefined,
    registryApi: string | undefined,
    private readonly timeoutMs: number,
  ) {
    this.#tokenUrl = tokenUrl ?? 'https://oauth2.googleapis.com/token';
    this.#registryApi = registryApi ?? 'https://artifactregistry.googleapis.com';
  }

  clusterToken(secret: GoogleSecret): Promise<ClusterToken> {
    return this.#accessToken(secret, SCOPES.cluster);
  }

  async registryLogin(secret: GoogleSecret, access: RegistryAccess): Promise<RegistryLogin> {
    const { token, expiresAt } = await this.#accessToken(secret, SCOPES[access]);
    return { username: 'oauth2accesstoken', password: token, expiresAt };
  }

  /** Without a `prefix`, those of the service account's own project. */
  async repositories(secret: GoogleSecret, host: string, prefix: string): Promise<string[]> {
    const { token } = await this.#accessToken(secret, SCOPES.list);
    const api = new ArtifactRegistry(this.#registryApi, token, this.timeoutMs);
    return api.images(host.toLowerCase(), prefix || secret.projectId.replace(':', '/'));
  }

  forTofu(secret: GoogleSecret): TofuAccess {
    const key = {
      type: 'service_account',
      project_id: secret.projectId,
      private_key_id: secret.privateKeyId,
      private_key: secret.privateKey,
      client_email: secret.clientEmail,
      token_uri: this.#tokenUrl,
    };
    return { env: { GOOGLE_CREDENTIALS: JSON.stringify(key) }, variables: { project: secret.projectId } };
  }

  async #accessToken(secret: GoogleSecret, scopes: string[]): Promise<ClusterToken> {
    // GoogleToken uses the key that it is given, whereas GoogleAuth would look for the machine's own credentials.
    const { GoogleToken, gaxios } = await import('google-auth-library');
    const call = new ProviderRequest(PROVIDER_NAMES.GOOGLE, this.timeoutMs, [secret.privateKey]);
    const options = {
      url: this.#tokenUrl,
      redirect: 'manual',
      signal: call.signal,
      fetchImplementation: fetch,
    } as const;
    const answer = await new GoogleToken({
      iss: secret.clientEmail,
      key: secret.privateKey,
      scope: scopes.map((scope) => `https://www.googleapis.com/auth/${scope}`).join(' '),
      transporter: { request: ({ method, data }) => new gaxios.Gaxios().request({ method, data, ...options }) },
    })
      .getToken()
      .catch((error: unknown) => {
        const response = error instanceof gaxios.GaxiosError ? error.response : undefined;
        throw response && !call.signal.aborted
          ? failureOf(call, response.status, response.data)
          : call.unreachable(error);
      });
    const grant = grantSchema.safeParse(answer).data;
    if (!grant) throw call.unexpected(200);
    return { token: grant.access_token, expiresAt: expiryAfter(grant.expires_in) };
  }
}

function failureOf(call: ProviderRequest, status: number, body: unknown): Failure {
  const answer = errorSchema.safeParse(body).data;
  if (!answer) return call.unexpected(status);
  const words = [answer.error, answer.error_description].filter(Boolean).join(': ');
  if (words.includes('reasonable timeframe')) {
    return new Failure('UNAVAILABLE', "Google Cloud refused the request's time: set the gateway's clock right");
  }
  if (['invalid_grant', 'invalid_client', 'disabled_client', 'deleted_client'].includes(answer.error)) {
    return new CredentialRejected(
      `Google Cloud rejected the service account's key (${call.quote(words)}): ` +
        'the key or its account may be disabled or deleted, so update the credential with a new key',
    );
  }
  if (['access_denied', 'unauthorized_client', 'admin_policy_enforced', 'org_internal'].includes(answer.error)) {
    return new Failure(
      'FORBIDDEN',
      `Google Cloud does not let the service account have a token (${call.quote(words)}): ` +
        "check the organisation's policies",
    );
  }
  return call.unexpected(status, words);
}
