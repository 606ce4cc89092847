import { formatCpu, formatMemory, Time } from '../../components/format.tsx';
import { problemsOf, summaryOf } from '../../components/object.tsx';
import { Tile } from '../../components/tile.tsx';
import type { DetailFragment } from '../../operations.ts';

const AMOUNTS = [
  { label: 'CPU', field: 'cpuMillicores', format: formatCpu },
  { label: 'Memory', field: 'memoryBytes', format: formatMemory },
] as const;

export function Usage({ object }: { object: DetailFragment }) {
  if (!('usage' in object)) return null;
  const message = object.health?.message;
  const isShownAsProblem = problemsOf(object).some((problem) => problem.message === message);
  return (
    <dl className="tiles">
      <Tile label="Status" value={summaryOf(object)}>
        <small>{!isShownAsProblem && message}</small>
      </Tile>
      {AMOUNTS.map(({ label, field, format }) => {
        const [used, limit, request] = [object.usage?.[field], object.limits?.[field], object.requests?.[field]];
        // An amount of 0 sets no bound.
        const bound = limit || request || undefined;
        const isMeasured = typeof used === 'number';
        return (
          <Tile key={label} label={label} value={format(used)}>
            <small>
              {!isMeasured && 'not measured'}
              {isMeasured && bound && `of ${format(bound)} ${limit ? 'limit' : 'requested'}`}
            </small>
            {isMeasured && bound && <meter aria-label={label} value={used} max={bound} />}
          </Tile>
        );
      })}
      <Tile label="Created" value={<Time at={object.createdAt} />}>
        <small className="images">{object.images.join(', ')}</small>
      </Tile>
    </dl>
  );
}
