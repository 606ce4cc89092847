import { KubeletError, type LogChunk, type LogLine } from '../../kube/streams/pod-log.ts';
import { Failure, failedWith } from '../../lib/errors.ts';
import { backoff } from '../../lib/retry.ts';
import { sleep } from '../../lib/wait.ts';
import type { NoticeCode } from './batch.ts';
import { type ContainerLog, PositionLost } from './container-log.ts';
import { type ContainerState, containerState } from './container-state.ts';
import type { ContainerCursor } from './cursor.ts';
import type { PodSet } from './pod-set.ts';
import { advance, type Position, timeAt, unanchored } from './position.ts';

export type LogEvent =
  | { type: 'lines'; lines: LogLine[] }
  | { type: 'moved'; position: Position }
  | { type: 'notice'; code: NoticeCode; message: string }
  /** All that had been written when the follower started has been given, or cannot be had just now. */
  | { type: 'caughtUp' };

type Events<Result = void> = AsyncGenerator<LogEvent, Result>;

/** How long a pod's status may lag behind its kubelet. */
const STATUS_LAG_MS = 2000;
const FAILURES_TO_GIVE_UP = 5;

/**
 * Reads one container's log from a position on, through every run, until its pod has finished or is gone. Each step
 * looks at the pod's status and does one thing:
 *
 * - not started: waits.
 * - restarted: reads the rest of the last run as the `previous` log, and moves on to the new one.
 * - running: reads what is there, then follows. A cut or a silence leads to the next step, at the same position.
 * - exited: reads the rest, with its unterminated last line.
 *
 * Where a position cannot be found again, a notice says so and reading goes on with later lines, so none is repeated.
 */
export class Follower {
  readonly #containerCursor: ContainerCursor;
  readonly #tailLines: number;
  #position: Position;
  /** `behind` until a read has reached the log's end; `drained` when a follow has ended because the run did. */
  #progress: 'behind' | 'level' | 'drained' = 'behind';
  #unterminated: LogLine[] = [];
  #announceStart: boolean;
  #waitingFor: string | undefined;
  #failures = 0;
  #outage: { reported: boolean; since: string } | undefined;

  constructor(
    private readonly log: ContainerLog,
    private readonly pods: PodSet,
    start: { containerCursor: ContainerCursor; tailLines: number; isNew: boolean },
    private readonly signal: AbortSignal,
  ) {
    this.#containerCursor = start.containerCursor;
    this.#position = start.containerCursor.position;
    this.#tailLines = start.tailLines;
    this.#announceStart = start.isNew;
  }

