import { and, eq, sql } from 'drizzle-orm';
import { infraTags } from '../../cloud/cloud.ts';
import { providerOfRegistry } from '../../cloud/recognise.ts';
import type { CloudSecret } from '../../cloud/secret.ts';
import type { Sql } from '../../db/sql.ts';
import { infras } from '../../db/tables/infra.ts';
import { registries } from '../../db/tables/registries.ts';
import { Failure } from '../../lib/errors.ts';
import type { Login } from '../../lib/login.ts';
import type { Sealer } from '../../lib/sealer.ts';
import { SingleFlight } from '../../lib/single-flight.ts';
import { sleep } from '../../lib/wait.ts';
import type { CredentialSecrets } from '../credentials/credential-secrets.ts';
import type { Registry } from './registries.ts';

export interface PullLogin {
  /** Undefined for a registry that needs none. */
  login: Login | undefined;
  /** In milliseconds since 1970. Both are absent for a login that does not run out. */
  expiresAt?: number;
  renewAt?: number;
  /** Why a token that is due could not be renewed. It is then the last good one, which may have run out. */
  failure?: Failure;
}

interface Token extends PullLogin {
  /** The registry's revision when it was fetched. */
  revision: number;
}

const CLAIM_SECONDS = 20;
const CLAIM_RETRY_MS = 200;

export function sealContext(column: 'login' | 'token', id: string): string {
  return `registries.${column} ${id}`;
}

/** Gives a registry's login: the stored one, or a token that its cloud credential is traded for. */
export class Logins {
  readonly #renewing = new SingleFlight<Token>();

  constructor(
    private readonly sql: Sql,
    private readonly sealer: Sealer,
    private readonly secrets: CredentialSecrets,
  ) {}

  /** The login for pulling. Replicas share a token, renewed at half its life. It throws only if there never was one. */
  async pull(registry: Registry): Promise<PullLogin> {
    const { id, credentialId } = registry;
    if (!credentialId) return { login: this.stored(registry) };
    const held = this.#token(registry);
    if (held && isFresh(held, registry)) return held;
    try {
      return await this.#renewing.share(`${id} ${registry.revision}`, () =>
        this.secrets.use(credentialId, (secret) => this.#renew(registry, secret)),
      );
    } catch (error) {
      this.secrets.renewals.failed++;
      if (!held || !(error instanceof Failure)) throw error;
      return { ...held, failure: error };
    }
  }

  /** The login for pulling. It throws if the token has expired and cannot be renewed. */
  async current(registry: Registry): Promise<Login | undefined> {
    const { login, failure, expiresAt = Number.POSITIVE_INFINITY } = await this.pull(registry);
    if (failure && expiresAt <= Date.now()) throw failure;
    return login;
  }

  /** A login for one build, which on ECR first needs its repository to be made. */
  async push(registry: Registry, repository: string): Promise<Login | undefined> {
    const { credentialId, host, prefix } = registry;
    if (!credentialId) return this.stored(registry);
    const { cloud } = this.secrets;
    const [infra] = await this.sql
      .select({ id: infras.id, projectId: infras.projectId })
      .from(infras)
      .where(eq(infras.registryId, registry.id));
    return this.secrets.use(credentialId, async (secret) => {
      await cloud.ensureRepository(secret, host, repository, infra && infraTags(infra));
      const { username, password } = await cloud.registryLogin(secret, host, 'push', prefix);
      return { username, password };
    });
  }

  /** The login for pulling, for a registry that has not been stored yet. */
  async trial(registry: Registry): Promise<Login | undefined> {
    if (!registry.credentialId) return this.stored(registry);
    return (await this.secrets.use(registry.credentialId, (secret) => this.#fetch(registry, secret))).login;
  }

  stored({ id, login }: Registry): Login | undefined {
    return login === null ? undefined : this.sealer.openJson(sealContext('login', id), login);
  }

  /** Renews the token on one replica. It sets `renewingUntil`, since a lock would hold a connection for too long. */
  async #renew({ id, revision }: Registry, secret: CloudSecret): Promise<Token> {
    const [db, row] = [this.sql, eq(registries.id, id)];
    for (; ; await sleep(CLAIM_RETRY_MS)) {
      const [now] = await db.select().from(registries).where(row);
      if (!now) throw new Failure('NOT_FOUND', 'the registry has been removed');
      const theirs = this.#token(now);
      if (theirs && isFresh(theirs, now)) return theirs;
      const isFree = sql`${registries.token} is not distinct from ${now.token} and coalesce(${registries.renewingUntil} < now(), true)`;
      const claim = { renewingUntil: sql`now() + make_interval(secs => ${CLAIM_SECONDS})` };
      if (
        (await db.update(registries).set(claim).where(and(row, isFree)).returning({ id: registries.id })).length === 0
      )
        continue;
      let sealed: string | undefined;
      try {
        // If the registry has changed since the secret was read, the token is due again at once.
        const token = await this.#fetch({ ...now, revision }, secret);
        sealed = this.sealer.sealJson(sealContext('token', id), token);
        this.secrets.renewals.ok++;
        return token;
      } finally {
        await db.update(registries).set({ token: sealed, renewingUntil: null }).where(row);
      }
    }
  }

  async #fetch({ host, prefix, revision }: Registry, secret: CloudSecret): Promise<Token> {
    const { expiresAt: end, ...login } = await this.secrets.cloud.registryLogin(secret, host, 'pull', prefix);
    return { login, revision, ...(end && { expiresAt: end.getTime(), renewAt: (Date.now() + end.getTime()) / 2 }) };
  }

  #token({ id, token }: Registry): Token | undefined {
    return token === null ? undefined : this.sealer.openJson(sealContext('token', id), token);
  }
}

function isFresh({ revision, renewAt }: Token, registry: Registry): boolean {
  return revision === registry.revision && (renewAt === undefined || Date.now() < renewAt);
}

/** Where a login that a cloud has issued may go: to its registries and, for DigitalOcean, its token service. */
export function isProvidersOwn(registry: Registry, url: URL): boolean {
  const provider = providerOfRegistry(registry.host);
  const isRealm = provider === 'DIGITAL_OCEAN' && url.host === 'api.digitalocean.com';
  return url.protocol === 'https:' && (isRealm || providerOfRegistry(url.host) === provider);
}
