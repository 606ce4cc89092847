import { withChildSignal } from '../../lib/abortable.ts';
import { Failure } from '../../lib/errors.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import type { LogBatch, NoticeCode } from '../logs/batch.ts';
import type { LogTopics } from '../logs/log-topics.ts';
import { linesOf, type RunContext, type RunLine } from './run.ts';

/** The part of a run's state that says how far a pod's output has been copied. Another pod's cursor is ignored. */
export interface OutputState {
  cursor?: string;
}

export interface PodOutput {
  logTopics: LogTopics;
  client: ClusterClient;
  /** All its containers are copied, from their first lines. It must exist. `workload` is as in `job/migrate`. */
  source: { namespace: string } & ({ pod: string } | { workload: string });
  /** The step of a container's lines. */
  step(container: string | undefined): string;
}

/** How long to wait for the last lines: of a pod that has finished, and of one that may still be running. */
const DRAIN_MS = { finished: 30_000, failed: 1000 };
const LOGGED_NOTICES = new Set<NoticeCode>(['LINES_LOST', 'SKIPPED', 'UNAVAILABLE']);

/**
 * Copies a pod's or Job's output into the run's log while `work` waits for it to finish, and then to its end. Lines are
 * saved with their cursor, so a crash loses and repeats none. The run must have a state, and `work` must not save.
 */
export function withOutput<State extends OutputState, T>(
  context: RunContext<unknown, State, object>,
  output: PodOutput,
  work: () => Promise<T>,
): Promise<T> {
  return withChildSignal(context.handover, async (copying) => {
    const copied = Promise.allSettled([copy(context, output, copying.signal)]);
    const [worked] = await Promise.allSettled([work()]);
    const timer = setTimeout(() => copying.abort(), DRAIN_MS[worked.status === 'fulfilled' ? 'finished' : 'failed']);
    const [copyResult] = await copied;
    clearTimeout(timer);
    if (copyResult.status === 'rejected') throw copyResult.reason;
    if (worked.status === 'rejected') throw worked.reason;
    return worked.value;
  });
}

/** Copies the lines. If they cannot be read, the run's log says so and the run goes on. */
async function copy<State extends OutputState>(
  context: RunContext<unknown, State, object>,
  { logTopics, client, source, step }: PodOutput,
  signal: AbortSignal,
): Promise<void> {
  const after = context.state?.cursor;
  try {
    const batches = await logTopics.subscribe(client, { ...source, allContainers: true, since: new Date(0), after });
    signal.addEventListener('abort', () => void batches.return?.());
    if (signal.aborted) await batches.return?.();
    for await (const batch of batches) {
      const lines = linesIn(batch, step);
      const state = context.state && { ...context.state, cursor: batch.cursor };
      if (lines.length > 0) await context.save({ state, lines });
    }
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    await context.save({ lines: linesOf(step(undefined), `[the output cannot be read: ${error.message}]`) });
  }
}

function linesIn({ lines, notices }: LogBatch, step: PodOutput['step']): RunLine[] {
  const telling = notices.filter(({ code }) => LOGGED_NOTICES.has(code));
  return [
    ...lines.map(({ time, container, text }) => ({ time: new Date(time), step: step(container), text })),
    ...telling.flatMap(({ container, message }) => linesOf(step(container), `[${message}]`)),
  ];
}
