import type { CloudCluster } from '../../cloud/secret.ts';
import { Failure } from '../../lib/errors.ts';
import type { CredentialSecrets } from './credential-secrets.ts';

/** A cluster that turns down every token must not cost a request to the cloud for each of its retries. */
const RETRY_MS = 10_000;

/** A source of one cluster's token. It mints another at half the token's life, and after the cluster has rejected it. */
export function clusterTokens(secrets: CredentialSecrets, credentialId: string, cluster: CloudCluster) {
  let held: { token: string; mintedAt: number; expiresAt: number } | undefined;
  return async (wasRejected: boolean): Promise<string> => {
    const now = Date.now();
    if (held && now < (held.mintedAt + held.expiresAt) / 2 && !(wasRejected && now > held.mintedAt + RETRY_MS)) {
      return held.token;
    }
    try {
      const minted = await secrets.use(credentialId, (secret) => secrets.cloud.clusterToken(secret, cluster));
      held = { token: minted.token, mintedAt: now, expiresAt: minted.expiresAt.getTime() };
      secrets.renewals.ok++;
      return held.token;
    } catch (error) {
      secrets.renewals.failed++;
      if (held && !wasRejected && now < held.expiresAt) return held.token;
      // Whoever sent the query is not at fault, so it is not their FORBIDDEN or INVALID_INPUT.
      throw error instanceof Failure ? new Failure('UNAVAILABLE', `no token for the cluster: ${error.message}`) : error;
    }
  };
}
