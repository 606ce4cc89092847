import { randomBytes } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { ControlPlane } from '../lab/control-plane.ts';
import { Kube } from '../lab/kube.ts';
import { packaged } from '../src/lib/package-root.ts';
import { Client } from '../test/harness/client.ts';
import { makeDataDir } from '../test/harness/data-dir.ts';
import { createKey, readMetric } from '../test/harness/gateway.ts';
import { MeasuredServer } from './measured-server.ts';

export interface BenchGateway {
  server: MeasuredServer;
  admin: Client;
  /** A new VIEWER key's client. */
  key(namespaces?: string[]): Promise<Client>;
  metric(name: string): Promise<number>;
}

/** What a scenario works with: a control plane, and the built gateway with its default settings but for a key's rate. */
export class Environment {
  readonly kube: Kube;
  readonly #dataDir = makeDataDir();
  readonly #adminToken = randomBytes(16).toString('hex');
  #server: MeasuredServer | undefined;

  constructor(
    readonly plane: ControlPlane,
    /** Whether to save CPU profiles, which makes the figures worse. */
    readonly profiling: boolean,
    /** Whether to measure for less time, and leave out what no headline figure needs. */
    readonly quick: boolean,
  ) {
    this.kube = new Kube(plane);
  }

  /** A new process on the same data folder, whose cluster `lab` is the one in `kubeconfig`. */
  async gateway(kubeconfig = this.plane.kubeconfig): Promise<BenchGateway> {
    const KUBECONFIG = join(this.#dataDir, 'kubeconfig');
    writeFileSync(KUBECONFIG, kubeconfig, { mode: 0o600 });
    const server = await this.#start([packaged('dist/cli.js')], {
      KUBECONFIG,
      PORT: '0',
      FAIRLEAD_MAX_RATE: '1000000',
      FAIRLEAD_DATA_DIR: this.#dataDir,
      FAIRLEAD_ADMIN_TOKEN: this.#adminToken,
    });
    const admin = new Client(server.url, this.#adminToken);
    return {
      server,
      admin,
      key: async (namespaces) => new Client(server.url, (await createKey(admin, { role: 'VIEWER', namespaces })).token),
      metric: (name) => readMetric(admin, name),
    };
  }

  baseline(name: string, env: Record<string, string> = {}): Promise<MeasuredServer> {
    return this.#start(['--import', 'tsx', fileURLToPath(new URL(`baselines/${name}.ts`, import.meta.url))], env);
  }

  profile(name: string): string | undefined {
    return this.profiling ? `${name}.cpuprofile` : undefined;
  }

  async stopServer(): Promise<void> {
    await this.#server?.stop();
    this.#server = undefined;
  }

  async close(): Promise<void> {
    await this.stopServer();
    rmSync(this.#dataDir, { recursive: true, force: true });
  }

  /** One server runs at a time. */
  async #start(args: string[], env: Record<string, string>): Promise<MeasuredServer> {
    await this.stopServer();
    this.#server = await MeasuredServer.start(args, { KUBECONFIG: this.plane.kubeconfigPath, ...env });
    return this.#server;
  }
}
