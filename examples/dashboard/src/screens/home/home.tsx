import { use } from 'react';
import { toneOf } from '../../components/badge.tsx';
import { Card } from '../../components/card.tsx';
import { formatCount } from '../../components/format.tsx';
import { Notices } from '../../components/notice.tsx';
import { ObjectList } from '../../components/object.tsx';
import { Screen } from '../../components/screen.tsx';
import { Tile } from '../../components/tile.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { HomeDocument } from '../../operations.ts';
import { hrefOf } from '../../route.ts';
import { ShownClusters } from '../../shell/clusters.ts';

const COUNTED = { DEGRADED: 'Degraded pods', PROGRESSING: 'Progressing pods', HEALTHY: 'Healthy pods' };
/** These stand in the list for their ReplicaSets and Jobs. */
const OWNERS = ['Deployment', 'CronJob'];

/** What is unhealthy in all clusters, worst first. */
export function Home() {
  const live = useLiveQuery(HomeDocument, {});
  const clusters = use(ShownClusters);
  const connected = clusters.filter(({ status }) => status?.state === 'CONNECTED').length;
  return (
    <Screen title="Overview" live={live}>
      {({ allPods, workloads, pods }) => (
        <>
          <Notices
            tone="warning"
            messages={workloads?.unavailableClusters.map(({ name }) => `The cluster ${name} could not be searched.`)}
          />
          <dl className="tiles">
            <Tile label="Clusters connected" value={`${connected}/${clusters.length}`} />
            {Object.entries(COUNTED).map(([state, label]) => {
              const count = allPods?.healthCounts.find((each) => each.state === state)?.count ?? 0;
              return (
                <Tile key={state} label={label} value={formatCount(count)} tone={count ? toneOf(state) : undefined} />
              );
            })}
          </dl>
          <div className="columns">
            {workloads && (
              <Card title="Unhealthy workloads" aside={workloads.pageInfo.hasNextPage && <More kind="Workload" />}>
                <ObjectList
                  objects={workloads.nodes.filter(({ owner }) => !OWNERS.includes(owner?.kind ?? ''))}
                  empty="No workload is unhealthy."
                  showNamespace
                />
              </Card>
            )}
            {pods && (
              <Card title="Failing pods" aside={pods.pageInfo.hasNextPage && <More kind="Pod" />}>
                <ObjectList objects={pods.nodes} empty="No pod is failing." showNamespace />
              </Card>
            )}
          </div>
        </>
      )}
    </Screen>
  );
}

function More({ kind }: { kind: string }) {
  return <a href={hrefOf({ page: 'search', kind, sort: 'HEALTH' })}>See all</a>;
}
