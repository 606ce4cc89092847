import { Failure } from '../lib/errors.ts';
import { ecrRegistryAt } from './aws-names.ts';
import { DigitalOcean } from './digital-ocean.ts';
import { Ecr } from './ecr.ts';
import { eksToken } from './eks.ts';
import { CredentialRejected } from './failures.ts';
import { Google } from './google.ts';
import { providerOfRegistry } from './recognise.ts';
import { type AwsSecret, type CloudCluster, type CloudSecret, PROVIDER_NAMES } from './secret.ts';
import type { ClusterToken, RegistryAccess, RegistryLogin, TofuAccess } from './tokens.ts';

export { CredentialRejected };

/** The operator's overrides. Nothing in a credential can change where requests go. */
export interface CloudEndpoints {
  /** For every AWS service, as AWS_ENDPOINT_URL is. */
  aws?: string;
  /** In place of https://oauth2.googleapis.com/token. */
  googleToken?: string;
  /** In place of https://artifactregistry.googleapis.com. */
  artifactRegistry?: string;
  /** In place of https://api.digitalocean.com. */
  digitalOceanApi?: string;
  /** In place of https://cloud.digitalocean.com/v1/oauth/refresh. */
  digitalOceanOauth?: string;
}

/**
 * Trades a stored secret for what clusters, registries and OpenTofu accept. It caches nothing, and each request has
 * `timeoutMs`. A `prefix` is the path of a registry's address, whose first part tells DigitalOcean's registries apart.
 */
export class Cloud {
  readonly #aws: { endpoint?: string; timeoutMs: number };
  readonly #google: Google;
  readonly #digitalOcean: DigitalOcean;

  constructor(endpoints: CloudEndpoints, timeoutMs: number) {
    this.#aws = { endpoint: endpoints.aws, timeoutMs };
    this.#google = new Google(endpoints.googleToken, endpoints.artifactRegistry, timeoutMs);
    this.#digitalOcean = new DigitalOcean(endpoints.digitalOceanApi, endpoints.digitalOceanOauth, timeoutMs);
  }

  async clusterToken(secret: CloudSecret, cluster: CloudCluster): Promise<ClusterToken> {
    if (secret.provider === 'AWS' && cluster.provider === 'AWS') {
      return eksToken(secret, cluster, { ...this.#aws, region: cluster.region });
    }
    if (secret.provider === 'GOOGLE' && cluster.provider === 'GOOGLE') return this.#google.clusterToken(secret);
    if (secret.provider === 'DIGITAL_OCEAN' && cluster.provider === 'DIGITAL_OCEAN') {
      return this.#digitalOcean.clusterToken(secret, cluster.id);
    }
    const [has, needs] = [PROVIDER_NAMES[secret.provider], PROVIDER_NAMES[cluster.provider]];
    throw new Failure('INVALID_INPUT', `the credential is for ${has}, but the cluster needs one for ${needs}`);
  }

  /** A login that expires and, wherever the provider can see to that, gives no more than `access`. */
  async registryLogin(secret: CloudSecret, host: string, access: RegistryAccess, prefix = ''): Promise<RegistryLogin> {
    if (secret.provider === 'AWS') return this.#ecr(secret, host).login(access);
    requireOwnRegistry(secret, host);
    if (secret.provider === 'GOOGLE') return this.#google.registryLogin(secret, access);
    return this.#digitalOcean.registryLogin(secret, access, prefix.split('/')[0]);
  }

  /** Full repository names, from the provider's API. */
  async repositories(secret: CloudSecret, host: string, prefix = ''): Promise<string[]> {
    if (secret.provider === 'AWS') return this.#ecr(secret, host).repositories();
    requireOwnRegistry(secret, host);
    if (secret.provider === 'GOOGLE') return this.#google.repositories(secret, host, prefix);
    return this.#digitalOcean.repositories(secret, prefix.split('/')[0]);
  }

  /** Makes the repository where a push would not, which is on ECR. Repeatable. */
  async ensureRepository(
    secret: CloudSecret,
    host: string,
    repository: string,
    tags: Record<string, string> = {},
  ): Promise<void> {
    if (secret.provider === 'AWS') await this.#ecr(secret, host).ensureRepository(repository, tags);
  }

  /** Deletes the repositories under `prefix` that have these tags. Only on ECR do they outlive the one of that name. */
  async deleteRepositories(secret: CloudSecret, host: string, prefix: string, tags: Record<string, string>) {
    return secret.provider === 'AWS' ? this.#ecr(secret, host).deleteTagged(prefix, tags) : { deleted: [], kept: [] };
  }

  /** The secret that replaces this one, which stops working. It is tried once, since a refresh token works once. */
  async refresh(secret: CloudSecret): Promise<CloudSecret> {
    if (secret.provider === 'DIGITAL_OCEAN') return this.#digitalOcean.refresh(secret);
    throw new CredentialRejected(
      `a key for ${PROVIDER_NAMES[secret.provider]} cannot be refreshed: update the credential`,
    );
  }

  forTofu(secret: CloudSecret): TofuAccess {
    if (secret.provider === 'GOOGLE') return this.#google.forTofu(secret);
    if (secret.provider === 'DIGITAL_OCEAN') return this.#digitalOcean.forTofu(secret);
    const env = {
      AWS_ACCESS_KEY_ID: secret.accessKeyId,
      AWS_SECRET_ACCESS_KEY: secret.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_CONFIG_FILE: '/dev/null',
      AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
      ...(this.#aws.endpoint && { AWS_ENDPOINT_URL: this.#aws.endpoint }),
    };
    return { env, variables: { role_arn: secret.roleArn ?? null } };
  }

  #ecr(secret: AwsSecret, host: string): Ecr {
    const registry = ecrRegistryAt(host);
    if (!registry) throw foreignRegistry(secret, host);
    const { account, ...location } = registry;
    return new Ecr(secret, account, { ...this.#aws, ...location });
  }
}

/** Whether the secret can be refreshed and runs out within `goodForMs`. */
export function needsRefresh(secret: CloudSecret, goodForMs: number): boolean {
  if (secret.provider !== 'DIGITAL_OCEAN' || !secret.refreshToken || !secret.expiresAt) return false;
  return Date.parse(secret.expiresAt) <= Date.now() + goodForMs;
}

function requireOwnRegistry(secret: CloudSecret, host: string): void {
  if (providerOfRegistry(host) !== secret.provider) throw foreignRegistry(secret, host);
}

function foreignRegistry({ provider }: CloudSecret, host: string): Failure {
  return new Failure(
    'INVALID_INPUT',
    `${host} is not a registry of ${PROVIDER_NAMES[provider]}, so the credential is not used for it: ` +
      'check the address, or connect it with a username and password',
  );
}

/** The tags of all that is made in a cloud for one infra. */
export function infraTags({ id, projectId }: { id: string; projectId: string }): Record<string, string> {
  return { 'managed-by': 'fairlead', 'fairlead-infra': id, 'fairlead-project': projectId };
}
