import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { createAuthority } from '../../lab/certificates.ts';
import { uniqueName } from '../../lab/kube.ts';
import { listenOnLoopback } from '../../lab/ports.ts';
import { Workspace } from '../../lab/workspace.ts';
import { OwnKubeconfig } from '../../src/kube/kubeconfig/own-kubeconfig.ts';

const workspace = new Workspace('oidc');
const authority = await createAuthority(workspace.folder);
const idToken = (seconds: number, sub = '') =>
  `e30.${Buffer.from(JSON.stringify({ sub, exp: Date.now() / 1000 + seconds })).toString('base64url')}.c2ln`;

/** The refresh tokens that are good, each once, with the lifetime of the id-tokens that they give. */
const grants = new Map<string, number>();
const server = createServer(authority, async (request, response) => {
  if (request.method === 'GET') return response.end(JSON.stringify({ token_endpoint: `${issuer}/token` }));
  const form = new URLSearchParams(await text(request));
  const refuse = (status: number, error: string) => response.writeHead(status).end(JSON.stringify({ error }));
  if (form.get('client_secret') !== 'hush') return refuse(401, 'invalid_client');
  const [spent, next] = [form.get('refresh_token') ?? '', uniqueName('refresh')];
  const seconds = grants.get(spent);
  if (seconds === undefined) return refuse(400, 'invalid_grant');
  grants.set(next, seconds).delete(spent);
  return response.end(JSON.stringify({ id_token: idToken(seconds, next), refresh_token: next }));
});
const issuer = `https://127.0.0.1:${await listenOnLoopback(server)}`;
afterAll(() => workspace.remove().finally(() => server.close()));

function expiredLogin(seconds: number, write = (config: object) => `# mine\n${stringify(config)}`) {
  const [path, refreshToken] = [workspace.path(uniqueName('config')), uniqueName('refresh')];
  grants.set(refreshToken, seconds);
  const config = {
    'idp-issuer-url': issuer,
    'idp-certificate-authority-data': btoa(authority.cert),
    'client-id': 'kubectl',
    'client-secret': 'hush',
    'id-token': idToken(-60),
    'refresh-token': refreshToken,
  };
  const file = {
    shared: config,
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'u', user: { 'auth-provider': { name: 'oidc', config: { ...config } } } }],
    contexts: ['a', 'b'].map((name) => ({ name, context: { cluster: 'c', user: 'u' } })),
  };
  writeFileSync(path, write(file), { mode: 0o600 });
  const own = new OwnKubeconfig({ KUBECONFIG: path });
  const bearer = async (context = 'a') => (await own.endpoint(context).credentials(false)).headers.authorization;
  return {
    path,
    bearer,
    refreshToken,
    saved: () => parse(readFileSync(path, 'utf8')).users[0].user['auth-provider'].config,
  };
}

test('an expired id-token is refreshed once for all contexts, and the new tokens are saved', async () => {
  const { path, bearer, saved } = expiredLogin(3600);
  const bearers = [...(await Promise.all([bearer('a'), bearer('b')])), await bearer()];
  expect(bearers).toEqual(Array(3).fill(`Bearer ${saved()['id-token']}`));
  expect(grants.has(saved()['refresh-token'])).toBe(true);
  expect([readFileSync(path, 'utf8').split('\n')[0], statSync(path).mode & 0o777]).toEqual(['# mine', 0o600]);
});

test('a kubeconfig in JSON stays JSON', async () => {
  const { path, bearer } = expiredLogin(3600, JSON.stringify);
  const token = String(await bearer()).replace('Bearer ', '');
  expect(JSON.parse(readFileSync(path, 'utf8')).users[0].user['auth-provider'].config['id-token']).toBe(token);
});

test('a rotated refresh token is kept in memory if it cannot be saved', async () => {
  const throughAlias = (file: object) =>
    stringify(file)
      .replace('shared:', 'shared: &shared')
      .replace(/config:\n( {10}.*\n)+/, 'config: *shared\n');
  const { bearer, saved, refreshToken } = expiredLogin(0, throughAlias);
  expect(new Set([await bearer(), await bearer(), await bearer()]).size).toBe(3);
  expect(saved()['refresh-token']).toBe(refreshToken);
});

test('a refusal gives its reason, and no token', async () => {
  const { bearer, refreshToken } = expiredLogin(3600);
  grants.delete(refreshToken);
  await expect(bearer()).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    message:
      "the kubeconfig's OIDC id-token has expired and cannot be refreshed: the issuer gave no id_token (invalid_grant)",
  });
});
