import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { kubeconfigFor } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { useGateway } from '../harness/fixture.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';

const { gateway, kube, cluster } = useGateway();
const loggingPods = useLoggingPods(kube);

/** The manual's code as a module. */
function importExample() {
  const folder = mkdtempSync(join(tmpdir(), 'fairlead-example-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [, code = ''] = /```js\n(.*?)```/s.exec(readFileSync(packaged('docs/subscriptions.md'), 'utf8')) ?? [];
  writeFileSync(join(folder, 'client.mjs'), code);
  return import(join(folder, 'client.mjs'));
}

test("the manual's client resumes after a lost connection, and starts over after a restart", async () => {
  await gateway.register('demo', kubeconfigFor(cluster));
  const { namespace, pending } = await loggingPods();
  const [first, second] = await Promise.all([pending('first'), pending('second'), pending('quiet')]);
  const proxy = await startProxy(Number(new URL(gateway.url).port));
  onTestFinished(proxy.stop);
  const url = `ws://127.0.0.1:${proxy.port}/graphql`;
  const { openSocket } = await import(packaged('examples/clients/socket.js'));
  const socket = openSocket(url, gateway.admin.token, { webSocketImpl: WebSocket });
  let screen = { state: '', pods: [] as { name: string }[] };
  const shown = () => `${screen.state} ${screen.pods.map(({ name }) => name).sort()}`;
  const { watchPods } = await importExample();
  const render = (pods: Map<string, { name: string }>, state: string) => {
    screen = { state, pods: [...pods.values()] };
  };
  onTestFinished(watchPods(socket, namespace, render));
  await expect.poll(shown).toBe('LIVE first,quiet,second');
  const quiet = screen.pods.find(({ name }) => name === 'quiet');

  proxy.refuse();
  await expect.poll(shown).toBe('STALE first,quiet,second');
  await first.delete();
  proxy.heal();
  await expect.poll(shown).toBe('LIVE quiet,second');
  // The very same object: it was not sent again.
  expect(screen.pods).toContain(quiet);

  await gateway.shutDown();
  await second.delete();
  await gateway.start();
  await expect.poll(shown).toBe('LIVE quiet');
});
