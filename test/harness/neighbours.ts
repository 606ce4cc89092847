import { inject, onTestFinished } from 'vitest';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { Client } from './client.ts';
import { configMaps } from './config-maps.ts';
import { Deployer, WEB } from './deploys.ts';
import { createKey, type KeyOptions } from './gateway.ts';

const cluster = inject('cluster');
const kube = new Kube(cluster);
export const times = <T>(count: number, make: (at: number) => T) => Array.from({ length: count }, (_, at) => make(at));
export const names = (count: number) => times(count, (at) => `map-${at}`);

/** The cluster as `lab` in two projects, and a way to make keys for each. */
export async function twoProjects(admin: Client) {
  const keyIn = async () => {
    const created = await admin.mutate<{ project: { id: string } }>(
      'projectCreate',
      { name: uniqueName('project') },
      'project { id }',
    );
    const project = created.project.id;
    await admin.mutate('clusterRegister', { name: 'lab', project, kubeconfig: kubeconfigFor(cluster) });
    return (options: KeyOptions = { role: 'VIEWER' }) => keyFrom(admin, { ...options, project });
  };
  return { greedy: await keyIn(), modest: await keyIn() };
}

export async function keyFrom(maker: Client, options: KeyOptions): Promise<Client> {
  const client = new Client(maker.url, (await createKey(maker, options)).token);
  onTestFinished(() => client.close());
  return client;
}

export async function largeMaps(count: number) {
  const maps = await configMaps(kube, ...names(count));
  onTestFinished(() => kube.deleteIfPossible(`/api/v1/namespaces/${maps.namespace}/configmaps`));
  for (const name of names(count)) await maps.fill(name, { text: 'x'.repeat(1_000_000) });
  return maps;
}

/** With no node, it never rolls out. */
export function startStuckDeploy(client: Client, namespaces: string[], at: number): Promise<string> {
  const app = { ...WEB, name: `web-${at}`, main: undefined };
  return new Deployer(kube, client, namespaces[at % namespaces.length] ?? '').refusal([app], { name: app.name });
}

/** New namespaces in which a key with `namespaces` may run pods. */
export function partnerNamespaces(count: number): Promise<string[]> {
  return Promise.all(
    times(count, async () => {
      const namespace = await kube.createNamespace('runs');
      await restrict(namespace);
      return namespace;
    }),
  );
}

function restrict(namespace: string) {
  const labels = { 'pod-security.kubernetes.io/enforce': 'baseline' };
  return kube.patch(`/api/v1/namespaces/${namespace}`, { metadata: { labels } });
}
