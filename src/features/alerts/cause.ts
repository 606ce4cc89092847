import { KINDS } from '../../kube/kinds.ts';
import { unless } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import type { Caller } from '../access/caller.ts';
import { mention } from '../access/mentions.ts';
import type { Resource } from '../resources/resource.ts';
import { storable } from '../runs/lines.ts';
import { blocks, quote } from '../workloads/diagnosis.ts';
import { healthOf } from '../workloads/health.ts';
import { podProblems } from '../workloads/pod-problems.ts';
import { problemsOfPod, problemsOfWorkload } from '../workloads/problems.ts';
import { healthOfResource } from '../workloads/related-health.ts';
import { podsOfWorkload } from '../workloads/relations.ts';
import { workloadProblems } from '../workloads/workload-problems.ts';
import { isPod, isWorkload } from '../workloads/workloads.ts';

/** Why an object fires, and the kinds that this tells of. */
export interface Cause {
  message: string | null;
  problems: Problem[];
  mentions: string[];
}

const MAX_PROBLEMS = 10;
const MAX_MESSAGE_LENGTH = 1000;

/** An alert must not wait for its diagnosis, so if its relations cannot be read, the object speaks for itself. */
export async function causeOf(caller: Caller, resource: Resource): Promise<Cause> {
  const { kind, object } = resource;
  const { health, problems, kinds } = (await unless(
    diagnose(caller, resource),
    'UNAVAILABLE',
    'FORBIDDEN',
    'LIMIT_EXCEEDED',
  )) ?? {
    health: healthOf(object),
    problems: [],
    kinds: [],
  };
  return {
    // A custom resource's controller may write anything in a condition.
    message: health?.message ? storable(quote(health.message)) : null,
    problems: [...problems.filter(blocks), ...problems.filter((each) => !blocks(each))]
      .slice(0, MAX_PROBLEMS)
      .map(({ code, message, hint, pod, container }) => ({
        code,
        message: storable(message, MAX_MESSAGE_LENGTH),
        hint,
        pod,
        container,
      })),
    mentions: [kind, ...kinds].map((each) => mention(each, object.metadata.namespace)),
  };
}

/** `kinds` are those that it tells of, besides the object's own. */
async function diagnose(caller: Caller, resource: Resource) {
  const health = await healthOfResource(caller, resource);
  if (isPod(resource)) {
    const problems = await problemsOfPod(caller, resource);
    return { health, problems, kinds: eventsIfQuoted(problems, podProblems(resource.object, [])) };
  }
  if (!isWorkload(resource)) return { health, problems: [], kinds: [] };
  const problems = await problemsOfWorkload(caller, resource);
  const pods = (await podsOfWorkload(caller, resource)).map(({ object }) => object);
  const withoutEvents = [
    ...pods.flatMap((pod) => podProblems(pod, [])),
    ...workloadProblems(resource.object, [], pods),
  ];
  const jobs = resource.kind === KINDS.CronJob ? [KINDS.Job] : [];
  return { health, problems, kinds: [...jobs, KINDS.Pod, ...eventsIfQuoted(problems, withoutEvents)] };
}

function eventsIfQuoted(problems: Problem[], withoutEvents: Problem[]) {
  const plain = new Set(withoutEvents.map(({ message }) => message));
  return problems.every(({ message }) => plain.has(message)) ? [] : [KINDS.Event];
}
