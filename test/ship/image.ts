import { cpSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { cached } from '../../lab/programs.ts';
import { run, Workspace } from '../../lab/workspace.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { findProgram } from '../../src/lib/programs.ts';
import { type Launched, launch } from './installed.ts';

interface Config {
  User: string;
  Env: string[];
  Entrypoint: string[];
  Volumes: Record<string, object>;
  Healthcheck: { Test: string[] };
}

export interface Container {
  /** In place of the image's entry point. */
  command?: string[];
  env?: Record<string, string>;
  /** The machine's folder for each of the container's. */
  mounts?: Record<string, string>;
  user?: string;
  workingDir?: string;
}

// `buildah run` has no read-only root and, without a container runtime, no process 1. Both are what is to be tested.
const ENTER = `set -e; root=$1; shift
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/dev"
mkdir -m 1777 "$root/dev/shm"
for device in null urandom; do touch "$root/dev/$device"; mount --bind "/dev/$device" "$root/dev/$device"; done
while [ "$1" != -- ]; do mkdir -p "$root$1"; mount --bind "$2" "$root$1"; shift 2; done; shift
mount -o remount,bind,ro "$root"
exec chroot "$root" "$@"`;

/** The Dockerfile's image, built by buildah on bases that are made here: nothing is pulled. */
export class Image {
  readonly #workspace = new Workspace('image');
  #built: { root: string; config: Config } | undefined;

  get config(): Config {
    if (!this.#built) throw new Error('the image has not been built');
    return this.#built.config;
  }

  async build(): Promise<void> {
    if (process.getuid?.() !== 0 || !findProgram('buildah') || !findProgram('debootstrap')) {
      throw new Error("the image's tests need root, and `apt install buildah debootstrap`");
    }
    await this.#make('localhost/base', addNode);
    await this.#make('localhost/tofu', (root) => cpSync(pathOf('tofu'), `${root}/usr/local/bin/tofu`));
    const bases = ['--build-arg=BASE=localhost/base', '--build-arg=TOFU=localhost/tofu', '--pull-never'];
    const cache = `--volume=${(await run('npm', ['config', 'get', 'cache'])).trim()}:/root/.npm`;
    // The OCI format has no health check.
    await this.#buildah(
      'bud',
      '--isolation=chroot',
      '--format=docker',
      '--tag=fairlead',
      ...bases,
      cache,
      packaged(''),
    );
    const container = await this.#buildah('from', '--pull-never', 'localhost/fairlead');
    const { Docker } = JSON.parse(await this.#buildah('inspect', '--type=image', 'localhost/fairlead'));
    this.#built = { root: await this.#buildah('mount', container), config: Docker.config };
  }

  /** A new volume, which starts as the image's own folder if it has that one, as Docker's do. */
  async volume(from?: string): Promise<string> {
    const folder = mkdtempSync(this.#workspace.path('volume-'));
    await (from ? run('cp', ['--archive', `${this.#built?.root}${from}/.`, folder]) : run('chmod', ['777', folder]));
    return folder;
  }

  /** Runs it as process 1 of a namespace, on a read-only root and the machine's network. */
  start(container: Container = {}): Launched & { pid(): number } {
    const { User, Env, Entrypoint } = this.config;
    const { command = Entrypoint, env = {}, mounts = {}, user = User, workingDir = '/' } = container;
    const [uid, gid] = user.split(':');
    const isolate = ['unshare', '--mount', '--pid', '--kill-child', 'sh', '-c', ENTER, 'enter', `${this.#built?.root}`];
    const become = [
      'setpriv',
      `--reuid=${uid}`,
      `--regid=${gid}`,
      '--clear-groups',
      '--no-new-privs',
      '--pdeathsig=keep',
    ];
    const variables = [...Env, ...Object.entries(env).map((entry) => entry.join('='))];
    const inside = [...become, 'env', '--ignore-environment', `--chdir=${workingDir}`, ...variables, ...command];
    const launched = launch([...isolate, ...Object.entries(mounts).flat(), '--', ...inside], {
      PATH: process.env.PATH,
    });
    return { ...launched, pid: () => Number(childrenOf(Number(launched.child.pid))[0]) };
  }

  remove(): Promise<void> {
    return this.#workspace.remove();
  }

  async #make(name: string, fill: (root: string) => unknown): Promise<void> {
    const container = await this.#buildah('from', 'scratch');
    await fill(await this.#buildah('mount', container));
    await this.#buildah('commit', '--quiet', '--rm', container, name);
  }

  async #buildah(...args: string[]): Promise<string> {
    const storage = [`--root=${this.#workspace.path('storage')}`, `--runroot=${this.#workspace.path('run')}`];
    return (await run('buildah', ['--storage-driver=vfs', ...storage, ...args])).trim();
  }
}

export function childrenOf(pid: number): number[] {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
}

/** Debian 12 with this machine's node and npm, which uses the registry and the authorities that it does here. */
async function addNode(root: string): Promise<void> {
  const debian = await cached('debian-12-minbase', async (folder) => {
    console.error("Making a Debian 12 for the image's base");
    await run('unshare', ['--mount', 'debootstrap', '--variant=minbase', 'bookworm', folder]);
    await run('chroot', [folder, 'apt-get', 'clean']);
  });
  await run('cp', ['--archive', `${debian}/.`, root]);
  cpSync(process.execPath, `${root}/usr/local/bin/node`);
  cpSync(join(pathOf('npm'), '../..'), `${root}/usr/local/lib/node_modules/npm`, { recursive: true });
  await run('ln', ['--symbolic', '../lib/node_modules/npm/bin/npm-cli.js', `${root}/usr/local/bin/npm`]);
  const registry = (await run('npm', ['config', 'get', 'registry'])).trim();
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  writeFileSync(`${root}/root/ca.pem`, [...rootCertificates, extra ? readFileSync(extra, 'utf8') : ''].join('\n'));
  writeFileSync(`${root}/root/.npmrc`, `registry=${registry}\ncafile=/root/ca.pem\nprefer-offline=true\naudit=false\n`);
}

function pathOf(program: string): string {
  return realpathSync(findProgram(program) ?? program);
}
