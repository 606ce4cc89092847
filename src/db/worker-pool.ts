import { EventEmitter } from 'node:events';
import type { Pool, QueryConfig } from 'pg';
import type postgres from 'postgres';
import { isDatabaseOutage, retryDatabaseOutages } from './outage.ts';

// graphile-worker takes a pool of the `pg` driver. These stand in for one, so that there is one driver to read the URL
// and one pool to size. test/api/graphile-worker.test.ts pins all that they assume.

export type Query = (statement: string | QueryConfig, values?: unknown[]) => Promise<{ rows: unknown[] }>;

/** What graphile-worker needs of the database. */
export interface WorkerLink {
  query: Query;
  /** Emits a `notification` for each on `WORKER_CHANNELS`. */
  notifications: EventEmitter;
}

export const WORKER_CHANNELS = ['jobs:insert', 'worker:migrate'];

/** `client` must have been given to Drizzle, which makes it pass JSON on as text, as `pg` does. */
export function queryOn(client: postgres.Sql): Query {
  return async (statement, given) => {
    const { text, values = given, name }: QueryConfig = typeof statement === 'string' ? { text: statement } : statement;
    // They are texts, numbers and lists of those.
    return { rows: await client.unsafe(text, (values ?? []) as string[], { prepare: name !== undefined }) };
  };
}

export function poolOf({ query, notifications }: WorkerLink): Pool {
  const release = () => undefined;
  // With a callback, the library asks for a connection to LISTEN on.
  const listening = {
    query: async () => undefined,
    on: notifications.on.bind(notifications),
    removeListener: notifications.removeListener.bind(notifications),
  };
  const connect = async (listen?: (error: undefined, client: object, release: () => void) => void) =>
    listen ? listen(undefined, listening, release) : { query, release };
  // It warns of a pool that has no listener for these.
  const pool: object = Object.assign(new EventEmitter().on('error', release).on('connect', release), { connect });
  return pool as Pool;
}

/**
 * Repeats each statement until the database answers. Version 0.17 shuts its workers down if one statement to complete a
 * job fails, and leaves them idle for good if the lookup of their task fails. They use no transaction, so statements
 * can be repeated singly. Once `stopping` aborts, an outage gives an empty result, and another replica frees what stays
 * locked.
 */
export function retrying(query: Query, stopping: AbortSignal): Query {
  return (...statement) =>
    retryDatabaseOutages(stopping, () => query(...statement)).catch((error) => {
      if (!isDatabaseOutage(error)) throw error;
      return { rows: [] };
    });
}
