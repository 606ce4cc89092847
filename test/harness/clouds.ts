import { uniqueName } from '../../lab/kube.ts';
import type { CloudEndpoints } from '../../src/cloud/cloud.ts';
import type { Client } from './client.ts';

/** The settings that send all of a gateway's requests for clouds to these endpoints. */
export function cloudSettings(endpoints: Required<CloudEndpoints>): Record<string, string> {
  return {
    AWS_ENDPOINT_URL: endpoints.aws,
    FAIRLEAD_GOOGLE_TOKEN_URL: endpoints.googleToken,
    FAIRLEAD_ARTIFACT_REGISTRY_API_URL: endpoints.artifactRegistry,
    FAIRLEAD_DIGITALOCEAN_API_URL: endpoints.digitalOceanApi,
    FAIRLEAD_DIGITALOCEAN_REFRESH_URL: endpoints.digitalOceanOauth,
  };
}

/** Stores a credential under a new name, which it returns. */
export async function createCredential(client: Client, secret: object): Promise<string> {
  const name = uniqueName('credential');
  await client.mutate('credentialCreate', { name, secret });
  return name;
}
