import { Card } from '../../components/card.tsx';
import { Time } from '../../components/format.tsx';
import { Empty } from '../../components/notice.tsx';
import type { DetailFragment } from '../../operations.ts';
import { podsOf } from './pods.ts';

const MAX_EVENTS = 15;

/** The newest events of the object and of its pods. */
export function Events({ object }: { object: DetailFragment }) {
  const events = [...new Set([object, ...(podsOf(object) ?? [])])]
    .flatMap((each) => each.events?.nodes ?? [])
    .sort((a, b) => b.lastSeenAt.localeCompare(a.lastSeenAt))
    .slice(0, MAX_EVENTS);
  return (
    <Card title="Events">
      {events.length === 0 && <Empty>No recent events.</Empty>}
      <ul className="rows">
        {events.map(({ id, type, reason, message, count, lastSeenAt, regarding }) => (
          <li key={id} data-tone={type === 'Warning' ? 'warning' : undefined}>
            <b>{reason}</b>
            <small>
              {regarding.name} {count > 1 && `×${count}`}
            </small>
            <Time at={lastSeenAt} />
            <p>{message}</p>
          </li>
        ))}
      </ul>
    </Card>
  );
}
