import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from './config.ts';
import type { DatabaseAddress } from './db/connect.ts';
import { connectUnmigrated, openDatabase } from './db/database.ts';
import { findRunningPostgres, startPrivatePostgres } from './db/private-postgres.ts';
import { hasTables } from './db/sql.ts';
import { Failure } from './lib/errors.ts';
import type { Defer } from './lib/lifecycle.ts';
import type { Log } from './lib/log.ts';
import { Sealer } from './lib/sealer.ts';
import { readOrCreateSecret } from './lib/secret-file.ts';

/** The database, migrated, and the key for its secrets. `broken` resolves if the private server ends. */
export async function openStorage(config: Config, log: Log, defer: Defer) {
  const { address, broken } = await provideDatabase(config, log, defer);
  const sealer = new Sealer(config.secretKey ?? readOrCreateSecret(keyFileOf(config)));
  const database = await openDatabase(address, config.database, log);
  defer(() => database.close());
  return { database, sealer, broken };
}

/** Opens the storage without migrating it, also beside a running gateway. Undefined before the first start. */
export async function inspectStorage(config: Config, log: Log, defer: Defer) {
  const { databaseUrl, dataDir, database } = config;
  if (!databaseUrl && !existsSync(join(dataDir, 'postgres'))) return undefined;
  const running = databaseUrl ? undefined : await findRunningPostgres(dataDir);
  const address = running ?? (await provideDatabase(config, log, defer)).address;
  const { sql, close } = connectUnmigrated(address, database.timeoutMs);
  defer(close);
  if (!(await hasTables(sql))) return undefined;
  return { sql, sealer: new Sealer(config.secretKey ?? readFileSync(keyFileOf(config), 'utf8').trim()) };
}

export function keyFileOf({ dataDir }: Config): string {
  return join(dataDir, 'secret-key');
}

export function wrongKey(config: Config): Failure {
  const source = config.secretKey ? 'FAIRLEAD_SECRET_KEY' : keyFileOf(config);
  const remedy = 'restore that key or, if `fairlead rotate-key` was interrupted, run it again';
  return new Failure('UNAVAILABLE', `${source} is not the key that the database's secrets are sealed with: ${remedy}`);
}

async function provideDatabase(
  { databaseUrl, dataDir }: Config,
  log: Log,
  defer: Defer,
): Promise<{ address: DatabaseAddress; broken: Promise<Failure> }> {
  if (databaseUrl) return { address: { url: databaseUrl }, broken: new Promise(() => undefined) };
  const postgres = await startPrivatePostgres(dataDir, (step) => log.info(step));
  defer(() => postgres.stop());
  const failure = new Failure('UNAVAILABLE', `PostgreSQL has stopped: see ${join(dataDir, 'postgres.log')}`);
  return { address: { socketFolder: postgres.socketFolder }, broken: postgres.exited.then(() => failure) };
}
