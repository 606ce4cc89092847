import { type ReactNode, use } from 'react';
import type { Live } from '../gateway/use-live-query.ts';
import { ShownClusters } from '../shell/clusters.ts';
import { Badge } from './badge.tsx';
import { Empty, Notices } from './notice.tsx';

interface Props<Data> {
  title: string;
  /** What stands above the title, such as the way back. */
  context?: ReactNode;
  /** What stands beside the title. */
  aside?: ReactNode;
  live: Live<Data>;
  children(data: Data): ReactNode;
}

/** The frame of every screen. It shows the live query's errors, and says whether its data can be trusted. */
export function Screen<Data>({ title, context, aside, live, children }: Props<Data>) {
  const outages = use(ShownClusters).flatMap(({ name, status }) =>
    status && status.state !== 'CONNECTED' ? [`The cluster ${name} is out of reach (${status.message})`] : [],
  );
  const causes = live.lost ? [live.lost] : outages;
  const isStale = causes.length > 0 || live.hasFailed;
  return (
    <main data-stale={isStale}>
      <title>{`${title} · Fairlead`}</title>
      <header>
        <nav aria-label="Context">{context}</nav>
        <h1 tabIndex={-1} ref={takeLostFocus}>
          {title}
        </h1>
        {aside}
        <span role="status" aria-label="Screen">
          <Badge state={isStale ? 'STALE' : live.data ? 'LIVE' : 'SYNCING'} />
        </span>
      </header>
      <Notices tone="warning" messages={causes.map((cause) => `${cause}. This may be out of date; retrying.`)} />
      <Notices tone="bad" messages={live.errors} />
      {live.data ? children(live.data) : !isStale && <Empty>Loading…</Empty>}
    </main>
  );
}

/** A link that was followed has gone with its screen. The keyboard goes on from the new title. */
function takeLostFocus(title: HTMLElement | null): void {
  if (document.activeElement === document.body) title?.focus();
}
