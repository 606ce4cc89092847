import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube } from '../../lab/kube.ts';
import { Graphiql, useBrowser } from '../harness/browser.ts';
import { TestGateway } from '../harness/gateway.ts';

const TABS = ['Pods', 'LivePods', 'Logs', 'SetSecret', 'Workloads', 'Clusters', 'Provision', 'Runs', 'Register'];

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

test('it can be used after a resize, at the width of a phone, and after the system turns dark', async () => {
  const graphiql = await signedIn();
  const { page } = graphiql;
  await graphiql.choose('Logs');
  await page.setViewportSize({ width: 390, height: 800 });
  await graphiql.run('LivePods');
  await expect.poll(graphiql.result).toContain('"name": "cart-');
  for (const part of ['.graphiql-editors', '.result-window']) {
    const { x = -1, y = -1, width = 0, height = 0 } = (await page.locator(part).boundingBox()) ?? {};
    expect([x >= 0, width > 340, x + width <= 390, height > 200, y + height <= 800], part).not.toContain(false);
  }

  // Long lines are wrapped, so the whole example can be read.
  const overflow = () =>
    page.locator('.graphiql-query-editor').evaluate((editor) => {
      const ends = [...editor.querySelectorAll('.view-line > span')].map((line) => line.getBoundingClientRect().right);
      return Math.max(...ends) - editor.getBoundingClientRect().right;
    });
  await expect.poll(overflow).toBeLessThan(0);

  const brightness = () =>
    page.locator('.result-window .view-lines').evaluate((lines) => Number(/\d+/.exec(getComputedStyle(lines).color)));
  expect(await brightness()).toBeLessThan(100);
  await page.emulateMedia({ colorScheme: 'dark' });
  await expect.poll(brightness).toBeGreaterThan(150);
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

test("a new link's token replaces the old one if it works, a header overrides it, and a revoked one is signed out", async () => {
  const profile = await newProfile(gateway.url);
  const first = await Graphiql.open(profile, linkFor(gateway.admin.token));
  expect(await viewerRole(first)).toBe('ADMIN');

  const developer = await gateway.key({ role: 'DEVELOPER', namespaces: ['staging'] });
  const second = await Graphiql.open(profile, linkFor(developer.token));
  await first.page.getByText('(DEVELOPER)').waitFor();
  await second.page.close();
  await first.choose('LivePods');
  await expect.poll(first.operation).toContain('$namespace: String = "staging"');

  await first.page.goto(linkFor('from-an-earlier-run'));
  await first.page.getByText('your session goes on').waitFor();
  expect(await viewerRole(first)).toBe('DEVELOPER');

  await first.setHeaders({ Authorization: `Bearer ${gateway.admin.token}` });
  await first.run();
  await expect.poll(first.result).toContain('"role": "ADMIN"');
  await first.choose('Pods');
  expect(await first.stored()).not.toContain(gateway.admin.token);

  await gateway.admin.mutate('apiKeyRevoke', { apiKey: developer.keyId });
  await first.page.getByText('does not accept this token').waitFor();
  expect(await first.page.innerText('body')).not.toContain('Signed in');
});

test('a visitor without a good token is told what to do, can paste one, and leaves nothing by signing out', async () => {
  const graphiql = await Graphiql.open(await newProfile(gateway.url), `${gateway.url}/graphql`);
  const { page } = graphiql;
  await page.getByText('Open the link that the gateway printed').waitFor();

  await page.goto(linkFor('from-an-earlier-run'));
  await page.getByText('does not accept this token').waitFor();

  await page.getByLabel('Token').fill(` ${gateway.admin.token} `);
  await page.getByRole('button', { name: 'Sign in' }).click();
  expect(await viewerRole(graphiql)).toBe('ADMIN');

  await graphiql.write('Pasted', '# a-pasted-secret\nsubscription Pasted { live { viewer { role } } }');
  await graphiql.run();
  await expect.poll(graphiql.status).toBe('Live');
  expect(await graphiql.stored()).toContain('a-pasted-secret');
  await graphiql.signOut();
  expect(await graphiql.stored()).not.toMatch(new RegExp(`a-pasted-secret|${gateway.admin.token}`));
  await expect.poll(() => gateway.metric('fairlead_live_queries')).toBe(0);
});

test('a first cluster is added in Register, the examples follow it, and a failed Provision can be run again', async () => {
  const empty = await new TestGateway().start();
  onTestFinished(() => empty.stop());
  const graphiql = await Graphiql.open(await newProfile(empty.url), linkFor(empty.admin.token, empty));
  await expect.poll(graphiql.operation).toContain('There is no cluster yet');

  await graphiql.choose('Register');
  await graphiql.write('Register', (await graphiql.operation()).replace(/^ +KUBECONFIG$/m, cluster.kubeconfig));
  await graphiql.run();
  await expect.poll(graphiql.result).toContain('"version": "v1.');
  await graphiql.choose('Pods');
  await expect.poll(graphiql.operation).toContain('$cluster: ID = "my-cluster"');
  expect(await graphiql.operation()).not.toContain('no cluster yet');
  expect(await graphiql.tabs()).toEqual(TABS);

  const provision = async () => {
    await graphiql.run('Provision');
    await expect.poll(graphiql.result).toContain('"status": "QUEUED"');
    const [run] = /run_\w+/.exec(await graphiql.result()) ?? [];
    await empty.admin.mutate('runCancel', { run });
    return run;
  };
  const failed = await provision();
  await expect.poll(graphiql.operation).toContain('"example-2"');
  expect(await provision()).not.toBe(failed);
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
