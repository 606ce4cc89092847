import { describe, expect, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { configMap, Deployer, objectOf, plain, yamlOf } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { runMutation } from '../harness/runs.ts';

const { gateway, kube, cluster } = useGateway();
const { gateway: restricting } = useGateway({ FAIRLEAD_RESTRICT_PREEMPTION: 'true' });
const NEXT = plain(configMap('next'));

describe('a key for some namespaces', () => {
  async function confined(level: string | null = 'baseline') {
    const admin = new Deployer(kube, gateway.admin, await kube.createNamespace('deploy'));
    const labels = { 'pod-security.kubernetes.io/enforce': level };
    await kube.patch(`/api/v1/namespaces/${admin.namespace}`, { metadata: { labels } });
    return { admin, partner: admin.as(await gateway.key({ role: 'DEVELOPER', namespaces: [admin.namespace] })) };
  }
  const idle = (pod = {}) => ({
    name: 'web',
    type: 'SERVICE' as const,
    image: 'web:1',
    main: yamlOf(objectOf('apps/v1 Deployment', 'web', { spec: { replicas: 0, template: { spec: pod } } })),
  });
  const role = objectOf('rbac.authorization.k8s.io/v1 Role', 'boss');

  test('deploys only where Pod Security is enforced', async () => {
    const { partner } = await confined(null);
    expect(await partner.refusal([NEXT])).toMatch(/^FORBIDDEN: .*kubectl label --overwrite namespace/);
  });

  test('is refused by the mutation for all that it may not write or overwrite', async () => {
    const { admin, partner } = await confined();
    await kube.post(admin.path('secrets'), { metadata: { name: 'login', labels: { 'fairlead.dev/login': 'policy' } } });
    for (const object of [
      role,
      objectOf('v1 ResourceQuota', 'more'),
      objectOf('v1 Namespace', admin.namespace),
      objectOf('example.com/v1 Secret', 'unknown'),
      objectOf('v1 Secret', 'login'),
      objectOf('v1 Secret', 'token', { type: 'kubernetes.io/service-account-token' }),
      objectOf('v1 List', '', { items: [role] }),
      objectOf('batch/v1 CronJob', 'nightly', {
        spec: { jobTemplate: { spec: { template: { spec: { serviceAccount: 'boss' } } } } },
      }),
    ]) {
      expect(await partner.refusal([plain(configMap('first'), object)]), object.kind).toMatch(
        /^FORBIDDEN: app "plain"/,
      );
    }
    expect(await admin.names('configmaps')).toEqual([]);
  });

  test('uses only the service accounts that are open to it, even one that is set already', async () => {
    const { admin, partner } = await confined();
    await kube.post(admin.path('serviceaccounts'), { metadata: { name: 'boss' } });
    await admin.succeed([idle({ serviceAccountName: 'boss' })]);
    expect(await partner.refusal([idle()])).toMatch(
      /^FORBIDDEN: .*serviceaccount boss fairlead.dev\/open-to-keys=true/,
    );
    await kube.patch(admin.path('serviceaccounts', 'boss'), {
      metadata: { labels: { 'fairlead.dev/open-to-keys': 'true' } },
    });
    await partner.succeed([idle({ serviceAccountName: 'boss' })]);
  });

  test("neither prunes, goes back to nor is shown what is beyond it in an admin's run", async () => {
    const { admin, partner } = await confined();
    const { id } = await admin.succeed([plain(role)]);
    expect(await partner.refusal([NEXT], { prune: true })).toMatch(/^FORBIDDEN: .*a Role/);
    expect(await partner.client.code(runMutation('deployRollback'), { input: { to: id } })).toBe('FORBIDDEN');
    const dry = await admin.succeed([plain({ ...role, kind: 'ClusterRole' })], { dryRun: true });
    expect([dry.changes[0]?.diff, (await partner.ended(dry.id)).changes]).toEqual([
      expect.stringContaining('+kind: ClusterRole'),
      [],
    ]);
  });

  test('uses no system priority class, and with the setting none that preempts, unless it is open to keys', async () => {
    const { admin, partner } = await confined();
    const classes = '/apis/scheduling.k8s.io/v1/priorityclasses';
    const [urgent, polite] = [uniqueName('urgent'), uniqueName('polite')];
    await kube.post(classes, { metadata: { name: urgent }, value: 1000 });
    await kube.post(classes, { metadata: { name: polite }, value: 1000, preemptionPolicy: 'Never' });
    const strict = admin.as(await restricting.key({ role: 'DEVELOPER', namespaces: [admin.namespace] }));
    const answers = (at: Deployer) =>
      Promise.all(
        ['system-node-critical', urgent, polite].map(
          async (priorityClassName) =>
            (await at.refusal([idle({ priorityClassName })], { dryRun: true })).split(':')[0],
        ),
      );
    const accepted = 'it was accepted';
    expect(await answers(partner)).toEqual(['FORBIDDEN', accepted, accepted]);
    expect(await answers(strict)).toEqual(['FORBIDDEN', 'FORBIDDEN', accepted]);
    await kube.patch(`${classes}/${urgent}`, { metadata: { labels: { 'fairlead.dev/open-to-keys': 'true' } } });
    expect(await answers(strict)).toEqual(['FORBIDDEN', accepted, accepted]);
  });

  test("is told what the cluster's credentials lack to check it", async () => {
    const { admin, partner } = await confined();
    const token = await kube.tokenFor(admin.namespace, [{ verbs: ['*'], resources: ['configmaps'] }]);
    await gateway.register('plain-role', kubeconfigFor({ ...cluster, token, namespace: admin.namespace }));
    expect(await partner.refusal([NEXT], { cluster: 'plain-role' })).toMatch(
      /^FORBIDDEN: the gateway's credentials for the cluster lack `get` on namespaces/,
    );
  });

  test('gets no pull secret of a registry outside its scope', async () => {
    const { partner } = await confined();
    const input = 'name: "private", url: "127.0.0.1:1", username: "a", password: "b"';
    await gateway.admin.data(`mutation { registryConnect(input: {${input}}) { __typename } }`);
    await partner.succeed([{ ...idle({ imagePullSecrets: [] }), image: '127.0.0.1:1/web' }]);
    expect(await partner.names('secrets')).toEqual([]);
  });

  test('is checked again when its run gets its turn', async () => {
    const { admin, partner } = await confined();
    const first = await admin.start([{ name: 'migrate', type: 'JOB', image: 'web:1' }]);
    const second = await partner.start([NEXT]);
    await admin.job('migrate', first);
    await kube.patch(`/api/v1/namespaces/${admin.namespace}`, { metadata: { labels: null } });
    await admin.cancel(first);
    expect([(await partner.ended(second)).problems[0]?.code, await admin.names('configmaps')]).toEqual([
      'FORBIDDEN',
      [],
    ]);
  });
});
