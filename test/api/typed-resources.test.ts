import { buildClientSchema, getIntrospectionQuery, type IntrospectionQuery, isInterfaceType } from 'graphql';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { useGateway } from '../harness/fixture.ts';
import { read } from '../harness/queries.ts';

const { gateway, kube } = useGateway();

const [EARLY, LATE] = ['2026-01-01T00:00:00Z', '2026-01-02T00:00:00Z'];
let namespace: string;

beforeAll(async () => {
  namespace = await kube.createNamespace('typed');
});

function template(app: string, restartPolicy = 'Always') {
  const containers = ['web:1', 'proxy:2', 'web:1'].map((image, index) => ({ name: `c${index}`, image }));
  return { metadata: { labels: { app } }, spec: { restartPolicy, schedulerName: 'none', containers } };
}

/** Creates an object, with its status if it has one, and gives its name. */
async function create(api: string, plural: string, { status, ...object }: Record<string, unknown>): Promise<string> {
  const [name, path] = [uniqueName('typed'), `${api}/namespaces/${namespace}/${plural}`];
  await kube.post(path, { ...object, metadata: { name } });
  if (status) await kube.patch(`${path}/${name}/status`, { status });
  return name;
}

/** Asks for just the fields that `expected` has. */
async function expectFields(type: string, name: string, expected: object, kind = type): Promise<void> {
  const selection = (value: unknown): string => {
    const sample = Array.isArray(value) ? value[0] : value;
    if (typeof sample !== 'object' || sample === null || sample instanceof Map) return '';
    return `{ ${Object.entries(sample).map(([field, inner]) => `${field} ${selection(inner)}`)} }`;
  };
  const plain = JSON.parse(JSON.stringify(expected, (_, it) => (it instanceof Map ? Object.fromEntries(it) : it)));
  await expect
    .poll(() => read(gateway.admin, { kind, namespace, name }, `... on ${type} ${selection(expected)}`))
    .toEqual(plain);
}

/** A StringMap, which takes no selection. */
const map = (entries: Record<string, string>) => new Map(Object.entries(entries));

test('a Pod has its metadata, its state and its containers', async () => {
  const { spec } = template('pod');
  const name = await create('/api/v1', 'pods', {
    spec: { ...spec, initContainers: [{ name: 'setup', image: 'setup:1' }] },
    status: {
      phase: 'Running',
      podIP: '10.1.2.3',
      startTime: EARLY,
      conditions: [{ type: 'Ready', status: 'False' }],
      initContainerStatuses: [{ name: 'setup', state: { terminated: { exitCode: 0, reason: 'Completed' } } }],
      containerStatuses: [
        {
          name: 'c1',
          restartCount: 4,
          state: { waiting: { reason: 'CrashLoopBackOff' } },
          lastState: { terminated: { exitCode: 3 } },
        },
        { name: 'c0', ready: true, state: { running: {} } },
      ],
    },
  });
  const { metadata } = await kube.get<{ metadata: Record<string, string> }>(
    `/api/v1/namespaces/${namespace}/pods/${name}`,
  );
  const quiet = { ready: false, restarts: 0, reason: null, exitCode: null };
  await expectFields('Pod', name, {
    apiVersion: 'v1',
    kind: 'Pod',
    name,
    namespace,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    createdAt: metadata.creationTimestamp,
    deletedAt: null,
    labels: map({}),
    cluster: { name: 'lab' },
    status: 'CrashLoopBackOff',
    phase: 'Running',
    ready: false,
    restarts: 4,
    ip: '10.1.2.3',
    nodeName: null,
    startedAt: EARLY,
    images: ['web:1', 'proxy:2'],
    containers: [
      { ...quiet, name: 'c0', image: 'web:1', state: 'RUNNING', ready: true },
      {
        ...quiet,
        name: 'c1',
        image: 'proxy:2',
        state: 'WAITING',
        restarts: 4,
        reason: 'CrashLoopBackOff',
        exitCode: 3,
      },
      { ...quiet, name: 'c2', image: 'web:1', state: 'WAITING' },
    ],
    initContainers: [{ name: 'setup', state: 'TERMINATED', reason: 'Completed', exitCode: 0 }],
  });
});

async function makeOnePodReady(app: string): Promise<void> {
  const path = `/api/v1/namespaces/${namespace}/pods`;
  const query = { labelSelector: `app=${app}` };
  const pods = async () => (await kube.get<{ items: { metadata: { name: string } }[] }>(path, { query })).items;
  await expect.poll(pods).not.toEqual([]);
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: EARLY }] };
  await kube.patch(`${path}/${(await pods())[0]?.metadata.name}/status`, { status });
}

