import { describe, expect, test } from 'vitest';
import type { Event } from '../../src/features/resources/relations.ts';
import { blocks } from '../../src/features/workloads/diagnosis.ts';
import { healthOf } from '../../src/features/workloads/health.ts';
import { podProblems } from '../../src/features/workloads/pod-problems.ts';
import { holdJob } from '../../src/features/workloads/stop-plan.ts';
import { workloadProblems } from '../../src/features/workloads/workload-problems.ts';
import type { Pod, WorkloadOf } from '../../src/features/workloads/workloads.ts';
import type { KubeObject } from '../../src/kube/objects.ts';

const SECRET = 'hunter2';
const at = (seconds: number) => new Date(seconds * 1000).toISOString().replace('.000', '');

/** The cases spell out only the fields that matter to them. */
function make<T = KubeObject>(type: string, body: object = {}, metadata: object = {}): T {
  const [apiVersion, kind] = type.split(' ');
  const base = { name: 'it', uid: 'uid', resourceVersion: '1', generation: 2, creationTimestamp: at(0) };
  return { apiVersion, kind, metadata: { ...base, ...metadata }, ...body } as T;
}

function pod(status: object, spec: object = {}, metadata: object = {}): Pod {
  const containers = [{ name: 'main', image: 'web:1', readinessProbe: { exec: { command: [SECRET] } } }];
  return make(
    'v1 Pod',
    { spec: { nodeName: 'n', containers, ...spec }, status: { phase: 'Pending', ...status } },
    metadata,
  );
}

const main = (state: object, more: object = {}) => ({
  containerStatuses: [{ name: 'main', ready: false, restartCount: 0, state, ...more }],
});
const waiting = (reason: string, message?: string, more?: object) => main({ waiting: { reason, message } }, more);
const running = (more?: object) => main({ running: { startedAt: at(100) } }, more);
const crashed = (exitCode: number, restartCount = 5, reason = 'Error') => ({
  restartCount,
  lastState: { terminated: { exitCode, reason, startedAt: at(50), message: SECRET } },
});
const conditions = (...list: [string, string, object?][]) => ({
  conditions: list.map(([type, status, more]) => ({ type, status, ...more })),
});
const unscheduled = (message: string, spec = {}) =>
  pod(conditions(['PodScheduled', 'False', { message }]), { nodeName: undefined, ...spec });
const event = (reason: string, seconds: number, message = '', about: object = {}) =>
  make<Event>('v1 Event', {
    reason,
    message,
    lastTimestamp: at(seconds),
    involvedObject: { uid: 'uid', fieldPath: 'spec.containers{main}', ...about },
  });

const ofJob = { ownerReferences: [{ kind: 'Job' }] };
const noCpu = unscheduled('0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available');
const unbound = unscheduled('pod has unbound immediate PersistentVolumeClaims', {
  volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }],
});
const CLAIM = { uid: 'other', kind: 'PersistentVolumeClaim', name: 'data' };
const noSecret = event('FailedMount', 5, 'MountVolume.SetUp failed for volume "tls" : secret "tls" not found');
const killed = (seconds: number) =>
  event('Killing', seconds, 'Container main failed liveness probe, will be restarted');
const unready = (seconds: number) => event('Unhealthy', seconds, `Readiness probe failed: ${SECRET}`);

