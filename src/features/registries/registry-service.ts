import { and, eq, sql } from 'drizzle-orm';
import { providerOfRegistry } from '../../cloud/recognise.ts';
import { advisoryLock, insertNumbered, notify, orConflict, type Sql } from '../../db/sql.ts';
import { registries } from '../../db/tables/registries.ts';
import type { Egress } from '../../lib/dialer.ts';
import { Failure, failedWith, invalid } from '../../lib/errors.ts';
import { newId } from '../../lib/ids.ts';
import type { Login } from '../../lib/login.ts';
import { checkName, isPrintable } from '../../lib/names.ts';
import type { Sealer } from '../../lib/sealer.ts';
import { formatAddress, parseAddress, type RegistryAddress } from '../../oci/address.ts';
import { readDockerConfig } from '../../oci/docker-config.ts';
import type { AuditedMutation } from '../access/audited-mutation.ts';
import { type Caller, isOperator, requireUnscopedAdmin } from '../access/caller.ts';
import type { Projects } from '../access/projects.ts';
import { type Credentials, requireProvider } from '../credentials/credentials.ts';
import { type Logins, sealContext } from './logins.ts';
import type { Registries, Registry } from './registries.ts';
import type { RegistryBrowser } from './registry-browser.ts';

interface Dependencies {
  sql: Sql;
  sealer: Sealer;
  egress: Egress;
  projects: Projects;
  credentials: Credentials;
  registries: Registries;
  logins: Logins;
  registryBrowser: RegistryBrowser;
}

interface SignIn {
  username?: string;
  password?: string;
  credential?: string;
  verify?: boolean;
}

const MAX_IMPORTED = 200;
/** A service account's key, which Google takes as a password, has about 2,400. */
const MAX_LOGIN_LENGTH = 16_384;

/** Adds, changes and removes registries. Only `verify` contacts one. */
export class RegistryService {
  constructor(private readonly deps: Dependencies) {}

