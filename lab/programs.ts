import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readlinkSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { basename, delimiter, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import envPaths from 'env-paths';
import { findPostgres } from '../src/db/postgres-programs.ts';
import { Failure, reasonOf, systemCode } from '../src/lib/errors.ts';
import { findProgram } from '../src/lib/programs.ts';

interface Source {
  /** The conda-forge package, with its version where that matters. */
  package: string;
  /** Whether the machine's own copy will do. By default any on PATH does. */
  isPresent?: () => boolean;
}

/** A cluster's parts must agree on their version, so the machine's own copies are never used. */
const pinned = (spec: string): Source => ({ package: spec, isPresent: () => false });

const KUBERNETES = process.env.LAB_KUBERNETES_VERSION ?? '1.34';

const SOURCES = {
  // A fixed major version, because a data folder opens only with the one that made it.
  postgres: { package: 'postgresql=18', isPresent: () => findPostgres() !== undefined },
  etcd: pinned('etcd'),
  'kube-apiserver': pinned(`kubernetes-server=${KUBERNETES}`),
  'kube-controller-manager': pinned(`kubernetes-server=${KUBERNETES}`),
  'kube-scheduler': pinned(`kubernetes-server=${KUBERNETES}`),
  kubelet: pinned(`kubernetes-node=${KUBERNETES}`),
  kubectl: { package: 'kubernetes-client=1.34' },
  crane: { package: 'crane' },
  helm: { package: 'kubernetes-helm' },
  stern: { package: 'stern' },
  openssl: { package: 'openssl' },
  tofu: { package: 'opentofu=1.11' },
  moto_server: pinned('moto flask flask-cors'),
} satisfies Record<string, Source>;

export type ProgramName = keyof typeof SOURCES;

const ABANDONED_AFTER_MS = 6 * 3600_000;

/** Puts each program on this process's PATH, fetching from conda-forge those that the machine lacks. */
export async function ensurePrograms(names: ProgramName[], progress: (step: string) => void): Promise<void> {
  const missing = names.filter((name) => !isPresent(name));
  const toFetch = missing.filter((name) => !existsSync(cachePath(SOURCES[name].package)));
  if (toFetch.length > 0 && !findProgram('micromamba')) throw noMicromamba(toFetch);
  for (const name of missing) putOnPath(name, await ensurePackage(SOURCES[name].package, progress));
}

/** The folder in which the conda-forge packages of `spec`, separated by spaces, are installed. */
export function ensurePackage(spec: string, progress: (step: string) => void): Promise<string> {
  return cached(spec, (folder) => {
    progress(`Fetching ${spec} from conda-forge into ${toolsFolder()}`);
    return install(spec, folder);
  });
}

/**
 * The folder `name` in the tools cache, made by `fill` if it is not there yet.
 *
 * Each attempt fills a folder of its own and then publishes it with a symbolic link, which is atomic: an interrupted
 * attempt is never seen, and of two at once the first wins. A rename would break conda's packages, which embed their path.
 */
export async function cached(name: string, fill: (folder: string) => Promise<void>): Promise<string> {
  const link = cachePath(name);
  if (existsSync(link)) return link;
  const attempts = `${link}.attempts`;
  const folder = join(attempts, randomBytes(4).toString('hex'));
  try {
    mkdirSync(attempts, { recursive: true });
  } catch (error) {
    throw new Failure('UNAVAILABLE', `${reasonOf(error)}: set FAIRLEAD_TOOLS_DIR to a folder that you can write to`);
  }
  try {
    await fill(folder);
    symlinkSync(join(basename(attempts), basename(folder)), link);
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    if (!existsSync(link)) throw error;
  }
  removeAbandoned(attempts, basename(readlinkSync(link)));
  return link;
}

function toolsFolder(): string {
  if (process.env.FAIRLEAD_TOOLS_DIR) return resolve(process.env.FAIRLEAD_TOOLS_DIR);
  // For root, PostgreSQL runs as nobody, who cannot enter root's home.
  return process.getuid?.() === 0 ? '/var/cache/fairlead' : envPaths('fairlead', { suffix: '' }).cache;
}

function cachePath(name: string): string {
  return join(toolsFolder(), name.replace(/[^\w.-]+/g, '-'));
}

function removeAbandoned(attempts: string, published: string): void {
  for (const attempt of readdirSync(attempts).filter((name) => name !== published)) {
    const folder = join(attempts, attempt);
    const changed = statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - changed > ABANDONED_AFTER_MS) rmSync(folder, { recursive: true, force: true });
  }
}

function isPresent(name: ProgramName): boolean {
  const source: Source = SOURCES[name];
  return source.isPresent?.() ?? findProgram(name) !== undefined;
}

async function install(spec: string, prefix: string): Promise<void> {
  // Downloads go to a folder of this attempt's own, so that no other attempt finds a package half unpacked.
  const downloads = `${prefix}-downloads`;
  const flags = ['--yes', '--quiet', '--override-channels', '--channel', 'conda-forge', '--prefix', prefix];
  try {
    await promisify(execFile)('micromamba', ['create', ...flags, ...spec.split(' ')], {
      env: { ...process.env, CONDA_PKGS_DIRS: downloads },
    });
  } catch (error) {
    throw new Failure('UNAVAILABLE', `could not fetch ${spec} from conda-forge: ${reasonOf(error)}`);
  } finally {
    rmSync(downloads, { recursive: true, force: true });
  }
}

/** A package's `bin` also holds its dependencies' programs, so PATH gets a folder with this one program alone. */
function putOnPath(name: ProgramName, prefix: string): void {
  const folder = join(prefix, 'exposed', name);
  mkdirSync(folder, { recursive: true });
  try {
    symlinkSync(join('..', '..', 'bin', name), join(folder, name));
  } catch (error) {
    if (systemCode(error) !== 'EEXIST') throw error;
  }
  const others = (process.env.PATH?.split(delimiter) ?? []).filter((entry) => entry !== folder);
  process.env.PATH = [folder, ...others].join(delimiter);
}

function noMicromamba(names: ProgramName[]): Failure {
  const packages = [...new Set(names.map((name) => SOURCES[name].package))].join(', ');
  const byHand = names.includes('postgres') ? '. PostgreSQL 15 to 18 from `apt install postgresql` does as well' : '';
  return new Failure(
    'UNAVAILABLE',
    `${names.join(', ')} must be fetched from conda-forge (${packages}), which needs micromamba on PATH: ` +
      `install it (\`brew install micromamba\`, or see mamba.readthedocs.io) and run this again${byHand}`,
  );
}
