import { retryClusterOutages } from '../../kube/client/outages.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { Failure, unless } from '../../lib/errors.ts';
import { quote } from './diagnosis.ts';
import { isRunning } from './exec.ts';
import { startCause } from './start-problems.ts';
import { STOPPED_AT, wasStopped } from './stop-mark.ts';
import { deadlineFor, isUnderWay } from './stop-plan.ts';
import type { Pod } from './workloads.ts';

export interface SignalResult {
  /** Whether the script ran, so that the pod has a reason to end by itself. */
  signalled: boolean;
  warning?: string;
}

const SIDECAR = 'sidecar';
const SCRIPT = './signal.sh';

/** Signals a pod unless an earlier call has, and has its kubelet end it: at `graceEnd` if it was signalled, or now. */
export async function stopPod(pods: Writer<Pod>, pod: Pod, graceEnd: number, over: AbortSignal): Promise<SignalResult> {
  const outcome = wasStopped(pod) ? { signalled: false } : await signal(pods, pod, graceEnd - Date.now());
  const write = () => setDeadline(pods, pod, graceEnd, outcome);
  // Even if the stop has failed meanwhile: without its mark, the next call would signal the pod again.
  await (over.aborted ? write() : retryClusterOutages(over, write));
  return outcome;
}

async function setDeadline(pods: Writer<Pod>, pod: Pod, graceEnd: number, { signalled }: SignalResult): Promise<void> {
  const { name, uid } = pod.metadata;
  // The pod may have ended meanwhile, and another call may have given it a deadline, which can only be lowered.
  const fresh = await unless(pods.get(name), 'NOT_FOUND');
  if (fresh?.metadata.uid !== uid) return;
  const now = Date.now();
  const activeDeadlineSeconds = deadlineFor(fresh, signalled || wasStopped(fresh) ? graceEnd : now, now);
  const patch = {
    metadata: wasStopped(fresh) ? {} : { annotations: { [STOPPED_AT]: new Date(now).toISOString() } },
    spec: isUnderWay(fresh) ? { activeDeadlineSeconds } : {},
  };
  // It is invalid only if another call has just set an earlier deadline.
  await unless(pods.patch(name, 'merge', patch), 'NOT_FOUND', 'INVALID_INPUT');
}

async function signal(pods: Writer<Pod>, pod: Pod, timeoutMs: number): Promise<SignalResult> {
  if (timeoutMs <= 0 || !isRunning(pod, SIDECAR)) return { signalled: false };
  const { name } = pod.metadata;
  const unsent = (cause: string) => ({ signalled: false, warning: `${SCRIPT} did not run in pod ${name}: ${cause}` });
  try {
    const command = { container: SIDECAR, words: [SCRIPT], timeoutMs, maxBytes: 0 };
    const { refusal, exitCode = 0 } = await pods.exec(name, command);
    if (refusal !== undefined) return unsent(startCause(refusal) ?? quote(refusal));
    // A script that works may be killed along with its container.
    const warning = exitCode > 0 && exitCode < 128 ? `${SCRIPT} exited with ${exitCode} in pod ${name}` : undefined;
    return { signalled: true, warning };
  } catch (error) {
    if (error instanceof Failure) return unsent(error.message);
    throw error;
  }
}
