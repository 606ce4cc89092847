import { EventEmitter } from 'node:events';
import { drizzle } from 'drizzle-orm/postgres-js';
import { migrate } from 'drizzle-orm/postgres-js/migrator';
import { runMigrations } from 'graphile-worker';
import type postgres from 'postgres';
import { Failure, reasonOf } from '../lib/errors.ts';
import type { Log } from '../lib/log.ts';
import { packaged } from '../lib/package-root.ts';
import { connect, type DatabaseAddress } from './connect.ts';
import { Listener } from './listener.ts';
import { describeServer, monitorConnections } from './monitor.ts';
import type { Channel, Sql } from './sql.ts';
import { poolOf, queryOn, WORKER_CHANNELS, type WorkerLink } from './worker-pool.ts';
import { workerLogger } from './workers.ts';

export interface DatabaseSettings {
  timeoutMs: number;
  /** In all, with the lease's and the listener's. */
  connections: number;
}

export interface Database {
  sql: Sql;
  /** A connection for the replica's lease alone, so that a crowd of queries cannot make the lease lapse. */
  leaseSql: Sql;
  workerLink: WorkerLink;
  /**
   * Calls `wake` when any replica notifies the channel, with the row's id if one was given. It also calls it after each
   * reconnect, since notifications may have been missed. A notification only wakes readers: the rows are the truth.
   */
  listen(channel: Channel, wake: (id?: string) => Promise<void>): Promise<void>;
  /** Calls `observer` when the database stops answering, and when it answers again. */
  onReachabilityChange(observer: () => void): void;
  /** Fails unless the database answers and takes writes. */
  ping(): Promise<unknown>;
  close(): Promise<void>;
}

const MIGRATION_LOCK = 0x6661_6972;

/** Behind a pooler, an idle connection is one that another replica cannot have. */
const IDLE_SECONDS = 5;

export async function openDatabase(
  address: DatabaseAddress,
  { timeoutMs, connections }: DatabaseSettings,
  log: Log,
): Promise<Database> {
  const seconds = timeoutMs / 1000;
  const listener = new Listener(() => connect(address, { connect_timeout: seconds, query_timeout: seconds }));
  const notifications = new EventEmitter();
  const first = connect(address, { max: 1, connect_timeout: seconds });
  let server: string;
  try {
    await listener.start(first, timeoutMs);
    for (const channel of WORKER_CHANNELS)
      await listener.listen(channel, (payload) => notifications.emit('notification', { channel, payload }));
    server = (await describeServer(first)).id;
    await migrateAlone(first, log);
  } catch (error) {
    await listener.close();
    const { host, port } = first.options;
    throw new Failure('UNAVAILABLE', `cannot use the database at ${host}:${port}: ${reasonOf(error)}`);
  } finally {
    await first.end({ timeout: 1 });
  }

  // Without these, a link that has gone silent holds its queries for as long as TCP takes to notice.
  const deadlines = { connect_timeout: seconds, queue_timeout: seconds, query_timeout: seconds, cancel_timeout: 1 };
  // A replica that is paused in a transaction must not keep its locks from the others.
  const connection = { idle_in_transaction_session_timeout: Math.ceil(timeoutMs) };
  const client = connect(address, { max: connections - 2, idle_timeout: IDLE_SECONDS, connection, ...deadlines });
  const spare = connect(address, { max: 1, connection, ...deadlines });
  const closing = new AbortController();
  const observers: (() => void)[] = [];
  const onReachabilityChange = () => {
    for (const observer of observers) observer();
  };
  void monitorConnections(server, { pools: [spare, client], listener, onReachabilityChange, log }, closing.signal);
  return {
    sql: drizzle(client, { casing: 'snake_case' }),
    leaseSql: drizzle(spare, { casing: 'snake_case' }),
    workerLink: { query: queryOn(client), notifications },
    listen: (channel, wake) =>
      listener.listen(`fairlead_${channel}`, (id) =>
        wake(id).catch((err) => log.warn({ err, channel }, 'could not read a change')),
      ),
    onReachabilityChange: (observer) => void observers.push(observer),
    async ping() {
      if ((await describeServer(client)).isReadOnly) throw new Failure('UNAVAILABLE', 'the database is read-only');
    },
    async close() {
      closing.abort();
      await Promise.all([client.end({ timeout: 2 }), spare.end({ timeout: 2 }), listener.close()]);
    },
  };
}

export function connectUnmigrated(address: DatabaseAddress, timeoutMs: number): Pick<Database, 'sql' | 'close'> {
  const client = connect(address, { max: 2, connect_timeout: timeoutMs / 1000 });
  return { sql: drizzle(client, { casing: 'snake_case' }), close: () => client.end({ timeout: 2 }) };
}

/** Replicas migrate one at a time. `client` has one connection, and closing it releases the lock. */
async function migrateAlone(client: postgres.Sql, log: Log): Promise<void> {
  await client`select pg_advisory_lock(${MIGRATION_LOCK})`;
  await migrate(drizzle(client), { migrationsFolder: packaged('migrations') });
  const pgPool = poolOf({ query: queryOn(client), notifications: new EventEmitter() });
  await runMigrations({ pgPool, logger: workerLogger(log) });
}