describe('podProblems', () => {
  // biome-ignore format: a line for each case
  test.for<[string, Pod, Event[], RegExp]>([
    ['a pull whose cause only an Event has', pod(waiting('ImagePullBackOff', 'Back-off pulling image "web:1"')), [event('Failed', 1, 'Failed to pull image "web:1": 401 Unauthorized')], /^blocks IMAGE_PULL .* web:1: 401 Unauthorized$/],
    ['a tag that does not exist', pod(waiting('ErrImagePull', 'rpc error: code = NotFound desc = failed to pull and unpack image "web:1": failed to resolve reference "web:1": web:1: not found')), [], /^blocks IMAGE_PULL container "main" cannot pull web:1: not found$/],
    ['a pull through a signed address', pod(waiting('ErrImagePull', `Get "https://u:${SECRET}@cdn.example/b?sig=${SECRET}": EOF`)), [], /^blocks IMAGE_PULL .*Get "https:\/\/cdn.example\/b": EOF$/],
    ["the kubelet's own limit on pulls", pod(waiting('ErrImagePull', 'pull QPS exceeded')), [], /^passes IMAGE_PULL/],
    ['a crash loop', pod(waiting('CrashLoopBackOff', '', crashed(2))), [], /^blocks CRASH_LOOP .* code 2$/],
    ['a crash loop between two crashes', pod(running(crashed(2))), [], /^blocks CRASH_LOOP/],
    ['a start after one crash', pod(running(crashed(2, 1))), [], /^passes CRASH_LOOP/],
    ['a program that returns', pod(waiting('CrashLoopBackOff', '', crashed(0))), [], /^blocks CRASH_LOOP .* code 0$/],
    ['a crashing init container', pod({ initContainerStatuses: waiting('CrashLoopBackOff', '', crashed(1)).containerStatuses }, { initContainers: [{ name: 'main' }] }), [], /^blocks CRASH_LOOP/],
    ['an init container that has finished', pod({ initContainerStatuses: main({ terminated: { exitCode: 0 } }, crashed(1)).containerStatuses }, { initContainers: [{ name: 'main' }] }), [], /^$/],
    ['a container that has recovered', pod(running({ ...crashed(137, 5, 'OOMKilled'), ready: true })), [killed(60), unready(110), noSecret], /^$/],
    ['a probe that fails long after a crash', pod({ ...running(crashed(2)), ...conditions(['ContainersReady', 'False', { lastTransitionTime: at(900) }]) }), [], /^passes PROBE_FAILING/],
    ['too little memory', pod(waiting('CrashLoopBackOff', '', crashed(137, 5, 'OOMKilled'))), [], /^blocks OUT_OF_MEMORY/],
    ['a liveness probe that killed the last run', pod(waiting('CrashLoopBackOff', '', crashed(137))), [killed(60)], /^blocks PROBE_FAILING .*liveness/],
    ['a liveness probe that killed an earlier run', pod(waiting('CrashLoopBackOff', '', crashed(1))), [killed(40)], /^blocks CRASH_LOOP/],
    ['a readiness probe during start-up', pod(running()), [unready(130)], /^passes PROBE_FAILING .*readiness probe \(a command\)$/],
    ['a readiness probe long after it', pod(running()), [unready(401)], /^blocks PROBE_FAILING/],
    ["a try of a Job's", pod({ phase: 'Failed', ...main(crashed(3).lastState) }, { restartPolicy: 'Never' }, ofJob), [], /^passes CONTAINER_FAILED .* code 3$/],
    ['a variable that the runtime quotes', pod(waiting('RunContainerError', `invalid environment variable "A=${SECRET}": contains nul byte`)), [], /^blocks CANNOT_START .*NUL byte$/],
    ['a hook that fails', pod(waiting('PostStartHookError', SECRET)), [], /^blocks CANNOT_START .*postStart/],
    ['an image that runs as root', pod(waiting('CreateContainerConfigError', 'container has runAsNonRoot and image will run as root (pod: "it_ns(1)", container: main)')), [], /^blocks CANNOT_START .*as root$/],
    ["a Secret's missing key", pod(waiting('CreateContainerConfigError', "couldn't find key A in Secret ns/db")), [], /^blocks MISSING_CONFIG .*key "A" of Secret "db"/],
    ["a volume's missing Secret", pod(waiting('ContainerCreating')), [noSecret], /^blocks MISSING_CONFIG volume "tls" needs Secret "tls"/],
    ['a pull after the volume was mended', pod(waiting('ContainerCreating')), [noSecret, event('Pulling', 9)], /^$/],
    ["a namesake's Event", pod(waiting('ContainerCreating')), [event('FailedMount', 5, '', { uid: 'other' })], /^$/],
    ['a mount that fails', pod(waiting('ContainerCreating')), [event('FailedMount', 5, `failed for volume "v" : -o pass=${SECRET}`)], /^passes VOLUME_MOUNT volume "v"/],
    ['a network that fails', pod(waiting('ContainerCreating')), [event('FailedCreatePodSandBox', 5, 'no IP addresses')], /^passes SANDBOX_FAILED/],
    ['no room', noCpu, [], /^blocks UNSCHEDULABLE .*3 Insufficient cpu\.$/],
    ['a node that is announced', noCpu, [event('NotTriggerScaleUp', 1), event('TriggeredScaleUp', 2)], /^passes UNSCHEDULABLE/],
    ['a node that is called off', noCpu, [event('TriggeredScaleUp', 1), event('NotTriggerScaleUp', 2)], /^blocks UNSCHEDULABLE/],
    ['a claim that is being provisioned', unbound, [event('ExternalProvisioning', 1, '', CLAIM)], /^passes VOLUME_UNBOUND/],
    ['a claim that cannot be', unbound, [event('ProvisioningFailed', 1, 'no such class', CLAIM)], /^blocks VOLUME_UNBOUND volume claim "data" is not bound: no such class$/],
    ['an eviction', pod({ phase: 'Failed', reason: 'Evicted', message: 'The node was low on memory.', ...main(crashed(137).lastState) }), [], /^blocks EVICTED .*low on memory\.$/],
    ['a pod that is being deleted', pod(main(crashed(143).lastState), {}, { deletionTimestamp: at(9) }), [], /^$/],
  ])('judges %s, and quotes no secret', ([, subject, events, expected]) => {
    const problems = podProblems(subject, events);
    const lines = problems.map((each) => `${blocks(each) ? 'blocks' : 'passes'} ${each.code} ${each.message}`);
    expect(lines.join('\n')).toMatch(expected);
    expect(problems.length).toBeLessThan(2);
    expect(JSON.stringify([problems, healthOf(subject)])).not.toContain(SECRET);
  });
});

