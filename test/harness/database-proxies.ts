import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { onTestFinished } from 'vitest';
import { listenOnLoopback, reservePorts } from '../../lab/ports.ts';
import { Workspace } from '../../lab/workspace.ts';
import { findProgram } from '../../src/lib/programs.ts';

// What may stand between a gateway and the PostgreSQL on a loopback port. Each is for one test, and gives its own port.

/** The real PgBouncer, with its default pool of 20. */
export async function startPgBouncer(target: number, mode: 'session' | 'transaction'): Promise<number> {
  const [workspace, { ports, release }] = [new Workspace('pgbouncer'), await reservePorts('pgbouncer')];
  const settings = [
    ...['[databases]', `postgres = host=127.0.0.1 port=${target} user=fairlead`, '[pgbouncer]', `pool_mode = ${mode}`],
    ...['listen_addr = 127.0.0.1', `listen_port = ${ports.pgbouncer}`, 'unix_socket_dir =', 'auth_type = any'],
    'ignore_startup_parameters = idle_in_transaction_session_timeout',
  ];
  writeFileSync(workspace.path('pgbouncer.ini'), settings.join('\n'));
  const user = process.getuid?.() === 0 ? ['--user=nobody'] : [];
  const child = spawn(findProgram('pgbouncer') ?? '/usr/sbin/pgbouncer', [...user, workspace.path('pgbouncer.ini')]);
  await once(child, 'spawn').catch(() => Promise.reject(new Error('this test needs `apt-get install pgbouncer`')));
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await Promise.all([release(), workspace.remove()]);
  });
  for await (const line of createInterface(child.stderr)) {
    if (!line.includes('process up')) continue;
    child.stderr.resume();
    return ports.pgbouncer;
  }
  throw new Error('PgBouncer did not start');
}

/** Takes only TLS, with the certificate of the control plane in `folder`. */
export function startTlsFront(target: number, folder: string): Promise<number> {
  const [cert, key] = ['tls.crt', 'tls.key'].map((name) => readFileSync(join(folder, name)));
  const server = createServer((client) => {
    client.on('error', () => client.destroy());
    client.once('data', (request) => {
      // An SSLRequest is the only first message of eight bytes.
      if (request.length !== 8) return void client.destroy();
      client.write('S');
      const secure = new TLSSocket(client, { isServer: true, cert, key });
      pipeline(secure, connect(target, '127.0.0.1'), secure, () => client.destroy());
    });
  });
  onTestFinished(() => void server.close());
  return listenOnLoopback(server);
}
