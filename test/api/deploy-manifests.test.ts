import { describe, expect, onTestFinished, test } from 'vitest';
import { uniqueName } from '../../lab/kube.ts';
import { actionsOf, claim, configMap, Deployer, objectOf, plain, secret, WEB, yamlOf } from '../harness/deploys.ts';
import { useGateway } from '../harness/fixture.ts';
import { kubectl } from '../harness/kubectl.ts';
import { runMutation } from '../harness/runs.ts';

const { gateway, kube, cluster } = useGateway();
const newNamespace = async () => new Deployer(kube, gateway.admin, await kube.createNamespace('deploy'));

describe('manifests', () => {
  test('may bring a CRD with its objects, and change both at once', async () => {
    const at = await newNamespace();
    const group = `${uniqueName('group')}.example.com`;
    onTestFinished(() =>
      kube.deleteIfPossible(`/apis/apiextensions.k8s.io/v1/customresourcedefinitions/cats.${group}`),
    );
    const both = (field: string) => {
      const openAPIV3Schema = { type: 'object', properties: { [field]: { type: 'integer' } } };
      const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }];
      const spec = { group, scope: 'Namespaced', names: { kind: 'Cat', plural: 'cats' }, versions };
      const definition = objectOf('apiextensions.k8s.io/v1 CustomResourceDefinition', `cats.${group}`, { spec });
      return [plain(objectOf(`${group}/v1 Cat`, 'tom', { [field]: 9 }), definition)];
    };
    const actions = (action: string) => [`${action} CustomResourceDefinition/cats.${group}`, `${action} Cat/tom`];
    expect(actionsOf(await at.succeed(both('lives'), { dryRun: true }))).toEqual(actions('CREATED'));
    expect(actionsOf(await at.succeed(both('lives')))).toEqual(actions('CREATED'));
    expect(actionsOf(await at.succeed(both('naps')))).toEqual(actions('CONFIGURED'));
    expect(await kube.get(`/apis/${group}/v1/namespaces/${at.namespace}/cats/tom`)).toMatchObject({ naps: 9 });
    expect((await (await newNamespace()).deploy(both('naps'))).error).toContain(
      `belongs to deploy "${at.namespace}/shop"`,
    );
  });

  test('may be what kubectl exported, from this namespace or another', async () => {
    const [from, to] = [await newNamespace(), await newNamespace()];
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'none' }] } };
    const job = objectOf('batch/v1 Job', 'once', { spec: { suspend: true, template } });
    await from.succeed([WEB, plain(job, claim('1Gi'), secret({ a: 'b' }))]);
    const { output } = await kubectl(cluster, 'get', 'deploy,svc,job,pvc,secret', '-n', from.namespace, '-o', 'yaml');
    const actions = async (at: Deployer) =>
      (await at.succeed([{ name: 'copy', main: output }])).changes.map(({ action }) => action);
    expect(await actions(to)).toEqual(Array(5).fill('CREATED'));
    expect(await actions(from)).toEqual(Array(5).fill('UNCHANGED'));
  });

  test.for(['is there', 'is missing'])('are all validated before the first write, if the namespace %s', async (how) => {
    const at = how === 'is there' ? await newNamespace() : new Deployer(kube, gateway.admin, uniqueName('missing'));
    const post = yamlOf(
      objectOf('v1 Service', 'bad', { spec: { ports: [{ port: 99_999 }] } }),
      configMap('typo', { a: 1 }),
      objectOf('v1 Cat', 'tom'),
    );
    const run = await at.deploy([plain(configMap('good')), { name: 'second', post }]);
    expect(run.problems.map(({ code, message }) => `${code} ${message}`)).toEqual([
      'INVALID_INPUT app "second", post, document 2, line 9: ConfigMap "typo": .data.a: expected string, got 1',
      expect.stringMatching(
        /^INVALID_INPUT app "second", post, document 1, line 1: Service "bad": .*port: Invalid value: 99999/,
      ),
      expect.stringMatching(
        /^INVALID_INPUT app "second", post, document 3, line 16: Cat "tom": the cluster has no such kind/,
      ),
    ]);
    expect([run.status, run.changes, await at.names('configmaps')]).toEqual(['FAILED', [], []]);
    expect((await kubectl(cluster, 'get', 'namespace', at.namespace)).failed).toBe(how === 'is missing');
  });

  test('may hold their Namespace, and a Pod with its ServiceAccount', async () => {
    const at = new Deployer(kube, gateway.admin, uniqueName('own'));
    const pod = (name: string) => [
      objectOf('v1 Pod', name, { spec: { serviceAccountName: name, containers: [{ name, image: 'none' }] } }),
      objectOf('v1 ServiceAccount', name),
    ];
    const first = await at.succeed([
      plain(...pod('a')),
      { name: 'last', post: yamlOf(objectOf('v1 Namespace', at.namespace)) },
    ]);
    expect(actionsOf(first)).toEqual([
      `CREATED Namespace/${at.namespace}`,
      'CREATED ServiceAccount/a',
      'CREATED Pod/a',
    ]);
    expect(actionsOf(await at.succeed([plain(...pod('b'))]))).toEqual(['CREATED ServiceAccount/b', 'CREATED Pod/b']);
  });

  test('that cannot be read are refused by the mutation, with the app, the document and the line', async () => {
    const at = await newNamespace();
    const apps = [WEB, { name: 'db', pre: `${yamlOf(configMap('a'))}---\nkind: ConfigMap\ndata:\n\ta: b\n` }];
    const input = { cluster: 'lab', namespace: at.namespace, name: 'shop', apps };
    const { errors } = await gateway.admin.request(runMutation('deployStart'), { input });
    expect(errors).toMatchObject([
      {
        message: 'app "db", pre, document 2, line 9: Tabs are not allowed as indentation',
        extensions: { code: 'INVALID_INPUT', issues: [{ path: ['apps', '1', 'pre'], line: 9 }] },
      },
    ]);
    const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`).join('\n');
    expect(await at.refusal([{ name: 'bomb', main: `a0: &a0 x\n${bomb}` }])).toMatch(
      /^LIMIT_EXCEEDED: .* 1000000 nodes/,
    );
    expect(await at.refusal([])).toBe('INVALID_INPUT: apps: give at least one, or `prune` to take the deploy down');
    expect(await at.refusal([{ name: 'empty', main: '---' }], { prune: true })).toContain('hold no object');
    expect(await at.refusal([WEB, WEB])).toBe('INVALID_INPUT: apps.1.name: two apps are named "web"');
    expect(await at.refusal([WEB], { timeoutSeconds: 0 })).toBe('INVALID_INPUT: timeoutSeconds: expected 1 to 86400');
  });
});
