import { expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { Graphiql, useBrowser } from '../harness/browser.ts';
import { useGateway } from '../harness/fixture.ts';
import { CLIENT_ID, startOidcProvider } from '../harness/oidc-provider.ts';

const { gateway, kube } = useGateway();
const newProfile = useBrowser();

/** Signs in to the explorer at a new provider, as a member of a group that may read one new namespace. */
async function signIn(tokenSeconds?: number) {
  const [name, namespace] = [uniqueName('company'), await kube.createNamespace('shop')];
  const { issuer, stop } = await startOidcProvider(`${gateway.url}/graphql`, ['shop'], tokenSeconds);
  onTestFinished(stop);
  await gateway.admin.mutate('identityProviderCreate', {
    name,
    issuer,
    audiences: [CLIENT_ID],
    clientId: CLIENT_ID,
    usernameClaim: 'email',
  });
  const input = { identityProvider: name, group: 'shop', role: 'VIEWER', namespaces: [namespace] };
  const { grant } = await gateway.admin.mutate<{ grant: { id: string } }>('grantCreate', input, 'grant { id }');

  const graphiql = await Graphiql.open(await newProfile(gateway.url, issuer), `${gateway.url}/graphql`);
  const { page } = graphiql;
  await page.getByRole('button', { name: `Sign in with ${name}` }).click();
  await page.getByLabel('User').fill('reader');
  await page.getByRole('button', { name: 'Continue' }).click();
  await expect
    .poll(() => page.innerText('body'), { timeout: 60_000 })
    .toContain('Signed in as reader@example.com (VIEWER)');
  return { graphiql, page, namespace, grant: grant.id };
}

test('a person signs in with PKCE, sees only their namespaces, and loses a live query with their grant', async () => {
  const { graphiql, page, namespace, grant } = await signIn();
  expect(page.url()).toBe(`${gateway.url}/graphql`);
  await graphiql.write('Mine', 'subscription Mine { live { cluster(id: "lab") { namespaces { nodes { name } } } } }');
  await graphiql.run();
  await expect.poll(async () => (await graphiql.result()).match(/(?<="name": ")[^"]+/g)).toEqual([namespace]);

  await gateway.admin.mutate('grantDelete', { grant });
  await expect.poll(graphiql.result).toContain('no grant names you');
  await expect.poll(() => gateway.metric('fairlead_live_queries')).toBe(0);
});

test('streams outlast the token that started them, and signing out forgets both tokens', async () => {
  const { graphiql, page, namespace } = await signIn(8);
  const changes = `resourceChanges(cluster: "lab", kinds: ["Service"], namespace: "${namespace}")`;
  await graphiql.write('Mine', `subscription Mine { ${changes} { state changes { resource { name } } } }`);
  let subscribed = 0;
  page.on('websocket', (socket) =>
    socket.on('framesent', ({ payload }) => {
      if (payload.includes('resourceChanges')) subscribed++;
    }),
  );
  await graphiql.run();
  await expect.poll(graphiql.result).toContain('"state": "LIVE"');
  // The gateway ends the stream when its token expires, and the page subscribes again.
  await expect.poll(() => subscribed).toBeGreaterThan(1);
  const service = { metadata: { name: 'later' }, spec: { clusterIP: 'None' } };
  await kube.post(`/api/v1/namespaces/${namespace}/services`, service);
  await expect.poll(graphiql.result).toContain('"name": "later"');
  expect(await graphiql.result()).not.toMatch(/errors|cursor/i);

  await graphiql.signOut();
  expect(await graphiql.stored()).not.toMatch(/eyJ|refresh_token/);
});
