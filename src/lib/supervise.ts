import { type SpawnOptions, spawn } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';

export interface Supervised {
  /** Resolves when the program has ended, for whatever reason. */
  exited: Promise<void>;
  stop(): Promise<void>;
}

// The watcher reads the pipe from Node, which closes when Node asks or dies, and then signals the program.
const SCRIPT = `signal=$1; shift; exec 3<&0
"$@" </dev/null 3<&- & program=$!
(read -r _ <&3; kill -"$signal" "$program") & watcher=$!
wait "$program"; kill "$watcher" 2>/dev/null`;

/** Starts a server that cannot outlive this process, not even its `kill -9`. Its output is appended to `logFile`. */
export function supervise(
  command: string[],
  options: { logFile: string; signal: 'INT' | 'TERM' | 'KILL' } & Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'>,
): Supervised {
  const { logFile, signal, ...spawnOptions } = options;
  const log = openSync(logFile, 'a', 0o600);
  // In a process group of its own, so that Ctrl-C reaches Node alone and things stop in Node's order.
  const child = spawn('/bin/sh', ['-c', SCRIPT, 'supervise', signal, ...command], {
    ...spawnOptions,
    detached: true,
    stdio: ['pipe', log, log],
  });
  closeSync(log);
  const exited = new Promise<void>((resolve) => {
    child.once('exit', () => resolve()).once('error', () => resolve());
  });
  return {
    exited,
    stop() {
      child.stdin?.destroy();
      return exited;
    },
  };
}
