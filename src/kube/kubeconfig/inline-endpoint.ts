import { X509Certificate } from 'node:crypto';
import { validateHeaderValue } from 'node:http';
import { createSecureContext } from 'node:tls';
import { invalid } from '../../lib/errors.ts';
import type { ClientCredentials, Endpoint } from '../client/endpoint.ts';
import type { Context, UserEntry } from './kubeconfig.ts';

/** The endpoint that a context spells out in its own text. Paths and commands in it are never looked at. */
export function inlineEndpoint({ cluster, user, namespace }: Context): Endpoint {
  const ca = decode(cluster['certificate-authority-data']);
  const insecure = cluster['insecure-skip-tls-verify'] === true;
  if (ca)
    check(
      () => new X509Certificate(ca.toString()),
      'certificate-authority-data is not a base64-encoded PEM certificate',
    );
  if (ca && insecure) throw invalid('kubeconfig', 'give a certificate authority or insecure-skip-tls-verify, not both');
  if (!cluster.server) throw invalid('kubeconfig', 'the cluster has no server');

  const usesTls = ca || insecure || user['client-certificate-data'];
  const server = cluster.server.includes('://') ? cluster.server : `${usesTls ? 'https' : 'http'}://${cluster.server}`;
  const url = address('server', server, ['https:', 'http:']);
  const credentials = inlineCredentials(userFor(url, user));
  return {
    server: url,
    proxy: cluster['proxy-url']
      ? address('proxy-url', cluster['proxy-url'], ['https:', 'http:', 'socks5:'])
      : undefined,
    tls: { ca, servername: cluster['tls-server-name'], rejectUnauthorized: !insecure },
    namespace,
    impersonates: !!user.as,
    credentials: async () => credentials,
  };
}

/** Like kubectl, the gateway sends no secret over plain HTTP. */
export function userFor(server: URL, user: UserEntry): UserEntry {
  return server.protocol === 'https:' ? user : withoutLogin(user);
}

/** The user with its impersonation settings, and without its credentials. */
export function withoutLogin(user: UserEntry): UserEntry {
  return {
    as: user.as,
    'as-uid': user['as-uid'],
    'as-groups': user['as-groups'],
    'as-user-extra': user['as-user-extra'],
  };
}

export function inlineCredentials(user: UserEntry): ClientCredentials {
  if (user.token && (user.username ?? user.password)) {
    throw invalid('kubeconfig', 'give the user a token or a username and password, not both');
  }
  if (!user.as && (user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length)) {
    throw invalid('kubeconfig', 'as-uid, as-groups and as-user-extra need `as`, the user to impersonate');
  }
  const cert = decode(user['client-certificate-data']);
  const key = decode(user['client-key-data']);
  if (cert && !key) throw invalid('kubeconfig', 'the user has a client certificate but no client-key-data');
  if (cert)
    check(() => createSecureContext({ cert, key }), 'the client certificate and key are not a PEM pair in base64');

  const headers: ClientCredentials['headers'] = {};
  const token = user.token ?? user['auth-provider']?.config?.['id-token'];
  if (token) headers.authorization = `Bearer ${token.trim()}`;
  else if (user.username) {
    headers.authorization = `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
  }
  if (user.as) headers['impersonate-user'] = user.as;
  if (user['as-uid']) headers['impersonate-uid'] = user['as-uid'];
  if (user['as-groups']?.length) headers['impersonate-group'] = user['as-groups'];
  for (const [name, values] of Object.entries(user['as-user-extra'] ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(name)}`] = values;
  }
  for (const [name, value] of Object.entries(headers)) {
    check(() => validateHeaderValue(name, String(value)), `the user's ${name} value holds a line break or the like`);
  }
  return cert ? { headers, cert, key } : { headers };
}

function address(field: string, text: string, protocols: string[]): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && protocols.includes(url.protocol)) return url;
  throw invalid('kubeconfig', `${field} is not a URL that starts with ${protocols.map((p) => `${p}//`).join(' or ')}`);
}

function decode(base64: string | undefined): Buffer | undefined {
  return base64 === undefined ? undefined : Buffer.from(base64, 'base64');
}

/** The library's own message is dropped, since it may quote the secret. */
function check(attempt: () => unknown, message: string): void {
  try {
    attempt();
  } catch {
    throw invalid('kubeconfig', message);
  }
}
