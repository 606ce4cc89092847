import { Badge } from '../../components/badge.tsx';
import { Card } from '../../components/card.tsx';
import { Changes } from '../../components/diff.tsx';
import { append, type Line, Log } from '../../components/log.tsx';
import { Absent, Notice, Notices } from '../../components/notice.tsx';
import { Problems } from '../../components/problems.tsx';
import { Screen } from '../../components/screen.tsx';
import { useLiveQuery } from '../../gateway/use-live-query.ts';
import { useStream } from '../../gateway/use-stream.ts';
import { ProgressDocument, type ProgressSubscription, RunDetailDocument } from '../../operations.ts';
import { hrefOf, useRoute } from '../../route.ts';
import { Decision } from './decision.tsx';
import { isDryRun, RunStatus, RunSummary } from './run-row.tsx';

export function Run({ id }: { id: string }) {
  const live = useLiveQuery(RunDetailDocument, { id });
  const { cluster, namespace } = useRoute();
  const run = live.data?.run;
  const context = (
    <>
      <a href={hrefOf({ page: 'runs', cluster, namespace })}>Runs</a>
      {run?.__typename === 'DeployRun' && !run.dryRun && (
        <a href={hrefOf({ page: 'deploys', cluster: run.cluster?.id, namespace: run.namespace, name: run.name })}>
          Deploy {run.name}
        </a>
      )}
    </>
  );
  const aside = run && (
    <>
      <RunStatus run={run} />
      <RunSummary run={run} />
      {['QUEUED', 'RUNNING', 'AWAITING_APPROVAL'].includes(run.status) && <Decision run={run} />}
    </>
  );
  return (
    <Screen title={run?.name ?? 'Run'} context={context} aside={aside} live={live}>
      {() =>
        run ? (
          <>
            <Notice tone="neutral">
              {isDryRun(run) && 'This is a dry run. It shows what would change, and writes nothing.'}
            </Notice>
            <Notice tone="neutral">{'message' in run && run.message}</Notice>
            <Notice tone="bad">{run.error}</Notice>
            <Problems problems={run.problems} />
            <Notices tone="warning" messages={'warnings' in run ? run.warnings : []} />
            <div className="columns">
              {'changes' in run && (
                <Card title="Changes">
                  <Changes changes={run.changes} empty="No changes." />
                </Card>
              )}
              {'plan' in run && run.plan && (
                <Card title="Plan">
                  <pre className="diff">{run.plan.text}</pre>
                </Card>
              )}
              {'pods' in run && (
                <Card title="Pods">
                  <ul className="rows">
                    {run.pods.map(({ namespace, name, state, message }) => (
                      <li key={`${namespace}/${name}`}>
                        <b>{name}</b>
                        <small>{namespace}</small>
                        <Badge state={state} />
                        {message && <p>{message}</p>}
                      </li>
                    ))}
                  </ul>
                </Card>
              )}
              <Progress run={id} />
            </div>
          </>
        ) : (
          live.errors.length === 0 && <Absent what="such run" />
        )
      }
    </Screen>
  );
}

function Progress({ run }: { run: string }) {
  const stream = useStream(ProgressDocument, { run }, [], appendBatch);
  return (
    <section className="card progress" aria-label="Progress">
      <Log stream={stream}>
        <h2>Progress</h2>
      </Log>
    </section>
  );
}

function appendBatch(held: Line[], { lines }: ProgressSubscription['batch']): Line[] {
  return append(
    held,
    lines.map(({ time, step, text }) => ({ time, source: step, text })),
  );
}
