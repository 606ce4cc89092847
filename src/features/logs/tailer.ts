import { KINDS } from '../../kube/kinds.ts';
import type { LogLine } from '../../kube/streams/pod-log.ts';
import { Failure } from '../../lib/errors.ts';
import type { StreamState } from '../../lib/stream-state.ts';
import { sleep, Wakeup } from '../../lib/wait.ts';
import type { ClusterClient } from '../clusters/cluster.ts';
import { chooseContainer, containerNames } from '../workloads/containers.ts';
import type { Pod } from '../workloads/workloads.ts';
import type { LogNotice } from './batch.ts';
import { ContainerLog } from './container-log.ts';
import type { ContainerCursor } from './cursor.ts';
import { Follower, type LogEvent } from './follower.ts';
import { type ContainerStream, drain, mergeBacklogs } from './merge.ts';
import { PodSet } from './pod-set.ts';
import { advance } from './position.ts';
import type { LogRequest } from './request.ts';

/** Where a tailer's findings go. `key` stands for one container of one pod. */
export interface TailerSink {
  /** `matching` are those of `lines` that the request's pattern picks. A promise asks for a pause. */
  lines(key: string, lines: LogLine[], matching: LogLine[]): Promise<void> | undefined;
  notice(key: string, notice: LogNotice): void;
  forget(key: string): void;
  stateChanged(): void;
  fail(error: unknown): void;
}

export interface LogSettings {
  maxContainers: number;
  /** How long a followed log may be quiet before its connection is checked. */
  quietMs: number;
}

/** The least time between two looks at a busy namespace. */
const SCAN_MS = 50;
const NO_PODS = 'no pods';

/** Keeps a follower on every container that a request means, and knows how far each has been delivered. */
export class Tailer {
  readonly #request: LogRequest;
  readonly #settings: LogSettings;
  readonly #containerCursors = new Map<string, ContainerCursor>();
  readonly #following = new Set<string>();
  /** Pods or containers that a notice has said are left out. */
  #skipped = new Set<string>();
  readonly #wakeup = new Wakeup();
  #hasChanges = false;
  #pods: PodSet | undefined;
  #started: boolean;
  #merging = true;

  constructor(
    private readonly client: ClusterClient,
    start: { request: LogRequest; containerCursors: ContainerCursor[] | null; settings: LogSettings },
    private readonly output: TailerSink,
    private readonly signal: AbortSignal,
  ) {
    this.#request = start.request;
    this.#settings = start.settings;
    this.#started = start.containerCursors !== null;
    for (const containerCursor of start.containerCursors ?? [])
      this.#containerCursors.set(cursorKey(containerCursor), containerCursor);
  }

  get containerCursors(): ContainerCursor[] | null {
    return this.#started ? [...this.#containerCursors.values()] : null;
  }

  get followers(): number {
    return this.#following.size;
  }

