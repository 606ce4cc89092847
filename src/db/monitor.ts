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

interface Monitored {
  /** The first is the one that is never crowded. */
  pools: [postgres.Sql, ...postgres.Sql[]];
  listener: Listener;
  /** Called when the database stops answering, and when it answers again. */
  onReachabilityChange(): void;
  log: Log;
}

/**
 * Checks the connections every second. After a failover the old primary still answers, read-only, and only a new
 * connection finds the new one. So this drops read-only connections, and moves the listener, which began on
 * `firstServer`, to wherever the first pool has gone.
 */
export async function monitorConnections(
  firstServer: string,
  { pools, listener, onReachabilityChange, log }: Monitored,
  signal: AbortSignal,
): Promise<void> {
  const [spare, ...others] = pools;
  let [listeningOn, wasReachable] = [firstServer, true];
  for (await sleep(CHECK_MS, signal); !signal.aborted; await sleep(CHECK_MS, signal)) {
    let isReachable = false;
    try {
      const server = await describeServer(spare);
      isReachable = true;
      if ([server, ...(await Promise.all(others.map(describeServer)))].some(({ isReadOnly }) => isReadOnly)) {
        log.warn('the database is read-only: connecting again');
        await Promise.all(pools.map((pool) => pool.close()));
      } else if (server.id !== listeningOn) {
        await listener.reconnect();
        listeningOn = server.id;
      } else await listener.ping(spare);
    } catch (err) {
      log.debug({ err }, 'could not check that the database takes writes');
    }
    if (isReachable !== wasReachable && !signal.aborted) onReachabilityChange();
    wasReachable = isReachable;
  }
}
