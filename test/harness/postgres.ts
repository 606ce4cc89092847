import { rmSync } from 'node:fs';
import { join } from 'node:path';
import postgres from 'postgres';
import { startProxy } from '../../lab/proxy.ts';
import { run } from '../../lab/workspace.ts';
import { findPostgres } from '../../src/db/postgres-programs.ts';
import { startPrivatePostgres } from '../../src/db/private-postgres.ts';
import { makeDataDir, seedDatabase } from './data-dir.ts';

/** One connection to the private database of a data folder. */
export function connectTo(dataDir: string): postgres.Sql {
  return postgres({ host: join(dataDir, 'postgres'), port: 5432, user: 'fairlead', database: 'postgres', max: 1 });
}

/** Runs a statement in the private database of a data folder. */
export async function inDatabase(dataDir: string, statement: string): Promise<Record<string, unknown>[]> {
  const sql = connectTo(dataDir);
  try {
    return [...(await sql.unsafe(statement))];
  } finally {
    await sql.end();
  }
}

/** All that the private database of a data folder holds, as SQL. */
export function dump(dataDir: string, ...flags: string[]): Promise<string> {
  const server = ['--host', join(dataDir, 'postgres'), '--port=5432', '--username=fairlead', 'postgres'];
  return run(join(findPostgres()?.folder ?? '', 'pg_dump'), [...flags, ...server]);
}

/** An empty PostgreSQL behind a fault proxy, and the settings with which gateways share it. */
export async function startSharedPostgres() {
  const dataDir = makeDataDir();
  await seedDatabase(dataDir, 'empty');
  let server = await startPrivatePostgres(dataDir, () => undefined);
  const proxy = await startProxy(join(server.socketFolder, '.s.PGSQL.5432'));
  return {
    dataDir,
    proxy,
    settings: {
      DATABASE_URL: `postgres://fairlead@127.0.0.1:${proxy.port}/postgres`,
      FAIRLEAD_ADMIN_TOKEN: 'the-admin-token-of-all-replicas',
      FAIRLEAD_SECRET_KEY: 'the-secret-key-of-all-replicas',
    },
    /** Stops the server, and starts it again after `meanwhile`. */
    async restart(meanwhile?: () => Promise<unknown>) {
      await server.stop();
      await meanwhile?.();
      server = await startPrivatePostgres(dataDir, () => undefined);
    },
    async stop() {
      await proxy.stop();
      await server.stop();
      rmSync(dataDir, { recursive: true, force: true });
    },
  };
}
