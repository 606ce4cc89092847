import { createHash, createHmac } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { type Answer, StandInClouds } from '../../lab/stand-in-clouds.ts';
import { Workspace } from '../../lab/workspace.ts';
import { Cloud, CredentialRejected } from '../../src/cloud/cloud.ts';

const ECR = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
const ROLE = 'arn:aws:iam::123456789012:role/admin';
const USER = { provider: 'AWS', accessKeyId: 'AKIAEXAMPLE', secretAccessKey: 'user/secret+key' } as const;
const WITH_ROLE = { ...USER, roleArn: ROLE };
const EKS = { provider: 'AWS', name: 'shop', region: 'eu-west-1' } as const;

let clouds: StandInClouds;
let cloud: Cloud;

beforeEach(async () => {
  clouds = await StandInClouds.start();
  cloud = new Cloud(clouds.endpoints, 20_000);
});
afterEach(() => clouds.stop());

type Input = Record<string, string | undefined>;

/** Answers each action of STS or ECR as told, for what moto cannot do. Gives the calls as they come. */
function playAws(actions: Record<string, (input: Input) => Answer>) {
  const calls: { action: string; signedBy?: string; input: Input }[] = [];
  clouds.fail('other', async ({ headers, body }) => {
    const target = headers['x-amz-target']?.toString().split('.')[1];
    const input: Input = target ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
    const action = target ?? input.Action ?? '';
    calls.push({ action, signedBy: /Credential=(\w+)/.exec(headers.authorization ?? '')?.[1], input });
    return actions[action]?.(input);
  });
  return calls;
}

const tag = (name: string, ...content: string[]) => `<${name}>${content.join('')}</${name}>`;
const stsError = (status: number, code: string, message = '') => ({
  status,
  body: tag('ErrorResponse', tag('Error', tag('Code', code), tag('Message', message))),
});
const ecrError = (__type: string, message = '') => ({ status: 400, body: { __type, message } });
const ecrToken = () => ({ status: 200, body: { authorizationData: [{ authorizationToken: btoa('AWS:password') }] } });

function session({ Action, DurationSeconds = '3600' }: Input): Answer {
  const keys = tag(
    'Credentials',
    tag('AccessKeyId', 'ASIASESSION'),
    tag('SecretAccessKey', 'session-secret'),
    tag('SessionToken', 'session/token+='),
    tag('Expiration', new Date(Date.now() + Number(DurationSeconds) * 1000).toISOString()),
  );
  return { status: 200, body: tag(`${Action}Response`, tag(`${Action}Result`, keys)) };
}

const minutesUntil = (date: Date | null) => Math.round((Number(date) - Date.now()) / 60_000);
const allowed = (input?: Input): string[] => JSON.parse(input?.Policy ?? '').Statement[0].Action;
const urlIn = (token: string) => new URL(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString());

/** Checks a token as STS would, following AWS's description of Signature Version 4 and sharing no code with the SDK. */
function isSigned(token: string, clusterName: string, secretKey: string): boolean {
  const { host, searchParams } = urlIn(token);
  const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
  const hmac = (key: Buffer, text: string) => createHmac('sha256', key).update(text).digest();
  const query = [...searchParams]
    .filter(([name]) => name !== 'X-Amz-Signature')
    .map(([name, value]) => `${name}=${encodeURIComponent(value)}`)
    .sort();
  const headers = `host:${host}\nx-k8s-aws-id:${clusterName}\n`;
  const request = ['GET', '/', query.join('&'), headers, 'host;x-k8s-aws-id', sha256('')].join('\n');
  const scope = searchParams.get('X-Amz-Credential')?.split('/').slice(1) ?? [];
  const toSign = ['AWS4-HMAC-SHA256', searchParams.get('X-Amz-Date'), scope.join('/'), sha256(request)].join('\n');
  const signature = [...scope, toSign].reduce<Buffer>(hmac, Buffer.from(`AWS4${secretKey}`));
  return signature.toString('hex') === searchParams.get('X-Amz-Signature');
}

