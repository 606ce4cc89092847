import { afterAll } from 'vitest';
import { type Access, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { type FaultProxy, startProxy } from '../../lab/proxy.ts';
import type { TestGateway } from './gateway.ts';

/** For the tests of one file: each call registers a control plane once more, behind a link that the test can break. */
export function useFaultyLinks(gateway: TestGateway) {
  const proxies: FaultProxy[] = [];
  afterAll(() => Promise.all(proxies.map((proxy) => proxy.stop())));
  return async (target: Access & { port: number }) => {
    const proxy = await startProxy(target.port);
    proxies.push(proxy);
    const cluster = uniqueName('faulty');
    await gateway.register(cluster, kubeconfigFor({ ...target, server: `https://127.0.0.1:${proxy.port}` }));
    return { proxy, cluster };
  };
}
