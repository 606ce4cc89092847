import { KINDS } from '../../kube/kinds.ts';
import type { Manifest } from '../../kube/manifests/manifest.ts';
import { failedWith, unless } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { POD_SECURITY_LABEL, requirePodSecurity } from '../clusters/scoped-key-rules.ts';
import { problemsAbout } from '../runs/visibility.ts';
import { listAutoscalers, scaleTargetOf } from './autoscalers.ts';
import {
  type DeployInput,
  type DeployName,
  type Item,
  isAutoscaler,
  itemsOf,
  type PreflightResult,
  workloadsAmong,
} from './deploy.ts';
import { isOwnedBy } from './desired.ts';
import { envVersionsOf } from './env-versions.ts';
import { clusterWideTypes } from './find.ts';
import { isPhasedHook } from './hooks.ts';
import { namespaceAmong, namespacesOf, unlessOwn } from './namespaces.ts';
import { findWritable } from './permission.ts';

/** `isInstalled` is what the deploy's earlier runs say, if there are any. */
export async function preflight(
  client: ClusterClient,
  deploy: DeployName,
  input: DeployInput,
  isInstalled: boolean | undefined,
): Promise<PreflightResult> {
  const items = itemsOf(input.stages);
  for (const namespace of namespacesOf(deploy, items))
    await problemsAbout(unlessOwn(deploy, namespace), () => requirePodSecurity(client, namespace));
  const found = await findNamespace(client, deploy.namespace);
  const labels = { ...found?.labels, ...namespaceAmong(items, deploy.namespace)?.manifest.metadata.labels };

  const autoscalers = items.map(({ manifest }) => manifest).filter(isAutoscaler);
  for (const namespace of namespacesOf(deploy, workloadsAmong(items))) {
    // With `prune`, the deploy's own either go or are among its items.
    const live = await listAutoscalers(client, namespace);
    autoscalers.push(...live.filter((each) => !(input.prune && isOwnedBy(deploy, each))));
  }

  return {
    hasNamespace: found !== undefined,
    isRestricted: labels[POD_SECURITY_LABEL] === 'restricted',
    // A rollback keeps the earlier versions, so that it returns to that run's very pod template.
    envVersions: { ...(await envVersionsOf(client, deploy, items)), ...input.envVersions },
    autoscaled: autoscalers.map((each) => scaleTargetOf(deploy, each)),
    clusterWide: await clusterWideTypes(client, [...items, ...(input.skipped ?? [])]),
    isUpgrade: isInstalled ?? (await isInstalledByHelm(client, deploy, items)),
  };
}

/** Whether the first deploy of a chart with hooks finds one of its workloads there. */
async function isInstalledByHelm(client: ClusterClient, deploy: DeployName, items: Item[]): Promise<boolean> {
  const workloads = items.some(({ onlyOn }) => onlyOn)
    ? workloadsAmong(items).filter((item) => !isPhasedHook(item))
    : [];
  for (const item of workloads) {
    // The validation reports whatever is wrong with it.
    if ((await unless(findWritable(client, deploy, item, items), 'INVALID_INPUT', 'FORBIDDEN'))?.live) return true;
  }
  return false;
}

/** The namespace's metadata. If the credentials may not read namespaces, it is taken to exist. */
async function findNamespace(client: ClusterClient, name: string): Promise<Manifest['metadata'] | undefined> {
  try {
    return (await unless(client.collection(KINDS.Namespace, undefined).get(name), 'NOT_FOUND'))?.metadata;
  } catch (error) {
    if (failedWith(error, 'FORBIDDEN')) return { name };
    throw error;
  }
}
