import type { V1PodDisruptionBudget } from '@kubernetes/client-node';
import { ApiError } from '../../kube/client/api-error.ts';
import { KINDS, OTHER_KINDS } from '../../kube/kinds.ts';
import { workloadSelector } from '../../kube/label-selector.ts';
import { keyOf, type Stored } from '../../kube/objects.ts';
import { Failure, unless } from '../../lib/errors.ts';
import type { AuditedMutation, WriteContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Resource } from '../resources/resource.ts';
import { quote } from '../workloads/diagnosis.ts';
import type { Pod } from '../workloads/workloads.ts';

/** A disruption budget stands in the way of an eviction. */
export class BudgetRefusal extends Failure {
  constructor(
    pod: Pod,
    /** It names the budget. */
    readonly reason: string,
    /** Whether a later attempt may succeed with nobody's help. */
    readonly mayPass: boolean,
  ) {
    super('CONFLICT', `pod "${keyOf(pod)}" cannot be evicted: ${reason}`);
  }
}

export async function evictPod(
  audit: AuditedMutation,
  client: ClusterClient,
  { namespace, name }: { namespace: string; name: string },
): Promise<Resource> {
  const object = await client.writer<Pod>(audit, KINDS.Pod, namespace).get(name);
  audit.note({ data: { uid: object.metadata.uid } });
  await evict(audit, client, object);
  return { cluster: client.cluster, kind: KINDS.Pod, object };
}

/** Evicts this very pod, and no later one of its name. */
export async function evict(context: WriteContext, client: ClusterClient, pod: Pod): Promise<void> {
  const { namespace, name, uid } = pod.metadata;
  try {
    await client.writer(context, KINDS.Pod, namespace).evict(name, uid);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const cause = error.causes.get('DisruptionBudget');
    if (cause) throw new BudgetRefusal(pod, quote(cause).replace(/^The /, 'the '), true);
    // The server answers 500 for a pod with several budgets, and does not name them.
    const budgets = error.status === 500 ? await budgetsOf(client, pod) : [];
    if (budgets.length < 2) throw error;
    throw new BudgetRefusal(
      pod,
      `Kubernetes takes one disruption budget for a pod, and it has ${budgets.join(' and ')}`,
      false,
    );
  }
}

async function budgetsOf({ reader }: ClusterClient, { metadata: { namespace, labels } }: Pod): Promise<string[]> {
  const listing = reader.list<Stored<V1PodDisruptionBudget>>(OTHER_KINDS.PodDisruptionBudget, { namespace });
  return [...((await unless(listing, 'FORBIDDEN'))?.values() ?? [])]
    .filter(({ spec }) => spec?.selector && workloadSelector(spec.selector)(labels))
    .map(({ metadata }) => metadata.name);
}
