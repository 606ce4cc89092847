import { failedWith } from '../../lib/errors.ts';
import type { Login } from '../../lib/login.ts';
import { readAuths } from '../../oci/docker-config.ts';
import { LOGIN_LABEL } from '../clusters/scoped-key-rules.ts';
import { CONFIG_KEY, CONFIG_TYPE, type Secret } from './secret.ts';

/** A source's logins, each under the key that the kubelet looks for. */
export interface Auths {
  entries: [string, Login][];
  expiresAt?: number;
}

/** What a source gave when it was last asked. A token that could not be renewed has both `auths` and `error`. */
export interface SourceResult {
  auths?: Auths;
  error?: string;
  renewAt?: number;
  /** A registry that has been removed. */
  gone?: boolean;
}

/** By source: a registry's id, or a Secret's `namespace/name`. */
export type LastGood = Record<string, Auths>;

const CONFIG_KEYS = new Map([
  [CONFIG_TYPE, CONFIG_KEY],
  ['kubernetes.io/dockercfg', '.dockercfg'],
]);

export function readSourceSecret(secret: Secret | undefined): SourceResult {
  if (!secret) return { error: 'there is no such Secret' };
  // Policies that fed each other would keep a login for ever after it had been taken out.
  if (secret.metadata.labels?.[LOGIN_LABEL]) return { error: 'a gateway keeps this Secret: name its sources instead' };
  const key = CONFIG_KEYS.get(secret.type ?? '');
  if (!key) return { error: `its type is neither ${[...CONFIG_KEYS.keys()].join(' nor ')}` };
  try {
    return { auths: { entries: [...readAuths(key, Buffer.from(secret.data?.[key] ?? '', 'base64').toString())] } };
  } catch (error) {
    if (failedWith(error, 'INVALID_INPUT')) return { error: error.message };
    throw error;
  }
}

/** Each source's last good logins. A source that failed keeps its earlier ones; one not in `results` has none. */
export function lastGood(results: [string, SourceResult][], before: LastGood): LastGood {
  return Object.fromEntries(
    results.flatMap(([source, { auths = before[source] }]) => (auths ? [[source, auths]] : [])),
  );
}

/**
 * Merges the sources' logins. Under one key the earlier source wins, unless its login has expired. The result expires
 * with the first login in it.
 */
export function merge(sources: string[], good: LastGood, now = Date.now()): Auths {
  const merged = new Map<string, Login>();
  const ends: number[] = [];
  const all = sources.flatMap((source) => good[source] ?? []);
  const hasExpired = ({ expiresAt }: Auths) => Number(expiresAt !== undefined && expiresAt <= now);
  for (const { entries, expiresAt } of all.sort((a, b) => hasExpired(a) - hasExpired(b))) {
    const used = entries.filter(([key]) => !merged.has(key));
    for (const [key, login] of used) merged.set(key, login);
    if (used.length > 0 && expiresAt !== undefined) ends.push(expiresAt);
  }
  return { entries: [...merged], expiresAt: ends.length > 0 ? Math.min(...ends) : undefined };
}