  async connect(
    audit: AuditedMutation,
    input: SignIn & { project?: string; name: string; url: string },
  ): Promise<Registry> {
    requireUnscopedAdmin(audit.caller);
    const project = await this.deps.projects.require(audit, input.project);
    const blank = this.#newRegistry(
      audit.caller,
      project.id,
      checkName('name', input.name),
      parseAddress('url', input.url),
    );
    audit.note({ data: { url: formatAddress(blank) } });
    const registry = { ...blank, ...(await this.#signIn(audit, blank, input)) };
    if (input.verify) await this.deps.registryBrowser.verify(registry);
    await audit.commit((tx) => orConflict(tx.insert(registries).values(registry), taken(registry.name)));
    return registry;
  }

  /** Imports a Docker config. A registry at the same address gets the new login, so a file can be imported again. */
  async import(audit: AuditedMutation, input: { project?: string; dockerConfig: string }) {
    requireUnscopedAdmin(audit.caller);
    const project = await this.deps.projects.require(audit, input.project);
    const { entries, warnings } = readDockerConfig('dockerConfig', input.dockerConfig);
    if (entries.length > MAX_IMPORTED) throw new Failure('LIMIT_EXCEEDED', `a file has at most ${MAX_IMPORTED} logins`);
    const imported: Registry[] = [];
    await audit.commit(async (tx) => {
      await advisoryLock(tx, `import ${project.id}`);
      for (const { address, login } of entries) {
        try {
          imported.push(await this.#importOne(tx, audit.caller, project.id, address, login));
        } catch (error) {
          if (!failedWith(error, 'FORBIDDEN', 'CONFLICT', 'INVALID_INPUT')) throw error;
          warnings.push(`${formatAddress(address)} is skipped: ${error.message}.`);
        }
      }
      audit.note({ data: { registries: imported.map(({ name }) => name) } });
      await notify(tx, 'registries');
    });
    return { registries: imported, warnings };
  }

  /** A login replaces a credential, and a credential a login. With `verify`, one that fails is not stored. */
  async update(audit: AuditedMutation, input: SignIn & { registry: string; name?: string }): Promise<Registry> {
    const before = await this.#target(audit, input.registry);
    const name = input.name === undefined ? undefined : checkName('name', input.name);
    const signIn = await this.#signIn(audit, before, input);
    if (input.verify) await this.deps.registryBrowser.verify({ ...before, ...signIn });
    return audit.commit(async (tx) => {
      await notify(tx, 'registries');
      return orConflict(this.#change(tx, before.id, { name, ...signIn }), taken(name));
    });
  }

  async remove(audit: AuditedMutation, reference: string): Promise<string> {
    const { id } = await this.#target(audit, reference);
    const inUse = 'a pull secret policy uses the registry: take it out of the policy first';
    await audit.commit((tx) => orConflict(this.leave(tx, id), inUse));
    return id;
  }

  /** Adds a registry that has been provisioned, or brings the row `id` up to date. Returns its id. */
  async join(
    tx: Sql,
    owner: { id: string | null; projectId: string; name: string; credentialId: string },
    url: string,
  ) {
    const { projectId, name, credentialId } = owner;
    const id = owner.id ?? newId('Registry');
    const columns = { ...parseAddress('url', url), trusted: false, login: null, credentialId };
    if (owner.id) await this.#change(tx, id, columns);
    else await insertNumbered(tx, registries, { id, projectId, name, ...columns });
    await notify(tx, 'registries');
    return id;
  }

  async leave(tx: Sql, id: string): Promise<void> {
    await tx.delete(registries).where(eq(registries.id, id));
    await notify(tx, 'registries');
  }

  async #importOne(tx: Sql, caller: Caller, projectId: string, address: RegistryAddress, login: Login) {
    const at = and(eq(registries.host, address.host), eq(registries.prefix, address.prefix));
    const [known, ...others] = await tx
      .select()
      .from(registries)
      .where(and(eq(registries.projectId, projectId), at));
    if (others.length > 0) throw new Failure('CONFLICT', 'several registries have this address, so use registryUpdate');
    if (known?.credentialId) throw new Failure('CONFLICT', `registry "${known.name}" signs in with a credential`);
    if (known) return this.#change(tx, known.id, { login: this.#sealed(known.id, login) });
    const name = checkName('name', formatAddress(address).replaceAll('/', '-').slice(0, 190));
    const registry = this.#newRegistry(caller, projectId, name, address);
    const signIn = { login: this.#sealed(registry.id, login) };
    await insertNumbered(tx, registries, registry);
    return this.#change(tx, registry.id, signIn);
  }

  #newRegistry(caller: Caller, projectId: string, name: string, address: RegistryAddress): Registry {
    const trusted = isOperator(caller);
    this.deps.egress.dialer(trusted).check(new URL(`https://${address.host}`));
    const secrets = { login: null, credentialId: null, token: null, renewingUntil: null };
    return {
      id: newId('Registry'),
      projectId,
      name,
      ...address,
      trusted,
      ...secrets,
      revision: 1,
      createdAt: new Date(),
    };
  }

  /** The columns for a new login or credential. If only a username or a password is given, the other is kept. */
  async #signIn(
    audit: AuditedMutation,
    registry: Registry,
    { username, password, credential }: SignIn,
  ): Promise<Partial<Registry>> {
    const hasLogin = (username ?? password) !== undefined;
    if (hasLogin && credential !== undefined)
      throw invalid('credential', 'give this or a username and password, not both');
    if (hasLogin) {
      const old = this.deps.logins.stored(registry);
      const login = { username: username ?? old?.username ?? '', password: password ?? old?.password ?? '' };
      return { login: this.#sealed(registry.id, login), credentialId: null, token: null };
    }
    if (credential === undefined) return {};
    const found = await this.deps.credentials.require(audit.caller, registry.projectId, credential);
    const provider = registry.plainHttp ? undefined : providerOfRegistry(registry.host);
    if (!provider) {
      const reason = "a cloud credential goes only to its provider's own registries, over HTTPS";
      throw invalid('url', `${reason}: connect this one with a username and password`);
    }
    requireProvider(found, provider, registry.host);
    return { login: null, credentialId: found.id };
  }

  #sealed(id: string, { username, password }: Login): string {
    if (!username || username.includes(':') || !isPrintable(username)) {
      throw invalid('username', 'expected one, with no colon or control character, to go with the password');
    }
    if (!password) throw invalid('password', 'expected one to go with the username');
    if (username.length + password.length > MAX_LOGIN_LENGTH) {
      throw invalid('password', `a login has at most ${MAX_LOGIN_LENGTH} characters`);
    }
    return this.deps.sealer.sealJson(sealContext('login', id), { username, password });
  }

  async #change(tx: Sql, id: string, change: Partial<Registry>): Promise<Registry> {
    const revision = sql`${registries.revision} + ${'login' in change ? 1 : 0}`;
    const [row] = await tx
      .update(registries)
      .set({ ...change, revision })
      .where(eq(registries.id, id))
      .returning();
    if (!row) throw new Failure('NOT_FOUND', 'the registry has been removed');
    return row;
  }

  async #target(audit: AuditedMutation, reference: string): Promise<Registry> {
    requireUnscopedAdmin(audit.caller);
    const registry = await this.deps.registries.require(audit.caller, audit.caller.projectId, reference);
    audit.note({ projectId: registry.projectId, data: { registry: registry.name } });
    return registry;
  }
}

function taken(name: string | undefined): string {
  return `the project already has a registry "${name}"`;
}
