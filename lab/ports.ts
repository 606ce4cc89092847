import { randomInt } from 'node:crypto';
import { createServer, type Server } from 'node:net';
import { systemCode } from '../src/lib/errors.ts';

export interface Reservation<Name extends string> {
  ports: Record<Name, number>;
  release(): void;
}

// Below every platform's ephemeral range, from which any outgoing connection could take a port while its server is down.
const FIRST_PORT = 20_000;
const BLOCKS = 1000;
const BLOCK_SIZE = 10;

/** Free loopback ports that no other lab takes before `release`, even while nothing listens on them. */
export async function reservePorts<Name extends string>(...names: Name[]): Promise<Reservation<Name>> {
  if (names.length >= BLOCK_SIZE) throw new Error(`at most ${BLOCK_SIZE - 1} ports can be reserved at once`);
  for (let tries = 0; tries < BLOCKS; tries++) {
    // Listening on a block's first port is the lock on the block, and the system frees it when this process dies.
    const first = FIRST_PORT + randomInt(BLOCKS) * BLOCK_SIZE;
    const lock = await occupy(first);
    if (!lock) continue;
    const entries = names.map((name, index) => [name, first + 1 + index] as const);
    const free = await Promise.all(entries.map(([, port]) => isFree(port)));
    // `fromEntries` forgets the type of its keys.
    if (free.every(Boolean))
      return { ports: Object.fromEntries(entries) as Record<Name, number>, release: () => lock.close() };
    lock.close();
  }
  throw new Error(`no free ports from ${FIRST_PORT} up`);
}

/** Listens on a loopback port of the system's choice, and returns it. */
export function listenOnLoopback(server: Server): Promise<number> {
  return new Promise((resolve, reject) => {
    server.once('error', reject).listen(0, '127.0.0.1', () => {
      const address = server.address();
      if (address && typeof address === 'object') resolve(address.port);
    });
  });
}

async function isFree(port: number): Promise<boolean> {
  const probe = await occupy(port);
  if (probe) await new Promise((resolve) => probe.close(resolve));
  return probe !== undefined;
}

function occupy(port: number): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once('error', (error) => (systemCode(error) === 'EADDRINUSE' ? resolve(undefined) : reject(error)));
    server.listen(port, '127.0.0.1', () => resolve(server));
  });
}
