import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import type { Client } from '../harness/client.ts';
import { allExamples, errorsOf } from '../harness/examples.ts';
import { useGateway } from '../harness/fixture.ts';
import { StandInIssuer } from '../harness/issuer.ts';
import { inLab, Live } from '../harness/live.ts';
import { createBareNode } from '../harness/nodes.ts';
import { GatewayProcess } from '../harness/process.ts';
import { bind, rule } from '../harness/rbac.ts';
import { type RunView, settled, startRun, textOf, untilLogged } from '../harness/runs.ts';

const { gateway, kube, cluster } = useGateway();

type DrainView = RunView & { pods: { name: string; state: string; message: string | null }[] };

const start = (name: string, more: object = {}, client = gateway.admin) =>
  startRun(client, 'nodeDrain', { cluster: 'lab', name, ...more });
const ended = (id: string, client: Client = gateway.admin) =>
  settled<DrainView>(client, id, '... on DrainRun { pods { name state message } }');
const drain = async (name: string, more?: object) => ended(await start(name, more));
const statesOf = ({ pods }: DrainView) => pods.map(({ name, state }) => `${state} ${name}`);
const NEEDS_ONE = /the disruption budget guard needs 1 healthy pods and has 1 currently/;

test('a node is cordoned and uncordoned, and its pods stay', async () => {
  const node = await createBareNode(kube);
  await node.addPod('web');
  for (const unschedulable of [true, true, false]) {
    const input = { cluster: 'lab', name: node.name, unschedulable };
    expect(await gateway.admin.mutate('nodeCordon', input, 'node { unschedulable }')).toEqual({
      node: { unschedulable },
    });
    expect(await node.isCordoned()).toBe(unschedulable);
  }
  expect(await node.podNames()).toEqual(['web']);
});

test('podEvict deletes a pod, unless a budget forbids it, which it names', async () => {
  const node = await createBareNode(kube);
  const { namespace } = node;
  for (const name of ['free', 'guarded']) await node.addPod(name);
  await node.addBudget('guard', 'guarded');
  const list = () =>
    gateway.admin.data<{ cluster: { pods: { nodes: { id: string }[] } } }>(
      `{ ${inLab(`pods(namespace: "${namespace}") { nodes { id } }`)} }`,
    );
  const [free, guarded] = (await list()).cluster.pods.nodes;
  const named = (name: string) => ({ cluster: 'lab', namespace, name });

  expect(await gateway.admin.mutate('podEvict', named('free'), 'deletedId')).toEqual({ deletedId: free?.id });
  expect((await list()).cluster.pods.nodes).toEqual([guarded]);
  expect(await gateway.admin.failure('podEvict', named('free'))).toMatch(/^NOT_FOUND/);
  expect(await gateway.admin.failure('podEvict', named('guarded'))).toMatch(
    new RegExp(`^CONFLICT: pod "${namespace}/guarded" cannot be evicted: ${NEEDS_ONE.source}`),
  );
  expect(await node.podNames()).toEqual(['guarded']);
});

