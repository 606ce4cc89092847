import type { Kube } from '../../lab/kube.ts';
import type { KubeObject } from '../../src/kube/objects.ts';

// For a control plane without controllers, where a status stays as a test writes it.

export type PodState = 'ready' | 'starting' | 'crashing';

export function podStatus(state: PodState, restartCount = 0) {
  const states = {
    ready: { state: { running: {} } },
    starting: { state: { waiting: { reason: 'ContainerCreating' } } },
    crashing: { state: { waiting: { reason: 'CrashLoopBackOff' } }, lastState: { terminated: { exitCode: 1 } } },
  };
  const ready = state === 'ready';
  return {
    phase: state === 'starting' ? 'Pending' : 'Running',
    conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
    containerStatuses: [{ name: 'main', image: 'none', imageID: '', ready, restartCount, ...states[state] }],
  };
}

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }: KubeObject) {
  return { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] };
}

/** Pods and Deployments of one namespace, whose statuses are written by hand. */
export class HandMade {
  constructor(
    readonly kube: Kube,
    readonly namespace: string,
  ) {}

  get pods(): string {
    return `/api/v1/namespaces/${this.namespace}/pods`;
  }

  async pod(name: string, state: PodState, metadata: object = {}, spec: object = {}): Promise<void> {
    const containers = [{ name: 'main', image: 'none' }];
    await this.kube.post(this.pods, {
      metadata: { name, ...metadata },
      spec: { nodeName: 'absent', containers, ...spec },
    });
    await this.set(name, state);
  }

  set(name: string, state: PodState, restarts = 0): Promise<unknown> {
    return this.kube.patch(`${this.pods}/${name}/status`, { status: podStatus(state, restarts) });
  }

  /** A Deployment that has rolled out, with a ReplicaSet and a pod of the same name. */
  async deployment(name: string, state: PodState, spec: object = {}): Promise<void> {
    const labels = { app: name };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'main', image: 'none' }] } };
    const create = (plural: string, metadata: object) =>
      this.kube.post<KubeObject>(`/apis/apps/v1/namespaces/${this.namespace}/${plural}`, {
        metadata: { name, ...metadata },
        spec: { selector: { matchLabels: labels }, template },
      });
    const replicaSet = await create('replicasets', ownedBy(await create('deployments', {})));
    await this.pod(name, state, { labels, ...ownedBy(replicaSet) }, spec);
    await this.setDeployment(name, state);
  }

  async setDeployment(name: string, state: PodState): Promise<void> {
    await this.set(name, state);
    const ready = Number(state === 'ready');
    const status = {
      observedGeneration: 1,
      replicas: 1,
      updatedReplicas: 1,
      readyReplicas: ready,
      availableReplicas: ready,
    };
    await this.kube.patch(`/apis/apps/v1/namespaces/${this.namespace}/deployments/${name}/status`, { status });
  }
}
