import { randomUUID, sign, X509Certificate } from 'node:crypto';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { Login } from '../src/lib/login.ts';
import type { KeyPair } from './certificates.ts';
import { listenOnLoopback } from './ports.ts';

export interface Asked {
  url: URL;
  headers: IncomingHttpHeaders;
}

export interface Answer {
  status?: number;
  headers?: Record<string, string | string[]>;
  /** Text is sent as it is, and anything else as JSON. */
  body?: unknown;
}

/** With no answer, the response is left open. */
export type Script = (asked: Asked, response: ServerResponse) => Answer | undefined;

export interface StandIn {
  host: string;
  origin: string;
  requests: Asked[];
  stop(): Promise<void>;
}

/** The issuer of the token server's tokens, and the service that they are for. */
export const TOKEN_PARTIES = { issuer: 'lab-tokens', service: 'lab, the registry' };

/** A server on loopback that answers by `script`, for what a real registry cannot be made to do. */
export async function startStandIn(script: Script): Promise<StandIn> {
  const requests: Asked[] = [];
  const server = createServer(({ url, headers }, response) => {
    const asked = { url: new URL(`http://${headers.host}${url}`), headers };
    requests.push(asked);
    const answer = script(asked, response);
    if (!answer) return;
    response.writeHead(answer.status ?? 200, answer.headers);
    response.end(typeof answer.body === 'string' ? answer.body : JSON.stringify(answer.body));
  });
  const host = `127.0.0.1:${await listenOnLoopback(server)}`;
  const stop = () => new Promise<void>((resolve) => server.close(() => resolve()).closeAllConnections());
  return { host, origin: `http://${host}`, requests, stop };
}

export function basicHeader({ username, password }: Login): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** The token server of a real registry. It grants the login all that it asks for, and others pulls under `public/`. */
export function startTokenServer(authority: KeyPair, currentLogin: () => Login | undefined): Promise<StandIn> {
  return startStandIn(({ url, headers: { authorization } }) => {
    const login = currentLogin();
    if (authorization && authorization !== (login && basicHeader(login))) {
      return { status: 401, body: { details: 'incorrect username or password' } };
    }
    const asked = url.searchParams.getAll('scope');
    const granted = asked.filter((scope) => authorization || /^repository:public\/.*:pull$/.test(scope));
    return { body: { token: signToken(authority, url.searchParams.get('service') ?? '', granted) } };
  });
}

export function signToken({ cert, key }: KeyPair, service: string, scopes: string[]): string {
  const now = Math.floor(Date.now() / 1000);
  const access = scopes.map((scope) => {
    const [type, name, actions = ''] = scope.split(':');
    return { type, name, actions: actions.split(',') };
  });
  const header = { typ: 'JWT', alg: 'ES256', x5c: [new X509Certificate(cert).raw.toString('base64')] };
  const claims = { iss: TOKEN_PARTIES.issuer, aud: service, nbf: now, exp: now + 300, jti: randomUUID(), access };
  const signed = [header, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  return `${signed}.${sign('sha256', Buffer.from(signed), { key, dsaEncoding: 'ieee-p1363' }).toString('base64url')}`;
}
