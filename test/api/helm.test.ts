import { expect, onTestFinished, test, vi } from 'vitest';
import { kubeconfigFor, uniqueName } from '../../lab/kube.ts';
import { Collection } from '../../src/kube/client/collection.ts';
import { useGateway } from '../harness/fixture.ts';
import { openHelm, releaseSecret } from '../harness/helm.ts';
import { inLab, Live } from '../harness/live.ts';

const { gateway, kube, cluster } = useGateway();

const TEMPLATES = {
  'secret.yaml':
    'apiVersion: v1\nkind: Secret\nstringData:\n  password: {{ .Values.password }}\n\n  # more\n  note: |\n    kind: Decoy\nmetadata:\n  name: {{ .Release.Name }}\n',
  'maps.yaml': `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "listed"}}]}`,
  'empty.yaml': '# nothing\n',
  'text.yaml': `apiVersion: v1\nkind: ConfigMap\ndata:\n  long: {{ repeat 300000 "x" }}\n  quoted: "one\ntwo"\nmetadata:\n  name: long\n---\napiVersion: v1\nkind: ConfigMap\ndata:\n  quoted: "one\ntwo"\nmetadata:\n  name: short\n`,
  'web.yaml': `apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: {{ .Values.replicas | default 0 }}
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { nodeSelector: { disk: none }, containers: [{ name: main, image: none }] }
`,
  'NOTES.txt': 'Log in with {{ .Values.password }}',
};
const RELEASE = 'id name namespace revision status chart chartVersion appVersion health { state message }';

interface Release {
  id: string;
  name: string;
  chart: string;
  health: { state: string; message: string };
  resources: { nodes: { kind: string; name: string }[] } | null;
  history: { nodes: Release[] };
}

type Releases = { cluster: { helmReleases: { nodes: Release[] } } };

const releasesIn = (namespace: string) =>
  inLab(
    `helmReleases(namespace: "${namespace}") { nodes { ${RELEASE} resources { nodes { kind name json } } history { nodes { ${RELEASE} deployedAt } } } }`,
  );
const payload = (manifest: string) =>
  JSON.stringify({ chart: { metadata: { name: 'shop', version: '1.0.0' } }, manifest });

test.for([3, 4] as const)(
  'a live query follows a release of Helm %i through its life, and shows none of its secrets',
  async (major) => {
    const [namespace, helm, password] = [
      await kube.createNamespace('helm'),
      await openHelm(cluster, major),
      uniqueName('password'),
    ];
    onTestFinished(() => helm.remove());
    const live = await Live.open<Releases>(gateway.admin, releasesIn(namespace));
    const shown = () => live.last.data?.cluster.helmReleases.nodes;
    const install = (...args: string[]) =>
      helm.run(
        'upgrade',
        '--install',
        'cart',
        './shop',
        '-n',
        namespace,
        '--set',
        `password=${password}`,
        '--description',
        password,
        ...args,
      );

    helm.writeChart('1.0.0', TEMPLATES);
    await install();
    const first = { name: 'cart', namespace, revision: 1, chart: 'shop', chartVersion: '1.0.0', appVersion: '2.0' };
    const nodes = [
      ...['listed', 'long', 'short'].map((name) => ({ kind: 'ConfigMap', name })),
      { kind: 'Deployment', name: 'web' },
      { kind: 'Secret', name: 'cart' },
    ];
    await expect
      .poll(shown)
      .toMatchObject([{ ...first, status: 'deployed', health: { state: 'HEALTHY' }, resources: { nodes } }]);

    helm.writeChart('1.1.0', TEMPLATES);
    await install('--set', 'replicas=1');
    const health = {
      state: 'DEGRADED',
      message: expect.stringContaining('Deployment "web": no node can take the pod'),
    };
    await expect.poll(shown).toMatchObject([
      {
        revision: 2,
        chartVersion: '1.1.0',
        health,
        history: { nodes: [{ revision: 2 }, { ...first, status: 'superseded', health: null }] },
      },
    ]);
    const history: { updated: string }[] = JSON.parse(await helm.run('history', 'cart', '-n', namespace, '-o', 'json'));
    expect(shown()?.[0]?.history.nodes).toMatchObject(
      history.reverse().map(({ updated }) => ({ deployedAt: new Date(updated).toISOString() })),
    );
    const old = shown()?.[0]?.history.nodes[1]?.id;
    expect(
      await gateway.admin.data(
        `{ node(id: "${old}") { ... on HelmRelease { revision } } ${inLab(`helmRelease(namespace: "${namespace}", name: "cart") { revision }`)} }`,
      ),
    ).toEqual({
      node: { revision: 1 },
      cluster: { helmRelease: { revision: 2 } },
    });

    await kube.delete(`/api/v1/namespaces/${namespace}/configmaps/listed`);
    await expect
      .poll(() => shown()?.[0]?.health)
      .toEqual({ state: 'DEGRADED', message: 'ConfigMap "listed" does not exist' });
    const mirrored = gateway.mirrorsOf('lab')?.running.flatMap(({ store }) => [...store.values(namespace)]);
    const everything = JSON.stringify([live.results, gateway.logged, mirrored]);
    expect(everything).toContain('sh.helm.release.v1.cart.v2');
    // The last is how every gzipped release begins.
    expect([password, btoa(password), 'SDRzSUFBQUFBQU'].filter((text) => everything.includes(text))).toEqual([]);
    await helm.run('uninstall', 'cart', '-n', namespace);
    await expect.poll(shown).toEqual([]);
  },
);