test.each([
  ['Deployment', {}, { updatedReplicas: 3, paused: false, replicaSets: { totalCount: 1 } }],
  ['StatefulSet', { podManagementPolicy: 'Parallel' }, { updatedReplicas: 3 }],
  ['ReplicaSet', {}, {}],
])('a %s has its images and the counts that its controller reports', async (type, spec, fields) => {
  const app = type.toLowerCase();
  const name = await create('/apis/apps/v1', `${app}s`, {
    spec: { ...spec, replicas: 3, selector: { matchLabels: { app } }, template: template(app) },
  });
  await makeOnePodReady(app);
  const counts = { desiredReplicas: 3, readyReplicas: 1, availableReplicas: 1, pods: { totalCount: 3 } };
  await expectFields(type, name, { ...fields, ...counts, images: ['web:1', 'proxy:2'] });
});

test('a ClusterNode has its roles, state and pods, and a DaemonSet counts the nodes that it chose', async () => {
  const name = uniqueName('node');
  const labels = { [name]: '', 'node-role.kubernetes.io/worker': '', 'kubernetes.io/role': 'edge' };
  await kube.post('/api/v1/nodes', {
    metadata: { name, labels },
    // The taint keeps away the pods of other tests' DaemonSets, which take no notice of a cordon.
    spec: { unschedulable: true, taints: [{ key: name, effect: 'NoSchedule' }] },
    status: {
      conditions: [{ type: 'Ready', status: 'True' }],
      nodeInfo: { kubeletVersion: 'v1.34.0' },
      addresses: [{ type: 'Hostname', address: 'localhost' }],
      capacity: { cpu: '2', pods: '9' },
    },
  });
  onTestFinished(() => kube.deleteIfPossible(`/api/v1/nodes/${name}`));
  const { metadata, spec } = template('daemon');
  const placed = { ...spec, nodeSelector: { [name]: '' }, tolerations: [{ operator: 'Exists' }] };
  const daemonSet = await create('/apis/apps/v1', 'daemonsets', {
    spec: { selector: { matchLabels: metadata.labels }, template: { metadata, spec: placed } },
  });
  const counts = { desiredReplicas: 1, updatedReplicas: 1, pods: { totalCount: 1 } };
  await expectFields('DaemonSet', daemonSet, { ...counts, readyReplicas: 0, availableReplicas: 0 });
  await makeOnePodReady('daemon');
  await expectFields('DaemonSet', daemonSet, { ...counts, readyReplicas: 1, availableReplicas: 1 });

  const pod = await create('/api/v1', 'pods', { spec: { ...spec, nodeName: name } });
  const involvedObject = { kind: 'Node', name, uid: name };
  await kube.post('/api/v1/namespaces/default/events', { metadata: { name }, involvedObject, reason: 'Rebooted' });
  const node = { ready: true, unschedulable: true, roles: ['edge', 'worker'], kubeletVersion: 'v1.34.0' };
  const more = { namespace: null, addresses: ['localhost'], allocatable: map({ cpu: '2', pods: '9' }) };
  await expectFields(
    'ClusterNode',
    name,
    { ...node, ...more, pods: { nodes: [{ name: pod, nodeName: name }] } },
    'Node',
  );
  await expect
    .poll(() => read(gateway.admin, { kind: 'Node', name }, 'events { nodes { reason } }'))
    .toEqual({ events: { nodes: expect.arrayContaining([{ reason: 'Rebooted' }]) } });
});

const ended = (...types: string[]) => types.map((type) => ({ type, status: 'True', lastTransitionTime: LATE }));

test.each([
  [
    'Running',
    {},
    { active: 2, ready: 1, failed: 3 },
    { activePods: 2, readyReplicas: 1, failedPods: 3, finishedAt: null },
  ],
  ['Suspended', { suspend: true }, {}, { activePods: 0, finishedAt: null }],
  ['Failed', {}, { conditions: ended('FailureTarget', 'Failed') }, { finishedAt: LATE }],
  [
    'Complete',
    {},
    { succeeded: 4, completionTime: LATE, conditions: ended('SuccessCriteriaMet', 'Complete') },
    { succeededPods: 4, finishedAt: LATE },
  ],
])('a Job that is %s has its counts and times', async (word, spec, status, fields) => {
  const name = await create('/apis/batch/v1', 'jobs', {
    spec: {
      ...spec,
      managedBy: 'example.com/test',
      parallelism: 2,
      completions: 4,
      template: template('job', 'Never'),
    },
    status: { ...status, startTime: EARLY },
  });
  await expectFields('Job', name, { ...fields, status: word, desiredReplicas: 2, completions: 4, startedAt: EARLY });
});