describe('a drain', () => {
  test("evicts managed and finished pods, and leaves a DaemonSet's, a mirror pod and other nodes' pods", async () => {
    const [node, other] = await Promise.all([createBareNode(kube), createBareNode(kube)]);
    await Promise.all([node.addPod('web'), other.addPod('web')]);
    await node.addPod('static', { ownerReferences: [], annotations: { 'kubernetes.io/config.mirror': 'hash' } });
    await node.addPod('done', { ownerReferences: [] }, { volumes: [{ name: 'scratch', emptyDir: {} }] });
    await node.setStatus('done', { phase: 'Succeeded' });
    const [labels, daemonSets] = [{ app: 'agent' }, `/apis/apps/v1/namespaces/${node.namespace}/daemonsets`];
    await kube.post(daemonSets, {
      metadata: { name: 'agent' },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: node.podSpec } },
    });
    const agent = await vi.waitUntil(async () => (await node.podNames()).find((name) => name.startsWith('agent')), {
      timeout: 60_000,
    });

    const rehearsal = await drain(node.name, { dryRun: true });
    expect([rehearsal.status, await node.isCordoned(), ...statesOf(rehearsal)]).toEqual([
      'SUCCEEDED',
      false,
      `SKIPPED ${agent}`,
      'PENDING done',
      'SKIPPED static',
      'PENDING web',
    ]);
    const run = await drain(node.name);
    expect([run.status, await node.isCordoned(), ...statesOf(run)]).toEqual([
      'SUCCEEDED',
      true,
      `SKIPPED ${agent}`,
      'EVICTED done',
      'SKIPPED static',
      'EVICTED web',
    ]);
    expect(textOf(run)).toContain(`${agent}": skipped, since it belongs to DaemonSet "agent"`);
    expect([await node.podNames(), await other.podNames()]).toEqual([[agent, 'static'], ['web']]);
  });

  test('evicts nothing without force if a pod is bare or has local data, and names each', async () => {
    const node = await createBareNode(kube);
    await node.addPod('bare', { ownerReferences: [] });
    await node.addPod('cache', {}, { volumes: [{ name: 'scratch', emptyDir: {} }] });
    await node.addPod('web');
    const refused = await drain(node.name);
    expect(refused).toMatchObject({
      status: 'FAILED',
      error: `the drain needs \`force\`: pod "${node.namespace}/bare" has no controller, so nothing would replace it`,
      problems: [{ code: 'UNMANAGED_POD' }, { code: 'LOCAL_DATA', message: expect.stringMatching(/cache.*scratch/) }],
    });
    expect([await node.isCordoned(), await node.podNames()]).toEqual([true, ['bare', 'cache', 'web']]);
    expect([(await drain(node.name, { force: true })).status, await node.podNames()]).toEqual(['SUCCEEDED', []]);
  });

  test('takes a pod whose DaemonSet has gone for a bare one', async () => {
    const node = await createBareNode(kube);
    // The finalizer keeps it from the garbage collector.
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'gone', uid: 'gone', controller: true }];
    await node.addPod('orphan', { ownerReferences, finalizers: ['example.com/hold'] });
    expect(await drain(node.name)).toMatchObject({ status: 'FAILED', problems: [{ code: 'UNMANAGED_POD' }] });
  });

  test('waits for a budget, also with force, and at its deadline names it and any pod that has not gone', async () => {
    const node = await createBareNode(kube);
    for (const name of ['free', 'guarded']) await node.addPod(name);
    await node.addPod('slow', {}, { terminationGracePeriodSeconds: 3600 });
    await node.addBudget('guard', 'guarded');
    const run = await drain(node.name, { force: true, timeoutSeconds: 6 });
    expect([run.status, ...statesOf(run)]).toEqual(['FAILED', 'EVICTED free', 'BLOCKED guarded', 'TERMINATING slow']);
    expect(run.error).toMatch(new RegExp(`^the run did not finish within its 6 s: pod .*guarded.*${NEEDS_ONE.source}`));
    expect(run.problems.map(({ code }) => code)).toEqual(['EVICTION_BLOCKED', 'POD_TERMINATING', 'DEADLINE_EXCEEDED']);
    expect(await node.podNames()).toEqual(['guarded', 'slow']);
  });

  test('fails on a pod with two budgets, which it names, once the others have gone', async () => {
    const node = await createBareNode(kube);
    for (const name of ['torn', 'web']) await node.addPod(name);
    for (const name of ['first', 'second']) await node.addBudget(name, 'torn', 0);
    const run = await drain(node.name);
    expect([run.status, ...statesOf(run)]).toEqual(['FAILED', 'FAILED torn', 'EVICTED web']);
    expect(run.error).toMatch(/torn" cannot be evicted: .* it has first and second$/);
  });

  test('shows live what blocks it, is given again for its idempotency key, and stops at a cancel', async () => {
    const node = await createBareNode(kube);
    await node.addPod('guarded');
    await node.addBudget('guard', 'guarded');
    const more = { idempotencyKey: uniqueName('key') };
    const id = await start(node.name, more);
    const live = await Live.open(gateway.admin, `run(id: "${id}") { ... on DrainRun { pods { state message } } }`);
    await expect.poll(() => live.text).toMatch(NEEDS_ONE);
    expect(await start(node.name, more)).toBe(id);
    await gateway.admin.mutate('runCancel', { run: id });
    expect([(await ended(id)).status, await node.isCordoned(), await node.podNames()]).toEqual([
      'CANCELLED',
      true,
      ['guarded'],
    ]);
  });

  test('goes on after a kill -9, says nothing twice, and leaves alone a pod that came meanwhile', async () => {
    const [node, own] = await Promise.all([createBareNode(kube), new GatewayProcess().start()]);
    await own.admin.mutate('clusterRegister', { name: 'lab', kubeconfig: kubeconfigFor(cluster) });
    for (const name of ['free', 'guarded']) await node.addPod(name);
    await node.addBudget('guard', 'guarded');
    const id = await start(node.name, {}, own.admin);
    await untilLogged(own.admin, id, 'free": evicted');
    await own.end('SIGKILL');
    await node.addPod('free');
    await kube.delete(`${node.budgets}/guard`);

    const run = await ended(id, (await own.start()).admin);
    expect([run.status, await node.podNames()]).toEqual(['SUCCEEDED', ['free']]);
    expect(textOf(run).replaceAll(`${node.namespace}/`, '').split('\n')).toEqual([
      `Node "${node.name}": cordoned`,
      'Pod "free": terminating',
      expect.stringMatching(NEEDS_ONE),
      'Pod "free": evicted',
      'Pod "guarded": terminating',
      'Pod "guarded": evicted',
    ]);
  });

  test('of a missing node, or with a bad timeout, is refused and stores no run', async () => {
    const name = uniqueName('none');
    expect(await gateway.admin.failure('nodeDrain', { cluster: 'lab', name })).toBe(
      `NOT_FOUND: nodes "${name}" not found`,
    );
    expect(await gateway.admin.failure('nodeDrain', { cluster: 'lab', name, timeoutSeconds: 0 })).toMatch(
      /^INVALID_INPUT: timeoutSeconds/,
    );
    expect(await gateway.admin.data(`{ project { runs(filter: {name: "${name}"}) { totalCount } } }`)).toEqual({
      project: { runs: { totalCount: 0 } },
    });
  });

  test('by a person takes their own rights in the cluster, and cordons nothing if they could not finish', async () => {
    const [node, name] = [await createBareNode(kube), uniqueName('reviewed')];
    await node.addPod('web');
    await gateway.admin.mutate('clusterRegister', {
      name,
      kubeconfig: kubeconfigFor(cluster),
      authorization: 'KUBERNETES',
    });
    const issuer = await (await new StandInIssuer().start()).addTo(gateway.admin);
    onTestFinished(() => issuer.stop());
    await issuer.grant(gateway.admin, { user: 'ada', role: 'ADMIN' });
    const [ada, subject] = [
      gateway.client(await issuer.token({ sub: 'ada' })),
      { kind: 'User', name: `${issuer.name}:ada` } as const,
    ];
    const input = { cluster: name, name: node.name };

    await bind(kube, subject, [rule('get,patch', 'nodes'), rule('list', 'pods')]);
    await expect.poll(() => ada.failure('nodeDrain', input)).toMatch(/^FORBIDDEN: .* create pods\/eviction$/);
    expect(await node.isCordoned()).toBe(false);
    await bind(kube, subject, [rule('create', 'pods/eviction')]);
    await expect.poll(() => ada.failure('nodeDrain', { ...input, dryRun: true })).toBe('OK');
    expect(statesOf(await ended(await start(node.name, input, ada), ada))).toEqual(['EVICTED web']);
  });
});

test("the manual's examples run", async () => {
  const node = await createBareNode(kube);
  await node.addPod('crasher');
  const examples = allExamples().filter(({ place }) => place.startsWith('docs/nodes.md'));
  expect(examples).toHaveLength(3);
  for (const { place, text } of examples) {
    const here = text
      .replaceAll('namespace: "demo"', `namespace: "${node.namespace}"`)
      .replaceAll('"demo"', '"lab"')
      .replaceAll('localhost', node.name);
    expect(await errorsOf(gateway.admin, here), place).toEqual([]);
  }
  expect([await node.isCordoned(), await node.podNames()]).toEqual([false, []]);
});
