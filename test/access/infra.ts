import { uniqueName } from '../../lab/kube.ts';
import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  byId,
  EVERYONE,
  forReviewed,
  forScoped,
  idOf,
  inProject,
  type Line,
  MANAGE,
  mutate,
  NAMES,
  type Outcomes,
  once,
  PROJECT,
} from '../harness/access-lines.ts';
import { settled, startRun } from '../harness/runs.ts';

/** What concerns the whole project is hidden from every key with a scope. */
const UNSCOPED: Outcomes = { ...PROJECT, ...forReviewed('SHOWS'), ...forScoped('HIDES'), otherCluster: 'HIDES' };
/** A key for some clusters has all registries, and one for some namespaces none. */
const REGISTRIES: Outcomes = { ...PROJECT, ...forReviewed('SHOWS'), ...forScoped('HIDES') };
const ON_RUN: Outcomes = { ...MANAGE, ...forScoped('NOT_FOUND'), otherCluster: 'NOT_FOUND' };
const FOLLOW: Outcomes = {
  ...EVERYONE,
  ...forReviewed('SHOWS'),
  ...forScoped('NOT_FOUND'),
  otherCluster: 'NOT_FOUND',
  otherProject: 'NOT_FOUND',
};

const SECRET = 'secret: {digitalOcean: {accessToken: "%secret"}}';
const LOGIN = 'url: "127.0.0.1:1", username: "robot", password: "%secret"';
const TEST = 'spec: {test: {seconds: 0}}, requireApproval: true';

function creating(name: string, input: string, fields: string) {
  return (fixture: AccessFixture) => {
    const names = { ...fixture.names, ...fixture.secrets, new: uniqueName(fixture.names.project) };
    return idOf(mutate(name, `project: "%project", name: "%new", ${input}`, fields))({ ...fixture, names });
  };
}

const newCredential = creating('credentialCreate', SECRET, 'credential { id }');
const newRegistry = creating('registryConnect', LOGIN, 'registry { id }');
const [credential, registry] = [once(newCredential), once(newRegistry)];
const cloudRegistry = once(async (fixture) =>
  creating(
    'registryConnect',
    `url: "registry.digitalocean.com/shop", credential: "${await credential(fixture)}"`,
    'registry { id }',
  )(fixture),
);
/** It awaits approval for good, so runs that are queued behind it cost nothing. */
const infra = once(creating('infraProvision', TEST, 'infra { id }'));
const run = once(async (fixture) =>
  idOf(`{ infra(id: "${await infra(fixture)}") { runs { nodes { id } } } }`)(fixture),
);
const queued = async (fixture: AccessFixture) =>
  startRun(fixture.gateway.admin, 'infraUpdate', { infra: await infra(fixture) });
