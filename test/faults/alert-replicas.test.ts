import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { startProxy } from '../../lab/proxy.ts';
import { readConfig } from '../../src/config.ts';
import { alertEntries, alertHistory, installGadgets, QUICK_ALERTS, setRule, untilHistory } from '../harness/alerts.ts';
import { TestGateway } from '../harness/gateway.ts';
import { inDatabase, startSharedPostgres } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { connectRegistry, TestPolicy } from '../harness/pull-secrets.ts';

const kube = new Kube(inject('cluster'));
const database = await startSharedPostgres();
afterAll(() => database.stop());

// The outage of the last test begins now, so that its real timers run out during the first.
const monitor = new TestGateway({}, { probeMs: readConfig({}).probeMs });
const link = await startProxy(inject('cluster').port);
let cutAt: number;
beforeAll(async () => {
  await monitor.start();
  link.refuse();
  cutAt = Date.now();
  await monitor.register('down', kubeconfigFor({ ...inject('cluster'), server: `https://127.0.0.1:${link.port}` }));
});
afterAll(() => Promise.all([monitor.stop(), link.stop()]));

test('each alert is written once, through a kill -9 of the leader and an outage of the database', async () => {
  const replica = () => new GatewayProcess(database.settings, { ...QUICK_ALERTS, leaseMs: 5000 }).start();
  const [leader, gadgets] = await Promise.all([replica(), installGadgets(kube)]);
  await leader.admin.mutate('clusterRegister', { name: 'lab', kubeconfig: kubeconfigFor(inject('cluster')) });
  for (const name of ['lasting', 'mended']) await gadgets.fail(name);
  await setRule(leader.admin, { kinds: gadgets.kinds });
  const history = ['firing lasting', 'firing mended'];
  await untilHistory(leader.admin, ...history);

  // The cluster's pull secrets have a leader too, and neither work may take the other's row.
  const policy = await new TestPolicy(leader.admin).set({
    registries: [await connectRegistry(leader.admin)],
    namespaces: [gadgets.namespace],
  });
  await policy.until('READY', [gadgets.namespace]);
  const { admin } = await replica();
  expect(await inDatabase(database.dataDir, 'select from duties')).toHaveLength(2);

  await leader.end('SIGKILL');
  await gadgets.mend('mended');
  await gadgets.fail('new');
  history.push('firing new', 'resolved mended');
  await untilHistory(admin, ...history);

  await database.restart(() => Promise.all([gadgets.fail('unseen'), gadgets.mend('new')]));
  history.push('firing unseen', 'resolved new');
  await expect.poll(async () => (await alertHistory(admin)).sort()).toEqual(history.sort());
});

test('a cluster is reported once it has been out of reach for 30 s', async () => {
  await expect.poll(() => alertHistory(monitor.admin), { timeout: 100_000, interval: 500 }).toEqual(['unreachable']);
  const [entry] = await alertEntries(monitor.admin);
  expect(Date.parse(entry?.occurredAt ?? '') - cutAt).toSatisfy((ms: number) => ms >= 30_000 && ms < 70_000);
});