  async *events(): Events {
    while (await this.pods.changed.until(() => this.pods.live && !this.signal.aborted, this.signal)) {
      const state = this.#state();
      if (!state) return yield* this.#podDeleted();
      try {
        if ((yield* this.#step(state)) === 'done') return;
      } catch (error) {
        if (this.signal.aborted) return;
        if (error instanceof PositionLost) yield* this.#positionLost(state);
        else if (!(error instanceof Failure)) throw error;
        else if ((yield* this.#recover(error, state)) === 'done') return;
      }
    }
  }

  async *#step(state: ContainerState): Events<'done' | undefined> {
    const { run, running } = state;
    if (run === undefined) return yield* this.#notStarted(state);
    if (this.#announceStart) yield notice('STARTED', 'the container has started');
    this.#announceStart = false;
    if (this.#position.stage === 'tail') yield* this.#findTail(run);
    if (run > this.#position.run) yield* this.#finishEarlierRuns(run);
    // A run that is being created looks for a moment like the one before it.
    if (running && this.#position.stage === 'ended') yield this.#move(unanchored(this.#position, run));

    if (this.#position.stage === 'ended') {
      if (state.final) return 'done';
      yield* this.#idle(state);
    } else if (!running) {
      yield* this.#deliver(this.log.read(this.#position), true);
      yield this.#move({ ...this.#position, stage: 'ended' });
      yield notice('ENDED', `the container has ended: ${state.detail}`);
      this.#failures = 0;
    } else if (this.#progress === 'behind') {
      yield* this.#deliver(this.log.read(this.#position), false);
      this.#progress = 'level';
    } else yield* this.#follow(state);
    return undefined;
  }

  async *#notStarted(state: ContainerState): Events<'done' | undefined> {
    if (this.#position.stage === 'tail') yield this.#move(unanchored(this.#position, 0));
    if (state.final) {
      yield notice('ENDED', `the pod has finished, and the container never started: ${state.detail}`);
      return 'done';
    }
    if (this.#waitingFor !== state.detail) yield notice('WAITING', `the container has not started: ${state.detail}`);
    this.#waitingFor = state.detail;
    this.#announceStart = true;
    yield* this.#idle(state);
    return undefined;
  }

  /** Finds where to start. Lines written while the kubelet was out of reach are all sent, whatever the tail. */
  async *#findTail(run: number): Events {
    const { time: notBefore } = this.#position;
    const since = this.#outage?.reported ? this.#outage.since : undefined;
    const tail = await this.log.findTail(run, this.#tailLines);
    if (!tail || tail.time <= notBefore) yield this.#move(unanchored(this.#position, run));
    else
      yield this.#move(since && since < tail.time && since > notBefore ? { run, time: since, stage: 'reading' } : tail);
  }

  /** The kubelet keeps the log of one earlier run. */
  async *#finishEarlierRuns(run: number): Events {
    const firstUnread = this.#position.run + (this.#position.stage === 'ended' ? 1 : 0);
    if (firstUnread < run - 1) yield lost('the container restarted more than once, and only its last run is kept');
    if (this.#position.run < run - 1) yield this.#move(unanchored(this.#position, run - 1));
    if (firstUnread < run) {
      try {
        yield* this.#deliver(this.log.read(this.#position, true), true);
      } catch (error) {
        if (!(error instanceof KubeletError || failedWith(error, 'INVALID_INPUT', 'NOT_FOUND'))) throw error;
        if (this.#progress === 'drained' && firstUnread === run - 1) yield* this.#lines(this.#unterminated);
        else yield lost("the kubelet no longer has the log of the container's last run");
      }
    }
    this.#progress = 'behind';
    yield this.#move(unanchored(this.#position, run));
    yield notice('RESTARTED', `the container has restarted (restart ${run})`);
  }

  async *#follow(state: ContainerState): Events {
    yield { type: 'caughtUp' };
    const startedAt = Date.now();
    try {
      yield* this.#deliver(
        this.log.follow(this.#position, () => !this.#hasLeft(state)),
        false,
      );
    } finally {
      if (Date.now() - startedAt > STATUS_LAG_MS) this.#failures = 0;
    }
    // The API server also ends the response cleanly when its own connection to the kubelet breaks.
    const hasLeft = await this.pods.changed.until(() => this.#hasLeft(state), this.signal, STATUS_LAG_MS / 4);
    if (hasLeft || this.pods.find(this.#containerCursor)?.metadata.deletionTimestamp) this.#progress = 'drained';
  }

  /** A line without its newline is given only once the run is over, since until then it can grow. */
  async *#deliver(chunks: AsyncIterable<LogChunk>, runIsOver: boolean): Events {
    let unterminated: LogLine[] = [];
    for await (const chunk of chunks) {
      yield* this.#resumed();
      if (chunk.unterminated && !runIsOver) unterminated = chunk.lines;
      else yield* this.#lines(chunk.lines);
    }
    this.#unterminated = unterminated;
    yield* this.#resumed();
  }

  *#lines(lines: LogLine[]): Generator<LogEvent> {
    if (lines.length === 0) return;
    this.#position = advance(this.#position, lines);
    this.#unterminated = [];
    if (this.#progress === 'drained') this.#progress = 'level';
    yield { type: 'lines', lines };
  }

  *#resumed(): Generator<LogEvent> {
    if (this.#outage?.reported) yield notice('RESUMED', 'the log can be read again');
    this.#outage = undefined;
  }

  async *#idle(state: ContainerState): Events {
    yield { type: 'caughtUp' };
    await this.pods.changed.until(() => this.#hasLeft(state) || this.#state()?.detail !== state.detail, this.signal);
  }

  /** Handles a lost position: the container or pod was replaced before its status showed it, or the log rotated. */
  async *#positionLost(seen: ContainerState): Events {
    if (await this.pods.changed.until(() => this.#state()?.run !== seen.run, this.signal, STATUS_LAG_MS)) return;
    if (!this.pods.live) return;
    yield lost('the kubelet has rotated the log, and no longer serves the part where reading had stopped');
    yield this.#move(unanchored(this.#position, this.#position.run));
  }

  /** One failure is retried at once and in silence, since connections do get cut. */
  async *#recover(failure: Failure, state: ContainerState): Events<'done' | undefined> {
    if (this.#progress === 'level') this.#progress = 'behind';
    this.#outage ??= { reported: false, since: timeAt(Date.now()) };
    if (this.#failures++ === 0) return undefined;
    // A pod that is being deleted loses its log a moment before it goes.
    const expected = this.#progress === 'drained' && this.#failures < FAILURES_TO_GIVE_UP;
    if (this.pods.live && state.final && this.#failures >= FAILURES_TO_GIVE_UP) {
      if (this.#progress === 'drained') yield* this.#lines(this.#unterminated);
      else yield lost(`the pod has finished, and its log cannot be read: ${failure.message}`);
      return 'done';
    }
    if (this.pods.live && !expected && !this.#outage.reported) {
      this.#outage.reported = true;
      yield notice('UNAVAILABLE', `the log cannot be read, and will be tried again: ${failure.message}`);
    }
    yield { type: 'caughtUp' };
    await sleep(backoff(this.#failures - 2), this.signal);
    return undefined;
  }

  *#podDeleted(): Generator<LogEvent> {
    const readInFull = this.#position.stage === 'ended' || this.#progress === 'drained' || this.#announceStart;
    if (readInFull) yield* this.#lines(this.#unterminated);
    else yield lost('the pod was deleted before its log had been read to the end');
  }

  #state(): ContainerState | undefined {
    const pod = this.pods.find(this.#containerCursor);
    return pod && containerState(pod, this.#containerCursor.container);
  }

  #hasLeft({ run, running, final }: ContainerState): boolean {
    const now = this.#state();
    return !now || now.run !== run || now.running !== running || now.final !== final;
  }

  #move(position: Position): LogEvent {
    this.#position = position;
    return { type: 'moved', position };
  }
}

function notice(code: NoticeCode, message: string): LogEvent {
  return { type: 'notice', code, message };
}

function lost(why: string): LogEvent {
  return notice('LINES_LOST', `lines may be missing: ${why}`);
}
