import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import { expect, onTestFinished } from 'vitest';
import type { Timings } from '../../src/config.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { Client } from './client.ts';
import { makeDataDir, seedDatabase } from './data-dir.ts';
import { isolatedSettings } from './gateway.ts';

/** The command line as a child process, with `settings` as its only ones. It is killed when the test ends. */
export function runCli(settings: Record<string, string>, args: string[] = [], script = 'dist/cli.js') {
  const child = spawn(process.execPath, [script, ...args], {
    cwd: packaged(''),
    env: { PATH: process.env.PATH, TMPDIR: process.env.TMPDIR, ...settings },
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.on('data', (chunk) => {
    output.stdout += chunk;
  });
  child.stderr.on('data', (chunk) => {
    output.stderr += chunk;
  });
  const ended = once(child, 'close').then(([code]) => ({ code: Number(code), ...output }));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await ended;
  });
  return {
    output,
    ended,
    signal: (name: NodeJS.Signals) => child.kill(name),
    /** The URL of `/graphql`, or undefined if it fails to start. */
    async started(): Promise<string | undefined> {
      await expect.poll(() => output.stderr, { timeout: 100_000 }).toContain('\n');
      return /^Fairlead is at (\S+),/.exec(output.stderr)?.[1];
    },
  };
}

/** A gateway in a process of its own, which a test can kill or pause and start again on the same data. */
export class GatewayProcess {
  readonly dataDir = makeDataDir();
  readonly #settings: Record<string, string>;
  readonly #timings: Partial<Timings>;
  #cli: ReturnType<typeof runCli> | undefined;
  #admin: Client | undefined;

  constructor(settings: Record<string, string> = {}, timings: Partial<Timings> = {}) {
    this.#timings = timings;
    this.#settings = { ...isolatedSettings(this.dataDir), FAIRLEAD_ADMIN_TOKEN: 'the-admin-token', ...settings };
    onTestFinished(() => rm(this.dataDir, { recursive: true, force: true, maxRetries: 10 }));
  }

  /** Of the process that was started last. Unless PORT is set, each has a port of its own. */
  get admin(): Client {
    if (!this.#admin) throw new Error('the gateway has not started');
    return this.#admin;
  }

  get cli() {
    if (!this.#cli) throw new Error('the gateway has not started');
    return this.#cli;
  }

  async start(): Promise<this> {
    if (!this.#settings.DATABASE_URL) await seedDatabase(this.dataDir);
    const hasTimings = Object.keys(this.#timings).length > 0;
    this.#cli = hasTimings
      ? runCli(this.#settings, [JSON.stringify(this.#timings)], 'test/harness/serve.js')
      : runCli(this.#settings);
    const url = await this.#cli.started();
    if (!url) throw new Error(this.#cli.output.stderr);
    this.#admin = new Client(url, this.#settings.FAIRLEAD_ADMIN_TOKEN);
    return this;
  }

  async end(signal: 'SIGKILL' | 'SIGTERM'): Promise<void> {
    this.cli.signal(signal);
    await this.cli.ended;
  }
}
