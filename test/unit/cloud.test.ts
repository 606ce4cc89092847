import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { type Fault, type Route, StandInClouds } from '../../lab/stand-in-clouds.ts';
import { Cloud, CredentialRejected } from '../../src/cloud/cloud.ts';
import { type CloudSecret, readSecret } from '../../src/cloud/secret.ts';
import { Failure } from '../../src/lib/errors.ts';

const DOCR = 'registry.digitalocean.com';
const ECR = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
const DOKS = { provider: 'DIGITAL_OCEAN', id: 'bd5f5959-5e1e-4205-a714-a914373942af' } as const;
const SCOPE = 'https://www.googleapis.com/auth';
const AWS = { provider: 'AWS', accessKeyId: 'AKIAEXAMPLE', secretAccessKey: 'hush' } as const;

let clouds: StandInClouds;
let cloud: Cloud;

beforeEach(async () => {
  clouds = await StandInClouds.start();
  cloud = new Cloud(clouds.endpoints, 20_000);
});
afterEach(() => clouds.stop());

const minutesUntil = (date: Date | null | undefined) => Math.round((Number(date) - Date.now()) / 60_000);

async function failureOf(work: Promise<unknown>): Promise<Failure> {
  const error = await work.catch((thrown: unknown) => thrown);
  if (error instanceof Failure) return error;
  throw new Error('expected a Failure', { cause: error });
}

describe('Google Cloud', () => {
  test("images are listed through Artifact Registry's API, from every page", async () => {
    const secret = readSecret(clouds.googleInput());
    const add = (at: string, name: string, packages: string[], format = 'DOCKER') =>
      clouds.artifacts.set(`projects/${at}/repositories/${name}`, { format, packages });
    const here = 'shop-123456/locations/europe-west1';
    add(here, 'apps', ['api', 'team/web', 'worker']);
    add(here, 'jars', ['library'], 'MAVEN');
    add(here, 'empty', []);
    add('example.com:shop/locations/europe', 'eu.gcr.io', ['old']);
    const images = ['api', 'team/web', 'worker'].map((name) => `shop-123456/apps/${name}`);
    for (const prefix of ['', 'shop-123456', 'shop-123456/apps/team'])
      expect(await cloud.repositories(secret, 'europe-west1-docker.pkg.dev', prefix)).toEqual(images);
    expect(await cloud.repositories(secret, 'eu.gcr.io', 'example.com/shop')).toEqual(['example.com/shop/old']);

    clouds.fail('artifacts', { status: 403, body: { error: { message: 'Permission denied' } } });
    expect((await failureOf(cloud.repositories(secret, 'gcr.io'))).message).toContain('roles/artifactregistry.reader');
  });
  test("a cluster's token has the plugin's scopes and lasts as long as Google says", async () => {
    clouds.lifetimes.google = 1800;
    const { token, expiresAt } = await cloud.clusterToken(readSecret(clouds.googleInput()), { provider: 'GOOGLE' });
    expect(clouds.issued).toMatchObject([{ token, scope: `${SCOPE}/cloud-platform ${SCOPE}/userinfo.email` }]);
    expect(minutesUntil(expiresAt)).toBe(30);
    expect(clouds.requests.map(({ url }) => url.pathname)).toEqual(['/token']);
  });

  test.each([
    ['pull', 'devstorage.read_only'],
    ['push', 'devstorage.read_write'],
  ] as const)('a %s login has the scope %s alone', async (access, scope) => {
    const login = await cloud.registryLogin(readSecret(clouds.googleInput()), 'europe-west1-docker.pkg.dev', access);
    expect(login.username).toBe('oauth2accesstoken');
    expect(clouds.issued).toMatchObject([{ token: login.password, scope: `${SCOPE}/${scope}` }]);
  });

  test('a key that was replaced is refused, with what to do', async () => {
    const client_email = 'fairlead@shop-123456.iam.gserviceaccount.com';
    const old = readSecret(clouds.googleInput({ client_email }));
    clouds.googleInput({ client_email });
    const failure = await failureOf(cloud.registryLogin(old, 'gcr.io', 'pull'));
    expect(failure).toBeInstanceOf(CredentialRejected);
    expect(failure.message).toMatch(/^Google Cloud rejected .*Invalid JWT Signature.*update the credential/);
  });

  test('a wrong clock is not blamed on the key', async () => {
    const error_description = 'Invalid JWT: Token must be a short-lived token and in a reasonable timeframe.';
    clouds.fail('googleToken', { status: 400, body: { error: 'invalid_grant', error_description } });
    const failure = await failureOf(cloud.registryLogin(readSecret(clouds.googleInput()), 'gcr.io', 'pull'));
    expect(failure).not.toBeInstanceOf(CredentialRejected);
    expect(failure.message).toContain("the gateway's clock");
  });

  test("OpenTofu gets a key whose only URL is the operator's", () => {
    const input = clouds.googleInput({ auth_uri: `${clouds.url}/auth` });
    const { type, project_id, private_key_id, private_key, client_email } = JSON.parse(input.google.serviceAccountKey);
    const { env, variables } = cloud.forTofu(readSecret(input));
    const kept = { type, project_id, private_key_id, private_key, client_email };
    expect(JSON.parse(env.GOOGLE_CREDENTIALS ?? '')).toEqual({ ...kept, token_uri: `${clouds.url}/token` });
    expect(variables).toEqual({ project: 'shop-123456' });
  });
});

