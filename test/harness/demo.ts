import { spawn } from 'node:child_process';
import { chmodSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { systemCode } from '../../src/lib/errors.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { Wakeup } from '../../src/lib/wait.ts';
import { Client } from './client.ts';
import { errorsOf } from './examples.ts';

/** `npm run demo` in a process group of its own, as a terminal would run it, but with its output in a pipe. */
export class Demo {
  /** Its TMPDIR, by which all its processes can be told. */
  readonly folder = mkdtempSync(join(tmpdir(), 'fairlead-run-'));
  output = '';
  readonly #changed = new Wakeup();
  readonly #group: number;
  #exit: number | string | undefined;

  constructor(env: Record<string, string> = {}, args: string[] = []) {
    chmodSync(this.folder, 0o711);
    const child = spawn('npm', ['run', '--silent', 'demo', '--', ...args], {
      cwd: packaged(''),
      // tsx and Node would keep their caches in TMPDIR.
      env: {
        ...process.env,
        TSX_DISABLE_CACHE: '1',
        NODE_DISABLE_COMPILE_CACHE: '1',
        PORT: '0',
        ...env,
        TMPDIR: this.folder,
      },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    if (child.pid === undefined) throw new Error('npm could not be started');
    this.#group = child.pid;
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding('utf8').on('data', (text: string) => {
        this.output += text;
        this.#changed.wake();
      });
    }
    child.once('close', (code, signal) => {
      this.#exit = code ?? String(signal);
      this.#changed.wake();
    });
  }

  get link(): URL {
    return new URL(/http\S+#token=\S+/.exec(this.output)?.[0] ?? '');
  }

  /** A client with the link's token. */
  admin(): Client {
    const { origin, pathname, hash } = this.link;
    return new Client(origin + pathname, hash.slice('#token='.length));
  }

  /** The errors of an example. The one that asks for a kubeconfig gets the demo's own, and its cluster is removed again. */
  errorsOf(example: string) {
    if (!/^mutation Register\b.*^ +KUBECONFIG$/ms.test(example)) return errorsOf(this.admin(), example);
    const kubeconfig = readFileSync(/--kubeconfig (\S+)/.exec(this.output)?.[1] ?? '', 'utf8');
    const removal = 'mutation Remove { clusterRemove(input: { cluster: "my-cluster" }) { __typename } }';
    return errorsOf(this.admin(), `${example.replace(/^ +KUBECONFIG$/m, kubeconfig)}\n${removal}`);
  }

  async printed(text: string): Promise<void> {
    await this.#changed.until(() => this.output.includes(text) || this.#exit !== undefined);
    if (!this.output.includes(text)) throw new Error(`the demo ended before "${text}":\n${this.output}`);
  }

  ready(): Promise<void> {
    return this.printed('Ctrl-C stops');
  }

  /** Its exit status. */
  async ended(): Promise<number | string | undefined> {
    await this.#changed.until(() => this.#exit !== undefined);
    return this.#exit;
  }

  async pressCtrlC(): Promise<void> {
    if (this.#exit === undefined) process.kill(-this.#group, 'SIGINT');
    await this.ended();
  }

  /** The command of each process that it has started, however detached. */
  readonly processes = (): string[] =>
    readdirSync('/proc')
      .filter((name) => /^\d+$/.test(name))
      .flatMap((pid) => {
        try {
          const command = readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ');
          const group = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)?.split(' ')[2];
          const inFolder = `${command} ${readlinkSync(`/proc/${pid}/cwd`)}`.includes(this.folder);
          return inFolder || Number(group) === this.#group ? [command] : [];
        } catch (error) {
          if (['ENOENT', 'ESRCH', 'EACCES'].includes(systemCode(error) ?? '')) return [];
          throw error;
        }
      });

  /** The processes and folders that it has not yet cleared away. */
  readonly remains = (): string[] => [
    ...this.processes(),
    ...readdirSync(this.folder).filter((name) => name.startsWith('fairlead-')),
  ];

  async dispose(): Promise<void> {
    await this.pressCtrlC();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