test("a webhook's refusal names the webhook alone, and is outdated by a newer pod", () => {
  const job = make<WorkloadOf<'Job'>>('batch/v1 Job', { spec: { parallelism: 2 } });
  const refusal = event('FailedCreate', 5, `admission webhook "guard" denied the request: A=${SECRET}`);
  expect(workloadProblems(job, [refusal], [])).toMatchObject([
    { code: 'POD_REFUSED', message: 'its pods are refused by admission webhook "guard"' },
  ]);
  expect(workloadProblems(job, [refusal], [pod({}, {}, { creationTimestamp: at(6) })])).toEqual([]);
});

describe('healthOf', () => {
  const [CUSTOM, HPA, PDB] = [
    'example.com/v1 Widget',
    'autoscaling/v2 HorizontalPodAutoscaler',
    'policy/v1 PodDisruptionBudget',
  ];
  const [ROUTE, GATEWAY] = ['gateway.networking.k8s.io/v1 HTTPRoute', 'gateway.networking.k8s.io/v1 Gateway'];
  const of = (type: string, status: unknown, spec = {}) => make(type, { spec, status });
  const custom = (...list: Parameters<typeof conditions>) => of('example.com/v1 Deployment', conditions(...list));
  const cron = (lastSuccessfulTime: string, active: object[] = []) =>
    of('batch/v1 CronJob', { lastScheduleTime: at(60), lastSuccessfulTime, active }, { jobTemplate: {} });

  // biome-ignore format: a line for each case
  test.for<[string, string | undefined, KubeObject]>([
    ['a running Job', 'PROGRESSING', of('batch/v1 Job', conditions(['SuccessCriteriaMet', 'True']))],
    ['a complete Job', 'HEALTHY', of('batch/v1 Job', conditions(['Complete', 'True']), { suspend: true })],
    ['a Job that is bound to fail', 'DEGRADED', of('batch/v1 Job', conditions(['FailureTarget', 'True']))],
    ['a suspended Job', 'SUSPENDED', of('batch/v1 Job', {}, { suspend: true })],
    ['a CronJob whose last Job succeeded', 'HEALTHY', cron(at(70))],
    ['a CronJob whose last Job is running', 'HEALTHY', cron(at(10), [{}])],
    ['a CronJob whose last Job failed', 'DEGRADED', cron(at(10))],
    ['a paused rollout', 'SUSPENDED', of('apps/v1 Deployment', { observedGeneration: 2 }, { paused: true })],
    ['a StatefulSet that waits for deletions', 'HEALTHY', of('apps/v1 StatefulSet', { observedGeneration: 2, readyReplicas: 1, updateRevision: 'b' }, { updateStrategy: { type: 'OnDelete' } })],
    ['a ReplicaSet that lacks a pod', 'PROGRESSING', of('apps/v1 ReplicaSet', { observedGeneration: 2 })],
    ['a pod that starts', 'PROGRESSING', pod(running())],
    ['a pod that is ready', 'HEALTHY', pod(conditions(['Ready', 'True']))],
    ['a pod that is being deleted', 'PROGRESSING', pod(conditions(['Ready', 'True']), {}, { deletionTimestamp: at(9) })],
    ['a pod that cannot pull', 'DEGRADED', pod(waiting('ErrImagePull'))],
    ['a pending claim', 'PROGRESSING', of('v1 PersistentVolumeClaim', { phase: 'Pending' })],
    ['a bound claim', 'HEALTHY', of('v1 PersistentVolumeClaim', { phase: 'Bound' })],
    ['a lost claim', 'DEGRADED', of('v1 PersistentVolumeClaim', { phase: 'Lost' })],
    ['a silent node', 'UNKNOWN', of('v1 Node', conditions(['Ready', 'Unknown']))],
    ['a node under pressure', 'DEGRADED', of('v1 Node', conditions(['Ready', 'True'], ['DiskPressure', 'True']))],
    ['a cordoned node', 'SUSPENDED', of('v1 Node', conditions(['Ready', 'True']), { unschedulable: true })],
    ['Ready', 'HEALTHY', custom(['Ready', 'True'], ['Progressing', 'True'])],
    ['Ready at an old generation', 'PROGRESSING', custom(['Ready', 'True', { observedGeneration: 1 }])],
    ['not Ready', 'DEGRADED', custom(['Ready', 'False'])],
    ['not Ready while Reconciling', 'PROGRESSING', custom(['Ready', 'False'], ['Reconciling', 'True'])],
    ['Ready that is Unknown', 'PROGRESSING', custom(['Ready', 'Unknown'])],
    ['Available but Stalled', 'DEGRADED', custom(['Available', 'True'], ['Stalled', 'True'])],
    ['Available with a rollout that was aborted', 'DEGRADED', custom(['Available', 'True'], ['Progressing', 'False', { reason: 'RolloutAborted' }])],
    ['Ready with a failed reconciliation', 'DEGRADED', custom(['Ready', 'True'], ['Synced', 'False', { reason: 'ReconcileError' }])],
    ['not Ready while Issuing', 'PROGRESSING', custom(['Ready', 'False'], ['Issuing', 'True'])],
    ['not Ready while Creating', 'PROGRESSING', custom(['Ready', 'False', { reason: 'Creating' }])],
    ['not Ready for something Missing', 'DEGRADED', custom(['Ready', 'False', { reason: 'SecretMissing' }])],
    ['Ready with no errors', 'HEALTHY', custom(['Ready', 'True', { reason: 'NoErrors' }], ['Degraded', 'False', { reason: 'NotDegraded' }])],
    ['Ready and Paused', 'SUSPENDED', custom(['Ready', 'True'], ['Paused', 'True'])],
    ['all of its own goals met', 'HEALTHY', custom(['Synced', 'True'], ['ConfigValid', 'True'])],
    ['one of its own goals unmet', 'PROGRESSING', custom(['Synced', 'True'], ['ConfigValid', 'False'])],
    ['conditions of its own', undefined, custom(['Polished', 'True'])],
    ['the phase Running', 'HEALTHY', of(CUSTOM, { phase: 'Running' })],
    ['the phase NotReady', undefined, of(CUSTOM, { phase: 'NotReady' })],
    ['the phase UnHealthy', 'DEGRADED', of(CUSTOM, { phase: 'UnHealthy' })],
    ['the phase InActive', undefined, of(CUSTOM, { phase: 'InActive' })],
    ['Running, and not ready', 'PROGRESSING', of(CUSTOM, { phase: 'Running', ready: false })],
    ['Running, with an error', 'DEGRADED', of(CUSTOM, { phase: 'Running', error: 'no disk' })],
    ['a CronJob whose Jobs vanish as they end', undefined, of('batch/v1 CronJob', { lastScheduleTime: at(60) }, { jobTemplate: { spec: { ttlSecondsAfterFinished: 0 } } })],
    ['the state IN_PROGRESS', 'PROGRESSING', of(CUSTOM, { state: 'IN_PROGRESS' })],
    ['a state that has failed, though it is Ready', 'DEGRADED', of(CUSTOM, { state: 'UpgradeFailed', ...conditions(['Ready', 'True']) })],
    ['a nested state', 'DEGRADED', of(CUSTOM, { applicationState: { state: 'FAILED' } })],
    ['a part that has failed', undefined, of(CUSTOM, { phase: 'Running', members: [{ phase: 'Failed' }] })],
    ['a failure in its history', 'HEALTHY', of(CUSTOM, { phase: 'Running', history: [{ phase: 'Failed' }] })],
    ['too few ready replicas', 'PROGRESSING', of(CUSTOM, { replicas: 3, readyReplicas: 2 })],
    ['a failure message', 'DEGRADED', of(CUSTOM, { ready: true, failureMessage: 'no quota' })],
    ['no status', undefined, of(CUSTOM, undefined)],
    ['a status of any shape', undefined, of(CUSTOM, { conditions: [null, 'Ready', { type: 'Ready', status: 7 }], phase: 1, state: [null] })],
    ['a Namespace', undefined, of('v1 Namespace', { phase: 'Active' })],
    ['a CronJob that is running and has never succeeded', 'PROGRESSING', cron('', [{}])],
    ['a load balancer without an address', 'PROGRESSING', of('v1 Service', { loadBalancer: {} }, { type: 'LoadBalancer' })],
    ['a load balancer with one', 'HEALTHY', of('v1 Service', { loadBalancer: { ingress: [{ ip: '192.0.2.1' }] } }, { type: 'LoadBalancer' })],
    ['an autoscaler at its limit', 'HEALTHY', of(HPA, conditions(['AbleToScale', 'True'], ['ScalingActive', 'True'], ['ScalingLimited', 'True']))],
    ['an autoscaler without metrics', 'DEGRADED', of(HPA, conditions(['AbleToScale', 'True'], ['ScalingActive', 'False']))],
    ['an autoscaler of a workload at zero', 'SUSPENDED', of(HPA, conditions(['ScalingActive', 'False', { reason: 'ScalingDisabled' }]))],
    ['a budget that allows no disruption', 'HEALTHY', of(PDB, { observedGeneration: 2, currentHealthy: 1, desiredHealthy: 1 })],
    ['a budget that lacks pods', 'DEGRADED', of(PDB, { observedGeneration: 2, currentHealthy: 1, desiredHealthy: 2 })],
    ['a new budget', 'PROGRESSING', of(PDB, {})],
    ['a route that every parent accepts', 'HEALTHY', of(ROUTE, { parents: [conditions(['Accepted', 'True'], ['ResolvedRefs', 'True'])] })],
    ['a route that one parent refuses', 'DEGRADED', of(ROUTE, { parents: [conditions(['Accepted', 'True']), conditions(['ResolvedRefs', 'False', { reason: 'BackendNotFound' }])] })],
    ['a route that nobody has seen', 'PROGRESSING', of(ROUTE, { parents: [] })],
    ['a Gateway without an address', 'PROGRESSING', of(GATEWAY, conditions(['Accepted', 'True'], ['Programmed', 'False', { reason: 'AddressNotAssigned' }]))],
    ['a Gateway with a broken listener', 'DEGRADED', of(GATEWAY, { ...conditions(['Programmed', 'True']), listeners: [conditions(['Programmed', 'False', { reason: 'Invalid' }])] })],
  ])('calls %s %s', ([, state, object]) => {
    expect(healthOf(object)?.state).toBe(state);
  });
});

