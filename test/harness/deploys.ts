import type { V1Deployment, V1Job, V1Pod, V1PodList } from '@kubernetes/client-node';
import { expect, vi } from 'vitest';
import { stringify } from 'yaml';
import { type Kube, KubeError } from '../../lab/kube.ts';
import type { AppInput } from '../../src/features/deploys/app.ts';
import type { Client } from './client.ts';
import { type RunView, runMutation, settled, startRun } from './runs.ts';

export interface DeployView extends RunView {
  changes: { kind: string; name: string; namespace: string | null; action: string; diff: string | null }[];
  warnings: string[];
}

const GROUPS: Record<string, string> = {
  deployments: 'apis/apps/v1',
  replicasets: 'apis/apps/v1',
  jobs: 'apis/batch/v1',
  ingresses: 'apis/networking.k8s.io/v1',
  rolebindings: 'apis/rbac.authorization.k8s.io/v1',
  horizontalpodautoscalers: 'apis/autoscaling/v2',
};

/** Several documents. */
export function yamlOf(...objects: object[]): string {
  return objects.map((each) => stringify(each, { version: '1.1' })).join('---\n');
}

export function objectOf(type: string, name: string, fields: object = {}) {
  const [apiVersion, kind] = type.split(' ');
  return { apiVersion, kind, metadata: { name }, ...fields };
}

export const configMap = (name: string, data: object = {}) => objectOf('v1 ConfigMap', name, { data });

export function inNamespace<T extends { metadata: object }>(namespace: string, object: T): T {
  return { ...object, metadata: { ...object.metadata, namespace } };
}

/** An app with no type. */
export const plain = (...objects: object[]): AppInput => ({ name: 'plain', main: yamlOf(...objects) });

/** Each as `ACTION Kind/name`. */
export function actionsOf({ changes }: DeployView): string[] {
  return changes.map(({ action, kind, name }) => `${action} ${kind}/${name}`);
}

/** The lines that a diff adds or removes, without their indentation. */
export function changedLines(diff: string | null | undefined): string[] {
  const lines = diff?.split('\n').slice(2) ?? [];
  return lines.filter((line) => /^[-+]/.test(line)).map((line) => line.replace(/^(.) */, '$1'));
}

/** One namespace of the cluster `lab`: deployed to through the gateway, and inspected directly. */
export class Deployer {
  constructor(
    readonly kube: Kube,
    readonly client: Client,
    readonly namespace: string,
  ) {}

  as(client: Client): Deployer {
    return new Deployer(this.kube, client, this.namespace);
  }

