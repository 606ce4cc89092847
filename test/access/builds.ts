import { uniqueName } from '../../lab/kube.ts';
import { installKpack } from '../../lab/stand-in-kpack.ts';
import type { AccessFixture } from '../harness/access-fixture.ts';
import { DEVELOP, forScoped, type Line, mutate, NAMESPACE, type Outcomes, TARGET } from '../harness/access-lines.ts';
import { BuildNamespace, connectRegistry, GIT, LOGIN } from '../harness/builds.ts';
import { settled } from '../harness/runs.ts';

let prepared: Promise<{ registry: string; run: string }> | undefined;

/** A registry, and a build that has ended. Nothing listens at the registry's address. */
async function prepare({ kube, gateway: { admin }, names, secrets }: AccessFixture) {
  const registry = uniqueName(names.project);
  const login = { ...LOGIN, password: secrets.secret };
  await installKpack(kube);
  await connectRegistry(admin, { project: names.project, name: registry, url: '127.0.0.1:1', ...login });
  const build = await new BuildNamespace(kube, names.inner).start(admin, { cluster: names.clusterId, registry });
  await build.fail('detect', 'No buildpack groups passed detection.');
  await settled(admin, build.id);
  return { registry, run: build.id };
}

const the = (part: 'registry' | 'run') => async (fixture: AccessFixture) => {
  prepared ??= prepare(fixture);
  return (await prepared)[part];
};

const inBuild = (fields: string) => `{ run(id: "%made") { ... on BuildRun { ${fields} } } }`;
const SOURCE = `source: {git: {url: "${GIT.url}", revision: "main"}}`;
const INPUT = `${TARGET}, app: "walk", ${SOURCE}, registry: "%made", env: {KEY: "%secret"}`;
/** The world's keys for some namespaces have no registry. */
const BUILD: Outcomes = { ...DEVELOP, bound: 'SHOWS', innerAdmin: 'NOT_FOUND', innerDeveloper: 'NOT_FOUND' };

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['BuildRun.cluster', inBuild('namespace cluster { name } error log { text }'), '%cluster', NAMESPACE, { make: the('run') }],
  ['BuildRun.registry', inBuild('registry { url }'), '127.0.0.1:1', { ...NAMESPACE, ...forScoped('HIDES'), bound: 'SHOWS' }, { make: the('run') }],
  ['Mutation.buildStart', mutate('buildStart', INPUT, 'run { namespace }'), '%inner', BUILD, { activity: 'build.requested', make: the('registry') }],
];
