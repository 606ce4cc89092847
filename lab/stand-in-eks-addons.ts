import { createServer, type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { listenOnLoopback } from './ports.ts';

const ADDON = /^\/clusters\/([^/]+)\/addons(?:\/([^/]+))?$/;

/** moto lacks EKS's add-ons. This answers for them, after EKS's API reference, and passes all else on to moto. */
export async function startEksAddons(moto: string): Promise<{ url: string; stop(): void }> {
  const addons = new Map<string, object>();

  async function answer(incoming: IncomingMessage, { pathname, searchParams }: URL): Promise<object | undefined> {
    if (pathname === '/addons/supported-versions') {
      const clusterVersion = searchParams.get('kubernetesVersion');
      const addonVersions = [
        {
          addonVersion: `v${clusterVersion}.0-eksbuild.1`,
          compatibilities: [{ clusterVersion, defaultVersion: true }],
        },
      ];
      return { addons: [{ addonName: searchParams.get('addonName'), addonVersions }] };
    }
    if (incoming.method === 'POST') {
      const given: { addonName?: string } = Object.assign({}, await json(incoming));
      const clusterName = ADDON.exec(pathname)?.[1];
      const addonArn = `arn:aws:eks:eu-west-1:123456789012:addon/${clusterName}/${given.addonName}/1`;
      const addon = { ...given, clusterName, addonArn, status: 'ACTIVE', createdAt: 1, modifiedAt: 1 };
      addons.set(`${pathname}/${given.addonName}`, addon);
      return { addon };
    }
    const addon = addons.get(pathname);
    if (incoming.method === 'DELETE') addons.delete(pathname);
    return addon && { addon };
  }

  const server = createServer(async (incoming, response) => {
    const url = new URL(incoming.url ?? '', moto);
    if (url.pathname === '/addons/supported-versions' || ADDON.test(url.pathname)) {
      const body = await answer(incoming, url);
      response.writeHead(body ? 200 : 404, body ? {} : { 'x-amzn-errortype': 'ResourceNotFoundException' });
      return void response.end(JSON.stringify(body ?? { message: 'No such add-on' }));
    }
    const onward = request(url, { method: incoming.method, headers: incoming.headers }, (answered) => {
      answered.pipe(response.writeHead(answered.statusCode ?? 502, answered.headers));
    });
    incoming.pipe(onward).on('error', () => response.destroy());
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  return { url, stop: () => server.close().closeAllConnections() };
}
