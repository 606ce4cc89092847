import { expect, onTestFinished, test, vi } from 'vitest';
import { clusterTokens } from '../../src/features/credentials/cluster-tokens.ts';
import type { CredentialSecrets } from '../../src/features/credentials/credential-secrets.ts';
import { Failure } from '../../src/lib/errors.ts';

test('a token is renewed at half its life and after a rejection, and outlasts a cloud that is down', async () => {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  let [minted, isDown] = [0, false];
  const use = async () => {
    if (isDown) throw new Failure('FORBIDDEN', 'the cloud says no');
    return { token: `token ${++minted}`, expiresAt: new Date(Date.now() + 600_000) };
  };
  const next = clusterTokens({ use, renewals: { ok: 0, failed: 0 } } as unknown as CredentialSecrets, 'crd_1', {
    provider: 'GOOGLE',
  });
  const at = (seconds: number, wasRejected = false) => {
    vi.setSystemTime(seconds * 1000);
    return next(wasRejected);
  };
  expect([await at(0), await at(299), await at(300)]).toEqual(['token 1', 'token 1', 'token 2']);
  expect([await at(305, true), await at(311, true)]).toEqual(['token 2', 'token 3']);
  isDown = true;
  expect(await at(900)).toBe('token 3');
  await expect(at(911)).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    message: 'no token for the cluster: the cloud says no',
  });
});
