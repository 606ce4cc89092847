import type { V1Deployment } from '@kubernetes/client-node';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { startStandInKubelet } from '../../lab/stand-in-kubelet.ts';
import type { PodOptions } from '../../lab/stand-in-pod.ts';
import { buildDashboard, serveDashboard } from '../../scripts/demo/dashboard.ts';
import { useBrowser } from './browser.ts';
import { Dashboard } from './dashboard.ts';
import { Deployer } from './deploys.ts';
import { TestGateway } from './gateway.ts';
import { Workloads } from './workloads.ts';

export type DashboardLab = ReturnType<typeof useDashboardLab>;

/** A control plane of its own, since the tests give it a metrics API and thousands of objects. */
async function startServers() {
  const gateway = new TestGateway({}, { probeMs: 1000 });
  const [cluster] = await Promise.all([startControlPlane(), gateway.start(), buildDashboard()]);
  const kube = new Kube(cluster);
  const kubelet = await startStandInKubelet(kube);
  const clusterLink = await startProxy(cluster.port);
  await gateway.register('lab', kubeconfigFor({ ...cluster, server: `https://127.0.0.1:${clusterLink.port}` }));
  async function stop(): Promise<void> {
    await Promise.all([gateway.stop(), kubelet.stop()]);
    await Promise.all([clusterLink.stop(), cluster.stop()]);
  }
  return { gateway, cluster, clusterLink, kube, kubelet, stop };
}

/** For the tests of one file: one build, gateway and cluster. Each call gives a new namespace. */
export function useDashboardLab() {
  const newProfile = useBrowser();
  let servers: Awaited<ReturnType<typeof startServers>>;
  let site: Awaited<ReturnType<typeof serveDashboard>>;
  beforeAll(async () => {
    servers = await startServers();
    site = await serveDashboard(servers.gateway.url);
  });
  afterAll(() => Promise.all([site?.stop(), servers?.stop()]));

  /** Vite allows one preview server for a project, so the present one ends first. */
  async function serveInFrontOf(gatewayUrl: string): Promise<void> {
    await site.stop();
    site = await serveDashboard(gatewayUrl);
  }

  return async () => {
    const { gateway, kube, kubelet } = servers;
    const namespace = await kube.createNamespace('shop');
    const at = new Workloads(kube, gateway.admin, namespace);

    /** A link into the namespace, with the admin token, unless `route` says otherwise. */
    async function open(route: Record<string, string> = {}): Promise<Dashboard> {
      const { origin } = site;
      const fields = Object.entries({ token: gateway.admin.token ?? '', namespace, ...route });
      const fragment = fields.map(([name, value]) => `${name}=${encodeURIComponent(value)}`).join('&');
      return Dashboard.open(await newProfile(origin), `${origin}/#${fragment}`);
    }

    /** A Deployment of the stand-in kubelet's pods. It is paused, so that its controller makes no ReplicaSet. */
    async function standInDeployment(name: string) {
      const ownerOf = async (kind: 'Deployment' | 'ReplicaSet') => {
        const { metadata } = await kube.get<V1Deployment>(at.path(kind, name));
        return [{ apiVersion: 'apps/v1', kind, name, uid: metadata?.uid ?? '' }];
      };
      await at.run('Deployment', name, at.podSpec(), { replicas: 0, paused: true });
      await at.run('ReplicaSet', name, at.podSpec(), { replicas: 0 });
      await kube.patch(at.path('ReplicaSet', name), { metadata: { ownerReferences: await ownerOf('Deployment') } });
      const ownerReferences = await ownerOf('ReplicaSet');
      return (pod: string, options?: Partial<PodOptions>) =>
        kubelet.createPod({ namespace, name: pod, ownerReferences, ...options });
    }

    /** Until the test ends, the page talks to the gateway on this port, over a link that the test can break. */
    async function linkToGateway(port: number) {
      const link = await startProxy(port);
      onTestFinished(link.stop);
      onTestFinished(() => serveInFrontOf(gateway.url));
      await serveInFrontOf(`http://127.0.0.1:${link.port}`);
      return link;
    }

    /** Pod fields for the stand-in node. Such a pod's status is only what the test reports, and it is deleted at once. */
    const onNode = {
      nodeName: kubelet.nodeName,
      tolerations: [{ operator: 'Exists' }],
      terminationGracePeriodSeconds: 0,
    };
    const deployer = new Deployer(kube, gateway.admin, namespace);
    return {
      ...servers,
      origin: site.origin,
      namespace,
      at,
      onNode,
      deployer,
      newProfile,
      open,
      standInDeployment,
      linkToGateway,
    };
  };
}
