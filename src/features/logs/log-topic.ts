import { setMaxListeners } from 'node:events';
import type { LogLine } from '../../kube/streams/pod-log.ts';
import { Feed } from '../../lib/feed.ts';
import type { StreamState } from '../../lib/stream-state.ts';
import { Throttle } from '../../lib/throttle.ts';
import { Wakeup } from '../../lib/wait.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { Backlog } from './backlog.ts';
import { type LogBatch, type LogNotice, sizeOf } from './batch.ts';
import { type ContainerCursor, writeCursor } from './cursor.ts';
import type { LogRequest } from './request.ts';
import { type LogSettings, Tailer, type TailerSink } from './tailer.ts';

export interface Resumption {
  cursor: string;
  containerCursors: ContainerCursor[] | null;
}

const BATCH_BYTES = 200_000;
const RECENT_BATCHES = 16;
/** While `grep` lets nothing through, an empty batch this often keeps the clients' cursors fresh. */
const CURSOR_MS = 5000;
/**
 * The longest that reading pauses for subscribers who have all fallen behind. A kubelet that is kept waiting skips
 * the files that it rotates meanwhile without a word, whereas resuming from a cursor finds out.
 */
const PAUSE_MS = 1000;

/** Turns one tailer's lines into batches, once, for all who can share them. It ends with its last subscriber. */
export class LogTopic {
  readonly #request: LogRequest;
  readonly #tailer: Tailer;
  readonly #running = new AbortController();
  readonly #feeds = new Set<Feed<LogBatch>>();
  readonly #throttle = new Throttle(() => void this.#flushOrPause());
  readonly #room = new Wakeup();
  /** Only a topic that began without a cursor has seen the lines that a new subscriber gets first. */
  readonly #backlog: Backlog | undefined;
  /** The lines that the pattern has picked, so that it is not tried on the backlog again for each subscriber. */
  readonly #picked = new WeakSet<LogLine>();
  #backlogBatch: LogBatch | undefined;
  #pause: Promise<void> | undefined;
  /** The last batches, each with the cursor that it continues. */
  #recent: { after: string | undefined; batch: LogBatch }[] = [];
  #sent: { cursor: string | undefined; state: StreamState; at: number };
  #pending: { lines: LogLine[]; notices: LogNotice[]; bytes: number } = { lines: [], notices: [], bytes: 0 };

  constructor(
    client: ClusterClient,
    start: { request: LogRequest; from: Resumption | undefined; settings: LogSettings },
    private readonly onEnd: () => void,
  ) {
    const { request, from, settings } = start;
    this.#request = request;
    this.#backlog = from ? undefined : new Backlog(request.tailLines);
    this.#sent = { cursor: from?.cursor, state: 'SYNCING', at: Date.now() };
    setMaxListeners(0, this.#running.signal);
    const containerCursors = from?.containerCursors ?? null;
    this.#tailer = new Tailer(client, { request, containerCursors, settings }, this.#output(), this.#running.signal);
    this.#tailer.run().then(
      () => this.#end(),
      (error) => this.#end(error),
    );
  }

  get subscribers(): number {
    return this.#feeds.size;
  }

  get followers(): number {
    return this.#tailer.followers;
  }

  /** A feed from the cursor `after`, or with the backlog. Undefined if this topic no longer has that position. */
  subscribe(after: string | undefined): Feed<LogBatch> | undefined {
    const first = this.#since(after) ?? (after === undefined ? this.#readBacklog() : undefined);
    if (!first) return undefined;
    const feed: Feed<LogBatch> = new Feed({
      first,
      onRead: () => this.#room.wake(),
      onEnd: () => this.#feeds.delete(feed) && this.#feeds.size === 0 && this.#stop(),
    });
    this.#feeds.add(feed);
    return feed;
  }

