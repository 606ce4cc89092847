import { execFile, spawn } from 'node:child_process';
import { mkdtempSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Failure, reasonOf } from '../src/lib/errors.ts';
import { type Supervised, supervise } from '../src/lib/supervise.ts';
import { sleep } from '../src/lib/wait.ts';

const START_TIMEOUT_MS = 300_000;

/** A temporary folder and the servers that run in it. None of them outlives this process. */
export class Workspace {
  readonly folder: string;
  readonly #servers = new Map<string, Supervised>();
  readonly #cleanup;
  #died: string | undefined;

  constructor(prefix: string) {
    this.folder = mkdtempSync(join(tmpdir(), `fairlead-${prefix}-`));
    // Deletes the folder if this process dies, once the servers have had a moment to die too.
    this.#cleanup = spawn('/bin/sh', ['-c', 'read -r _; sleep 1; rm -rf "$0"', this.folder], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
  }

  path(...parts: string[]): string {
    return join(this.folder, ...parts);
  }

  /** Starts a server, which logs to `NAME.log`. Its data is throwaway, so it is only ever stopped with SIGKILL. */
  start(name: string, command: string[]): void {
    if (this.#servers.has(name)) throw new Error(`${name} is running already`);
    const server = supervise(command, { logFile: this.path(`${name}.log`), signal: 'KILL', cwd: this.folder });
    this.#servers.set(name, server);
    void server.exited.then(() => {
      if (this.#servers.get(name) === server) this.#died ??= name;
    });
  }

  async kill(name: string): Promise<void> {
    const server = this.#servers.get(name);
    this.#servers.delete(name);
    if (this.#died === name) this.#died = undefined;
    await server?.stop();
  }

  /** Waits until `probe` neither throws nor gives false. A failure quotes the log, which `remove` is about to delete. */
  async ready(name: string, probe: () => Promise<unknown>): Promise<void> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    let reason = 'it is not ready';
    while (!this.#died && Date.now() < deadline) {
      if (!this.#servers.has(name)) throw new Failure('UNAVAILABLE', `${name} was stopped before it was ready`);
      try {
        if ((await probe()) !== false) return;
      } catch (error) {
        reason = reasonOf(error);
      }
      await sleep(100);
    }
    const what = this.#died ? `${this.#died} exited` : `${name} did not come up (${reason})`;
    const log = readFileSync(this.path(`${this.#died ?? name}.log`), 'utf8').trimEnd();
    throw new Failure('UNAVAILABLE', `${what}. Its log ends:\n${log.split('\n').slice(-15).join('\n')}`);
  }

  async remove(): Promise<void> {
    await Promise.all([...this.#servers.keys()].map((name) => this.kill(name)));
    // A program that Ctrl-C has reached too, such as initdb, may still be writing.
    await rm(this.folder, { recursive: true, force: true, maxRetries: 10 });
    this.#cleanup.kill();
  }
}

/** Runs a program to its end, and returns what it printed. */
export async function run(
  program: string,
  args: string[],
  options: { cwd?: string; input?: string; env?: NodeJS.ProcessEnv } = {},
): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd: options.cwd, env: options.env, maxBuffer: 64 * 2 ** 20 });
  // A program that fails before it reads its input reports that itself, with its exit status.
  running.child.stdin?.on('error', () => undefined).end(options.input);
  return (await running).stdout;
}