  get state(): StreamState {
    if (this.#pods?.live === false) return 'STALE';
    return this.#merging ? 'SYNCING' : 'LIVE';
  }

  /** Resolves when what was named has finished and has been read to its end, or when the signal aborts. */
  async run(): Promise<void> {
    const pods = await PodSet.open(this.client, this.#request, () => this.#wake(), this.signal);
    this.#pods = pods;
    this.output.stateChanged();
    await pods.changed.until(() => pods.live || pods.failure !== undefined, this.signal);
    if (pods.failure) throw pods.failure;
    if (this.signal.aborted) return;

    const streams = this.#begin(pods);
    await mergeBacklogs(streams);
    this.#merging = false;
    for (const stream of streams) this.#keepReading(stream);
    this.#wake();
    while (await this.#wakeup.until(() => this.#hasChanges && !this.signal.aborted, this.signal)) {
      this.#hasChanges = false;
      if (pods.failure) throw pods.failure;
      if (!pods.live) continue;
      this.#forgetDeleted(pods);
      for (const containerCursor of this.#discover(pods, 'reading'))
        this.#keepReading(this.#follow(pods, containerCursor, true));
      const replaced = this.#isOnePod && this.#containerCursors.size === 0;
      if ((pods.complete || replaced) && this.#following.size === 0) return;
      await sleep(SCAN_MS, this.signal);
    }
  }

  /** Starts a follower for each container. A pod that the cursor does not know is new, so its whole log is sent. */
  #begin(pods: PodSet): ContainerStream[] {
    const { target, tailLines } = this.#request;
    const resumed = [...this.#containerCursors.values()];
    if (!this.#started && 'kind' in target && !pods.root) {
      throw new Failure('NOT_FOUND', `there is no ${target.kind.kind} "${target.name}" in ${this.#request.namespace}`);
    }
    if (resumed.length > this.#settings.maxContainers) throw this.#tooMany();
    const found = this.#discover(pods, this.#started || tailLines === undefined ? 'reading' : 'tail');
    const streams = [
      ...resumed.map((containerCursor) => this.#follow(pods, containerCursor, false)),
      ...found.map((containerCursor) => this.#follow(pods, containerCursor, this.#started)),
    ];
    this.#started = true;
    if (streams.length === 0 && !pods.complete)
      this.output.notice(NO_PODS, { code: 'WAITING', message: 'there is no pod yet' });
    return streams;
  }

  /** Gives a cursor to each container without one. At the first look a fault fails the stream; later it is a notice. */
  #discover(pods: PodSet, stage: 'tail' | 'reading'): ContainerCursor[] {
    const { container, allContainers, notBefore } = this.#request;
    const isOnePod = this.#isOnePod;
    // A later pod of the same name is another pod.
    const isSelected = ({ metadata }: Pod) => !isOnePod || !this.#started || this.#hasCursorFor(metadata.uid);
    const found: ContainerCursor[] = [];
    const skipped = new Set<string>();
    for (const pod of pods.members().filter(isSelected)) {
      const { uid, name } = pod.metadata;
      try {
        for (const each of allContainers ? containerNames(pod) : [chooseContainer(pod, container)]) {
          const containerCursor = { uid, pod: name, container: each, position: { run: 0, time: notBefore, stage } };
          if (this.#containerCursors.has(cursorKey(containerCursor))) continue;
          if (this.#containerCursors.size >= this.#settings.maxContainers) throw this.#tooMany();
          this.#containerCursors.set(cursorKey(containerCursor), containerCursor);
          found.push(containerCursor);
        }
      } catch (error) {
        if (!(error instanceof Failure) || (!this.#started && (isOnePod || error.code === 'LIMIT_EXCEEDED')))
          throw error;
        skipped.add(uid);
        if (!this.#skipped.has(uid)) this.output.notice(uid, { code: 'SKIPPED', message: error.message, pod: name });
      }
    }
    for (const uid of this.#skipped) if (!skipped.has(uid)) this.output.forget(uid);
    this.#skipped = skipped;
    if (found.length > 0) this.output.forget(NO_PODS);
    return found;
  }

  #follow(pods: PodSet, containerCursor: ContainerCursor, isNew: boolean): ContainerStream {
    const { namespace, tailLines = 0 } = this.#request;
    const log = new ContainerLog(
      this.client.collection(KINDS.Pod, namespace),
      containerCursor,
      this.#settings.quietMs,
      this.signal,
    );
    const events = new Follower(log, pods, { containerCursor, tailLines, isNew }, this.signal).events();
    const key = cursorKey(containerCursor);
    this.#following.add(key);
    return { key, events, next: events.next(), handle: (event) => this.#handle(key, containerCursor, event) };
  }

  #handle(key: string, containerCursor: ContainerCursor, event: LogEvent): Promise<void> | undefined {
    const { pod, container } = containerCursor;
    if (event.type === 'moved') containerCursor.position = event.position;
    if (event.type === 'notice') this.output.notice(key, { code: event.code, message: event.message, pod, container });
    if (event.type !== 'lines') return undefined;
    // The position moves only as the lines are handed on, so that no cursor is ahead of its batch.
    const handOn = (matching: LogLine[]) => {
      containerCursor.position = advance(containerCursor.position, event.lines);
      return this.output.lines(key, event.lines, matching);
    };
    const { pattern } = this.#request;
    return pattern ? pattern.filter(event.lines, this.signal).then(handOn) : handOn(event.lines);
  }

  #keepReading(stream: ContainerStream): void {
    drain(stream).then(
      () => {
        this.#following.delete(stream.key);
        if (this.#pods) this.#forgetDeleted(this.#pods);
        this.#wake();
      },
      (error) => this.output.fail(error),
    );
  }

  /** A follower ends when its pod finishes, which a pod that is being deleted may or may not be seen to do. */
  #forgetDeleted(pods: PodSet): void {
    for (const [key, containerCursor] of this.#containerCursors) {
      if (this.#following.has(key) || pods.find(containerCursor)) continue;
      const { pod, container } = containerCursor;
      this.output.notice(key, { code: 'POD_DELETED', message: 'the pod has been deleted', pod, container });
      this.#containerCursors.delete(key);
      this.output.forget(key);
    }
  }

  get #isOnePod(): boolean {
    const { target } = this.#request;
    return 'kind' in target && target.kind === KINDS.Pod;
  }

  #hasCursorFor(uid: string): boolean {
    return [...this.#containerCursors.values()].some((containerCursor) => containerCursor.uid === uid);
  }

  #wake(): void {
    this.#hasChanges = true;
    this.#wakeup.wake();
    this.output.stateChanged();
  }

  #tooMany(): Failure {
    const limit = `${this.#settings.maxContainers} containers (FAIRLEAD_MAX_LOG_CONTAINERS)`;
    return new Failure('LIMIT_EXCEEDED', `a log stream follows at most ${limit}`);
  }
}

function cursorKey({ uid, container }: ContainerCursor): string {
  return `${uid} ${container}`;
}
