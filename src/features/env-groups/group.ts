import type { V1ConfigMap, V1Secret } from '@kubernetes/client-node';
import type { Stored } from '../../kube/objects.ts';
import { composeId } from '../../lib/ids.ts';
import { compareText } from '../../lib/listing.ts';

export type ConfigMap = Stored<V1ConfigMap>;
export type Secret = Stored<V1Secret>;

/** The two objects of a group, by their kind. */
export const GROUP_KINDS = ['ConfigMap', 'Secret'] as const;
export type GroupKind = (typeof GROUP_KINDS)[number];

/** The ConfigMap and the Secret that have a group's name, whether or not they belong to the group. */
export interface GroupObjects {
  ConfigMap?: ConfigMap;
  Secret?: Secret;
}

export interface GroupName {
  namespace: string;
  name: string;
}

/** An env group as the API shows it. It holds no secret value. */
export interface EnvGroup extends GroupName {
  id: string;
  clusterId: string;
  /** See `kindsOf`. */
  kinds: readonly GroupKind[];
  variables: Record<string, string>;
  secretKeys: string[];
}

const LABEL = 'fairlead.dev/env-group';

export function envGroupId(clusterId: string, { namespace, name }: GroupName): string {
  return composeId('EnvGroup', [clusterId, namespace, name]);
}

function isPorters(object: ConfigMap | Secret | undefined): boolean {
  return object?.metadata.labels?.porter === 'true';
}

function isMarked(object: ConfigMap | Secret | undefined): boolean {
  return object?.metadata.labels?.[LABEL] === 'true' || isPorters(object);
}

/** Those of the objects that are the group's. Nothing else is ever shown, changed or deleted. */
export function owned({ ConfigMap, Secret }: GroupObjects): GroupObjects {
  const labels = Secret?.metadata.labels;
  const linkedByPorter = labels?.configmap === Secret?.metadata.name && (isPorters(Secret) || isPorters(ConfigMap));
  return {
    ConfigMap: isMarked(ConfigMap) ? ConfigMap : undefined,
    Secret: labels?.[LABEL] === 'true' || linkedByPorter ? Secret : undefined,
  };
}

/** The kinds in which the name stands for the group: both, unless another's Secret has it. */
export function kindsOf(objects: GroupObjects): readonly GroupKind[] {
  return objects.Secret && !owned(objects).Secret ? ['ConfigMap'] : GROUP_KINDS;
}

/** The labels of an object that a group still lacks. A group of Porter's stays one that Porter can read. */
export function labelsFor({ ConfigMap }: GroupObjects, name: string): Record<string, string> {
  return isPorters(ConfigMap) ? { porter: 'true', configmap: name } : { [LABEL]: 'true' };
}

/** What the ConfigMap holds under a secret key: Porter finds its secret keys by this value. */
export function placeholderIn({ ConfigMap }: GroupObjects): string | undefined {
  return isPorters(ConfigMap) ? `PORTERSECRET_${ConfigMap?.metadata.name}` : undefined;
}

/** A group exists while its ConfigMap does. A key in both objects is secret, as for a pod that names the Secret last. */
export function groupOf(clusterId: string, objects: GroupObjects): EnvGroup | undefined {
  const { ConfigMap, Secret } = owned(objects);
  if (!ConfigMap) return undefined;
  const { namespace = '', name } = ConfigMap.metadata;
  const secrets = Secret?.data ?? {};
  const plain = Object.entries(ConfigMap.data ?? {}).filter(([key]) => !Object.hasOwn(secrets, key));
  return {
    id: envGroupId(clusterId, { namespace, name }),
    clusterId,
    kinds: kindsOf(objects),
    namespace,
    name,
    variables: Object.fromEntries(plain),
    secretKeys: Object.keys(secrets).sort(compareText),
  };
}
