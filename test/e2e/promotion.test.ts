import type { V1PodList } from '@kubernetes/client-node';
import { expect, inject, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { actionsOf, changedLines, Deployer, type DeployView } from '../harness/deploys.ts';
import { examplesIn, WALKTHROUGH } from '../harness/examples.ts';
import { useGateway } from '../harness/fixture.ts';
import { Workloads } from '../harness/workloads.ts';

const { gateway, kube, cluster } = useGateway();
const operations = new Map(examplesIn(WALKTHROUGH).map(({ text }) => [/^\w+ (\w+)/.exec(text)?.[1], text]));
const unsent = new Set(operations.keys());

interface Page {
  resources: { nodes: { id: string; kind: string }[] };
  current: { id: string };
  drift: DeployView['changes'];
}

/** Sends one of the page's operations, and gives its only root field. */
async function send<Result>(name: string, variables = {}): Promise<Result> {
  unsent.delete(name);
  const [result] = Object.values(
    await gateway.admin.data<Record<string, Result>>(operations.get(name) ?? name, variables),
  );
  if (!result) throw new Error(`${name} gave nothing`);
  return result;
}

/** The run that a mutation gives, once it has ended or awaits approval. */
async function runOf(name: string, variables: object) {
  const { id } = (await send<{ run: { id: string } }>(name, variables)).run;
  return { ...(await send<DeployView & { planDigest: string }>('Wait', { run: id })), id };
}

const page = async () => (await send<{ deploy: Page }>('Page')).deploy;

/** What each pod that is not on its way out answers. */
async function greetingsIn(namespace: string): Promise<unknown[]> {
  const at = new Workloads(kube, gateway.admin, namespace);
  const { items } = await kube.get<V1PodList>(at.path('Pod'));
  const pods = items.filter(({ metadata }) => !metadata?.deletionTimestamp);
  return Promise.all(
    pods.map(({ metadata }) => at.act('podExec', { pod: metadata?.name, command: ['wget', '-qO-', '127.0.0.1:8080'] })),
  );
}
const untilGreets = (namespace: string, stdout: string) =>
  expect.poll(() => greetingsIn(namespace), { interval: 1000 }).toMatchObject([{ stdout }]);

test("the manual's walkthrough deploys to staging, promotes with an approval, shows a hand edit as drift, and rolls back", async () => {
  await gateway.register('demo', kubeconfigFor(cluster));
  const staged = await runOf('Stage', { image: inject('node').image });
  expect(staged.error ?? staged.status).toBe('SUCCEEDED');
  await untilGreets('staging', 'ahoy\n');

  const waiting = await runOf('Promote', { run: staged.id });
  expect([waiting.status, ...actionsOf(waiting)]).toEqual([
    'AWAITING_APPROVAL',
    'CREATED Namespace/production',
    'CREATED Deployment/web',
    'CREATED Service/web',
  ]);
  expect(changedLines(waiting.changes[1]?.diff)).toContain('+value: ahoy');
  expect(await new Deployer(kube, gateway.admin, 'production').names('deployments')).toEqual([]);
  const approved = await runOf('Approve', { run: waiting.id, planDigest: waiting.planDigest });
  expect(approved.error ?? approved.status).toBe('SUCCEEDED');
  await untilGreets('production', 'ahoy\n');
  const sound = { health: { state: 'HEALTHY' }, problems: [], drift: [] };
  const { resources, current, ...rest } = await page();
  expect([current.id, rest]).toMatchObject([approved.id, sound]);

  await send('Edit', { resource: resources.nodes.find(({ kind }) => kind === 'Deployment')?.id });
  const { drift } = await page();
  expect(drift.map(({ action, kind, diff }) => [action, kind, ...changedLines(diff)])).toEqual([
    ['CONFIGURED', 'Deployment', '-value: ahoy', '+value: avast'],
  ]);
  await untilGreets('production', 'avast\n');

  const back = await runOf('RollBack', { run: current.id });
  expect([back.status, ...actionsOf(back)]).toEqual([
    'SUCCEEDED',
    'CONFIGURED Deployment/web',
    'UNCHANGED Service/web',
  ]);
  await untilGreets('production', 'ahoy\n');
  const revisions = { nodes: [{ message: 'Undo the hand edit' }, { message: 'Staging is fine' }] };
  await expect.poll(page).toMatchObject({ ...sound, current: { id: back.id }, revisions });
  expect([...unsent]).toEqual([]);
});