describe('DigitalOcean', () => {
  let secret: CloudSecret;
  beforeEach(() => {
    secret = readSecret(clouds.digitalOceanOauthInput());
  });

  test("a cluster's token lasts an hour, or less if DigitalOcean says so", async () => {
    const { token, expiresAt } = await cloud.clusterToken(secret, DOKS);
    expect(clouds.issued).toMatchObject([{ token, scope: DOKS.id }]);
    expect([expiresAt, clouds.issued[0]?.expiresAt].map(minutesUntil)).toEqual([60, 60]);
    clouds.lifetimes.cluster = 300;
    expect(minutesUntil((await cloud.clusterToken(secret, DOKS)).expiresAt)).toBe(5);
  });

  test.each([
    ['pull', 'read'],
    ['push', 'read_write'],
  ] as const)('a %s login is %s, and ends in 12 hours', async (access, scope) => {
    const { password, expiresAt } = await cloud.registryLogin(secret, DOCR, access);
    expect(clouds.issued).toMatchObject([{ token: password, scope }]);
    expect([expiresAt, clouds.issued[0]?.expiresAt].map(minutesUntil)).toEqual([720, 720]);
  });

  test('one of several registries is chosen by its prefix', async () => {
    clouds.registries.set('blog', []);
    await cloud.registryLogin(secret, DOCR, 'pull', 'blog/team');
    expect(clouds.requests[0]?.url.pathname).toBe('/v2/registries/blog/docker-credentials');
    await expect(cloud.registryLogin(secret, DOCR, 'pull')).rejects.toThrow('name one in the address');
    await expect(cloud.registryLogin(secret, DOCR, 'pull', 'gone')).rejects.toThrow('has no registry gone');
  });

  test('repositories come from every page, by their full names', async () => {
    const many = Array.from({ length: 450 }, (_, index) => `app-${index}`);
    clouds.registries.set('shop', many).set('blog', ['team/web']);
    expect(await cloud.repositories(secret, DOCR)).toEqual([...many.map((name) => `shop/${name}`), 'blog/team/web']);
    expect(await cloud.repositories(secret, DOCR, 'blog')).toEqual(['blog/team/web']);
  });

  test('a refresh gives a secret that works, and spends the old one', async () => {
    const fresh = await cloud.refresh(secret);
    expect(fresh).toMatchObject({ accessToken: clouds.issued[0]?.token, expiresAt: expect.stringMatching(/Z$/) });
    await cloud.clusterToken(await cloud.refresh(fresh), DOKS);
    expect(await failureOf(cloud.clusterToken(secret, DOKS))).toBeInstanceOf(CredentialRejected);
    expect(await failureOf(cloud.refresh(secret))).toBeInstanceOf(CredentialRejected);
    expect(clouds.requestsTo('refresh').map(({ url }) => url.search)).toEqual(['', '', '']);
  });

  test.each<Fault>(['reset', { status: 503 }, { status: 429 }])('a refresh is not repeated after %j', async (fault) => {
    clouds.fail('refresh', fault, 1);
    expect(await failureOf(cloud.refresh(secret))).not.toBeInstanceOf(CredentialRejected);
    expect(clouds.requests).toHaveLength(1);
  });

  test('a missing scope is named', async () => {
    clouds.fail('clusterCredentials', { status: 403, body: { id: 'forbidden', message: 'You are not authorized' } });
    await expect(cloud.clusterToken(secret, DOKS)).rejects.toMatchObject({
      code: 'FORBIDDEN',
      message: expect.stringContaining('kubernetes:access_cluster'),
    });
  });

  test("OpenTofu gets the access token and the operator's endpoint", () => {
    const input = clouds.digitalOceanOauthInput();
    expect(cloud.forTofu(readSecret(input))).toEqual({
      env: { DIGITALOCEAN_TOKEN: input.digitalOcean.accessToken, DIGITALOCEAN_API_URL: clouds.url },
      variables: {},
    });
  });
});

