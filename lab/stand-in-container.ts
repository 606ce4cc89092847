import { randomBytes } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { sleep, Wakeup } from '../src/lib/wait.ts';
import type { StandInExec } from './stand-in-exec.ts';
import { type LogQuery, StandInLog, type WriteOptions } from './stand-in-log.ts';

export interface StandInContainer {
  /** Reports it as running. A later call is a restart, after which the old log is the `previous` one. */
  start(): Promise<void>;
  /** Starts as a kubelet does whose status lags. It answers no request until the result's `answer` is called. */
  startUnreported(): { report(): Promise<void>; answer(): void };
  /** Appends to the log, and ends the last line unless a newline does. An array is many lines. */
  write(text: string | Buffer | string[], options?: WriteOptions): void;
  /** Ends follows, then reports it as terminated or, with `backOff`, as waiting in CrashLoopBackOff. */
  exit(code: number, options?: { backOff?: boolean }): Promise<void>;
  /** New requests get only later lines. Open follows go on. */
  rotate(): void;
  /** Destroys open responses. The API server turns that into a clean end for its own client. */
  cut(): void;
  /** Answers new requests with this HTTP status, until it is called with undefined. */
  failWith(status: number | undefined): void;
  /** When set, output goes in pieces of at most this size, a moment apart so that the API server does not join them. */
  chunkBytes: number | undefined;
  /** Is given each terminal that is opened in it. Without it there is no exec. */
  onExec: ((exec: StandInExec) => void) | undefined;
  /** Follows that are open now. */
  readonly followers: number;
  /** Requests so far, including those that failed. */
  readonly requests: number;
}

export interface ContainerOptions {
  name: string;
  podName: string;
  isInit: boolean;
  /** Why it waits before its first start. */
  waitingReason: string;
  chunkBytes: number | undefined;
  /** Sends the pod's status to the API server. */
  report(): Promise<void>;
}

/** One run of a container, from a start to an exit. */
interface Run {
  id: string;
  log: StandInLog;
  startedAt: string;
  exit?: { exitCode: number; finishedAt: string };
}

export const IMAGE = 'stand-in:1';

/** A container's states, and what the kubelet answers to a request for its log in each. */
export class Container implements StandInContainer {
  chunkBytes: number | undefined;
  onExec: StandInContainer['onExec'];
  requests = 0;
  readonly #options: ContainerOptions;
  readonly #responses = new Map<ServerResponse, LogQuery>();
  #latest: Run | undefined;
  #earlier: Run | undefined;
  #restartCount = 0;
  #backingOff = false;
  #failure: number | undefined;
  #held: Promise<void> | undefined;

  constructor(options: ContainerOptions) {
    this.#options = options;
    this.chunkBytes = options.chunkBytes;
  }

  get name(): string {
    return this.#options.name;
  }

  get followers(): number {
    return [...this.#responses.values()].filter((query) => query.follow).length;
  }

  get hasStarted(): boolean {
    return this.#latest !== undefined;
  }

  /** Undefined until it has started, and while it runs. */
  get exitCode(): number | undefined {
    return this.#latest?.exit?.exitCode;
  }

  get isReady(): boolean {
    return this.#options.isInit ? this.exitCode === 0 : this.#isRunning;
  }

  get #isRunning(): boolean {
    return this.hasStarted && this.exitCode === undefined;
  }

