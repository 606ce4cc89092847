import { renameSync } from 'node:fs';
import type { Config } from '../config.ts';
import { isSealedWith, reseal } from '../db/sealed.ts';
import { replicas } from '../db/tables/replicas.ts';
import { Failure } from '../lib/errors.ts';
import { startParts } from '../lib/lifecycle.ts';
import { createLog } from '../lib/log.ts';
import { Sealer } from '../lib/sealer.ts';
import { readOrCreateSecret } from '../lib/secret-file.ts';
import { keyFileOf, openStorage, wrongKey } from '../storage.ts';

export async function run(config: Config): Promise<void> {
  console.log(await rotateKey(config));
}

/** Seals the stored secrets with a new key, and says what is left to do. If it is interrupted, it can be run again. */
async function rotateKey(config: Config): Promise<string> {
  if (Boolean(config.secretKey) !== Boolean(config.newSecretKey)) {
    const remedy = config.secretKey
      ? 'set FAIRLEAD_NEW_SECRET_KEY to the new key: `openssl rand -hex 32` makes one'
      : `the key is kept in ${keyFileOf(config)}, and a new one is made there: unset FAIRLEAD_NEW_SECRET_KEY`;
    throw new Failure('INVALID_INPUT', remedy);
  }
  const { database, sealer, stop } = await startParts((defer) => openStorage(config, createLog('silent'), defer));
  try {
    const { sql } = database;
    // The new key is on disk before anything is sealed with it.
    const draft = `${keyFileOf(config)}.new`;
    const next = new Sealer(config.newSecretKey ?? readOrCreateSecret(draft));
    const isDue = await isSealedWith(sql, sealer);
    if (!isDue && !(await isSealedWith(sql, next))) throw wrongKey(config);
    // No gateway can be running on the private database, whatever lease one has left behind.
    if (!config.databaseUrl) await sql.delete(replicas);
    const done = isDue
      ? `Sealed ${await reseal(sql, sealer, next, config.leaseMs)} secrets with the new key`
      : 'The new key was in use already';
    if (config.newSecretKey) return `${done}. Start the gateway with it as FAIRLEAD_SECRET_KEY.`;
    renameSync(draft, keyFileOf(config));
    return `${done}, which is in ${keyFileOf(config)}.`;
  } finally {
    await stop();
  }
}
