import { once } from 'node:events';
import { get } from 'node:https';
import { text as readText } from 'node:stream/consumers';
import type { V1NodeList } from '@kubernetes/client-node';
import type { Kube } from '../../lab/kube.ts';
import { type Measurements, startStandInMetrics } from '../../lab/stand-in-metrics.ts';
import { valueAt } from '../../src/kube/objects.ts';

/** The samples of a kubelet's `/metrics/resource`, by metric and labels. */
type Scrape = Map<string, { value: number; atMs: number }>;

const INTERVAL_MS = 15_000;

/** Gives the demo's cluster a metrics API, whose figures come from the node's kubelet as metrics-server's do. */
export async function startMetrics(kube: Kube): Promise<{ stop(): Promise<void> }> {
  const [{ metadata, status } = {}] = (await kube.get<V1NodeList>('/api/v1/nodes')).items;
  const [node, port] = [metadata?.name ?? '', valueAt(status, ['daemonEndpoints', 'kubeletEndpoint', 'Port'])];
  const standIn = await startStandInMetrics(kube);
  let before: Scrape = new Map();
  const scrape = async () => {
    // An emulated node sometimes takes too long, and the next scrape makes up for it.
    const text = await readKubelet(Number(port)).catch(() => undefined);
    if (text === undefined) return;
    const samples = [...text.matchAll(/^(\w+(?:\{.*\})?) (\S+) (\d+)$/gm)];
    const now: Scrape = new Map(
      samples.map(([, name = '', value, at]) => [name, { value: Number(value), atMs: Number(at) }]),
    );
    const measured = measure(node, before, now);
    if (measured.nodes.length > 0) standIn.measurements = measured;
    before = now;
  };
  const timer = setInterval(() => void scrape(), INTERVAL_MS);
  void scrape();
  return {
    stop() {
      clearInterval(timer);
      return standIn.stop();
    },
  };
}

/** The API server will not proxy to a node on loopback, so this asks the kubelet, whose certificate is its own. */
async function readKubelet(port: number): Promise<string> {
  const options = { rejectUnauthorized: false, signal: AbortSignal.timeout(INTERVAL_MS) };
  const [response] = await once(get(`https://127.0.0.1:${port}/metrics/resource`, options), 'response');
  return readText(response);
}

function measure(node: string, before: Scrape, now: Scrape): Measurements {
  const usageOf = (of: 'node' | 'container', labels = '') => {
    const [from, to] = [before, now].map((scrape) => scrape.get(`${of}_cpu_usage_seconds_total${labels}`));
    const memory = now.get(`${of}_memory_working_set_bytes${labels}`);
    if (!from || !to || !memory || to.atMs <= from.atMs || to.value < from.value) return undefined;
    const nanocores = Math.round((1e12 * (to.value - from.value)) / (to.atMs - from.atMs));
    return { cpu: `${nanocores}n`, memory: `${Math.round(memory.value / 1024)}Ki` };
  };
  const pods = new Map<string, Measurements['pods'][number]>();
  for (const key of now.keys()) {
    const [, labels, container = '', namespace = '', name = ''] =
      /^container_cpu_usage_seconds_total(\{container="(.*)",namespace="(.*)",pod="(.*)"\})$/.exec(key) ?? [];
    const usage = labels && usageOf('container', labels);
    if (!usage) continue;
    const pod = pods.get(`${namespace}/${name}`) ?? { namespace, name, containers: [] };
    pod.containers.push({ name: container, usage });
    pods.set(`${namespace}/${name}`, pod);
  }
  const usage = usageOf('node');
  return { nodes: usage ? [{ name: node, usage }] : [], pods: [...pods.values()] };
}
