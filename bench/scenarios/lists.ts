import assert from 'node:assert/strict';
import type { Environment } from '../environment.ts';
import { type Figure, medianMs, millisecondsOf } from '../figure.ts';
import { createDeployment, createPods, inParallel, type PodOptions } from '../pods.ts';

const PODS = `query ($first: Int, $after: String) { cluster(id: "lab") { pods(first: $first, after: $after) {
  totalCount pageInfo { endCursor } nodes { name namespace status restarts nodeName } } } }`;
const DEPLOYMENTS = `{ cluster(id: "lab") { resources(kind: "Deployment", first: 500) {
  nodes { name ... on Deployment { pods { nodes { name status } } } } } } }`;

const PAGES = 2000;

interface Pods {
  cluster: { pods: { totalCount: number; pageInfo: { endCursor: string }; nodes: { status: string }[] } };
}

/** The cluster's pods: first 5,000 of 500 Deployments, and then 50,000. */
export async function* lists(environment: Environment): AsyncGenerator<Figure> {
  const namespaces = await Promise.all(Array.from({ length: 50 }, () => environment.kube.createNamespace('lists')));
  await createPods(environment.kube, await createDeployments(environment, namespaces));
  const small = await measure(environment, 5000);
  const direct = await medianMs(3, async () => {
    assert.equal((await environment.kube.get<{ items: unknown[] }>('/api/v1/pods')).items.length, 5000);
  });
  yield { what: '5,000 pods, five fields, warm', value: small.allMs, unit: 'ms' };
  yield { what: 'LIST and parse from the API server', value: direct, unit: 'ms' };
  yield { what: 'LIST against Fairlead', value: direct / small.allMs, unit: 'times', atLeast: 50 };
  yield { what: 'heap for each pod', value: small.heapKb, unit: 'KB', atMost: 6 };
  yield { what: 'first sync', value: small.syncMs / 1000, unit: 's' };
  yield { what: 'CPU for a page of 100', value: small.pageCpu / 1000, unit: 'ms' };
  if (environment.quick) return;
  yield* relations(environment);

  const more = Array.from({ length: 900 }, (_, index) =>
    namespaces.map((namespace) => ({ namespace, name: `more-${index}` })),
  );
  await createPods(environment.kube, more.flat());
  const large = await measure(environment, 50_000);
  // Two runs of the same work differ by up to a quarter.
  const against = (what: string, value: number) => ({
    what: `50,000 against 5,000: ${what}`,
    value,
    unit: 'times',
    atMost: 1.25,
  });
  yield against('time to read each pod', large.allMs / small.allMs / 10);
  yield against('CPU to sync each pod', large.syncCpu / small.syncCpu / 10);
  yield against('heap for each pod', large.heapKb / small.heapKb);
  yield against('CPU for a page of 100', large.pageCpu / small.pageCpu);
  yield { what: 'first sync of 50,000 pods', value: large.syncMs / 1000, unit: 's' };
  yield { what: 'longest event-loop stall while 50,000 pods sync', value: large.stallMs, unit: 'ms', atMost: 100 };
}

async function measure(environment: Environment, count: number) {
  const { server, key } = await environment.gateway();
  // As the API server's LIST is, in the baseline.
  const client = (await key()).with({ 'accept-encoding': 'identity' });
  const page = async (first: number, after?: string) => {
    const { pods } = (await client.data<Pods>(PODS, { first, after })).cluster;
    assert.deepEqual([pods.totalCount, pods.nodes.length, pods.nodes.at(-1)?.status], [count, first, 'Running']);
    return pods.pageInfo.endCursor;
  };
  await client.data('{ cluster(id: "lab") { namespaces { totalCount } } }');
  const idleHeap = await server.heapBytes();
  let [syncMs, syncCpu] = [0, 0];
  const stallMs = await server.longestStallDuring(async () => {
    syncMs = await millisecondsOf(async () => {
      syncCpu = await server.cpuDuring(() => page(1), environment.profile(`sync-${count}`));
    });
  });
  const heapKb = ((await server.heapBytes()) - idleHeap) / 1024 / count;
  const readAll = async () => {
    let after: string | undefined;
    for (let read = 0; read < count; read += 5000) after = await page(5000, after);
  };
  const allMs = await medianMs(count > 5000 ? 5 : 15, readAll);
  if (environment.profiling) await server.cpuDuring(() => medianMs(10, readAll), environment.profile(`read-${count}`));
  const middle = await page(2500);
  const readPages = () => inParallel(Array(PAGES).fill(middle), 1, (after) => page(100, after));
  await readPages();
  return { syncMs, syncCpu, stallMs, heapKb, allMs, pageCpu: (await server.cpuDuring(readPages)) / PAGES };
}

async function* relations(environment: Environment): AsyncGenerator<Figure> {
  const gateway = await environment.gateway();
  const client = await gateway.key();
  const read = async () => {
    type Data = { cluster: { resources: { nodes: { pods: { nodes: unknown[] } }[] } } };
    const { nodes } = (await client.data<Data>(DEPLOYMENTS)).cluster.resources;
    assert.deepEqual(
      nodes.map(({ pods }) => pods.nodes.length),
      Array(500).fill(10),
    );
  };
  const requests = () => gateway.metric('fairlead_cluster_requests_total');
  await read();
  const before = await requests();
  yield { what: '500 Deployments with their pods, warm', value: await medianMs(5, read), unit: 'ms' };
  yield { what: 'requests to the API server for that', value: (await requests()) - before, unit: '', atMost: 0 };
}

/** Ten Deployments in each namespace, each with a ReplicaSet. Returns the pods that those should have. */
async function createDeployments({ kube }: Environment, namespaces: string[]): Promise<PodOptions[]> {
  const pods: PodOptions[] = [];
  await inParallel(namespaces, 8, async (namespace) => {
    for (let number = 0; number < 10; number++) {
      const name = `web-${number}`;
      const ownerReferences = await createDeployment(kube, namespace, name, 10);
      for (let index = 0; index < 10; index++)
        pods.push({ namespace, name: `${name}-7d9c6b5f4d-${index}`, ownerReferences });
    }
  });
  return pods;
}
