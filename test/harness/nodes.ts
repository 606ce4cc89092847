import type { V1Node, V1PodDisruptionBudget, V1PodList } from '@kubernetes/client-node';
import { onTestFinished, vi } from 'vitest';
import { type Kube, uniqueName } from '../../lab/kube.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import { ownedBy, podStatus } from './pods.ts';

/** A Node without a kubelet, until the end of the test, and a namespace for the pods that a test puts on it. */
export async function createBareNode(kube: Kube) {
  const [name, namespace] = [uniqueName('node'), await kube.createNamespace('node')];
  const [node, pods] = [`/api/v1/nodes/${name}`, `/api/v1/namespaces/${namespace}/pods`];
  const budgets = `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`;
  await kube.post('/api/v1/nodes', { metadata: { name }, spec: { taints: [{ key: 'bare', effect: 'NoSchedule' }] } });
  onTestFinished(() => kube.deleteIfPossible(node));
  // An owner that replaces no pod, so that a test alone decides which there are.
  const owner = await kube.post<KubeObject>(`/api/v1/namespaces/${namespace}/configmaps`, {
    metadata: { name: 'owner' },
  });
  // Without a grace period, a pod goes although no kubelet confirms it.
  const podSpec = {
    nodeName: name,
    containers: [{ name: 'main', image: 'none' }],
    tolerations: [{ operator: 'Exists' }],
    terminationGracePeriodSeconds: 0,
  };
  const setStatus = (pod: string, status: object) => kube.patch(`${pods}/${pod}/status`, { status });
  return {
    name,
    namespace,
    pods,
    budgets,
    podSpec,
    setStatus,
    /** A ready pod with a controller, and the label `app=NAME`. */
    async addPod(pod: string, metadata: object = {}, spec: object = {}) {
      await kube.post(pods, {
        metadata: { name: pod, labels: { app: pod }, ...ownedBy(owner), ...metadata },
        spec: { ...podSpec, ...spec },
      });
      await setStatus(pod, podStatus('ready'));
    },
    /** Resolves once the controller has counted the app's one pod. */
    async addBudget(budget: string, app: string, minAvailable = 1) {
      await kube.post(budgets, {
        metadata: { name: budget },
        spec: { minAvailable, selector: { matchLabels: { app } } },
      });
      const isCounted = async () =>
        (await kube.get<V1PodDisruptionBudget>(`${budgets}/${budget}`)).status?.currentHealthy === 1;
      await vi.waitUntil(isCounted, { timeout: 60_000 });
    },
    podNames: async () => (await kube.get<V1PodList>(pods)).items.map(({ metadata }) => metadata?.name ?? ''),
    isCordoned: async () => (await kube.get<V1Node>(node)).spec?.unschedulable === true,
  };
}
