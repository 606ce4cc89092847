import { Card } from '../../components/card.tsx';
import { ObjectList } from '../../components/object.tsx';
import { Pager } from '../../components/pager.tsx';
import { Screen } from '../../components/screen.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { WorkloadsDocument } from '../../operations.ts';
import { hrefOf, useRoute } from '../../route.ts';
import type { ClusterNamespace } from '../../shell/clusters.ts';

/** What runs in a namespace: the workloads that no other owns, and the pods that have none. */
export function Workloads({ cluster, namespace }: ClusterNamespace) {
  const live = useLiveQuery(WorkloadsDocument, { cluster, namespace, after: useRoute().after });
  const searchAll = <a href={hrefOf({ page: 'search', text: namespace })}>There may be more: search all pods</a>;
  return (
    <Screen title="Workloads" live={live}>
      {(data) => {
        const { workloads, pods } = data.cluster ?? {};
        const barePods = pods?.nodes.filter(({ workload }) => !workload) ?? [];
        const hasMorePods = pods?.pageInfo.hasNextPage;
        return (
          <>
            {workloads && (
              <Card title="Workloads">
                <ObjectList
                  objects={workloads.nodes}
                  empty={`No workload runs in ${namespace ?? 'this cluster'}.`}
                  showNamespace={!namespace}
                />
                <Pager page={workloads.pageInfo} />
              </Card>
            )}
            {(barePods.length > 0 || hasMorePods) && (
              <Card title="Pods without a workload" aside={hasMorePods && searchAll}>
                <ObjectList objects={barePods} empty="None among the first pods." showNamespace={!namespace} />
              </Card>
            )}
          </>
        );
      }}
    </Screen>
  );
}
