import { createServer, type IncomingMessage } from 'node:http';
import { onTestFinished } from 'vitest';
import { type Access, uniqueName } from '../../lab/kube.ts';
import { listenOnLoopback } from '../../lab/ports.ts';
import { Wakeup } from '../../src/lib/wait.ts';
import { forwardTo } from './api-server-proxies.ts';
import type { TestGateway } from './gateway.ts';

export interface SeenRequest {
  verb: 'list' | 'probe' | 'watch' | 'get' | 'write';
  url: URL;
  isCompressed: boolean;
  /** The user that it impersonates. */
  as: unknown;
}

/** For one test: registers the control plane once more, behind a proxy that shows, refuses and holds back requests. */
export async function watchedLink(gateway: TestGateway, target: Access) {
  const changed = new Wakeup();
  const holding = new Set<SeenRequest['verb']>();
  const link = {
    cluster: uniqueName('watched'),
    seen: [] as SeenRequest[],
    /** Gives the status with which to refuse a request. */
    refuse: (_: SeenRequest): number | undefined => undefined,
    /** The verbs that were asked of a kind. */
    verbs: (plural: string) =>
      link.seen.filter(({ url }) => url.pathname.split('/').includes(plural)).map(({ verb }) => verb),
    /** Holds back the bodies of the answers to this verb, until the function that it returns is called. */
    hold(verb: SeenRequest['verb']) {
      holding.add(verb);
      return () => {
        holding.delete(verb);
        changed.wake();
      };
    },
    cut: () => server.closeAllConnections(),
  };
  const server = createServer((incoming, response) => {
    const request = describe(incoming);
    link.seen.push(request);
    const code = link.refuse(request);
    if (code) response.writeHead(code, code === 429 ? { 'retry-after': '1' } : {}).end();
    else forwardTo(target, () => changed.until(() => !holding.has(request.verb)))(incoming, response);
  });
  const clusters = [{ name: 'it', cluster: { server: `http://127.0.0.1:${await listenOnLoopback(server)}` } }];
  const contexts = [{ name: 'it', context: { cluster: 'it', user: 'it' } }];
  await gateway.register(
    link.cluster,
    JSON.stringify({ clusters, contexts, users: [{ name: 'it', user: {} }], 'current-context': 'it' }),
  );
  onTestFinished(async () => {
    await gateway.admin.mutate('clusterRemove', { cluster: link.cluster });
    server.close().closeAllConnections();
  });
  return link;
}

function describe({ method, url: path = '', headers }: IncomingMessage): SeenRequest {
  const url = new URL(path, 'http://127.0.0.1');
  const [limit, isWatch] = [url.searchParams.get('limit'), url.searchParams.has('watch')];
  const read = isWatch ? 'watch' : limit === null ? 'get' : limit === '1' ? 'probe' : 'list';
  return {
    verb: method === 'GET' ? read : 'write',
    url,
    isCompressed: headers['accept-encoding'] === 'gzip',
    as: headers['impersonate-user'],
  };
}
