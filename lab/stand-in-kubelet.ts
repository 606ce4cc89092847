import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import type { Duplex } from 'node:stream';
import { WebSocketServer } from 'ws';
import { selfSigned } from './certificates.ts';
import { type Kube, uniqueName } from './kube.ts';
import { listenOnLoopback } from './ports.ts';
import { now } from './stand-in-container.ts';
import { StandInExec } from './stand-in-exec.ts';
import type { LogQuery } from './stand-in-log.ts';
import { Pod, type PodOptions, type StandInPod } from './stand-in-pod.ts';

export type { StandInContainer } from './stand-in-container.ts';
export type { PodOptions, StandInPod } from './stand-in-pod.ts';

export interface StandInKubelet {
  nodeName: string;
  /** Creates a pod on this node, with its containers waiting. */
  createPod(options: PodOptions): Promise<StandInPod>;
  /** Stops serving, and deletes the node and its pods. */
  stop(): Promise<void>;
}

/**
 * Registers a node that runs nothing, but serves the logs that a test writes through the real API server.
 * `chunkBytes` is each container's first value for its setting of that name.
 */
export async function startStandInKubelet(kube: Kube, options: { chunkBytes?: number } = {}): Promise<StandInKubelet> {
  const nodeName = uniqueName('stand-in');
  const pods = new Map<string, Pod>();
  // The API server pools its connections, and must never find one closed just as it takes it.
  const server = createServer({ ...(await selfSigned()), keepAliveTimeout: 0 }, (request, response) => {
    route(pods, request, response).catch((error) => response.destroy(error));
  });
  const execs = new WebSocketServer({ noServer: true });
  server.on('upgrade', (request, stream, head) => upgrade(pods, execs, request, stream, head));
  const port = await listenOnLoopback(server);
  const stop = async () => {
    server.close();
    server.closeAllConnections();
    for (const socket of execs.clients) socket.terminate();
    for (const pod of pods.values()) await pod.delete();
    await kube.deleteIfPossible(`/api/v1/nodes/${nodeName}`);
  };
  try {
    await kube.post('/api/v1/nodes', node(nodeName, port));
  } catch (error) {
    server.close();
    throw error;
  }
  return {
    nodeName,
    async createPod(podOptions) {
      const key = `${podOptions.namespace}/${podOptions.name}`;
      const pod = new Pod(kube, podOptions, options.chunkBytes);
      const namesake = pods.get(key);
      // Known here before the API server announces it, since a watcher may ask for its log at once.
      pods.set(key, pod);
      try {
        await pod.create(nodeName);
      } catch (error) {
        if (namesake) pods.set(key, namesake);
        else pods.delete(key);
        throw error;
      }
      namesake?.kill();
      await pod.report();
      return pod;
    },
    stop,
  };
}

async function route(pods: Map<string, Pod>, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { pathname, searchParams } = new URL(request.url ?? '/', 'https://localhost');
  const [, endpoint, namespace, podName, containerName = ''] = pathname.split('/');
  const container = pods.get(`${namespace}/${podName}`)?.find(containerName);
  if (endpoint !== 'containerLogs') response.writeHead(404).end('the stand-in kubelet serves only logs');
  else if (!container) response.writeHead(404).end(`pod "${podName}" does not exist`);
  else await container.serve(response, parseQuery(searchParams), searchParams.get('previous') === 'true');
}

/** The API server passes on a WebSocket of v4. It turns one of v5 into SPDY, which the stand-in does not speak. */
function upgrade(
  pods: Map<string, Pod>,
  execs: WebSocketServer,
  request: IncomingMessage,
  stream: Duplex,
  head: Buffer,
): void {
  const { pathname, searchParams } = new URL(request.url ?? '/', 'https://localhost');
  const [, endpoint, namespace, podName, containerName = ''] = pathname.split('/');
  const onExec = pods.get(`${namespace}/${podName}`)?.find(containerName)?.onExec;
  if (endpoint === 'exec' && onExec && request.headers.upgrade === 'websocket')
    execs.handleUpgrade(request, stream, head, (socket) => onExec(new StandInExec(socket, searchParams)));
  else stream.on('error', () => stream.destroy()).end('HTTP/1.1 404 Not Found\r\ncontent-length: 0\r\n\r\n');
}

/** The API server has validated it. */
function parseQuery(query: URLSearchParams): LogQuery {
  const number = (name: string) => (query.has(name) ? Number(query.get(name)) : undefined);
  const sinceTime = query.get('sinceTime');
  const sinceSeconds = number('sinceSeconds');
  return {
    follow: query.get('follow') === 'true',
    timestamps: query.get('timestamps') === 'true',
    sinceMs: sinceTime ? Date.parse(sinceTime) : sinceSeconds && Date.now() - sinceSeconds * 1000,
    tailLines: number('tailLines'),
    limitBytes: number('limitBytes'),
  };
}

/** It sends no heartbeats: the lab's controllers wait for one longer than any lab lives. */
function node(name: string, port: number): object {
  return {
    metadata: { name },
    // Keeps the scheduler and DaemonSets from sending it pods that expect to run.
    spec: { taints: [{ key: 'stand-in', effect: 'NoSchedule' }] },
    status: {
      addresses: [{ type: 'Hostname', address: 'localhost' }],
      daemonEndpoints: { kubeletEndpoint: { Port: port } },
      conditions: [{ type: 'Ready', status: 'True', lastHeartbeatTime: now(), lastTransitionTime: now() }],
    },
  };
}
