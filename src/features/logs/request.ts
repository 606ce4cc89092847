import { KINDS, type Kind, matchKind } from '../../kube/kinds.ts';
import { checkSelectorSize, type LabelMatcher, parseLabelSelector } from '../../kube/label-selector.ts';
import { digest } from '../../lib/digest.ts';
import { invalid } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { PATHS_TO_PODS } from '../workloads/workloads.ts';
import type { LinePattern } from './pattern.ts';
import { timeAt } from './position.ts';

export const DEFAULT_TAIL_LINES = 400;

export interface LogArguments {
  namespace: string;
  pod?: string;
  workload?: string;
  labelSelector?: string;
  container?: string;
  allContainers?: boolean;
  tailLines?: number;
  since?: Date;
  pattern?: LinePattern;
}

/** A pod or workload by name, or the pods that match. */
export type PodSelection = { kind: Kind; name: string } | { matches: LabelMatcher };

export interface LogRequest {
  namespace: string;
  target: PodSelection;
  container?: string;
  allContainers: boolean;
  /** For each container. Absent for all that the kubelet has. */
  tailLines?: number;
  /** Only lines later than this time are wanted. */
  notBefore: string;
  pattern?: LinePattern;
  /** A hash that is equal for requests that can continue each other's cursors. */
  requestHash: string;
}

export async function readLogRequest(client: ClusterClient, args: LogArguments): Promise<LogRequest> {
  const { namespace, pod, workload, labelSelector, container, allContainers = false, since, pattern } = args;
  await client.mayList(KINDS.Pod, namespace);
  if (container !== undefined && allContainers) throw invalid('container', 'give this or allContainers, not both');
  const chosen = [client.cluster.id, namespace, pod, workload, labelSelector, container, allContainers, pattern?.key];
  return {
    namespace,
    target: readTarget(args),
    container,
    allContainers,
    tailLines: checkTailLines(args.tailLines) ?? (since ? undefined : DEFAULT_TAIL_LINES),
    notBefore: since && since.getTime() > 0 ? timeAt(since.getTime() - 1, '999999') : '',
    pattern,
    requestHash: digest(JSON.stringify(chosen), 12),
  };
}

/** The kinds that lead from what a request names down to its pods. */
export function kindsFor({ target }: LogRequest): Kind[] {
  return 'kind' in target ? [target.kind, ...(PATHS_TO_PODS.get(target.kind) ?? [])] : [KINDS.Pod];
}

export function checkTailLines(tailLines: number | undefined): number | undefined {
  if (tailLines !== undefined && tailLines < 0) throw invalid('tailLines', 'it cannot be negative');
  return tailLines;
}

function readTarget({ pod, workload, labelSelector }: LogArguments): PodSelection {
  if ([pod, workload, labelSelector].filter((each) => each !== undefined).length !== 1) {
    throw invalid('pod', 'give exactly one of pod, workload and labelSelector');
  }
  checkSelectorSize(labelSelector, 'labelSelector');
  if (labelSelector !== undefined) return { matches: parseLabelSelector(labelSelector) };
  if (pod !== undefined) return { kind: KINDS.Pod, name: pod };
  const [, kindName = '', name] = /^([^/]+)\/([^/]+)$/.exec(workload ?? '') ?? [];
  const kind = matchKind([KINDS.Pod, ...PATHS_TO_PODS.keys()], kindName);
  if (kind && name) return { kind, name };
  const kinds = [...PATHS_TO_PODS.keys()].map((each) => each.kind.toLowerCase()).join(', ');
  throw invalid('workload', `expected KIND/NAME, as in deployment/web, where KIND is one of ${kinds}`);
}
