import { Badge, toneOf } from '../../components/badge.tsx';
import { Card } from '../../components/card.tsx';
import { Time } from '../../components/format.tsx';
import { Empty } from '../../components/notice.tsx';
import { Pager } from '../../components/pager.tsx';
import { Screen } from '../../components/screen.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { DeploysDocument } from '../../operations.ts';
import { hrefOf, useRoute } from '../../route.ts';
import type { ClusterNamespace } from '../../shell/clusters.ts';

export function Deploys(where: ClusterNamespace) {
  const live = useLiveQuery(DeploysDocument, { ...where, after: useRoute().after });
  return (
    <Screen title="Deploys" live={live}>
      {({ cluster }) =>
        cluster?.deploys && (
          <Card title="Deploys">
            {cluster.deploys.nodes.length === 0 && <Empty>No deploys yet. The mutation deployStart makes one.</Empty>}
            <ul className="rows">
              {cluster.deploys.nodes.map(({ id, name, namespace, health, revisions }) => {
                const latest = revisions?.nodes[0];
                return (
                  <li key={id} data-tone={health && toneOf(health.state)}>
                    <a href={hrefOf({ page: 'deploys', cluster: where.cluster, namespace, name })}>{name}</a>
                    <small>
                      {namespace} · {latest && <Time at={latest.createdAt} />}
                    </small>
                    {latest?.status !== 'SUCCEEDED' && <Badge state={latest?.status} />}
                    <Badge state={health?.state} />
                    {health?.message && <p>{health.message}</p>}
                  </li>
                );
              })}
            </ul>
            <Pager page={cluster.deploys.pageInfo} />
          </Card>
        )
      }
    </Screen>
  );
}
