import { expect } from 'vitest';
import { type Kube, uniqueName } from '../../lab/kube.ts';
import type { Problem } from '../../src/lib/problem.ts';
import type { Client } from './client.ts';
import { FREE_FORM, installKind } from './custom-kinds.ts';

export const QUICK_ALERTS = {
  alertRoundMs: 50,
  alertSettleMs: 300,
  chatWindowMs: 300,
  probeMs: 100,
  unreachableMs: 500,
};

export interface AlertEntry {
  type: string;
  clusterId: string;
  namespace: string | null;
  occurredAt: string;
  data: { rule?: string; name?: string; message?: string; problems?: Problem[] };
}

/** Gives the rule's id. */
export async function setRule(client: Client, filter: object, more: object = {}): Promise<string> {
  const input = { name: 'rule', filter, forSeconds: 0, ...more };
  return (await client.mutate<{ alertRule: { id: string } }>('alertRuleSet', input, 'alertRule { id }')).alertRule.id;
}

/** The entries about alerts and outages that the client sees, oldest first. */
export async function alertEntries(client: Client): Promise<AlertEntry[]> {
  const { project } = await client.data<{ project: { activity: { nodes: AlertEntry[] } } }>(`{ project {
    activity(filter: {types: ["alert.*", "cluster.unreachable", "cluster.recovered"]}, first: 2000) {
      nodes { type clusterId namespace occurredAt data } } } }`);
  return project.activity.nodes.reverse();
}

/** Each entry as `firing web` or `unreachable`. */
export async function alertHistory(client: Client): Promise<string[]> {
  return (await alertEntries(client)).map(({ type, data }) => `${type.split('.')[1]} ${data.name ?? ''}`.trim());
}

export const untilHistory = (client: Client, ...history: string[]) =>
  expect.poll(() => alertHistory(client)).toEqual(history);

export const chatTexts = (received: { body: string }[]): string[] => received.map(({ body }) => JSON.parse(body).text);

/** A custom kind whose health a test sets with one request, and a namespace for its objects. */
export async function installGadgets(kube: Kube) {
  const [kind, home] = await Promise.all([
    installKind(kube, 'Gadget', { version: FREE_FORM }),
    kube.createNamespace('gadgets'),
  ]);
  const set = (name: string, ready: boolean, { message = 'it is jammed', namespace = home } = {}) => {
    const conditions = [{ type: 'Ready', status: ready ? 'True' : 'False', message: ready ? '' : message }];
    const object = { apiVersion: kind.apiVersion, kind: 'Gadget', metadata: { name }, status: { conditions } };
    return kube.patch(`${kind.path(namespace)}/${name}`, object, 'apply');
  };
  return {
    namespace: home,
    group: kind.group,
    kinds: [`gadgets.${kind.group}`],
    fail: (name: string, options?: Parameters<typeof set>[2]) => set(name, false, options),
    mend: (name: string) => set(name, true),
    delete: (name: string) => kube.delete(`${kind.path(home)}/${name}`),
  };
}

/** A project with one cluster, `own`, so that its rules and history are one test's. */
export async function createProject(admin: Client, kubeconfig: string, cluster = 'own'): Promise<string> {
  const project = uniqueName('project');
  await admin.mutate('projectCreate', { name: project });
  await admin.mutate('clusterRegister', { project, name: cluster, kubeconfig });
  return project;
}