describe('an EKS token', () => {
  test.each([
    ['eu-west-1', 'sts.eu-west-1.amazonaws.com'],
    ['us-east-1', 'sts.us-east-1.amazonaws.com'],
    ['cn-north-1', 'sts.cn-north-1.amazonaws.com.cn'],
  ])('in %s is a URL of %s, signed for that cluster alone and without a request', async (region, host) => {
    const { token, expiresAt } = await cloud.clusterToken(USER, { ...EKS, region });
    expect(token).toMatch(/^k8s-aws-v1\.[\w-]+$/);
    expect(urlIn(token).origin).toBe(`https://${host}`);
    // aws-iam-authenticator refuses a parameter that it does not know.
    expect(Object.fromEntries(urlIn(token).searchParams)).toEqual({
      Action: 'GetCallerIdentity',
      Version: '2011-06-15',
      'X-Amz-Algorithm': 'AWS4-HMAC-SHA256',
      'X-Amz-Credential': expect.stringMatching(`^AKIAEXAMPLE/\\d{8}/${region}/sts/aws4_request$`),
      'X-Amz-Date': expect.stringMatching(/^\d{8}T\d{6}Z$/),
      'X-Amz-Expires': '60',
      'X-Amz-SignedHeaders': 'host;x-k8s-aws-id',
      'X-Amz-Signature': expect.any(String),
    });
    expect(['shop', 'blog'].map((name) => isSigned(token, name, USER.secretAccessKey))).toEqual([true, false]);
    expect(minutesUntil(expiresAt)).toBe(14);
    expect(clouds.requests).toEqual([]);
  });

  test("is signed by the kubeconfig's role, which the credential's role assumes", async () => {
    const calls = playAws({ AssumeRole: session });
    const { token } = await cloud.clusterToken(WITH_ROLE, { ...EKS, roleArn: `${ROLE}-of-shop` });
    expect(calls).toMatchObject([
      { signedBy: 'AKIAEXAMPLE', input: { RoleArn: ROLE } },
      { signedBy: 'ASIASESSION', input: { RoleArn: `${ROLE}-of-shop` } },
    ]);
    expect(urlIn(token).searchParams.get('X-Amz-Security-Token')).toBe('session/token+=');
    expect(isSigned(token, 'shop', 'session-secret')).toBe(true);
  });

  test('does not have a role assume itself', async () => {
    const calls = playAws({ AssumeRole: session });
    await cloud.clusterToken(WITH_ROLE, { ...EKS, roleArn: ROLE });
    expect(calls).toHaveLength(1);
  });
});

describe('an ECR login', () => {
  test.each([
    ['a role', WITH_ROLE, 'AssumeRole', 60],
    ['a user', USER, 'GetFederationToken', 720],
  ])('for %s to pull is asked for in a session that cannot push', async (_, secret, action, minutes) => {
    const calls = playAws({ [action]: session, GetAuthorizationToken: ecrToken });
    const { expiresAt, ...login } = await cloud.registryLogin(secret, ECR, 'pull');
    expect(login).toEqual({ username: 'AWS', password: 'password' });
    expect(calls).toMatchObject([{ action }, { action: 'GetAuthorizationToken', signedBy: 'ASIASESSION' }]);
    expect(allowed(calls[0]?.input)).toContain('ecr:BatchGetImage');
    expect(allowed(calls[0]?.input).join()).not.toMatch(/Put|Upload|Delete|\*/);
    expect(minutesUntil(expiresAt)).toBe(minutes);
  });

  test("has the user's own permissions where these cannot be narrowed", async () => {
    const calls = playAws({ GetFederationToken: () => stsError(403, 'AccessDenied'), GetAuthorizationToken: ecrToken });
    expect(minutesUntil((await cloud.registryLogin(USER, ECR, 'pull')).expiresAt)).toBe(720);
    expect(calls[1]).toMatchObject({ action: 'GetAuthorizationToken', signedBy: 'AKIAEXAMPLE' });
  });

  test.each([720, 60])('to push lasts the %d minutes that the role allows', async (minutes) => {
    const calls = playAws({
      AssumeRole: (input) =>
        Number(input.DurationSeconds) > minutes * 60 ? stsError(400, 'ValidationError') : session(input),
      GetAuthorizationToken: ecrToken,
    });
    expect(minutesUntil((await cloud.registryLogin(WITH_ROLE, ECR, 'push')).expiresAt)).toBe(minutes);
    expect(allowed(calls.at(-2)?.input)).toContain('ecr:PutImage');
  });
});

