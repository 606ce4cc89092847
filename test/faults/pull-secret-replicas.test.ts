import { afterAll, expect, inject, test } from 'vitest';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { readMetric } from '../harness/gateway.ts';
import { startSharedPostgres } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { connectRegistry, ensure, loginsIn, TestPolicy } from '../harness/pull-secrets.ts';

const kube = new Kube(inject('cluster'));
const database = await startSharedPostgres();
afterAll(() => database.stop());

test('one replica keeps a cluster, either answers for it, and the other takes over within 15 s', async () => {
  // The leader is told by its requests, so the other must not probe the cluster.
  const timings = { probeMs: 3_600_000 };
  const replicas = await Promise.all([1, 2].map(() => new GatewayProcess(database.settings, timings).start()));
  const [{ admin }] = replicas as [GatewayProcess];
  await admin.mutate('clusterRegister', { name: 'lab', kubeconfig: kubeconfigFor(inject('cluster')) });
  const [registry, first, key] = [await connectRegistry(admin), await kube.createNamespace('first'), uniqueName('key')];
  const policy = await new TestPolicy(admin).set({
    registries: [registry],
    namespaces: [first],
    namespaceSelectors: [key],
  });
  await policy.until('READY', [first]);

  const requests = await Promise.all(replicas.map((each) => readMetric(each.admin, 'fairlead_cluster_requests_total')));
  expect(requests.filter((count) => count > 0)).toHaveLength(1);
  const [leader, standby] = (requests[0] ? replicas : replicas.toReversed()) as [GatewayProcess, GatewayProcess];
  policy.client = standby.admin;
  const [name] = await ensure(standby.admin, first, [registry]);
  const passwords = () =>
    Promise.all(['pull', name].map(async (it) => (await loginsIn(kube, first, it))?.['r.example']));
  await standby.admin.mutate('registryUpdate', { registry, password: 'second' });
  await expect.poll(passwords).toEqual(['robot:second', 'robot:second']);

  await leader.end('SIGKILL');
  const killedAt = performance.now();
  const second = uniqueName('second');
  await kube.post('/api/v1/namespaces', { metadata: { name: second, labels: { [key]: '' } } });
  await standby.admin.mutate('registryUpdate', { registry, password: 'third' });
  await expect.poll(() => loginsIn(kube, second), { interval: 100 }).toEqual({ 'r.example': 'robot:third' });
  expect(performance.now() - killedAt).toBeLessThan(15_000);
  await policy.until('READY', [first, second]);
  await expect.poll(passwords).toEqual(['robot:third', 'robot:third']);
  expect(await policy.history()).toEqual(['set', 'converged']);
});
