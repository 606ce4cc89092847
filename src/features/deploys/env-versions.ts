import { KINDS } from '../../kube/kinds.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { ConfigMap, Secret } from '../env-groups/group.ts';
import { versionOf } from '../env-groups/versions.ts';
import { problemsAbout } from '../runs/visibility.ts';
import type { DeployName, Item } from './deploy.ts';
import { keyIn, namespaceOf, unlessOwn } from './namespaces.ts';

/** The env groups' versions, read directly, since a mirror may not yet show a change through another replica. */
export async function envVersionsOf(client: ClusterClient, deploy: DeployName, items: Item[]) {
  const versions = new Map<string, string>();
  for (const { manifest, runs } of items) {
    const namespace = namespaceOf(deploy, manifest);
    for (const name of runs?.envGroups ?? []) {
      const key = keyIn(deploy, namespace, name);
      if (!versions.has(key))
        versions.set(
          key,
          await problemsAbout(unlessOwn(deploy, namespace), () => envVersionOf(client, namespace, name)),
        );
    }
  }
  return Object.fromEntries(versions);
}

async function envVersionOf(client: ClusterClient, namespace: string, name: string): Promise<string> {
  const version = versionOf({
    ConfigMap: await unless(client.collection<ConfigMap>(KINDS.ConfigMap, namespace).get(name), 'NOT_FOUND'),
    Secret: await unless(client.collection<Secret>(KINDS.Secret, namespace).get(name), 'NOT_FOUND'),
  });
  if (version) return version;
  throw new Failure('NOT_FOUND', `there is no env group "${name}" in "${namespace}": make it with envGroupSet`);
}