test('a CronJob has its schedule and its times, and no counts', async () => {
  const plan = { schedule: '0 3 * * *', timeZone: 'Europe/Oslo' };
  const name = await create('/apis/batch/v1', 'cronjobs', {
    spec: { ...plan, suspend: true, jobTemplate: { spec: { template: template('cron', 'Never') } } },
    status: { lastScheduleTime: LATE, lastSuccessfulTime: EARLY },
  });
  await expectFields('CronJob', name, {
    ...plan,
    suspended: true,
    lastScheduledAt: LATE,
    lastSucceededAt: EARLY,
    images: ['web:1', 'proxy:2'],
    desiredReplicas: null,
    readyReplicas: null,
  });
});

const balanced = { loadBalancer: { ingress: [{ ip: '192.0.2.7' }, { hostname: 'lb.example.com' }] } };
const addresses = ['192.0.2.7', 'lb.example.com'];

test('a Service has its ports and addresses', async () => {
  const ports = [
    { name: 'http', port: 80, targetPort: 'web' },
    { name: 'dns', port: 53, protocol: 'UDP' },
  ];
  const name = await create('/api/v1', 'services', {
    spec: { type: 'LoadBalancer', selector: { app: 'none' }, ports },
    status: balanced,
  });
  const { spec } = await kube.get<{ spec: { clusterIP: string; ports: { nodePort: number }[] } }>(
    `/api/v1/namespaces/${namespace}/services/${name}`,
  );
  await expectFields('Service', name, {
    type: 'LoadBalancer',
    clusterIp: spec.clusterIP,
    addresses,
    selector: map({ app: 'none' }),
    ports: [
      { ...ports[0], protocol: 'TCP', nodePort: spec.ports[0]?.nodePort },
      { ...ports[1], targetPort: '53', nodePort: spec.ports[1]?.nodePort },
    ],
  });
});

test('an Ingress has its hosts, each once, and its addresses', async () => {
  const hosts = ['shop.example.com', '*.example.com'];
  const rules = [...hosts, hosts[0], undefined].map((host) => ({ host }));
  const name = await create('/apis/networking.k8s.io/v1', 'ingresses', {
    spec: { ingressClassName: 'nginx', rules, tls: [{ hosts: [hosts[0]] }, {}] },
    status: balanced,
  });
  await expectFields('Ingress', name, { className: 'nginx', hosts, tlsHosts: [hosts[0]], addresses });
});

test('a ConfigMap has its text, and the keys of its binary values too', async () => {
  const data = { 'app.conf': 'é\n', empty: '' };
  const name = await create('/api/v1', 'configmaps', { data, binaryData: { blob: 'AAEC' } });
  await expectFields('ConfigMap', name, { data: map(data), keys: ['app.conf', 'blob', 'empty'] });
});

test('an Event reads the same through whichever API it was written', async () => {
  const regarding = { kind: 'Pod', namespace, name: 'web', uid: 'some-uid' };
  const both = { type: 'Warning', reason: 'BackOff' };
  const core = await create('/api/v1', 'events', {
    ...both,
    involvedObject: regarding,
    message: 'Again',
    count: 5,
    source: { component: 'kubelet' },
    firstTimestamp: EARLY,
    lastTimestamp: LATE,
  });
  const micro = (time: string) => time.replace('Z', '.000000Z');
  const series = await create('/apis/events.k8s.io/v1', 'events', {
    ...both,
    regarding,
    note: 'Again',
    action: 'Start',
    reportingController: 'kubelet',
    reportingInstance: 'a',
    eventTime: micro(EARLY),
    series: { count: 5, lastObservedTime: micro(LATE) },
  });
  const fields = { ...both, regarding, message: 'Again', count: 5, source: 'kubelet' };
  await expectFields('Event', core, { ...fields, lastSeenAt: LATE });
  await expectFields('Event', series, { ...fields, lastSeenAt: micro(LATE) });
});

test('one field name has one type among the Resource types, so fragments always merge', async () => {
  const schema = buildClientSchema(await gateway.admin.data<IntrospectionQuery>(getIntrospectionQuery()));
  const resource = schema.getType('Resource');
  const types = isInterfaceType(resource) ? schema.getPossibleTypes(resource) : [];
  const fields = types.flatMap((type) => Object.values(type.getFields()));
  const clashes = fields.filter((one) =>
    fields.some(({ name, type }) => name === one.name && `${type}` !== `${one.type}`),
  );
  expect(types).toHaveLength(15);
  expect(clashes.map(({ name }) => name)).toEqual([]);
});
