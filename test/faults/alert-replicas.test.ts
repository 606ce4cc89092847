import { afterAll, expect, inject, test } from 'vitest';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { alertHistory, installGadgets, QUICK_ALERTS, setRule, untilHistory } from '../harness/alerts.ts';
import { inDatabase, startSharedPostgres } from '../harness/postgres.ts';
import { GatewayProcess } from '../harness/process.ts';
import { connectRegistry, TestPolicy } from '../harness/pull-secrets.ts';

const kube = new Kube(inject('cluster'));
const database = await startSharedPostgres();
afterAll(() => database.stop());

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
