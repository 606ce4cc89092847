import { KINDS } from '../../kube/kinds.ts';
import { type LogLine, openLog } from '../../kube/streams/pod-log.ts';
import type { Budget } from '../../lib/budget.ts';
import { Failure } from '../../lib/errors.ts';
import type { Caller } from '../access/caller.ts';
import type { Resource } from '../resources/resource.ts';
import { chooseContainer } from '../workloads/containers.ts';
import type { Pod } from '../workloads/workloads.ts';
import { sizeOf } from './batch.ts';
import { containerState } from './container-state.ts';
import { checkTailLines, DEFAULT_TAIL_LINES } from './request.ts';

const MAX_BYTES = 32_000_000;

/** The last lines of one container, without following. A container that has not started has none. */
export async function readLogs(
  caller: Caller,
  { cluster, object: pod }: Resource<Pod>,
  args: { container?: string; previous?: boolean; tailLines?: number },
  budget?: Budget,
): Promise<LogLine[]> {
  const pods = cluster.for(caller).collection(KINDS.Pod, pod.metadata.namespace);
  const container = chooseContainer(pod, args.container);
  const query = { previous: args.previous, tailLines: checkTailLines(args.tailLines) ?? DEFAULT_TAIL_LINES };
  if (containerState(pod, container).run === undefined) return [];
  const chunks: LogLine[][] = [];
  let bytes = 0;
  for await (const { lines } of await openLog(pods, { pod: pod.metadata.name, container }, query)) {
    chunks.push(lines);
    bytes += sizeOf(lines);
    budget?.hold(sizeOf(lines));
    if (bytes > MAX_BYTES) {
      throw new Failure(
        'LIMIT_EXCEEDED',
        `that is over ${MAX_BYTES / 1e6} MB: lower tailLines, or subscribe to \`logs\``,
      );
    }
  }
  return chunks.flat();
}
