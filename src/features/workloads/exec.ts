import { actionOn } from '../../kube/client/access-review.ts';
import type { Writer } from '../../kube/client/writer.ts';
import { KINDS } from '../../kube/kinds.ts';
import type { ExecResult } from '../../kube/streams/exec.ts';
import { Failure, invalid } from '../../lib/errors.ts';
import type { AuditedMutation, WriteContext } from '../access/audited-mutation.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { chooseContainer } from './containers.ts';
import { quote } from './diagnosis.ts';
import { hasFinished, summarise } from './pod-status.ts';
import { startCause } from './start-problems.ts';
import type { Pod } from './workloads.ts';

export interface ExecTarget {
  namespace: string;
  pod: string;
  container?: string;
}

export interface ExecInput extends ExecTarget {
  command: string[];
  stdin?: string;
  timeoutSeconds?: number;
}

export const EXEC_SECONDS = { default: 30, max: 300 };
const MAX_OUTPUT_BYTES = 2 ** 20;
/** The command travels in a URL. */
const MAX_COMMAND_BYTES = 32 * 2 ** 10;

export async function execInPod(audit: AuditedMutation, client: ClusterClient, input: ExecInput): Promise<ExecResult> {
  const pods = client.writer<Pod>(audit, KINDS.Pod, input.namespace);
  const { command: words, stdin, timeoutSeconds = EXEC_SECONDS.default } = input;
  checkCommand(words);
  if (timeoutSeconds < 1 || timeoutSeconds > EXEC_SECONDS.max) {
    throw invalid('timeoutSeconds', `must be from 1 to ${EXEC_SECONDS.max}`);
  }
  const container = await containerForExec(audit, client, pods, input);
  const command = { container, words, stdin, timeoutMs: timeoutSeconds * 1000, maxBytes: MAX_OUTPUT_BYTES };
  const execution = await pods.exec(input.pod, command);
  if (execution.refusal === undefined) return execution;
  throw execFailure(execution.refusal);
}

/** The running container that a command is for, if the caller may run one there. */
export async function containerForExec(
  context: WriteContext,
  client: ClusterClient,
  pods: Writer<Pod>,
  target: ExecTarget,
): Promise<string> {
  await requireExec(client, target);
  const pod = await pods.get(target.pod);
  const container = chooseContainer(pod, target.container);
  context.note({ data: { container } });
  if (isRunning(pod, container)) return container;
  throw new Failure(
    'CONFLICT',
    `container "${container}" is not running: pod ${target.pod} is ${summarise(pod).status}`,
  );
}

/** Before Kubernetes 1.35 the API server lets `get` run a command over a WebSocket, which a role for reading may have. */
export async function requireExec({ rbac }: ClusterClient, { namespace, pod }: ExecTarget): Promise<void> {
  await rbac?.require(actionOn('create', KINDS.Pod, namespace, { subresource: 'exec', name: pod }));
}

/** The failure for a command that the container runtime has refused to start. */
export function execFailure(refusal: string): Failure {
  const cause = startCause(refusal);
  if (cause) return invalid('command', `${cause}. No shell reads it unless you name one, as in ["sh", "-c", "…"]`);
  return new Failure('UNAVAILABLE', `the node could not run the command: ${quote(refusal)}`);
}

/** All of a command that may be recorded. A whole command line, or `NAME=value`, may have been given as one word. */
export function programOf([first = '']: string[]): string {
  return first.split(/[\s=]/, 1)[0] ?? '';
}

export function isRunning(pod: Pod, container: string): boolean {
  const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = pod.status ?? {};
  const statuses = [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
  return !hasFinished(pod) && statuses.some(({ name, state }) => name === container && state?.running);
}

export function checkCommand(words: string[]): void {
  if (!words[0]) throw invalid('command', 'must start with a program, as in ["ls", "-l"]');
  if (words.some((word) => word.includes('\0'))) throw invalid('command', 'cannot hold a NUL character');
  if (Buffer.byteLength(words.join(' ')) > MAX_COMMAND_BYTES) {
    throw invalid('command', `is longer than ${MAX_COMMAND_BYTES / 1024} KiB: send a script through stdin`);
  }
}
