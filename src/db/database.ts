import { drizzle } from 'drizzle-orm/postgres-js';
import { migrate } from 'drizzle-orm/postgres-js/migrator';
import { runMigrations } from 'graphile-worker';
import pg from 'pg';
import postgres from 'postgres';
import { Failure, reasonOf } from '../lib/errors.ts';
import type { Log } from '../lib/log.ts';
import { packaged } from '../lib/package-root.ts';
import type { Channel, Sql } from './sql.ts';
import { workerLogger } from './workers.ts';

/** A URL, or the folder that holds the private server's socket. */
export type DatabaseAddress = { url: string } | { socketFolder: string };

export interface Database {
  sql: Sql;
  /** A connection for the replica's lease alone, so that a crowd of queries cannot make the lease lapse. */
  leaseSql: Sql;
  /** For graphile-worker, which takes another driver. */
  workerPool: pg.Pool;
  /**
   * Calls `wake` when any replica notifies the channel, with the row's id if one was given. It also calls it after each
   * reconnect, since notifications may have been missed. A notification only wakes readers: the rows are the truth.
   */
  listen(channel: Channel, wake: (id?: string) => Promise<void>): Promise<void>;
  /** Fails unless the database answers. */
  ping(): Promise<unknown>;
  close(): Promise<void>;
}

const MIGRATION_LOCK = 0x6661_6972;

export async function openDatabase(address: DatabaseAddress, timeoutMs: number, log: Log): Promise<Database> {
  const seconds = timeoutMs / 1000;
  const workerPool = poolForWorkers(address, timeoutMs, log);
  await applyMigrations(connect(address, { max: 1, connect_timeout: seconds }), workerPool, log);
  // Without these, a link that has gone silent holds its queries for as long as TCP takes to notice.
  const deadlines = { connect_timeout: seconds, queue_timeout: seconds, query_timeout: seconds, cancel_timeout: 1 };
  // A replica that is paused in a transaction must not keep its locks from the others.
  const connection = { idle_in_transaction_session_timeout: Math.ceil(timeoutMs) };
  const client = connect(address, { max: 10, connection, ...deadlines });
  const spare = connect(address, { max: 1, connection, ...deadlines });
  return {
    sql: drizzle(client, { casing: 'snake_case' }),
    leaseSql: drizzle(spare, { casing: 'snake_case' }),
    workerPool,
    async listen(channel, wake) {
      const onWake = (id?: string) => wake(id).catch((err) => log.warn({ err, channel }, 'could not read a change'));
      await client.listen(`fairlead_${channel}`, onWake, () => onWake());
    },
    ping: () => client`select`,
    async close() {
      // The pool has no deadline of its own, and waits for a connection that a dead link holds.
      workerPool.end().catch((err) => log.debug({ err }, "could not close the workers' connections"));
      await Promise.all([client.end({ timeout: 2 }), spare.end({ timeout: 2 })]);
    },
  };
}

export function connectUnmigrated(address: DatabaseAddress, timeoutMs: number): Pick<Database, 'sql' | 'close'> {
  const client = connect(address, { max: 2, connect_timeout: timeoutMs / 1000 });
  return { sql: drizzle(client, { casing: 'snake_case' }), close: () => client.end({ timeout: 2 }) };
}

function poolForWorkers(address: DatabaseAddress, timeoutMs: number, log: Log): pg.Pool {
  // Without `uselibpqcompat` this driver would read `sslmode=require` more strictly than the other does.
  const server =
    'url' in address
      ? { connectionString: `${address.url}${address.url.includes('?') ? '&' : '?'}uselibpqcompat=true` }
      : privateServer(address.socketFolder);
  const deadlines = { connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs };
  const note = (err: Error) => log.debug({ err }, "a worker's connection failed");
  // Each task's workers hold one to listen on.
  return new pg.Pool({ ...server, ...deadlines, max: 7, application_name: 'fairlead', allowExitOnIdle: true })
    .on('error', note)
    .on('connect', (client) => client.on('error', note));
}

/** Every field is given, so that no PG* variable in the environment can redirect the connection. */
function privateServer(socketFolder: string) {
  return { host: socketFolder, port: 5432, user: 'fairlead', database: 'postgres', ssl: false };
}

function connect(address: DatabaseAddress, limits: postgres.Options<Record<string, never>>): postgres.Sql {
  // A query waits for the next attempt to connect, and the driver's own pause grows to 20 s.
  const backoff = () => 0.1 + Math.random() / 5;
  const options = {
    ...limits,
    backoff,
    connection: { application_name: 'fairlead', ...limits.connection },
    onnotice: () => undefined,
  };
  if ('url' in address) return postgres(address.url, options);
  return postgres({ ...options, ...privateServer(address.socketFolder) });
}

/** Replicas migrate one at a time. `client` has one connection, and closing it releases the lock. */
async function applyMigrations(client: postgres.Sql, pgPool: pg.Pool, log: Log): Promise<void> {
  try {
    await client`select pg_advisory_lock(${MIGRATION_LOCK})`;
    await migrate(drizzle(client), { migrationsFolder: packaged('migrations') });
    await runMigrations({ pgPool, logger: workerLogger(log) });
  } catch (error) {
    const { host, port } = client.options;
    throw new Failure('UNAVAILABLE', `cannot use the database at ${host}:${port}: ${reasonOf(error)}`);
  } finally {
    await client.end({ timeout: 1 });
  }
}
