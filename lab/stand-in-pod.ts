import type { V1OwnerReference } from '@kubernetes/client-node';
import type { Kube } from './kube.ts';
import { Container, IMAGE, now, type StandInContainer } from './stand-in-container.ts';

export interface PodOptions {
  namespace: string;
  name: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: V1OwnerReference[];
  /** Their names. By default there is one, `main`. */
  containers?: string[];
  initContainers?: string[];
  restartPolicy?: 'Always' | 'OnFailure' | 'Never';
}

export interface StandInPod {
  /** By default the first that is not an init container. */
  container(name?: string): StandInContainer;
  /** Ends its follows and deletes it. The stand-in does not notice a pod that is deleted in any other way. */
  delete(): Promise<void>;
}

/** A pod on a stand-in's node, whose status follows what a test does to its containers. */
export class Pod implements StandInPod {
  readonly #kube: Kube;
  readonly #options: PodOptions;
  readonly #collection: string;
  readonly #init: Container[];
  readonly #main: Container[];
  readonly #startTime = now();
  #reports: Promise<unknown> = Promise.resolve();
  #deleted = false;

  constructor(kube: Kube, options: PodOptions, chunkBytes: number | undefined) {
    const { namespace, name: podName, containers = ['main'], initContainers = [] } = options;
    const waitingReason = initContainers.length > 0 ? 'PodInitializing' : 'ContainerCreating';
    const common = { podName, waitingReason, chunkBytes, report: () => this.report() };
    this.#kube = kube;
    this.#options = options;
    this.#collection = `/api/v1/namespaces/${namespace}/pods`;
    this.#init = initContainers.map((name) => new Container({ ...common, name, isInit: true }));
    this.#main = containers.map((name) => new Container({ ...common, name, isInit: false }));
  }

  async create(nodeName: string): Promise<void> {
    const { name, labels, annotations, ownerReferences, restartPolicy } = this.#options;
    const specs = (containers: Container[]) => containers.map(({ name }) => ({ name, image: IMAGE }));
    await this.#kube.post(this.#collection, {
      metadata: { name, labels, annotations, ownerReferences },
      spec: {
        nodeName,
        restartPolicy,
        containers: specs(this.#main),
        initContainers: specs(this.#init),
        // No taint evicts it, and deleting it waits for no kubelet.
        tolerations: [{ operator: 'Exists' }],
        terminationGracePeriodSeconds: 0,
      },
    });
  }

  find(name: string | undefined): Container | undefined {
    return name === undefined ? this.#main[0] : [...this.#init, ...this.#main].find((each) => each.name === name);
  }

  container(name?: string): StandInContainer {
    const container = this.find(name);
    if (!container) throw new Error(`pod ${this.#options.name} has no container ${name}`);
    return container;
  }

  async delete(): Promise<void> {
    if (this.#deleted) return;
    this.kill();
    await this.#kube.deleteIfPossible(`${this.#collection}/${this.#options.name}`);
  }

  /** Ends its containers for good. Its name may pass to another pod, so it reports nothing more. */
  kill(): void {
    this.#deleted = true;
    for (const container of [...this.#init, ...this.#main]) container.kill();
  }

  /** Reports go one at a time, so that the API server sees every state in order. */
  async report(): Promise<void> {
    if (this.#deleted) throw new Error(`pod ${this.#options.name} has been deleted`);
    const status = this.#status();
    const send = () => this.#kube.patch(`${this.#collection}/${this.#options.name}/status`, { status });
    this.#reports = this.#reports.then(send, send);
    await this.#reports;
  }

  #status(): object {
    const ready = this.#main.every((container) => container.isReady);
    const initialized = this.#init.every((container) => container.isReady);
    const conditions = { PodScheduled: true, Initialized: initialized, ContainersReady: ready, Ready: ready };
    return {
      phase: this.#phase(initialized),
      startTime: this.#startTime,
      conditions: Object.entries(conditions).map(([type, holds]) => ({ type, status: holds ? 'True' : 'False' })),
      initContainerStatuses: this.#init.map((container) => container.status()),
      containerStatuses: this.#main.map((container) => container.status()),
    };
  }

  #phase(initialized: boolean): string {
    const { restartPolicy = 'Always' } = this.#options;
    if (restartPolicy === 'Never' && this.#init.some(({ exitCode }) => exitCode)) return 'Failed';
    if (!initialized || this.#main.some(({ hasStarted }) => !hasStarted)) return 'Pending';
    if (restartPolicy === 'Always' || this.#main.some(({ exitCode }) => exitCode === undefined)) return 'Running';
    if (this.#main.every(({ exitCode }) => exitCode === 0)) return 'Succeeded';
    return restartPolicy === 'Never' ? 'Failed' : 'Running';
  }
}
