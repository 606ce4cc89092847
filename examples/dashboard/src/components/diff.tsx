import type { ChangeFragment } from '../operations.ts';
import { Badge } from './badge.tsx';
import { Empty } from './notice.tsx';

/** A unified diff, without the two lines that name its sides. */
export function Diff({ text }: { text: string }) {
  const lines = text
    .replace(/^--- .*\n\+\+\+ .*\n/, '')
    .trimEnd()
    .split('\n');
  return (
    <pre className="diff">
      {lines.map((line, index) => {
        const Line = line.startsWith('+') ? 'ins' : line.startsWith('-') ? 'del' : 'span';
        // biome-ignore lint/suspicious/noArrayIndexKey: a line of a diff has no identity but its place.
        return <Line key={index}>{line}</Line>;
      })}
    </pre>
  );
}

export function Changes({ changes, empty }: { changes: ChangeFragment[]; empty: string }) {
  const changed = changes.filter(({ action }) => action !== 'UNCHANGED');
  if (changed.length === 0) return <Empty>{empty}</Empty>;
  return changed.map(({ action, kind, namespace, name, diff }) => (
    <details key={`${kind}/${namespace}/${name}`} className="change" open>
      <summary>
        {kind} <b>{name}</b> <Badge state={action} />
      </summary>
      {diff && <Diff text={diff} />}
    </details>
  ));
}
