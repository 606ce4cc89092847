import { createServer } from 'node:https';
import { retry } from '../src/lib/retry.ts';
import { selfSigned } from './certificates.ts';
import { type Kube, KubeError } from './kube.ts';
import { listenOnLoopback } from './ports.ts';

export type Quantities = { cpu: string; memory: string };

export interface Measurements {
  nodes: { name: string; usage: Quantities }[];
  pods: { namespace: string; name: string; containers: { name: string; usage: Quantities }[] }[];
}

export interface StandInMetrics {
  /** What it serves. */
  measurements: Measurements;
  /** The paths of the lists that it has been asked for. */
  readonly lists: string[];
  /** Stops serving, and leaves the API registered, as a metrics-server that has crashed does. */
  crash(): void;
  stop(): Promise<void>;
}

const [GROUP, VERSION] = ['metrics.k8s.io', 'v1beta1'];
const BASE = `/apis/${GROUP}/${VERSION}`;
const API_SERVICES = '/apis/apiregistration.k8s.io/v1/apiservices';
const SERVICES = '/api/v1/namespaces/kube-system/services';
const KINDS = { nodes: 'NodeMetrics', pods: 'PodMetrics' };

const DISCOVERY = {
  kind: 'APIResourceList',
  apiVersion: 'v1',
  groupVersion: `${GROUP}/${VERSION}`,
  resources: Object.entries(KINDS).map(([name, kind]) => ({
    name,
    kind,
    singularName: '',
    namespaced: name === 'pods',
    verbs: ['get', 'list'],
  })),
};

/** Serves metrics-server's lists as an aggregated API of a real API server. Like the real one, it does not page. */
export async function startStandInMetrics(kube: Kube): Promise<StandInMetrics> {
  const server = createServer({ ...(await selfSigned()), keepAliveTimeout: 0 }, (request, response) => {
    const { pathname } = new URL(request.url ?? '/', 'https://localhost');
    const body = pathname === BASE ? DISCOVERY : listAt(pathname, standIn.measurements);
    if (body && body !== DISCOVERY) standIn.lists.push(pathname);
    response.writeHead(body ? 200 : 404, { 'content-type': 'application/json' }).end(JSON.stringify(body ?? {}));
  });
  const standIn: StandInMetrics = {
    measurements: { nodes: [], pods: [] },
    lists: [],
    crash() {
      server.close();
      server.closeAllConnections();
    },
    async stop() {
      standIn.crash();
      await kube.deleteIfPossible(`${API_SERVICES}/${VERSION}.${GROUP}`);
      await kube.deleteIfPossible(`${SERVICES}/metrics-server`);
    },
  };
  const service = { namespace: 'kube-system', name: 'metrics-server', port: await listenOnLoopback(server) };
  await kube.post(SERVICES, {
    metadata: { name: service.name },
    spec: { type: 'ExternalName', externalName: 'localhost' },
  });
  await kube.post(API_SERVICES, {
    metadata: { name: `${VERSION}.${GROUP}` },
    spec: {
      group: GROUP,
      version: VERSION,
      service,
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  });
  await retry(() => kube.get(BASE), { when: (error) => error instanceof KubeError, maxMs: 60_000, pauseMs: () => 50 });
  return standIn;
}

function listAt(path: string, { nodes, pods }: Measurements): object | undefined {
  const [, namespace, plural] = /^(?:\/namespaces\/([^/]+))?\/(pods|nodes)$/.exec(path.replace(BASE, '')) ?? [];
  if (plural !== 'pods' && plural !== 'nodes') return undefined;
  const timestamp = new Date().toISOString().replace(/\.\d+/, '');
  const all = plural === 'nodes' ? nodes.map((node) => ({ ...node, namespace: undefined })) : pods;
  const items = all
    .filter((each) => (namespace ?? each.namespace) === each.namespace)
    .map(({ name, namespace, ...rest }) => ({
      metadata: { name, namespace, creationTimestamp: timestamp },
      timestamp,
      window: '15s',
      ...rest,
    }));
  return { kind: `${KINDS[plural]}List`, apiVersion: `${GROUP}/${VERSION}`, metadata: {}, items };
}
