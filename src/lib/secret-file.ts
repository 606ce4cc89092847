import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { Failure, systemCode } from './errors.ts';

/** The secret in the file at `path`, which is made with mode 0600 on first use and never replaced. */
export function readOrCreateSecret(path: string): string {
  if (!existsSync(path)) create(path);
  const secret = readFileSync(path, 'utf8').trim();
  if (secret === '')
    throw new Failure('INVALID_INPUT', `${path} is empty: restore it, or delete it to have a new one made`);
  return secret;
}

/** A link appears whole, and fails if another process got there first. */
function create(path: string): void {
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, `${randomBytes(32).toString('hex')}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (systemCode(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
}
