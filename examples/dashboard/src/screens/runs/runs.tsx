import type { ReactNode } from 'react';
import { Card } from '../../components/card.tsx';
import { Empty } from '../../components/notice.tsx';
import { Pager } from '../../components/pager.tsx';
import { Screen } from '../../components/screen.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { RunsDocument } from '../../operations.ts';
import { useRoute } from '../../route.ts';
import type { ClusterNamespace } from '../../shell/clusters.ts';
import { RunRow } from './run-row.tsx';

/** The runs in the chosen namespace, newest first. With none chosen, all runs of the cluster's project. */
export function Runs({ notice, ...where }: ClusterNamespace & { notice: ReactNode }) {
  // Another cluster may have a namespace of the same name.
  const onlyCluster = where.namespace ? where.cluster : null;
  const live = useLiveQuery(RunsDocument, { ...where, onlyCluster, after: useRoute().after });
  return (
    <Screen title="Runs" live={live}>
      {({ cluster }) => {
        const runs = cluster?.project?.runs;
        return (
          runs && (
            <>
              {notice}
              <Card title="Runs">
                {runs.nodes.length === 0 && <Empty>No runs yet in {where.namespace ?? 'this project'}.</Empty>}
                <ul className="rows">
                  {runs.nodes.map((run) => (
                    <RunRow key={run.id} run={run} />
                  ))}
                </ul>
                <Pager page={runs.pageInfo} />
              </Card>
            </>
          )
        );
      }}
    </Screen>
  );
}
