import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { Failure, reasonOf, systemCode } from '../lib/errors.ts';
import { supervise } from '../lib/supervise.ts';
import { sleep } from '../lib/wait.ts';
import { findPostgres, type PostgresPrograms } from './postgres-programs.ts';

export interface PrivatePostgres {
  socketFolder: string;
  /** Resolves if the server ends, asked or not. */
  exited: Promise<void>;
  stop(): Promise<void>;
}

type Account = { uid: number; gid: number } | undefined;

const DRAFT = 'postgres.new-';
const SOCKET = '.s.PGSQL.5432';
/** A Unix socket's path has room for 103 bytes on macOS and 107 on Linux. */
const MAX_SOCKET_PATH = 103;

/** Starts a PostgreSQL server that keeps its data, and its only socket, in a 0700 folder inside `dataDir`. */
export async function startPrivatePostgres(
  dataDir: string,
  progress: (step: string) => void,
): Promise<PrivatePostgres> {
  const programs = findPostgres();
  if (!programs) {
    throw problem('PostgreSQL 15 to 18 was not found: install it (`apt install postgresql`), or set DATABASE_URL');
  }
  const folder = join(dataDir, 'postgres');
  if (Buffer.byteLength(join(folder, SOCKET)) > MAX_SOCKET_PATH) {
    throw problem(`${dataDir} is too long a path for PostgreSQL's socket: set FAIRLEAD_DATA_DIR to a shorter one`);
  }
  prepare(dataDir);
  const account = unprivilegedAccount(dataDir);
  if (!fs.existsSync(folder)) {
    progress(`Creating a database in ${folder}`);
    await initialise(programs, folder, account);
  }
  checkVersion(programs, folder);
  await claim(folder, dataDir);

  const logFile = join(dataDir, 'postgres.log');
  // Of two gateways that start at once, PostgreSQL's own lock lets one through. The name tells which.
  const name = `cluster_name=fairlead-${randomBytes(6).toString('hex')}`;
  const settings = ['-c', 'listen_addresses=', '-c', 'log_min_error_statement=panic', '-c', name, '-p', '5432'];
  const command = [join(programs.folder, 'postgres'), '-D', folder, '-k', `"${folder}"`, ...settings];
  const server = supervise(command, { logFile, signal: 'INT', cwd: '/', env: { LC_ALL: 'C' }, ...account });
  const failed = server.exited.then(() => true);
  while (!(textOf(folder, 'postmaster.opts')?.includes(name) && stateOf(folder) === 'ready')) {
    if (await Promise.race([failed, sleep(10)])) throw whyNotStarted(dataDir, logFile);
  }
  for (const draft of fs.readdirSync(dataDir).filter((each) => each.startsWith(DRAFT))) {
    fs.rmSync(join(dataDir, draft), { recursive: true, force: true, maxRetries: 5 });
  }
  return { socketFolder: folder, ...server };
}

/** The server of a gateway that is running on this folder. */
export async function findRunningPostgres(dataDir: string): Promise<{ socketFolder: string } | undefined> {
  const socketFolder = join(dataDir, 'postgres');
  return (await isListening(socketFolder)) ? { socketFolder } : undefined;
}

function prepare(dataDir: string): void {
  try {
    fs.mkdirSync(dirname(dataDir), { recursive: true });
    fs.mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    fs.accessSync(dataDir, fs.constants.W_OK);
  } catch (error) {
    throw problem(`${reasonOf(error)}: set FAIRLEAD_DATA_DIR to a folder that you can write to`);
  }
}

/** PostgreSQL refuses to run as root, so for root it runs as `nobody`. */
function unprivilegedAccount(dataDir: string): Account {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  const account = { uid: id('-u'), gid: id('-g') };
  // That user may pass through, but not look. A folder that holds other things is not ours to open up.
  if (fs.readdirSync(dataDir).length === 0) fs.chmodSync(dataDir, 0o711);
  if (spawnSync('/bin/sh', ['-c', 'test -x "$0"', dataDir], { ...account, cwd: '/' }).status !== 0) {
    throw problem(
      `PostgreSQL runs as the user nobody, who cannot enter ${dataDir}: set FAIRLEAD_DATA_DIR elsewhere, or chmod o+x it and its parents`,
    );
  }
  return account;
}

