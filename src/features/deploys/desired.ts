import { type Manifest, mergedAt, typeOf, withAt, withoutAt } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { ENV_VERSIONS } from '../env-groups/versions.ts';
import { RESTARTABLE, RESTARTED_AT } from '../workloads/actions.ts';
import { DEPLOY_LABEL, NAMESPACE_LABEL, owningDeploy } from '../writes/deploy-labels.ts';
import type { DeployName, DeployTarget, Item } from './deploy.ts';
import { keyIn, namespaceOf } from './namespaces.ts';
import { listIn } from './workload.ts';

const POD = ['spec', 'template', 'spec'];
export const POD_ANNOTATIONS = ['spec', 'template', 'metadata', 'annotations'];
const REPLICATED = ['Deployment.apps', 'StatefulSet.apps', 'ReplicaSet.apps'];

type Setting = Omit<DeployTarget, 'client' | 'items'>;

/** What is sent to the API server for an item, given the object that is there. */
export function desired(
  { manifest, runs }: Item,
  isNamespaced: boolean,
  live: Manifest | undefined,
  target: Setting,
): Manifest {
  const { facts } = target;
  const type = typeOf(manifest);
  const namespace = namespaceOf(target, manifest);
  const isElsewhere = !isNamespaced || namespace !== target.namespace;
  const owner = { [DEPLOY_LABEL]: target.name, ...(isElsewhere && { [NAMESPACE_LABEL]: target.namespace }) };
  let body = mergedAt(withoutAt(manifest, ['metadata', 'labels'], [NAMESPACE_LABEL]), ['metadata', 'labels'], owner);
  if (!isNamespaced) body = withoutAt(body, ['metadata'], ['namespace']);

  // Leaving the field out would reset it to 1, so the count that is there is applied again.
  const replicas = valueAt(live, ['spec', 'replicas']);
  const isUnstated = REPLICATED.includes(type) && (valueAt(manifest, ['spec', 'replicas']) ?? undefined) === undefined;
  const isAutoscaled = facts.autoscaled.includes(
    keyIn(target, namespace, `${manifest.kind}/${manifest.metadata.name}`),
  );
  if (replicas !== undefined && (isUnstated || isAutoscaled)) body = withAt(body, ['spec', 'replicas'], replicas);

  // Dropping the mark of an earlier restart would restart the pods again.
  const restartedAt = target.restartedAt ?? valueAt(live, [...POD_ANNOTATIONS, RESTARTED_AT]);
  if (restartedAt && RESTARTABLE.includes(type))
    body = mergedAt(body, POD_ANNOTATIONS, { [RESTARTED_AT]: restartedAt });

  const versionOf = (group: string) => `${group}=${facts.envVersions[keyIn(target, namespace, group)]}`;
  const versions = runs?.envGroups.map(versionOf).join(' ');
  if (versions) body = mergedAt(body, POD_ANNOTATIONS, { [ENV_VERSIONS]: versions });
  return runs?.isGenerated && facts.isRestricted ? hardened(body) : body;
}

export function isOwnedBy({ namespace, name }: DeployName, object: Manifest): boolean {
  return owningDeploy(object) === `${namespace}/${name}`;
}

/** What Pod Security `restricted` asks for. Elsewhere it would only keep images that run as root from starting. */
function hardened(workload: Manifest): Manifest {
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const containers = listIn(workload, 'containers').map((container) => Object.assign({ securityContext }, container));
  return withAt(workload, [...POD, 'containers'], containers);
}
