import { useState } from 'react';
import { Badge, Card, Row } from './card.tsx';
import { append, type Line, Log } from './log.tsx';
import { ProgressDocument, type ProgressSubscription, type RunFragment, RunsDocument } from './operations.ts';
import { Problems } from './problems.tsx';
import { useLiveQuery } from './use-live-query.ts';
import { useStream } from './use-stream.ts';

type Batch = ProgressSubscription['batch'];
type Progress = { lines: Line[]; run?: Batch['run'] };

const kindOf = ({ __typename }: RunFragment) => __typename.replace(/Run$/, '');

/** The newest runs of the cluster's project. Until one is chosen, it follows the newest. */
export function Runs({ cluster }: { cluster: string }) {
  const { data, error } = useLiveQuery(RunsDocument, { cluster });
  const runs = data?.cluster?.project?.runs?.nodes;
  const [chosen, choose] = useState<RunFragment>();
  const shown = chosen ?? runs?.[0];
  return (
    <>
      <Card title="Runs" state={error ? 'STALE' : undefined} error={error}>
        <ul>
          {runs?.map((run) => (
            <Row key={run.id} name={run.name} chosen={run.id === shown?.id} onChoose={() => choose(run)}>
              <small>{kindOf(run)}</small>
              <Badge state={run.status} />
            </Row>
          ))}
        </ul>
        {runs?.length === 0 && <p className="empty">No runs yet. Try Provision in GraphiQL.</p>}
      </Card>
      {shown ? <Run key={shown.id} run={shown} /> : <p className="card empty">A run's progress appears here.</p>}
    </>
  );
}

function Run({ run }: { run: RunFragment }) {
  const { held, state, error } = useStream(ProgressDocument, { run: run.id }, { lines: [] }, advance);
  const isFollowing = state === 'LIVE' || state === 'ENDED';
  return (
    <Card
      title={`${kindOf(run)} ${run.name}`}
      state={isFollowing ? held.run?.status : state}
      error={held.run?.error ?? error}
    >
      <Problems problems={held.run?.problems} />
      <Log lines={held.lines} />
    </Card>
  );
}

function advance(held: Progress, { run, lines }: Batch): Progress {
  const added = lines.map(({ time, step, text }) => ({ time, source: step, text }));
  return { run, lines: append(held.lines, added) };
}
