import type { V1Ingress, V1Job } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { pullSecretName } from '../../src/features/pull-secrets/secret.ts';
import type { KubeObject } from '../../src/kube/objects.ts';
import {
  actionsOf,
  baselineNamespace,
  changedLines,
  configMap,
  Deployer,
  inNamespace,
  objectOf,
  plain,
  secret,
  WEB,
} from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import type { KeyOptions } from '../harness/gateway.ts';
import { StandInIssuer } from '../harness/issuer.ts';
import { bind, rule } from '../harness/rbac.ts';
import { textOf } from '../harness/runs.ts';

const { gateway, kube, cluster } = useGateway();
const issuer = new StandInIssuer();
beforeAll(async () => {
  await (await issuer.start()).addTo(gateway.admin);
  await gateway.register('reviewed', kubeconfigFor(cluster));
  await gateway.admin.mutate('clusterUpdate', { cluster: 'reviewed', authorization: 'KUBERNETES' });
});
afterAll(() => issuer.stop());

const newNamespace = () => baselineNamespace(kube, gateway.admin);
const twoNamespaces = () => Promise.all([newNamespace(), newNamespace()]);
const refusal = (at: Deployer, from: string, more = {}) => at.client.failure('deployPromote', at.promotion(from, more));
const mode = (value: string) => plain(configMap('settings', { mode: value }));
const modeIn = async (at: Deployer) => (await at.find<{ data: { mode: string } }>('configmaps', 'settings'))?.data.mode;
const APPROVAL = { requireApproval: true };
const RBAC = 'rbac.authorization.k8s.io';

async function person(...grants: KeyOptions[]) {
  const user = uniqueName('person');
  for (const grant of grants) await issuer.grant(gateway.admin, { user, ...grant });
  const subject = { kind: 'User', name: `${issuer.name}:${user}` } as const;
  return Object.assign(gateway.client(await issuer.token({ sub: user })), { subject });
}

