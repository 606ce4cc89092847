import type { Writer } from '../../kube/client/writer.ts';
import type { TerminalIo } from '../../kube/streams/terminal.ts';
import { invalid } from '../../lib/errors.ts';
import { execFailure } from '../workloads/exec.ts';
import { startCause } from '../workloads/start-problems.ts';

const SHELLS = ['bash', 'sh'];
const NOBODY: TerminalIo = { input: [], write: () => undefined };

/**
 * The command of the first shell that runs in a container. Each is tried without the user, since some runtimes print
 * their refusal and give an exit code, which could not be told from that of a shell which the user has left.
 */
export async function findShell(pods: Writer, pod: string, container: string, signal: AbortSignal): Promise<string[]> {
  for (const shell of SHELLS) {
    const { exitCode, refusal } = await pods.terminal(
      pod,
      { container, words: [shell, '-c', 'exit 0'] },
      NOBODY,
      signal,
    );
    if (exitCode === 0) return [shell];
    if (refusal !== undefined && !startCause(refusal)) throw execFailure(refusal);
  }
  const remedy = 'name a program that it has, or add a container with `kubectl debug` and name that';
  throw invalid('command', `the image of container "${container}" has neither bash nor sh: ${remedy}`);
}
