import { titleOf, typeOf } from '../../kube/manifests/manifest.ts';
import { Failure } from '../../lib/errors.ts';
import type { WriteContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Resource } from '../resources/resource.ts';
import { RESTARTABLE, restartWorkload } from '../workloads/actions.ts';
import { listWorkloads } from '../workloads/relations.ts';
import { endOf, templateOf, type Workload } from '../workloads/workloads.ts';
import type { EnvGroup, GroupKind } from './group.ts';
import { ENV_VERSIONS, withVersion } from './versions.ts';

type Used = Pick<EnvGroup, 'namespace' | 'name' | 'kinds'>;

/** The workloads whose pods read a group, by name. A Job that has ended starts no more pods, and is left out. */
export async function usersOf(client: ClusterClient, group: Used): Promise<Resource<Workload>[]> {
  const workloads = await (await listWorkloads(client, { namespace: group.namespace })).read(
    undefined,
    Number.POSITIVE_INFINITY,
  );
  return workloads.filter(({ object }) => !(object.kind === 'Job' && endOf(object)) && uses(object, group));
}

export function uses(workload: Workload, { name, kinds }: Used): boolean {
  const names = namesIn(workload);
  return kinds.some((kind) => names[kind].includes(name));
}

/** The group has changed by now, so a workload that cannot be restarted is a warning, and the others still are. */
export async function restartUsers(
  { caller, note }: WriteContext,
  client: ClusterClient,
  users: Resource<Workload>[],
  group: { name: string; version: string },
) {
  const [restarted, warnings]: [Resource[], string[]] = [[], []];
  const context: WriteContext = { caller, note: ({ mentions }) => note({ mentions }) };
  for (const user of users.filter(({ object }) => RESTARTABLE.includes(typeOf(object)))) {
    const { namespace = '', name } = user.object.metadata;
    // With the old version on its pods, a deploy's workload would be restarted again by its next run.
    const versions = templateOf(user.object)?.metadata?.annotations?.[ENV_VERSIONS];
    const annotations = versions ? { [ENV_VERSIONS]: withVersion(versions, group.name, group.version) } : undefined;
    try {
      restarted.push(await restartWorkload(context, client, { kind: user.kind.kind, namespace, name }, annotations));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      warnings.push(`${titleOf(user.object)} was not restarted: ${error.message}`);
    }
  }
  if (restarted.length > 0)
    note({ data: { restarted: restarted.map(({ object }) => `${object.kind}/${object.metadata.name}`) } });
  return { restarted, warnings };
}

/** The warnings for a group that has been deleted. */
export async function stillUsedBy(client: ClusterClient, group: Used): Promise<string[]> {
  try {
    const users = await usersOf(client, group);
    return users.map(({ object }) => `${titleOf(object)} still uses the group, so its next pods may not start`);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return [`it is not known whether a workload still uses the group: ${error.message}`];
  }
}

/** The ConfigMaps and Secrets that a workload's pods take variables or files from. */
function namesIn(workload: Workload): Record<GroupKind, (string | undefined)[]> {
  const { containers = [], initContainers = [], volumes = [] } = templateOf(workload)?.spec ?? {};
  const all = [...containers, ...initContainers];
  const whole = all.flatMap(({ envFrom = [] }) => envFrom);
  const single = all.flatMap(({ env = [] }) => env.flatMap(({ valueFrom }) => valueFrom ?? []));
  const projected = volumes.flatMap((volume) => volume.projected?.sources ?? []);
  return {
    ConfigMap: [
      ...whole.map((each) => each.configMapRef?.name),
      ...single.map((each) => each.configMapKeyRef?.name),
      ...[...volumes, ...projected].map((each) => each.configMap?.name),
    ],
    Secret: [
      ...whole.map((each) => each.secretRef?.name),
      ...single.map((each) => each.secretKeyRef?.name),
      ...volumes.map((each) => each.secret?.secretName),
      ...projected.map((each) => each.secret?.name),
    ],
  };
}
