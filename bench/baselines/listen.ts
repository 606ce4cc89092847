import type { Server } from 'node:http';
import { listenOnLoopback } from '../../lab/ports.ts';

/** Listens, and prints the URL that `Subject` waits for. */
export async function announce(server: Server): Promise<void> {
  console.error(`http://127.0.0.1:${await listenOnLoopback(server)}/graphql`);
}
