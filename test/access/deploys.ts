import type { AccessFixture } from '../harness/access-fixture.ts';
import {
  byId,
  DEVELOP,
  fill,
  inProject,
  type Line,
  mutate,
  NAMESPACE,
  type Outcomes,
  once,
  STREAM,
  TARGET,
} from '../harness/access-lines.ts';
import { settled } from '../harness/runs.ts';

const SECRET = '{apiVersion: v1, kind: Secret, metadata: {name: deployed}, stringData: {KEY: %secret}}';
const INPUT = `${TARGET}, name: "%inner", apps: [{name: "keys", main: "${SECRET}"}]`;

/** A run outside the scope is not there, where a namespace is refused. */
const FOLLOW: Outcomes = { ...STREAM, otherNamespace: 'NOT_FOUND' };
const ON_RUN: Outcomes = { ...DEVELOP, otherNamespace: 'NOT_FOUND' };

const finished = (more: string) =>
  once(async ({ gateway: { admin }, names, secrets }: AccessFixture) => {
    const operation = fill(mutate('deployStart', `${INPUT} ${more}`, 'run { id }'), { ...names, ...secrets });
    const { deployStart } = await admin.data<{ deployStart: { run: { id: string } } }>(operation);
    return (await settled(admin, deployStart.run.id, '')).id;
  });
const [run, dryRun] = [finished(''), finished('dryRun: true')];

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Query.run', '{ run(id: "%made") { ... on DeployRun { changes { diff } } } }', '***', NAMESPACE, { make: dryRun }],
  ['DeployRun.cluster', byId('DeployRun', 'cluster { name } namespace warnings problems { code }'), '%cluster', NAMESPACE, { make: run }],
  ['Run.log', '{ run(id: "%made") { log { text } } }', 'deployed', NAMESPACE, { make: run }],
  ['Project.runs', inProject('runs(first: 1000) { nodes { id name } }'), '%made', NAMESPACE, { make: run }],
  ['Subscription.runProgress', 'subscription { runProgress(run: "%made") { run { name } lines { text } } }', 'deployed', FOLLOW, { make: run }],

  ['Mutation.deployStart', mutate('deployStart', INPUT, 'run { name }'), '%inner', DEVELOP, { activity: 'deploy.requested' }],
  ['Mutation.deployRollback', mutate('deployRollback', 'to: "%made"', 'run { rollbackTo }'), '%made', ON_RUN, { activity: 'deploy.rollbackRequested', make: run }],
  ['Mutation.runCancel', mutate('runCancel', 'run: "%made"', 'run { id }'), '%made', ON_RUN, { activity: 'run.cancelRequested', make: run }],
];
