import { Absent } from '../components/notice.tsx';
import { Select } from '../components/select.tsx';
import { useLiveQuery } from '../gateway/use-live-query.ts';
import { type ClusterFragment, NamespacesDocument } from '../operations.ts';
import { hrefOf, navigate, useRoute } from '../route.ts';
import { Deploy } from '../screens/deploys/deploy.tsx';
import { Deploys } from '../screens/deploys/deploys.tsx';
import { Runs } from '../screens/runs/runs.tsx';
import { Workload } from '../screens/workload/workload.tsx';
import { Workloads } from '../screens/workloads/workloads.tsx';
import { ShownClusters } from './clusters.ts';

/** The screens of one cluster, below the pickers of a cluster and a namespace. */
export function ClusterScreens({ page, clusters }: { page: string; clusters: ClusterFragment[] }) {
  const { cluster: wanted, namespace, kind, name } = useRoute();
  const found = wanted ? clusters.find((each) => each.id === wanted || each.name === wanted) : clusters[0];
  const cluster = found?.id ?? wanted ?? '';
  const variables = { cluster, namespace: namespace ?? '', isChosen: Boolean(namespace) };
  const { data, answered } = useLiveQuery(NamespacesDocument, variables);
  const isAnswered = answered?.cluster === cluster && answered.namespace === namespace;
  const isConnected = found?.status?.state === 'CONNECTED';
  const namespaces = data?.cluster?.namespaces?.nodes.map((each) => ({ value: each.name })) ?? [];

  function screen() {
    if (!found)
      return (
        <main>
          <Absent what={`cluster “${wanted}”`} />
        </main>
      );
    const isMissing = isAnswered && isConnected && data?.cluster?.namespace === null;
    const absence = isMissing && <Absent what={`namespace “${namespace}” in ${found.name}`} />;
    // Runs outlive their namespace, so they are listed below the notice.
    if (page === 'runs') return <Runs key={cluster} cluster={cluster} namespace={namespace} notice={absence} />;
    if (absence) return <main>{absence}</main>;
    const [where, key] = [{ cluster, namespace }, hrefOf({ cluster, namespace, kind, name })];
    if (page === 'deploys') {
      if (namespace && name) return <Deploy key={key} cluster={cluster} namespace={namespace} name={name} />;
      return <Deploys key={key} {...where} />;
    }
    return kind && name ? (
      <Workload key={key} {...where} kind={kind} name={name} />
    ) : (
      <Workloads key={key} {...where} />
    );
  }

  return (
    <ShownClusters value={found ? [found] : []}>
      <div className="pickers">
        <Select
          label="Cluster"
          value={cluster}
          options={clusters.map((each) => ({ value: each.id, label: each.name }))}
          onChange={(chosen) => navigate({ page, cluster: chosen })}
        />
        <Select
          label="Namespace"
          value={namespace ?? ''}
          options={[{ value: '', label: 'All namespaces' }, ...namespaces]}
          onChange={(chosen) => navigate({ page, cluster, namespace: chosen })}
        />
      </div>
      {screen()}
    </ShownClusters>
  );
}
