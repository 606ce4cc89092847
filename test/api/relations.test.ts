import { expect, onTestFinished, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { installKind } from '../harness/custom-kinds.ts';
import { useGateway } from '../harness/fixture.ts';
import { list, names, read } from '../harness/queries.ts';

const { gateway, cluster, kube } = useGateway();

const API = {
  pods: '/api/v1',
  services: '/api/v1',
  events: '/api/v1',
  deployments: '/apis/apps/v1',
  jobs: '/apis/batch/v1',
  cronjobs: '/apis/batch/v1',
};

interface Created {
  apiVersion: string;
  kind: string;
  metadata: { name: string; uid: string };
}

function referenceTo({ apiVersion, kind, metadata: { name, uid } }: Created, controller = true) {
  return { apiVersion, kind, name, uid, controller };
}

function template(labels: object, restartPolicy = 'Always') {
  const spec = { restartPolicy, schedulerName: 'none', containers: [{ name: 'main', image: 'none' }] };
  return { metadata: { labels }, spec };
}

async function workspace() {
  const namespace = await kube.createNamespace('relations');
  const path = (plural: keyof typeof API) => `${API[plural]}/namespaces/${namespace}/${plural}`;
  const create = (plural: keyof typeof API, metadata: object, rest: object) =>
    kube.post<Created>(path(plural), { ...rest, metadata });
  return {
    namespace,
    path,
    create,
    pod: (metadata: object) => create('pods', metadata, template({})),
    job: (metadata: object) => create('jobs', metadata, { spec: { template: template({}, 'Never') } }),
    deployment: (name: string, replicas: number, labels: object = { app: name }) =>
      create(
        'deployments',
        { name, labels },
        { spec: { replicas, selector: { matchLabels: labels }, template: template(labels) } },
      ),
  };
}

test('a Deployment has the pods of all its revisions, and none that only look like its own', async () => {
  const { namespace, path, deployment, pod } = await workspace();
  await deployment('web', 1);
  await pod({ name: 'web-stray', labels: { app: 'web' } });
  await expect.poll(() => names(gateway.admin, { kind: 'Pod', namespace })).toHaveLength(2);
  await kube.patch(`${path('deployments')}/web`, { spec: { template: { metadata: { annotations: { next: '' } } } } });

  const fields =
    '... on Deployment { replicaSets { totalCount } pods { nodes { owner { kind } workload { kind name } } } }';
  const owned = { owner: { kind: 'ReplicaSet' }, workload: { kind: 'Deployment', name: 'web' } };
  await expect
    .poll(() => read(gateway.admin, { kind: 'deploy', namespace, name: 'web' }, fields))
    .toEqual({ replicaSets: { totalCount: 2 }, pods: { nodes: [owned, owned] } });
  expect(
    await read(
      gateway.admin,
      { kind: 'Pod', namespace, name: 'web-stray' },
      'owner { name } ... on Pod { workload { name } }',
    ),
  ).toEqual({ owner: null, workload: null });
});

test("a namesake of an object's owner is not its owner, and does not inherit its pods or events", async () => {
  const { namespace, path, create, pod } = await workspace();
  const job = () =>
    create('jobs', { name: 'once' }, { spec: { managedBy: 'example.com/test', template: template({}, 'Never') } });
  const reference = referenceTo(await job());
  await pod({ name: 'left', ownerReferences: [reference], finalizers: ['example.com/held'] });
  await create('events', { name: 'old' }, { involvedObject: { ...reference, namespace } });
  const seen = async () => [
    await read(
      gateway.admin,
      { kind: 'Job', namespace, name: 'once' },
      'events { totalCount } ... on Job { pods { totalCount } }',
    ),
    await read(
      gateway.admin,
      { kind: 'Pod', namespace, name: 'left' },
      'owner { name } ... on Pod { workload { name } }',
    ),
  ];
  expect(await seen()).toEqual([
    { events: { totalCount: 1 }, pods: { totalCount: 1 } },
    { owner: { name: 'once' }, workload: { name: 'once' } },
  ]);

  await gateway.admin.data(`mutation {
    resourceDelete(input: { cluster: "lab", kind: "Job", namespace: "${namespace}", name: "once" }) { deletedId } }`);
  await job();
  await expect.poll(seen).toEqual([
    { events: { totalCount: 0 }, pods: { totalCount: 0 } },
    { owner: null, workload: null },
  ]);
  expect(await kube.get(`${path('pods')}/left`)).toMatchObject({ metadata: { ownerReferences: [reference] } });
});

test("a CronJob has its Jobs and their pods, and stands for them among its namespace's workloads", async () => {
  const { namespace, create, job, deployment } = await workspace();
  const spec = { schedule: '@daily', suspend: true, jobTemplate: { spec: { template: template({}, 'Never') } } };
  const nightly = await create('cronjobs', { name: 'nightly' }, { spec });
  await job({ name: 'nightly-1', ownerReferences: [referenceTo(nightly)] });
  await job({ name: 'nightly-by-hand', labels: { by: 'hand' } });
  await deployment('nightly', 1);
  await expect.poll(() => names(gateway.admin, { kind: 'Pod', namespace })).toHaveLength(3);

  const fields = '... on CronJob { jobs { nodes { name pods { totalCount } } } pods { nodes { workload { kind } } } }';
  expect(await read(gateway.admin, { kind: 'cj', namespace, name: 'nightly' }, fields)).toEqual({
    jobs: { nodes: [{ name: 'nightly-1', pods: { totalCount: 1 } }] },
    pods: { nodes: [{ workload: { kind: 'CronJob' } }] },
  });
  const contents = `... on Namespace { workloads { nodes { kind } } jobs(labelSelector: "by") { nodes { name } }
    some: workloads(labelSelector: "app") { totalCount } pods(labelSelector: "job-name") { totalCount } }`;
  expect(await read(gateway.admin, { kind: 'ns', name: namespace }, contents)).toEqual({
    workloads: { nodes: [{ kind: 'CronJob' }, { kind: 'Deployment' }, { kind: 'Job' }] },
    jobs: { nodes: [{ name: 'nightly-by-hand' }] },
    some: { totalCount: 1 },
    pods: { totalCount: 2 },
  });
});

test('the owner is the controller, be it a cluster-wide custom resource', async () => {
  const { namespace, pod } = await workspace();
  const { apiVersion, create } = await installKind(kube, 'Tenant', { scope: 'Cluster' });
  const { uid } = (await create({ name: 'acme' })).metadata;
  const tenant = referenceTo({ apiVersion, kind: 'Tenant', metadata: { name: 'acme', uid } });
  await pod({ name: 'owned', ownerReferences: [referenceTo(await pod({ name: 'first' }), false), tenant] });
  const fields = 'owner { kind name } ... on Pod { workload { name } }';
  expect(await read(gateway.admin, { kind: 'Pod', namespace, name: 'owned' }, fields)).toEqual({
    owner: { kind: 'Tenant', name: 'acme' },
    workload: null,
  });
});

test('a Service has the pods of its own namespace that match all of its selector, and none without one', async () => {
  const [here, there] = [await workspace(), await workspace()];
  const selector = { app: 'web', tier: 'front' };
  await here.pod({ name: 'both', labels: { ...selector, more: '' } });
  await here.pod({ name: 'half', labels: { app: 'web' } });
  await there.pod({ name: 'elsewhere', labels: selector });
  await here.create('services', { name: 'manual' }, { spec: { clusterIP: 'None' } });
  await here.create('services', { name: 'web' }, { spec: { clusterIP: 'None', selector } });
  const variables = { kind: 'svc', fieldSelector: `metadata.namespace=${here.namespace}` };
  expect(await list(gateway.admin, variables, '... on Service { pods { nodes { name } } }')).toEqual([
    { pods: { nodes: [] } },
    { pods: { nodes: [{ name: 'both' }] } },
  ]);
});

test('a node has the events that name it with no uid, or with its name for one', async () => {
  const name = uniqueName('node');
  await kube.post('/api/v1/nodes', { metadata: { name }, spec: { unschedulable: true } });
  onTestFinished(() => kube.deleteIfPossible(`/api/v1/nodes/${name}`));
  const report = (reason: string, about: object) =>
    kube.post('/api/v1/namespaces/default/events', {
      metadata: { generateName: 'node-' },
      reason,
      involvedObject: { kind: 'Node', name, ...about },
    });
  await Promise.all([
    report('SystemOOM', {}),
    report('Rebooted', { uid: name }),
    report('OfAnother', { kind: 'PersistentVolume' }),
    report('OfAnEarlier', { uid: 'gone' }),
  ]);
  const found = await read<{ events: { nodes: { reason: string }[] } }>(
    gateway.admin,
    { kind: 'Node', name },
    'events { nodes { reason } }',
  );
  expect(
    found?.events.nodes
      .map(({ reason }) => reason)
      .filter((each) => each !== 'RegisteredNode')
      .sort(),
  ).toEqual(['Rebooted', 'SystemOOM']);
});

test("an object's events come newest first, page by page", async () => {
  const { namespace, create, pod } = await workspace();
  const involvedObject = { ...referenceTo(await pod({ name: 'busy' })), namespace };
  for (const [name, day] of Object.entries({ a: 2, b: 3, c: 1, d: 2 })) {
    await create('events', { name }, { involvedObject, lastTimestamp: `2026-01-0${day}T00:00:00Z` });
  }
  const eventsAfter = (after = '') =>
    read<{ events: { nodes: object[]; pageInfo: { endCursor: string } } }>(
      gateway.admin,
      { kind: 'Pod', namespace, name: 'busy' },
      `events(first: 2, after: "${after}") { nodes { name } pageInfo { endCursor } }`,
    );
  await expect.poll(() => names(gateway.admin, { kind: 'Event', namespace })).toHaveLength(4);
  await expect.poll(() => names(gateway.admin, { kind: 'Pod', namespace })).toEqual(['busy']);
  const first = await eventsAfter();
  const second = await eventsAfter(first?.events.pageInfo.endCursor);
  expect([first, second].flatMap((page) => page?.events.nodes)).toEqual([...'badc'].map((name) => ({ name })));
});

test('pods and Jobs by label across namespaces, with their relations, cost a list and a watch for each kind', async () => {
  const label = uniqueName('team');
  const namespaces: string[] = [];
  for (let count = 0; count < 10; count++) {
    const { namespace, deployment, job } = await workspace();
    await Promise.all([deployment('web', 3, { [label]: '' }), job({ name: 'once', labels: { [label]: '' } })]);
    namespaces.push(namespace);
  }
  const query = `query ($cluster: ID!) { cluster(id: $cluster) {
    pods(labelSelector: "${label}") { nodes { namespace owner { kind } workload { name pods { totalCount } } events { __typename } } }
    jobs(labelSelector: "${label}") { nodes { namespace pods { totalCount } } }
  } }`;
  const pod = {
    owner: { kind: 'ReplicaSet' },
    workload: { name: 'web', pods: { totalCount: 3 } },
    events: { __typename: 'EventConnection' },
  };
  const expected = {
    cluster: {
      pods: { nodes: namespaces.sort().flatMap((namespace) => Array(3).fill({ namespace, ...pod })) },
      jobs: { nodes: namespaces.map((namespace) => ({ namespace, pods: { totalCount: 1 } })) },
    },
  };
  await expect.poll(() => gateway.admin.data(query, { cluster: 'lab' })).toEqual(expected);

  // With `lab` gone, every request is the new cluster's.
  await gateway.admin.data('mutation { clusterRemove(input: { cluster: "lab" }) { deletedId } }');
  await gateway.register('lab', kubeconfigFor(cluster));
  const before = await gateway.metric('fairlead_cluster_requests_total');
  for (let round = 0; round < 5; round++) expect(await gateway.admin.data(query, { cluster: 'lab' })).toEqual(expected);
  // Five kinds. A long list has further pages, and a watch is renewed in time, but there are 40 items in 10 namespaces.
  const requests = (await gateway.metric('fairlead_cluster_requests_total')) - before;
  expect(requests).toBeGreaterThanOrEqual(10);
  expect(requests).toBeLessThan(30);
});
