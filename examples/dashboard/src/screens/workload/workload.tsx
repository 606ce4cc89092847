import { useState } from 'react';
import { Badge } from '../../components/badge.tsx';
import { Absent, Notice } from '../../components/notice.tsx';
import { ObjectLink, problemsOf, stateOf } from '../../components/object.tsx';
import { Problems } from '../../components/problems.tsx';
import { Screen } from '../../components/screen.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { type ProblemFragment, WorkloadDocument } from '../../operations.ts';
import { hrefOf, useRoute } from '../../route.ts';
import type { ClusterNamespace } from '../../shell/clusters.ts';
import { Actions } from './actions.tsx';
import { Events } from './events.tsx';
import { Tools } from './tools.tsx';
import { Tree } from './tree.tsx';
import { Usage } from './usage.tsx';

/** The page of a workload, a pod or any other object. */
export function Workload({ cluster, namespace, kind, name }: ClusterNamespace & { kind: string; name: string }) {
  const live = useLiveQuery(WorkloadDocument, { cluster, namespace, kind, name });
  const route = useRoute();
  const object = live.data?.cluster?.resource;
  const [wasSeen, setWasSeen] = useState(false);
  if (object && !wasSeen) setWasSeen(true);

  const absence = wasSeen ? (
    <Notice tone="warning">{`${kind} ${name} has been deleted.`}</Notice>
  ) : (
    <Absent what={`${kind} “${name}”`} />
  );
  const linkToLogs = ({ container }: ProblemFragment) =>
    container && <a href={hrefOf({ ...route, tab: 'logs', container })}>Logs of {container}</a>;
  const context = (
    <>
      <a href={hrefOf({ page: 'workloads', cluster, namespace })}>Workloads</a>
      {object?.owner && <ObjectLink object={object.owner} />}
      <span>{kind}</span>
    </>
  );
  const aside = object && live.data && (
    <>
      <Badge state={stateOf(object)} />
      <Actions cluster={cluster} object={object} viewer={live.data.viewer} />
    </>
  );
  return (
    <Screen title={name} context={context} aside={aside} live={live}>
      {({ viewer }) =>
        object ? (
          <>
            <Problems problems={problemsOf(object)} link={linkToLogs} />
            <Usage object={object} />
            <div className="columns wide-right">
              <div className="stack">
                <Tree object={object} />
                <Events object={object} />
              </div>
              <Tools key={object.id} cluster={cluster} object={object} viewer={viewer} />
            </div>
          </>
        ) : (
          live.errors.length === 0 && absence
        )
      }
    </Screen>
  );
}
