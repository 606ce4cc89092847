import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { alertEntries, alertHistory, chatTexts, setRule } from '../harness/alerts.ts';
import { useGateway } from '../harness/fixture.ts';
import { listenForWebhooks } from '../harness/receiver.ts';
import { searchLogs } from '../harness/tail.ts';
import { TestTerminal } from '../harness/terminal.ts';
import { Workloads } from '../harness/workloads.ts';

// The tests tell one story, since pods are slow to start. The alerts' timers have their real values.
const { gateway, kube } = useGateway();
const SLOWLY = { interval: 500 };
const SERVE = 'trap exit TERM; sleep 9999 & wait';
/** It has no probe, so it looks sound for a few seconds of each round. */
const CRASH = 'sleep 3; echo "fatal: no database"; exit 3';
let at: Workloads;
let chat: Awaited<ReturnType<typeof listenForWebhooks>>;

beforeAll(async () => {
  at = new Workloads(kube, gateway.admin, await kube.createNamespace('on-call'), inject('node').image);
  chat = await listenForWebhooks();
  await gateway.admin.mutate('webhookCreate', { url: chat.url, format: 'SLACK', types: ['alert.*'] });
  await setRule(gateway.admin, { kinds: ['Deployment'], namespaces: [at.namespace] }, { name: 'apps', forSeconds: 5 });
  await at.run('Deployment', 'web', podRunning(SERVE));
  await at.create('Pod', 'sound', podRunning(SERVE));
});
afterAll(() => chat?.stop());

const podRunning = (script: string) => at.podSpec({ command: ['sh', '-c', script] });
const rollOut = (script: string) =>
  kube.patch(at.path('Deployment', 'web'), { spec: { template: { spec: podRunning(script) } } });
const untilHealth = (state: string) =>
  expect.poll(() => at.health('Deployment', 'web'), SLOWLY).toMatchObject({ state });
const messages = () => chatTexts(chat.received);

test('a Deployment that starts to crash sends one chat message with its cause', async () => {
  await untilHealth('HEALTHY');
  await rollOut(CRASH);
  await expect
    .poll(messages)
    .toEqual([
      `Firing in cluster lab (rule "apps"): Deployment ${at.namespace}/web\n• container "main" keeps exiting with code 3. Its logs should say why.`,
    ]);
  const [firing] = await alertEntries(gateway.admin);
  expect(Date.now() - Date.parse(firing?.occurredAt ?? '')).toBeLessThan(30_000);
});

test('logSearch finds the line, and a terminal opens in a healthy pod', async () => {
  const { namespace } = at;
  await expect
    .poll(
      async () => (await searchLogs(gateway.admin, { namespace, workload: 'deployment/web', pattern: 'fatal' })).texts,
      SLOWLY,
    )
    .toContain('fatal: no database');

  await expect.poll(() => at.health('Pod', 'sound'), SLOWLY).toMatchObject({ state: 'HEALTHY' });
  const terminal = await TestTerminal.open(gateway.admin, { namespace, pod: 'sound' });
  terminal.type('echo "in $(hostname)"; exit 0\n');
  expect(await terminal.ended).toEqual({ close: 1000, exitCode: 0 });
  expect(terminal.output()).toContain('in sound');
});

test('the fix sends one resolution', async () => {
  await rollOut(SERVE);
  await expect
    .poll(() => messages().slice(1))
    .toEqual([`Resolved in cluster lab (rule "apps"): Deployment ${at.namespace}/web\n• it no longer matches`]);
  expect(await at.health('Deployment', 'web')).toMatchObject({ state: 'HEALTHY' });
  expect(await alertHistory(gateway.admin)).toEqual(['firing web', 'resolved web']);
});
