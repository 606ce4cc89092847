import { readFileSync } from 'node:fs';
import type { Terminal } from '@xterm/xterm';
import { beforeAll, expect, inject, test, vi } from 'vitest';
import { packaged } from '../../src/lib/package-root.ts';
import { useBrowser } from '../harness/browser.ts';
import { useGateway } from '../harness/fixture.ts';
import { TestTerminal, ticketFor } from '../harness/terminal.ts';
import { Workloads } from '../harness/workloads.ts';

declare const xterm: Terminal;

const { gateway, kube } = useGateway();
const newProfile = useBrowser();
let at: Workloads;
let target: { namespace: string; pod: string };

const run = (...command: string[]) => at.act('podExec', { pod: 'shell', command, timeoutSeconds: 120 });

beforeAll(async () => {
  at = new Workloads(kube, gateway.admin, await kube.createNamespace('terminal'), inject('node').image);
  target = { namespace: at.namespace, pod: 'shell' };
  await at.create('Pod', 'shell', at.podSpec({ command: ['sh', '-c', 'trap exit TERM; sleep 9999 & wait'] }));
  await vi.waitUntil(async () => (await at.health('Pod', 'shell'))?.state === 'HEALTHY', {
    timeout: 300_000,
    interval: 500,
  });
});

test("xterm.js in Chromium, with the manual's code, types, resizes, interrupts and gets the exit code", async () => {
  const page = await (await newProfile(gateway.url)).newPage();
  await page.goto(`${gateway.url}/healthz`);
  await page.addStyleTag({ path: packaged('node_modules/@xterm/xterm/css/xterm.css') });
  await page.addScriptTag({ path: packaged('node_modules/@xterm/xterm/lib/xterm.js') });
  const [, manual] = /```js\n(.*?)```/s.exec(readFileSync(packaged('docs/terminal.md'), 'utf8')) ?? [];
  const content = `${manual}
    var xterm = new Terminal({ cols: 90, rows: 30 });
    xterm.open(document.body);
    xterm.focus();
    attach(xterm, location.origin, '${await ticketFor(gateway.admin, target)}');`;
  await page.addScriptTag({ content });
  const screen = async () =>
    (await page.locator('.xterm-rows > div').allTextContents()).map((row) => row.replace(/\s+/g, ' ').trim());
  const enter = async (line: string, answer: string) => {
    await expect.poll(async () => (await screen()).findLast(Boolean)).toMatch(/#$/);
    await page.keyboard.type(`${line}\n`);
    await expect.poll(screen).toContain(answer);
  };

  await enter('echo $TERM $(stty size)', 'xterm 30 90');
  await page.evaluate(() => xterm.resize(100, 40));
  await enter('stty size', '40 100');
  await enter("printf '\\033[31m\\303\\251\\033[0m\\n'", 'é');
  expect(await page.locator('.xterm-rows .xterm-fg-1').allTextContents()).toEqual(['é']);
  await enter("sh -c 'echo asleep; exec sleep 9999'", 'asleep');
  await page.keyboard.press('Control+C');
  await enter('exit 7', '[exit code 7]');
});

test('stays open while it is idle for longer than either link may be silent', async () => {
  const terminal = await TestTerminal.open(gateway.admin, { ...target, command: ['sh', '-c', 'sleep 50; echo awake'] });
  expect([await terminal.ended, terminal.output()]).toEqual([{ close: 1000, exitCode: 0 }, 'awake\r\n']);
});

test('`yes` blocks while the client does not read, goes on when it does, and ends with a revocation', async () => {
  const key = await gateway.key({ role: 'DEVELOPER' });
  const command = ['sh', '-c', 'echo $$ > /tmp/yes; exec yes $(printf %04000d 0)'];
  const terminal = await TestTerminal.open(key, { ...target, command });
  await expect.poll(() => terminal.bytes.length).toBeGreaterThan(0);
  terminal.ws.pause();
  // A process that is not scheduled at all between two looks is blocked.
  const isBlocked = 'look() { grep ctxt /proc/$(cat /tmp/yes)/status; }; a=$(look) && sleep 3 && [ "$a" = "$(look)" ]';
  const look = () => {
    // It cannot see the gateway's pings, and must not be taken for dead meanwhile.
    terminal.ws.pong();
    return run('sh', '-c', isBlocked);
  };
  await expect.poll(look).toMatchObject({ exitCode: 0 });
  const before = terminal.bytes.length;
  terminal.ws.resume();
  await expect.poll(() => terminal.bytes.length).toBeGreaterThan(before + 2 ** 20);
  await gateway.admin.mutate('apiKeyRevoke', { apiKey: key.keyId });
  expect(await terminal.ended).toMatchObject({ close: 4403, error: { code: 'UNAUTHENTICATED' } });
  // As the manual says, the program outlives its terminal.
  expect(await run('sh', '-c', 'kill -9 $(cat /tmp/yes)')).toMatchObject({ exitCode: 0 });
});

test('prefers bash, and says so once the container has no shell left', async () => {
  await run(
    'sh',
    '-c',
    `printf '#!/bin/ash\\n[ $# = 0 ] || exit 0\\necho this is bash\\n' > /bin/bash; chmod +x /bin/bash`,
  );
  const terminal = await TestTerminal.open(gateway.admin, target);
  expect([await terminal.ended, terminal.output()]).toEqual([{ close: 1000, exitCode: 0 }, 'this is bash\r\n']);
  await run('rm', '/bin/bash', '/bin/sh');
  const { error } = await (await TestTerminal.open(gateway.admin, target)).ended;
  expect(error).toEqual({ code: 'INVALID_INPUT', message: expect.stringContaining('has neither bash nor sh') });
});