test('a Secret that cannot be read spoils only its own release, and is fetched once', async () => {
  const namespace = await kube.createNamespace('forged');
  const many = Array.from({ length: 2001 }, (_, at) => `{apiVersion: v1, kind: Pod, metadata: {name: p${at}}}`);
  const contents = {
    bomb: payload(' '.repeat(17 * 2 ** 20)),
    crowd: payload(`# all\n${many.join('\n---\n')}`),
    damaged: Buffer.from([0x1f, 0x8b, 0x08, 1, 2, 3]),
    long: payload(`a: |\n${' x\n'.repeat(3_000_000)}`),
    maps: `[${'{},'.repeat(600_000)}{}]`,
    other: '{"chart": "hunter2"}',
    plain: Buffer.from(payload('')),
    yaml: payload('a: [hunter2'),
  };
  const secrets = `/api/v1/namespaces/${namespace}/secrets`;
  for (const [name, content] of Object.entries(contents)) await kube.post(secrets, releaseSecret(name, 1, content));
  const { metadata, ...rest } = releaseSecret('plain', 2, payload(''));
  await kube.post(secrets, { ...rest, metadata: { ...metadata, name: 'not-helms-name' } });

  const ask = () => gateway.admin.request<Releases>(`{ ${releasesIn(namespace)} }`);
  const { data, errors } = await ask();
  expect(
    data?.cluster.helmReleases.nodes.map(({ name, chart, health }) => [
      name,
      chart,
      health.state,
      health.message?.split(': ')[1],
    ]),
  ).toEqual([
    ['bomb', '', 'UNKNOWN', 'it unpacks to more than 16 MiB'],
    ['crowd', 'shop', 'UNKNOWN', 'it names more than 2000 objects'],
    ['damaged', '', 'UNKNOWN', 'its gzip data is damaged'],
    ['long', 'shop', 'UNKNOWN', 'its manifest is too large'],
    ['maps', '', 'UNKNOWN', 'it has more than 500000 maps or lists'],
    ['other', '', 'UNKNOWN', 'it does not hold a release'],
    ['plain', 'shop', 'HEALTHY', undefined],
    ['yaml', 'shop', 'UNKNOWN', 'its manifest is not YAML'],
  ]);
  expect(errors?.map(({ path }) => path?.at(-1))).toEqual(Array(7).fill('resources'));
  expect(JSON.stringify([data, errors])).not.toContain('hunter2');
  const fetches = vi.spyOn(Collection.prototype, 'getUntrimmed');
  onTestFinished(() => fetches.mockRestore());
  expect([(await ask()).data, fetches.mock.calls]).toEqual([data, []]);
});

test("a release that names objects outside a key's scope tells the key nothing of them", async () => {
  const [ours, theirs] = [await kube.createNamespace('ours'), await kube.createNamespace('theirs')];
  const named = [
    ['ServiceAccount', 'default', ours],
    ['ServiceAccount', 'default', theirs],
    ['ServiceAccount', 'absent', theirs],
    ['Namespace', theirs],
    ['Node', 'absent'],
  ];
  const manifest = named.map(([kind, name, namespace]) =>
    JSON.stringify({ apiVersion: 'v1', kind, metadata: { name, namespace } }),
  );
  await kube.post(`/api/v1/namespaces/${ours}/secrets`, releaseSecret('spy', 1, payload(manifest.join('\n---\n'))));
  const ask = async (client = gateway.admin) =>
    (await client.data<Releases>(`{ ${releasesIn(ours)} }`)).cluster.helmReleases.nodes;
  const seen = await ask(await gateway.key({ role: 'VIEWER', namespaces: [ours] }));
  expect(seen).toMatchObject([{ health: { state: 'HEALTHY' }, resources: { nodes: [{ kind: 'ServiceAccount' }] } }]);
  expect(JSON.stringify(seen)).not.toContain(theirs);
  expect(await ask()).toMatchObject([{ health: { state: 'DEGRADED' }, resources: { nodes: { length: 3 } } }]);
});

test("a release is UNKNOWN if the cluster's credentials may not read its objects", async () => {
  const namespace = await kube.createNamespace('refused');
  const manifest = JSON.stringify({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' } });
  await kube.post(`/api/v1/namespaces/${namespace}/secrets`, releaseSecret('shop', 1, payload(manifest)));
  const token = await kube.tokenFor(namespace, [{ resources: ['secrets'], verbs: ['get', 'list', 'watch'] }]);
  await gateway.register('weak', kubeconfigFor({ ...cluster, token }));
  expect(
    await gateway.admin.data(
      `{ ${inLab(`helmRelease(namespace: "${namespace}", name: "shop") { health { state message } }`, 'weak')} }`,
    ),
  ).toEqual({
    cluster: { helmRelease: { health: { state: 'UNKNOWN', message: 'the gateway may not read Deployment "web"' } } },
  });
});
