import { afterAll, expect, test } from 'vitest';
import { startControlPlane } from '../../lab/control-plane.ts';
import { Kube, kubeconfigFor } from '../../lab/kube.ts';
import { startMoto } from '../../lab/moto.ts';
import { installKpack } from '../../lab/stand-in-kpack.ts';
import { BuildNamespace, connectRegistry, NOTHING, settledBuild } from '../harness/builds.ts';
import { createCredential } from '../harness/clouds.ts';
import { TestGateway } from '../harness/gateway.ts';

const ECR = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';

// A control plane of its own, since the shared one may have kpack.
const [cluster, moto] = await Promise.all([startControlPlane({ controllers: false }), startMoto()]);
const gateway = await new TestGateway({ AWS_ENDPOINT_URL: moto.url }).start();
afterAll(() => gateway.stop().finally(() => Promise.all([cluster.stop(), moto.stop()])));

const { admin } = gateway;
const kube = new Kube(cluster);
const at = new BuildNamespace(kube, await kube.createNamespace('shop'));
await gateway.register('lab', kubeconfigFor(cluster));
const credential = await createCredential(admin, { aws: { accessKeyId: 'AKIAEXAMPLE', secretAccessKey: 'example' } });
await connectRegistry(admin, { name: 'images', url: `${ECR}/team`, credential });
const repositories = async () =>
  (await admin.data<{ registry: { repositories: string[] } }>('{ registry(id: "images") { repositories } }')).registry
    .repositories;

test('a cluster without kpack is refused, with whatever else is missing, before ECR is touched', async () => {
  expect(await at.refusal(admin, { serviceBindings: ['maven'] })).toMatchObject({
    code: 'INVALID_INPUT',
    message:
      'the build cannot start: the cluster has no kpack (it serves no kpack.io/v1alpha2 Image); ' +
      `binding Secret "maven" is not in namespace "${at.namespace}"`,
  });
  expect(await repositories()).toEqual([]);
});

// Each build fails, because the gateway would read a pushed image from the real ECR.
test.for(['first', 'second'])("the %s build finds ECR's repository made, and its token on the account", async () => {
  await installKpack(kube);
  const build = await at.start(admin);
  expect(build.image.spec.tag).toBe(`${ECR}/team/${at.namespace}/web:${build.id}`);
  expect(await repositories()).toEqual([`team/${at.namespace}/web`]);
  expect((await build.readAccount()).login).toEqual({ username: 'AWS', password: '123456789012-auth-token' });
  await build.fail('export', 'moto takes no push');
  expect((await settledBuild(admin, build.id)).status).toBe('FAILED');
  expect(await at.left()).toEqual(NOTHING);
});
