import { describe, test } from 'vitest';
import { startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { compareText } from '../../src/lib/listing.ts';
import { configMaps } from '../harness/config-maps.ts';
import { useFaultyLinks } from '../harness/faulty-link.ts';
import { useGateway } from '../harness/fixture.ts';
import { CHANGES, type ChangeBatch, changesIn, holdings, namesHeld, watch } from '../harness/mirror.ts';
import type { Stream } from '../harness/stream.ts';
import { LOGS } from '../harness/tail.ts';

const { gateway, kube, cluster: lab } = useGateway();
const faultyLink = useFaultyLinks(gateway);

/** Each state once for as long as it lasted. */
function statesOf({ batches }: Stream<ChangeBatch>): string[] {
  return batches.map(({ state }) => state).filter((state, index, all) => state !== all[index - 1]);
}

function replaceKubeconfig(cluster: string, kubeconfig: string) {
  return gateway.admin.data('mutation ($input: ClusterUpdateInput!) { clusterUpdate(input: $input) { warnings } }', {
    input: { cluster, kubeconfig },
  });
}

describe.concurrent('a stream of changes', () => {
  test('is STALE when the API server is killed, then has only the difference, and is LIVE', async ({
    expect,
    onTestFinished,
  }) => {
    const plane = await startControlPlane({ controllers: false });
    onTestFinished(() => plane.stop());
    const { proxy, cluster } = await faultyLink(plane);
    const maps = await configMaps(new Kube(plane), 'changed', 'quiet', 'recreated', 'removed');
    const stream = await watch(gateway.admin, { cluster, ...maps.variables });
    const count = `query ($cluster: ID!, $namespace: String) {
      cluster(id: $cluster) { resources(kind: "cm", namespace: $namespace) { totalCount } } }`;

    await plane.killApiServer();
    await stream.until(() => stream.last?.state === 'STALE');
    expect(await gateway.admin.code(count, { cluster, namespace: maps.namespace })).toBe('UNAVAILABLE');
    // The gateway is kept away until all has changed, so that it sees none of it happen.
    proxy.refuse();
    await plane.startApiServer();
    await maps.label('changed', { n: '1' });
    await maps.remove('removed');
    await maps.remove('recreated');
    await maps.create('recreated');
    await maps.create('new');
    proxy.heal();

    await stream.until(() => stream.last?.state === 'LIVE');
    expect(statesOf(stream)).toEqual(['LIVE', 'STALE', 'LIVE']);
    expect(stream.batches.slice(1).some(({ reset }) => reset)).toBe(false);
    // Their order depends on whether the restarted server still has the events, but for the two of one name.
    const byName = (a: string, b: string) => compareText(a.replace(/^\w+/, ''), b.replace(/^\w+/, ''));
    expect(changesIn(stream.batches.slice(1)).sort(byName)).toEqual([
      'UPDATED changed',
      'ADDED new',
      'DELETED recreated',
      'ADDED recreated',
      'DELETED removed',
    ]);
    expect(holdings(stream.batches)).toMatchObject(await maps.listed());

    await plane.killApiServer();
    await plane.startApiServer();
    await maps.remove('quiet');
    await stream.until(() => stream.last?.state === 'LIVE' && !namesHeld(stream).includes('quiet'));
    expect(holdings(stream.batches)).toMatchObject(await maps.listed());
  });

  test('finds a silent link and recovers by itself, while a quiet one stays LIVE', async ({ expect }) => {
    const [silent, quiet, maps] = await Promise.all([faultyLink(lab), faultyLink(lab), configMaps(kube, 'removed')]);
    const quietMaps = await configMaps(kube);
    const healthy = await watch(gateway.admin, { cluster: quiet.cluster, ...quietMaps.variables });
    const stream = await watch(gateway.admin, { cluster: silent.cluster, ...maps.variables });
    silent.proxy.silence();
    await maps.remove('removed');
    await stream.until(() => stream.last?.state === 'STALE');
    silent.proxy.heal();
    await stream.until(() => stream.last?.state === 'LIVE');
    expect([statesOf(stream), namesHeld(stream)]).toEqual([['LIVE', 'STALE', 'LIVE'], []]);

    // It has now been quiet for longer than it takes to give up on a watch.
    await quietMaps.create('at-last');
    await healthy.until(() => namesHeld(healthy).length === 1);
    expect(healthy.batches.map(({ state }) => state)).toEqual(['LIVE', 'LIVE']);
  });

  test('ends up equal to the cluster when writes and cuts are mixed', async ({ expect }) => {
    const [{ proxy, cluster }, maps] = await Promise.all([faultyLink(lab), configMaps(kube, 'a', 'b', 'c')]);
    const stream = await watch(gateway.admin, { cluster, ...maps.variables });
    for (let round = 0; round < 60; round++) {
      const name = 'abc'.charAt(round % 3);
      if (round % 7 === 0) await maps.remove(name).then(() => maps.create(name));
      else await maps.label(name, { round: `${round}` });
      if (round % 11 === 5) proxy.cut();
    }
    await maps.create('last');
    await stream.until(() => stream.last?.state === 'LIVE' && namesHeld(stream).includes('last'));
    expect(holdings(stream.batches)).toMatchObject(await maps.listed());
  });

  test('that starts during an outage is STALE, and fills when the cluster is back', async ({ expect }) => {
    const [{ proxy, cluster }, maps] = await Promise.all([faultyLink(lab), configMaps(kube, 'only')]);
    proxy.refuse();
    const stream = gateway.admin.subscribe<ChangeBatch>(CHANGES, { cluster, ...maps.variables });
    await stream.until(() => stream.last);
    proxy.heal();
    await stream.until(() => stream.last?.state === 'LIVE');
    expect([statesOf(stream), namesHeld(stream)]).toEqual([['STALE', 'LIVE'], ['only']]);
  });

  test('is STALE once the credentials are rejected, and goes on when they are replaced', async ({ expect }) => {
    const [{ proxy, cluster }, maps] = await Promise.all([faultyLink(lab), configMaps(kube, 'quiet', 'removed')]);
    const access = { ...lab, server: `https://127.0.0.1:${proxy.port}` };
    const accounts = await kube.createNamespace('accounts');
    const rules = [{ verbs: ['list', 'watch'], resources: ['configmaps'] }];
    const token = await kube.tokenFor(accounts, rules, { clusterWide: true });
    await replaceKubeconfig(cluster, kubeconfigFor({ ...access, token }));
    const stream = await watch(gateway.admin, { cluster, ...maps.variables });

    await kube.delete(`/api/v1/namespaces/${accounts}/serviceaccounts`);
    await stream.until(() => stream.last?.state === 'STALE');
    await maps.remove('removed');
    await replaceKubeconfig(cluster, kubeconfigFor(access));
    await stream.until(() => stream.last?.state === 'LIVE');
    expect(changesIn(stream.batches)).toEqual(['ADDED quiet', 'ADDED removed', 'DELETED removed']);
  });

  test('ends with FORBIDDEN when the new credentials may not read the kind', async ({ expect }) => {
    const [{ cluster }, maps] = await Promise.all([faultyLink(lab), configMaps(kube)]);
    const stream = await watch(gateway.admin, { cluster, ...maps.variables });
    const token = await kube.tokenFor(maps.namespace, [{ verbs: ['list'], resources: ['pods'] }]);
    await replaceKubeconfig(cluster, kubeconfigFor({ ...lab, token }));
    expect(await stream.outcome()).toBe('FORBIDDEN');
  });

  test('has the deletes of a deleted CRD, and ends with NOT_FOUND', async ({ expect }) => {
    const group = `${uniqueName('faults')}.example.com`;
    const definitions = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
    await kube.post(definitions, {
      metadata: { name: `gadgets.${group}` },
      spec: { group, scope: 'Cluster', names: { plural: 'gadgets', kind: 'Gadget' }, versions },
    });
    const gadget = { apiVersion: `${group}/v1`, kind: 'Gadget', metadata: { name: 'one' } };
    await expect.poll(() => kube.post(`/apis/${group}/v1/gadgets`, gadget)).toBeDefined();
    const stream = await watch(gateway.admin, { kinds: [`gadgets.${group}`] });
    await kube.delete(`${definitions}/gadgets.${group}`);
    expect([await stream.outcome(), changesIn(stream.batches)]).toEqual(['NOT_FOUND', ['ADDED one', 'DELETED one']]);
  });

  test.for(['ws', 'sse'] as const)(
    'ends with NOT_FOUND over %s when its cluster is removed',
    async (transport, { expect }) => {
      const [{ cluster }, maps] = await Promise.all([faultyLink(lab), configMaps(kube)]);
      const stream = await watch(gateway.admin, { cluster, ...maps.variables }, transport);
      const logs = gateway.admin.subscribe(
        LOGS,
        { cluster, namespace: maps.namespace, labelSelector: 'app' },
        transport,
      );
      await logs.until(() => logs.last);
      await gateway.admin.data(
        'mutation ($cluster: ID!) { clusterRemove(input: { cluster: $cluster }) { deletedId } }',
        { cluster },
      );
      expect([await stream.outcome(), await logs.outcome()]).toEqual(['NOT_FOUND', 'NOT_FOUND']);
    },
  );
});
