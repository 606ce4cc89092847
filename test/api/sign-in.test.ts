import { SignJWT, UnsecuredJWT } from 'jose';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PersonSessions } from '../../src/features/identity/person-sessions.ts';
import { STREAM_TRANSPORTS, TRANSPORTS } from '../harness/client.ts';
import { useGateway } from '../harness/fixture.ts';
import { TestGateway } from '../harness/gateway.ts';
import { AUDIENCE, newSigningKey, StandInIssuer } from '../harness/issuer.ts';
import { Live } from '../harness/live.ts';
import { watch } from '../harness/mirror.ts';
import { watchedLink } from '../harness/watched-link.ts';

const { gateway, kube, cluster } = useGateway({}, { issuerPauseMs: 200, issuerKeysMs: 0 });
const inSeconds = (seconds: number) => Date.now() / 1000 + seconds;

async function newIssuer(settings: object = {}, to = gateway) {
  const issuer = await new StandInIssuer().start();
  onTestFinished(() => issuer.stop());
  return issuer.addTo(to.admin, settings);
}

/** The name that the gateway gives a token's holder, or else its error. */
async function whoIs(token: string | Promise<string>, at = gateway): Promise<string> {
  const { data, errors } = await at.client(await token).request<{ viewer: { name: string } }>('{ viewer { name } }');
  return data?.viewer.name ?? `${errors?.[0]?.extensions?.code}: ${errors?.[0]?.message}`;
}

async function otherGateway(settings: Record<string, string>) {
  const other = await new TestGateway(settings).start();
  onTestFinished(() => other.stop());
  return other;
}

test.for(TRANSPORTS)('a token is accepted over %s, and without a grant its holder sees nothing', async (transport) => {
  const issuer = await newIssuer();
  const client = gateway.client(await issuer.token({ sub: 'newcomer', groups: ['b', 'a'] }));
  const query = `{ viewer { name groups role grants { id } project { id } scope { clusters { id } namespaces } }
    clusters { totalCount } projects { totalCount } }`;
  expect(await client.data(query, {}, transport)).toEqual({
    viewer: {
      name: 'newcomer',
      groups: ['a', 'b'],
      role: 'VIEWER',
      grants: [],
      project: null,
      scope: { clusters: [], namespaces: [] },
    },
    clusters: { totalCount: 0 },
    projects: { totalCount: 0 },
  });
});

test.for(['RS256', 'PS384', 'ES512', 'EdDSA'])('a token may be signed by %s', async (algorithm) => {
  const issuer = await newIssuer();
  issuer.keys = [await newSigningKey(algorithm)];
  expect(await whoIs(issuer.token({ sub: 'reader' }))).toBe('reader');
});

test('a refusal says why, and neither it nor the log quotes the token', async () => {
  const issuer = await newIssuer();
  const sub = 'private-subject';
  const claims = { sub, iss: issuer.url, aud: AUDIENCE, exp: inSeconds(60) };
  const [other, published] = [await newSigningKey(), issuer.keys[0]?.jwk];
  const withSecret = new SignJWT(claims)
    .setProtectedHeader({ alg: 'HS256' })
    .sign(Buffer.from(JSON.stringify(published)));
  for (const [signing, reason] of [
    [issuer.token({ sub, exp: inSeconds(-1) }), 'it has expired'],
    [issuer.token({ sub, exp: undefined }), 'its claim `exp` is missing'],
    [issuer.token({ sub, nbf: inSeconds(60) }), 'its time has not come yet'],
    [issuer.token({ sub, aud: 'private-audience' }), 'its audience is not "fairlead"'],
    [issuer.token({ sub, iss: `${issuer.url}/` }), 'no identity provider has its issuer'],
    [issuer.token({ sub }, other), 'its issuer does not publish the key'],
    [issuer.token({ sub }, { ...other, jwk: { ...other.jwk, kid: published?.kid } }), 'its signature is wrong'],
    [withSecret, 'it must be signed with a key pair'],
    [new UnsecuredJWT(claims).encode(), 'it must be signed with a key pair'],
    [issuer.token({}), 'its claim `sub` is missing'],
    [issuer.token({ sub: `${sub} ` }), 'its claim `sub` is missing, or cannot be a name'],
    ['not.a.token', 'it is not a JWT'],
  ] as const) {
    const token = await signing;
    const answer = await whoIs(token);
    expect(answer).toContain(`UNAUTHENTICATED: the token is not valid: ${reason}`);
    expect(answer + gateway.logged.join()).not.toContain('private-');
    expect(answer + gateway.logged.join()).not.toContain(token);
  }
});

