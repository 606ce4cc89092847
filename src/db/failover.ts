import type postgres from 'postgres';
import type { Log } from '../lib/log.ts';
import { sleep } from '../lib/wait.ts';
import type { Listener } from './listener.ts';

const CHECK_MS = 1000;

/** The server that a connection leads to. Its start time tells it from any other. */
export async function describeServer(client: postgres.Sql): Promise<{ id: string; isReadOnly: boolean }> {
  const [row] = await client`select extract(epoch from pg_postmaster_start_time())::text as id,
    current_setting('transaction_read_only') as read_only`;
  return { id: row?.id, isReadOnly: row?.read_only === 'on' };
}

/**
 * After a failover the old primary still answers, read-only, and only a new connection finds the new one. So this drops
 * read-only connections, and moves the listener, which began on `firstServer`, to wherever the first pool has gone.
 */
export async function followFailovers(
  firstServer: string,
  { pools, listener, log }: { pools: postgres.Sql[]; listener: Listener; log: Log },
  signal: AbortSignal,
): Promise<void> {
  let listeningOn = firstServer;
  for (await sleep(CHECK_MS, signal); !signal.aborted; await sleep(CHECK_MS, signal)) {
    try {
      const servers = await Promise.all(pools.map(describeServer));
      const [{ id } = { id: listeningOn }] = servers;
      if (servers.some(({ isReadOnly }) => isReadOnly)) {
        log.warn('the database is read-only: connecting again');
        await Promise.all(pools.map((pool) => pool.close()));
      } else if (id !== listeningOn && !signal.aborted) {
        await listener.reconnect();
        listeningOn = id;
      }
    } catch (err) {
      log.debug({ err }, 'could not check that the database takes writes');
    }
  }
}
