import { afterAll, expect, test } from 'vitest';
import { startControlPlane } from '../../lab/control-plane.ts';
import { AGGREGATED_DISCOVERY, Kube } from '../../lab/kube.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { actionsOf, configMap, Deployer, objectOf, plain } from '../harness/deploys.ts';
import { TestGateway } from '../harness/gateway.ts';
import { listQuery } from '../harness/queries.ts';

// A control plane of its own, since an API that is down affects every client of a cluster.
const [cluster, gateway] = await Promise.all([startControlPlane({ controllers: false }), new TestGateway().start()]);
afterAll(() => gateway.stop().finally(() => cluster.stop()));
const kube = new Kube(cluster);
const GROUP = 'shop.example.com';
const API_SERVICE = `/apis/apiregistration.k8s.io/v1/apiservices/v1.${GROUP}`;

test('while an aggregated API is down, its kinds are UNAVAILABLE and a prune remembers its objects', async () => {
  await gateway.register('lab', cluster.kubeconfig);
  await installKind(kube, 'Widget', { group: GROUP });
  const at = new Deployer(kube, gateway.admin, await kube.createNamespace('deploy'));
  const widget = objectOf(`${GROUP}/v1 Widget`, 'one');
  await at.succeed([plain(widget, configMap('a'))]);

  // The CRD's group is handed to a Service that does not exist.
  await kube.patch(API_SERVICE, {
    metadata: { labels: null },
    spec: { service: { namespace: 'default', name: 'absent' } },
  });
  const codeFor = (kind: string) => gateway.admin.code(listQuery('totalCount'), { cluster: 'lab', kind });
  await expect.poll(() => codeFor(`gadgets.${GROUP}`)).toBe('UNAVAILABLE');
  expect([await codeFor('Widget'), await codeFor('gadgets.other.example.com')]).toEqual([
    'UNAVAILABLE',
    'INVALID_INPUT',
  ]);
  expect((await at.deploy([plain(widget)])).problems).toMatchObject([
    { code: 'UNAVAILABLE', message: expect.stringContaining(`${GROUP}/v1, whose API server is down`) },
  ]);
  const partial = await at.succeed([], { prune: true });
  expect([actionsOf(partial), partial.warnings]).toEqual([
    ['DELETED ConfigMap/a'],
    [`Widget "one": the API of ${GROUP} is down, so it is left for the next prune`],
  ]);

  // The API server registers the CRD's group again. Its discovery may take until its next refresh, a minute later, to say so.
  await kube.delete(API_SERVICE);
  await expect.poll(() => kube.text('/apis', AGGREGATED_DISCOVERY), { timeout: 90_000 }).not.toContain('"Stale"');
  await expect
    .poll(() => gateway.admin.data(listQuery('totalCount'), { cluster: 'lab', kind: 'Widget' }))
    .toBeDefined();
  expect(actionsOf(await at.succeed([], { prune: true }))).toEqual(['DELETED Widget/one']);
});
