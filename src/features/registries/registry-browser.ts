import type { ReadMode } from '../../data/dependencies.ts';
import { Poller } from '../../data/poller.ts';
import type { Egress } from '../../lib/dialer.ts';
import type { Login } from '../../lib/login.ts';
import { covers } from '../../oci/address.ts';
import { type Image, RegistryClient } from '../../oci/client.ts';
import type { CredentialSecrets } from '../credentials/credential-secrets.ts';
import { isProvidersOwn, type Logins } from './logins.ts';
import type { Registry } from './registries.ts';

const TIMEOUT_MS = 30_000;
/** Public registries limit the rate of requests. */
const POLL_MS = 15_000;

/** Asks registries what they hold. */
export class RegistryBrowser {
  readonly #names = new Poller<string[] | undefined>(POLL_MS);

  constructor(
    private readonly logins: Logins,
    private readonly secrets: CredentialSecrets,
    private readonly egress: Egress,
  ) {}

  async verify(registry: Registry): Promise<void> {
    await this.#client(registry, await this.logins.trial(registry)).verify();
  }

  repositories(registry: Registry, mode: ReadMode = {}): Promise<string[] | undefined> {
    return this.#names.read(`${registry.id} ${registry.revision}`, mode, () => this.#repositories(registry));
  }

  tags(registry: Registry, repository: string, mode: ReadMode = {}): Promise<string[] | undefined> {
    const load = async () => (await this.#reader(registry)).tags(repository);
    return this.#names.read(`${registry.id} ${registry.revision} ${repository}`, mode, load);
  }

  async image(registry: Registry, repository: string, reference: string): Promise<Image> {
    return (await this.#reader(registry)).image(repository, reference);
  }

  async #repositories(registry: Registry): Promise<string[]> {
    const { credentialId, host, prefix } = registry;
    if (!credentialId) return (await this.#reader(registry)).repositories();
    const names = await this.secrets.use(credentialId, (it) => this.secrets.cloud.repositories(it, host, prefix));
    return names.filter((repository) => covers(registry, { host, repository })).sort();
  }

  async #reader(registry: Registry): Promise<RegistryClient> {
    return this.#client(registry, await this.logins.current(registry));
  }

  #client(registry: Registry, login: Login | undefined): RegistryClient {
    const { host, prefix, plainHttp, trusted, credentialId } = registry;
    return new RegistryClient({ host, prefix, plainHttp }, login, {
      fetch: this.egress.dialer(trusted).fetch,
      timeoutMs: TIMEOUT_MS,
      mayReceiveLogin: credentialId ? (url) => isProvidersOwn(registry, url) : undefined,
    });
  }
}
