import { vi } from 'vitest';
import { type Access, Kube, kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { startStandInKubelet } from '../../lab/stand-in-kubelet.ts';
import type { Client } from './client.ts';
import type { KeyOptions, TestGateway } from './gateway.ts';
import { StandInIssuer } from './issuer.ts';
import { listenForWebhooks } from './receiver.ts';

/** Every operation of the access table is aimed at the namespace `inner` of one cluster of one project. */
export const CALLERS = [
  /** The admin token. */
  'operator',
  /** The project's keys without a scope. */
  'admin',
  'developer',
  'viewer',
  /** The project's keys for `inner`. */
  'innerAdmin',
  'innerDeveloper',
  'innerViewer',
  /** ADMIN keys for the namespace `outer`, for the project's other cluster, and of another project. */
  'otherNamespace',
  'otherCluster',
  'otherProject',
] as const;
export type CallerName = (typeof CALLERS)[number];

/** More callers, each with the key whose outcomes it has unless a line says otherwise. */
export const LOOKALIKES = {
  /** A person with one grant. */
  person: 'innerDeveloper',
  /** A person who is VIEWER in `inner`, DEVELOPER in `outer` and DEVELOPER of the other project. */
  mixed: 'innerViewer',
  /** A key for a pattern that matches `inner`. */
  pattern: 'innerDeveloper',
  /** A person with no grant. Every mutation of theirs is FORBIDDEN. */
  stranger: 'otherProject',
} as const;
/** DEVELOPERs of the whole project, whom the cluster's own RBAC allows everything in `inner`, or nothing at all. */
type Reviewed = 'bound' | 'unbound';
export type AnyCaller = CallerName | keyof typeof LOOKALIKES | Reviewed;

export type AccessFixture = Awaited<ReturnType<typeof createAccessFixture>>;

/**
 * Two projects, and two namespaces with the same kinds of object. Each object is named as its namespace is, and each
 * name is unique, so that a name in a response shows where the response has been.
 */
export async function createAccessFixture(gateway: TestGateway, access: Access) {
  const kube = new Kube(access);
  const kubelet = await startStandInKubelet(kube);
  const kubeconfig = kubeconfigFor(access);
  const [project, foreign, cluster, sibling] = [
    uniqueName('ours'),
    uniqueName('theirs'),
    uniqueName('target'),
    uniqueName('sibling'),
  ];
  const [label, secret] = [uniqueName('walk'), uniqueName('secret')];
  for (const name of [project, foreign])
    await gateway.admin.data(`mutation { projectCreate(input: {name: "${name}"}) { __typename } }`);
  const clusterId = await gateway.register(cluster, kubeconfig, project);
  await gateway.register(sibling, kubeconfig, project);
  await gateway.register(`${foreign}-cluster`, kubeconfig, foreign);

  const receiver = await listenForWebhooks();
  await gateway.admin.mutate('webhookCreate', { project, url: receiver.url });

  async function furnish(prefix: string, spyOn?: string) {
    const name = await kube.createNamespace(prefix);
    await kube.patch(`/api/v1/namespaces/${name}`, {
      metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } },
    });
    const metadata = { name, labels: { [label]: 'yes' } };
    const create = async (group: string, plural: string, body: object) =>
      (await kube.post<{ metadata: { uid: string } }>(`/${group}/namespaces/${name}/${plural}`, { metadata, ...body }))
        .metadata.uid;
    const owner = (apiVersion: string, kind: string, uid: string) => [
      { apiVersion, kind, name, uid, controller: true },
    ];
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] } };
    const jobSpec = { suspend: true, template };
    const cronJob = await create('apis/batch/v1', 'cronjobs', {
      spec: { schedule: '@yearly', suspend: true, jobTemplate: { spec: jobSpec } },
    });
    // No controller takes a Job that names another manager, so it keeps the pod that it is given.
    const job = await create('apis/batch/v1', 'jobs', {
      metadata: { ...metadata, ownerReferences: owner('batch/v1', 'CronJob', cronJob) },
      spec: { template, managedBy: 'example.com/nobody' },
    });
    const pod = await kubelet.createPod({
      ...metadata,
      namespace: name,
      ownerReferences: owner('batch/v1', 'Job', job),
    });
    await pod.container().start();
    pod.container().write(name);
    const selector = { matchLabels: { app: name } };
    const idle = { metadata: { labels: selector.matchLabels }, spec: { containers: template.spec.containers } };
    await create('apis/apps/v1', 'deployments', { spec: { replicas: 0, selector, template: idle } });
    const replicaSets = () => kube.get<{ items: unknown[] }>(`/apis/apps/v1/namespaces/${name}/replicasets`);
    await vi.waitUntil(async () => (await replicaSets()).items.length > 0, { timeout: 60_000 });
    await create('api/v1', 'services', { spec: { selector: metadata.labels, clusterIP: 'None' } });
    await create('api/v1', 'events', { involvedObject: { kind: 'Job', namespace: name, name, uid: spyOn ?? job } });
    const input = `cluster: "${clusterId}", namespace: "${name}", name: "${name}", secrets: {KEY: "${secret}"}`;
    await gateway.admin.data(`mutation { envGroupSet(input: {${input}}) { warnings } }`);
    return { name, job };
  }
  const { name: inner, job } = await furnish('inner');
  // Its Event claims to be about the other namespace's Job.
  const { name: outer } = await furnish('outer', job);

  const confined = { project, clusters: [cluster], namespaces: [inner] };
  const key = (name: string, options: KeyOptions) => {
    const named = { ...options, name: `${name}-key` };
    return gateway.key(named);
  };
  const issuer = await (await new StandInIssuer().start()).addTo(gateway.admin);
  const person = async (user: string, ...grants: KeyOptions[]) => {
    for (const grant of grants) await issuer.grant(gateway.admin, { user, ...grant });
    const client = gateway.client(await issuer.token({ sub: user }));
    return Object.assign(client, {
      keyId: (await client.data<{ viewer: { id: string } }>('{ viewer { id } }')).viewer.id,
    });
  };
  const callers: Record<AnyCaller, Client & { keyId?: string }> = {
    person: await person('person', { role: 'DEVELOPER', ...confined }),
    mixed: await person(
      'mixed',
      { role: 'VIEWER', ...confined },
      { role: 'DEVELOPER', ...confined, namespaces: [outer] },
      { role: 'DEVELOPER', project: foreign },
    ),
    pattern: await key(inner, { role: 'DEVELOPER', ...confined, namespaces: [`${inner.slice(0, -1)}*`] }),
    stranger: await person('stranger'),
    bound: await person('bound', { role: 'DEVELOPER', project }),
    unbound: await person('unbound', { role: 'DEVELOPER', project }),
    operator: gateway.admin,
    admin: await key(project, { role: 'ADMIN', project }),
    developer: await key(project, { role: 'DEVELOPER', project }),
    viewer: await key(project, { role: 'VIEWER', project }),
    innerAdmin: await key(inner, { role: 'ADMIN', ...confined }),
    innerDeveloper: await key(inner, { role: 'DEVELOPER', ...confined }),
    innerViewer: await key(inner, { role: 'VIEWER', ...confined }),
    otherNamespace: await key(outer, { role: 'ADMIN', project, namespaces: [outer] }),
    otherCluster: await key(sibling, { role: 'ADMIN', project, clusters: [sibling] }),
    otherProject: await key(foreign, { role: 'ADMIN', project: foreign }),
  };

  const node = kubelet.nodeName;
  const beyondInner = [foreign, outer, sibling, node];
  /** The names that no response to a caller may hold. */
  const unseen: Record<AnyCaller, string[]> = {
    person: beyondInner,
    mixed: [sibling, node],
    pattern: beyondInner,
    stranger: [project, foreign, inner, outer, node, cluster, sibling],
    bound: [foreign, node],
    unbound: [foreign, node],
    operator: [],
    admin: [foreign],
    developer: [foreign],
    viewer: [foreign],
    innerAdmin: beyondInner,
    innerDeveloper: beyondInner,
    innerViewer: beyondInner,
    otherNamespace: [foreign, inner, node],
    otherCluster: [foreign, inner, outer, node, cluster],
    otherProject: [project, inner, outer, node, cluster, sibling],
  };

  return {
    gateway,
    kube,
    callers,
    unseen,
    /** What `%name` stands for in an operation. */
    names: { project, cluster, clusterId, inner, label, node, provider: issuer.name },
    others: { outer, sibling },
    secrets: { secret, kubeconfig },
    /** No response, activity entry or log line may hold one of these. */
    secretTexts: [secret, btoa(secret), access.token, ...Object.values(callers).map(({ token }) => String(token))],
    get webhookBodies() {
      return receiver.received.map(({ body }) => body);
    },
    stop: () => Promise.all([kubelet.stop(), receiver.stop(), issuer.stop()]),
  };
}
