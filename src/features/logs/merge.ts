import type { LogLine } from '../../kube/streams/pod-log.ts';
import { sleep } from '../../lib/wait.ts';
import type { LogEvent } from './follower.ts';

/** One container's events. `next` has been asked for and not yet handled. */
export interface ContainerStream {
  key: string;
  events: AsyncIterator<LogEvent, void>;
  next: Promise<IteratorResult<LogEvent, void>>;
  handle(event: LogEvent): Promise<void> | undefined;
}

interface Head {
  stream: ContainerStream;
  lines: LogLine[];
  at: number;
}

/** A container whose kubelet is slower than this holds up the others no longer. Its lines come when they come. */
const MAX_WAIT_MS = 3000;

/** Hands on the lines that the containers had already written, in time order, holding one chunk of each. */
export async function mergeBacklogs(streams: ContainerStream[]): Promise<void> {
  const heads = new Set((await Promise.all(streams.map(nextChunk))).filter((head) => head !== undefined));
  for (;;) {
    const [first, second] = earliestTwo(heads);
    if (!first) return;
    const limit = second && timeOf(second);
    const from = first.at++;
    while (first.at < first.lines.length && (limit === undefined || timeOf(first) <= limit)) first.at++;
    await first.stream.handle({ type: 'lines', lines: first.lines.slice(from, first.at) });
    if (first.at < first.lines.length) continue;
    heads.delete(first);
    const refilled = await nextChunk(first.stream);
    if (refilled) heads.add(refilled);
  }
}

/** Hands on all that the container's stream has left. */
export async function drain(stream: ContainerStream): Promise<void> {
  for (let result = await stream.next; !result.done; result = await stream.events.next())
    await stream.handle(result.value);
}

async function nextChunk(stream: ContainerStream): Promise<Head | undefined> {
  for (;;) {
    const timer = new AbortController();
    const result = await Promise.race([stream.next, sleep(MAX_WAIT_MS, timer.signal)]).finally(() => timer.abort(null));
    if (!result || result.done || result.value.type === 'caughtUp') return undefined;
    stream.next = stream.events.next();
    // It is awaited later, and a failure until then must not count as unhandled.
    void Promise.allSettled([stream.next]);
    if (result.value.type === 'lines') return { stream, lines: result.value.lines, at: 0 };
    await stream.handle(result.value);
  }
}

function earliestTwo(heads: Iterable<Head>): [Head | undefined, Head | undefined] {
  let first: Head | undefined;
  let second: Head | undefined;
  for (const head of heads) {
    if (!first || timeOf(head) < timeOf(first)) [first, second] = [head, first];
    else if (!second || timeOf(head) < timeOf(second)) second = head;
  }
  return [first, second];
}

function timeOf({ lines, at }: Head): string {
  return lines[at]?.time ?? '';
}
