import type { Result } from './request.ts';

type Fields = Record<string, unknown>;

const LINE_FIELDS = ['time', 'pod', 'container', 'text'];
const NOTICE_FIELDS = ['pod', 'container', 'code', 'message'];

/** A batch of `logs` with one line for each line and notice, or undefined if it has errors or its lines lack `text`. */
export function logText({ data, errors }: Result): string | undefined {
  const [batch] = Object.values(data ?? {});
  if (errors || !(batch instanceof Object && 'lines' in batch)) return undefined;
  const [lines, notices] = [listOf(batch.lines), listOf('notices' in batch && batch.notices)];
  if (!lines.every((line) => 'text' in line)) return undefined;
  const rows = [
    ...lines.map((line) => row(line, LINE_FIELDS)),
    ...notices.map((notice) => `-- ${row(notice, NOTICE_FIELDS)}`),
  ];
  // The editor would take a carriage return for the end of a line.
  return rows.map((text) => `${text.replaceAll('\r', '')}\n`).join('');
}

const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value : []);

function row(fields: Fields, names: string[]): string {
  const shown = (name: string) =>
    name === 'time' ? new Date(String(fields.time)).toLocaleTimeString('en-GB') : fields[name];
  return names
    .filter((name) => typeof fields[name] === 'string')
    .map(shown)
    .join(' ');
}
