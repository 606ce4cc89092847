import { isDeepStrictEqual } from 'node:util';
import type { Collection } from '../../kube/client/collection.ts';
import { KubeletError, type LogLine, openLog } from '../../kube/streams/pod-log.ts';
import { failedWith } from '../../lib/errors.ts';
import type { Pod } from '../workloads/workloads.ts';
import { containerState } from './container-state.ts';

/** Takes one run's next lines, and says whether it wants more of that run. */
export type LineTaker = (lines: LogLine[]) => Promise<boolean>;

/** Reads all that the kubelet holds of one container from `sinceTime` on: its current run, and then the one before. */
export async function readStoredLog(
  pods: Collection,
  { pod, container, sinceTime }: { pod: Pod; container: string; sinceTime: string | undefined },
  take: LineTaker,
  signal: AbortSignal,
): Promise<void> {
  const { run } = containerState(pod, container);
  if (run === undefined) return;
  const open = (previous: boolean) =>
    openLog(pods, { pod: pod.metadata.name, container }, { previous, sinceTime }, signal);
  let firstLine: LogLine | undefined;
  for await (const { lines } of await open(false)) {
    firstLine ??= lines[0];
    if (!(await take(lines))) break;
  }
  if (run === 0) return;
  try {
    for await (const { lines } of await open(true)) {
      // While a container waits to restart, the kubelet serves its last run as both. The pod's status may not show that yet.
      if (isDeepStrictEqual(lines[0], firstLine) || !(await take(lines))) break;
    }
  } catch (error) {
    const isGone = error instanceof KubeletError || failedWith(error, 'INVALID_INPUT');
    if (!isGone) throw error;
  }
}