test('an email address is a name, or matches a grant, only if it is verified', async () => {
  const [byEmail, bySubject] = [await newIssuer({ usernameClaim: 'email' }), await newIssuer()];
  const email = 'reader@example.com';
  expect(await whoIs(byEmail.token({ email, email_verified: true }))).toBe(email);
  for (const email_verified of [false, 'false', undefined])
    expect(await whoIs(byEmail.token({ email, email_verified }))).toContain('its email address is not verified');

  await bySubject.grant(gateway.admin, { claims: { email }, role: 'VIEWER' });
  for (const email_verified of [true, false]) {
    const client = gateway.client(await bySubject.token({ sub: 'reader', email, email_verified }));
    expect(await client.data('{ clusters { totalCount } }')).toEqual({
      clusters: { totalCount: Number(email_verified) },
    });
  }
});

test.for([
  ['realm_access.roles', { realm_access: { roles: ['ops'] } }, ['ops']],
  ['https://example.com/groups', { 'https://example.com/groups': ['ops'] }, ['ops']],
  ['hd', { hd: 'example.com' }, ['example.com']],
  ['groups', { _claim_names: { groups: 'src1' } }, []],
] as const)('groups are read from the claim %s', async ([groupsClaim, claims, groups]) => {
  const issuer = await newIssuer({ groupsClaim });
  const client = gateway.client(await issuer.token({ sub: 'reader', ...claims }));
  expect(await client.data('{ viewer { groups } }')).toEqual({ viewer: { groups } });
});

test('a token with 200 groups, each named by a UUID, fits in a request', async () => {
  const groups = Array.from({ length: 200 }, () => crypto.randomUUID());
  expect(await whoIs((await newIssuer()).token({ sub: 'reader', groups }))).toBe('reader');
});

test('a person cannot pass for the admin token or the gateway', async () => {
  const issuer = await newIssuer();
  expect(await whoIs(issuer.token({ sub: 'Admin' }))).toBe(`${issuer.name}:Admin`);
});

test('a new key is followed, and one that has been withdrawn stops working', async () => {
  const issuer = await newIssuer();
  const [old] = issuer.keys;
  expect(await whoIs(issuer.token({ sub: 'reader' }))).toBe('reader');
  issuer.keys.push(await newSigningKey());
  expect(await whoIs(issuer.token({ sub: 'reader' }))).toBe('reader');
  issuer.keys.shift();
  await expect.poll(() => whoIs(issuer.token({ sub: 'reader' }, old))).toContain('does not publish the key');
});

test('an issuer that is down signs out nobody whose key is known, and is tried again', async () => {
  const issuer = await newIssuer();
  issuer.isDown = true;
  expect(await whoIs(issuer.token({ sub: 'reader' }))).toMatch(/^UNAVAILABLE: .* answers 503/);
  issuer.isDown = false;
  await expect.poll(() => whoIs(issuer.token({ sub: 'reader' }))).toBe('reader');

  issuer.isDown = true;
  const [before, answers] = [issuer.fetches, new Set<string>()];
  await expect
    .poll(async () => answers.add(await whoIs(issuer.token({ sub: 'reader' }))) && issuer.fetches)
    .toBeGreaterThan(before + 1);
  expect([...answers]).toEqual(['reader']);
});

test('made-up key ids cannot flood the issuer', async () => {
  const other = await new TestGateway({}, { issuerPauseMs: 600_000 }).start();
  onTestFinished(() => other.stop());
  const issuer = await newIssuer({}, other);
  const key = await newSigningKey();
  for (let count = 0; count < 30; count++) {
    const token = issuer.token({ sub: 'reader' }, { ...key, jwk: { ...key.jwk, kid: `key-${count}` } });
    expect(await whoIs(token, other)).toContain('does not publish the key');
  }
  expect(issuer.fetches).toBe(2);
  expect(await whoIs(issuer.token({ sub: 'reader' }), other)).toBe('reader');
});

test.for(STREAM_TRANSPORTS)('streams over %s end with UNAUTHENTICATED when the token expires', async (transport) => {
  const issuer = await newIssuer();
  await issuer.grant(gateway.admin, { user: 'reader', role: 'VIEWER' });
  const client = gateway.client(await issuer.token({ sub: 'reader', exp: inSeconds(4) }));
  const live = await Live.open(client, 'clusters { totalCount }', { transport });
  await expect.poll(() => live.ending).toBe('UNAUTHENTICATED');
  expect(await client.code('{ viewer { name } }')).toBe('UNAUTHENTICATED');
});

