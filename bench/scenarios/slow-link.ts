import assert from 'node:assert/strict';
import { kubeconfigFor } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { sleep } from '../../src/lib/wait.ts';
import { configMap, yamlOf } from '../../test/harness/deploys.ts';
import { kubectl, kubectlApply } from '../../test/harness/kubectl.ts';
import { settled, startRun } from '../../test/harness/runs.ts';
import type { Environment } from '../environment.ts';
import { type Figure, millisecondsOf } from '../figure.ts';
import { createNumberedPods } from '../pods.ts';

const PODS = `subscription { resourceChanges(cluster: "lab", kinds: ["Pod"]) { state changes { type } } }`;

/** A cluster of 5,000 pods, 80 ms and 2 MB/s away. */
export async function* slowLink(environment: Environment): AsyncGenerator<Figure> {
  const { kube, plane } = environment;
  const pods = await createNumberedPods(kube);
  const proxy = await startProxy(plane.port, { roundTripMs: 80, bytesPerSecond: 2_000_000 });
  const far = { ...plane, server: `https://127.0.0.1:${proxy.port}` };
  const bytesOf = async (work: () => Promise<unknown>) => {
    const before = proxy.bytes;
    await work();
    return proxy.bytes - before;
  };
  const { admin } = await environment.gateway(kubeconfigFor(far));

  const byKubectl = await bytesOf(async () => assert(!(await kubectl(far, 'get', 'pods', '-A', '-o', 'name')).failed));
  const stream = admin.subscribe<{ state: string; changes: { type: string }[] }>(PODS);
  const isLive = () => stream.until(() => stream.last?.state === 'LIVE');
  const first = await bytesOf(isLive);
  yield { what: 'the first list of 5,000 pods', value: first / 1e6, unit: 'MB' };
  yield { what: 'against kubectl', value: first / byKubectl, unit: 'times', atMost: 1.5 };

  // A watch that ends as soon as it began counts as a failure of its own.
  await sleep(2000);
  proxy.refuse();
  const changing = pods
    .slice(0, 10)
    .map(({ namespace, name }) =>
      kube.patch(`/api/v1/namespaces/${namespace}/pods/${name}`, { metadata: { labels: { changed: 'yes' } } }),
    );
  await Promise.all([...changing, kube.createNamespace('elsewhere'), sleep(1000)]);
  assert.equal(stream.last?.state, 'STALE');
  proxy.heal();
  let ms = 0;
  const recovery = await bytesOf(async () => {
    ms = await millisecondsOf(isLive);
  });
  assert.equal(stream.batches.flatMap(({ changes }) => changes).filter(({ type }) => type === 'UPDATED').length, 10);
  stream.close();
  yield { what: 'to recover from a 1 s outage in which ten changed', value: recovery / 1000, unit: 'KB', atMost: 500 };
  yield { what: "from the link's return until LIVE", value: ms / 1000, unit: 's', atMost: 3 };

  const main = yamlOf(...Array.from({ length: 100 }, (_, at) => configMap(`map-${at}`, { a: 'b' })));
  const [theirs, namespace] = [await kube.createNamespace('kubectl'), await kube.createNamespace('deploy')];
  const applyMs = await millisecondsOf(async () =>
    assert(!(await kubectlApply(far, main, '--server-side', '-n', theirs)).failed),
  );
  const deployMs = await millisecondsOf(async () => {
    const run = await startRun(admin, 'deployStart', {
      cluster: 'lab',
      namespace,
      name: 'maps',
      apps: [{ name: 'maps', main }],
    });
    assert.equal((await settled(admin, run)).status, 'SUCCEEDED');
  });
  yield { what: 'a deploy of 100 ConfigMaps', value: deployMs / 1000, unit: 's' };
  yield { what: '`kubectl apply --server-side` against that', value: applyMs / deployMs, unit: 'times', atLeast: 1 };
  await proxy.stop();
}
