import {
  CreateRepositoryCommand,
  DescribeRepositoriesCommand,
  ECRClient,
  ListTagsForResourceCommand,
} from '@aws-sdk/client-ecr';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startMoto } from '../../lab/moto.ts';
import { providerMirror } from '../../lab/providers.ts';
import { startEksAddons } from '../../lab/stand-in-eks-addons.ts';
import { createCredential } from '../harness/clouds.ts';
import { TestGateway } from '../harness/gateway.ts';
import { type InfraRunView, settled, startRun, textOf } from '../harness/runs.ts';

// moto invents the hosts of its registries and clusters, so no field that would dial one is asked for.
let moto: Awaited<ReturnType<typeof startMoto>>;
let aws: Awaited<ReturnType<typeof startEksAddons>>;
let gateway: TestGateway;
/** So that `runOn` can be asked for. No Job is started. */
const JOBS = { FAIRLEAD_RUNNER_IMAGE: 'runner.invalid/fairlead:1', FAIRLEAD_PUBLIC_URL: 'http://gateway.invalid' };
beforeAll(async () => {
  moto = await startMoto();
  aws = await startEksAddons(moto.url);
  const FAIRLEAD_PROVIDER_MIRROR = await providerMirror(['aws'], console.error);
  gateway = await new TestGateway({ AWS_ENDPOINT_URL: aws.url, FAIRLEAD_PROVIDER_MIRROR, ...JOBS }).start();
}, 900_000);
afterAll(async () => {
  await gateway?.stop();
  aws?.stop();
  await moto?.stop();
});

const key = (secretAccessKey: string) => ({ accessKeyId: 'AKIAIOSFODNN7EXAMPLE', secretAccessKey });
const run = async (mutation: string, input: object) =>
  settled(gateway.admin, await startRun(gateway.admin, mutation, input));
const outcome = ({ status, error, infra }: InfraRunView) => [status, error, infra.status];
const project = (fields: string) => gateway.admin.data(`{ project { ${fields} } }`);

const ecrIn = (region: string) => new ECRClient({ region, endpoint: moto.url, credentials: key('any') });

async function repositoriesIn(region: string): Promise<unknown[]> {
  const { repositories = [] } = await ecrIn(region).send(new DescribeRepositoriesCommand({}));
  return repositories.map(({ repositoryName }) => repositoryName);
}

async function expectLikeItsParent(region: string, name: string): Promise<void> {
  const ecr = ecrIn(region);
  const settingsOf = async (repository = '') => {
    const [found] =
      (await ecr.send(new DescribeRepositoriesCommand({ repositoryNames: [repository] }))).repositories ?? [];
    const { tags = [] } = await ecr.send(new ListTagsForResourceCommand({ resourceArn: found?.repositoryArn }));
    return [found?.imageScanningConfiguration, Object.fromEntries(tags.map(({ Key, Value }) => [Key, Value]))];
  };
  expect(await settingsOf(name)).toEqual(await settingsOf(name.split('/')[0]));
}

test.concurrent('what a failed apply began and the state lacks is reported, through the destroy', async ({
  expect,
}) => {
  const credential = await createCredential(gateway.admin, { aws: key('a-fourth-secret-key') });
  const spec = { ecr: { region: 'eu-north-1' } };
  const planned = await run('infraProvision', { name: 'lost', credential, spec, requireApproval: true });
  // As when a provider makes a resource and then drops it, the creation fails and the cloud has it.
  const repositoryName = /lost-[0-9a-f]{6}/.exec(planned.plan?.text ?? '')?.[0];
  await ecrIn('eu-north-1').send(new CreateRepositoryCommand({ repositoryName }));
  const failed = await run('runApprove', { run: planned.id });
  expect([failed.status, failed.error]).toEqual([
    'FAILED',
    expect.stringContaining('these may exist untracked: aws_ecr_repository.this'),
  ]);

  const gone = await run('infraDestroy', { infra: 'lost' });
  const reminder = {
    code: 'UNTRACKED_RESOURCES',
    message: 'these may still exist, untracked: aws_ecr_repository.this',
  };
  expect(gone).toMatchObject({ status: 'SUCCEEDED', problems: [reminder] });
  expect(textOf(gone)).toBe(`The state has nothing to destroy\nWarning: ${reminder.message}`);
  expect(await gateway.admin.data('{ infra(id: "lost") { untrackedResources } }')).toEqual({
    infra: { untrackedResources: ['aws_ecr_repository.this'] },
  });
});

