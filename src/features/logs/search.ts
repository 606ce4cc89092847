import { setMaxListeners } from 'node:events';
import { KINDS } from '../../kube/kinds.ts';
import type { LogLine } from '../../kube/streams/pod-log.ts';
import { withChildSignal } from '../../lib/abortable.ts';
import type { Budget } from '../../lib/budget.ts';
import { Failure, failedWith, invalid } from '../../lib/errors.ts';
import { pageSize } from '../../lib/listing.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { containerNames } from '../workloads/containers.ts';
import { podsOfWorkload } from '../workloads/relations.ts';
import type { Pod } from '../workloads/workloads.ts';
import { sizeOf } from './batch.ts';
import { LatestLines } from './latest-lines.ts';
import { type LinePattern, REGEX_LIMITS } from './pattern.ts';
import { sinceTimeOf, timeAt } from './position.ts';
import { type LogArguments, type LogRequest, readLogRequest } from './request.ts';
import { readStoredLog } from './stored-log.ts';

export interface LogSearchArguments extends Omit<LogArguments, 'allContainers' | 'tailLines'> {
  pattern: LinePattern;
  until?: Date;
  last?: number;
}

export interface FoundLines {
  lines: LogLine[];
  matchCount: number;
  /** Each says why matches may be missing. */
  warnings: string[];
}

const MAX_FOUND_BYTES = 16_000_000;
const MAX_WARNINGS = 20;
/** How far stdout and stderr may be out of order. */
const DISORDER_MS = 1000;
const NARROW = 'give a later `since`, or fewer pods or containers';

/** Searches all that the kubelets hold of some pods' logs, within a number of bytes and a time. */
export class LogSearcher {
  constructor(private readonly limits: { maxBytes: number; maxMs: number }) {}

  async search(
    client: ClusterClient,
    args: LogSearchArguments,
    budget: Budget,
    signal: AbortSignal,
  ): Promise<FoundLines> {
    const request = await readLogRequest(client, args);
    const { pattern, since, until } = args;
    if (since && until && until <= since) throw invalid('until', 'it must be later than `since`');
    const latest = new LatestLines(pageSize(args.last, 'last'), MAX_FOUND_BYTES);
    const containers = containersOf(await podsOf(client, request), request.container);
    const pods = client.collection(KINDS.Pod, request.namespace);
    const sinceTime = sinceTimeOf({ run: 0, time: request.notBefore, stage: 'reading' });
    const end = until && timeAt(until.getTime());
    const isWanted = ({ time }: LogLine) => time > request.notBefore && (end === undefined || time < end);
    const isPastEnd = (line?: LogLine) => until && line && Date.parse(line.time) > until.getTime() + DISORDER_MS;
    const { maxBytes, maxMs } = this.limits;
    const warnings: string[] = [];
    let bytes = 0;

    await withChildSignal(signal, (reading) => {
      setMaxListeners(0, reading.signal);
      const stop = (why: string) => {
        if (!reading.signal.aborted) warnings.unshift(`the search stopped after ${why}: ${NARROW}`);
        reading.abort();
      };
      const take = async (lines: LogLine[]) => {
        if (bytes > maxBytes) stop(`${maxBytes} bytes (FAIRLEAD_MAX_LOG_SEARCH_BYTES)`);
        bytes += sizeOf(lines);
        latest.add(await pattern.filter(lines.filter(isWanted), reading.signal));
        return !reading.signal.aborted && !isPastEnd(lines.at(-1));
      };
      const read = async ({ pod, container }: (typeof containers)[number]) => {
        try {
          if (!reading.signal.aborted) await readStoredLog(pods, { pod, container, sinceTime }, take, reading.signal);
        } catch (error) {
          // A pod that has been deleted meanwhile has no log to miss.
          if (reading.signal.aborted || failedWith(error, 'NOT_FOUND')) return;
          if (!(error instanceof Failure) || error.code === 'FORBIDDEN') throw error;
          warnings.push(`the log of ${pod.metadata.name}/${container} cannot be read: ${error.message}`);
        }
      };
      const timer = setTimeout(() => stop(`${maxMs / 1000} s`), maxMs);
      return Promise.all(containers.map((each) => budget.request(() => read(each)))).finally(() => clearTimeout(timer));
    });

    const lines = latest.read();
    budget.hold(sizeOf(lines));
    const cuts = [
      lines.length < latest.count &&
        `these are the last ${lines.length} of ${latest.count} matches: \`until\` finds earlier ones`,
      pattern.hasCutLines &&
        `the expression was tried on only the first ${REGEX_LIMITS.reach} characters of some lines`,
    ].filter((each) => each !== false);
    return { lines, matchCount: latest.count, warnings: [...cuts, ...warnings].slice(0, MAX_WARNINGS) };
  }
}

async function podsOf({ cluster, caller, reader }: ClusterClient, { target, namespace }: LogRequest): Promise<Pod[]> {
  if ('matches' in target) {
    const all = await reader.list<Pod>(KINDS.Pod, { namespace });
    return [...all.values()].filter(({ metadata }) => target.matches(metadata.labels));
  }
  const { kind, name } = target;
  const object = await reader.get(kind, namespace, name);
  if (!object) throw new Failure('NOT_FOUND', `there is no ${kind.kind} "${name}" in ${namespace}`);
  return kind === KINDS.Pod
    ? [object]
    : (await podsOfWorkload(caller, { cluster, kind, object })).map((pod) => pod.object);
}

/** Every container, or those of one name. */
function containersOf(pods: Pod[], wanted: string | undefined): { pod: Pod; container: string }[] {
  const all = pods.flatMap((pod) => containerNames(pod).map((container) => ({ pod, container })));
  const named = all.filter(({ container }) => (wanted ?? container) === container);
  if (named.length > 0 || all.length === 0) return named;
  const names = new Set(all.map(({ container }) => container));
  throw invalid('container', `none of the pods has a container "${wanted}", only ${[...names].join(', ')}`);
}
