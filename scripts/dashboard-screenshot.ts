// Takes docs/dashboard.png: a rollout whose new pod crashes, on a real API server with the lab's stand-in kubelet.
import { openDashboard } from '../bench/dashboard-page.ts';
import { Environment } from '../bench/environment.ts';
import { startControlPlane } from '../lab/control-plane.ts';
import { startStandInKubelet } from '../lab/stand-in-kubelet.ts';
import { startStandInMetrics } from '../lab/stand-in-metrics.ts';
import type { KubeObject } from '../src/kube/objects.ts';
import { packaged } from '../src/lib/package-root.ts';
import { ownedBy } from '../test/harness/pods.ts';
import { buildDashboard } from './demo/dashboard.ts';

const namespace = 'shop';
const APPS = `/apis/apps/v1/namespaces/${namespace}`;
const CORE = `/api/v1/namespaces/${namespace}`;
const REQUESTS = ['GET /cart 200 11ms', 'POST /cart/items 201 24ms', 'GET /shipping 200 8ms', 'POST /orders 201 87ms'];

const [plane] = await Promise.all([startControlPlane({ controllers: false }), buildDashboard()]);
const environment = new Environment(plane, false, false);
const { kube } = environment;
const [kubelet, metrics] = await Promise.all([startStandInKubelet(kube), startStandInMetrics(kube)]);

async function createWorkload(plural: string, metadata: object, version: string, status: object, replicas: number) {
  const labels = { app: 'checkout' };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: `shop/checkout:${version}` }] } };
  const spec = { replicas, selector: { matchLabels: labels }, template };
  const object = await kube.post<KubeObject>(`${APPS}/${plural}`, { metadata, spec });
  await kube.patch(`${APPS}/${plural}/${object.metadata.name}/status`, {
    status: { observedGeneration: 1, ...status },
  });
  return object;
}

function recordEvent({ kind, metadata: { name, uid } }: KubeObject, type: string, reason: string, message: string) {
  const event = { type, reason, message, involvedObject: { kind, namespace, name, uid } };
  return kube.post(`${CORE}/events`, { metadata: { generateName: 'event-' }, ...event });
}

async function arrange(): Promise<void> {
  await kube.post('/api/v1/namespaces', { metadata: { name: namespace } });
  await kube.post(`${CORE}/serviceaccounts`, { metadata: { name: 'default' } });
  const ready = { readyReplicas: 3, availableReplicas: 3 };
  const deployment = await createWorkload(
    'deployments',
    { name: 'checkout' },
    '2.4.0',
    { ...ready, replicas: 4, updatedReplicas: 1 },
    3,
  );
  const owned = (name: string) => ({ name, ...ownedBy(deployment) });
  const old = await createWorkload('replicasets', owned('checkout-5d8f7'), '2.3.1', { ...ready, replicas: 3 }, 3);
  const next = await createWorkload('replicasets', owned('checkout-7c9b4'), '2.4.0', { replicas: 1 }, 1);

  const serving = [];
  for (const name of ['h2x8q', 'm4tzk', 'w9fjd'].map((suffix) => `checkout-5d8f7-${suffix}`)) {
    const app = (await kubelet.createPod({ namespace, name, containers: ['app'], ...ownedBy(old) })).container();
    await app.start();
    serving.push(app);
    metrics.measurements.pods.push({
      namespace,
      name,
      containers: [{ name: 'app', usage: { cpu: '71m', memory: '104Mi' } }],
    });
  }
  for (let line = 0; line < 14; line++) serving[line % 3]?.write(REQUESTS[line % 4] ?? '');

  const name = 'checkout-7c9b4-r6vnp';
  const pod = await kubelet.createPod({
    namespace,
    name,
    containers: ['app'],
    initContainers: ['migrate'],
    ...ownedBy(next),
  });
  const migrate = pod.container('migrate');
  await migrate.start();
  migrate.write(['applying 0042_add_gift_cards.sql', 'ERROR: column "currency" already exists']);
  await migrate.exit(1, { backOff: true });
  await recordEvent(deployment, 'Normal', 'ScalingReplicaSet', 'Scaled up replica set checkout-7c9b4 to 1');
  await recordEvent(
    await kube.get(`${CORE}/pods/${name}`),
    'Warning',
    'BackOff',
    'Back-off restarting failed container migrate',
  );
}

try {
  await arrange();
  const { admin } = await environment.gateway();
  const { page, close } = await openDashboard(admin, `namespace=${namespace}&kind=Deployment&name=checkout`, 1.5);
  try {
    for (const text of ['already exists', '213m', 'Back-off restarting']) await page.getByText(text).first().waitFor();
    await page.getByLabel('Log', { exact: true }).getByText('Live').waitFor();
    await page.screenshot({ path: packaged('docs/dashboard.png'), fullPage: true });
  } finally {
    await close();
  }
} finally {
  await Promise.all([environment.close(), metrics.stop(), kubelet.stop()]);
  await plane.stop();
}
