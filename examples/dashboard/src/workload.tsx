import { Card } from './card.tsx';
import { append, type Line, Log } from './log.tsx';
import type { Pod } from './objects.ts';
import { LogsDocument, type LogsSubscription, type ObjectFragment, ProblemsDocument } from './operations.ts';
import { Problems } from './problems.tsx';
import { useLiveQuery } from './use-live-query.ts';
import { useStream } from './use-stream.ts';

interface Props {
  place: { cluster: string; namespace: string };
  object: ObjectFragment;
  pods: Pod[];
}

export function Workload({ place, object: { id, kind, name, health }, pods }: Props) {
  const target = kind === 'Pod' ? { pod: name } : { workload: `${kind}/${name}` };
  const { held, state, error } = useStream(LogsDocument, { ...place, ...target }, [], appendBatch);
  const { node } = useLiveQuery(ProblemsDocument, { id }).data ?? {};
  return (
    <Card title={`${kind} ${name}`} note={health?.message} state={state} error={error}>
      <ul className="pods" aria-label="Pods">
        {pods.map((pod) => (
          <li key={pod.id} data-state={pod.health?.state}>
            {pod.name} <span className="muted">{pod.status}</span>
            {pod.restarts > 0 && <span title="Restarts"> ↻{pod.restarts}</span>}
          </li>
        ))}
      </ul>
      <Problems problems={node && 'problems' in node ? node.problems : null} />
      <Log lines={held} />
    </Card>
  );
}

function appendBatch(held: Line[], { lines, notices }: LogsSubscription['batch']): Line[] {
  return append(held, [
    ...lines.map(({ time, pod, text }) => ({ time, source: pod, text })),
    ...notices.map(({ pod, message }) => ({ source: pod ?? '', text: message })),
  ]);
}
