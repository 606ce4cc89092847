import { isDeepStrictEqual } from 'node:util';
import type { V1ResourceQuota, V1Secret } from '@kubernetes/client-node';
import { vi } from 'vitest';
import { type Kube, KubeError, uniqueName } from '../../lab/kube.ts';
import type { Client } from './client.ts';

export interface PolicyView {
  id: string;
  state: string;
  reason: string | null;
  sources: { name: string; error: string | null }[];
  managedNamespaces: string[];
  validUntil: string | null;
  lastSuccessAt: string | null;
}

export const secretPath = (namespace: string, name = '') => `/api/v1/namespaces/${namespace}/secrets/${name}`;

export function secretIn(kube: Kube, namespace: string, name = 'pull'): Promise<V1Secret | undefined> {
  return kube.get<V1Secret>(secretPath(namespace, name)).catch((error) => {
    if (error instanceof KubeError && error.status === 404) return undefined;
    throw error;
  });
}

/** A pull secret's `username:password` by address, or undefined if there is no such Secret. */
export async function loginsIn(kube: Kube, namespace: string, name = 'pull') {
  const config = (await secretIn(kube, namespace, name))?.data?.['.dockerconfigjson'];
  if (config === undefined) return undefined;
  const auths: Record<string, { auth: string }> = JSON.parse(atob(config)).auths ?? {};
  return Object.fromEntries(Object.entries(auths).map(([address, { auth }]) => [address, atob(auth)]));
}

/** The `auths` of a Docker config, from `username:password` by address. */
export function authsOf(logins: Record<string, string>) {
  return Object.fromEntries(Object.entries(logins).map(([address, login]) => [address, { auth: btoa(login) }]));
}

export function configSecret(name: string, logins: Record<string, string>) {
  const data = { '.dockerconfigjson': btoa(JSON.stringify({ auths: authsOf(logins) })) };
  return { metadata: { name }, type: 'kubernetes.io/dockerconfigjson', data };
}

/** Connects `r.example` as `robot:first`, unless `input` says otherwise. Returns the registry's new name. */
export async function connectRegistry(client: Client, input: Record<string, string | undefined> = {}): Promise<string> {
  const name = uniqueName('registry');
  const login = input.credential ? {} : { username: 'robot', password: 'first' };
  await client.mutate('registryConnect', { name, url: 'r.example', ...login, ...input });
  return name;
}

/** The names of the Secrets, in the cluster `lab` by default. */
export async function ensure(client: Client, namespace: string, registries?: string[], cluster = 'lab') {
  type Payload = { secrets: { name: string }[] };
  const input = { cluster, namespace, registries };
  return (await client.mutate<Payload>('pullSecretsEnsure', input, 'secrets { name }')).secrets.map(({ name }) => name);
}

/** Makes a namespace refuse new Secrets, until the returned function is called. */
export async function refuseSecrets(kube: Kube, namespace: string): Promise<() => Promise<void>> {
  const quotas = `/api/v1/namespaces/${namespace}/resourcequotas`;
  await kube.post(quotas, { metadata: { name: 'none' }, spec: { hard: { secrets: '0' } } });
  const isCounted = async () => (await kube.get<V1ResourceQuota>(`${quotas}/none`)).status?.used;
  await vi.waitUntil(isCounted, { timeout: 30_000 });
  return () => kube.delete(`${quotas}/none`);
}

/** A policy with a name of its own, whose Secret is called `pull` unless `set` is told otherwise. */
export class TestPolicy {
  readonly name = uniqueName('policy');

  constructor(
    public client: Client,
    readonly cluster = 'lab',
  ) {}

  async set(input: object): Promise<this> {
    await this.client.mutate('pullSecretPolicySet', { ...this.#address, secretName: 'pull', ...input });
    return this;
  }

  async delete(): Promise<void> {
    await this.client.mutate('pullSecretPolicyDelete', this.#address);
  }

  readonly read = async (): Promise<PolicyView | null> => {
    const query = `query ($cluster: ID!, $name: String!) { cluster(id: $cluster) { policy: pullSecretPolicy(name: $name) {
      id state reason sources { name error } managedNamespaces validUntil lastSuccessAt } } }`;
    return (await this.client.data<{ cluster: { policy: PolicyView | null } }>(query, this.#address)).cluster.policy;
  };

  /** The policy, once it is in `state` with exactly these namespaces. */
  until(state: 'READY' | 'FAILED', namespaces: string[]): Promise<PolicyView> {
    const look = async () => {
      const view = await this.read();
      if (view?.state === state && isDeepStrictEqual(view.managedNamespaces, namespaces.toSorted())) return view;
      throw new Error(`expected ${state} in [${namespaces}], but the policy is ${JSON.stringify(view)}`);
    };
    return vi.waitFor(look, { timeout: 40_000, interval: 25 });
  }

  /** The types of its activity entries, oldest first. */
  async history(): Promise<string[]> {
    const { project } = await this.client.data<{
      project: { activity: { nodes: { type: string; data: { name?: string } }[] } };
    }>('{ project { activity(first: 1000) { nodes { type data } } } }');
    const entries = project.activity.nodes.filter(({ data }) => data.name === this.name).reverse();
    return entries.map(({ type }) => type.replace('pullSecretPolicy.', ''));
  }

  get #address() {
    return { cluster: this.cluster, name: this.name };
  }
}
