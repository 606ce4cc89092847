import { describe, expect, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import {
  actionsOf,
  changedLines,
  claim,
  configMap,
  Deployer,
  objectOf,
  plain,
  secret,
  WEB,
  yamlOf,
} from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { Live } from '../harness/live.ts';

const { gateway, kube } = useGateway();
const newNamespace = async () => new Deployer(kube, gateway.admin, await kube.createNamespace('deploy'));
const SECRET = 'correct-horse-battery';
const TYPED = { name: 'web', type: 'SERVICE', image: 'web:1', port: 8080, replicas: 0 } as const;
const inContainer = (container: object) => ({
  spec: { template: { spec: { containers: [{ name: 'web', ...container }] } } },
});
const listed = async (namespace: string) =>
  (
    await gateway.admin.data<{ cluster: { deploys: { nodes: { name: string }[] } } }>(
      `{ cluster(id: "lab") { deploys(namespace: "${namespace}") { nodes { name } } } }`,
    )
  ).cluster.deploys.nodes.map(({ name }) => name);

describe('a deploy', () => {
  test('has its objects, its current run, and its revisions with who, when and why', async () => {
    const at = await newNamespace();
    await at.succeed([plain(configMap('a'))], { dryRun: true });
    expect([await at.read('id'), await listed(at.namespace)]).toEqual([null, []]);

    const message = 'Fix <b>tax</b> 🧾\r\n\r\nSee "notes"';
    const first = await at.succeed([WEB, plain(configMap('left'))], { message: 'first' });
    const second = await at.succeed([WEB], { message });
    const failed = await at.deploy([plain(configMap('bad', { number: 3 }))]);
    await at.succeed([WEB], { dryRun: true });
    const revision = ({ id, status }: typeof first, message: string | null) => ({
      id,
      status,
      message,
      actor: { name: 'admin' },
      createdAt: expect.stringMatching(/^\d{4}-/),
    });
    expect(
      await at.read(`name namespace health { state } problems { code } resources { nodes { kind name } } current { id }
        revisions { nodes { id status message actor { name } createdAt } } good: revisions(status: [SUCCEEDED]) { totalCount }`),
    ).toEqual({
      name: 'shop',
      namespace: at.namespace,
      health: { state: 'HEALTHY' },
      problems: [],
      resources: {
        nodes: [
          { kind: 'ConfigMap', name: 'left' },
          { kind: 'Deployment', name: 'web' },
          { kind: 'Service', name: 'web' },
        ],
      },
      current: { id: second.id },
      revisions: { nodes: [revision(failed, null), revision(second, message), revision(first, 'first')] },
      good: { totalCount: 2 },
    });
    expect(await at.refusal([WEB], { message: 'a\0b' })).toBe('INVALID_INPUT: message: it holds a control character');
    expect(await at.refusal([WEB], { message: 'a'.repeat(5001) })).toMatch(/^LIMIT_EXCEEDED: .* 5000 characters/);
  });

  test('leaves the list once it is taken down, and can still be read by its name', async () => {
    const at = await newNamespace();
    await at.succeed([plain(configMap('a'))]);
    await at.succeed([plain(claim('1Gi'))], { name: 'data' });
    expect(await listed(at.namespace)).toEqual(['data', 'shop']);
    await at.succeed([], { prune: true });
    expect(await listed(at.namespace)).toEqual(['data']);
    expect(await at.read('health { state } drift { name } revisions { totalCount }')).toEqual({
      health: null,
      drift: [],
      revisions: { totalCount: 2 },
    });
  });

  test('shows the problems of a first run that has not succeeded', async () => {
    const at = await newNamespace();
    const main = yamlOf(
      objectOf('apps/v1 Deployment', 'web', { spec: { template: { spec: { serviceAccountName: 'absent' } } } }),
    );
    const id = await at.start([{ ...TYPED, replicas: 1, main }]);
    await expect
      .poll(() => at.read('current { id } drift { name } health { state } problems { message }'))
      .toEqual({
        current: null,
        drift: null,
        health: { state: 'DEGRADED' },
        problems: [{ message: expect.stringMatching(/^Deployment "web": .*"absent" not found/) }],
      });
    await at.cancel(id);
  });

  test('follows its runs and a hand edit inside a live query', async () => {
    const at = await newNamespace();
    const live = await Live.open(
      gateway.admin,
      at.field('current { message } health { message } drift { action name }'),
    );
    const shows = (deploy: object) => expect.poll(() => live.last.data).toEqual({ cluster: { deploy } });
    const sound = { current: { message: 'one' }, health: { message: null } };
    await at.succeed([plain(configMap('a'), secret({ key: SECRET }))], { message: 'one' });
    await shows({ ...sound, drift: [] });
    await kube.patch(at.path('secrets', 'keys'), { stringData: { key: 'another' } });
    await shows({ ...sound, drift: [{ action: 'CONFIGURED', name: 'keys' }] });
    await kube.patch(at.path('secrets', 'keys'), { stringData: { key: SECRET } });
    await kube.delete(at.path('configmaps', 'a'));
    await shows({
      ...sound,
      health: { message: 'ConfigMap "a" does not exist' },
      drift: [{ action: 'DELETED', name: 'a' }],
    });
  });

  test('says so when it creates its namespace, and only then', async () => {
    const at = new Deployer(kube, gateway.admin, uniqueName('slip'));
    const warnings = async (more = {}) => (await at.succeed([plain(configMap('a'))], more)).warnings;
    const warning = `namespace "${at.namespace}" is new: the deploy creates it`;
    expect([await warnings({ dryRun: true }), await warnings(), await warnings()]).toEqual([[warning], [warning], []]);
  });
});

describe('a real run', () => {
  test('has its diffs and its manifests, with Secrets masked', async () => {
    const at = await newNamespace();
    await at.succeed([
      plain(configMap('a', { mode: 'old' }), configMap('gone'), secret({ same: SECRET, other: 'one' })),
    ]);
    const run = await at.succeed(
      [plain(configMap('a', { mode: 'new' }), secret({ same: SECRET, other: `${SECRET}!` }))],
      { prune: true },
    );
    expect(run.changes.map(({ diff }) => changedLines(diff))).toEqual([
      ['-mode: old', '+mode: new'],
      ['-other: "***"', '+other: "*** (changed)"'],
      expect.arrayContaining(['-name: gone']),
    ]);
    const labels = '  labels:\n    fairlead.dev/deploy: shop\n';
    expect(await at.read('current { manifests }')).toEqual({
      current: {
        manifests:
          `apiVersion: v1\ndata:\n  mode: new\nkind: ConfigMap\nmetadata:\n${labels}  name: a\n---\n` +
          `apiVersion: v1\ndata:\n  other: "***"\n  same: "***"\nkind: Secret\nmetadata:\n${labels}  name: keys\n`,
      },
    });
  });

  test('has no manifests if the cluster refused them, since a value may then be anywhere', async () => {
    const at = await newNamespace();
    expect((await at.deploy([plain(secret({}, { stringDate: { key: SECRET } }))])).status).toBe('FAILED');
    expect(await at.read('revisions { nodes { manifests } }')).toEqual({ revisions: { nodes: [{ manifests: null }] } });
  });

  test('keeps only so much of its diffs', async () => {
    const at = await newNamespace();
    const maps = Array.from({ length: 12 }, (_, index) => configMap(`map-${index}`, { text: 'x'.repeat(95_000) }));
    const { changes } = await at.succeed([plain(...maps)]);
    expect(changes.map(({ diff }) => diff?.startsWith('[left out'))).toEqual([...Array(10).fill(false), true, true]);
  });
});

describe('drift', () => {
  test('is what has been changed, added, removed or deleted by hand, until a rollback', async () => {
    const at = await newNamespace();
    const { id } = await at.succeed([
      TYPED,
      plain(configMap('a', { kept: '1', lost: '2' }), secret({ same: SECRET, other: SECRET })),
    ]);
    await kube.patch(
      at.path('deployments', 'web'),
      inContainer({ image: 'web:2', env: [{ name: 'DEBUG', value: 'all' }] }),
      'strategic',
    );
    await kube.delete(at.path('services', 'web'));
    await kube.patch(at.path('configmaps', 'a'), { data: { lost: null } });
    await kube.patch(at.path('secrets', 'keys'), { stringData: { other: 'another', added: SECRET } });
    expect(await at.drift()).toEqual({
      'CONFIGURED Deployment/web': ['-- image: web:1', '+- env:', '+- name: DEBUG', '+value: all', '+image: web:2'],
      'DELETED Service/web': expect.arrayContaining(['-kind: Service']),
      'CONFIGURED ConfigMap/a': ['-lost: "2"'],
      'CONFIGURED Secret/keys': ['-other: "***"', '+added: "***"', '+other: "*** (changed)"'],
    });
    expect(await at.read('problems { code message }')).toEqual({
      problems: [{ code: 'NOT_FOUND', message: 'Service "web" does not exist' }],
    });
    await at.rollBack(id);
    expect(await at.drift()).toEqual({});
  });

  test("is not a default, a quantity's spelling, a controller's note, a restart, a bound claim or a Job that has gone", async () => {
    const at = await newNamespace();
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'web:1' }] } };
    const autoscaler = objectOf('autoscaling/v1 HorizontalPodAutoscaler', 'other', {
      spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'other' } },
    });
    const job = objectOf('batch/v1 Job', 'once', { spec: { suspend: true, template } });
    await at.succeed([
      { ...TYPED, cpu: '0.5', memory: '1024Mi', host: 'shop.example.com' },
      plain(configMap('empty'), claim('1024Mi'), job, autoscaler),
    ]);
    await gateway.admin.mutate('workloadRestart', {
      cluster: 'lab',
      namespace: at.namespace,
      kind: 'Deployment',
      name: 'web',
    });
    await kube.patch(at.path('services', 'web'), { metadata: { annotations: { 'example.com/status': 'synced' } } });
    await kube.patch(at.path('persistentvolumeclaims', 'data'), { spec: { volumeName: 'volume' } });
    await kube.delete(at.path('jobs', 'once'));
    expect(await at.drift()).toEqual({});
    expect(JSON.stringify(await at.read('problems { message }'))).not.toContain('once');
    await kube.patch(at.path('horizontalpodautoscalers', 'other'), { spec: { maxReplicas: 3 } });
    expect(await at.drift()).toEqual({
      'CONFIGURED HorizontalPodAutoscaler/other': ['-maxReplicas: 2', '+maxReplicas: 3'],
    });
  });

  test('is a stated annotation that has changed, and nothing that the deploy left as it found it', async () => {
    const at = await newNamespace();
    const noted = (object: { metadata: object }) => ({
      ...object,
      metadata: { ...object.metadata, annotations: { note: 'ours' } },
    });
    await kube.post(at.path('persistentvolumeclaims'), claim('2Gi'));
    await at.succeed([plain(...[claim('1Gi'), configMap('a'), secret({})].map(noted))]);
    expect(await at.drift()).toEqual({});
    await kube.patch(at.path('configmaps', 'a'), { metadata: { annotations: { note: 'theirs' } } });
    await kube.patch(at.path('secrets', 'keys'), { metadata: { annotations: { note: 'theirs' } } });
    expect(await at.drift()).toEqual({
      'CONFIGURED ConfigMap/a': ['-note: ours', '+note: theirs'],
      'CONFIGURED Secret/keys': ['-note: "***"', '+note: "*** (changed)"'],
    });
  });

  test('is a count that the deploy stated, unless an autoscaler sets it', async () => {
    const at = await newNamespace();
    await at.succeed([TYPED]);
    await kube.patch(at.path('deployments', 'web'), { spec: { replicas: 1 } });
    expect(await at.drift()).toEqual({ 'CONFIGURED Deployment/web': ['-replicas: 0', '+replicas: 1'] });
    const spec = { maxReplicas: 5, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } };
    await kube.post(at.path('horizontalpodautoscalers'), { metadata: { name: 'web' }, spec });
    expect(await at.drift()).toEqual({});
  });

  test('is not what a later run has applied before it was cancelled', async () => {
    const at = await newNamespace();
    const good = await at.succeed([plain(configMap('a', { mode: 'one' }))]);
    const id = await at.start([plain(configMap('a', { mode: 'two' })), { name: 'wait', type: 'JOB', image: 'web:1' }]);
    await at.job('wait', id);
    await at.cancel(id);
    expect(actionsOf(await at.ended(id))).toEqual(['CONFIGURED ConfigMap/a', 'CREATED Job/wait']);
    expect(await at.read('current { id } drift { name }')).toEqual({ current: { id: good.id }, drift: [] });
    await kube.patch(at.path('configmaps', 'a'), { data: { mode: 'three' } });
    expect(await at.drift()).toEqual({ 'CONFIGURED ConfigMap/a': ['-mode: two', '+mode: three'] });
  });
});
