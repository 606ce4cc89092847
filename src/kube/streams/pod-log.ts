import { Failure } from '../../lib/errors.ts';
import { LineSplitter } from '../../lib/lines.ts';
import type { Collection } from '../client/collection.ts';

export interface LogSource {
  pod: string;
  container: string;
}

export interface LogLine extends LogSource {
  /** RFC 3339 in UTC with nine decimals, so that times compare as text. */
  time: string;
  text: string;
  truncated: boolean;
}

export interface LogChunk {
  lines: LogLine[];
  /** Set on a last line that the response ended in the middle of. More of it may yet be written. */
  unterminated?: true;
}

export type LogQuery = { follow?: boolean; previous?: boolean; tailLines?: number; sinceTime?: string };

/** The kubelet answered 200, and then wrote its trouble where the log should be. */
export class KubeletError extends Failure {
  constructor(text: string) {
    super('UNAVAILABLE', `the kubelet says: ${text.slice(0, 500)}`);
  }
}

export const MAX_LINE_LENGTH = 1_000_000;
const CUT_MARK = ' [line cut]';
const TIMESTAMP = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)(?: |$)/;

/** Resolves once the kubelet has accepted the request. A broken stream throws; only a clean end completes. */
export async function openLog(
  pods: Collection,
  source: LogSource,
  query: LogQuery,
  signal?: AbortSignal,
): Promise<AsyncIterable<LogChunk>> {
  const request = { query: { ...query, container: source.container, timestamps: true }, signal };
  const idleTimeoutMs = query.follow ? () => Number.POSITIVE_INFINITY : undefined;
  return parseLog(await pods.stream(source.pod, 'log', request, idleTimeoutMs), source);
}

export async function* parseLog(bytes: AsyncIterable<Buffer>, source: LogSource): AsyncGenerator<LogChunk> {
  // No character takes more than three bytes for each unit of its length.
  const splitter = new LineSplitter(4 * MAX_LINE_LENGTH);
  let time: string | undefined;
  for await (const chunk of bytes) {
    const lines: LogLine[] = [];
    for (const raw of splitter.push(chunk)) {
      // A response can start in the middle of a long line, whose later parts have no timestamp.
      const line = parseLine(raw, source) ?? (time === undefined ? undefined : lineOf(time, raw, source));
      if (!line) continue;
      lines.push(line);
      time = line.time;
    }
    if (lines.length > 0) yield { lines };
  }
  const rest = splitter.rest();
  if (rest === '') return;
  const last = parseLine(rest, source);
  if (!last) throw new KubeletError(rest);
  yield { lines: [last], unterminated: true };
}

function parseLine(raw: string, source: LogSource): LogLine | undefined {
  if (raw[30] === ' ' && raw[29] === 'Z' && raw[19] === '.') return lineOf(raw.slice(0, 30), raw.slice(31), source);
  const [prefix, seconds, fraction = '', zone] = TIMESTAMP.exec(raw) ?? [];
  const instant = new Date(`${seconds}${zone}`);
  if (prefix === undefined || Number.isNaN(instant.getTime())) return undefined;
  return lineOf(`${instant.toISOString().slice(0, 20)}${fraction.padEnd(9, '0')}Z`, raw.slice(prefix.length), source);
}

function lineOf(time: string, whole: string, { pod, container }: LogSource): LogLine {
  const truncated = whole.length > MAX_LINE_LENGTH;
  const text = truncated ? whole.slice(0, MAX_LINE_LENGTH).replace(/[\ud800-\udbff]$/, '') + CUT_MARK : whole;
  return { time, text, truncated, pod, container };
}