test("another provider's host or cluster, or a malformed name, is refused before any request", async () => {
  const [google, digitalOcean] = [readSecret(clouds.googleInput()), readSecret(clouds.digitalOceanInput())];
  const withRole = { ...AWS, roleArn: 'arn:aws:iam::123456789012:role/admin' };
  const eks = { provider: 'AWS', name: 'shop', region: 'eu-west-1' } as const;
  const failures = await Promise.all(
    [
      cloud.registryLogin(AWS, 'gcr.io', 'pull'),
      cloud.registryLogin(google, 'gcr.io.example.com', 'pull'),
      cloud.registryLogin(digitalOcean, ECR, 'push'),
      cloud.registryLogin(digitalOcean, DOCR, 'pull', '..'),
      cloud.repositories(digitalOcean, 'example.com'),
      cloud.ensureRepository(AWS, ECR, 'Shop/../web'),
      cloud.clusterToken(google, DOKS),
      cloud.clusterToken(digitalOcean, { ...DOKS, id: '../../account' }),
      cloud.clusterToken(withRole, { ...eks, region: 'example.com/' }),
      cloud.clusterToken(withRole, { ...eks, name: 'shop\r\nx: y' }),
      cloud.clusterToken(AWS, { ...eks, roleArn: 'admin' }),
    ].map(failureOf),
  );
  expect(failures.map(({ code }) => code)).toEqual(failures.map(() => 'INVALID_INPUT'));
  expect(clouds.requests).toEqual([]);
});

describe.each<[string, Route, (cloud: Cloud) => Promise<unknown>]>([
  ['Google Cloud', 'googleToken', (each) => each.registryLogin(readSecret(clouds.googleInput()), 'gcr.io', 'pull')],
  ['DigitalOcean', 'clusterCredentials', (each) => each.clusterToken(readSecret(clouds.digitalOceanInput()), DOKS)],
  ['DigitalOcean', 'refresh', (each) => each.refresh(readSecret(clouds.digitalOceanOauthInput()))],
  ['AWS', 'other', (each) => each.registryLogin(AWS, ECR, 'pull')],
  ['AWS', 'other', (each) => each.repositories(AWS, ECR)],
])('%s (%s, case %#) is UNAVAILABLE', (provider, route, work) => {
  async function messageAfter(fault: Fault, timeoutMs = 20_000): Promise<string> {
    clouds.fail(route, fault);
    const failure = await failureOf(work(new Cloud(clouds.endpoints, timeoutMs)));
    expect(failure.code).toBe('UNAVAILABLE');
    expect(failure).not.toBeInstanceOf(CredentialRejected);
    expect(failure.cause).toBeUndefined();
    return failure.message;
  }

  test('when it does not answer in time', async () => {
    expect(await messageAfter('hang', 200)).toContain(`${provider} did not answer within 0.2 s`);
  });

  test('when its answer stalls halfway', async () => {
    const stalled = { status: 200, body: '{', headers: { 'content-length': '100' } };
    expect(await messageAfter(stalled, 300)).toContain(`${provider} did not answer within 0.3 s`);
  });

  test('when the connection breaks', async () => {
    expect(await messageAfter('reset')).toContain(`${provider} could not be reached`);
  });

  test('when it redirects, which is not followed', async () => {
    const message = await messageAfter({ status: 307, headers: { location: `${clouds.url}/elsewhere` } });
    expect(message).toContain(`${provider} answered HTTP 307`);
    expect(clouds.requests).toHaveLength(1);
  });

  test.each([200, 502])('when a page of HTML comes with status %d', async (status) => {
    const message = await messageAfter({ status, body: '<html><body>Welcome</body></html>' });
    expect(message).toContain(`${provider} answered HTTP ${status}`);
    expect(message).not.toContain('Welcome');
  });

  test('and nothing secret is shown when it echoes the request', async () => {
    const message = await messageAfter(async ({ headers, body }) => {
      const echo = `${provider === 'AWS' ? AWS.secretAccessKey : ''} ${headers.authorization} ${body}`;
      return {
        status: 500,
        body: { __type: 'ServerException', error: 'internal', error_description: echo, message: echo },
      };
    });
    expect(message).toContain(`${provider} answered HTTP 500`);
    expect(message).not.toMatch(/hush|do[por]_v1|eyJ|[0-9a-f]{20}/);
  });
});
