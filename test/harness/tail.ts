import type { Client, StreamTransport, Variables } from './client.ts';

export interface LogBatch {
  reset: boolean;
  state: 'SYNCING' | 'LIVE' | 'STALE';
  cursor: string;
  lines: { time: string; text: string; truncated: boolean; pod: string; container: string }[];
  notices: { code: string; message: string; pod: string | null; container: string | null }[];
}

export const LOGS = `subscription ($cluster: ID = "lab", $namespace: String!, $pod: String, $workload: String,
    $labelSelector: String, $container: String, $allContainers: Boolean, $tailLines: Int, $since: DateTime,
    $grep: String, $regex: Boolean, $ignoreCase: Boolean, $after: String) {
  logs(cluster: $cluster, namespace: $namespace, pod: $pod, workload: $workload, labelSelector: $labelSelector,
      container: $container, allContainers: $allContainers, tailLines: $tailLines, since: $since, grep: $grep,
      regex: $regex, ignoreCase: $ignoreCase, after: $after) {
    reset state cursor lines { time text truncated pod container } notices { code message pod container }
  }
}`;

/** A log subscription that has had its backlog. */
export async function tail(client: Client, variables: Variables, transport?: StreamTransport) {
  const stream = client.subscribe<LogBatch>(LOGS, variables, transport);
  await stream.until(() => stream.batches.some(({ state }) => state === 'LIVE'));
  return stream;
}

export function textsOf({ batches }: { batches: readonly LogBatch[] }, pod?: string): string[] {
  return batches.flatMap(({ lines }) => lines.filter((line) => (pod ?? line.pod) === line.pod).map(({ text }) => text));
}

export function noticesOf({ batches }: { batches: readonly LogBatch[] }): string[] {
  return batches.flatMap(({ notices }) => notices.map(({ code }) => code));
}

/** `line 1` and so on, from `from` to `to`. */
export function numbered(from: number, to: number, prefix = 'line'): string[] {
  return Array.from({ length: to - from + 1 }, (_, index) => `${prefix} ${from + index}`);
}

export const LOG_SEARCH = `query ($namespace: String!, $pod: String, $workload: String, $labelSelector: String,
  $container: String, $pattern: String! = "", $regex: Boolean, $ignoreCase: Boolean, $since: DateTime, $until: DateTime,
  $last: Int) {
  cluster(id: "lab") {
    logSearch(namespace: $namespace, pod: $pod, workload: $workload, labelSelector: $labelSelector, container: $container,
      pattern: $pattern, regex: $regex, ignoreCase: $ignoreCase, since: $since, until: $until, last: $last) {
      lines { text pod container } matchCount truncated warnings
    }
  }
}`;

/** What `logSearch` gives, with the lines' texts beside it. */
export async function searchLogs(client: Client, variables: Variables) {
  type Found = { lines: LogBatch['lines']; matchCount: number; truncated: boolean; warnings: string[] };
  const { logSearch } = (await client.data<{ cluster: { logSearch: Found } }>(LOG_SEARCH, variables)).cluster;
  return { ...logSearch, texts: logSearch.lines.map(({ text }) => text) };
}
