import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Access } from '../../lab/kube.ts';
import { systemCode } from '../../src/lib/errors.ts';
import { retry } from '../../src/lib/retry.ts';
import { forwardTo } from '../harness/api-server-proxies.ts';

/** Sealed values hold this address, so it cannot change. It is below the lab's ports and the ephemeral ones. */
export const HOST = '127.0.0.1:19417';

/** What a release's database was written with. */
export const STORED = {
  namespace: 'released',
  adminToken: 'the-admin-token-of-a-release',
  secretKey: 'the-secret-key-of-a-release',
  login: { username: 'robot', password: 'the-registry-password' },
  cloudToken: 'dop_v1_of_a_release',
};

/** Plays all that a release's database points at: its cluster, a registry, a webhook's receiver and DigitalOcean. */
export async function startOutside(cluster: Access) {
  const forward = forwardTo(cluster);
  const basic = `Basic ${btoa(`${STORED.login.username}:${STORED.login.password}`)}`;
  const deliveries: { headers: IncomingHttpHeaders; body: string }[] = [];
  const server = createServer(async (request, response) => {
    const { url = '', headers } = request;
    const answer = (isAllowed: boolean, body: object) =>
      response
        .writeHead(isAllowed ? 200 : 401, { 'content-type': 'application/json', 'www-authenticate': 'Basic realm="r"' })
        .end(JSON.stringify(body));
    if (url === '/hook') {
      deliveries.push({ headers, body: await text(request) });
      response.end();
    } else if (url.startsWith('/digitalocean/')) {
      answer(headers.authorization === `Bearer ${STORED.cloudToken}`, { repositories: [{ name: 'web' }] });
    } else if (url.startsWith('/v2/')) answer(headers.authorization === basic, { repositories: ['shop/web'] });
    else forward(request, response);
  });
  // Another checkout's tests may have the port for a few seconds.
  const listen = () => once(server.listen(Number(HOST.split(':')[1]), '127.0.0.1'), 'listening');
  await retry(listen, { when: (error) => systemCode(error) === 'EADDRINUSE', maxMs: 60_000 });
  return {
    deliveries,
    settings: {
      FAIRLEAD_DIGITALOCEAN_API_URL: `http://${HOST}/digitalocean`,
      // Nothing may be pruned, however old the release is.
      FAIRLEAD_RUN_DAYS: '36500',
      FAIRLEAD_ACTIVITY_DAYS: '36500',
    },
    stop: () => server.close().closeAllConnections(),
  };
}
