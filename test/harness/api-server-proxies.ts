import { readFileSync } from 'node:fs';
import { createServer as createHttpServer, type RequestListener } from 'node:http';
import { createServer as createHttpsServer, request } from 'node:https';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { type Duplex, pipeline, Transform } from 'node:stream';
import { createKey } from '../../lab/certificates.ts';
import type { Access } from '../../lab/kube.ts';
import { listenOnLoopback } from '../../lab/ports.ts';
import { run } from '../../lab/workspace.ts';

const RANCHER_PREFIX = '/k8s/clusters/c-m-7xk2q9fd';
export const RANCHER_TOKEN = 'kubeconfig-user-4h8zq:w7m2xkq9c5vd';
export const LOGIN = { username: 'admin', password: 'c0ffee-and-cake' };

export type ApiServerProxies = Awaited<ReturnType<typeof startApiServerProxies>>;

/** What may stand between a client and an API server. Each leads to this control plane, whatever it is asked for. */
export async function startApiServerProxies(plane: Access & { port: number; folder: string }) {
  const sockets = new Set<Socket>();
  const servers: Server[] = [];
  const listen = (server: Server) => {
    servers.push(server.on('connection', (socket) => sockets.add(socket)));
    return listenOnLoopback(server);
  };
  const tunnel = (client: Duplex) => pipeline(client, connect(plane.port, '127.0.0.1'), client, () => client.destroy());
  const forward = forwardTo(plane);

  const logins = [`Bearer ${RANCHER_TOKEN}`, `Basic ${btoa(`${LOGIN.username}:${LOGIN.password}`)}`];
  const intermediate = await issueIntermediate(plane.folder);
  const rancher = createHttpsServer(intermediate, (incoming, response) => {
    if (!logins.includes(incoming.headers.authorization ?? '')) response.writeHead(401).end();
    else if (!incoming.url?.startsWith(`${RANCHER_PREFIX}/`)) response.writeHead(404).end();
    else forward(Object.assign(incoming, { url: incoming.url.slice(RANCHER_PREFIX.length) }), response);
  });
  const plain = createHttpServer((incoming, response) =>
    incoming.headers.authorization ? response.writeHead(400).end() : forward(incoming, response),
  );
  const httpProxy = createHttpServer().on('connect', (_, client) => {
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    tunnel(client);
  });
  const socksProxy = createServer((client) => {
    client.on('error', () => client.destroy());
    client.once('data', () => {
      client.write(Buffer.from([5, 0]));
      client.once('data', () => {
        client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
        tunnel(client);
      });
    });
  });

  return {
    /** Serves the cluster under a prefix, for logins of its own. Its certificate is not a root. */
    rancher: { server: `https://127.0.0.1:${await listen(rancher)}${RANCHER_PREFIX}`, ca: intermediate.cert },
    /** As `kubectl proxy`, but it refuses a request that carries credentials. */
    plain: `http://127.0.0.1:${await listen(plain)}`,
    httpProxy: `http://127.0.0.1:${await listen(httpProxy)}`,
    socksProxy: `socks5://127.0.0.1:${await listen(socksProxy)}`,
    stop() {
      for (const socket of sockets) socket.destroy();
      for (const server of servers) server.close();
    },
  };
}

/** Passes a request on to the API server as its admin. Each part of an answer waits for `released`. */
export function forwardTo({ server, token, ca }: Access, released?: () => Promise<unknown>): RequestListener {
  return (incoming, response) => {
    const { accept = '*/*', 'content-type': type = 'application/json', 'content-length': length } = incoming.headers;
    const body = { 'content-type': type, ...(length && { 'content-length': length }) };
    const { 'accept-encoding': encoding = 'identity' } = incoming.headers;
    const as = Object.fromEntries(
      Object.entries(incoming.headersDistinct).filter(([name]) => name.startsWith('impersonate-')),
    );
    const headers = { accept, 'accept-encoding': encoding, ...body, ...as, authorization: `Bearer ${token}` };
    const outgoing = request(server, { method: incoming.method, path: incoming.url, headers, ca }, (answer) => {
      // A quiet watch has nothing but its headers.
      response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      const held = new Transform({
        transform: (chunk, _, done) => void Promise.resolve(released?.()).then(() => done(null, chunk)),
      });
      pipeline(answer, held, response, () => answer.destroy());
    });
    incoming.pipe(outgoing.on('error', () => response.destroy()));
  };
}

async function issueIntermediate(cwd: string) {
  const key = createKey(join(cwd, 'front.key'));
  const subject = ['-config', 'openssl.cnf', '-key', 'front.key', '-subj', '/CN=front'];
  const input = await run('openssl', ['req', '-new', ...subject], { cwd });
  const signing = ['-CA', 'tls.crt', '-CAkey', 'tls.key', '-set_serial', '1', '-out', 'front.crt'];
  const extensions = ['-extfile', 'openssl.cnf', '-extensions', 'authority'];
  await run('openssl', ['x509', '-req', ...signing, ...extensions], { cwd, input });
  return { key, cert: readFileSync(join(cwd, 'front.crt'), 'utf8') };
}
