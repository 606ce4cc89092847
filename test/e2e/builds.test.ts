import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { type LabRegistry, startRegistry } from '../../lab/registry.ts';
import { installKpack } from '../../lab/stand-in-kpack.ts';
import { buildOnNode } from '../../lab/stand-in-kpack-on-node.ts';
import { BuildNamespace, connectRegistry, LOGIN, NOTHING, settledBuild } from '../harness/builds.ts';
import { useGateway } from '../harness/fixture.ts';
import { settled, startRun, textOf } from '../harness/runs.ts';

const { gateway, kube } = useGateway();
const node = inject('node');
let registry: LabRegistry;

beforeAll(async () => {
  await installKpack(kube);
  registry = await startRegistry(node.sparePorts[0], { login: LOGIN });
  await connectRegistry(gateway.admin, { name: 'images', url: `http://${registry.host}`, ...LOGIN });
});
afterAll(() => registry?.stop());

test("a partner's key builds into a private registry, and deploys that build's processes, which run", async () => {
  const at = new BuildNamespace(kube, await kube.createNamespace('shop'));
  const { namespace } = at;
  await kube.patch(at.base, { metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } } });
  await at.secret('maven', { labels: { 'fairlead.dev/bind-to': 'web' }, stringData: { type: 'maven' } });
  const key = await gateway.key({ role: 'DEVELOPER', namespaces: [namespace], registries: ['images'] });

  const build = await at.start(key, { env: { FIRST: 'one', SECOND: '$(PLATFORM_ENV_FIRST) $$' } });
  const web = 'cd /tmp; echo ahoy > index.html; httpd -p 8080; wget -qO- 127.0.0.1:8080; exec sleep 9999';
  await buildOnNode(kube, build, {
    base: node.image,
    steps: {
      prepare: 'ls -A /var/build-secrets/*/..data/; echo "$PLATFORM_ENV_SECOND"',
      completion: 'cat /platform/bindings/maven/type',
    },
    processes: { migrate: 'echo migrated', web },
    port: 8080,
  });
  const built = await settledBuild(key, build.id);
  expect(built).toMatchObject({
    status: 'SUCCEEDED',
    droplet: { ports: [8080], processes: [{ type: 'migrate', isDefault: true }, { type: 'web' }] },
  });
  expect(built.log.slice(2, -1)).toEqual([
    { step: 'prepare', text: '.dockerconfigjson' },
    { step: 'prepare', text: '$(PLATFORM_ENV_FIRST) $$' },
    { step: 'completion', text: 'maven' },
  ]);
  expect(await at.left()).toEqual(NOTHING);

  const apps = [
    { name: 'task', type: 'JOB', build: build.id, command: ['sh', '-c', 'echo "through the launcher: $LAUNCHED"'] },
    { name: 'web', type: 'SERVICE', build: build.id, process: 'web', port: 8080 },
  ];
  const deploy = await startRun(key, 'deployStart', { cluster: 'lab', namespace, name: 'shop', apps });
  const deployed = await settled(key, deploy, '');
  expect(deployed).toMatchObject({ status: 'SUCCEEDED', error: null });
  expect(textOf(deployed)).toContain('through the launcher: yes');
  const query = `{ cluster(id: "lab") { resource(kind: "Deployment", namespace: "${namespace}", name: "web") {
    ... on Deployment { images pods { nodes { logs { text } } } } } } }`;
  const running = { images: [built.droplet?.image], pods: { nodes: [{ logs: [{ text: 'ahoy' }] }] } };
  await expect.poll(() => key.data(query)).toEqual({ cluster: { resource: running } });
});