  /** The run in `lastState`. During a back-off that is the latest, so the current and the previous log are the same. */
  get #last(): Run | undefined {
    return this.#backingOff ? this.#latest : this.#earlier;
  }

  start(): Promise<void> {
    this.#beginRun();
    return this.#options.report();
  }

  startUnreported() {
    this.#beginRun();
    const answered = new Wakeup();
    this.#held = answered.wait();
    return { report: this.#options.report, answer: () => answered.wake() };
  }

  #beginRun(): void {
    this.kill();
    if (this.#latest) this.#restartCount++;
    this.#earlier = this.#latest;
    this.#latest = { id: `containerd://${randomBytes(32).toString('hex')}`, log: new StandInLog(), startedAt: now() };
    this.#backingOff = false;
  }

  write(text: string | Buffer | string[], options?: WriteOptions): void {
    if (!this.#isRunning) throw new Error(`container ${this.name} is not running: call start() first`);
    this.#latest?.log.write(text, options);
  }

  async exit(code: number, { backOff = false } = {}): Promise<void> {
    if (!this.#latest) throw new Error(`container ${this.name} has not started: call start() first`);
    this.#latest.exit = { exitCode: code, finishedAt: now() };
    this.#latest.log.end();
    this.#backingOff = backOff;
    await this.#options.report();
  }

  /** Ends a running container as SIGKILL would, and reports nothing. */
  kill(): void {
    if (!this.#latest) return;
    this.#latest.exit ??= { exitCode: 137, finishedAt: now() };
    this.#latest.log.end();
  }

  rotate(): void {
    this.#latest?.log.rotate();
  }

  cut(): void {
    for (const response of this.#responses.keys()) response.destroy();
  }

  failWith(status: number | undefined): void {
    this.#failure = status;
  }

  status(): object {
    return {
      name: this.name,
      image: IMAGE,
      imageID: this.#latest ? IMAGE : '',
      containerID: this.#latest?.id,
      restartCount: this.#restartCount,
      ready: this.isReady,
      started: this.#isRunning,
      state: this.#state(),
      lastState: this.#last ? stateOf(this.#last) : {},
    };
  }

  #state(): object {
    const { name, podName, waitingReason } = this.#options;
    if (!this.#latest) return { waiting: { reason: waitingReason } };
    if (!this.#backingOff) return stateOf(this.#latest);
    const message = `back-off 10s restarting failed container=${name} pod=${podName}`;
    return { waiting: { reason: 'CrashLoopBackOff', message } };
  }

  async serve(response: ServerResponse, query: LogQuery, previous: boolean): Promise<void> {
    this.requests++;
    await this.#held;
    const subject = `container "${this.name}" in pod "${this.#options.podName}"`;
    const run = previous ? this.#last : this.#latest;
    if (this.#failure !== undefined) {
      response.writeHead(this.#failure).end(`the log of ${subject} is set to fail`);
    } else if (!run) {
      const waiting = `${subject} is waiting to start: ${this.#options.waitingReason}`;
      response.writeHead(400).end(previous ? `previous terminated ${subject} not found` : waiting);
    } else if (run === this.#earlier && !this.#isRunning) {
      // The kubelet keeps one dead run of a container, and finds the other gone only after it has sent its headers.
      response.writeHead(200).end(`unable to retrieve container logs for ${run.id}`);
    } else {
      await this.#stream(response, run.log, query);
    }
  }

  async #stream(response: ServerResponse, log: StandInLog, query: LogQuery): Promise<void> {
    const closed = new AbortController();
    const drained = new Wakeup();
    this.#responses.set(response, query);
    response.on('drain', () => drained.wake());
    response.once('close', () => {
      this.#responses.delete(response);
      closed.abort();
    });
    response.writeHead(200).flushHeaders();
    for await (const bytes of log.read(query, closed.signal)) {
      const size = this.chunkBytes ?? bytes.length;
      for (let at = 0; at < bytes.length && !closed.signal.aborted; at += size) {
        if (!response.write(bytes.subarray(at, at + size))) await drained.wait(closed.signal);
        if (this.chunkBytes !== undefined) await sleep(1);
      }
    }
    response.end();
  }
}

function stateOf({ id, startedAt, exit }: Run): object {
  if (!exit) return { running: { startedAt } };
  return { terminated: { ...exit, startedAt, containerID: id, reason: exit.exitCode === 0 ? 'Completed' : 'Error' } };
}

/** In whole seconds, as Kubernetes keeps times. */
export function now(): string {
  return `${new Date().toISOString().slice(0, 19)}Z`;
}