test('repositories come from every page', async () => {
  playAws({
    DescribeRepositories: ({ nextToken }) => ({
      status: 200,
      body: { repositories: [{ repositoryName: nextToken ?? 'first' }], nextToken: nextToken ? undefined : 'second' },
    }),
  });
  expect(await cloud.repositories(USER, ECR)).toEqual(['first', 'second']);
});

test('a missing permission is named', async () => {
  const denied = () => ecrError('AccessDeniedException');
  playAws({ DescribeRepositories: denied, CreateRepository: denied });
  await expect(cloud.ensureRepository(USER, ECR, 'shop/web')).rejects.toMatchObject({
    code: 'FORBIDDEN',
    message: 'AWS denied the request: allow the credential ecr:CreateRepository',
  });
});

test.each([
  ['UnrecognizedClientException', 'The security token included in the request is invalid.', true, 'an active key'],
  ['InvalidSignatureException', 'Signature expired: 20250101T000000Z is now earlier', false, "the gateway's clock"],
  ['ThrottlingException', 'Rate exceeded', false, 'try again later'],
])('%s (%s) is told apart', async (type, message, isRefused, advice) => {
  playAws({ DescribeRepositories: () => ecrError(type, message) });
  const error = await cloud.repositories(USER, ECR).catch((thrown: unknown) => thrown);
  expect(error).toMatchObject({ code: 'UNAVAILABLE', message: expect.stringContaining(advice) });
  expect(error instanceof CredentialRejected).toBe(isRefused);
});

test("the machine's own AWS settings change nothing", async () => {
  const workspace = new Workspace('aws');
  onTestFinished(() => workspace.remove().finally(() => vi.unstubAllEnvs()));
  writeFileSync(
    workspace.path('config'),
    '[default]\nuse_fips_endpoint = true\nretry_mode = none\ndefaults_mode = auto\n',
  );
  const ambient = {
    AWS_CONFIG_FILE: workspace.path('config'),
    AWS_ACCESS_KEY_ID: 'AKIAAMBIENT',
    AWS_SECRET_ACCESS_KEY: 'ambient',
    AWS_SESSION_TOKEN: 'ambient',
    AWS_USE_DUALSTACK_ENDPOINT: 'true',
    AWS_AUTH_SCHEME_PREFERENCE: 'sigv4a',
    AWS_ENDPOINT_URL: `${clouds.url}/ambient`,
    AWS_EC2_METADATA_SERVICE_ENDPOINT: `${clouds.url}/ambient`,
  };
  for (const [name, value] of Object.entries(ambient)) vi.stubEnv(name, value);
  const calls = playAws({ AssumeRole: session });
  const { token } = await cloud.clusterToken(WITH_ROLE, EKS);
  expect(urlIn(token).host).toBe('sts.eu-west-1.amazonaws.com');
  expect(calls).toMatchObject([{ action: 'AssumeRole', signedBy: 'AKIAEXAMPLE' }]);
  expect(JSON.stringify(clouds.requests)).not.toContain('ambient');
});

test('OpenTofu gets the key in its environment and the role as a variable', () => {
  expect(cloud.forTofu(WITH_ROLE)).toEqual({
    env: {
      AWS_ACCESS_KEY_ID: USER.accessKeyId,
      AWS_SECRET_ACCESS_KEY: USER.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_CONFIG_FILE: '/dev/null',
      AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
      AWS_ENDPOINT_URL: clouds.url,
    },
    variables: { role_arn: ROLE },
  });
  expect(cloud.forTofu(USER).variables).toEqual({ role_arn: null });
});
