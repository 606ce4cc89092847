import type { V1Secret, V1ServiceAccount } from '@kubernetes/client-node';
import type { Login } from '../src/lib/login.ts';
import { AGGREGATED_DISCOVERY, type Kube, KubeError } from './kube.ts';
import { waitUntil } from './wait-until.ts';

// kpack's controller cannot be had for the lab. This keeps to the rules in its source (pkg/apis/build/v1alpha2,
// pkg/buildpod, pkg/reconciler, cmd/build-init), but a test says when each thing happens.

export const KPACK = '/apis/kpack.io/v1alpha2';
export const STACK = 'io.buildpacks.stacks.jammy';

export interface KpackImage {
  metadata: { name: string; namespace: string; uid: string; generation: number; labels: Record<string, string> };
  spec: {
    tag: string;
    serviceAccountName: string;
    source: { git?: object; registry?: object };
    build: { env: { name: string; value: string }[]; services: { name: string }[] };
  };
}

/** Installs the two kinds and the ClusterBuilder `default`. Test files share a cluster, so they stay. */
export async function installKpack(kube: Kube): Promise<void> {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1alpha2', served: true, storage: true, schema, subresources: { status: {} } }];
  for (const [kind, scope] of Object.entries({ Image: 'Namespaced', ClusterBuilder: 'Cluster' })) {
    const plural = `${kind.toLowerCase()}s`;
    const spec = { group: 'kpack.io', scope, names: { kind, plural }, versions };
    const definition = { metadata: { name: `${plural}.kpack.io` }, spec };
    await kube.post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', definition).catch(unlessThere);
  }
  const isServed = (text: string) => ['"images"', '"clusterbuilders"'].every((plural) => text.includes(plural));
  await waitUntil(async () => isServed(await kube.text('/apis', AGGREGATED_DISCOVERY)));
  await addBuilder(kube, 'default');
}

export async function addBuilder(kube: Kube, name: string): Promise<void> {
  const builder = { apiVersion: 'kpack.io/v1alpha2', kind: 'ClusterBuilder', metadata: { name } };
  await kube.post(`${KPACK}/clusterbuilders`, builder).catch(unlessThere);
}

function unlessThere(error: unknown): void {
  if (!(error instanceof KubeError && error.status === 409)) throw error;
}

export async function imagesIn(kube: Kube, namespace: string): Promise<KpackImage[]> {
  return (await kube.get<{ items: KpackImage[] }>(`${KPACK}/namespaces/${namespace}/images`)).items;
}

/** kpack's side of one Image. */
export class StandInBuild {
  private constructor(
    private readonly kube: Kube,
    readonly image: KpackImage,
  ) {}

  /** Waits for the Image of a run. */
  static async of(kube: Kube, namespace: string, run: string): Promise<StandInBuild> {
    const find = async () =>
      (await imagesIn(kube, namespace)).find(({ metadata }) => metadata.labels['fairlead.dev/build'] === run);
    const image = await waitUntil(find);
    if (image.metadata.name.length > 63) throw new Error("kpack's webhook refuses a name that is no label's value");
    return new StandInBuild(kube, image);
  }

  get path(): string {
    return `${KPACK}/namespaces/${this.image.metadata.namespace}/images/${this.image.metadata.name}`;
  }

  /** The pod's true owner is a Build, which the Image owns. */
  podMetadata(number = 1) {
    const { name, namespace, uid, labels } = this.image.metadata;
    return {
      namespace,
      name: `${name}-build-${number}-build-pod`,
      labels: { ...labels, 'image.kpack.io/image': name, 'image.kpack.io/buildNumber': `${number}` },
      ownerReferences: [{ apiVersion: 'kpack.io/v1alpha2', kind: 'Image', name, uid, controller: true }],
    };
  }

  /** What kpack takes from the service account as it makes the pod. A listed Secret that is missing is an error. */
  async readAccount(): Promise<{ secrets: string[]; imagePullSecrets: string[]; login: Login | undefined }> {
    const base = `/api/v1/namespaces/${this.image.metadata.namespace}`;
    const account = await this.kube.get<V1ServiceAccount>(
      `${base}/serviceaccounts/${this.image.spec.serviceAccountName}`,
    );
    const namesIn = (list: { name?: string }[] = []) => list.map(({ name = '' }) => name);
    const secrets = namesIn(account.secrets);
    const found = await Promise.all(secrets.map((name) => this.kube.get<V1Secret>(`${base}/secrets/${name}`)));
    // The first login whose key is the tag's host alone.
    const [host = ''] = this.image.spec.tag.split('/');
    const logins: (Login | undefined)[] = found.map(
      ({ data }) => JSON.parse(atob(data?.['.dockerconfigjson'] ?? btoa('{}'))).auths?.[host],
    );
    const first = logins.find(Boolean);
    const login = first && { username: first.username, password: first.password };
    return { secrets, imagePullSecrets: namesIn(account.imagePullSecrets), login };
  }

  /** Sets the Ready condition, by default as of the Image's generation. */
  async report(status: 'True' | 'False' | 'Unknown', reason: string, message: string, more: object = {}) {
    const conditions = [{ type: 'Ready', status, reason, message }];
    const observedGeneration = this.image.metadata.generation;
    await this.kube.patch(`${this.path}/status`, { status: { observedGeneration, conditions, ...more } });
  }

  succeed(digest: string): Promise<void> {
    const latestImage = `${this.image.spec.tag.replace(/:\w+$/, '')}@${digest}`;
    return this.report('True', 'UpToDate', '', { latestImage, latestStack: STACK });
  }

  /** In kpack's words for a step that has failed. */
  fail(step: string, lastLine: string): Promise<void> {
    const { name, namespace } = this.image.metadata;
    const advice = `For more info use \`kubectl logs -n ${namespace} ${this.podMetadata().name} -c ${step}\``;
    const cause = `Error:  Container ${step} terminated with error ${lastLine}: ${advice}`;
    const message = `Error: Build '${name}-build-1' in namespace '${namespace}' failed: ${cause}`;
    return this.report('False', 'BuildFailed', message);
  }
}
