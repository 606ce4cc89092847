import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { uniqueName } from '../../lab/kube.ts';
import type { Timings } from '../../src/config.ts';
import { readConfig } from '../../src/config.ts';
import type { Reader } from '../../src/data/reader.ts';
import { type Caller, OPERATOR } from '../../src/features/access/caller.ts';
import { type Gateway, startGateway } from '../../src/gateway.ts';
import type { Mirrors } from '../../src/kube/cache/mirrors.ts';
import { createLog } from '../../src/lib/log.ts';
import { Client } from './client.ts';
import { makeDataDir, seedDatabase } from './data-dir.ts';

export interface KeyOptions {
  role: 'VIEWER' | 'DEVELOPER' | 'ADMIN';
  project?: string;
  clusters?: string[];
  namespaces?: string[];
  registries?: string[];
  expiresAt?: string;
  mutations?: string[];
}

/** Settings under which a gateway takes a free port, finds no kubeconfig of the machine's, and lets keys name the lab. */
export function isolatedSettings(dataDir: string): Record<string, string> {
  return {
    PORT: '0',
    FAIRLEAD_DATA_DIR: dataDir,
    KUBECONFIG: join(dataDir, 'no-kubeconfig'),
    FAIRLEAD_EGRESS_ALLOW: '127.0.0.0/8',
    // For OpenTofu and its providers, as in vitest.config.ts.
    GOGC: '400',
  };
}

/** A real gateway in this process, on a private PostgreSQL of its own. */
export class TestGateway {
  readonly dataDir = makeDataDir();
  /** Every line that it has logged. */
  readonly logged: string[] = [];
  readonly #settings: Record<string, string>;
  readonly #timings: Partial<Timings>;
  readonly #clients: Client[] = [];
  #running: Gateway | undefined;
  #admin: Client | undefined;

  constructor(settings: Record<string, string> = {}, timings: Partial<Timings> = {}) {
    // Many tests count a gateway's requests, so it probes its clusters only for a test that asks.
    this.#timings = { probeMs: 3_600_000, ...timings };
    this.#settings = { ...isolatedSettings(this.dataDir), ...settings };
  }

  /** Such as `http://127.0.0.1:4000`. It stays the same through a restart. */
  get url(): string {
    if (!this.#running) throw new Error('the gateway is not running');
    return this.#running.url;
  }

  get admin(): Client {
    this.#admin ??= this.client(this.#running?.adminToken);
    return this.#admin;
  }

  async start(): Promise<this> {
    if (!this.#settings.DATABASE_URL) await seedDatabase(this.dataDir);
    const write = (line: string) => {
      this.logged.push(line);
      if (line.startsWith('{"level":"error"')) console.error(line);
    };
    const log = createLog('debug', { write });
    this.#running = await startGateway(readConfig(this.#settings, this.#timings), log);
    this.#settings.PORT = new URL(this.url).port;
    return this;
  }

  /** Stops it and keeps its data, so that `start` can bring it back. */
  async shutDown(): Promise<void> {
    await this.#running?.stop();
  }

  async stop(): Promise<void> {
    for (const client of this.#clients) client.close();
    await this.shutDown();
    rmSync(this.dataDir, { recursive: true, force: true });
  }

  client(token: string | undefined): Client {
    const client = new Client(`${this.url}/graphql`, token);
    this.#clients.push(client);
    return client;
  }

  /** Returns the cluster's id. */
  async register(name: string, kubeconfig: string, project?: string): Promise<string> {
    const { clusterRegister } = await this.admin.data<{ clusterRegister: { cluster: { id: string } } }>(
      'mutation ($input: ClusterRegisterInput!) { clusterRegister(input: $input) { cluster { id } } }',
      { input: { name, kubeconfig, project } },
    );
    return clusterRegister.cluster.id;
  }

  /** A client with a new key. */
  async key(options: KeyOptions): Promise<Client & { keyId: string }> {
    const { token, apiKey } = await createKey(this.admin, options);
    return Object.assign(this.client(token), { keyId: apiKey.id });
  }

  /** The mirrors of the cluster with this name, while the gateway runs. */
  mirrorsOf(name: string): Mirrors | undefined {
    const { clusters } = this.#running?.features ?? {};
    const index = clusters?.visibleTo(OPERATOR).findIndex(({ record }) => record.name === name) ?? -1;
    return clusters?.connections[index]?.mirrors;
  }

  /** The reader that a caller has for a cluster. */
  async readerOf(cluster: string, caller: Caller): Promise<Reader> {
    if (!this.#running) throw new Error('the gateway is not running');
    return (await this.#running.features.clusters.clientFor(caller, cluster)).reader;
  }

  /** Does what a build does to be able to push to a repository, for a registry that no kpack could reach. */
  async pushLogin(name: string, repository: string): Promise<void> {
    const { registries, logins } = this.#running?.features ?? {};
    const registry = await registries?.find(OPERATOR, name);
    if (!registry) throw new Error(`there is no registry "${name}"`);
    await logins?.push(registry, repository);
  }

  metric(name: string): Promise<number> {
    return readMetric(this.admin, name);
  }
}

export async function createKey(admin: Client, options: KeyOptions) {
  const { apiKeyCreate } = await admin.data<{ apiKeyCreate: { token: string; apiKey: { id: string } } }>(
    'mutation ($input: ApiKeyCreateInput!) { apiKeyCreate(input: $input) { token apiKey { id } } }',
    { input: { name: uniqueName('key'), ...options } },
  );
  return apiKeyCreate;
}

/** The sum of one metric's series. */
export async function readMetric({ url, headers }: Client, name: string): Promise<number> {
  const text = await (await fetch(new URL('/metrics', url), { headers })).text();
  if (!text.includes(`# TYPE ${name} `)) throw new Error(`there is no metric ${name}`);
  const series = [...text.matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, 'gm'))];
  return series.reduce((sum, [, value]) => sum + Number(value), 0);
}
