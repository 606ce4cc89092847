import assert from 'node:assert/strict';
import type { V1PodList } from '@kubernetes/client-node';
import { Wakeup } from '../../src/lib/wait.ts';
import type { Client } from '../../test/harness/client.ts';
import { Churn, type ObjectName } from '../churn.ts';
import type { BenchGateway, Environment } from '../environment.ts';
import { type Figure, type LoweredLoad, millisecondsOf, percentile } from '../figure.ts';
import { createPods, runningStatus } from '../pods.ts';

const ROW = 'name namespace cluster { name } health { state } ... on Pod { status restarts }';
const WINDOW = `subscription { live { search(filter: {kinds: ["Pod"]}, orderBy: [{field: RESTARTS, direction: DESC}], first: 100) {
  totalCount healthCounts { state count } nodes { ${ROW} } } } }`;
const TEXT = `query ($text: String) { search(filter: {kinds: ["Pod"], text: $text}, first: 100) { totalCount nodes { ${ROW} } } }`;
/** Each write is a change in both clusters. */
const [WRITES_PER_SECOND, SECONDS] = [100, 10];

type Results = { search: { totalCount: number; nodes: { restarts: number }[] } };

/** One API server is registered as two clusters, which have 5,000 pods together, and then 50,000. */
export async function* search(environment: Environment): AsyncGenerator<Figure | LoweredLoad> {
  const { kube, plane } = environment;
  const namespaces = await Promise.all(Array.from({ length: 50 }, () => kube.createNamespace('search')));
  const pods = Array.from({ length: 25_000 }, (_, at) => ({ namespace: namespaces[at % 50] ?? '', name: `web-${at}` }));
  await createPods(kube, pods.slice(0, 2500));
  const gateway = await environment.gateway();
  await gateway.admin.mutate('clusterRegister', { name: 'second', kubeconfig: plane.kubeconfig });
  const client = (await gateway.key()).with({ 'accept-encoding': 'identity' });
  // Each write takes a pod to the top of the window.
  const restart = ({ namespace, name }: ObjectName, change: number) =>
    kube.put(`/api/v1/namespaces/${namespace}/pods/${name}/status`, {
      metadata: { name, managedFields: [{}] },
      status: runningStatus(change, change + 1),
    });
  const churn = new Churn(pods.slice(0, 2500), restart);
  const rate = yield* churn.warmUp(WRITES_PER_SECOND);

  const small = await measureWindow(gateway, client, churn, rate, 5000);
  await createPods(kube, pods.slice(2500));
  const large = await measureWindow(gateway, client, churn, rate, 50_000, environment.profile('search-window'));
  yield { what: 'a live window over 50,000 pods: p99 from write to result', value: large.p99, unit: 'ms', atMost: 150 };
  yield { what: 'CPU for a change', value: large.cpu / (2 * rate * SECONDS), unit: 'µs' };
  yield { what: 'against that with 5,000 pods', value: large.cpu / small.cpu, unit: 'times', atMost: 1.5 };

  const ask = async (text: string, count: number) =>
    millisecondsOf(async () => assert.equal((await client.data<Results>(TEXT, { text })).search.totalCount, count));
  const [narrow, wide]: [number[], number[]] = [[], []];
  let firstMs = 0;
  const searchAll = async () => {
    firstMs = await ask('web-1000 running', 22);
    for (let at = 1001; at < 1022; at++) narrow.push(await ask(`web-${at} running`, 22));
    for (const text of ['w', 'we', 'web', 'web-', 'Running']) wide.push(await ask(text, 50_000));
  };
  const stallMs = await gateway.server.longestStallDuring(() =>
    gateway.server.cpuDuring(searchAll, environment.profile('search-text')),
  );
  const list = async () => {
    const { items } = await kube.get<V1PodList>('/api/v1/pods');
    assert.equal(items.filter(({ metadata }) => metadata?.name?.includes('web-1000')).length, 11);
  };
  const directMs = await millisecondsOf(() => list().then(list));
  yield { what: 'the first text search since the pods were listed', value: firstMs, unit: 'ms' };
  yield { what: 'a new text that finds 22 pods', value: percentile(narrow, 50), unit: 'ms' };
  yield {
    what: 'LIST, parse and filter both clusters, against that',
    value: directMs / percentile(narrow, 50),
    unit: 'times',
    atLeast: 100,
  };
  yield { what: 'a new text that finds all pods', value: percentile(wide, 50), unit: 'ms' };
  yield {
    what: 'LIST, parse and filter both clusters, against that',
    value: directMs / percentile(wide, 50),
    unit: 'times',
    atLeast: 100,
  };
  yield { what: 'longest event-loop stall during those searches', value: stallMs, unit: 'ms', atMost: 50 };
}

async function measureWindow(
  { server }: BenchGateway,
  client: Client,
  churn: Churn,
  rate: number,
  count: number,
  profile?: string,
) {
  const [delays, heard] = [new Map<number, number>(), new Wakeup()];
  let totalCount = 0;
  const close = client.open({ query: WINDOW }, 'ws', {
    next({ data }) {
      // The query says what shape its result has.
      const results = (data as { live: Results }).live.search;
      totalCount = results.totalCount;
      for (const { restarts } of results.nodes) {
        if (!delays.has(restarts - 1)) delays.set(restarts - 1, performance.now() - (churn.sentAt[restarts - 1] ?? 0));
      }
      heard.wake();
    },
    end: () => undefined,
  });
  assert(await heard.until(() => totalCount === count, undefined, 300_000), `the window has ${totalCount} pods`);
  await churn.write(rate, 5);
  await server.heapBytes();
  const from = churn.sentAt.length;
  const cpu = await server.cpuDuring(() => churn.run(rate, SECONDS), profile);
  assert(await heard.until(() => delays.has(churn.sentAt.length - 1), undefined, 10_000), 'the last change never came');
  close();
  // A change that has left the window before any result showed it counts as late without end.
  const all = churn.sentAt.slice(from).map((_, at) => delays.get(from + at) ?? Number.POSITIVE_INFINITY);
  return { cpu, p99: percentile(all, 99) };
}
