import { KINDS } from '../../kube/kinds.ts';
import { type KubeObject, ownerOf, valueAt } from '../../kube/objects.ts';
import type { Caller } from '../access/caller.ts';
import type { Resource } from '../resources/resource.ts';
import { ownedBy } from './relations.ts';
import type { Pod, Workload } from './workloads.ts';

/** Tells a workload's new pods from its old ones, whose problems do not count: the rollout may be their fix. */
export async function newPodsOf(caller: Caller, workload: Resource<Workload>): Promise<(pod: Pod) => boolean> {
  const { object } = workload;
  const labelled = (key: string, value: string | undefined) => (pod: Pod) => pod.metadata.labels?.[key] === value;
  // Under OnDelete no rollout replaces an old pod.
  if (valueAt(object, ['spec', 'updateStrategy', 'type']) === 'OnDelete') return () => true;
  if (object.kind === 'DaemonSet') {
    return labelled(
      'pod-template-generation',
      object.metadata.annotations?.['deprecated.daemonset.template.generation'],
    );
  }
  // A StatefulSet that goes in order waits for a broken old pod for ever.
  if (object.kind === 'StatefulSet' && object.spec?.podManagementPolicy === 'Parallel') {
    return labelled('controller-revision-hash', object.status?.updateRevision);
  }
  if (object.kind !== 'Deployment') return () => true;
  if ((object.status?.observedGeneration ?? 0) < (object.metadata.generation ?? 0)) return () => false;
  const revisionOf = ({ metadata }: KubeObject) => metadata.annotations?.['deployment.kubernetes.io/revision'];
  const current = (await ownedBy(caller, workload, KINDS.ReplicaSet)).find(
    (set) => revisionOf(set.object) === revisionOf(object),
  );
  return (pod) => ownerOf(pod)?.uid === current?.object.metadata.uid;
}
