import type { CoreV1Event, V1Job, V1PodList } from '@kubernetes/client-node';
import type { Kube } from '../../lab/kube.ts';
import type { Health } from '../../src/features/workloads/health-state.ts';
import type { Problem } from '../../src/lib/problem.ts';
import type { Client } from './client.ts';
import { read } from './queries.ts';

const GROUPS = {
  Pod: 'api/v1',
  ConfigMap: 'api/v1',
  ResourceQuota: 'api/v1',
  PersistentVolumeClaim: 'api/v1',
  Deployment: 'apis/apps/v1',
  StatefulSet: 'apis/apps/v1',
  DaemonSet: 'apis/apps/v1',
  ReplicaSet: 'apis/apps/v1',
  Job: 'apis/batch/v1',
  CronJob: 'apis/batch/v1',
};
export type KindName = keyof typeof GROUPS;

const ACTIONS = {
  workloadScale: 'workload { name json(path: "/spec/replicas") }',
  workloadRestart: 'workload { name json(path: "/spec/template/metadata/annotations") }',
  cronJobTrigger: 'job { name owner { kind name } }',
  jobStop: 'job { status health { state message } problems { code } } signalledPods warnings',
  podExec: 'exitCode stdout stderr timedOut truncated',
};

/** One namespace of the cluster `lab`: arranged directly, and looked at and acted on through the gateway. */
export class Workloads {
  constructor(
    readonly kube: Kube,
    readonly client: Client,
    readonly namespace: string,
    readonly image = 'none',
  ) {}

  path(kind: KindName, name = ''): string {
    return `/${GROUPS[kind]}/namespaces/${this.namespace}/${kind.toLowerCase()}s${name && `/${name}`}`;
  }

  create(kind: KindName, name: string, spec: object): Promise<unknown> {
    return this.kube.post(this.path(kind), { metadata: { name }, spec });
  }

  /** A pod's spec with the one container `main`. */
  podSpec(container: object = {}, more: object = {}) {
    const containers = [{ name: 'main', image: this.image, ...container }];
    return { containers, automountServiceAccountToken: false, terminationGracePeriodSeconds: 1, ...more };
  }

  /** Creates a workload whose pods have the label `app=NAME`. */
  run(kind: KindName, name: string, pod: object = this.podSpec(), spec: object = {}): Promise<unknown> {
    const labels = { app: name };
    const selection = kind === 'Job' ? {} : { selector: { matchLabels: labels } };
    const template = { metadata: { labels }, spec: kind === 'Job' ? { restartPolicy: 'Never', ...pod } : pod };
    return this.create(kind, name, { ...selection, template, ...spec });
  }

  job(name: string): Promise<V1Job> {
    return this.kube.get(this.path('Job', name));
  }

  async pods(app: string) {
    const { items } = await this.kube.get<V1PodList>(this.path('Pod'), { query: { labelSelector: `app=${app}` } });
    return items.map(({ metadata, spec }) => ({ name: metadata?.name ?? '', container: spec?.containers[0]?.name }));
  }

  /** How many pods a Job has ever had, deleted ones included. */
  async podsMade(job: string): Promise<number> {
    return (await this.#events(`involvedObject.name=${job},reason=SuccessfulCreate`)).length;
  }

  /** The pods in which a container has ever started, deleted ones included. */
  async podsStarted(): Promise<string[]> {
    const events = await this.#events('reason=Started');
    return [...new Set(events.map(({ involvedObject }) => involvedObject.name ?? ''))].sort();
  }

  async #events(fieldSelector: string): Promise<CoreV1Event[]> {
    const events = `/api/v1/namespaces/${this.namespace}/events`;
    return (await this.kube.get<{ items: CoreV1Event[] }>(events, { query: { fieldSelector } })).items;
  }

  async health(kind: string, name: string): Promise<Health | null | undefined> {
    const where = { kind, namespace: this.namespace, name };
    return (await read<{ health: Health | null }>(this.client, where, 'health { state message }'))?.health;
  }

  /** Each as `CODE: message`. */
  async problems(kind: KindName, name: string, cluster = 'lab'): Promise<string[]> {
    const where = { cluster, kind, namespace: this.namespace, name };
    const fields = `... on ${kind} { problems { code message } }`;
    const found = await read<{ problems: Problem[] }>(this.client, where, fields);
    return found?.problems.map(({ code, message }) => `${code}: ${message}`) ?? ['it does not exist'];
  }

  /** A mutation's payload, or its error as `CODE: message`. */
  async act(name: keyof typeof ACTIONS, input: object): Promise<unknown> {
    const type = `${name.charAt(0).toUpperCase()}${name.slice(1)}Input`;
    const { data, errors } = await this.client.request<Record<string, unknown>>(
      `mutation ($input: ${type}!) { ${name}(input: $input) { ${ACTIONS[name]} } }`,
      { input: { cluster: 'lab', namespace: this.namespace, ...input } },
    );
    return errors ? `${errors[0]?.extensions?.code}: ${errors[0]?.message}` : data?.[name];
  }
}
