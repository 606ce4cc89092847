import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { kubeconfigFor } from '../../lab/kube.ts';
import { packaged } from '../../src/lib/package-root.ts';
import { useBrowser } from '../harness/browser.ts';
import { examplesIn } from '../harness/examples.ts';
import { useGateway } from '../harness/fixture.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';

const GUIDE = 'docs/first-screen.md';
/** What a URL gives as the origin of a local file. */
const FILE_ORIGIN = 'null';

const { gateway, kube, cluster } = useGateway();
const loggingPods = useLoggingPods(kube);
const newProfile = useBrowser();

beforeAll(async () => {
  await gateway.register('demo', kubeconfigFor(cluster));
});

/** Runs the guide's mutation for another namespace, and gives the token. */
async function makeKey(namespace: string): Promise<string> {
  const mutation = examplesIn(GUIDE)[0]?.text.replace('namespaces: ["demo"]', `namespaces: ["${namespace}"]`) ?? '';
  return (await gateway.admin.data<{ apiKeyCreate: { token: string } }>(mutation)).apiKeyCreate.token;
}

/** Saves the guide's page with the edits that a reader makes, and opens the file. Gives the lines that it shows. */
async function openPage(token: string, namespace: string): Promise<() => Promise<string[]>> {
  const folder = mkdtempSync(join(tmpdir(), 'fairlead-guide-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  cpSync(packaged('node_modules/graphql-ws'), join(folder, 'node_modules/graphql-ws'), { recursive: true });
  const [, html = ''] = /```html\n(.*?)```/s.exec(readFileSync(packaged(GUIDE), 'utf8')) ?? [];
  const edited = html
    .replace('127.0.0.1:4000', new URL(gateway.url).host)
    .replace('YOUR_KEY', token)
    .replace('namespace: "demo"', `namespace: "${namespace}"`);
  writeFileSync(join(folder, 'index.html'), edited);
  const page = await (await newProfile(FILE_ORIGIN)).newPage();
  await page.goto(pathToFileURL(join(folder, 'index.html')).href);
  return () => page.locator('p, li').allTextContents();
}

test("the guide's page follows pods, also through a restart of the gateway", async () => {
  const { namespace, pending, running } = await loggingPods();
  const db = await running('db');
  const shown = await openPage(await makeKey(namespace), namespace);
  await expect.poll(shown).toEqual(['Live', 'db: Running']);

  const web = await pending('web');
  await expect.poll(shown).toEqual(['Live', 'db: Running', 'web: ContainerCreating']);
  await web.container().start();
  await expect.poll(shown).toEqual(['Live', 'db: Running', 'web: Running']);

  await gateway.shutDown();
  await expect.poll(shown).toEqual(['Reconnecting', 'db: Running', 'web: Running']);
  await db.pod.delete();
  await gateway.start();
  await expect.poll(shown).toEqual(['Live', 'web: Running']);
});

test("the guide's page says that its key is wrong", async () => {
  const { errors } = await gateway.client('flk_wrong').request('{ viewer { name } }');
  const shown = await openPage('flk_wrong', 'demo');
  await expect.poll(shown).toEqual([errors?.[0]?.message]);
});
