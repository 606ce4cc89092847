import { randomBytes } from 'node:crypto';
import type { V1OwnerReference } from '@kubernetes/client-node';
import type { Kube } from '../lab/kube.ts';
import type { KubeObject } from '../src/kube/objects.ts';

export interface PodOptions {
  namespace: string;
  name: string;
  labels?: Record<string, string>;
  ownerReferences?: V1OwnerReference[];
}

const IMAGE = 'registry.example.com/shop/web:1.42.0';
const TIME = '2026-01-01T00:00:00Z';

/** What a typical Deployment's pod has, with the volume that the API server adds for its service account. */
export const POD_SPEC = {
  serviceAccountName: 'default',
  containers: [
    {
      name: 'web',
      image: IMAGE,
      ports: [{ name: 'http', containerPort: 8080 }],
      env: ['LOG_LEVEL', 'REGION', 'CACHE_URL', 'QUEUE_URL'].map((name) => ({ name, value: `value-of-${name}` })),
      resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '256Mi' } },
      readinessProbe: { httpGet: { path: '/readyz', port: 'http' } },
      volumeMounts: [{ name: 'kube-api-access', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' }],
    },
  ],
  volumes: [
    {
      name: 'kube-api-access',
      projected: {
        sources: [
          { serviceAccountToken: { path: 'token', expirationSeconds: 3607 } },
          { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
          { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
        ],
      },
    },
  ],
};

export function runningStatus(index: number, restartCount = 0) {
  const conditions = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'];
  const container = { name: 'web', image: IMAGE, imageID: `${IMAGE}@sha256:${'ab'.repeat(32)}`, restartCount };
  const containerID = `containerd://${randomBytes(32).toString('hex')}`;
  return {
    phase: 'Running',
    hostIP: `192.168.0.${(index % 200) + 1}`,
    podIP: `10.${(index >> 16) + 1}.${(index >> 8) & 255}.${index & 255}`,
    startTime: TIME,
    conditions: conditions.map((type) => ({ type, status: 'True', lastTransitionTime: TIME })),
    containerStatuses: [
      { ...container, containerID, ready: true, started: true, state: { running: { startedAt: TIME } } },
    ],
  };
}

/** Runs `work` for every item, `width` at a time. */
export async function inParallel<T>(items: T[], width: number, work: (item: T, index: number) => Promise<unknown>) {
  const queue = items.entries();
  const worker = async () => {
    for (const [index, item] of queue) await work(item, index);
  };
  await Promise.all(Array.from({ length: width }, worker));
}

export function createPods(kube: Kube, all: PodOptions[]): Promise<void> {
  return inParallel(all, 16, async ({ namespace, name, labels, ownerReferences }, index) => {
    const pods = `/api/v1/namespaces/${namespace}/pods`;
    const metadata = { name, ownerReferences, labels: { app: 'web', 'pod-template-hash': '7d9c6b5f4d', ...labels } };
    const pod = await kube.post<object>(pods, { metadata, spec: { ...POD_SPEC, nodeName: `node-${index % 200}` } });
    await kube.put(`${pods}/${name}/status`, { ...pod, status: runningStatus(index) });
  });
}

/** 5,000 pods in 50 new namespaces, each with its number in the label `instance`. */
export async function createNumberedPods(kube: Kube): Promise<PodOptions[]> {
  const namespaces = await Promise.all(Array.from({ length: 50 }, () => kube.createNamespace('pods')));
  const pods = Array.from({ length: 5000 }, (_, at) => ({
    namespace: namespaces[at % 50] ?? '',
    name: `web-${at}`,
    labels: { instance: `${at}` },
  }));
  await createPods(kube, pods);
  return pods;
}

function ownedBy({ apiVersion, kind, metadata: { name, uid } }: KubeObject): V1OwnerReference[] {
  return [{ apiVersion, kind, name, uid, controller: true }];
}

/** Creates a Deployment and its ReplicaSet, and gives the owner references of their pods. */
export async function createDeployment(
  kube: Kube,
  namespace: string,
  name: string,
  replicas: number,
  pod: object = POD_SPEC,
) {
  const labels = { app: 'web' };
  const spec = { replicas, selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  const create = (plural: string, metadata: object) =>
    kube.post<KubeObject>(`/apis/apps/v1/namespaces/${namespace}/${plural}`, { metadata, spec });
  return ownedBy(
    await create('replicasets', { name, ownerReferences: ownedBy(await create('deployments', { name })) }),
  );
}
