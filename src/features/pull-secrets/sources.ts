import { KINDS } from '../../kube/kinds.ts';
import { Failure } from '../../lib/errors.ts';
import { kubeletKey } from '../../oci/address.ts';
import { SYSTEM } from '../access/caller.ts';
import type { LeaderTerm } from '../clusters/leader-term.ts';
import type { Logins } from '../registries/logins.ts';
import type { Registries, Registry } from '../registries/registries.ts';
import { readSourceSecret, type SourceResult } from './source-logins.ts';
import type { Watches } from './watches.ts';
import { WorkQueue } from './work-queue.ts';
import { readSecret, secretWriter } from './write.ts';

interface Dependencies {
  term: LeaderTerm;
  watches: Watches;
  registries: Registries;
  logins: Logins;
}

interface Entry {
  /** The source's version when it was last queued. */
  version?: string;
  result?: SourceResult;
}

/**
 * The sources that one cluster uses, each a registry's id or a Secret's `namespace/name`. Each is read once for all
 * who use it: when it changes, when its token is due, and again with backoff if that fails.
 */
export class Sources {
  readonly #queue: WorkQueue;
  #entries = new Map<string, Entry>();
  #registries = new Map<string, Registry>();

  constructor(
    private readonly deps: Dependencies,
    onRead: (source: string) => void,
  ) {
    this.#queue = new WorkQueue(deps.term, (source) => this.#update(source), onRead);
  }

  /** `registries` are all of the cluster's project. */
  set(sources: string[], registries: Registry[]): void {
    this.#entries = new Map(sources.map((source) => [source, this.#entries.get(source) ?? {}]));
    this.#registries = new Map(registries.map((registry) => [registry.id, registry]));
    this.review();
  }

  /** Reads those that have changed or are due. A timer for each would fall behind while the machine sleeps. */
  review(): void {
    for (const [source, entry] of this.#entries) {
      const version = this.#versionOf(source) ?? entry.version;
      const isDue = (entry.result?.renewAt ?? Number.POSITIVE_INFINITY) <= Date.now() && this.isCurrent(source);
      if (version !== entry.version || isDue) this.#queue.add(source);
      entry.version = version;
    }
  }

  has(source: string): boolean {
    return this.#entries.has(source);
  }

  result(source: string): SourceResult | undefined {
    return this.#entries.get(source)?.result;
  }

  isCurrent(source: string): boolean {
    return this.#queue.hasTried(source);
  }

  nameOf(source: string): string {
    return this.#registries.get(source)?.name ?? source;
  }

  /** Reads a source now, without keeping the result. */
  async read(source: string): Promise<SourceResult> {
    const { term, registries, logins } = this.deps;
    const [namespace = '', name] = source.split('/');
    if (name) return readSourceSecret(await readSecret(secretWriter(term, namespace), name));
    const registry = await registries.find(SYSTEM, source);
    if (!registry) return { gone: true };
    const { login, expiresAt, renewAt, failure } = await logins.pull(registry);
    const auths = { entries: login ? [...new Map([[kubeletKey(registry), login]])] : [], expiresAt };
    return failure ? { auths, error: failure.message } : { auths, renewAt };
  }

  /** A text that changes whenever the source does. Undefined while its mirror is not live. */
  #versionOf(source: string): string | undefined {
    if (source.includes('/')) {
      const secrets = this.deps.watches.objects(KINDS.Secret);
      return secrets && (secrets.get(source)?.metadata.resourceVersion ?? '');
    }
    const registry = this.#registries.get(source);
    return registry ? `${registry.revision} ${registry.name}` : '';
  }

  /**
   * Reads a source and keeps the result. It throws only if a retry may help: a missing or malformed Secret waits for
   * its next change instead.
   */
  async #update(source: string): Promise<void> {
    const entry = this.#entries.get(source);
    if (!entry) return;
    try {
      entry.result = await this.read(source);
    } catch (error) {
      if (error instanceof Failure) entry.result = { error: error.message };
      throw error;
    }
    const { auths, error } = entry.result;
    if (auths && error) throw new Failure('UNAVAILABLE', error);
  }
}