describe('a promotion', () => {
  test("takes the same images to another project's cluster, with that place's env groups and pull secrets", async () => {
    const [staging, production] = await twoNamespaces();
    await gateway.admin.mutate('projectCreate', { name: 'live' });
    await gateway.register('far', kubeconfigFor(cluster), 'live');
    const connect = async (project: string) => {
      const input = { project, name: 'images', url: '127.0.0.1:1', username: project, password: 'password' };
      return pullSecretName(
        (await gateway.admin.mutate<{ registry: { id: string } }>('registryConnect', input, 'registry { id }'))
          .registry,
      );
    };
    const [, theirs] = [await connect('default'), await connect('live')];
    const setGroup = ({ namespace }: Deployer) =>
      gateway.admin.mutate('envGroupSet', { cluster: 'lab', namespace, name: 'shared' });
    await setGroup(staging);
    const { id } = await staging.succeed([{ ...WEB, image: '127.0.0.1:1/web:7', envGroups: ['shared'] }]);

    expect((await production.promote(id, { cluster: 'far' })).error).toContain(
      `no env group "shared" in "${production.namespace}"`,
    );
    await setGroup(production);
    const run = await production.promote(id, { cluster: 'far', message: 'ship it' });
    expect([run.error, ...actionsOf(run)]).toEqual([null, 'CREATED Deployment/web', 'CREATED Service/web']);
    const [before, after] = await Promise.all(
      [staging, production].map(async (at) => (await at.deployment('web')).spec?.template),
    );
    expect(after?.spec).toEqual({ ...before?.spec, imagePullSecrets: [{ name: theirs }] });
    expect(after?.metadata?.annotations).not.toEqual(before?.metadata?.annotations);
    expect(await production.names('secrets')).toEqual([theirs, 'shared']);
    expect(
      await gateway.admin.data(`{ run(id: "${run.id}") { ... on DeployRun { name promotedFrom message } } }`),
    ).toEqual({
      run: { name: 'shop', promotedFrom: id, message: 'ship it' },
    });
  });

  test("moves what names the source's namespace, and warns of what still refers to it", async () => {
    const staging = await newNamespace();
    const production = new Deployer(kube, gateway.admin, uniqueName('production'));
    const subjects = [staging.namespace, 'monitoring'].map((namespace) => ({
      kind: 'ServiceAccount',
      name: 'web',
      namespace,
    }));
    const binding = objectOf(`${RBAC}/v1 RoleBinding`, 'web', {
      subjects,
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'view' },
    });
    const named = [binding, configMap('links', { db: `db.${staging.namespace}.svc` })].map((each) =>
      inNamespace(staging.namespace, each),
    );
    const { id } = await staging.succeed([plain(objectOf('v1 Namespace', staging.namespace), ...named)]);
    const run = await production.promote(id);
    expect(actionsOf(run)).toEqual([
      `CREATED Namespace/${production.namespace}`,
      'CREATED ConfigMap/links',
      'CREATED RoleBinding/web',
    ]);
    expect(await production.find('rolebindings', 'web')).toMatchObject({
      subjects: [{ namespace: production.namespace }, { namespace: 'monitoring' }],
    });
    expect(run.warnings).toEqual([
      `namespace "${production.namespace}" is new: the deploy creates it`,
      `ConfigMap "links": it still refers to "${staging.namespace}"`,
    ]);
    expect(await staging.drift()).toEqual({});
  });

  test('moves service accounts that a binding names as users or groups, and warns of selectors and short addresses', async () => {
    const [staging, production] = await twoNamespaces();
    const from = staging.namespace;
    const subjectsIn = (namespace: string) => [
      { kind: 'User', name: `system:serviceaccount:${namespace}:web` },
      { kind: 'Group', name: `system:serviceaccounts:${namespace}` },
      { kind: 'Group', name: `system:serviceaccounts:${from}-tools` },
    ];
    const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: 'view' };
    const policy = (name: string, namespaceSelector: object) =>
      objectOf('networking.k8s.io/v1 NetworkPolicy', name, {
        spec: { podSelector: {}, ingress: [{ from: [{ namespaceSelector }] }] },
      });
    const key = 'kubernetes.io/metadata.name';
    const { id } = await staging.succeed([
      plain(
        configMap('short', { db: `db.${from}:5432` }),
        configMap('unrelated', { tier: from, host: `www.${from}.example.com` }),
        objectOf(`${RBAC}/v1 RoleBinding`, 'web', { subjects: subjectsIn(from), roleRef }),
        policy('label', { matchLabels: { [key]: from } }),
        policy('expression', { matchExpressions: [{ key, operator: 'In', values: [from] }] }),
      ),
    ]);
    const run = await production.promote(id);
    expect(await production.find('rolebindings', 'web')).toMatchObject({ subjects: subjectsIn(production.namespace) });
    expect(run.warnings).toEqual(
      ['ConfigMap "short"', 'NetworkPolicy "label"', 'NetworkPolicy "expression"'].map(
        (title) => `${title}: it still refers to "${from}"`,
      ),
    );
    expect((await (await newNamespace()).promote(run.id, { dryRun: true })).warnings).toEqual([]);
  });

  test("gives an Ingress the target's host, or warns that it has the source's", async () => {
    const [staging, production] = await twoNamespaces();
    const { id } = await staging.succeed([{ ...WEB, host: 'staging.example.com' }]);
    expect((await production.promote(id, { dryRun: true })).warnings).toEqual([
      'Ingress "web": it has the source\'s host "staging.example.com": `hosts` gives it another',
    ]);
    expect(await production.names('ingresses')).toEqual([]);
    expect(await refusal(production, id, { hosts: { 'stage.example.com': 'example.com' } })).toMatch(
      /^INVALID_INPUT: hosts: no Ingress/,
    );
    expect((await production.promote(id, { hosts: { 'staging.example.com': 'example.com' } })).warnings).toEqual([]);
    expect((await production.find<V1Ingress>('ingresses', 'web'))?.spec?.rules).toMatchObject([
      { host: 'example.com' },
    ]);
  });

  test('is refused for a dry run, a failed run, and a run that names another namespace', async () => {
    const [staging, production] = await twoNamespaces();
    const from = async (...deploy: Parameters<Deployer['deploy']>) =>
      refusal(production, (await staging.deploy(...deploy)).id);
    expect(await from([mode('a')], { dryRun: true })).toMatch(/^INVALID_INPUT: from: .* was a dry run/);
    expect(await from([plain(configMap('bad', { number: 3 }))])).toMatch(/^CONFLICT: .* is FAILED/);
    expect(await from([plain(inNamespace(production.namespace, configMap('there')))])).toMatch(
      /^INVALID_INPUT: from: its ConfigMap "there" names/,
    );
    expect(await from([plain(objectOf('v1 Namespace', uniqueName('third')))])).toMatch(
      /^INVALID_INPUT: from: its Namespace/,
    );
    expect(await production.read('id')).toBeNull();
  });

  test('takes a sight of all of the source, and holds a key to its rules at the target', async () => {
    const [staging, production] = await twoNamespaces();
    const keyFor = async (...at: Deployer[]) =>
      production.as(await gateway.key({ role: 'DEVELOPER', namespaces: at.map(({ namespace }) => namespace) }));
    const [blind, both] = [await keyFor(production), await keyFor(staging, production)];
    const { id } = await staging.succeed([mode('a')]);
    expect(await refusal(blind, id)).toBe('NOT_FOUND: there is no run with that id');
    expect((await both.promote(id)).status).toBe('SUCCEEDED');
    const role = await staging.succeed([plain(objectOf(`${RBAC}/v1 Role`, 'boss'))]);
    expect(await refusal(both, role.id)).toMatch(/^FORBIDDEN: .*cannot create, change or delete a Role/);
    const wide = await staging.succeed([plain(objectOf(`${RBAC}/v1 ClusterRole`, uniqueName('hidden')))]);
    expect(await refusal(both, wide.id)).toBe(`FORBIDDEN: run ${wide.id} has objects outside the key's namespaces`);
  });

  test("reads with all of a person's grants, and carries Secrets only for one who could read them at the source", async () => {
    const [staging, production] = await twoNamespaces();
    const withRole = async (role: KeyOptions['role']) =>
      production.as(
        await person(
          { role, namespaces: [staging.namespace] },
          { role: 'DEVELOPER', namespaces: [production.namespace] },
        ),
      );
    const [viewer, developer] = [await withRole('VIEWER'), await withRole('DEVELOPER')];
    expect((await viewer.promote((await staging.succeed([mode('a')])).id)).status).toBe('SUCCEEDED');
    const { id } = await staging.succeed([plain(secret({ key: 'of staging' }))]);
    expect(await refusal(viewer, id, { dryRun: true })).toMatch(
      /^FORBIDDEN: the run holds Secret "keys", which you cannot read/,
    );
    expect(await production.names('secrets')).toEqual([]);
    await developer.promote(id);
    expect(await production.find('secrets', 'keys')).toMatchObject({ data: { key: btoa('of staging') } });
  });

  test("carries no Secret that the source cluster's RBAC would not let the person get", async () => {
    const [staging, production] = await twoNamespaces();
    const { id } = await staging.succeed([plain(secret({ key: 'of staging' }))], { cluster: 'reviewed' });
    const developer = await person({ role: 'DEVELOPER' });
    await bind(kube, developer.subject, [rule('list', 'secrets')], staging.namespace);
    await expect.poll(() => refusal(production.as(developer), id)).toMatch(/^FORBIDDEN: the run holds Secret/);
    await bind(kube, developer.subject, [rule('get', 'secrets')], staging.namespace);
    await expect.poll(() => refusal(production.as(developer), id)).toBe('OK');
  });
});

