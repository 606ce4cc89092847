import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startMoto } from '../../lab/moto.ts';
import { Cloud, CredentialRejected } from '../../src/cloud/cloud.ts';
import type { AwsSecret } from '../../src/cloud/secret.ts';

const ECR = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
const ROLE = 'arn:aws:iam::123456789012:role/admin';
const ANYONE: AwsSecret = { provider: 'AWS', accessKeyId: 'AKIAEXAMPLE', secretAccessKey: 'example' };

let moto: Awaited<ReturnType<typeof startMoto>>;
let cloud: Cloud;

beforeAll(async () => {
  moto = await startMoto();
  const { url } = moto;
  cloud = new Cloud({ aws: url, googleToken: url, digitalOceanApi: url, digitalOceanOauth: url }, 60_000);
});
afterAll(() => moto?.stop());

const hoursUntil = (date: Date | null) => Math.round((Number(date) - Date.now()) / 3600_000);

test.each([
  ['a user', 'pull', 12, ANYONE],
  ['a user', 'push', 12, ANYONE],
  ['a role', 'pull', 1, { ...ANYONE, roleArn: ROLE }],
  ['a role', 'push', 12, { ...ANYONE, roleArn: ROLE }],
] as const)('%s gets a login to %s for %d h', async (_, access, hours, secret) => {
  const { expiresAt, ...login } = await cloud.registryLogin(secret, ECR, access);
  expect(login).toEqual({ username: 'AWS', password: '123456789012-auth-token' });
  expect(hoursUntil(expiresAt)).toBe(hours);
});

test("a repository is made once, however many ask, and in the host's region", async () => {
  await Promise.all([1, 2, 3].map(() => cloud.ensureRepository(ANYONE, ECR, 'shop/web')));
  await cloud.ensureRepository({ ...ANYONE, roleArn: ROLE }, ECR, 'shop/web');
  expect(await cloud.repositories(ANYONE, ECR)).toEqual(['shop/web']);
  expect(await cloud.repositories(ANYONE, '123456789012.dkr-ecr.eu-west-1.on.aws')).toEqual(['shop/web']);
  expect(await cloud.repositories(ANYONE, '123456789012.dkr.ecr-fips.us-east-1.amazonaws.com')).toEqual([]);
});

test("STS takes a role's EKS token to be from that role", async () => {
  const { token } = await cloud.clusterToken(ANYONE, {
    provider: 'AWS',
    name: 'shop',
    region: 'eu-west-1',
    roleArn: ROLE,
  });
  const { search, searchParams } = new URL(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString());
  // moto finds the service and the caller in this header alone.
  const authorization = `AWS4-HMAC-SHA256 Credential=${searchParams.get('X-Amz-Credential')}, Signature=none`;
  const response = await fetch(`${moto.url}/${search}`, { headers: { authorization } });
  expect(await response.text()).toContain('arn:aws:sts::123456789012:assumed-role/admin/fairlead');
});

describe('where signatures and policies are checked', () => {
  let user: AwsSecret;

  async function iam(Action: string, input: Record<string, string>): Promise<string> {
    const authorization = 'AWS4-HMAC-SHA256 Credential=AKIAEXAMPLE/20250101/us-east-1/iam/aws4_request, Signature=none';
    const body = new URLSearchParams({ Action, Version: '2010-05-08', UserName: 'reader', ...input });
    return (await fetch(moto.url, { method: 'POST', headers: { authorization }, body })).text();
  }

  const checkAfter = (requests: string) => fetch(`${moto.url}/moto-api/reset-auth`, { method: 'POST', body: requests });

  beforeAll(async () => {
    const Statement = [{ Effect: 'Allow', Action: 'ecr:GetAuthorizationToken', Resource: '*' }];
    await iam('CreateUser', {});
    await iam('PutUserPolicy', {
      PolicyName: 'login',
      PolicyDocument: JSON.stringify({ Version: '2012-10-17', Statement }),
    });
    const key = await iam('CreateAccessKey', {});
    const field = (name: string) => new RegExp(`<${name}>(.*?)<`).exec(key)?.[1] ?? '';
    user = { provider: 'AWS', accessKeyId: field('AccessKeyId'), secretAccessKey: field('SecretAccessKey') };
    await checkAfter('0');
  });
  afterAll(() => checkAfter('inf'));

  test('ecr:GetAuthorizationToken is all that a login needs', async () => {
    expect(await cloud.registryLogin(user, ECR, 'pull')).toMatchObject({ username: 'AWS' });
  });

  test('an unknown key and a wrong secret are refused', async () => {
    await expect(cloud.registryLogin(ANYONE, ECR, 'pull')).rejects.toBeInstanceOf(CredentialRejected);
    await expect(cloud.registryLogin({ ...user, secretAccessKey: 'wrong' }, ECR, 'pull')).rejects.toBeInstanceOf(
      CredentialRejected,
    );
  });

  test('a role that may not be assumed is named', async () => {
    await expect(cloud.repositories({ ...user, roleArn: ROLE }, ECR)).rejects.toMatchObject({
      code: 'FORBIDDEN',
      message: expect.stringContaining(`sts:AssumeRole on ${ROLE}`),
    });
  });
});