/** Builds the cluster aside and renames it, so that an interrupted first start leaves nothing half-made. */
async function initialise(programs: PostgresPrograms, folder: string, account: Account): Promise<void> {
  const draft = fs.mkdtempSync(join(dirname(folder), DRAFT));
  if (account) fs.chownSync(draft, account.uid, account.gid);
  const flags = ['-D', draft, '--username=fairlead', '--auth=trust', '--encoding=UTF8', '--locale=C'];
  try {
    await promisify(execFile)(join(programs.folder, 'initdb'), flags, { cwd: '/', ...account });
    fs.renameSync(draft, folder);
  } catch (error) {
    fs.rmSync(draft, { recursive: true, force: true });
    // Another gateway may have been quicker.
    if (!fs.existsSync(folder)) throw problem(`could not create the database: ${reasonOf(error)}`);
  }
}

function checkVersion(programs: PostgresPrograms, folder: string): void {
  const stored = Number(textOf(folder, 'PG_VERSION'));
  if (!stored) throw problem(`${folder} holds no PostgreSQL data: move it away, or set FAIRLEAD_DATA_DIR elsewhere`);
  if (stored === programs.major) return;
  throw problem(
    `${folder} holds data of PostgreSQL ${stored}, but ${programs.folder} is version ${programs.major}: ` +
      `put PostgreSQL ${stored} first on PATH, or convert the folder with pg_upgrade`,
  );
}

/** Refuses a folder that is in use, after giving a killed gateway's server a moment to notice and stop. */
async function claim(folder: string, dataDir: string): Promise<void> {
  // PostgreSQL believes a lock whose pid is in use, and a container hands the same pids out again after a crash.
  const readyLock = stateOf(folder) === 'ready' && textOf(folder, 'postmaster.pid');
  if (readyLock && !(await isListening(folder)) && readyLock === textOf(folder, 'postmaster.pid')) {
    for (const lock of ['postmaster.pid', `${SOCKET}.lock`]) fs.rmSync(join(folder, lock), { force: true });
  }
  for (let tries = 0; await isListening(folder); tries++) {
    if (tries >= 20 && stateOf(folder) !== 'stopping') throw inUse(dataDir);
    await sleep(50);
  }
  // A server that is stopping gives up its socket before its lock.
  for (let tries = 0; tries < 100 && stateOf(folder) === 'stopping'; tries++) await sleep(50);
}

function whyNotStarted(dataDir: string, logFile: string): Failure {
  const lines = fs.readFileSync(logFile, 'utf8').trim().split('\n');
  const reason = lines.slice(-30).findLast((line) => /FATAL|PANIC/.test(line)) ?? lines.at(-1);
  if (reason?.includes('lock file "postmaster.pid"')) return inUse(dataDir);
  return problem(`PostgreSQL did not start: ${reason} (more in ${logFile})`);
}

function inUse(dataDir: string): Failure {
  return problem(`another gateway is using ${dataDir}: stop it, or set FAIRLEAD_DATA_DIR to another folder`);
}

/** The socket tells whether a server is alive. The lock file does not: a crash leaves it behind. */
function isListening(folder: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(join(folder, SOCKET));
    // A full backlog is a server too.
    socket.once('error', (error) => resolve(systemCode(error) === 'EAGAIN'));
    socket.once('connect', () => socket.end(() => resolve(true)));
  });
}

/** The eighth line of the lock file: starting, ready or stopping. */
function stateOf(folder: string): string | undefined {
  return textOf(folder, 'postmaster.pid')?.split('\n')[7]?.trim();
}

function textOf(folder: string, file: string): string | undefined {
  try {
    return fs.readFileSync(join(folder, file), 'utf8');
  } catch (error) {
    if (systemCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

function problem(message: string): Failure {
  return new Failure('UNAVAILABLE', message);
}
