import type { Collection } from '../../kube/client/collection.ts';
import { type LogChunk, type LogLine, type LogQuery, type LogSource, openLog } from '../../kube/streams/pod-log.ts';
import { Failure } from '../../lib/errors.ts';
import { sleep } from '../../lib/wait.ts';
import { anchoredAt, type Position, Seeker, sinceTimeOf } from './position.ts';

/** The kubelet's log no longer has the line to go on from. */
export class PositionLost extends Error {}

/** How long a line that is known to exist may take to arrive. */
const IN_FLIGHT_MS = 2000;

/** The requests for one container's log. Each goes on exactly from a position, or fails with `PositionLost`. */
export class ContainerLog {
  constructor(
    private readonly pods: Collection,
    private readonly source: LogSource,
    private readonly quietMs: number,
    private readonly signal: AbortSignal,
  ) {}

  /** The position before the last `tailLines` lines, unless the log has no whole line there. */
  async findTail(run: number, tailLines: number): Promise<Position | undefined> {
    const first = await this.#firstOfTail(Math.max(tailLines, 1), this.signal);
    return first && anchoredAt(run, first, tailLines === 0 ? 1 : 0);
  }

  /** What the log has now. */
  read(from: Position, previous = false): AsyncGenerator<LogChunk> {
    return this.#read(from, { previous }, this.signal);
  }

  /** Goes on until the container exits. `isRunning` says whether the response should still be open. */
  async *follow(from: Position, isRunning: () => boolean): AsyncGenerator<LogChunk> {
    const attempt = new AbortController();
    const abort = () => attempt.abort();
    this.signal.throwIfAborted();
    this.signal.addEventListener('abort', abort);
    const heard = { at: Date.now(), time: from.time };
    void this.#waitForDeadConnection(heard, isRunning, attempt.signal).then(abort);
    try {
      for await (const chunk of this.#read(from, { follow: true }, attempt.signal)) {
        heard.at = Date.now();
        heard.time = chunk.lines.at(-1)?.time ?? heard.time;
        yield chunk;
      }
    } catch (error) {
      throw attempt.signal.aborted ? new Failure('UNAVAILABLE', 'the connection to the log went silent') : error;
    } finally {
      this.signal.removeEventListener('abort', abort);
      abort();
    }
  }

  async *#read(from: Position, query: LogQuery, signal: AbortSignal): AsyncGenerator<LogChunk> {
    const seeker = new Seeker(from);
    for await (const chunk of await openLog(
      this.pods,
      this.source,
      { ...query, sinceTime: sinceTimeOf(from) },
      signal,
    )) {
      const lines = seeker.unread(chunk.lines);
      if (seeker.overshot) throw new PositionLost();
      if (lines.length > 0) yield { ...chunk, lines };
    }
    if (!seeker.found && !query.follow) throw new PositionLost();
  }

  /**
   * Resolves when a followed log's connection is dead. Such a response has no heartbeat, so a quiet one is checked
   * against the log's last line, which costs the kubelet far less than starting over.
   */
  async #waitForDeadConnection(heard: { at: number; time: string }, isRunning: () => boolean, signal: AbortSignal) {
    while (!signal.aborted) {
      const { at } = heard;
      await sleep(at + this.quietMs - Date.now(), signal);
      if (heard.at !== at || signal.aborted) continue;
      const isCurrent = (last?: LogLine) => !last || last.time <= heard.time;
      const sound = isRunning() && (await this.#firstOfTail(1, signal).then(isCurrent, () => false));
      if (sound) heard.at = Date.now();
      else await sleep(IN_FLIGHT_MS, signal);
      if (heard.at === at) return;
    }
  }

  /** A line that is still being written does not count: its text will change. */
  async #firstOfTail(tailLines: number, signal: AbortSignal): Promise<LogLine | undefined> {
    for await (const { lines, unterminated } of await openLog(this.pods, this.source, { tailLines }, signal)) {
      return unterminated ? undefined : lines[0];
    }
    return undefined;
  }
}
