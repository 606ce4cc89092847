import http from 'node:http';
import https from 'node:https';
import type { Endpoint } from './endpoint.ts';

/** A keep-alive pool for one endpoint. A new TLS connection for each request would cost 10 ms of CPU against 0.6. */
export async function createAgent({ server, proxy, lookup }: Endpoint): Promise<http.Agent> {
  // Like kubectl, it trusts the authority that it is given even if that is not a root, as an intermediate is not.
  const options = { keepAlive: true, maxFreeSockets: 32, allowPartialTrustChain: true, lookup };
  const secure = server.protocol === 'https:';
  if (!proxy) return secure ? new https.Agent(options) : new http.Agent(options);
  if (proxy.protocol.startsWith('socks')) {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    // As with kubectl, it is the proxy that resolves the server's name.
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), { ...options, socketOptions: { lookup } });
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent');
  // hpagent passes these on whole, though its type names only a few.
  const proxyRequestOptions = { lookup, rejectUnauthorized: true };
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy, proxyRequestOptions });
}