test('a change of a provider ends its streams, and its removal takes its grants along', async () => {
  const issuer = await newIssuer();
  const grant = await issuer.grant(gateway.admin, { user: 'reader', role: 'VIEWER' });
  const token = await issuer.token({ sub: 'reader' });
  const stream = await watch(gateway.client(token), { namespace: 'default' });
  const identityProvider = issuer.name;

  await gateway.admin.mutate('identityProviderUpdate', { identityProvider, audiences: ['portal'] });
  expect(await stream.outcome()).toBe('UNAUTHENTICATED');
  expect(await whoIs(token)).toContain('its audience is not "portal"');
  expect(await whoIs(issuer.token({ sub: 'reader', aud: ['other', 'portal'] }))).toBe('reader');

  await gateway.admin.mutate('identityProviderDelete', { identityProvider });
  expect(await whoIs(issuer.token({ sub: 'reader', aud: 'portal' }))).toContain('no identity provider has its issuer');
  expect(await gateway.admin.data(`{ node(id: "${grant}") { id } }`)).toEqual({ node: null });
});

test.for([
  [{ issuer: 'http://id.example.com' }, 'issuer: expected an https:// URL'],
  [{ issuer: 'http://127.0.0.1.example.com' }, 'issuer: expected an https:// URL'],
  [{ issuer: 'https://user:password@id.example.com' }, 'issuer: expected an https:// URL'],
  [{ issuer: 'https://id.example.com/.well-known/openid-configuration' }, "issuer: give the tokens' `iss`"],
  [{ issuer: 'https://id.example.com\n' }, 'issuer: expected 1 to 500 characters'],
  [{ name: 'system' }, 'name: expected'],
  [{ name: 'a:b' }, 'name: expected'],
  [{ audiences: [] }, 'audiences: name 1 to 50'],
] as const)('a provider with %j is refused', async ([change, message]) => {
  const input = { name: 'company', issuer: 'https://id.example.com', audiences: ['a'], ...change };
  expect(await gateway.admin.failure('identityProviderCreate', input)).toContain(`INVALID_INPUT: ${message}`);
});

test('the settings name a provider, which a restart finds again with its grants', async () => {
  const issuer = await new StandInIssuer().start();
  onTestFinished(() => issuer.stop());
  const other = await otherGateway({
    FAIRLEAD_OIDC_ISSUER: issuer.url,
    FAIRLEAD_OIDC_AUDIENCES: `portal, ${AUDIENCE}`,
    FAIRLEAD_OIDC_NAME: issuer.name,
    FAIRLEAD_OIDC_USERNAME_CLAIM: 'preferred_username',
  });
  await issuer.grant(other.admin, { user: 'reader', role: 'DEVELOPER' });
  await other.shutDown();
  await other.start();
  const client = other.client(await issuer.token({ sub: '1', preferred_username: 'reader' }));
  expect(await client.data('{ viewer { name role } }')).toEqual({ viewer: { name: 'reader', role: 'DEVELOPER' } });
});

test("an operation that runs for long still hears that its person's grant has gone", async () => {
  const issuer = await newIssuer();
  const grant = await issuer.grant(gateway.admin, { user: 'writer', role: 'DEVELOPER' });
  const [link, namespace] = [await watchedLink(gateway, cluster), await kube.createNamespace('shop')];
  const release = link.hold('write');
  const set = (name: string) =>
    `${name}: envGroupSet(input: {cluster: "${link.cluster}", namespace: "${namespace}", name: "${name}"}) { warnings }`;
  const answer = gateway
    .client(await issuer.token({ sub: 'writer' }))
    .request(`mutation { ${set('first')} ${set('second')} }`);
  await expect.poll(() => link.verbs('configmaps').concat(link.verbs('secrets'))).toContain('write');

  const sweep = vi.spyOn(PersonSessions.prototype, 'sweep');
  onTestFinished(() => sweep.mockRestore());
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 61_000, shouldAdvanceTime: true });
  await expect
    .poll(() => sweep.mock.calls.length)
    .toBeGreaterThan(0)
    .finally(vi.useRealTimers);
  await gateway.admin.mutate('grantDelete', { grant });
  release();
  expect(await answer).toMatchObject({
    data: { first: {}, second: null },
    errors: [{ extensions: { code: 'FORBIDDEN' } }],
  });
});
