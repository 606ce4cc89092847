import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { type CryptoKey, exportJWK, generateKeyPair, type JWK, type JWTPayload, SignJWT } from 'jose';
import { uniqueName } from '../../lab/kube.ts';
import type { Client } from './client.ts';

export const AUDIENCE = 'fairlead';

export interface SigningKey {
  privateKey: CryptoKey;
  jwk: JWK & { alg: string };
}

export async function newSigningKey(alg = 'ES256'): Promise<SigningKey> {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  return { privateKey, jwk: { ...(await exportJWK(publicKey)), alg, kid: randomUUID() } };
}

/** An issuer on loopback that publishes its keys and signs whatever it is asked to. */
export class StandInIssuer {
  /** As an identity provider. */
  readonly name = uniqueName('idp');
  url = '';
  /** Those that it publishes. The last one signs. */
  keys: SigningKey[] = [];
  isDown = false;
  /** How often it has been asked for its discovery document, which each fetch of its keys starts with. */
  fetches = 0;
  readonly #server = createServer((request, response) => {
    const isKeys = request.url === '/keys';
    if (!isKeys) this.fetches++;
    const body = isKeys
      ? { keys: this.keys.map(({ jwk }) => jwk) }
      : { issuer: this.url, jwks_uri: `${this.url}/keys` };
    response.writeHead(this.isDown ? 503 : 200).end(JSON.stringify(body));
  });

  async start(): Promise<this> {
    this.keys = [await newSigningKey()];
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${Reflect.get(Object(this.#server.address()), 'port')}`;
    return this;
  }

  /** Makes it an identity provider of a gateway. */
  async addTo(admin: Client, settings: object = {}): Promise<this> {
    await admin.mutate('identityProviderCreate', {
      name: this.name,
      issuer: this.url,
      audiences: [AUDIENCE],
      ...settings,
    });
    return this;
  }

  /** Gives the new grant's id. */
  async grant(admin: Client, input: object): Promise<string> {
    const made = await admin.mutate<{ grant: { id: string } }>(
      'grantCreate',
      { identityProvider: this.name, ...input },
      'grant { id }',
    );
    return made.grant.id;
  }

  /** A token that is good for an hour, unless the claims say otherwise. */
  token(claims: JWTPayload, key = this.keys.at(-1)): Promise<string> {
    if (!key) throw new Error('the issuer has no key');
    const payload = {
      iss: this.url,
      aud: AUDIENCE,
      exp: Math.floor(Date.now() / 1000) + 3600,
      jti: randomUUID(),
      ...claims,
    };
    return new SignJWT(payload).setProtectedHeader({ alg: key.jwk.alg, kid: key.jwk.kid }).sign(key.privateKey);
  }

  stop(): void {
    this.#server.close().closeAllConnections();
  }
}
