import type { V1SecretList, V1ServiceAccountList } from '@kubernetes/client-node';
import { afterAll, beforeAll } from 'vitest';
import type { Kube } from '../../lab/kube.ts';
import { reservePorts } from '../../lab/ports.ts';
import { type LabImage, type LabRegistry, startRegistry } from '../../lab/registry.ts';
import { imagesIn, installKpack, StandInBuild } from '../../lab/stand-in-kpack.ts';
import { type StandInKubelet, type StandInPod, startStandInKubelet } from '../../lab/stand-in-kubelet.ts';
import { basicHeader } from '../../lab/stand-in-registry.ts';
import type { Login } from '../../src/lib/login.ts';
import type { Client } from './client.ts';
import { type RunView, runMutation, settled, startRun } from './runs.ts';

export const LOGIN = { username: 'pusher', password: 'the-push-password' };
/** Nothing listens there, and nothing fetches it. */
export const GIT = { url: 'https://127.0.0.1:1/shop/web.git', revision: 'main' };
export const ACCOUNT = 'kpack-service-account';
export const STEPS = ['prepare', 'detect', 'export', 'completion'];
export const OUTPUT = STEPS.map((step) => `${step} is done`);
export const NOTHING = { images: [], logins: [], lent: [] };

export interface BuildView extends RunView {
  droplet: { image: string; pullSecrets: string[]; processes: object[] | null; ports: number[] | null } | null;
}

export function settledBuild(client: Client, id: string): Promise<BuildView> {
  const droplet = 'image stack pullSecrets ports processes { type command isDefault }';
  return settled<BuildView>(client, id, `... on BuildRun { droplet { ${droplet} } }`);
}

export function metadataLabel(processes: object[], defaultType?: string): Record<string, string> {
  const metadata = { processes, 'buildpack-default-process-type': defaultType };
  return { 'io.buildpacks.build.metadata': JSON.stringify(metadata) };
}

/** Returns the name of the registry's pull secret. */
export async function connectRegistry(admin: Client, input: object): Promise<string> {
  const { registryConnect } = await admin.data<{ registryConnect: { registry: { id: string } } }>(
    'mutation ($input: RegistryConnectInput!) { registryConnect(input: $input) { registry { id } } }',
    { input },
  );
  return `fairlead-${registryConnect.registry.id.replace('_', '-')}`;
}

/** A namespace of the cluster `lab`, in which a test starts builds and looks at what they have left. */
export class BuildNamespace {
  constructor(
    readonly kube: Kube,
    readonly namespace: string,
  ) {}

  get base(): string {
    return `/api/v1/namespaces/${this.namespace}`;
  }

  input(more: object = {}): object {
    return { cluster: 'lab', namespace: this.namespace, app: 'web', source: { git: GIT }, registry: 'images', ...more };
  }

  /** Starts a build, and waits until kpack has its Image. */
  async start(client: Client, more?: object): Promise<StandInBuild & { id: string }> {
    const id = await startRun(client, 'buildStart', this.input(more));
    return Object.assign(await StandInBuild.of(this.kube, this.namespace, id), { id });
  }

  async refusal(client: Client, more?: object) {
    const [error] = (await client.request(runMutation('buildStart'), { input: this.input(more) })).errors ?? [];
    return { message: error?.message, ...error?.extensions };
  }

  secret(name: string, more: { type?: string; stringData?: object; labels?: object; annotations?: object } = {}) {
    const { labels, annotations, ...rest } = more;
    return this.kube.post(`${this.base}/secrets`, { metadata: { name, labels, annotations }, ...rest });
  }

  pullSecret(name: string, auths: Record<string, Login> = {}) {
    const stringData = { '.dockerconfigjson': JSON.stringify({ auths }) };
    return this.secret(name, { type: 'kubernetes.io/dockerconfigjson', stringData });
  }

  /** Images, push logins, and all that the service accounts list. */
  async left() {
    const query = { labelSelector: 'fairlead.dev/login=push' };
    const logins = await this.kube.get<V1SecretList>(`${this.base}/secrets`, { query });
    const accounts = await this.kube.get<V1ServiceAccountList>(`${this.base}/serviceaccounts`);
    return {
      images: (await imagesIn(this.kube, this.namespace)).map(({ metadata }) => metadata.name),
      logins: logins.items.map(({ metadata }) => metadata?.name),
      lent: accounts.items.flatMap(({ secrets = [], imagePullSecrets = [], metadata }) => [
        ...[...secrets, ...imagePullSecrets].map(({ name }) => name),
        ...Object.keys(metadata?.annotations ?? {}),
      ]),
    };
  }
}

/** For the tests of one file: kpack's kinds, a stand-in kubelet for its pods, and a real registry with a login. */
export function useKpack(kube: Kube) {
  let [kubelet, registry, release]: [StandInKubelet?, LabRegistry?, (() => unknown)?] = [];
  beforeAll(async () => {
    const reservation = await reservePorts('registry');
    release = reservation.release;
    registry = await startRegistry(reservation.ports.registry, { login: LOGIN });
    [kubelet] = await Promise.all([startStandInKubelet(kube), installKpack(kube)]);
  });
  afterAll(() => Promise.all([kubelet?.stop(), registry?.stop()]).finally(release));
  const ready = <T>(part: T | undefined): T => {
    if (!part) throw new Error('the stand-ins have not started');
    return part;
  };

  const lab = {
    host: () => ready(registry).host,
    newNamespace: async () => new BuildNamespace(kube, await kube.createNamespace('builds')),
    connect: (admin: Client, name = 'images', more: object = {}) =>
      connectRegistry(admin, { name, url: `http://${lab.host()}/team`, ...LOGIN, ...more }),

    /** Reads the service account and makes the pod, as kpack does in one go. */
    async schedule(build: StandInBuild, number?: number) {
      const account = await build.readAccount();
      const containers = { initContainers: STEPS.slice(0, -1), containers: STEPS.slice(-1) };
      const pod = await ready(kubelet).createPod({
        ...build.podMetadata(number),
        ...containers,
        restartPolicy: 'Never',
      });
      await build.report('Unknown', 'BuildRunning', '');
      return { ...account, pod };
    },

    /** Pushes to the Image's tag, if the registry takes this login. Returns the digest. */
    async push({ image }: StandInBuild, login: Login | undefined, content?: LabImage): Promise<string> {
      const headers = { authorization: login ? basicHeader(login) : '' };
      const { status } = await fetch(`http://${lab.host()}/v2/`, { headers });
      if (status !== 200) throw new Error(`the registry answered ${status} to the service account's login`);
      const [, repository = '', tag = ''] = /\/(.+):(\w+)$/.exec(image.spec.tag) ?? [];
      return ready(registry).push(repository, tag, content);
    },

    /** All of a build that goes well. */
    async complete(build: StandInBuild, content?: LabImage) {
      const { pod, ...account } = await lab.schedule(build);
      await runSteps(pod, STEPS);
      const digest = await lab.push(build, account.login, content);
      await build.succeed(digest);
      return { ...account, digest };
    },
  };
  return lab;
}

/** Each step prints one line, and succeeds. */
export async function runSteps(pod: StandInPod, steps: string[]): Promise<void> {
  for (const step of steps) {
    await pod.container(step).start();
    pod.container(step).write(`${step} is done`);
    await pod.container(step).exit(0);
  }
}

/** Step by step, since containers are read side by side and these end within milliseconds of each other. */
export function outputIn({ log }: RunView): string[] {
  return STEPS.flatMap((name) => log.filter(({ step }) => step === name).map(({ text }) => text));
}