const paused = once(async (fixture) => {
  const id = await creating('infraProvision', TEST, 'run { id }')(fixture);
  return (await settled(fixture.gateway.admin, id)).id;
});
const cancelled = once(async (fixture) => startRun(fixture.gateway.admin, 'runCancel', { run: await queued(fixture) }));
const unreachable = (outcomes: Outcomes): Outcomes =>
  Object.assign(
    { ...outcomes },
    ...Object.entries(outcomes).map(([name, it]) => it === 'SHOWS' && { [name]: 'UNAVAILABLE' }),
  );

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Credential', byId('Credential'), '%project', UNSCOPED, { make: credential }],
  ['Project.credentials', inProject(`credentials ${NAMES}`), '%project', UNSCOPED, { make: credential }],
  ['Cluster.credential', '{ cluster(id: "%clusterId") { credential { name } } }', 'credential', { ...PROJECT, otherCluster: 'HIDES' }],
  ['Mutation.credentialCreate', mutate('credentialCreate', `project: "%project", name: "%new", ${SECRET}`, 'credential { name }'), '%new', MANAGE, { activity: 'credential.created' }],
  ['Mutation.credentialUpdate', mutate('credentialUpdate', `credential: "%made", ${SECRET}`, 'credential { id }'), '%made', MANAGE, { activity: 'credential.updated', make: credential }],
  ['Mutation.credentialDelete', mutate('credentialDelete', 'credential: "%made"', 'deletedId'), '%made', MANAGE, { activity: 'credential.deleted', make: newCredential }],

  ['Registry', byId('Registry'), '%project', REGISTRIES, { make: registry }],
  ['Query.registry', '{ registry(id: "%made") { name url } }', '%project', REGISTRIES, { make: registry }],
  ['Project.registries', inProject(`registries ${NAMES}`), '%project', REGISTRIES, { make: registry }],
  ['Registry.tags', '{ registry(id: "%made") { tags(repository: "web") repositories } }', 'tags', unreachable(REGISTRIES), { make: registry }],
  ['Registry.credential', '{ registry(id: "%made") { credential { name } } }', '%project', UNSCOPED, { make: cloudRegistry }],
  ['Scope.registries', '{ viewer { scope { registries { name } } } }', '[]', { ...UNSCOPED, operator: 'HIDES', admin: 'HIDES', developer: 'HIDES', viewer: 'HIDES', ...forScoped('SHOWS'), ...forReviewed('HIDES'), mixed: 'HIDES', stranger: 'SHOWS' }],
  ['Mutation.registryConnect', mutate('registryConnect', `project: "%project", name: "%new", ${LOGIN}`, 'registry { name }'), '%new', MANAGE, { activity: 'registry.connected' }],
  ['Mutation.registryImport', mutate('registryImport', String.raw`project: "%project", dockerConfig: "{\"auths\": {\"%new.invalid\": {\"username\": \"robot\", \"password\": \"%secret\"}}}"`, 'warnings registries { name }'), '%new', MANAGE, { activity: 'registry.imported' }],
  ['Mutation.registryUpdate', mutate('registryUpdate', 'registry: "%made", password: "%secret"', 'registry { id }'), '%made', MANAGE, { activity: 'registry.updated', make: registry }],
  ['Mutation.registryRemove', mutate('registryRemove', 'registry: "%made"', 'deletedId'), '%made', MANAGE, { activity: 'registry.removed', make: newRegistry }],

  ['Infra', byId('Infra'), '%project', UNSCOPED, { make: infra }],
  ['Query.infra', '{ infra(id: "%made") { name spec outputs } }', '%project', UNSCOPED, { make: infra }],
  ['Project.infras', inProject(`infras ${NAMES}`), '%project', UNSCOPED, { make: infra }],
  ['Infra.runs', `{ infra(id: "%made") { runs ${NAMES} } }`, '%project', UNSCOPED, { make: infra }],
  ...['credential', 'cluster', 'runOn', 'registry'].map((field): Line => [`Infra.${field}`, `{ infra(id: "%made") { ${field} { name } } }`, field, UNSCOPED, { make: infra }]),
  ['Run', byId('Run'), '%project', UNSCOPED, { make: run }],
  ['Query.run', '{ run(id: "%made", waitSeconds: 60) { name } }', '%project', UNSCOPED, { make: run }],
  ['Query.run', '{ run(id: "%made") { name } }', '%project', UNSCOPED, { make: run }],
  ['Run.log', '{ run(id: "%made") { log { text } } }', 'OpenTofu', UNSCOPED, { make: run }],
  ['InfraRun.infra', byId('InfraRun', 'infra { name } plan { text }'), '%project', UNSCOPED, { make: run }],
  ['Project.runs', inProject('runs(first: 1000) { nodes { id name } }'), '%made', UNSCOPED, { make: run }],
  ['Subscription.runProgress', 'subscription { runProgress(run: "%made") { lines { text } } }', 'Cancelled', FOLLOW, { make: cancelled }],
  ['RunProgress.run', 'subscription { runProgress(run: "%made") { run { name } } }', '%project', FOLLOW, { make: cancelled }],
  ['Mutation.infraProvision', mutate('infraProvision', `project: "%project", name: "%new", ${TEST}`, 'infra { name } run { id }'), '%new', MANAGE, { activity: 'infra.provisionRequested' }],
  ['Mutation.infraUpdate', mutate('infraUpdate', 'infra: "%made"', 'infra { id } run { id }'), '%made', MANAGE, { activity: 'infra.updateRequested', make: infra }],
  ['Mutation.infraDestroy', mutate('infraDestroy', 'infra: "%made"', 'infra { id } run { id }'), '%made', MANAGE, { activity: 'infra.destroyRequested', make: infra }],
  ['Mutation.runCancel', mutate('runCancel', 'run: "%made"', 'run { id }'), '%made', ON_RUN, { activity: 'run.cancelRequested', can: 'project: "%project"', make: queued }],
  ['Mutation.runApprove', mutate('runApprove', 'run: "%made"', 'run { id }'), '%made', ON_RUN, { activity: 'run.approved', can: 'project: "%project"', make: paused }],
];
