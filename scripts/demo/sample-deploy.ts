import type { Gateway } from '../../src/gateway.ts';
import { Failure } from '../../src/lib/errors.ts';
import { CLUSTER } from './cluster.ts';

const START = 'mutation ($input: DeployStartInput!) { deployStart(input: $input) { run { id } } }';

/** Runs of one deploy are carried out in the order in which they were started. */
const REVISIONS = [
  { message: 'Add the feature flags', data: { newCheckout: 'off' } },
  { message: 'Turn the new checkout on', data: { newCheckout: 'on' } },
];

/** Starts two runs of a deploy `flags`, so that the dashboard has revisions to show and one to roll back to. */
export async function startSampleDeploy({ url, adminToken }: Gateway, namespace: string): Promise<void> {
  for (const { message, data } of REVISIONS) {
    const main = JSON.stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'flags' }, data });
    const input = { cluster: CLUSTER, namespace, name: 'flags', message, apps: [{ name: 'flags', main }] };
    const response = await fetch(`${url}/graphql`, {
      method: 'POST',
      headers: { authorization: `Bearer ${adminToken}`, 'content-type': 'application/json' },
      body: JSON.stringify({ query: START, variables: { input } }),
    });
    // Every GraphQL response has this shape.
    const { errors } = (await response.json()) as { errors?: { message: string }[] };
    if (errors) throw new Failure('UNAVAILABLE', `the sample deploy was refused: ${errors[0]?.message}`);
  }
}