  start(apps: AppInput[], more: object = {}): Promise<string> {
    return startRun(this.client, 'deployStart', this.#input(apps, more));
  }

  async deploy(apps: AppInput[], more: object = {}): Promise<DeployView> {
    return this.ended(await this.start(apps, more));
  }

  /** A deploy that must succeed. */
  async succeed(apps: AppInput[], more: object = {}): Promise<DeployView> {
    const run = await this.deploy(apps, more);
    expect(run.error ?? run.status).toBe('SUCCEEDED');
    return run;
  }

  async rollBack(to: string, more: object = {}): Promise<DeployView> {
    return this.ended(await startRun(this.client, 'deployRollback', { to, ...more }));
  }

  /** Promotes a run into this namespace. */
  async promote(from: string, more: object = {}): Promise<DeployView> {
    return this.ended(await startRun(this.client, 'deployPromote', this.promotion(from, more)));
  }

  promotion(from: string, more: object = {}) {
    return { from, cluster: 'lab', namespace: this.namespace, ...more };
  }

  async approve(run: string): Promise<DeployView> {
    return this.ended(await startRun(this.client, 'runApprove', { run }));
  }

  /** The field that selects these `fields` of its deploy. */
  field(fields: string): string {
    return `cluster(id: "lab") { deploy(namespace: "${this.namespace}", name: "shop") { ${fields} } }`;
  }

  async read<View>(fields: string): Promise<View> {
    return (await this.client.data<{ cluster: { deploy: View } }>(`{ ${this.field(fields)} }`)).cluster.deploy;
  }

  /** Each object that has drifted, as `ACTION Kind/name` and the lines of its diff. */
  async drift(): Promise<Record<string, string[]>> {
    const { drift } = await this.read<{ drift: DeployView['changes'] }>('drift { action kind name diff }');
    return Object.fromEntries(
      drift.map(({ action, kind, name, diff }) => [`${action} ${kind}/${name}`, changedLines(diff)]),
    );
  }

  /** The mutation's error as `CODE: message`. */
  async refusal(apps: AppInput[], more: object = {}): Promise<string> {
    const { errors } = await this.client.request(runMutation('deployStart'), { input: this.#input(apps, more) });
    return errors ? `${errors[0]?.extensions?.code}: ${errors[0]?.message}` : 'it was accepted';
  }

  ended(id: string): Promise<DeployView> {
    return settled(this.client, id, '... on DeployRun { warnings changes { kind name namespace action diff } }');
  }

  async cancel(run: string): Promise<void> {
    await startRun(this.client, 'runCancel', { run });
  }

  path(plural: string, name = ''): string {
    return `/${GROUPS[plural] ?? 'api/v1'}/namespaces/${this.namespace}/${plural}${name && `/${name}`}`;
  }

  async find<T = Record<string, unknown>>(plural: string, name: string): Promise<T | undefined> {
    try {
      return await this.kube.get<T>(this.path(plural, name));
    } catch (error) {
      if (error instanceof KubeError && error.status === 404) return undefined;
      throw error;
    }
  }

  async names(plural: string): Promise<string[]> {
    const { items } = await this.kube.get<V1PodList>(this.path(plural));
    return items.map(({ metadata }) => metadata?.name ?? '').filter((name) => name !== 'kube-root-ca.crt');
  }

  deployment(name: string): Promise<V1Deployment> {
    return this.kube.get(this.path('deployments', name));
  }

  /** The Job that `run` starts, once it has. */
  job(name: string, run: string): Promise<V1Job> {
    return vi.waitUntil(async () => {
      const job = await this.find<V1Job>('jobs', name);
      return job?.metadata?.annotations?.['fairlead.dev/run'] === run && job;
    }, PATIENTLY);
  }

  /** A pod of the app that no node has reported on, once there is one. */
  newPod(app: string): Promise<V1Pod> {
    const query = { labelSelector: `fairlead.dev/app=${app}` };
    const list = () => this.kube.get<V1PodList>(this.path('pods'), { query });
    return vi.waitUntil(async () => (await list()).items.find(({ status }) => !status?.startTime), PATIENTLY);
  }

  /** Reports the app's next pod as a kubelet would. */
  async report(app: string, status: object): Promise<void> {
    const { metadata } = await this.newPod(app);
    const path = `${this.path('pods', metadata?.name)}/status`;
    await this.kube.patch(path, { status: { startTime: LONG_AGO, ...status } });
  }

  #input(apps: AppInput[], more: object) {
    return { cluster: 'lab', namespace: this.namespace, name: 'shop', apps, ...more };
  }
}

const PATIENTLY = { timeout: 60_000, interval: 50 };
const LONG_AGO = '2020-01-01T00:00:00Z';
export const READY = {
  phase: 'Running',
  conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: LONG_AGO }],
};

/** A new namespace in which a key for some namespaces may deploy. */
export async function baselineNamespace(kube: Kube, client: Client): Promise<Deployer> {
  const namespace = await kube.createNamespace('deploy');
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  await kube.patch(`/api/v1/namespaces/${namespace}`, { metadata: { labels } });
  return new Deployer(kube, client, namespace);
}

export const secret = (stringData: object, more = {}) => objectOf('v1 Secret', 'keys', { stringData, ...more });
export const claim = (storage: string) =>
  objectOf('v1 PersistentVolumeClaim', 'data', {
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } } },
  });
/** With no pods, it has rolled out at once. */
export const idle = (replicas = 0) => yamlOf(objectOf('apps/v1 Deployment', 'web', { spec: { replicas } }));
export const WEB = { name: 'web', type: 'SERVICE', image: 'web:1', port: 8080, main: idle() } as const;
