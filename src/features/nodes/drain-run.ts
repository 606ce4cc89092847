import { ApiError } from '../../kube/client/api-error.ts';
import { isClusterOutage, retryClusterOutages } from '../../kube/client/outages.ts';
import { Failure } from '../../lib/errors.ts';
import type { Problem } from '../../lib/problem.ts';
import { backoff } from '../../lib/retry.ts';
import { sleep } from '../../lib/wait.ts';
import { backgroundContext } from '../access/audited-mutation.ts';
import type { Caller } from '../access/caller.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { linesOf, type RunContext, RunFailure, type RunKind } from '../runs/run.ts';
import { quote } from '../workloads/diagnosis.ts';
import type { Pod } from '../workloads/workloads.ts';
import { cordonNode } from './cordon.ts';
import { type DrainPod, planDrain, podsOn } from './drain-plan.ts';
import { lineAbout, problemsOf } from './drain-report.ts';
import { BudgetRefusal, evict } from './evict.ts';

export interface DrainDetails {
  force: boolean;
  dryRun: boolean;
  /** Those on the node once it was cordoned. As in kubectl, a pod that comes later is left alone. */
  pods?: DrainPod[];
}

type DrainContext = RunContext<{ caller: Caller }, { losses: Problem[] }, DrainDetails>;

/** The pause between rounds grows, while nothing changes, to a little under kubectl's 5 s. */
const MAX_BACKOFF = 4;

/** Cordons a node, evicts its pods, and waits until they have gone. */
export class DrainRuns implements RunKind<DrainContext['input'], DrainContext['state'], DrainDetails> {
  constructor(private readonly clusters: Clusters) {}

  async perform(context: DrainContext) {
    const { run, input, signal } = context;
    const client = await this.clusters.clientFor(input.caller, run.clusterId ?? '');
    if (!context.state) await plan(context, client);
    const [loss, ...others] = run.details.force ? [] : (context.state?.losses ?? []);
    if (loss) throw new RunFailure(`the drain needs \`force\`: ${loss.message}`, [loss, ...others]);
    if (run.details.dryRun) return 'SUCCEEDED' as const;

    const problems = () => problemsOf(context.run.details.pods ?? []);
    await evictAll(context, client).catch((error) => {
      // At the deadline, what the drain was waiting for says more than that its time is up.
      const [first] = problems();
      if (!first || !(signal.reason instanceof RunFailure)) throw error;
      throw new RunFailure(`${signal.reason.message}: ${first.message}`, [...problems(), ...signal.reason.problems]);
    });
    const [failure] = problems();
    if (failure) throw new RunFailure(failure.message, problems());
    return 'SUCCEEDED' as const;
  }
}

async function plan({ run, signal, save }: DrainContext, client: ClusterClient): Promise<void> {
  const { name, details } = run;
  const { pods, losses } = await retryClusterOutages(signal, async () => {
    if (!details.dryRun) await cordonNode(backgroundContext(client.caller), client, { name, unschedulable: true });
    return planDrain(client, await podsOn(client, name, signal));
  });
  const listed = pods.filter(({ state }) => details.dryRun || state === 'SKIPPED');
  await save({
    state: { losses },
    details: { pods },
    lines: [
      ...linesOf('cordon', details.dryRun ? `Node "${name}": left as it is (dry run)` : `Node "${name}": cordoned`),
      ...linesOf('plan', ...listed.map(lineAbout), ...losses.map(({ message }) => `Warning: ${message}`)),
    ],
  });
}

/** Goes round the pods until each has gone or failed. A round starts from what the cluster has, so it can be repeated. */
async function evictAll(context: DrainContext, client: ClusterClient): Promise<void> {
  const { run, signal, save } = context;
  const isUnderWay = ({ state }: DrainPod) => state === 'PENDING' || state === 'BLOCKED' || state === 'TERMINATING';
  for (let idleRounds = 0; ; idleRounds++) {
    const present = await retryClusterOutages(signal, () => podsOn(client, run.name, signal));
    for (const before of context.run.details.pods?.filter(isUnderWay) ?? []) {
      signal.throwIfAborted();
      const progress = await advance(
        client,
        present.find(({ metadata }) => metadata.uid === before.uid),
      );
      if (!progress || (progress.state === before.state && progress.message === before.message)) continue;
      const after = { ...before, message: undefined, ...progress };
      const pods = context.run.details.pods?.map((each) => (each.uid === before.uid ? after : each));
      await save({ details: { pods }, lines: linesOf('evict', lineAbout(after)) });
      idleRounds = 0;
    }
    if (!context.run.details.pods?.some(isUnderWay)) return;
    await sleep(backoff(Math.min(idleRounds, MAX_BACKOFF)), signal);
  }
}

/** Takes one pod a step further. Undefined if only the next round can tell where it stands. */
async function advance(
  client: ClusterClient,
  pod: Pod | undefined,
): Promise<Pick<DrainPod, 'state' | 'message'> | undefined> {
  if (!pod) return { state: 'EVICTED' };
  try {
    if (!pod.metadata.deletionTimestamp) await evict(backgroundContext(client.caller), client, pod);
    return { state: 'TERMINATING' };
  } catch (error) {
    if (error instanceof BudgetRefusal) return { state: error.mayPass ? 'BLOCKED' : 'FAILED', message: error.reason };
    if (!(error instanceof Failure)) throw error;
    // An admission webhook may ask for time with a 429 too, and a namespace that is being deleted takes its pods along.
    if (error instanceof ApiError && (error.status === 429 || error.causes.has('NamespaceTerminating')))
      return { state: 'BLOCKED', message: quote(error.message) };
    // NOT_FOUND and CONFLICT mean that the pod has just gone, or been replaced.
    if (isClusterOutage(error) || error.code === 'NOT_FOUND' || error.code === 'CONFLICT') return undefined;
    return { state: 'FAILED', message: quote(error.message) };
  }
}
