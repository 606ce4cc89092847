import { useMutation } from 'urql';
import { Badge } from '../../components/badge.tsx';
import { Card } from '../../components/card.tsx';
import { Changes } from '../../components/diff.tsx';
import { Absent, Failure } from '../../components/notice.tsx';
import { ObjectList } from '../../components/object.tsx';
import { Pager } from '../../components/pager.tsx';
import { Problems } from '../../components/problems.tsx';
import { Screen } from '../../components/screen.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { DeployDocument, RollBackDocument } from '../../operations.ts';
import { hrefOf, navigate, useRoute } from '../../route.ts';
import { RunRow } from '../runs/run-row.tsx';

export function Deploy({ cluster, namespace, name }: { cluster: string; namespace: string; name: string }) {
  const live = useLiveQuery(DeployDocument, { cluster, namespace, name, after: useRoute().after });
  const [rollback, startRollback] = useMutation(RollBackDocument);
  const deploy = live.data?.cluster?.deploy;

  async function rollBack(to: string): Promise<void> {
    const run = (await startRollback({ to })).data?.deployRollback?.run.id;
    if (run) navigate({ page: 'runs', cluster, namespace, run });
  }
  const rollbackButton = (label: string, to: string) =>
    live.data?.viewer.mayRollBack && (
      <button type="button" disabled={rollback.fetching} onClick={() => rollBack(to)}>
        {label}
      </button>
    );

  const context = <a href={hrefOf({ page: 'deploys', cluster, namespace })}>Deploys</a>;
  return (
    <Screen title={name} context={context} aside={<Badge state={deploy?.health?.state} />} live={live}>
      {() => {
        if (!deploy) return live.errors.length === 0 && <Absent what={`deploy “${name}”`} />;
        const { problems, revisions, current, resources, drift } = deploy;
        return (
          <>
            <Failure error={rollback.error} />
            <Problems problems={problems} />
            <div className="columns">
              <Card title="Revisions">
                <ul className="rows">
                  {revisions?.nodes.map((run) => (
                    <RunRow key={run.id} run={run}>
                      {run.id === current?.id && <Badge state="CURRENT" />}
                      {run.id !== current?.id && run.status === 'SUCCEEDED' && rollbackButton('Roll back', run.id)}
                    </RunRow>
                  ))}
                </ul>
                <Pager page={revisions?.pageInfo} />
              </Card>
              <div className="stack">
                {resources && (
                  <Card title="Objects">
                    <ObjectList objects={resources.nodes} empty="It has no objects." />
                  </Card>
                )}
                {drift && (
                  <Card title="Drift" aside={drift.length > 0 && current && rollbackButton('Restore', current.id)}>
                    <Changes changes={drift} empty="Nothing has been changed by hand." />
                  </Card>
                )}
              </div>
            </div>
          </>
        );
      }}
    </Screen>
  );
}
