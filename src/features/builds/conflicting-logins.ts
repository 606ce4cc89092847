import { z } from 'zod';
import type { Collection } from '../../kube/client/collection.ts';
import { unless } from '../../lib/errors.ts';
import { readJson } from '../../lib/json.ts';
import { kpackKey, type RegistryAddress } from '../../oci/address.ts';
import type { Secret } from './requirements.ts';

/**
 * Of the Secrets that a service account lists, those that kpack prefers for this registry. It reads logins by type, and
 * basic-auth and dockercfg Secrets come before the dockerconfigjson one that a build adds.
 */
export async function conflictingLogins(
  secrets: Collection<Secret>,
  listed: Secret[],
  registry: RegistryAddress,
): Promise<string[]> {
  const host = hostOf(kpackKey(registry));
  const conflicting: string[] = [];
  for (const secret of listed) {
    if ((await addressesIn(secrets, secret)).some((each) => hostOf(each) === host))
      conflicting.push(secret.metadata.name);
  }
  return conflicting;
}

async function addressesIn(secrets: Collection<Secret>, { type, metadata }: Secret): Promise<string[]> {
  if (type === 'kubernetes.io/basic-auth') return [metadata.annotations?.['kpack.io/docker'] ?? ''];
  if (type !== 'kubernetes.io/dockercfg') return [];
  const data = (await unless(secrets.getUntrimmed(metadata.name), 'NOT_FOUND'))?.data?.['.dockercfg'] ?? '';
  return Object.keys(readJson(z.looseObject({}), Buffer.from(data, 'base64')) ?? {});
}

/** kpack matches a host alone or with a scheme, and then with an API's version too. */
function hostOf(address: string): string {
  return address.replace(/^https?:\/\//, '').replace(/\/(v[12]\/?)?$/, '');
}
