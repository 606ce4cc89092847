import { readFileSync } from 'node:fs';
import type { V1NamespaceList } from '@kubernetes/client-node';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../lab/control-plane.ts';
import { Kube } from '../../lab/kube.ts';
import { Graphiql, useBrowser } from '../harness/browser.ts';
import { Demo } from '../harness/demo.ts';

const newProfile = useBrowser();
let cluster: ControlPlane;

beforeAll(async () => {
  cluster = await startControlPlane({ name: 'kind-mine' });
});
afterAll(() => cluster?.stop());

function start(...args: string[]): Demo {
  const demo = new Demo({ KUBECONFIG: cluster.kubeconfigPath, KUBECACHEDIR: `${cluster.folder}/kubectl` }, args);
  onTestFinished(() => demo.dispose());
  return demo;
}

test.for([
  ['--context kind-typo', '--context: your kubeconfig has no context "kind-typo"; it has kind-mine'],
  ['kind-mine', 'cannot read "kind-mine"; usage: npm run demo, or npm run demo -- --context NAME'],
] as const)('the arguments `%s` give one line', async ([args, message]) => {
  const demo = start(...args.split(' '));
  expect(await demo.ended()).toBe(1);
  expect(demo.output).toBe(`fairlead: ${message}\n`);
});

test("with --context it stays inside one new namespace of the user's cluster, and removes it", async () => {
  const kube = new Kube(cluster);
  const namespaces = async () =>
    (await kube.get<V1NamespaceList>('/api/v1/namespaces')).items.map(({ metadata }) => metadata?.name);
  await kube.post('/api/v1/namespaces', { metadata: { name: 'demo' } });
  const demo = start('--context', 'kind-mine');
  await demo.ready();
  const [namespace] = /fairlead-demo-[0-9a-f]{8}\b/.exec(demo.output) ?? [];
  expect(demo.processes().join('\n')).not.toMatch(/qemu|kube-apiserver|etcd/);
  expect(await demo.admin().code('{ cluster(id: "demo") { pods(namespace: "demo") { totalCount } } }')).toBe(
    'FORBIDDEN',
  );

  const graphiql = await Graphiql.open(await newProfile(demo.link.origin), demo.link.href);
  // The README's steps, in its order.
  const expected = {
    LivePods: '"name": "web-',
    Logs: '-- web-',
    SetSecret: 'API_KEY',
    Provision: '"status": "QUEUED"',
    Runs: '"message": "ahoy"',
  };
  for (const [tab, text] of Object.entries(expected)) {
    await graphiql.run(tab);
    await expect.poll(graphiql.result, { message: tab }).toContain(text);
    expect(await graphiql.result()).not.toContain('"errors"');
  }
  expect(await kube.get(`/api/v1/namespaces/${namespace}/configmaps/web`)).toMatchObject({
    data: { GREETING: 'ahoy' },
  });

  const deploys = `{ cluster(id: "demo") { deploys(namespace: "${namespace}") { nodes { name current { message } } } } }`;
  await expect
    .poll(() => demo.admin().data(deploys))
    .toEqual({
      cluster: { deploys: { nodes: [{ name: 'flags', current: { message: 'Turn the new checkout on' } }] } },
    });

  await demo.pressCtrlC();
  await expect.poll(namespaces).not.toContain(namespace);
  expect(await namespaces()).toContain('demo');
  expect(readFileSync(cluster.kubeconfigPath, 'utf8')).toBe(cluster.kubeconfig);
  await expect.poll(demo.remains).toEqual([]);
  expect(demo.output).not.toContain('fairlead:');
});
