import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { Failure, reasonOf, systemCode } from '../../lib/errors.ts';
import { readBundle } from '../../lib/package-root.ts';
import type { Problem } from '../../lib/problem.ts';
import { findProgram } from '../../lib/programs.ts';
import { cacheSettings } from '../../tofu/files.ts';
import type { Launcher } from './launcher.ts';
import type { Runner } from './runners.ts';

/** All that a runner gets of the gateway's environment: none of its settings, and no cloud's ambient credentials. */
const INHERITED = /^(TMPDIR|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY|GOGC|GOMEMLIMIT)$/i;
/** A runner reports every second. One that cannot be seen on this host is gone once it has not for this long. */
const GONE_MS = 30_000;

export interface LocalSettings {
  dataDir: string;
  env: NodeJS.ProcessEnv;
  /** Where this replica listens, once it does. */
  url(): string;
}

/** Runs the program in a session of its own, so that it outlives the gateway. */
export class LocalLauncher implements Launcher {
  readonly where = 'beside the gateway';

  constructor(private readonly settings: LocalSettings) {}

  check(): void {
    if (findProgram('tofu')) return;
    const remedy = 'install OpenTofu 1.10 or later (opentofu.org/docs/intro/install), or give `runOn`';
    throw new Failure('UNAVAILABLE', `the gateway's host has no \`tofu\` on its PATH: ${remedy}`);
  }

  async start(runner: Runner, env: Record<string, string>): Promise<void> {
    const folder = this.#folderOf(runner);
    try {
      if (!runner.process) mkdirSync(folder, { recursive: true, mode: 0o700 });
      if (existsSync(folder)) writeFileSync(join(folder, 'gateway-url'), this.settings.url());
      if (!runner.process) await this.#spawn(folder, env);
    } catch (error) {
      throw new Failure('UNAVAILABLE', reasonOf(error));
    }
  }

  async loss(runner: Runner, silentMs: number): Promise<Problem[]> {
    const { process: self } = runner;
    const hasDied = self?.host === hostname() && !exists(self.pid);
    if (!hasDied && silentMs < GONE_MS) return [];
    const said = this.#read(runner, 'runner.log')?.trim().slice(-1000);
    const what = hasDied ? 'was killed' : `has not been heard for ${GONE_MS / 1000} s, so it or its host is gone`;
    return [{ code: 'RUNNER_LOST', message: `the runner ${what}${said ? `. It said: ${said}` : ''}` }];
  }

  salvage(runner: Runner): string | undefined {
    return this.#read(runner, 'terraform.tfstate');
  }

  async clear(runner: Runner): Promise<void> {
    const { process: self, result } = runner;
    // OpenTofu and its providers outlive a runner that was killed, in its group. A pid that is in use again is not it.
    if (self?.host === hostname() && !result && !exists(self.pid) && existsSync(self.folder))
      exists(-self.pid, 'SIGKILL');
    await rm(this.#folderOf(runner), { recursive: true, force: true, maxRetries: 3 });
  }

  async #spawn(folder: string, env: Record<string, string>): Promise<void> {
    this.check();
    const cache = join(this.settings.dataDir, 'plugin-cache');
    mkdirSync(cache, { recursive: true, mode: 0o700 });
    writeFileSync(join(folder, 'runner.cjs'), readBundle('runner'));
    const inherited = Object.entries(this.settings.env).filter(([name]) => INHERITED.test(name));
    const log = openSync(join(folder, 'runner.log'), 'a', 0o600);
    const child = spawn(process.execPath, [join(folder, 'runner.cjs')], {
      cwd: folder,
      env: { ...Object.fromEntries(inherited), PATH: process.env.PATH, ...cacheSettings(cache), ...env },
      detached: true,
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    child.unref();
    await once(child, 'spawn');
  }

  /** The runner's folder, perhaps under another replica on this host. Any other path that it reports is ignored. */
  #folderOf({ id, process: self }: Runner): string {
    const isHere = self?.host === hostname() && self.folder.endsWith(join('/runners', id));
    return isHere ? self.folder : join(this.settings.dataDir, 'runners', id);
  }

  #read(runner: Runner, name: string): string | undefined {
    const path = join(this.#folderOf(runner), name);
    return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  }
}

function exists(pid: number, signal: NodeJS.Signals | 0 = 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    return systemCode(error) !== 'ESRCH';
  }
}
