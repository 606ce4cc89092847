import { KINDS, type Kind, OTHER_KINDS } from '../../kube/kinds.ts';
import { titleOf, typeOf } from '../../kube/manifests/manifest.ts';
import { valueAt } from '../../kube/objects.ts';
import { unless } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import type { Caller } from '../access/caller.ts';
import { readLogs } from '../logs/read.ts';
import { findResource } from '../resources/find.ts';
import type { Resource } from '../resources/resource.ts';
import { waitOnMirrors } from '../runs/mirror-wait.ts';
import { linesOf, RunFailure, type RunLine } from '../runs/run.ts';
import { blocks } from '../workloads/diagnosis.ts';
import { GracePeriod } from '../workloads/grace-period.ts';
import { healthOf } from '../workloads/health.ts';
import { newPodsOf } from '../workloads/new-pods.ts';
import { problemsOfWorkload } from '../workloads/problems.ts';
import { podsOfWorkload } from '../workloads/relations.ts';
import type { Pod, Workload } from '../workloads/workloads.ts';
import type { DeployContext, DeployTarget, Item, Stage } from './deploy.ts';

const ROLLED = new Map(
  [KINDS.Deployment, KINDS.StatefulSet, KINDS.DaemonSet, KINDS.ReplicaSet].map((kind) => [`${kind.kind}.apps`, kind]),
);
const LAST_LINES = 20;

type Scope = Pick<DeployTarget, 'client' | 'namespace'>;

interface RolloutStatus {
  title: string;
  /** What it is waiting for. Undefined once it has rolled out. */
  waiting?: string;
  problems: Problem[];
  pods: Resource<Pod>[];
}

/** Waits for a stage's workloads in one namespace together, and fails as soon as one has been stuck for `gracePeriodMs`. */
export async function awaitRollouts(
  context: DeployContext,
  target: Scope,
  { app, items }: Stage,
  gracePeriodMs: number,
): Promise<void> {
  const watched = items.flatMap((item) => {
    const kind = ROLLED.get(typeOf(item.manifest));
    const isMeantToRoll = kind && valueAt(item.manifest, ['spec', 'paused']) !== true;
    return isMeantToRoll ? { item, kind, gracePeriod: new GracePeriod(gracePeriodMs), said: '' } : [];
  });
  let unfinished: RolloutStatus[] = [];
  try {
    await waitOnMirrors(target.client, context.signal, async (client) => {
      const rollouts: RolloutStatus[] = [];
      for (const each of watched) {
        const rollout = await look({ ...target, client }, each.kind, each.item);
        const saying = `${rollout.title}: ${rollout.waiting ?? 'rolled out'}`;
        if (saying !== each.said) await context.save({ lines: linesOf(app, saying) });
        each.said = saying;
        if (rollout.waiting) rollouts.push(rollout);
        if (!each.gracePeriod.hasExpired(rollout.problems)) continue;
        unfinished = [rollout];
        throw new RunFailure(`${rollout.title} cannot roll out: ${rollout.problems.find(blocks)?.message}`, []);
      }
      unfinished = rollouts;
      return rollouts.length === 0 || undefined;
    });
  } catch (error) {
    if (!(error instanceof RunFailure)) throw error;
    await context.save({ lines: await lastLines(target, app, unfinished) });
    throw new RunFailure(error.message, [...error.problems, ...unfinished.flatMap(({ problems }) => problems)]);
  }
}

/** A CRD's objects can be written only once it is established. */
export async function awaitDefinition(
  context: DeployContext,
  { client }: DeployTarget,
  { manifest }: Item,
): Promise<void> {
  await waitOnMirrors(client, context.signal, async (watching) => {
    const found = await findResource(watching, OTHER_KINDS.CustomResourceDefinition, manifest.metadata);
    const { state, message } = (found && healthOf(found.object)) ?? { state: 'DEGRADED', message: 'it was deleted' };
    if (state === 'DEGRADED')
      throw RunFailure.of({ code: 'CONFLICT', message: `${titleOf(manifest)} is not served: ${message}` });
    return state === 'HEALTHY' || undefined;
  });
}

async function look({ client, namespace }: Scope, kind: Kind, { manifest }: Item): Promise<RolloutStatus> {
  const title = titleOf(manifest);
  const halted = (problem: Problem) => ({ title, waiting: problem.message, problems: [problem], pods: [] });
  const workload = await findResource<Workload>(client, kind, { namespace, name: manifest.metadata.name });
  if (!workload) return halted({ code: 'NOT_FOUND', message: 'it has been deleted' });
  const { state, message = '' } = healthOf(workload.object) ?? {};
  if (state === 'HEALTHY') return { title, problems: [], pods: [] };
  if (state === 'SUSPENDED') return halted({ code: 'ROLLOUT_PAUSED', message, hint: 'Run `kubectl rollout resume`.' });
  // A person whom the cluster's RBAC does not show the pods still gets a rollout, without the diagnosis.
  const diagnosis = await unless(diagnose(client.caller, workload), 'FORBIDDEN');
  return { title, waiting: message, problems: [], pods: [], ...diagnosis };
}

async function diagnose(caller: Caller, workload: Resource<Workload>) {
  const isNew = await newPodsOf(caller, workload);
  const pods = (await podsOfWorkload(caller, workload)).filter(({ object }) => isNew(object));
  return { pods, problems: await problemsOfWorkload(caller, workload, isNew) };
}

/** The last log lines of each workload's unready containers, from one of its pods. */
async function lastLines({ client }: Scope, app: string, rollouts: RolloutStatus[]): Promise<RunLine[]> {
  const lines: RunLine[] = [];
  const unready = ({ object: { status } }: Resource<Pod>) =>
    [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].filter(({ ready }) => !ready);
  for (const pod of rollouts.flatMap(({ pods }) => pods.find((each) => unready(each).length > 0) ?? [])) {
    for (const { name: container, state, lastState } of unready(pod)) {
      // A container that has just restarted has not yet said why it fails.
      const previous = state?.running !== undefined && lastState?.terminated !== undefined;
      const reading = readLogs(client.caller, pod, { container, previous, tailLines: LAST_LINES });
      const texts =
        (await unless(reading, 'UNAVAILABLE', 'FORBIDDEN', 'NOT_FOUND', 'INVALID_INPUT'))?.map(({ text }) => text) ??
        [];
      const heading = `The last lines of container "${container}" in pod ${pod.object.metadata.name}:`;
      if (texts.length > 0) lines.push(...linesOf(app, heading, ...texts));
    }
  }
  return lines;
}
