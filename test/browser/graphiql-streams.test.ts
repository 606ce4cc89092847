import type { Route } from 'playwright-core';
import { expect, test } from 'vitest';
import { Graphiql, useBrowser } from '../harness/browser.ts';
import { useGateway } from '../harness/fixture.ts';
import { useLoggingPods } from '../harness/logging-pods.ts';

const { gateway, kube } = useGateway();
const newPods = useLoggingPods(kube);
const newProfile = useBrowser();

test('each tab keeps its own stream or answer, logs read as logs, and streams outlast a restart', async () => {
  const { namespace, running, pending } = await newPods();
  const written = ['<b>bold</b>', ...Array.from({ length: 99 }, (_, index) => `old ${index}`)];
  const app = await running('app', written);
  const write = (...lines: string[]) => {
    written.push(...lines);
    app.write(lines);
  };
  const link = `${gateway.url}/graphql#token=${gateway.admin.token}`;
  const graphiql = await Graphiql.open(await newProfile(gateway.url), link);
  const { page } = graphiql;
  const inView = (text: RegExp) => page.locator('.result-window .view-line').filter({ hasText: text });
  const expectLog = () => expect.poll(graphiql.result).toBe(written.map((line) => `app ${line}\n`).join(''));
  const expectPods = (...names: string[]) =>
    expect
      .poll(async () => JSON.parse((await graphiql.result()) || '{}'))
      .toEqual({ data: { live: { cluster: { pods: { nodes: names.map((name) => ({ name })) } } } } });

  const logs = `logs(cluster: "lab", namespace: "${namespace}", pod: "app", tailLines: 100) { lines { pod text } }`;
  await graphiql.write('Tail', `subscription Tail { ${logs} }`);
  await graphiql.run();
  await expectLog();
  await inView(/old.98/).waitFor();

  // A reader who has scrolled up keeps their place.
  await page.locator('.result-window').click();
  await page.keyboard.press('Control+Home');
  await inView(/<b>bold<\/b>/).waitFor();
  write(...Array.from({ length: 50 }, (_, index) => `new ${index}`));
  await expectLog();
  expect(await graphiql.resultScrollTop()).toBe(0);

  await graphiql.choose('LivePods');
  const pods = `cluster(id: "lab") { pods(namespace: "${namespace}") { nodes { name } } }`;
  await graphiql.write('Names', `subscription Names { live { ${pods} } }`);
  await graphiql.run();
  await expectPods('app');
  write('while another tab was open');
  await graphiql.choose('Tail');
  await expectLog();

  // A log is shown from its end, and the next answer from its start.
  await inView(/while.another.tab/).waitFor();
  await graphiql.choose('Runs');
  await graphiql.write('Long', 'query Long { __schema { directives { name locations } } }');
  await graphiql.run();
  await expect.poll(graphiql.result).toContain('"name": "live"');
  expect(await graphiql.resultScrollTop()).toBe(0);
  await graphiql.choose('Tail');

  await gateway.shutDown();
  await expect.poll(graphiql.status).toBe('Reconnecting');
  write('while the gateway was down');
  await gateway.start();
  await expectLog();
  await page.getByRole('button', { name: 'Stop', exact: true }).click();
  await expect.poll(graphiql.status).toBe('Stopped');

  await pending('second');
  await graphiql.choose('Names');
  await expectPods('app', 'second');
  // The page has one live query of its own.
  await expect.poll(() => gateway.metric('fairlead_live_queries')).toBe(2);
  await page.locator('.graphiql-tab-active .graphiql-tab-close').click();
  await expect.poll(() => gateway.metric('fairlead_live_queries')).toBe(1);

  // An answer is held back until its tab has been left. This comes last because a route turns off the browser's cache,
  // from which the editor loads its workers while the gateway is down.
  const held = new Promise<Route>((resolve) => {
    void page.route('**/graphql', (route) =>
      route.request().postData()?.includes('query Clusters') ? resolve(route) : route.continue(),
    );
  });
  await graphiql.run('Clusters');
  const route = await held;
  await graphiql.choose('Workloads');
  await Promise.all([page.waitForEvent('requestfinished', (request) => request === route.request()), route.continue()]);
  await graphiql.choose('Provision');
  expect(await graphiql.result()).toBe('');
  await graphiql.choose('Workloads');
  expect(await graphiql.result()).toBe('');
  await graphiql.choose('Clusters');
  await expect.poll(graphiql.result).toContain('"name": "lab"');
});