describe('holdJob', () => {
  const job = (spec: object, status: object, restartPolicy = 'Never') =>
    make<WorkloadOf<'Job'>>('batch/v1 Job', {
      spec: { parallelism: 2, backoffLimit: 6, suspend: false, template: { spec: { restartPolicy } }, ...spec },
      status: { startTime: at(0), ...status },
    });
  const tracked = { finalizers: ['batch.kubernetes.io/job-tracking'] };
  const started = pod({ phase: 'Running', startTime: at(1) }, {}, tracked);
  const justFailed = pod({ phase: 'Failed', ...main({ terminated: { finishedAt: at(99) } }) }, {}, tracked);
  const succeeded = pod({ phase: 'Succeeded' }, {}, tracked);
  const uncounted = pod({ phase: 'Failed' }, {}, tracked);
  const stopped = (subject: WorkloadOf<'Job'>) => ({
    ...subject,
    metadata: { ...subject.metadata, annotations: { 'fairlead.dev/stopped-at': at(50.5) } },
  });
  const madeAt = (seconds: number, status: object) =>
    pod({ startTime: at(seconds), ...status }, {}, { ...tracked, creationTimestamp: at(seconds) });
  const pulling = (seconds: number) => madeAt(seconds, waiting('ImagePullBackOff'));

  // biome-ignore format: a line for each case
  test.for<[string, WorkloadOf<'Job'>, Pod[], object]>([
    ['allows the failure of all pods but the last', job({}, { active: 2 }), [started, started], { backoffLimit: 1, activeDeadlineSeconds: 200 }],
    ['allows for failures that are yet to be counted', job({}, { active: 2, failed: 2 }), [started, uncounted], { parallelism: 1, backoffLimit: 3, activeDeadlineSeconds: 200 }],
    ['keeps the place of a pod that has just failed', job({}, { active: 2 }), [started, justFailed], { backoffLimit: 1, activeDeadlineSeconds: 200 }],
    ['frees it once the controller knows', job({}, { active: 1 }), [started, justFailed], { parallelism: 1, backoffLimit: 1, activeDeadlineSeconds: 200 }],
    ['keeps the place of the last pod, however late it is reported', job({ parallelism: 1 }, { active: 1 }), [uncounted], { activeDeadlineSeconds: 200 }],
    ['keeps the place of a success that nothing will follow', job({ completions: 2 }, { active: 2 }), [started, succeeded], { backoffLimit: 0, activeDeadlineSeconds: 200 }],
    ['frees the place of a success at once while there is work to go', job({ completions: 3 }, { active: 2 }), [started, succeeded], { parallelism: 1, backoffLimit: 0, activeDeadlineSeconds: 200 }],
    ['leaves a limit on restarts, and an earlier deadline', job({ activeDeadlineSeconds: 150 }, { active: 2 }, 'OnFailure'), [started, started], {}],
    ['lets a success be counted before the deadline strikes', job({}, { active: 1 }), [pod({ phase: 'Succeeded' })], { parallelism: 0, activeDeadlineSeconds: 200 }],
    ['keeps a pod from before the stop that cannot start', stopped(job({}, { active: 2 })), [pulling(49), pulling(49)], { backoffLimit: 1, activeDeadlineSeconds: 200 }],
    ['leaves no place for a replacement that has not run', stopped(job({}, { active: 2 })), [pulling(49), pulling(50)], { parallelism: 1, backoffLimit: 1, activeDeadlineSeconds: 200 }],
    ['keeps a replacement that has a log', stopped(job({}, { active: 2 })), [pulling(49), madeAt(60, running())], { backoffLimit: 1, activeDeadlineSeconds: 200 }],
    ['ends a Job that has nothing left', job({ suspend: true }, {}), [], { parallelism: 0, activeDeadlineSeconds: 1, suspend: false }],
  ])('%s', ([, subject, pods, changes]) => {
    expect(holdJob(subject, pods, 200_000, 100_000)).toEqual(changes);
  });
});
