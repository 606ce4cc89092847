import { KINDS } from '../../kube/kinds.ts';
import { keyOf } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import type { Pod } from '../workloads/workloads.ts';

export type DrainPodState = 'SKIPPED' | 'PENDING' | 'BLOCKED' | 'TERMINATING' | 'EVICTED' | 'FAILED';

/** One of the pods that a drain found on its node. */
export interface DrainPod {
  namespace: string;
  name: string;
  uid: string;
  state: DrainPodState;
  /** Why it is SKIPPED, BLOCKED or FAILED. */
  message?: string;
}

export interface DrainPlan {
  pods: DrainPod[];
  /** What evicting them would destroy, and so takes `force`. */
  losses: Problem[];
}

const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

/** Asked of the API server, since a mirror may lag, and shows a person only some namespaces. Either would miss pods. */
export function podsOn(client: ClusterClient, node: string, signal: AbortSignal): Promise<Pod[]> {
  return client.collection<Pod>(KINDS.Pod, undefined).select(`spec.nodeName=${node}`, signal);
}

/** Sorts a node's pods by the rules of `kubectl drain --ignore-daemonsets`. */
export async function planDrain(client: ClusterClient, pods: Pod[]): Promise<DrainPlan> {
  const plan: DrainPlan = { pods: [], losses: [] };
  for (const pod of pods) {
    const { namespace = '', name, uid } = pod.metadata;
    const message = await reasonToSkip(client, pod);
    plan.pods.push({ namespace, name, uid, state: message ? 'SKIPPED' : 'PENDING', message });
    if (!message && !hasFinished(pod)) plan.losses.push(...lossesOf(pod));
  }
  return plan;
}

async function reasonToSkip(client: ClusterClient, pod: Pod): Promise<string | undefined> {
  if (pod.metadata.annotations?.[MIRROR_ANNOTATION] !== undefined) return 'it is the mirror of a static pod';
  const name = hasFinished(pod) ? undefined : daemonSetOf(pod);
  const daemonSet =
    name && (await unless(client.collection(KINDS.DaemonSet, pod.metadata.namespace).get(name), 'NOT_FOUND'));
  return daemonSet ? `it belongs to DaemonSet "${name}"` : undefined;
}

/** A DaemonSet's pod gets here only if its DaemonSet has gone. */
function lossesOf(pod: Pod): Problem[] {
  const [title, losses]: [string, Problem[]] = [`pod "${keyOf(pod)}"`, []];
  if (!controllerOf(pod) || daemonSetOf(pod)) {
    const message = `${title} has no controller, so nothing would replace it`;
    losses.push({
      code: 'UNMANAGED_POD',
      message,
      hint: 'Drain with `force` to evict it all the same.',
      pod: pod.metadata.name,
    });
  }
  const volumes = pod.spec?.volumes?.filter(({ emptyDir }) => emptyDir).map(({ name }) => name) ?? [];
  if (volumes.length > 0) {
    const message = `${title} has local data, which would be lost, in the emptyDir ${volumes.join(', ')}`;
    losses.push({
      code: 'LOCAL_DATA',
      message,
      hint: 'Drain with `force` if it can do without.',
      pod: pod.metadata.name,
    });
  }
  return losses;
}

function controllerOf({ metadata }: Pod) {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

function daemonSetOf(pod: Pod): string | undefined {
  const controller = controllerOf(pod);
  return controller?.kind === 'DaemonSet' && controller.apiVersion === 'apps/v1' ? controller.name : undefined;
}