test.concurrent('ECR is provisioned, joins, is replaced only with approval, and is destroyed after a rotation', async ({
  expect,
}) => {
  const credential = await createCredential(gateway.admin, { aws: key('the-first-secret-key') });
  const made = await run('infraProvision', { name: 'images', credential, spec: { ecr: { region: 'eu-west-1' } } });
  expect(outcome(made)).toEqual(['SUCCEEDED', null, 'READY']);
  const [name] = await repositoriesIn('eu-west-1');
  expect(name).toMatch(/^images-[0-9a-f]{6}$/);
  const joined = (region: string) => ({
    project: {
      registries: { nodes: [{ name: 'images', url: `123456789012.dkr.ecr.${region}.amazonaws.com/${name}` }] },
    },
  });
  expect(await project('registries { nodes { name url } }')).toEqual(joined('eu-west-1'));
  expect(await gateway.admin.failure('credentialDelete', { credential })).toMatch(
    /in use by infra "images", registry "images"/,
  );

  const move = await run('infraUpdate', { infra: 'images', spec: { ecr: { region: 'us-east-2' } } });
  expect(move).toMatchObject({ status: 'AWAITING_APPROVAL', plan: { add: 1, destroy: 1 } });
  expect(textOf(move)).toContain('because the plan would replace or destroy aws_ecr_repository.');
  expect(await repositoriesIn('eu-west-1')).toEqual([name]);
  await gateway.pushLogin('images', `${name}/shop/web`);
  await expectLikeItsParent('eu-west-1', `${name}/shop/web`);
  expect(outcome(await run('runApprove', { run: move.id }))).toEqual(['SUCCEEDED', null, 'READY']);
  expect(await project('registries { nodes { name url } }')).toEqual(joined('us-east-2'));

  // moto puts a role's session in the account that its ARN names.
  const elsewhere = { ...key('another-secret-key'), roleArn: 'arn:aws:iam::210987654321:role/provisioner' };
  const blind = await run('infraDestroy', {
    infra: 'images',
    credential: await createCredential(gateway.admin, { aws: elsewhere }),
  });
  expect([blind.status, textOf(blind)]).toEqual([
    'AWAITING_APPROVAL',
    expect.stringContaining('would forget rather than destroy'),
  ]);
  expect(outcome(await run('runCancel', { run: blind.id }))).toEqual(['CANCELLED', null, 'READY']);

  await gateway.admin.mutate('credentialUpdate', { credential, secret: { aws: key('the-second-secret-key') } });
  await gateway.pushLogin('images', `${name}/shop/web`);
  await ecrIn('us-east-2').send(new CreateRepositoryCommand({ repositoryName: `${name}/by-hand` }));
  const gone = await run('infraDestroy', { infra: 'images' });
  expect(outcome(gone)).toEqual(['SUCCEEDED', null, 'DESTROYED']);
  expect([await repositoriesIn('eu-west-1'), await repositoriesIn('us-east-2')]).toEqual([[], [`${name}/by-hand`]]);
  expect(await project('registries { totalCount }')).toEqual({ project: { registries: { totalCount: 0 } } });
  await gateway.admin.mutate('credentialDelete', { credential });
  expect(JSON.stringify([made, move, gone, gateway.logged])).not.toContain('secret-key');
});

test.concurrent('EKS is provisioned through a role, joins, is updated in place, and leaves when destroyed', async ({
  expect,
}) => {
  const roleArn = 'arn:aws:iam::123456789012:role/provisioner';
  const credential = await createCredential(gateway.admin, { aws: { ...key('the-third-secret-key'), roleArn } });
  const made = await run('infraProvision', {
    name: 'shop',
    credential,
    spec: { eks: { region: 'eu-west-1', machineType: 'm5.large' } },
  });
  expect(outcome(made)).toEqual(['SUCCEEDED', null, 'READY']);
  expect(textOf(made)).toMatch(/aws_vpc\.\w+: Creation complete.*aws_eks_cluster\.\w+: Creation complete/s);
  expect(textOf(made).match(/aws_eks_addon\.\S+ Creation complete/g)).toHaveLength(3);
  const clusters = () => project('clusters { nodes { id name credential { name } } }');
  const joined = await clusters();
  expect(joined).toMatchObject({
    project: { clusters: { nodes: [{ name: 'shop', credential: { name: credential } }] } },
  });

  const grown = await run('infraUpdate', { infra: 'shop', spec: { eks: { region: 'eu-west-1', nodeCount: 3 } } });
  expect(outcome(grown)).toEqual(['SUCCEEDED', null, 'READY']);
  expect(grown.infra.spec).toEqual({ region: 'eu-west-1', machineType: 'm5.large', nodeCount: 3 });
  expect(await clusters()).toEqual(joined);

  for (const mutation of ['infraUpdate', 'infraDestroy']) {
    expect(await gateway.admin.failure(mutation, { infra: 'shop', runOn: 'shop' })).toMatch(
      /^INVALID_INPUT: .* from inside/,
    );
  }

  const gone = await run('infraDestroy', { infra: 'shop' });
  expect([...outcome(gone), gone.plan?.destroy]).toEqual(['SUCCEEDED', null, 'DESTROYED', made.plan?.add]);
  expect(await clusters()).toEqual({ project: { clusters: { nodes: [] } } });
});
