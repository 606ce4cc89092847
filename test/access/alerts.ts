import { vi } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  ADMINISTER,
  byId,
  CLUSTER_WIDE,
  DEVELOP,
  EVERYONE,
  idOf,
  inProject,
  type Line,
  MANAGE,
  mutate,
  NAMES,
  NAMESPACE,
  type Outcomes,
  once,
  TARGET,
} from '../harness/access-lines.ts';

const hidden = Object.fromEntries(Object.keys(EVERYONE).map((caller) => [caller, 'HIDES']));
const ADMINS: Outcomes = { ...EVERYONE, ...hidden, operator: 'SHOWS', admin: 'SHOWS' };

/** Each namespace's CronJob is suspended, so both fire. */
const FILTER = 'filter: {kinds: ["CronJob"], clusters: ["%clusterId"], labelSelector: "%label", health: [SUSPENDED]}';
const rule = once(
  idOf(mutate('alertRuleSet', `project: "%project", name: "%label", forSeconds: 0, ${FILTER}`, 'alertRule { id }')),
);
const alert = once(async (fixture: AccessFixture) => {
  await rule(fixture);
  const firing = idOf(inProject('alerts(filter: {namespace: "%inner"}) { nodes { id } }'));
  return vi.waitUntil(() => firing(fixture), { timeout: 60_000 });
});
const QUIET = 'filter: {kinds: ["Job"], labelSelector: "no-such-label"}';
const quietRule = (name: string) =>
  mutate('alertRuleSet', `project: "%project", name: "${name}", ${QUIET}`, 'alertRule { id name }');

const HOOK = 'project: "%project", url: "http://127.0.0.1:1/%label", types: ["job.stopped"]';
const webhook = once(idOf(mutate('webhookCreate', HOOK, 'webhook { id }')));

const NODE = 'cluster: "%clusterId", name: "%node"';
const drain = once(idOf(mutate('nodeDrain', `${NODE}, dryRun: true`, 'run { id }')));

/** It is on no node, so it goes at once. */
async function newPod({ kube, names }: AccessFixture): Promise<string> {
  const name = uniqueName('pod');
  const spec = { containers: [{ name: 'main', image: 'none' }], schedulerName: 'none' };
  await kube.post(`/api/v1/namespaces/${names.inner}/pods`, { metadata: { name }, spec });
  return name;
}

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['AlertRule', byId('AlertRule', 'name filter { clusters }'), '%label', ADMINS, { make: rule }],
  ['Project.alertRules', inProject(`alertRules ${NAMES}`), '%label', { ...MANAGE, otherProject: 'HIDES' }, { make: rule }],
  ['Mutation.alertRuleSet', quietRule('quiet'), 'quiet', MANAGE, { activity: 'alertRule.set' }],
  ['Mutation.alertRuleDelete', mutate('alertRuleDelete', 'alertRule: "%made"', 'deletedId'), '%made', MANAGE, { activity: 'alertRule.deleted', make: idOf(quietRule('doomed')) }],
  ['Alert', byId('Alert', 'name namespace message problems { message }'), '%inner', NAMESPACE, { make: alert }],
  ['Alert.cluster', byId('Alert', 'cluster { name }'), '%cluster', NAMESPACE, { make: alert }],
  ['Alert.resource', byId('Alert', 'resource { name }'), '%inner', NAMESPACE, { make: alert }],
  ['Project.alerts', inProject(`alerts(filter: {state: FIRING, cluster: "%clusterId"}) ${NAMES}`), '%inner', NAMESPACE, { make: alert }],

  ['Mutation.webhookUpdate', mutate('webhookUpdate', 'webhook: "%made", url: "http://127.0.0.1:1/%label", format: SLACK', 'webhook { id }'), '%made', MANAGE, { activity: 'webhook.updated', make: webhook }],
  ['Mutation.webhookTest', mutate('webhookTest', 'webhook: "%made"', 'delivery { id }'), 'dlv_', MANAGE, { activity: 'webhook.tested', make: webhook }],

  ['Mutation.nodeCordon', mutate('nodeCordon', `${NODE}, unschedulable: false`, 'node { name }'), '%node', ADMINISTER, { activity: 'node.cordoned' }],
  ['Mutation.nodeDrain', mutate('nodeDrain', `${NODE}, dryRun: true`, 'run { name }'), '%node', ADMINISTER, { activity: 'node.drainRequested' }],
  ['DrainRun.cluster', byId('DrainRun', 'name cluster { name }'), '%node', CLUSTER_WIDE, { make: drain }],
  ['Mutation.podEvict', mutate('podEvict', `${TARGET}, name: "%made"`, 'deletedId'), 'res_', DEVELOP, { activity: 'pod.evicted', make: newPod }],
];
