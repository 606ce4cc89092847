import type { V1ConfigMap, V1Secret } from '@kubernetes/client-node';
import { describe, expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { FREE_FORM, installKind } from '../harness/custom-kinds.ts';
import {
  baselineNamespace,
  changedLines,
  configMap,
  type Deployer,
  inNamespace,
  objectOf,
  plain,
  secret,
  WEB,
  yamlOf,
} from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { read } from '../harness/queries.ts';

const { gateway, kube } = useGateway();
const SECRET = 'correct-horse-battery';
const RBAC = 'rbac.authorization.k8s.io';
const FIELDS = 'resource { id } diff warnings';

interface Written {
  resource: { id: string } | null;
  diff: string | null;
  warnings: string[];
}

/** Edits as the deployer's client, in its namespace. */
function editorOf(at: Deployer) {
  const { client, namespace } = at;
  const input = (manifest: string | object, more = {}) => ({
    cluster: 'lab',
    namespace,
    manifest: typeof manifest === 'string' ? manifest : yamlOf(manifest),
    ...more,
  });
  return {
    at,
    open: async (kind: string, name: string) =>
      (await read<{ id: string; yaml: string }>(gateway.admin, { kind, namespace, name }, 'id yaml')) ?? {
        id: '',
        yaml: '',
      },
    apply: (manifest: string | object, more = {}) =>
      client.mutate<Written>('resourceApply', input(manifest, more), FIELDS),
    patch: (resource: string, patch: unknown, more = {}) =>
      client.mutate<Written>('resourcePatch', { resource, patch, ...more }, FIELDS),
    tryApply: (manifest: string | object, more = {}) => client.failure('resourceApply', input(manifest, more)),
    tryPatch: (resource: string, patch: unknown, more = {}) =>
      client.failure('resourcePatch', { resource, patch, ...more }),
    data: async (name: string) => (await at.find<V1ConfigMap>('configmaps', name))?.data,
  };
}
const newEditor = async () => editorOf(await baselineNamespace(kube, gateway.admin));
const inPod = (spec: object) => ({ spec: { template: { spec } } });
const JSON_PATCH = { type: 'JSON' };

describe('resourceApply', () => {
  test("changes one key of an object's yaml and removes another, whoever had set them", async () => {
    const { at, open, apply, data } = await newEditor();
    await at.succeed([plain(configMap('a', { kept: 'on', changed: 'one', removed: 'two' }))]);
    const { id, yaml } = await open('ConfigMap', 'a');
    expect(await apply(yaml)).toEqual({ resource: { id }, diff: null, warnings: [] });
    const edited = (await open('ConfigMap', 'a')).yaml.replace('one', 'three').replace('  removed: two\n', '');
    const saved = `\ufeff\n${edited}\n`.replaceAll('\n', '\r\n');
    const lines = ['-changed: one', '+changed: three', '-removed: two'];
    const dry = await apply(saved, { dryRun: true, namespace: null });
    expect([dry.resource, changedLines(dry.diff), (await data('a'))?.changed]).toEqual([null, lines, 'one']);
    expect(changedLines((await apply(saved)).diff)).toEqual(lines);
    expect(await data('a')).toEqual({ kept: 'on', changed: 'three' });
    expect(await at.read('revisions { totalCount } drift { name }')).toEqual({
      revisions: { totalCount: 1 },
      drift: [{ name: 'a' }],
    });
  });

  test("is a CONFLICT if a colleague wrote in between, and the colleague's change stays", async () => {
    const { at, open, apply, tryApply, data } = await newEditor();
    await apply(configMap('a', { mine: 'one' }));
    const edited = (await open('ConfigMap', 'a')).yaml.replace('one', 'two');
    await kube.patch(at.path('configmaps', 'a'), { data: { theirs: 'new' } });
    expect(await tryApply(edited)).toMatch(/^CONFLICT: .*ConfigMap "a": it has changed since/);
    expect(await data('a')).toEqual({ mine: 'one', theirs: 'new' });
    await kube.delete(at.path('configmaps', 'a'));
    expect(await tryApply(edited)).toMatch(/^NOT_FOUND: .*remove metadata.resourceVersion/);
  });

  test('without a resourceVersion removes only what it has set itself, and joins no deploy', async () => {
    const { at, open, apply, patch, data } = await newEditor();
    await kube.post(`${at.path('configmaps')}?fieldManager=helm`, configMap('a', { helm: '1' }));
    await apply(configMap('a', { first: '1' }));
    await patch((await open('ConfigMap', 'a')).id, { data: { patched: '1' } });
    await apply(configMap('a', { second: '1' }));
    expect(await data('a')).toEqual({ helm: '1', patched: '1', second: '1' });

    await at.succeed([plain(configMap('deployed'))]);
    const copy = (await open('ConfigMap', 'deployed')).yaml
      .replace('name: deployed', 'name: copy')
      .replace(/ *resourceVersion.*\n/, '');
    expect((await apply(copy)).warnings).toEqual([expect.stringContaining('fairlead.dev/deploy is left out')]);
    expect((await at.find<V1ConfigMap>('configmaps', 'copy'))?.metadata?.labels).toBeUndefined();
    await at.succeed([], { prune: true });
    expect(await at.names('configmaps')).toEqual(['a', 'copy']);
  });

  test("keeps a Service's address, and a status that is no subresource", async () => {
    const { at, open, apply } = await newEditor();
    await at.succeed([WEB]);
    expect(
      changedLines((await apply((await open('Service', 'web')).yaml.replace(' port: 8080', ' port: 80'))).diff),
    ).toEqual(['-- port: 8080', '+- port: 80']);
    const widgets = await installKind(kube, 'Widget', { version: FREE_FORM });
    await widgets.create({ name: 'w', namespace: at.namespace }, { size: 1 }, { phase: 'Ready' });
    const { yaml } = await open(`widgets.${widgets.group}`, 'w');
    expect(yaml).not.toMatch(/status|managedFields/);
    await apply(yaml.replace('size: 1', 'size: 2'));
    expect(await kube.get(`${widgets.path(at.namespace)}/w`)).toMatchObject({
      spec: { size: 2 },
      status: { phase: 'Ready' },
    });
  });

  test('names the cause of bad input, and writes nothing', async () => {
    const { at, tryApply } = await newEditor();
    for (const [manifest, cause, more] of [
      ['# nothing\n', 'manifest: it holds no object'],
      [yamlOf(configMap('a'), configMap('b')), 'document 2, line 7: this is a second object'],
      ['kind: [', 'line 1'],
      [objectOf('v1 Nonsense', 'a'), 'no such kind'],
      [objectOf('v1 ConfigMap', 'a', { date: {} }), '.date: field not declared'],
      [objectOf('v1 ComponentStatus', 'a'), 'cannot be edited'],
      [configMap('a'), 'needs its namespace', { namespace: null }],
      [inNamespace('default', configMap('a')), 'it names the namespace "default"'],
    ] as const) {
      const failure = await tryApply(manifest, more);
      expect([failure.split(':')[0], failure]).toEqual(['INVALID_INPUT', expect.stringContaining(cause)]);
    }
    expect(await at.names('configmaps')).toEqual([]);
  });
});

describe('resourcePatch', () => {
  test("is strategic by default, takes the other types, and gives the API server's warnings", async () => {
    const { at, open, patch } = await newEditor();
    await at.succeed([WEB]);
    const { id } = await open('Deployment', 'web');
    const image = inPod({ containers: [{ name: 'web', image: 'web:2' }] });
    const merged = await patch(id, image, { type: 'MERGE', dryRun: true });
    expect([merged.resource, changedLines(merged.diff)]).toEqual([null, expect.arrayContaining(['-ports:'])]);
    expect(changedLines((await patch(id, image)).diff)).toEqual(['-- image: web:1', '+- image: web:2']);
    const operations = [
      { op: 'test', path: '/spec/replicas', value: 0 },
      { op: 'add', path: '/spec/template/spec/hostPID', value: true },
    ];
    expect((await patch(id, operations, JSON_PATCH)).warnings).toEqual([
      expect.stringMatching(/^Deployment "web": would violate PodSecurity/),
    ]);
  });

  test('takes its operations as a literal too', async () => {
    const { open, apply, data } = await newEditor();
    await apply(configMap('a'));
    const input = `resource: "${(await open('ConfigMap', 'a')).id}", type: JSON, patch: [{op: "add", path: "/data", value: {mode: "on"}}]`;
    await gateway.admin.data(`mutation { resourcePatch(input: {${input}}) { diff } }`);
    expect(await data('a')).toEqual({ mode: 'on' });
  });

  test('merges into a custom resource by default', async () => {
    const { at, open, patch, tryPatch } = await newEditor();
    const gadgets = await installKind(kube, 'Gadget', { version: FREE_FORM });
    await gadgets.create({ name: 'g', namespace: at.namespace }, { size: 1, colour: 'red' });
    const { id } = await open(`gadgets.${gadgets.group}`, 'g');
    expect(changedLines((await patch(id, { spec: { size: 2 } })).diff)).toEqual(['-size: 1', '+size: 2']);
    expect(await tryPatch(id, {}, { type: 'STRATEGIC' })).toMatch(/^INVALID_INPUT: .*takes no STRATEGIC patch/);
  });

  test("shows a change of owners or of a custom resource's status, and warns of a status that is ignored", async () => {
    const { at, open, apply, patch } = await newEditor();
    const gadgets = await installKind(kube, 'Gadget', { version: FREE_FORM });
    const { metadata } = await gadgets.create({ name: 'g', namespace: at.namespace }, {}, { phase: 'New' });
    const ready = await patch((await open(`gadgets.${gadgets.group}`, 'g')).id, { status: { phase: 'Ready' } });
    expect([changedLines(ready.diff), ready.warnings]).toEqual([['-phase: New', '+phase: Ready'], []]);

    await at.succeed([WEB]);
    const { id, yaml } = await open('Service', 'web');
    const status = { loadBalancer: { ingress: [{ hostname: 'example.com' }] } };
    const ignored = { diff: null, warnings: [expect.stringContaining('no effect on `status`')] };
    expect([await apply(yaml + yamlOf({ status })), await patch(id, { status })]).toMatchObject([ignored, ignored]);
    const ownerReferences = [{ apiVersion: gadgets.apiVersion, kind: 'Gadget', name: 'g', uid: metadata.uid }];
    expect(changedLines((await patch(id, { metadata: { ownerReferences } }, { dryRun: true })).diff)).toEqual(
      expect.arrayContaining(['+ownerReferences:', `+uid: ${metadata.uid}`]),
    );
  });

  test('loses none of many patches at once, and leaves a namesake of its object alone', async () => {
    const { at, open, apply, patch, tryPatch, data } = await newEditor();
    await apply(configMap('a'));
    const { id } = await open('ConfigMap', 'a');
    const keys = ['a', 'b', 'c', 'd', 'e', 'f'];
    const written = await Promise.all(keys.map((key) => patch(id, { data: { [key]: 'set' } })));
    expect(written.map(({ diff }) => changedLines(diff).filter((line) => line !== '+data:'))).toEqual(
      keys.map((key) => [`+${key}: set`]),
    );
    expect(Object.keys((await data('a')) ?? {})).toEqual(keys);
    await kube.delete(at.path('configmaps', 'a'));
    await apply(configMap('a'));
    expect(await tryPatch(id, { data: { late: 'set' } })).toMatch(/^NOT_FOUND: .*recreated/);
  });

  test('names the cause of a bad patch', async () => {
    const { at, open, tryPatch } = await newEditor();
    await at.succeed([WEB]);
    const { id } = await open('Deployment', 'web');
    for (const [patch, failure, more] of [
      ['{"spec": {}}', /^INVALID_INPUT: patch: expected an object/],
      [[], /^INVALID_INPUT: .*needs `type: JSON`/],
      [{}, /^INVALID_INPUT: .*a list of operations/, JSON_PATCH],
      [[{ op: 'add', path: 'spec', value: 1 }], /^INVALID_INPUT: patch.0: expected an `op`/, JSON_PATCH],
      [[{ op: 'test', path: '/spec/replicas', value: 9 }], /^INVALID_INPUT: .*a `test` has failed/, JSON_PATCH],
      [[{ op: 'add', path: '/metadata/resourceVersion', value: '1' }], /^CONFLICT: .*changed since/, JSON_PATCH],
      [{ metadata: { resourceVersion: '1' } }, /^CONFLICT: .*changed since/],
      [{ spec: { $patch: 'swap' } }, /^INVALID_INPUT: .*`\$patch` must be `replace` or `delete`/],
      [inPod({ containers: [{ name: 'web', $patch: 'swap' }] }), /^INVALID_INPUT: .*`\$patch` must be/],
      [{ metadata: { labels: { a: true } } }, /^INVALID_INPUT: patch: metadata.labels.a: expected text/],
      [inPod({ nodeSelector: { a: true } }), /^INVALID_INPUT: .*put numbers and booleans in quotes/],
      [
        { spec: { template: { metadata: { annotations: { port: 80 } } } } },
        /^INVALID_INPUT: patch: spec.template.metadata.annotations.port: expected text/,
      ],
      [{ spec: { replica: 1 } }, /^INVALID_INPUT: [^{]*unknown field "spec.replica"/],
      [{ spec: { replicas: 'many' } }, /^INVALID_INPUT: patch: Deployment "web": [^{]*int32/],
      [{ spec: { replicas: -1 } }, /^INVALID_INPUT: .*greater than or equal to 0/],
      [inPod({ containers: [{ image: 'web:2' }] }), /^INVALID_INPUT: .*container's `name`/],
    ] as const)
      expect.soft(await tryPatch(id, patch, more)).toMatch(failure);
    expect(await at.drift()).toEqual({});
  });
});

describe('a Secret', () => {
  async function withSecret() {
    const editor = await newEditor();
    const metadata = { name: 'keys', annotations: { copy: `it is ${SECRET}`, note: 'plain' } };
    await kube.post(editor.at.path('secrets'), { metadata, stringData: { kept: SECRET, other: 'old' } });
    const values = async () => {
      const { data = {}, metadata } = (await editor.at.find<V1Secret>('secrets', 'keys')) ?? {};
      return {
        ...Object.fromEntries(Object.entries(data).map(([key, value]) => [key, atob(value)])),
        ...metadata?.annotations,
      };
    };
    return { ...editor, ...(await editor.open('Secret', 'keys')), values };
  }
  const UNTOUCHED = { kept: SECRET, other: 'old', copy: `it is ${SECRET}`, note: 'plain' };

  test('keeps each value whose mask is sent back, in any form', async () => {
    const { id, yaml, apply, patch, values } = await withSecret();
    expect(yaml).not.toMatch(new RegExp(`${SECRET}|${btoa(SECRET)}`));
    const { diff } = await apply(yaml.replace('other: "***"', `other: ${btoa('new')}`));
    expect(changedLines(diff)).toEqual(['-other: "***"', '+other: "*** (changed)"']);
    const diffs = [
      await apply(secret({ kept: '***' })),
      await patch(id, { data: { kept: '***', other: btoa('***') }, metadata: { annotations: { copy: '***' } } }),
      await patch(id, { stringData: { kept: '***' } }, { type: 'MERGE' }),
      await patch(
        id,
        [
          { op: 'replace', path: '/data', value: { kept: '***', other: '***' } },
          { op: 'add', path: '/metadata/annotations/copy', value: '***' },
        ],
        JSON_PATCH,
      ),
    ];
    expect([diffs.map((each) => each.diff), await values()]).toEqual([
      [null, null, null, null],
      { ...UNTOUCHED, other: 'new' },
    ]);
  });

  test('refuses a mask that stands for no value', async () => {
    const { id, yaml, tryApply, tryPatch, values } = await withSecret();
    const refused = /^INVALID_INPUT: .*is \*\*\*, which keeps a value, but there is none/;
    expect(await tryApply(yaml.replace('kept:', 'renamed:'))).toMatch(refused);
    expect(await tryApply(objectOf('v1 Secret', 'copy', { data: { kept: '***' } }))).toMatch(refused);
    expect(await tryPatch(id, { stringData: { fresh: '***' } })).toMatch(refused);
    expect(await values()).toEqual(UNTOUCHED);
  });

  test("refuses a diff's mask, plain text in `data`, and any mask in a deploy", async () => {
    const { at, id, yaml, tryApply, tryPatch, values } = await withSecret();
    const changed = '*** (changed)';
    for (const answer of [
      await tryApply(yaml.replace('other: "***"', `other: "${changed}"`)),
      await tryApply(secret({ other: changed })),
      await tryPatch(id, { data: { other: btoa(changed) } }),
      await tryPatch(id, [{ op: 'add', path: '/metadata/annotations/note', value: changed }], JSON_PATCH),
    ])
      expect(answer).toMatch(/^INVALID_INPUT: .*which is a diff's mask/);
    expect(await tryPatch(id, { data: { other: 'plain text' } })).toBe(
      'INVALID_INPUT: patch: data.other: expected base64: plain text goes in stringData',
    );
    for (const mask of ['***', changed]) {
      const annotated = { metadata: { name: 'keys', annotations: { copy: mask } } };
      for (const masked of [secret({ kept: mask }), secret({}, { data: { kept: btoa(mask) } }), secret({}, annotated)])
        expect(await at.refusal([plain(masked)])).toMatch(/^INVALID_INPUT: .* is a mask: give the value/);
    }
    expect(await values()).toEqual(UNTOUCHED);
  });

  test('loses no value that an annotation holds, unless the annotation goes too', async () => {
    const { id, yaml, patch, tryApply, tryPatch, values } = await withSecret();
    const restoring = ['other', '***'].map((value) => ({ op: 'add', path: '/metadata/annotations/copy', value }));
    for (const answer of [
      await tryPatch(id, { stringData: { kept: 'new' } }),
      await tryPatch(id, { stringData: { kept: SECRET } }, { dryRun: true }),
      await tryPatch(id, { data: { kept: null } }),
      await tryPatch(id, [{ op: 'remove', path: '/data/kept' }, ...restoring], JSON_PATCH),
      await tryApply(secret({ kept: 'new' })),
      await tryApply(yaml.replace('  kept: "***"\n', '')),
    ])
      expect(answer).toMatch(/^INVALID_INPUT: .*the annotation "copy" holds a value/);
    expect(await values()).toEqual(UNTOUCHED);
    await patch(id, { stringData: { kept: 'new' }, metadata: { annotations: { copy: null } } });
    expect(await values()).toEqual({ kept: 'new', other: 'old', note: 'plain' });
  });

  test('that is immutable answers a right guess as it does a wrong one, and can still be labelled', async () => {
    const { at, id, open, tryApply, tryPatch } = await withSecret();
    await kube.patch(at.path('secrets', 'keys'), { immutable: true });
    const guess = async (other: string) => [
      await tryPatch(id, { stringData: { other } }, { dryRun: true }),
      await tryPatch(id, { data: { other: btoa(other) } }),
      await tryApply(secret({ other }), { dryRun: true }),
    ];
    const right = await guess('old');
    expect(right).toEqual(right.map(() => expect.stringMatching(/^INVALID_INPUT: .*it is immutable, so data.other/)));
    expect(await guess('wrong')).toEqual(right);
    const { yaml } = await open('Secret', 'keys');
    expect(await tryApply(yaml.replace('metadata:\n', 'metadata:\n  labels: { team: shop }\n'))).toBe('OK');
  });

  test('gives no value away by an operation that reads, an error, or the diff of a guess', async () => {
    const { id, yaml, apply, patch, tryPatch, values } = await withSecret();
    for (const operation of [
      { op: 'test', path: '/data/kept', value: btoa(SECRET) },
      { op: 'test', path: '', value: {} },
      { op: 'copy', from: '/data/kept', path: '/metadata/labels/out' },
      { op: 'move', from: '/data', path: '/metadata/labels' },
      { op: 'copy', from: '/metadata/annotations/copy', path: '/type' },
    ])
      expect(await tryPatch(id, [operation], JSON_PATCH)).toMatch(/^INVALID_INPUT: patch.0: .* could reveal/);
    expect(await tryPatch(id, [{ op: 'test', path: '/type', value: 'Opaque' }], JSON_PATCH)).toBe('OK');
    const failure = await tryPatch(id, { nonsense: true });
    expect([failure.split(':')[0], failure.includes(btoa(SECRET))]).toEqual(['INVALID_INPUT', false]);

    const dryRun = { dryRun: true };
    const guess = (other: string) =>
      Promise.all([
        patch(id, { stringData: { other } }, dryRun),
        patch(id, [{ op: 'add', path: '/data/other', value: btoa(other) }], { ...dryRun, ...JSON_PATCH }),
        apply(secret({ other }), dryRun),
      ]);
    expect(await guess('old')).toEqual(await guess('a wrong guess'));
    expect([(await apply(yaml, dryRun)).diff, await values()]).toEqual([null, UNTOUCHED]);
  });
});

describe('an edit', () => {
  test("by a key for some namespaces is held to a deploy's rules, by the object before and after it", async () => {
    const { at, open } = await newEditor();
    const partner = editorOf(at.as(await gateway.key({ role: 'DEVELOPER', namespaces: [at.namespace] })));
    await at.succeed([WEB, plain(secret({}), objectOf(`${RBAC}/v1 Role`, 'boss'))]);
    const managed = { 'fairlead.dev/login': 'policy' };
    await kube.post(at.path('secrets'), { metadata: { name: 'login', labels: managed } });
    const [web, service, keys, login, role, namespace] = await Promise.all([
      open('Deployment', 'web'),
      open('Service', 'web'),
      open('Secret', 'keys'),
      open('Secret', 'login'),
      open('Role', 'boss'),
      open('Namespace', at.namespace),
    ]);
    const answers = [
      await partner.tryPatch(web.id, inPod({ serviceAccountName: 'boss' })),
      await partner.tryPatch(
        web.id,
        [{ op: 'add', path: '/spec/template/spec/priorityClassName', value: 'system-node-critical' }],
        JSON_PATCH,
      ),
      await partner.tryPatch(service.id, { spec: { externalIPs: ['192.0.2.1'] } }, { dryRun: true }),
      await partner.tryPatch(keys.id, { metadata: { labels: managed } }),
      await partner.tryPatch(login.id, { metadata: { labels: null } }),
      await partner.tryPatch(role.id, {}),
      await partner.tryPatch(namespace.id, { metadata: { labels: null } }),
      await partner.tryApply(login.yaml.replace('fairlead.dev/login', 'other')),
      await partner.tryApply(objectOf('v1 Secret', 'token', { type: 'kubernetes.io/service-account-token' })),
      await partner.tryApply(objectOf('apps/v1 Deployment', 'web', inPod({ serviceAccount: 'boss' }))),
    ];
    expect(answers).toEqual(answers.map(() => expect.stringMatching(/^FORBIDDEN: .*a key for some namespaces cannot/)));
    expect(await at.drift()).toEqual({});

    const image = inPod({ containers: [{ name: 'web', image: 'web:2' }] });
    expect(await partner.tryPatch(web.id, image)).toBe('OK');
    await kube.patch(at.path('deployments', 'web'), inPod({ serviceAccountName: 'boss' }));
    expect(await partner.tryPatch(web.id, inPod({ serviceAccountName: null, serviceAccount: null }))).toMatch(
      /^FORBIDDEN: .*"boss"/,
    );
    await kube.patch(at.path('deployments', 'web'), inPod({ serviceAccountName: null, serviceAccount: null }));
    await kube.patch(`/api/v1/namespaces/${at.namespace}`, { metadata: { labels: null } });
    expect(await partner.tryPatch(web.id, image)).toMatch(/^FORBIDDEN: .*does not enforce Pod Security/);
    expect(await partner.tryApply(configMap('a'))).toMatch(/^FORBIDDEN: .*does not enforce Pod Security/);
  });

  test('cannot add its object to a deploy, but can release it', async () => {
    const { at, open, apply, tryApply, tryPatch } = await newEditor();
    await at.succeed([plain(configMap('deployed'))]);
    await apply(configMap('a'));
    const { id, yaml } = await open('ConfigMap', 'a');
    const labelled = (deploy: string | null) => ({ metadata: { labels: { 'fairlead.dev/deploy': deploy } } });
    const refused = /^INVALID_INPUT: .*only a deploy sets the label/;
    expect(await tryApply(yaml.replace('metadata:\n', 'metadata:\n  labels: { fairlead.dev/deploy: shop }\n'))).toMatch(
      refused,
    );
    expect(await tryPatch(id, labelled('shop'))).toMatch(refused);
    expect(await tryPatch((await open('ConfigMap', 'deployed')).id, labelled(null))).toBe('OK');
  });

  test("of a deploy's object is undone by a rollback, with the fields that it has added", async () => {
    const { at, open, apply, patch, data } = await newEditor();
    const { id } = await at.succeed([WEB, plain(configMap('a', { stated: '1' }))]);
    const before = (await at.deployment('web')).spec;
    await patch(
      (await open('Deployment', 'web')).id,
      inPod({ containers: [{ name: 'web', env: [{ name: 'DEBUG', value: 'all' }] }] }),
    );
    await apply(configMap('a', { added: '1' }));
    expect(changedLines((await at.rollBack(id, { dryRun: true })).changes.at(-1)?.diff)).toEqual(['-added: "1"']);
    await at.rollBack(id);
    expect([(await at.deployment('web')).spec, await data('a'), await at.drift()]).toEqual([
      before,
      { stated: '1' },
      {},
    ]);
  });

  test('of a Node takes an ADMIN without a scope, as viewer.can says', async () => {
    const { at, tryApply } = await newEditor();
    const scoped = editorOf(at.as(await gateway.key({ role: 'ADMIN', clusters: ['lab'] })));
    const cordoned = objectOf('v1 Node', uniqueName('edited'), { spec: { unschedulable: true } });
    expect(await scoped.tryApply(cordoned, { dryRun: true })).toBe(
      'FORBIDDEN: this takes an ADMIN key without a scope',
    );
    expect(await tryApply(cordoned, { dryRun: true })).toBe('OK');
    const can = (kind: string) => `${kind}: can(mutation: "resourceApply", cluster: "lab", kind: "${kind}")`;
    expect(await scoped.at.client.data(`{ viewer { ${can('Node')} ${can('ClusterRole')} } }`)).toEqual({
      viewer: { Node: false, ClusterRole: true },
    });
  });

  test('of a cluster-wide kind other than Namespace takes ADMIN, as viewer.can says', async () => {
    const { at, open, apply } = await newEditor();
    const developer = editorOf(at.as(await gateway.key({ role: 'DEVELOPER' })));
    const role = objectOf(`${RBAC}/v1 ClusterRole`, uniqueName('edited'));
    expect(await developer.tryApply(role)).toMatch(/^FORBIDDEN: this takes the ADMIN role/);
    const { resource } = await apply(role);
    onTestFinished(() => kube.delete(`/apis/${RBAC}/v1/clusterroles/${role.metadata.name}`));
    const labelled = { metadata: { labels: { team: 'shop' } } };
    expect(await developer.tryPatch(resource?.id ?? '', labelled)).toMatch(/^FORBIDDEN: this takes the ADMIN role/);
    expect(await developer.tryPatch((await open('Namespace', at.namespace)).id, labelled)).toBe('OK');
    const can = (kind: string) => `${kind}: can(mutation: "resourcePatch", cluster: "lab", kind: "${kind}")`;
    expect(await developer.at.client.data(`{ viewer { ${can('ClusterRole')} ${can('Namespace')} } }`)).toEqual({
      viewer: { ClusterRole: false, Namespace: true },
    });
  });
});
