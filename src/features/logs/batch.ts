import type { LogLine } from '../../kube/streams/pod-log.ts';
import type { StreamState } from '../../lib/stream-state.ts';

export type NoticeCode =
  'WAITING' | 'STARTED' | 'RESTARTED' | 'ENDED' | 'POD_DELETED' | 'LINES_LOST' | 'UNAVAILABLE' | 'RESUMED' | 'SKIPPED';

export interface LogNotice {
  code: NoticeCode;
  message: string;
  pod?: string;
  container?: string;
}

export interface LogBatch {
  reset: boolean;
  lines: LogLine[];
  notices: LogNotice[];
  state: StreamState;
  cursor: string;
}

/** The bytes that a line takes beside its text: its time, its names and their punctuation. */
const LINE_OVERHEAD = 100;

/** About the bytes that lines take, in memory or on the wire. */
export function sizeOf(lines: readonly { text: string }[]): number {
  return lines.reduce((sum, line) => sum + line.text.length + LINE_OVERHEAD, 0);
}
