import { expect, onTestFinished, test } from 'vitest';
import { Dashboard } from '../../harness/dashboard.ts';
import type { DashboardLab } from '../../harness/dashboard-lab.ts';
import { configMap, plain } from '../../harness/deploys.ts';
import { createKey } from '../../harness/gateway.ts';
import { CLIENT_ID, startOidcProvider } from '../../harness/oidc-provider.ts';

const REFUSAL = [expect.stringContaining('The gateway does not accept this token')];

export function testSignIn(lab: DashboardLab): void {
  test('a key stays out of the address bar, and is forgotten when it signs out or is refused', async () => {
    const { gateway, namespace, open } = await lab();
    const dashboard = await open({ token: 'wrong' });
    const { page } = dashboard;
    await expect.poll(dashboard.alerts).toEqual(REFUSAL);
    expect(page.url()).not.toContain('wrong');

    const { token, apiKey } = await createKey(gateway.admin, { role: 'VIEWER', namespaces: [namespace] });
    async function signIn(): Promise<void> {
      await page.getByLabel('API key').fill(token);
      await dashboard.button('Sign in').click();
      await dashboard.card('Workloads').waitFor();
    }
    await signIn();
    await page.goto(`${page.url()}&token=stale`);
    await expect.poll(() => page.url()).not.toContain('stale');
    await page.waitForLoadState('networkidle');
    await page.reload();
    await expect
      .poll(() => page.getByLabel('Namespace').locator('option').allTextContents())
      .toEqual(['All namespaces', namespace]);
    await dashboard.button('Sign out').click();
    await expect.poll(dashboard.stored).toBe('[{},{}]');
    await expect.poll(() => gateway.metric('fairlead_live_queries')).toBe(0);

    await signIn();
    await gateway.admin.mutate('apiKeyRevoke', { apiKey: apiKey.id });
    await expect.poll(dashboard.alerts).toEqual(REFUSAL);
    expect(await dashboard.stored()).toBe('[{},{}]');
  });

  test('a key is offered only what it may do', async () => {
    const { gateway, origin, namespace, at, deployer, open } = await lab();
    await at.run('Deployment', 'web', at.podSpec(), { replicas: 0 });
    for (const banner of ['one', 'two']) await deployer.succeed([plain(configMap('flags', { banner }))]);
    const run = await deployer.start([plain(configMap('flags'))], { requireApproval: true });
    const { token } = await createKey(gateway.admin, {
      role: 'DEVELOPER',
      mutations: ['workloadRestart', 'runCancel'],
    });
    const page = await open({ token, kind: 'Deployment', name: 'web', tab: 'yaml' });
    await expect.poll(page.buttons).toEqual(['Restart']);
    expect(await page.link('Terminal').count()).toBe(0);
    expect(await page.page.getByLabel('Manifest').isEditable()).toBe(false);

    await page.page.goto(`${origin}/#page=runs&run=${encodeURIComponent(run)}`);
    await expect.poll(page.buttons).toEqual(['Reject']);
    await page.page.goto(`${origin}/#page=deploys&namespace=${namespace}&name=shop`);
    await expect.poll(() => page.rows('Revisions')).toHaveLength(3);
    expect(await page.buttons()).toEqual([]);
  });

  test('a person signs in by OIDC, lands on their link, outlives their first token, and leaves none behind', async () => {
    const { gateway, origin, namespace, at, newProfile } = await lab();
    const { issuer, stop } = await startOidcProvider(`${origin}/`, ['shop'], 6);
    onTestFinished(stop);
    await gateway.admin.mutate('identityProviderCreate', {
      name: 'company',
      issuer,
      audiences: [CLIENT_ID],
      usernameClaim: 'email',
    });
    await gateway.admin.mutate('grantCreate', {
      identityProvider: 'company',
      group: 'shop',
      role: 'VIEWER',
      namespaces: [namespace],
    });
    const profile = await newProfile(origin, issuer);
    const oidc = { issuer, clientId: CLIENT_ID, scope: 'openid email groups' };
    await profile.route('**/settings.json', (route) => route.fulfill({ json: { oidc } }));

    const link = `${origin}/#namespace=${namespace}`;
    const dashboard = await Dashboard.open(profile, link);
    const { page } = dashboard;
    const expiry = page
      .waitForEvent('websocket')
      .then((socket) => socket.waitForEvent('framereceived', ({ payload }) => payload.includes('UNAUTHENTICATED')));
    await dashboard.button('Continue with single sign-on').click();
    await page.getByLabel('User').fill('reader');
    await dashboard.button('Continue').click();
    await page.getByText('reader@example.com').waitFor();
    expect(page.url()).toBe(link);

    await expiry;
    await at.run('Deployment', 'web', at.podSpec(), { replicas: 0 });
    await expect.poll(() => dashboard.names('Workloads')).toEqual(['web']);
    await dashboard.button('Sign out').click();
    await expect.poll(dashboard.stored).toBe('[{},{}]');
  });
}
