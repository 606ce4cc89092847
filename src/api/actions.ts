import { restartWorkload, scaleWorkload, triggerCronJob } from '../features/workloads/actions.ts';
import { EXEC_SECONDS, execInPod, programOf } from '../features/workloads/exec.ts';
import { GRACE_SECONDS, type StopResult, stopJob } from '../features/workloads/stop-job.ts';
import type { ExecResult } from '../kube/streams/exec.ts';
import { ABOUT } from './arguments.ts';
import { type InputFields, mutation, payloadOf, payloadWith } from './mutation.ts';
import { JobRef, ResourceRef } from './refs.ts';

const location = (t: InputFields) => ({
  cluster: t.id({ description: ABOUT.cluster, required: true }),
  namespace: t.string({ description: 'Its namespace.', required: true }),
});
const named = (t: InputFields, what: string) => ({
  ...location(t),
  name: t.string({ description: `The name of the ${what}.`, required: true }),
});
const workload = (t: InputFields) => ({
  ...named(t, 'workload'),
  kind: t.string({ description: ABOUT.kind, required: true }),
});

/** Records the whole input in the activity entry. Only for an input that holds no secret. */
const wholeInput = ({ namespace, ...data }: { namespace: string }) => ({ namespace, data });

const CHANGED = 'The changed workload. Its pods follow, and its `health` says when they have.';

mutation('workloadScale', {
  description: 'Sets the replicas of anything with a scale subresource, custom resources included. Takes DEVELOPER.',
  activity: 'workload.scaled',
  input: (t) => ({ ...workload(t), replicas: t.int({ description: 'How many pods; 0 or more.', required: true }) }),
  subject: wholeInput,
  payload: payloadOf('workloadScale', 'workload', CHANGED, ResourceRef),
  resolve: async (input, audit, { clusters }) =>
    scaleWorkload(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

mutation('workloadRestart', {
  description:
    'Replaces the pods of a Deployment, StatefulSet or DaemonSet, as `kubectl rollout restart` does. Takes DEVELOPER.',
  activity: 'workload.restarted',
  input: workload,
  subject: wholeInput,
  payload: payloadOf('workloadRestart', 'workload', CHANGED, ResourceRef),
  resolve: async (input, audit, { clusters }) =>
    restartWorkload(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

mutation('cronJobTrigger', {
  description: 'Starts a Job from a CronJob now, as `kubectl create job --from` does. Takes DEVELOPER.',
  activity: 'cronJob.triggered',
  input: (t) => ({
    ...named(t, 'CronJob'),
    jobName: t.string({ description: 'Names the Job, so that a repeated call is a CONFLICT and not a second Job.' }),
  }),
  subject: wholeInput,
  payload: payloadOf('cronJobTrigger', 'job', 'The new Job.', JobRef),
  resolve: async (input, audit, { clusters }) =>
    triggerCronJob(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

mutation('jobStop', {
  description:
    'Ends a Job and keeps it, with its pods and logs. A pod with a container named `sidecar` is first signalled ' +
    'through `./signal.sh`. It answers once the Job has ended, and is safe to repeat. Takes DEVELOPER.',
  activity: 'job.stopped',
  input: (t) => ({
    ...named(t, 'Job'),
    gracePeriodSeconds: t.int({
      description: `How long a signalled pod has to end: ${GRACE_SECONDS.default} by default, at most ${GRACE_SECONDS.max}. With 0, none is signalled.`,
    }),
  }),
  subject: wholeInput,
  payload: payloadWith<StopResult>('jobStop', (t) => ({
    job: t.expose('job', { description: 'The Job.', type: JobRef }),
    signalledPods: t.exposeStringList('signalledPods', { description: 'Those in which this call ran the script.' }),
    warnings: t.exposeStringList('warnings', { description: 'A script that failed, or a Job that is overdue.' }),
  })),
  resolve: async (input, audit, { clusters }) =>
    stopJob(audit, await clusters.clientForMutation(audit, input.cluster), input),
});

mutation('podExec', {
  description: 'Runs a command in a running container, with no terminal, and gives its output. Takes DEVELOPER.',
  activity: 'pod.executed',
  input: (t) => ({
    ...location(t),
    pod: t.string({ description: 'The name of the pod.', required: true }),
    container: t.string({ description: "By default kubectl's choice: the annotated one, or else the first." }),
    command: t.stringList({
      description: 'The program and its arguments. No shell reads them unless you name one: `["sh", "-c", "…"]`.',
      required: true,
    }),
    stdin: t.string({ description: 'Its input. Unlike the command, it stays out of the audit log of the cluster.' }),
    timeoutSeconds: t.int({
      description: `How long to wait for it: ${EXEC_SECONDS.default} by default, at most ${EXEC_SECONDS.max}.`,
    }),
  }),
  subject: ({ cluster, namespace, pod, container, command }) => ({
    namespace,
    data: { cluster, pod, container, program: programOf(command) },
  }),
  payload: payloadWith<ExecResult>('podExec', (t) => ({
    exitCode: t.exposeInt('exitCode', {
      description: 'Null if it timed out, or printed 16 MiB past the limit. It may then still be running.',
      nullable: true,
    }),
    stdout: t.exposeString('stdout', { description: 'The first MiB, read as UTF-8.' }),
    stderr: t.exposeString('stderr', { description: 'The first MiB, read as UTF-8.' }),
    timedOut: t.exposeBoolean('timedOut', { description: 'Whether the time ran out. That does not kill it.' }),
    truncated: t.exposeBoolean('truncated', { description: 'Whether some output was dropped.' }),
  })),
  async resolve(input, audit, { clusters, budget }) {
    const client = await clusters.clientForMutation(audit, input.cluster);
    return budget.read(
      () => execInPod(audit, client, input),
      ({ stdout, stderr }) => stdout.length + stderr.length,
    );
  },
});
