import { Logo } from '../components/logo.tsx';
import { Empty } from '../components/notice.tsx';
import { Screen } from '../components/screen.tsx';
import { useLiveQuery } from '../gateway/use-live-query.ts';
import { type ClusterFragment, ShellDocument } from '../operations.ts';
import { hrefOf, type Route, useRoute } from '../route.ts';
import { Home } from '../screens/home/home.tsx';
import { Run } from '../screens/runs/run.tsx';
import { Search } from '../screens/search/search.tsx';
import { ClusterScreens } from './cluster-screens.tsx';
import { ShownClusters } from './clusters.ts';

const PAGES = { home: 'Overview', search: 'Search', workloads: 'Workloads', deploys: 'Deploys', runs: 'Runs' };

/** A link that names only a cluster or a namespace leads to its workloads. */
const pageOf = ({ page, cluster, namespace }: Route) => page ?? (cluster || namespace ? 'workloads' : 'home');

export function Shell({ onSignOut }: { onSignOut(): void }) {
  const live = useLiveQuery(ShellDocument, {});
  const route = useRoute();
  const clusters = live.data?.clusters.nodes;
  return (
    <>
      <header className="top">
        <Logo />
        <nav className="tabs" aria-label="Screens">
          {Object.entries(PAGES).map(([page, label]) => (
            <a
              key={page}
              href={hrefOf({ page, cluster: route.cluster, namespace: route.namespace })}
              aria-current={page === pageOf(route) && 'page'}
            >
              {label}
            </a>
          ))}
        </nav>
        <span className="viewer">{live.data?.viewer.name}</span>
        <button type="button" onClick={onSignOut}>
          Sign out
        </button>
      </header>
      {clusters?.length && !live.hasFailed ? (
        <ShownClusters value={clusters}>
          <Page clusters={clusters} />
        </ShownClusters>
      ) : (
        <Screen title="Clusters" live={live}>
          {() => !live.hasFailed && <Empty>There is no cluster yet. Add one with the mutation clusterRegister.</Empty>}
        </Screen>
      )}
    </>
  );
}

function Page({ clusters }: { clusters: ClusterFragment[] }) {
  const route = useRoute();
  const page = pageOf(route);
  if (page === 'home') return <Home />;
  if (page === 'search') return <Search />;
  if (route.run) {
    // A run is read from the gateway's database, so no cluster's outage makes it stale.
    return (
      <ShownClusters value={[]}>
        <Run key={route.run} id={route.run} />
      </ShownClusters>
    );
  }
  return <ClusterScreens page={page} clusters={clusters} />;
}
