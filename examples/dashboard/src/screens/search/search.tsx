import { useState } from 'react';
import { formatCount } from '../../components/format.tsx';
import { Empty, Notices } from '../../components/notice.tsx';
import { Screen } from '../../components/screen.tsx';
import { Select } from '../../components/select.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { type ResourceOrder, SearchDocument } from '../../operations.ts';
import { navigate, type Route, useRoute } from '../../route.ts';
import { COLUMNS } from './columns.tsx';
import { Table, WINDOW_ROWS } from './table.tsx';

const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet', 'CronJob', 'Job', 'ReplicaSet'];
const KINDS = ['Pod', 'Workload', ...WORKLOAD_KINDS, 'Service', 'Ingress', 'ConfigMap'];

/** A table of all clusters. The gateway filters and sorts, and the live query is of the rows near the viewport. */
export function Search() {
  const route = useRoute();
  const [kind, text] = [route.kind ?? 'Pod', route.text ?? ''];
  const order: ResourceOrder = {
    field: COLUMNS.find(({ field }) => field === route.sort)?.field ?? 'NAME',
    direction: route.order === 'DESC' ? 'DESC' : 'ASC',
  };
  // An offset holds only for the search in which it was scrolled to. A new search starts at the top.
  const view = JSON.stringify([kind, text, order]);
  const [scrolled, setScrolled] = useState({ view, offset: 0 });
  if (scrolled.view !== view) setScrolled({ view, offset: 0 });

  const filter = { kinds: kind === 'Workload' ? WORKLOAD_KINDS : [kind], text };
  const live = useLiveQuery(SearchDocument, { filter, orderBy: [order], offset: scrolled.offset, first: WINDOW_ROWS });
  const change = (more: Route) => navigate({ ...route, ...more }, { replace: true });
  const controls = (
    <search>
      <input
        type="search"
        aria-label="Search"
        placeholder="Name, namespace, status, label or image"
        value={text}
        onChange={({ target }) => change({ text: target.value })}
      />
      <Select
        label="Kind"
        value={kind}
        options={KINDS.map((value) => ({ value }))}
        onChange={(kind) => change({ kind })}
      />
    </search>
  );
  return (
    <Screen title="Search" aside={controls} live={live}>
      {({ search }) =>
        search && (
          <>
            <Notices
              tone="warning"
              messages={search.unavailableClusters.map(({ name }) => `The cluster ${name} could not be searched.`)}
            />
            <section className="card results" aria-label="Results">
              <Table
                view={view}
                rows={search.nodes}
                offset={live.answered?.offset ?? 0}
                totalCount={search.totalCount}
                order={order}
                onOrder={({ field, direction }) => change({ sort: field, order: direction })}
                onOffset={(offset) => offset !== scrolled.offset && setScrolled({ view, offset })}
              />
              {search.totalCount === 0 && <Empty>Nothing matches.</Empty>}
              <footer>{formatCount(search.totalCount)} found</footer>
            </section>
          </>
        )
      }
    </Screen>
  );
}