describe('a run that needs approval', () => {
  test('shows its diff, writes nothing until it is approved, and survives a restart meanwhile', async () => {
    const at = await newNamespace();
    await at.succeed([mode('old'), { name: 'more', main: JSON.stringify(configMap('gone')) }]);
    const waiting = await at.deploy([mode('new')], { ...APPROVAL, prune: true });
    const actions = ['CONFIGURED ConfigMap/settings', 'DELETED ConfigMap/gone'];
    expect([waiting.status, ...actionsOf(waiting)]).toEqual(['AWAITING_APPROVAL', ...actions]);
    expect(changedLines(waiting.changes[0]?.diff)).toEqual(['-mode: old', '+mode: new']);
    expect([await modeIn(at), await at.drift()]).toEqual(['old', {}]);

    await gateway.shutDown();
    await gateway.start();
    const { revisions } = await at.read<{ revisions: { nodes: { planDigest: string }[] } }>(
      'revisions { nodes { planDigest } }',
    );
    expect(await gateway.admin.failure('runApprove', { run: waiting.id, planDigest: 'another' })).toMatch(/^CONFLICT/);
    await gateway.admin.mutate('runApprove', { run: waiting.id, planDigest: revisions.nodes[0]?.planDigest });
    const run = await at.ended(waiting.id);
    expect([run.status, run.changes, await modeIn(at)]).toEqual(['SUCCEEDED', waiting.changes, 'new']);
    expect(textOf(run)).toContain('Waiting for runApprove\nApproved by admin');
    expect((await at.rollBack(run.id)).status).toBe('SUCCEEDED');
  });

  test.for([
    ['an object', (at: Deployer) => kube.patch(at.path('configmaps', 'settings'), { data: { mode: 'by hand' } })],
    ["a Secret's value", (at: Deployer) => kube.patch(at.path('secrets', 'keys'), { stringData: { key: 'by hand' } })],
    [
      "an object's owners",
      async (at: Deployer) => {
        const { metadata } = await kube.get<KubeObject>(at.path('configmaps', 'gone'));
        const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', uid: metadata.uid }];
        return kube.patch(at.path('configmaps', 'settings'), { metadata: { ownerReferences } });
      },
    ],
    ['what it prunes', (at: Deployer) => kube.patch(at.path('configmaps', 'gone'), { data: { now: 'needed' } })],
    ['what it creates', (at: Deployer) => kube.post(at.path('configmaps'), { metadata: { name: 'added' } })],
  ] as const)('applies nothing if %s has changed since the diff', async ([, change]) => {
    const at = await newNamespace();
    await at.succeed([plain(configMap('settings', { mode: 'old' }), configMap('gone'), secret({ key: 'old' }))]);
    const objects = [
      configMap('first'),
      configMap('settings', { mode: 'new' }),
      configMap('added'),
      secret({ key: 'new' }),
    ];
    const { id } = await at.deploy([plain(...objects)], { ...APPROVAL, prune: true });
    await change(at);
    expect([(await at.approve(id)).problems[0]?.code, await at.find('configmaps', 'first')]).toEqual([
      'PLAN_STALE',
      undefined,
    ]);
  });

  test('stops at an object that changes while its earlier steps run', async () => {
    const at = await newNamespace();
    await at.succeed([mode('old')]);
    const { id } = await at.deploy([{ name: 'migrate', type: 'JOB', image: 'web:1' }, mode('new')], APPROVAL);
    await gateway.admin.mutate('runApprove', { run: id });
    await at.job('migrate', id);
    await kube.patch(at.path('configmaps', 'settings'), { data: { mode: 'by hand' } });
    await at.report('migrate', { phase: 'Succeeded' });
    expect([(await at.ended(id)).error, await modeIn(at)]).toEqual([
      expect.stringContaining('stale: ConfigMap "settings"'),
      'by hand',
    ]);
  });

  describe('with a Job', () => {
    const job = (image: string) =>
      plain(
        objectOf('batch/v1 Job', 'once', {
          spec: {
            suspend: true,
            template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } },
          },
        }),
      );
    const imageIn = async (at: Deployer) =>
      (await at.find<V1Job>('jobs', 'once'))?.spec?.template.spec?.containers[0]?.image;
    const remove = (at: Deployer, name = 'once') =>
      kube.delete(`${at.path('jobs', name)}?propagationPolicy=Background`);
    const label = (at: Deployer) => kube.patch(at.path('jobs', 'once'), { metadata: { labels: { by: 'hand' } } });
    const MIGRATE = { name: 'migrate', type: 'JOB', image: 'web:1' } as const;

    test.for([
      ['replaces one whose template changes', 'web:2', async () => undefined, [undefined, 'web:2']],
      ['creates one that was to be replaced, and has gone meanwhile', 'web:2', remove, [undefined, 'web:2']],
      ['keeps one that was to be replaced, and has changed meanwhile', 'web:2', label, ['PLAN_STALE', 'web:1']],
      ['does not run one again that was unchanged, and has gone meanwhile', 'web:1', remove, ['PLAN_STALE', undefined]],
    ] as const)('%s', async ([, image, meanwhile, outcome]) => {
      const at = await newNamespace();
      await at.succeed([job('web:1')]);
      const { id } = await at.deploy([job(image)], APPROVAL);
      await meanwhile(at);
      expect([(await at.approve(id)).problems[0]?.code, await imageIn(at)]).toEqual(outcome);
    });

    test('keeps one that was to be replaced, and changes while earlier steps run', async () => {
      const at = await newNamespace();
      await at.succeed([job('web:1')]);
      const { id } = await at.deploy([MIGRATE, job('web:2')], APPROVAL);
      await gateway.admin.mutate('runApprove', { run: id });
      await at.job('migrate', id);
      await label(at);
      await at.report('migrate', { phase: 'Succeeded' });
      expect([(await at.ended(id)).problems[0]?.code, await imageIn(at)]).toEqual(['PLAN_STALE', 'web:1']);
    });

    test("is made stale by a JOB app's env group, and not by its last Job's deletion", async () => {
      const at = await newNamespace();
      const setGroup = (MODE: string) =>
        gateway.admin.mutate('envGroupSet', {
          cluster: 'lab',
          namespace: at.namespace,
          name: 'shared',
          variables: { MODE },
        });
      const apps = [{ ...MIGRATE, envGroups: ['shared'] }];
      const finish = async (id: string) => {
        await at.job('migrate', id);
        await at.report('migrate', { phase: 'Succeeded' });
        return (await at.ended(id)).status;
      };
      await setGroup('old');
      await finish(await at.start(apps));
      const stale = await at.deploy(apps, APPROVAL);
      await setGroup('new');
      expect((await at.approve(stale.id)).problems[0]?.code).toBe('PLAN_STALE');

      const { id } = await at.deploy(apps, APPROVAL);
      await remove(at, 'migrate');
      await gateway.admin.mutate('runApprove', { run: id });
      expect(await finish(id)).toBe('SUCCEEDED');
    });
  });

  test('warns of a diff that it cannot show whole', async () => {
    const at = await newNamespace();
    const { id, warnings } = await at.deploy(
      [plain(configMap('small'), configMap('large', { text: 'x'.repeat(110_000) }))],
      APPROVAL,
    );
    expect(warnings).toEqual([expect.stringMatching(/^ConfigMap "large": its diff is too large to show whole/)]);
    await at.cancel(id);
  });

  test('is not made stale by a count that it keeps, or by a port that the server picks', async () => {
    const at = await newNamespace();
    const labels = { app: 'web' };
    const web = (image: string) =>
      objectOf('apps/v1 Deployment', 'web', {
        spec: {
          paused: true,
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers: [{ name: 'web', image }] } },
        },
      });
    await at.succeed([plain(web('web:1'))]);
    const service = objectOf('v1 Service', 'web', { spec: { type: 'NodePort', ports: [{ port: 80 }] } });
    const { id } = await at.deploy([plain(web('web:2'), service)], APPROVAL);
    await kube.patch(at.path('deployments', 'web'), { spec: { replicas: 3 } });
    expect([(await at.approve(id)).error, (await at.deployment('web')).spec?.replicas, await at.drift()]).toEqual([
      null,
      3,
      {},
    ]);
  });

  test('is approved only by a key that could have started it', async () => {
    const [staging, production] = await twoNamespaces();
    const partner = await gateway.key({ role: 'DEVELOPER', namespaces: [production.namespace] });
    const answer = async (...deploy: Parameters<Deployer['succeed']>) => {
      const { id } = await production.promote((await staging.succeed(...deploy)).id, APPROVAL);
      return partner.failure('runApprove', { run: id }).finally(() => production.cancel(id));
    };
    expect(await answer([plain(objectOf(`${RBAC}/v1 Role`, 'boss'))])).toMatch(/^FORBIDDEN: .*a Role/);
    await gateway.admin.mutate('registryConnect', {
      name: 'private',
      url: '127.0.0.1:2',
      username: 'a',
      password: 'b',
    });
    expect(await answer([{ ...WEB, image: '127.0.0.1:2/web' }])).toMatch(/^FORBIDDEN: the run uses a registry/);
    expect(await answer([mode('a')])).toBe('OK');
  });

  test("is approved only by a person whom the cluster's RBAC lets make each change", async () => {
    const at = await newNamespace();
    const { id } = await at.deploy([mode('a')], { ...APPROVAL, cluster: 'reviewed' });
    const developer = await person({ role: 'DEVELOPER' });
    const approve = () => developer.failure('runApprove', { run: id });
    await bind(kube, developer.subject, [rule('get,list,patch', 'configmaps')], at.namespace);
    await expect.poll(approve).toMatch(/^FORBIDDEN: .* create configmaps/);
    await bind(kube, developer.subject, [rule('create', 'configmaps')], at.namespace);
    await expect.poll(approve).toBe('OK');
    expect([(await at.ended(id)).status, await modeIn(at)]).toEqual(['SUCCEEDED', 'a']);
  });
});
