import pg from 'pg';
import { isDatabaseOutage, retryDatabaseOutages } from './outage.ts';

/**
 * The pool that graphile-worker's workers get: each statement is repeated until the database answers. Version 0.17
 * shuts its workers down if one statement to complete a job fails, and leaves them idle for good if the lookup of their
 * task fails. They use no transaction, so statements can be repeated singly. Once `stopping` aborts, an outage gives an
 * empty result, and another replica frees what stays locked. test/api/graphile-worker.test.ts pins all that this
 * assumes.
 */
export function retryingPool(pool: pg.Pool, stopping: AbortSignal): pg.Pool {
  const client = {
    async query(statement: pg.QueryConfig) {
      try {
        return await retryDatabaseOutages(stopping, () => pool.query(statement), isOutage);
      } catch (error) {
        if (!isOutage(error)) throw error;
        return { rows: [] };
      }
    },
    release: () => undefined,
  };
  // With a callback, the library asks for a connection to LISTEN on, which it reconnects by itself.
  const connect = (listen?: Parameters<pg.Pool['connect']>[0]) =>
    listen ? pool.connect(listen) : Promise.resolve(client);
  // This is all of a pool that `runTaskList` uses.
  return { connect } as pg.Pool;
}

/** This driver's own errors, for a timeout or a connection that has ended, have no code. */
function isOutage(error: unknown): boolean {
  return !(error instanceof pg.DatabaseError) || isDatabaseOutage(error);
}