  #since(after: string | undefined): LogBatch[] | undefined {
    if (after === undefined) return this.#sent.cursor === undefined ? [] : undefined;
    // With nothing to catch up on, the client is still told how the stream stands.
    const level = { reset: false, lines: [], notices: [], state: this.#sent.state, cursor: after };
    if (after === this.#sent.cursor) return this.#recent.length === 0 ? [] : [level];
    const index = this.#recent.findLastIndex((each) => each.after === after);
    return index === -1 ? undefined : this.#recent.slice(index).map((each) => each.batch);
  }

  #readBacklog(): LogBatch[] | undefined {
    this.#flush();
    const backlog = this.#running.signal.aborted || this.#backlogBatch ? undefined : this.#backlog?.read();
    if (backlog) {
      const lines = this.#request.pattern ? backlog.lines.filter((line) => this.#picked.has(line)) : backlog.lines;
      this.#backlogBatch = {
        reset: true,
        lines,
        notices: backlog.notices,
        state: this.#sent.state,
        cursor: this.#cursor(),
      };
    }
    return this.#backlogBatch && [this.#backlogBatch];
  }

  #output(): TailerSink {
    return {
      lines: (key, lines, matching) => {
        this.#backlog?.addLines(key, lines);
        this.#backlogBatch = undefined;
        if (this.#request.pattern) for (const line of matching) this.#picked.add(line);
        for (const line of matching) this.#pending.lines.push(line);
        this.#pending.bytes += sizeOf(matching);
        if (this.#pending.bytes >= BATCH_BYTES) return this.#flushOrPause();
        this.#throttle.request();
        return undefined;
      },
      notice: (key, notice) => {
        this.#backlog?.addNotice(key, notice);
        this.#pending.notices.push(notice);
        this.#throttle.request();
      },
      forget: (key) => {
        this.#backlog?.forget(key);
        this.#backlogBatch = undefined;
      },
      stateChanged: () => {
        if (this.#tailer.state !== this.#sent.state) this.#throttle.request();
      },
      fail: (error) => this.#end(error),
    };
  }

  /** Flushes, or else returns the promise of a pause, which all followers that have lines meanwhile share. */
  #flushOrPause(): Promise<void> | undefined {
    const hasRoom = () => [...this.#feeds].some((feed) => !feed.full);
    if (!this.#pause && hasRoom()) this.#flush();
    else {
      this.#pause ??= this.#room.until(hasRoom, this.#running.signal, PAUSE_MS).then(() => {
        this.#pause = undefined;
        this.#flush();
      });
    }
    return this.#pause;
  }

  #flush(): void {
    if (this.#running.signal.aborted) return;
    const { lines, notices } = this.#pending;
    const { state } = this.#tailer;
    const hasChanges = lines.length > 0 || notices.length > 0 || state !== this.#sent.state;
    if (!hasChanges && Date.now() - this.#sent.at < CURSOR_MS) return;
    const batch = { reset: this.#sent.cursor === undefined, lines, notices, state, cursor: this.#cursor() };
    if (!hasChanges && batch.cursor === this.#sent.cursor) return;
    this.#recent = [...this.#recent.slice(1 - RECENT_BATCHES), { after: this.#sent.cursor, batch }];
    this.#sent = { cursor: batch.cursor, state, at: Date.now() };
    this.#pending = { lines: [], notices: [], bytes: 0 };
    this.#backlogBatch = undefined;
    for (const feed of this.#feeds) feed.push(batch);
  }

  #cursor(): string {
    return writeCursor(this.#request.requestHash, this.#tailer.containerCursors);
  }

  #end(error?: unknown): void {
    if (error === undefined || this.#sent.cursor !== undefined) this.#flush();
    const failure = error === undefined || error instanceof Error ? error : new Error(String(error));
    for (const feed of this.#feeds) feed.end(failure);
    this.#stop();
  }

  #stop(): void {
    if (this.#running.signal.aborted) return;
    this.#running.abort();
    this.#throttle.stop();
    this.onEnd();
  }
}
