import { readFileSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { isSeq, parseDocument } from 'yaml';
import { systemCode } from '../../lib/errors.ts';
import type { OidcTokens } from './oidc-provider.ts';

/**
 * Writes a user's new OIDC tokens into the kubeconfig at `path`, where kubectl and the next start need them. False if
 * it cannot be written, as on a read-only mount.
 */
export function saveTokens(path: string, user: string | undefined, tokens: OidcTokens): boolean {
  try {
    const text = readFileSync(path, 'utf8');
    const document = parseDocument(text, { uniqueKeys: false });
    const users = document.get('users');
    const index = isSeq(users) ? users.items.findIndex((_, at) => users.getIn([at, 'name']) === user) : -1;
    const config = ['users', index, 'user', 'auth-provider', 'config'];
    // Settings that come through an alias or a merge are not there to be changed.
    if (document.errors.length > 0 || !document.hasIn([...config, 'refresh-token'])) return false;
    for (const [key, value] of Object.entries(tokens)) document.setIn([...config, key], value);
    const isJson = text.trimStart().startsWith('{');
    replace(realpathSync(path), isJson ? JSON.stringify(document, null, 2) : document.toString({ lineWidth: 0 }));
    return true;
  } catch (error) {
    if (!systemCode(error)) throw error;
    return false;
  }
}

function replace(path: string, text: string): void {
  const draft = `${path}.${process.pid}`;
  try {
    writeFileSync(draft, text, { mode: statSync(path).mode, flush: true });
    renameSync(draft, path);
  } catch (error) {
    // A file that is mounted by itself, or in a read-only folder, can only be written in place.
    if (!['EBUSY', 'EACCES', 'EROFS'].includes(systemCode(error) ?? '')) throw error;
    writeFileSync(path, text, { flush: true });
  } finally {
    rmSync(draft, { force: true });
  }
}
