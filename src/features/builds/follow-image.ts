import { KINDS } from '../../kube/kinds.ts';
import type { Problem } from '../../lib/problem.ts';
import type { LogTopics } from '../logs/log-topics.ts';
import { findResource } from '../resources/find.ts';
import { waitOnMirrors } from '../runs/mirror-wait.ts';
import { type OutputState, withOutput } from '../runs/pod-output.ts';
import { type Run, type RunContext, RunFailure, withLines } from '../runs/run.ts';
import { GracePeriod } from '../workloads/grace-period.ts';
import { hasFinished } from '../workloads/pod-status.ts';
import { problemsOfPod } from '../workloads/problems.ts';
import type { Pod } from '../workloads/workloads.ts';
import type { BuildTarget } from './build-target.ts';
import { echoesInput, IMAGE, type Image, imageName, type PushedImage, resultOf, unresolvedSource } from './kpack.ts';

type FollowContext = RunContext<unknown, OutputState, object>;

const DELETED: Problem = {
  code: 'IMAGE_DELETED',
  message: 'the kpack Image was deleted before its build had finished',
  hint: 'Start the build again.',
};

/** Waits for kpack to finish a build's Image, and copies the output of its pod into the run's log. */
export async function followImage(
  context: FollowContext,
  target: BuildTarget,
  logTopics: LogTopics,
  gracePeriodMs: number,
) {
  const { client, namespace } = target;
  const gracePeriod = new GracePeriod(gracePeriodMs);
  const until = (pod?: string) =>
    waitOnMirrors(client, context.signal, (watching) => look(target.through(watching), context.run, pod, gracePeriod));
  let outcome = await until();
  while ('newPod' in outcome) {
    const pod = outcome.newPod;
    const output = { logTopics, client, source: { namespace, pod }, step: (container = 'build') => container };
    outcome = await withOutput(withoutEcho(context), output, () => until(pod));
  }
  if ('code' in outcome) throw RunFailure.of(outcome);
  return outcome;
}

/** What has happened to the build. A new pod is reported before the result, so that no output is missed. */
async function look(
  target: BuildTarget,
  { id, name }: Run,
  followed: string | undefined,
  gracePeriod: GracePeriod,
): Promise<{ newPod: string } | PushedImage | Problem | undefined> {
  const { client, namespace } = target;
  const image = (await findResource<Image>(client, IMAGE, { namespace, name: imageName(name, id) }))?.object;
  if (!image || image.metadata.deletionTimestamp) throw RunFailure.of(DELETED);
  const pod = await target.podOf(id);
  if (pod && pod.metadata.name !== followed) return { newPod: pod.metadata.name };
  const result = resultOf(image);
  if (result) return result;
  const isRunning = pod && !hasFinished(pod);
  const problems = isRunning ? await problemsOf(target, pod) : unresolvedSource(image);
  if (!gracePeriod.hasExpired(problems)) return undefined;
  const causes = problems.map(({ message }) => message).join('; ');
  throw new RunFailure(isRunning ? `the build's pod is stuck: ${causes}` : causes, problems);
}

function problemsOf({ client: { caller, cluster } }: BuildTarget, object: Pod): Promise<Problem[]> {
  return problemsOfPod(caller, { cluster, kind: KINDS.Pod, object });
}

function withoutEcho(context: FollowContext): FollowContext {
  return withLines(context, (lines) => lines.filter((line) => !echoesInput(line)));
}
