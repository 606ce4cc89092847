import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube } from '../../lab/kube.ts';
import { Graphiql, useBrowser } from '../harness/browser.ts';
import { TestGateway } from '../harness/gateway.ts';

const TABS = ['Pods', 'LivePods', 'Logs', 'SetSecret', 'Workloads', 'Clusters', 'Provision', 'Runs'];

const newProfile = useBrowser();
let cluster: ControlPlane;
let gateway: TestGateway;
let kube: Kube;

// A user's own cluster, as `npm start` finds it: nothing in it is called `demo`.
beforeAll(async () => {
  cluster = await startControlPlane({ name: 'kind-shop' });
  kube = new Kube(cluster);
  const labels = { app: 'cart' };
  await kube.post('/api/v1/namespaces', { metadata: { name: 'shop' } });
  await kube.post('/apis/apps/v1/namespaces/shop/deployments', {
    metadata: { name: 'cart' },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers: [{ name: 'cart', image: 'cart' }] } },
    },
  });
  gateway = await new TestGateway({ KUBECONFIG: cluster.kubeconfigPath }).start();
});
afterAll(async () => {
  await gateway?.stop();
  await cluster?.stop();
});

const linkFor = (token: string | undefined, { url } = gateway) => `${url}/graphql#token=${token}`;
const signedIn = async () => Graphiql.open(await newProfile(gateway.url), linkFor(gateway.admin.token));

async function viewerRole(graphiql: Graphiql): Promise<string> {
  await graphiql.run('Clusters');
  await expect.poll(graphiql.result).toContain('"role"');
  return JSON.parse(await graphiql.result()).data.viewer.role;
}

test("every example works as it is on a user's own cluster, and writes to no app's env group", async () => {
  const graphiql = await signedIn();
  await expect.poll(() => graphiql.tabs()).toEqual(TABS);
  const expected = {
    Pods: '"name": "cart-',
    LivePods: '"status": "Pending"',
    Logs: 'the container has not started',
    SetSecret: '"name": "fairlead-example"',
    Workloads: '"kind": "Deployment"',
    Clusters: '"name": "kind-shop"',
  };
  for (const [tab, text] of Object.entries(expected)) {
    await graphiql.run(tab);
    await expect.poll(graphiql.result, { message: tab, timeout: 30_000 }).toContain(text);
    expect(await graphiql.result()).not.toContain('"errors"');
  }
  expect(await kube.get('/api/v1/namespaces/shop/secrets')).toMatchObject({ items: [] });
});

test('a tab takes a click after the window has been resized', async () => {
  const graphiql = await signedIn();
  await graphiql.choose('Logs');
  await graphiql.page.setViewportSize({ width: 1500, height: 900 });
  await graphiql.choose('LivePods');
  expect(await graphiql.operation()).toContain('subscription LivePods');
});

test("a link's token leaves the address bar, signs introspection in, and outlasts a reload with the tabs", async () => {
  const graphiql = await signedIn();
  const { page } = graphiql;
  await page.getByRole('button', { name: 'Show Documentation Explorer' }).click();
  await page.getByRole('link', { name: 'Subscription', exact: true }).first().waitFor();
  await graphiql.write('Mine', 'query Mine { viewer { name } }');
  expect(page.url()).toBe(`${gateway.url}/graphql`);

  await page.reload();
  await expect.poll(() => graphiql.tabs()).toEqual(['Mine', ...TABS.slice(1)]);
  expect(await viewerRole(graphiql)).toBe('ADMIN');
});

test("a new link's token replaces the old one in a tab that is already open, unless a header overrides it", async () => {
  const profile = await newProfile(gateway.url);
  const first = await Graphiql.open(profile, linkFor(gateway.admin.token));
  expect(await viewerRole(first)).toBe('ADMIN');

  const second = await Graphiql.open(profile, linkFor((await gateway.key({ role: 'VIEWER' })).token));
  await first.page.getByText('(VIEWER)').waitFor();
  await second.page.close();
  expect(await viewerRole(first)).toBe('VIEWER');

  await first.page.goto(linkFor((await gateway.key({ role: 'DEVELOPER' })).token));
  await first.page.getByText('(DEVELOPER)').waitFor();
  expect(await viewerRole(first)).toBe('DEVELOPER');

  await first.setHeaders({ Authorization: `Bearer ${gateway.admin.token}` });
  await first.run();
  await expect.poll(first.result).toContain('"role": "ADMIN"');
});

test('a visitor without a good token is told what to do, can paste one, and can sign out', async () => {
  const graphiql = await Graphiql.open(await newProfile(gateway.url), `${gateway.url}/graphql`);
  const { page } = graphiql;
  await page.getByText('Open the link that the gateway printed').waitFor();

  await page.goto(linkFor('from-an-earlier-run'));
  await page.getByText('does not accept this token').waitFor();

  await page.getByLabel('Token').fill(` ${gateway.admin.token} `);
  await page.getByRole('button', { name: 'Sign in' }).click();
  expect(await viewerRole(graphiql)).toBe('ADMIN');

  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('Token').waitFor();
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain(gateway.admin.token);
});

test('unedited examples follow the clusters that the gateway has, and a lost stream says so', async () => {
  const empty = await new TestGateway().start();
  onTestFinished(() => empty.stop());
  const graphiql = await Graphiql.open(await newProfile(empty.url), linkFor(empty.admin.token, empty));
  await expect.poll(graphiql.operation).toContain('There is no cluster yet');

  await empty.register('staging', cluster.kubeconfig);
  await graphiql.page.reload();
  await expect.poll(graphiql.operation).toContain('$cluster: ID = "staging"');
  expect(await graphiql.tabs()).toEqual(TABS);

  await graphiql.run('LivePods');
  await expect.poll(graphiql.result).toContain('"state": "LIVE"');
  await empty.shutDown();
  await expect.poll(graphiql.result).toContain('the connection was lost');
  expect(await graphiql.result()).toContain('"name": "cart-');
});

test('the page is small and never cached, and its assets are compressed and cached for good', async () => {
  const page = await fetch(`${gateway.url}/graphql`, { headers: { accept: 'text/html' } });
  const html = await page.text();
  expect(html.length).toBeLessThan(5000);
  expect(page.headers.get('cache-control')).toBe('no-store');
  expect(page.headers.get('content-security-policy')).toMatch(/default-src 'none'.*frame-ancestors 'none'/);

  const url = new URL(/src="(\S+graphiql\.js)"/.exec(html)?.[1] ?? '', page.url).href;
  const [packed, plain] = [await fetch(url), await fetch(url, { headers: { 'accept-encoding': 'identity' } })];
  expect(packed.headers.get('cache-control')).toBe('public, max-age=31536000, immutable');
  expect([packed, plain].map(({ headers }) => headers.get('content-encoding'))).toEqual(['gzip', null]);
  expect((await packed.text()) === (await plain.text())).toBe(true);

  const outdated = await fetch(`${gateway.url}/graphql/assets/outdated/graphiql.js`);
  expect([outdated.status, outdated.headers.get('cache-control')]).toEqual([404, 'no-store']);
});
