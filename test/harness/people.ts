import { afterAll, beforeAll } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import type { KeyOptions, TestGateway } from './gateway.ts';
import { StandInIssuer } from './issuer.ts';

/** For the tests of one file: an identity provider of the gateway. Call it after `useGateway`. */
export function useIssuer(gateway: TestGateway) {
  const issuer = new StandInIssuer();
  beforeAll(async () => {
    await (await issuer.start()).addTo(gateway.admin);
  });
  afterAll(() => issuer.stop());

  /** A new person with these grants. `subject` is how a cluster's RBAC names them. */
  async function person(...grants: KeyOptions[]) {
    const user = uniqueName('person');
    const grantIds: string[] = [];
    for (const grant of grants) grantIds.push(await issuer.grant(gateway.admin, { user, ...grant }));
    const subject = { kind: 'User', name: `${issuer.name}:${user}` } as const;
    return Object.assign(gateway.client(await issuer.token({ sub: user })), { user, grantIds, subject });
  }
  return { issuer, person };
}
