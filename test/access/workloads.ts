import { uniqueName } from '../../lab/kube.ts';
import type { AccessFixture } from '../harness/access-fixture.ts';
import { DEVELOP, inObject, type Line, mutate, NAMESPACE, TARGET } from '../harness/access-lines.ts';
import { Workloads } from '../harness/workloads.ts';

const newJob = async ({ kube, gateway, names }: AccessFixture) => {
  const [inner, name] = [new Workloads(kube, gateway.admin, names.inner), uniqueName('job')];
  await inner.run('Job', name, inner.podSpec(), { parallelism: 0 });
  return name;
};

/** The world's kubelet runs nothing, so those who get as far as the node find it unavailable. */
const EXECUTE = Object.fromEntries(
  Object.entries(DEVELOP).map(([caller, outcome]) => [caller, outcome === 'SHOWS' ? 'UNAVAILABLE' : outcome]),
);
const DEPLOYMENT = `${TARGET}, kind: "Deployment", name: "%inner"`;

// biome-ignore format: a line for each field
export const TABLE: Line[] = [
  ['Resource.health', inObject('CronJob', 'health { state }'), 'SUSPENDED', NAMESPACE],
  ['Workload.problems', inObject('Job', 'problems { code }'), 'problems', NAMESPACE],
  ['Pod.problems', inObject('Pod', 'problems { code }'), 'problems', NAMESPACE],

  ['Mutation.workloadScale', mutate('workloadScale', `${DEPLOYMENT}, replicas: 0`, 'workload { name }'), '%inner', DEVELOP, { activity: 'workload.scaled' }],
  ['Mutation.workloadRestart', mutate('workloadRestart', DEPLOYMENT, 'workload { name }'), '%inner', DEVELOP, { activity: 'workload.restarted' }],
  ['Mutation.cronJobTrigger', mutate('cronJobTrigger', `${TARGET}, name: "%inner", jobName: "%new"`, 'job { name }'), '%new', DEVELOP, { activity: 'cronJob.triggered' }],
  ['Mutation.jobStop', mutate('jobStop', `${TARGET}, name: "%made"`, 'job { name }'), '%made', DEVELOP, { activity: 'job.stopped', make: newJob }],
  ['Mutation.podExec', mutate('podExec', `${TARGET}, pod: "%inner", command: ["echo", "%secret"], stdin: "%secret"`, 'stdout'), 'stdout', { ...DEVELOP, ...EXECUTE }, { activity: 'pod.executed' }],
];
